"""Made-up rows that are typical of each class, which the web form offers as examples."""

from typing import Any

import numpy as np
import pandas as pd

from ..inputs import Array
from .columns import Column, describe, median
from .text import BagOfWords

SAMPLE_ROWS = 2000
MIN_ROWS = 10  # in a class: models get shared, so an example must not give a person's row away
MAX_CLASSES, MAX_TERMS = 5, 5


def typical_rows(columns: list[Column], cells: dict[str, pd.Series], y: Any) -> dict[Any, dict[str, Any]]:
    """A row for each of a few classes, by label."""
    sample = np.arange(0, len(y), 1 + len(y) // SAMPLE_ROWS)
    codes, classes = pd.factorize(np.ravel(y)[sample])
    chosen = np.flatnonzero(np.bincount(codes) >= MIN_ROWS)[:MAX_CLASSES]
    members = [codes == code for code in chosen]
    rows: list[dict[str, Any]] = [{} for _ in chosen]
    for column in columns:
        values = _typical_values(column, cells[column.name].array[sample], members)
        for row, value in zip(rows, values, strict=True):
            row[column.name] = value
    return dict(zip(classes[chosen].tolist(), rows, strict=True))


def _typical_values(column: Column, cells: Any, members: list[Array]) -> list[Any]:
    if column.words:
        return _typical_texts(column.words, list(cells), members)
    if column.kind == "number":
        return [median(np.asarray(cells)[rows]) for rows in members]
    return [describe("", column.kind, pd.Series(cells[rows])).typical for rows in members]


def _typical_texts(words: BagOfWords, documents: list[str], members: list[Array]) -> list[str]:
    """The terms that are common in each class and rare outside it."""
    counts, terms = words.transform(documents), words.get_feature_names_out()
    texts = []
    for rows in members:
        inside = np.ravel(counts[rows].mean(axis=0))
        outside = np.ravel(counts[~rows].sum(axis=0)) / len(documents)
        best = terms[np.argsort(4 * outside - inside, kind="stable")[:MAX_TERMS]]
        texts.append(" ".join(dict.fromkeys(" ".join(best).split())))  # word pairs overlap
    return texts
