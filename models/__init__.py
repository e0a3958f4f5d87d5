"""Estimators, their solvers, text features and model files."""

from .base import Classifier
from .explanation import Explanation
from .files import ModelFileError, load, replacing, save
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
from .table import Column, Kind, TableEncoder
from .text import BagOfWords, tokenize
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
    "Kind",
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
    "replacing",
    "save",
    "tokenize",
]
