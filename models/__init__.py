"""Estimators, their solvers, text features and model files."""

from .base import Classifier
from .explanation import Explanation
from .features.columns import Column
from .features.table import TableEncoder
from .features.text import BagOfWords
from .features.words import tokenize
from .files import ModelFileError, load, save
from .logistic import LogisticRegression, SeparationWarning
from .naive_bayes import (
    BernoulliNB,
    CategoricalNB,
    ComplementNB,
    GaussianNB,
    MixedNB,
    MultinomialNB,
    WrongVariantWarning,
)
from .network import GraphClassifier, MLPClassifier
from .one_row import explain
from .threshold import ThresholdPipeline

__all__ = [
    "BagOfWords",
    "BernoulliNB",
    "CategoricalNB",
    "Classifier",
    "Column",
    "ComplementNB",
    "Explanation",
    "GaussianNB",
    "GraphClassifier",
    "LogisticRegression",
    "MLPClassifier",
    "MixedNB",
    "ModelFileError",
    "MultinomialNB",
    "SeparationWarning",
    "TableEncoder",
    "ThresholdPipeline",
    "WrongVariantWarning",
    "explain",
    "load",
    "save",
    "tokenize",
]
