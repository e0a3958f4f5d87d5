"""Estimators, their solvers, text features and model files."""

from .base import Classifier as Classifier
from .explanation import Explanation as Explanation
from .explanation import explain as explain
from .features.columns import Column as Column
from .features.table import TableEncoder as TableEncoder
from .features.text import BagOfWords as BagOfWords
from .features.words import tokenize as tokenize
from .files import ModelFileError as ModelFileError
from .files import load as load
from .files import save as save
from .logistic.estimator import LogisticRegression as LogisticRegression
from .logistic.estimator import SeparationWarning as SeparationWarning
from .naive_bayes.advice import WrongVariantWarning as WrongVariantWarning
from .naive_bayes.bernoulli import BernoulliNB as BernoulliNB
from .naive_bayes.categorical import CategoricalNB as CategoricalNB
from .naive_bayes.gaussian import GaussianNB as GaussianNB
from .naive_bayes.mixed import MixedNB as MixedNB
from .naive_bayes.multinomial import ComplementNB as ComplementNB
from .naive_bayes.multinomial import MultinomialNB as MultinomialNB
from .network.graph_classifier import GraphClassifier as GraphClassifier
from .network.mlp import MLPClassifier as MLPClassifier
from .threshold import ThresholdPipeline as ThresholdPipeline
