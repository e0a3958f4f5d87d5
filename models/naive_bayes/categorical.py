"""Naive Bayes for categories: counting them, smoothing the counts and scoring by them."""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from ..categories import BLANK, Categories, Distinct, distinct_values, find_categories, tidy
from ..explanation import Working
from ..inputs import EXACT_IN_A_FLOAT, Array, Matrix, as_dense, column_name, csr_view
from ..rows import Block, Rows
from .base import DiscreteNB, fraction, log_share
from .mixed_block import MixedBlock

MAX_CELLS = 10_000_000  # classes × features × codes, when every code up to the largest has a place
BLOCK_TABLE_CELLS = 1_000_000  # the same, in the table that counts a block of codes at once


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


@dataclass(frozen=True)
class CategoryCounts:
    """Blocks of small whole numbers are counted in one table, and all other blocks column by column."""

    codes: Array  # (classes, features, codes)
    columns: list[ValueCounts]  # one for each feature, or none

    def __add__(self, other: "CategoryCounts") -> "CategoryCounts":
        width = max(self.codes.shape[2], other.codes.shape[2])
        columns = self.columns or other.columns
        if self.columns and other.columns:
            columns = [left + right for left, right in zip(self.columns, other.columns, strict=True)]
        return CategoryCounts(_widened(self.codes, width) + _widened(other.codes, width), columns)


class CategoryNB(DiscreteNB):
    """What CategoricalNB and MixedNB share. A cell that is blank or unseen is ignored."""

    _reads_categories = True

    def _smooth_categories(self, categories: list[Array], counts: list[Array]) -> None:
        """P(category | class) = (its count + alpha) / (the same, summed over the feature's categories)"""
        self.categories_, self.category_count_ = categories, counts
        self.n_categories_ = np.fromiter(map(len, categories), np.intp)
        no_columns = np.empty((len(self.classes_), 0))
        smoothed = np.concatenate([no_columns, *counts], axis=1) + self.alpha_
        widths = self.n_categories_[self.n_categories_ > 0]
        totals = np.add.reduceat(smoothed, widths.cumsum() - widths, axis=1)
        logs = log_share(smoothed, totals.repeat(widths, axis=1), widths.repeat(widths))
        spans = pairwise([0, *self.n_categories_.cumsum().tolist()])
        self.feature_log_prob_ = [logs[:, start:stop] for start, stop in spans]

    def _prepare(self) -> None:
        self._starts = self.n_categories_.cumsum() - self.n_categories_
        # A row for each category of each feature, and a last one, of zeros, for the cells to ignore.
        ignored = np.zeros((len(self.classes_), 1))
        self._logs = np.concatenate([*self.feature_log_prob_, ignored], axis=1).T.copy()
        self._lookups: dict[int, Categories] = {}  # filled when first needed

    def _encode(self, columns: list[Distinct], n_rows: int) -> Array:
        """(rows, features): each cell's place in its feature's categories."""
        codes = np.empty((len(columns), n_rows), np.intp)
        for feature, column in enumerate(columns):
            if feature not in self._lookups:
                self._lookups[feature] = Categories(self.categories_[feature].tolist())
            codes[feature] = self._lookups[feature].codes(column)
        return codes.T

    def _places(self, codes: Array) -> Array:
        """Each code's row in `_logs`."""
        places: Array = np.add(codes, self._starts, order="C")
        ignored = codes.view(np.uintp) >= self.n_categories_.astype(np.uintp)  # a negative code is then huge
        places[ignored] = len(self._logs) - 1
        return places

    def _sum_of_logs(self, codes: Array) -> Array:
        """(rows, classes): the sum over each row's cells, as a product with their one-hot matrix."""
        row_starts = np.arange(len(codes) + 1) * codes.shape[1]
        one_hot = csr_view(np.ones(codes.size), self._places(codes).ravel(), row_starts, len(self._logs))
        return np.asarray(one_hot @ self._logs)

    def _describe_category(self, codes: Array, feature: int, label: int) -> str:
        """The working of one feature, given the codes of a block of one row."""
        code, smoothed = codes[0, feature], self.category_count_[feature][label] + self.alpha_
        if 0 <= code < len(smoothed):
            return fraction(smoothed[code], smoothed.sum())
        return "missing" if code == BLANK else "unseen"


@dataclass(eq=False, repr=False, kw_only=True)
class CategoricalNB(CategoryNB):
    """Each feature is a category. A column of whole numbers has the categories 0, 1, ..., its largest.

    In any other column, such as one of text or of long identifiers, each distinct value is a category.
    `min_categories`, one number or one per feature, makes room for codes that the training rows lack.

    Fitted, with an entry for each feature: `n_categories_`, `categories_`, and `category_count_` and
    `feature_log_prob_`, both (classes, categories).
    """

    force_alpha: bool = True
    min_categories: Any = None

    _input_tags = {"sparse": True, "positive_only": True}

    def _count(self, block: Block) -> CategoryCounts:
        X, y, weights, _ = block
        shape = len(self.classes_), self.n_features_in_
        if isinstance(X, np.ndarray) and self._fits_one_table(width := int(X.max()) + 1):
            return CategoryCounts(_count_codes(X, y, weights, (*shape, width)), [])
        columns = [ValueCounts.of(column, y, weights, len(self.classes_)) for column in _columns(X)]
        return CategoryCounts(np.zeros((*shape, 0)), columns)

    def _smooth(self, counts: CategoryCounts) -> None:
        occurring = counts.codes.any(axis=0) * np.arange(1, counts.codes.shape[2] + 1)
        widths = np.maximum(occurring.max(axis=1, initial=0), self._fewest).tolist()
        every = np.arange(max(*widths, counts.codes.shape[2]), dtype=np.float64)
        table = _widened(counts.codes, len(every))
        categories = [every[:width] for width in widths]
        tables = [table[:, at, :width] for at, width in enumerate(widths)]
        for at, by_value in enumerate(counts.columns):
            column = (by_value + ValueCounts(categories[at], tables[at])).by_category()
            categories[at], tables[at] = self._with_every_code(column, widths[at])
        self._smooth_categories(categories, tables)

    def _with_every_code(self, column: ValueCounts, fewest: int) -> tuple[Array, Array]:
        """A column's categories and counts. If they are codes, those that no row has get a place too."""
        codes = column.values
        if codes.dtype == object or ((codes % 1 != 0) | (codes < 0) | (codes >= self._most_codes())).any():
            return column.values, column.counts
        counts = np.zeros((len(self.classes_), max(fewest, int(codes.max(initial=0)) + 1)))
        counts[:, codes.astype(np.intp)] = column.counts
        return np.arange(counts.shape[1], dtype=np.float64), counts

    def _scores(self, X: Matrix, relative: bool = True) -> Array:
        return self._sum_of_logs(self._codes(X)) + self.class_log_prior_

    def _counts_so_far(self) -> CategoryCounts:
        shape = len(self.classes_), self.n_features_in_
        width = self.n_categories_.max()
        if self._has_only_codes and self._fits_one_table(width):
            codes = np.zeros((*shape, width))
            codes[:, np.arange(width) < self.n_categories_[:, None]] = np.hstack(self.category_count_)
            return CategoryCounts(codes, [])
        columns = list(map(ValueCounts, self.categories_, self.category_count_))
        return CategoryCounts(np.zeros((*shape, 0)), columns)

    def _prepare(self) -> None:
        super()._prepare()
        codes = np.arange(self.n_categories_.sum()) - self._starts.repeat(self.n_categories_)
        self._has_only_codes = np.array_equal(np.concatenate(self.categories_), codes)

    def _codes(self, X: Array | list[Distinct]) -> Array:
        if isinstance(X, np.ndarray) and self._has_only_codes:
            return X
        columns = _columns(X)
        return self._encode(columns, len(columns[0].places))

    def _fits_one_table(self, width: int) -> bool:
        return width <= max(32, BLOCK_TABLE_CELLS // (len(self.classes_) * self.n_features_in_))

    def _most_codes(self) -> int:
        """A column with larger numbers holds identifiers, and only those that occur are categories."""
        return max(256, MAX_CELLS // (len(self.classes_) * self.n_features_in_))

    def _check_settings(self) -> None:
        super()._check_settings()
        fewest = np.asarray(1 if self.min_categories is None else self.min_categories)
        has_right_shape = fewest.shape in [(), (self.n_features_in_,)]
        if fewest.dtype.kind not in "iu" or not has_right_shape or fewest.min() < 1:
            raise ValueError("min_categories must be a positive whole number, or one for each feature.")
        if fewest.max() > self._most_codes():
            raise ValueError(
                f"min_categories can be at most {self._most_codes():,} here, got {fewest.max():,}: "
                f"classes × features × categories is limited to {MAX_CELLS:,}."
            )
        self._fewest = fewest.astype(np.intp)

    def _read(self, X: Matrix, start: int, check: bool = True) -> Array | list[Distinct]:
        """A block of nothing but whole numbers becomes an array of them, which may need no looking up."""
        X = as_dense(X)
        if isinstance(X, np.ndarray) and X.dtype.kind == "i" and X.min() >= 0:
            return X.astype(np.intp, copy=False)
        table = MixedBlock(X, start, self._names)
        for column, (places, _) in table.categorical.items():
            table.numbers[places >= 0, column] = 0.0  # so that only missing cells are NaN
        self._check_counts(table.numbers, start)
        if not table.categorical and table.numbers.max() < EXACT_IN_A_FLOAT:
            codes = table.numbers.astype(np.intp)
            if (codes == table.numbers).all():
                return codes
        return [table.distinct(column) for column in range(self.n_features_in_)]

    def _advice(self, rows: Rows) -> str | None:
        """Measurements are fractional, and take many values."""
        for column, labels in enumerate([] if self._has_only_codes else self.categories_):
            if labels.dtype != object and np.count_nonzero(labels % 1) > 15:
                return (
                    f"takes each value in column {column_name(self._names, column)} for a category, but they "
                    "look like continuous measurements. "
                    "GaussianNB fits those, and MixedNB fits a table that has both."
                )
        return None

    def _working(self, X: Matrix, names: Array) -> Working:
        codes = self._codes(X)
        values = X[0] if isinstance(X, np.ndarray) else [column.values[0] for column in X]
        logs = self._logs[self._places(codes)[0]]
        return self._product(names, values, logs, partial(self._describe_category, codes))


def _columns(X: Array | list[Distinct]) -> list[Distinct]:
    return X if isinstance(X, list) else [distinct_values(cells) for cells in X.T]


def _count_codes(codes: Array, y: Array, weights: Array | None, shape: tuple[int, int, int]) -> Array:
    """(classes, features, codes), by one bincount of each cell's place in that table."""
    n_classes, n_features, width = shape
    places = np.add(codes, np.arange(n_features) * width, order="C")
    places += (y * (n_features * width))[:, None]
    cell_weights = None if weights is None else weights.repeat(n_features)
    counts = np.bincount(places.ravel(), cell_weights, n_classes * n_features * width)
    return counts.reshape(shape).astype(np.float64)


def _widened(codes: Array, width: int) -> Array:
    extra = width - codes.shape[2]
    return np.pad(codes, [(0, 0), (0, 0), (0, extra)]) if extra else codes


def _add_up(counts: Array, groups: Array, n_groups: int) -> Array:
    return np.array([np.bincount(groups, row, n_groups) for row in counts], np.float64)
