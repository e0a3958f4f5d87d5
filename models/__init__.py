"""Estimators, their solvers, text features and model files."""

from .base import Classifier
from .explanation import Explanation
from .logistic import LogisticRegression, SeparationWarning
from .mlp import MLPClassifier
from .naive_bayes import (
    BernoulliNB,
    CategoricalNB,
    ComplementNB,
    GaussianNB,
    MixedNB,
    MultinomialNB,
    WrongVariantWarning,
)
from .one_row import explain
from .text import BagOfWords, tokenize

__all__ = [
    "BagOfWords",
    "BernoulliNB",
    "CategoricalNB",
    "Classifier",
    "ComplementNB",
    "Explanation",
    "GaussianNB",
    "LogisticRegression",
    "MLPClassifier",
    "MixedNB",
    "MultinomialNB",
    "SeparationWarning",
    "WrongVariantWarning",
    "explain",
    "tokenize",
]
