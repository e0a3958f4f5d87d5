"""Estimators, their solvers, text features and model files."""

from .text import BagOfWords, tokenize

__all__ = [
    "BagOfWords",
    "tokenize",
]
