"""Estimators, their solvers, text features and model files."""

from .base import Classifier
from .explanation import Explanation
from .one_row import explain
from .text import BagOfWords, tokenize

__all__ = [
    "BagOfWords",
    "Classifier",
    "Explanation",
    "explain",
    "tokenize",
]
