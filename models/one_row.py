"""Bring one row, in any of the forms that people hold it in, to a model or through a Pipeline."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from tinygraph.common.estimators import unwrap

from .explanation import MAX_TERMS, Explanation
from .inputs import as_cells


def explain(model: Any, row: Any, *, max_terms: int | None = MAX_TERMS) -> Explanation:
    """Show how a model, or a Pipeline that ends in one, scores a row. For text, the row is a string."""
    check_is_fitted(model)
    transformers, model = unwrap(model)
    names = None
    if transformers:
        row = as_one_row(transformers[0], row)
    for step in transformers:
        row, names = step.transform(row), _names_out(step, names)
    explanation: Explanation = model.explain(row, names, max_terms=max_terms)
    return explanation


def _names_out(step: Any, names: Any) -> Any:
    try:
        return step.get_feature_names_out(names)
    except AttributeError:  # a step, such as a plain function, that doesn't name its columns
        return None


def as_one_row(model: Any, row: Any) -> Any:
    """Return `row` as a table of one row, with the column names that `model` was fitted on."""
    names = getattr(model, "feature_names_in_", None)
    if sparse.issparse(row):
        return row.reshape(1, -1) if row.ndim == 1 else row
    if isinstance(row, pd.DataFrame):
        return row
    if isinstance(row, str):
        row = [row]
    if isinstance(row, Mapping | pd.Series) and names is not None:
        table = pd.DataFrame([dict(row)])
        return table[names] if set(table.columns) == set(names) else table
    cells = as_cells(row)
    if not hasattr(model, "n_features_in_") and all(isinstance(cell, str) for cell in cells.flat):
        return cells.ravel().tolist()  # documents
    cells = np.atleast_2d(cells)
    named = names is not None and cells.shape[1] == len(names)
    return pd.DataFrame(cells, columns=names).infer_objects() if named else cells
