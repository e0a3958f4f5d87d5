"""Columns that give the label away, as one does that was filled in after the outcome."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from tinygraph.models import Kind, tokenize

from .kinds import SAMPLE

MIN_ERRORS = 8  # of guessing; with fewer, a column could predict well by luck
MAX_ERROR_RATIO = 0.04  # beside guessing


def leak_notes(
    cells: pd.DataFrame, kinds: Mapping[str, Kind], labels: pd.Series, places: np.ndarray
) -> list[str]:
    """A note for each column that predicts the labels, or nearly, on its own in the rows at these places."""
    sample = np.random.default_rng(0).permutation(places)[:SAMPLE]
    codes, classes = pd.factorize(labels.iloc[sample])
    columns = dict(cells.iloc[sample].items())

    def is_leak(name: str) -> bool:
        sampled = columns[name].to_numpy()
        if kinds[name] == "text":
            sampled = _classes_named(sampled, classes)
        return _predicts(sampled, kinds[name], codes)

    return [
        f"{name!r} alone gives {labels.name!r} away. If it isn't known before the outcome, the scores are "
        f"too good to be true: give --drop {name!r}."
        for name in filter(is_leak, kinds)
    ]


def _classes_named(texts: np.ndarray, classes: pd.Index) -> np.ndarray:
    """The words of each text that also occur in a class's name, as in "Approved on Monday"."""
    in_names = {word for label in classes for word in tokenize(str(label))}
    return np.array([" ".join(sorted(in_names.intersection(tokenize(str(text))))) for text in texts], object)


def _predicts(cells: np.ndarray, kind: Kind, codes: np.ndarray) -> bool:
    """Sort the shuffled rows by the column, and see how seldom a row's label differs from the next one's."""
    values = np.where(np.isnan(cells), -np.inf, cells) if kind == "number" else pd.factorize(cells)[0]
    order = np.argsort(values, kind="stable")
    values, codes = values[order], codes[order]
    changes, tied = codes[1:] != codes[:-1], values[1:] == values[:-1]
    shares = np.bincount(codes) / len(codes)
    # Where values repeat, equal values should have equal labels. Numbers may also give each class a range.
    errors = changes[tied].sum() / tied.mean() if tied.mean() > 0.5 else np.inf
    if kind == "number":
        errors = min(errors, changes.sum() - (len(shares) - 1))
    by_guessing = len(changes) * (1 - shares @ shares)
    return bool(by_guessing >= MIN_ERRORS and errors <= MAX_ERROR_RATIO * by_guessing)
