"""The models on offer: which columns each suits, and how a table is prepared for it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from tinygraph import models
from tinygraph.models import BagOfWords, TableEncoder
from tinygraph.models.features.cells import name_key
from tinygraph.models.features.table import Encoding

from ..dataset import Dataset
from ..dataset.kinds import FEW
from ..dataset.labels import label_values
from ..hints import suggest
from ..options import TrainOptions


@dataclass(frozen=True)
class Entry:
    estimator: Any
    encoding: Encoding
    purpose: str = ""  # none if it suits anything
    poor_on: tuple[str, ...] = ()  # it runs on such columns, but its assumptions are wrong there
    fails_on: tuple[str, ...] = ()


_NOT_COUNTS = ("measurements", "ratings")
_SIGNED = ("negative numbers",)
_TEXT = ("free text",)

CATALOG = {
    "logistic": Entry(models.LogisticRegression, "scaled"),
    "mlp": Entry(models.MLPClassifier, "marked"),
    "gaussian": Entry(models.GaussianNB, "imputed", "measurements", ("categories", "0 or 1"), _TEXT),
    "multinomial": Entry(models.MultinomialNB, "plain", "words and counts", _NOT_COUNTS, _SIGNED),
    "complement": Entry(models.ComplementNB, "plain", "words and counts", _NOT_COUNTS, _SIGNED),
    "bernoulli": Entry(models.BernoulliNB, "binary", "words and yes/no columns", _NOT_COUNTS + _SIGNED),
    "categorical": Entry(
        models.CategoricalNB, "categories", "categories", ("measurements", "counts", *_SIGNED), _TEXT
    ),
    "mixed": Entry(models.MixedNB, "cells", "numbers and categories", (), _TEXT),
}


def choose_model(data: Dataset, settings: TrainOptions) -> tuple[str, list[str]]:
    """The catalog's name for the model to train, and a note if it doesn't suit the data.

    The default is multinomial naive Bayes for text alone, and logistic regression for everything else.
    """
    is_text = set(data.features.kinds.values()) == {"text"}
    default = "multinomial" if is_text and settings.C is None else "logistic"
    name = _find_model(settings.model or default)
    reason, fatal = why_unsuited(name, data)
    if fatal:
        raise ValueError(f"{reason} Pick another model, or leave the column out with --drop.")
    if settings.C is not None and name != "logistic":
        raise ValueError(f"--C sets the penalty of --model logistic, and {name} has no such setting.")
    return name, [f"{reason} `tinygraph compare` shows which models suit the table."] if reason else []


def _find_model(wanted: str) -> str:
    """The catalog's name for "gaussian", "GaussianNB", "gaussian-nb" and the like."""
    for name, entry in CATALOG.items():
        if name_key(wanted) in (name, entry.estimator.__name__.lower()):
            return name
    raise ValueError(f"There is no model {wanted!r}. {suggest(wanted, list(CATALOG))}")


def why_unsuited(name: str, data: Dataset) -> tuple[str, bool]:
    """Why the model doesn't suit the data, or "" if it does; and whether it can't even run."""
    entry = CATALOG[name]
    if not entry.purpose:
        return "", False
    contents = {column: _content(data, column) for column in data.features.kinds}
    categories = data.features.cells[[column for column in contents if contents[column] == "categories"]]
    if name == "gaussian" and categories.nunique(dropna=False).sum() > TableEncoder.MAX_DENSE_CATEGORIES:
        return "GaussianNB is for measurements, but the table has too many categories for it.", True
    for fatal, unfit in ((True, entry.fails_on), (False, entry.poor_on)):
        for column, content in contents.items():
            if content in unfit:
                reason = f"{entry.estimator.__name__} is for {entry.purpose}, but {column!r} holds {content}."
                return reason, fatal
    return "", False


def _content(data: Dataset, column: str) -> str:
    kind = data.features.kinds[column]
    if kind != "number":
        return "free text" if kind == "text" else "categories"
    values = data.features.cells[column].dropna().unique()
    if values.min(initial=0) < 0:
        return "negative numbers"
    if not np.array_equal(values, values.round()):
        return "measurements"
    if values.max(initial=0) <= 1:
        return "0 or 1"
    if len(values) <= FEW:
        return "small counts" if values.min() == 0 else "ratings"
    return "counts" if values.min() == 0 else "measurements"


def build_pipeline(name: str, data: Dataset, seed: int) -> Pipeline:
    """The model, with its preprocessing in front."""
    entry, kinds = CATALOG[name], data.features.kinds
    words, settings = BagOfWords(), dict[str, Any]()
    if name == "logistic":  # word pairs such as "not good" help it; naive Bayes would count them twice
        texts = [data.features.cells[column].count() for column in kinds if kinds[column] == "text"]
        min_df = 2 if min(texts, default=0) > 1000 else 1
        words = BagOfWords(ngram_range=(1, 2), min_df=min_df, max_features=200_000)
    elif name == "mlp":  # each word costs a weight for every hidden unit
        words = BagOfWords(max_features=2000)
        settings = {"random_state": seed, "early_stopping": len(data.labels) > 2000}
    elif name == "bernoulli":  # the encoder does that, and leaves fractions for unseen categories
        settings = {"binarize": None}
    elif name == "mixed":
        settings = {"categorical": [column for column, kind in kinds.items() if kind == "category"]}
    encoder = TableEncoder(
        kinds,
        encoding=entry.encoding,
        words=words,
        target=data.target,
        file_columns=data.table.cells.columns.tolist(),
        formats=data.features.formats,
        missing=list(data.features.missing),
        label_names={value: label for label, value in label_values(data.labels).items() if value != label},
        guessed_encoding=data.table.guessed_encoding,
    )
    return Pipeline([("table", encoder), ("model", entry.estimator(**settings))])
