"""Diagrams, plots and the step-through page."""
