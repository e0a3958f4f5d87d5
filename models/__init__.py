"""Estimators, their solvers, text features and model files."""
