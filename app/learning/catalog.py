"""The models on offer: which columns each suits, and how a table is prepared for it."""

from dataclasses import dataclass, replace
from typing import Any

from sklearn.pipeline import Pipeline

from tinygraph import models
from tinygraph.models import BagOfWords, TableEncoder
from tinygraph.models.features.cells import name_key
from tinygraph.models.features.table import Encoding
from tinygraph.models.naive_bayes.advice import content_of

from ..dataset import Dataset
from ..notes import suggest
from ..options import TrainOptions


@dataclass(frozen=True)
class Entry:
    estimator: Any
    encoding: Encoding
    purpose: str = ""  # none if it suits anything
    poor_on: tuple[str, ...] = ()  # it runs on such columns, but its assumptions are wrong there
    fails_on: str = ""


_NOT_COUNTS = ("measurements", "ratings")
_SIGNED, _TEXT = "negative numbers", "free text"
_WORDS = {"text": _TEXT, "category": "categories"}  # what the columns that aren't numbers hold

CATALOG = {
    "logistic": Entry(models.LogisticRegression, "scaled"),
    "mlp": Entry(models.MLPClassifier, "marked"),
    "gaussian": Entry(models.GaussianNB, "imputed", "measurements", ("categories", "0 or 1"), _TEXT),
    "multinomial": Entry(models.MultinomialNB, "plain", "words and counts", _NOT_COUNTS, _SIGNED),
    "complement": Entry(models.ComplementNB, "plain", "words and counts", _NOT_COUNTS, _SIGNED),
    "bernoulli": Entry(models.BernoulliNB, "binary", "words and yes/no columns", (*_NOT_COUNTS, _SIGNED)),
    "categorical": Entry(
        models.CategoricalNB, "categories", "categories", ("measurements", "counts", _SIGNED), _TEXT
    ),
    "mixed": Entry(models.MixedNB, "cells", "numbers and categories", (), _TEXT),
}


def choose_model(data: Dataset, settings: TrainOptions) -> str:
    """The catalog's name for "gaussian", "GaussianNB", "gaussian-nb" and the like.

    The default is multinomial naive Bayes for text alone, and logistic regression for everything else.
    """
    if not settings.model:
        is_text = set(data.encoder.kinds.values()) == {"text"}
        return "multinomial" if is_text and settings.C is None else "logistic"
    for name, entry in CATALOG.items():
        if name_key(settings.model) in (name, entry.estimator.__name__.lower()):
            if settings.C is not None and name != "logistic":
                raise ValueError(f"--C sets the penalty of --model logistic, and {name} has no such setting.")
            return name
    raise ValueError(f"There is no model {settings.model!r}. {suggest(settings.model, list(CATALOG))}")


def why_unsuited(name: str, data: Dataset) -> tuple[str, bool]:
    """Why the model doesn't suit the data, or "" if it does; and whether it can't even run."""
    entry = CATALOG[name]
    if not entry.purpose:
        return "", False
    contents = {}
    for column, kind in data.encoder.kinds.items():
        contents[column] = _WORDS.get(kind) or content_of(data.cells[column].dropna().unique())
    categories = data.cells[[column for column in contents if contents[column] == "categories"]]
    if name == "gaussian" and categories.nunique(dropna=False).sum() > TableEncoder.MAX_DENSE_CATEGORIES:
        return "GaussianNB is for measurements, but the table has too many categories for it.", True
    for fatal, unfit in ((True, [entry.fails_on]), (False, entry.poor_on)):
        for column, content in contents.items():
            if content in unfit:
                reason = f"{entry.estimator.__name__} is for {entry.purpose}, but {column!r} holds {content}."
                return reason, fatal
    return "", False


def build_pipeline(name: str, data: Dataset, settings: TrainOptions) -> Pipeline:
    """The model, with its preprocessing in front."""
    entry, kinds = CATALOG[name], data.encoder.kinds
    words, model = BagOfWords(), entry.estimator()
    if name == "logistic":  # word pairs such as "not good" help it; naive Bayes would count them twice
        texts = [data.cells[column].count() for column in kinds if kinds[column] == "text"]
        min_df = 2 if min(texts, default=0) > 1000 else 1
        words = BagOfWords(ngram_range=(1, 2), min_df=min_df, max_features=200_000)
        model.set_params(C=settings.C or 1.0, class_weight=settings.class_weight)
    elif name == "mlp":  # each word costs a weight for every hidden unit
        words = BagOfWords(max_features=2000)
        model.set_params(random_state=settings.seed, early_stopping=len(data.labels) > 2000)
    elif name == "bernoulli":  # the encoder does that, and leaves fractions for unseen categories
        model.set_params(binarize=None)
    elif name == "mixed":
        model.set_params(categorical=[column for column, kind in kinds.items() if kind == "category"])
    encoder = replace(data.encoder, encoding=entry.encoding, words=words)
    return Pipeline([("table", encoder), ("model", model)])
