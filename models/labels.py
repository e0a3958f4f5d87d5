"""Checks on y and on sample weights. Labels of any type become class numbers 0, 1, 2, ..."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import column_or_1d

from tinygraph.fast.parallel import row_slices

from .inputs import Array, is_dask

CELLS_PER_LABEL = 5  # about what encoding one takes


def as_labels(y: Any) -> Any:
    """Return y as a 1-D array. A pandas array stays one, since its text and categories encode faster."""
    if y is None:
        raise ValueError("This classifier requires y to be passed, but the target y is None.")
    y = _in_memory("y", y)
    if isinstance(y, pd.Series):
        return y.to_numpy() if isinstance(y.dtype, np.dtype) else y.array
    labels = np.asarray(y)
    if labels.dtype.kind == "U" and isinstance(y, list | tuple):
        cells = np.asarray(y, dtype=object)  # NumPy would turn a NaN among strings into the label "nan"
        labels = labels if pd.api.types.infer_dtype(cells, skipna=False) == "string" else cells
    return labels if labels.ndim == 1 else column_or_1d(labels, warn=True)


def distinct_labels(y: Any, start: int = 0) -> tuple[Array, Array]:
    """Return each row's place among the labels that occur, and those labels."""
    if isinstance(y, np.ndarray) and not y.dtype.isnative:  # pandas hashes only this machine's byte order
        y = y.astype(y.dtype.newbyteorder())
    places, labels = pd.factorize(y, size_hint=64)
    if places.min(initial=0) < 0:
        raise ValueError(f"y contains NaN or a missing label in row {start + places.argmin()}.")
    labels = np.asarray(labels)
    if labels.dtype == object and not isinstance(next(iter(labels), ""), str):
        labels = pd.Series(labels).infer_objects().to_numpy()
    if labels.dtype.kind in "fc":
        odd = np.isinf(labels) | (labels != labels.round())
        if odd.any():
            row = int(odd[places].argmax())
            raise ValueError(
                f"Unknown label type: continuous. y contains {y[row]} in row {start + row}, "
                "but classes that are numbers must be whole. Pass them as text if they are classes."
            )
    return places.astype(np.min_scalar_type(len(labels))), labels


def sorted_classes(label_sets: Sequence[Array]) -> Array:
    try:
        return np.unique(np.concatenate(label_sets))
    except TypeError:
        kinds = sorted({type(label).__name__ for labels in label_sets for label in labels})
        raise ValueError(f"The labels can't be put in order: their types are {', '.join(kinds)}.") from None


def class_numbers(labels: Array, classes: Array) -> Array:
    """Return each label's place in `classes`."""
    numbers = {label: number for number, label in enumerate(classes.tolist())}
    try:
        return np.array([numbers[label] for label in labels.tolist()], np.min_scalar_type(len(classes)))
    except KeyError as error:
        raise ValueError(f"The label {error} in y is not one of the classes {classes.tolist()}.") from None


def encode_labels(y: Any, classes: Array | None = None) -> tuple[Array, Array]:
    """Return the classes, which are found in y unless given, and each row's class number."""
    blocks = row_slices(len(y), CELLS_PER_LABEL * len(y))
    parts = [distinct_labels(y[rows], rows.start) for rows in blocks]
    if classes is None:
        classes = sorted_classes([labels for _, labels in parts])
    return classes, np.concatenate([class_numbers(labels, classes).take(places) for places, labels in parts])


def check_weights(sample_weight: Any, n_rows: int, start: int = 0) -> Array | None:
    """Return one finite, non-negative weight per row, or None if none were given."""
    if sample_weight is None:
        return None
    weights = np.asarray(_in_memory("sample_weight", sample_weight), dtype=np.float64)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows.")
    valid = (weights >= 0) & (weights < np.inf)
    if not valid.all():
        row = int(valid.argmin())
        raise ValueError(
            f"sample_weight must be finite and not negative, but it is {weights[row]} in row {start + row}."
        )
    return weights


def _in_memory(name: str, column: Any) -> Any:
    """Compute a Dask column, if its rows have an order to match those of X. Refuse masked cells."""
    if is_dask(column):
        from .dask_rows import compute_in_order

        column = compute_in_order(name, column)
    if np.ma.isMaskedArray(column) and np.ma.is_masked(column):
        raise ValueError(f"{name} is masked in row {column.mask.argmax()}. Leave such rows out.")
    return column


def check_length(name: str, length: int, n_rows: int) -> None:
    if length != n_rows:
        raise ValueError(f"Inconsistent numbers of samples: X has {n_rows} rows, but {name} has {length}.")
