"""A logistic model's coefficients in the columns' own units, as a statistics package prints them."""

import warnings
from copy import copy
from typing import Any

import pandas as pd

from tinygraph.models import LogisticRegression, TableEncoder

MAX_ROWS = 200


def coefficient_table(pipeline: Any, cells: pd.DataFrame, y: pd.Series) -> tuple[pd.DataFrame, list[str]]:
    """The table for a logistic model and the rows that it was fitted on, less its words; and notes."""
    model, terms = _in_own_units(pipeline[0], pipeline[-1])
    unscaled = copy(pipeline[0]).set_params(encoding="marked").transform(cells)
    try:
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as warned:
            table = model.summary(unscaled[:, list(terms)], y, feature_names=list(terms.values()))
    except ValueError as error:  # the fit stopped short of the optimum
        return pd.DataFrame(), [str(error)]
    table = table[table.index.get_level_values("term") != ""]
    notes = [str(each.message).replace("Fit with C=np.inf", "Give --C inf for them") for each in warned]
    if len(table) > MAX_ROWS:
        notes.append(f"These are the first {MAX_ROWS} of {len(table):,} coefficients.")
    return table.head(MAX_ROWS).rename(columns={"low": "95% low", "high": "95% high"}), notes


def _in_own_units(encoder: TableEncoder, fitted: Any) -> tuple[LogisticRegression, dict[int, str]]:
    """The same model on unscaled numbers, with each column's first category as its reference level.

    Also returns its features' names, by their places among the encoder's. A word's name is "".
    """
    model, coef, intercept = copy(fitted), fitted.coef_.copy(), fitted.intercept_.copy()
    terms: list[str] = []
    references = set()
    for column in encoder.columns_:
        start, names = len(terms), encoder.feature_names(column)
        if column.kind == "number":
            coef[:, start] /= column.scale
            intercept -= coef[:, start] * column.mean
            if unit := column.format.unit:
                names[0] += " (1 is 100%)" if unit == "%" else f" ({unit})"
        elif column.kind == "text":
            names = [""] * len(names)
        elif values := [category for category in column.categories if category]:
            reference = start + values.index(min(values))
            references.add(reference)
            intercept += coef[:, reference]
            coef[:, start : start + len(values)] -= coef[:, [reference]]
            names[: len(values)] = [f"{name} (against {min(values)})" for name in names[: len(values)]]
        terms += names
    kept = {at: term for at, term in enumerate(terms) if at not in references}
    model.coef_, model.intercept_, model.n_features_in_ = coef[:, list(kept)], intercept, len(kept)
    return model, kept
