"""Counting categories and scoring by them. All features' categories stand side by side in one table."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ..inputs import Array, Matrix, check_features, csr_view
from .counting import fraction, log_share
from .discrete import DiscreteNB
from .table import DenseBlocks, Labelled, Table, as_text

Counts: TypeAlias = tuple[Array, Array]  # one column's labels, and their counts (classes, labels)


class CategoryNB(DiscreteNB):
    """P(category | class) = (its count in the class + alpha) / (the same, summed over the categories)

    A cell's code is its place in its feature's `categories_`. Any other code is unseen, and has no say.
    """

    categories_: list[Array]

    def _check_features(self, X: Any, *, reset: bool) -> Matrix:
        return DenseBlocks.of(check_features(self, X, reset=reset, text=True))

    def _set_categories(self, categories: list[Array], counts: Array) -> None:
        """`counts` is (classes, all categories)."""
        widths = np.array([len(labels) for labels in categories], np.intp)
        edges = np.concatenate([[0], widths.cumsum()])
        smoothed = counts + self._alpha
        used = widths > 0
        totals = np.add.reduceat(smoothed, edges[:-1][used], axis=1).repeat(widths[used], axis=1)
        logs = log_share(smoothed, totals, widths.repeat(widths))
        features = [slice(*ends) for ends in pairwise(edges.tolist())]
        self.categories_, self.n_categories_ = categories, widths
        self.category_count_ = [counts[:, feature] for feature in features]
        self.feature_log_prob_ = [logs[:, feature] for feature in features]
        self._starts = edges[:-1]
        self._table = np.zeros((edges[-1] + 1, len(counts)))  # the last row stands for unseen categories
        self._table[:-1] = logs.T

    def _encode(self, table: Table, columns: Iterable[int]) -> Array:
        """Return the codes (rows, features) of the columns that hold categories."""
        codes = np.empty((len(self.categories_), len(table.numbers)), np.intp)
        for cells, column, categories in zip(codes, columns, self.categories_, strict=True):
            places, labels = table.categories(column)
            cells[:] = np.append(_places_in(categories, labels), -1)[places]
        return codes.T

    def _table_rows(self, codes: Array) -> Array:
        rows: Array = np.add(codes, self._starts, order="C")
        unseen = codes.view(np.uintp) >= self.n_categories_.astype(np.uintp)  # unsigned, −1 is huge
        if unseen.any():
            rows[unseen] = len(self._table) - 1
        return rows

    def _category_scores(self, codes: Array) -> Array:
        """Return (rows, classes): the prior plus each cell's row of the table, as a one-hot product."""
        row_starts = np.arange(len(codes) + 1) * codes.shape[1]
        one_hot = csr_view(np.ones(codes.size), self._table_rows(codes).ravel(), row_starts, len(self._table))
        scores: Array = one_hot @ self._table + self.class_log_prior_
        return scores

    def _describe_category(self, feature: int, code: int, label: int) -> str:
        counts = self.category_count_[feature][label] + self._alpha
        return fraction(counts[code], counts.sum()) if 0 <= code < len(counts) else "unseen"


def count_labels(column: Labelled, y: Array, weights: Array | None, n_classes: int) -> Counts | None:
    """Count one column. A label that occurs only in rows without weight is left out."""
    width = len(column.labels) + 1  # the first place takes the missing cells
    counts = np.bincount(y * width + column.places + 1, weights, n_classes * width).reshape(-1, width)[:, 1:]
    seen = counts.any(axis=0)
    return (column.labels[seen], counts[:, seen]) if seen.any() else None


def merge_counts(left: list[Counts | None], right: list[Counts | None]) -> list[Counts | None]:
    return [join(a, b) if a and b else a or b for a, b in zip(left, right, strict=True)]


def join(*parts: Counts, sort: bool = False) -> Counts:
    """Add up counts by label. If some labels are text, all become text."""
    spelt = [labels for labels, _ in parts]
    if any(labels.dtype == object for labels in spelt):
        spelt = [as_text(labels) for labels in spelt]
    places, labels = pd.factorize(np.concatenate(spelt), sort=sort)
    counts = np.hstack([counts for _, counts in parts])
    return labels, np.array([np.bincount(places, row) for row in counts])


def _places_in(categories: Array, labels: Array) -> Array:
    """Return each label's place in the sorted `categories`, or −1. The number 7 and the text "7" match."""
    if not len(categories):
        return np.full(len(labels), -1)
    if categories.dtype != labels.dtype:
        labels = as_text(labels) if categories.dtype == object else pd.to_numeric(labels, errors="coerce")
    places = np.minimum(categories.searchsorted(labels), len(categories) - 1)
    return np.where(categories[places] == labels, places, -1)
