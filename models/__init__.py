"""Estimators, their solvers, text features and model files."""

from .base import Classifier
from .explanation import Explanation
from .features.cells import MISSING, cell_key, match_names, name_key, spellings, tidy
from .features.table import Column, Encoding, Kind, TableEncoder
from .features.text import BagOfWords, tokenize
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
from .threshold import ThresholdPipeline

__all__ = [
    "MISSING",
    "BagOfWords",
    "BernoulliNB",
    "CategoricalNB",
    "Classifier",
    "Column",
    "ComplementNB",
    "Encoding",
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
    "cell_key",
    "explain",
    "load",
    "match_names",
    "name_key",
    "replacing",
    "save",
    "spellings",
    "tidy",
    "tokenize",
]
