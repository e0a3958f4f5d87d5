"""A logistic model's coefficients in the columns' own units, as a statistics package prints them."""

from copy import copy
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from tinygraph.models import LogisticRegression

from ..hints import recording_warnings

MAX_ROWS = 200


class Coefficients(NamedTuple):
    outcome: str  # whose log-odds they add up to
    header: list[str]
    rows: list[list[str]]
    names: int  # how many columns hold names, before the numbers
    notes: list[str]


def coefficient_table(pipeline: Any, cells: pd.DataFrame, y: pd.Series) -> Coefficients | None:
    """The table for a logistic model and the rows that it was fitted on. Words have a plot instead."""
    encoder = pipeline[0]
    if not isinstance(pipeline[-1], LogisticRegression) or set(encoder.kinds.values()) == {"text"}:
        return None
    model, X, terms = _in_own_units(pipeline, cells)
    classes = [encoder.label_names.get(label, str(label)) for label in model.classes_.tolist()]
    outcome = f"“{classes[1]}”" if len(classes) == 2 else f"its class against “{classes[0]}”"
    try:
        with recording_warnings() as notes:
            table = model.summary(X, y, feature_names=terms)
    except ValueError as error:  # the fit stopped short of the optimum
        return Coefficients(outcome, [], [], 0, [str(error)])

    table = table[table.index.get_level_values("term") != ""]
    notes = [note.replace("Fit with C=np.inf", "Give --C inf for them") for note in notes]
    if len(table) > MAX_ROWS:
        notes.append(f"These are the first {MAX_ROWS} of {len(table):,} coefficients.")
    shown, names = table.head(MAX_ROWS).reset_index(), table.index.nlevels
    rows = [[*map(str, row[:names]), *map(_number, row[names:])] for row in shown.to_numpy(object).tolist()]
    titles = {"low": "95% low", "high": "95% high"}
    header = [titles.get(title, title.replace("_", " ")) for title in shown.columns]
    return Coefficients(outcome, header, rows, names, notes)


def _number(value: float) -> str:
    return "n/a" if np.isnan(value) else f"{value:.4g}"


def _in_own_units(pipeline: Any, cells: pd.DataFrame) -> tuple[LogisticRegression, Any, list[str]]:
    """The same model on unscaled numbers, with each column's first category as its reference level.

    Also returns those features, and their names. A word's name is "".
    """
    encoder, model = pipeline[0], copy(pipeline[-1])
    coef, intercept = model.coef_.copy(), model.intercept_.copy()
    scales, means = np.ones(coef.shape[1]), np.zeros(coef.shape[1])
    terms: list[str] = []
    references = []
    for column in encoder.columns_:
        start, names = len(terms), encoder.feature_names(column)
        if column.kind == "number":
            scales[start], means[start] = column.scale, column.mean
            if unit := column.format.unit:
                names[0] += " (1 is 100%)" if unit == "%" else f" ({unit})"
        elif column.kind == "text":
            names = [""] * len(names)
        elif values := [category for category in column.categories if category]:
            references.append(start + values.index(min(values)))
            weight = coef[:, references[-1]].copy()
            coef[:, start : start + len(values)] -= weight[:, None]
            intercept += weight
            names[: len(values)] = [f"{name} (against {min(values)})" for name in names[: len(values)]]
        terms += names

    kept = np.setdiff1d(np.arange(len(terms)), references)
    model.coef_ = (coef / scales)[:, kept]
    model.intercept_ = intercept - (coef / scales) @ means
    model.n_features_in_ = len(kept)
    X = encoder.transform(cells)
    if sparse.issparse(X):
        X = X @ sparse.diags(scales) + sparse.csr_matrix(np.ones((len(cells), 1))) @ sparse.csr_matrix(means)
    else:
        X = X * scales + means
    return model, X[:, kept], [terms[at] for at in kept]
