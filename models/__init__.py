"""Estimators, their solvers, text features and model files."""

from .base import Classifier
from .explanation import Explanation, explain
from .features.columns import Column
from .features.table import TableEncoder
from .features.text import BagOfWords
from .features.words import tokenize
from .files import ModelFileError, load, save
from .logistic.estimator import LogisticRegression, SeparationWarning
from .naive_bayes.advice import WrongVariantWarning
from .naive_bayes.bernoulli import BernoulliNB
from .naive_bayes.categorical import CategoricalNB
from .naive_bayes.gaussian import GaussianNB
from .naive_bayes.mixed import MixedNB
from .naive_bayes.multinomial import ComplementNB, MultinomialNB
from .network.graph_classifier import GraphClassifier
from .network.mlp import MLPClassifier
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
