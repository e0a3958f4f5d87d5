"""Make any saved model ready for tables: it describes its columns, and spells its labels as the file did."""

from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from tinygraph.models import BagOfWords, TableEncoder, ThresholdPipeline, load


def load_model(path: Path) -> Pipeline:
    return with_label_names(with_columns(load(path)))


def with_label_names(model: Pipeline) -> Pipeline:
    """A copy that answers as the training file spelt its labels, such as TRUE for Python's True."""
    names = model[0].label_names
    if not names:
        return model
    named, estimator = copy(model), copy(model[-1])
    estimator.classes_ = np.array([names.get(label, str(label)) for label in model.classes_.tolist()], object)
    named.steps = [*model.steps[:-1], (model.steps[-1][0], estimator)]
    if isinstance(named, ThresholdPipeline):
        named.positive = names.get(named.positive, str(named.positive))
    return named


def with_columns(model: Any) -> Pipeline:
    """The model as a Pipeline that starts with a TableEncoder. It predicts what it did before."""
    model = model if isinstance(model, Pipeline) else Pipeline([("model", model)])
    first = model[0]
    if isinstance(first, TableEncoder):
        return model
    if not hasattr(model, "classes_"):
        raise ValueError(f"The file has a {type(model[-1]).__name__} but no classifier, so it can't predict.")
    if isinstance(first, BagOfWords):
        words = first.get_feature_names_out()[:: 1 + len(first.vocabulary_) // 5000]
        encoder = TableEncoder({"text": "text"}, encoding="cells").fit(words)
        telling = words[np.argsort(-model.predict_proba(words), axis=0)[:4]]
        encoder.examples_ = [{"text": " ".join(own)} for own in telling.T[:5]]
        encoder.example_classes_ = model.classes_[:5].tolist()
        return _in_front(encoder, model)

    rows = _made_up_rows(first)
    if not hasattr(first, "feature_names_in_"):
        model = _in_front(FunctionTransformer(np.asarray, feature_names_out="one-to-one"), model)
    kinds: dict[str, Any] = {name: "number" if rows[name].dtype == float else "category" for name in rows}
    encoder = TableEncoder(kinds, encoding="cells").fit(rows, model.predict(rows))
    for column in encoder.columns_:  # made-up rows say nothing of what is far out, or of training's marks
        column.format = replace(column.format, placeholders=None)
        if column.span != (0, 1):
            column.low, column.high = -np.inf, np.inf
    return _in_front(encoder, model)


def _in_front(step: Any, pipeline: Pipeline) -> Pipeline:
    longer = copy(pipeline)  # keeps a threshold, if it has one
    longer.steps = [(type(step).__name__, step), *pipeline.steps]
    return longer


def _made_up_rows(step: Any) -> pd.DataFrame:
    """Rows of the kind that a model's first step was fitted on, as far as its attributes tell."""
    width = step.n_features_in_
    names = getattr(step, "feature_names_in_", [f"x{column}" for column in range(width)])
    kinds = getattr(step, "kinds_", ["category" if hasattr(step, "categories_") else "number"] * width)
    categories = iter(getattr(step, "categories_", ()))
    measures = zip(*_means_and_spreads(step), strict=True)
    count = max([min(200, 1 + 200_000 // width), *map(len, getattr(step, "categories_", ()))])
    rng = np.random.default_rng(0)
    # Real columns tend to rise together, and so the rows fall in several classes.
    shared = rng.normal(size=count)
    columns = {}
    for name, kind in zip(names, kinds, strict=True):
        if kind == "number":
            mean, spread = next(measures)
            # This mostly keeps the sign.
            spread = min(spread, abs(mean) / 2) if abs(mean) > spread / 100 else spread
            cells = mean + spread * (shared + rng.normal(size=count)).clip(-2, 2) / 2
        else:
            cells = rng.permutation(np.resize(next(categories), count))
        columns[name] = pd.Series(cells, dtype=object if isinstance(cells[0], str) else float)
    return pd.DataFrame(columns)


def _means_and_spreads(step: Any) -> tuple[Any, Any]:
    if getattr(step, "var_", None) is not None:  # StandardScaler, or the bell curves of naive Bayes
        means, variances = np.atleast_2d(step.theta_ if hasattr(step, "theta_") else step.mean_, step.var_)
        return means.mean(axis=0), np.sqrt(variances.mean(axis=0) + means.var(axis=0))
    if hasattr(step, "data_min_"):
        return step.data_min_ + step.data_range_ / 2, step.data_range_ / 4
    return np.ones(step.n_features_in_), np.ones(step.n_features_in_)
