"""Counting categories, smoothing the counts and scoring by them, for CategoricalNB and MixedNB."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd

from ..categories import BLANK, Categories, Distinct, find_categories, tidy
from ..inputs import EXACT_IN_A_FLOAT, Array, csr_view
from .base import fraction, log_share
from .discrete import DiscreteNB


@dataclass(frozen=True)
class ValueCounts:
    """How often each value of one column occurs in each class. `+` merges two sets of rows."""

    values: Array  # (values,)
    counts: Array  # (classes, values)

    @classmethod
    def of(cls, column: Distinct, y: Array, weights: Array | None, n_classes: int) -> "ValueCounts":
        width = len(column.values) + 1  # the first place takes the missing cells
        counts = np.bincount(y * width + column.places + 1, weights, n_classes * width)
        return cls(np.fromiter(column.values, object), counts.reshape(n_classes, width)[:, 1:].astype(float))

    @classmethod
    def empty(cls, n_classes: int) -> "ValueCounts":
        return cls(np.empty(0), np.empty((n_classes, 0)))

    def __add__(self, other: "ValueCounts") -> "ValueCounts":
        if not len(other.values):
            return self
        places, values = pd.factorize(np.concatenate([self.values, other.values], dtype=object))
        return ValueCounts(values, _add_up(np.hstack([self.counts, other.counts]), places, len(values)))

    def by_category(self) -> "ValueCounts":
        """The counts of the categories that occur, in order. If some are text, all become text."""
        totals = self.counts.sum(axis=0)
        values, counts = self.values[totals > 0], self.counts[:, totals > 0]
        codes, found = find_categories(values, totals[totals > 0])
        if not all(isinstance(category, int | float) for category in found):
            categories = np.array([each if isinstance(each, str) else tidy(each) for each in found], object)
        elif any(isinstance(number, int) and abs(number) > EXACT_IN_A_FLOAT for number in found):
            categories = np.array(found, object)
        else:
            categories = np.array(found, np.float64)
        counts = _add_up(counts[:, codes != BLANK], codes[codes != BLANK], len(found))
        order = categories.argsort()
        return ValueCounts(categories[order], counts[:, order])


def _add_up(counts: Array, groups: Array, n_groups: int) -> Array:
    return np.array([np.bincount(groups, row, n_groups) for row in counts], np.float64)


class CategoryNB(DiscreteNB):
    """What the two models share: the fitted attributes of their categories."""

    _takes_alpha_per_feature = False
    _reads_categories = True

    def _smooth_categories(self, categories: list[Array], counts: Array) -> None:
        """P(category | class) = (its count + alpha) / (the same, summed over the feature's categories)

        `counts` is (classes, categories), with the features' categories side by side.
        """
        self.categories_ = categories
        self.n_categories_ = np.fromiter(map(len, categories), np.intp)
        smoothed = counts + self.alpha_
        widths = self.n_categories_[self.n_categories_ > 0]
        totals = np.add.reduceat(smoothed, widths.cumsum() - widths, axis=1)
        logs = log_share(smoothed, totals.repeat(widths, axis=1), widths.repeat(widths))
        spans = list(pairwise([0, *self.n_categories_.cumsum().tolist()]))
        self.category_count_ = [counts[:, start:stop] for start, stop in spans]
        self.feature_log_prob_ = [logs[:, start:stop] for start, stop in spans]

    def _prepare(self) -> None:
        self._table = CategoryTable(self)

    def _describe_category(self, codes: Array, feature: int, label: int) -> str:
        """The working of one feature, given the codes of a block of one row."""
        code, smoothed = codes[0, feature], self.category_count_[feature][label] + self.alpha_
        if 0 <= code < len(smoothed):
            return fraction(smoothed[code], smoothed.sum())
        return "missing" if code == BLANK else "unseen"


class CategoryTable:
    """Each category's log-probabilities. A cell that is blank or unseen is ignored."""

    def __init__(self, model: CategoryNB) -> None:
        self._categories, self._widths = model.categories_, model.n_categories_
        self._starts = self._widths.cumsum() - self._widths
        # A row for each category of each feature, and a last one, of zeros, for the cells to ignore.
        self._table = np.hstack([*model.feature_log_prob_, np.zeros((len(model.classes_), 1))]).T.copy()

    @cached_property
    def _lookups(self) -> list[Categories]:
        return [Categories(categories.tolist()) for categories in self._categories]

    def encode(self, columns: list[Distinct], n_rows: int) -> Array:
        """(rows, features): each cell's place in its feature's categories."""
        codes = np.empty((len(columns), n_rows), np.intp)
        for feature, column in enumerate(columns):
            codes[feature] = self._lookups[feature].codes(column)
        return codes.T

    def log_probabilities(self, codes: Array) -> Array:
        """(features, classes), for a block of one row."""
        logs: Array = self._table[self._rows(codes)[0]]
        return logs

    def log_likelihood(self, codes: Array) -> Array:
        """(rows, classes): the sum over each row's cells, as a product with their one-hot matrix."""
        row_starts = np.arange(len(codes) + 1) * codes.shape[1]
        one_hot = csr_view(np.ones(codes.size), self._rows(codes).ravel(), row_starts, len(self._table))
        sums: Array = one_hot @ self._table
        return sums

    def _rows(self, codes: Array) -> Array:
        rows: Array = np.add(codes, self._starts, order="C")
        ignored = codes.view(np.uintp) >= self._widths.astype(np.uintp)  # unsigned, a negative code is huge
        if ignored.any():
            rows[ignored] = len(self._table) - 1
        return rows
