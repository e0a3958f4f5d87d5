"""Logistic and softmax regression: the estimator, its objective, and the parts of its Newton solver."""
