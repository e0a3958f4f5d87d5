"""Naive Bayes: P(class | row) ∝ P(class) · Π P(feature | class). The models differ in P(feature | class)."""

from .advice import WrongVariantWarning
from .bernoulli import BernoulliNB
from .categorical import CategoricalNB
from .gaussian import GaussianNB
from .mixed import MixedNB
from .multinomial import ComplementNB, MultinomialNB

__all__ = [
    "BernoulliNB",
    "CategoricalNB",
    "ComplementNB",
    "GaussianNB",
    "MixedNB",
    "MultinomialNB",
    "WrongVariantWarning",
]
