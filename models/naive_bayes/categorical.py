"""Naive Bayes for categories."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..categories import Distinct, distinct_values
from ..inputs import EXACT_IN_A_FLOAT, Array, Matrix, as_dense
from ..rows import Block, Rows
from .advice import advise_on_categories
from .base import Likelihoods
from .category_counts import CategoryNB, ValueCounts
from .mixed_block import MixedBlock, read_mixed_block

MAX_CELLS = 10_000_000  # classes × features × codes, when every code up to the largest has a place
BLOCK_TABLE_CELLS = 1_000_000  # the same, in the table that counts a block of codes at once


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
        self._smooth_categories(*(self._by_value(counts) if counts.columns else self._by_code(counts.codes)))

    def _log_joint(self, X: Matrix, relative: bool = False) -> Array:
        joint: Array = self._table.log_likelihood(self._codes(X)) + self.class_log_prior_
        return joint

    def _by_code(self, codes: Array) -> tuple[list[Array], Array]:
        """Each feature's categories, and all their counts side by side."""
        occurring = codes.any(axis=0) * np.arange(1, codes.shape[2] + 1)
        widths = np.maximum(occurring.max(axis=1), self._fewest)
        every = np.arange(max(widths.max(), codes.shape[2]), dtype=np.float64)
        table = _widened(codes, len(every))[:, every < widths[:, None]]
        return [every[:width] for width in widths.tolist()], table

    def _by_value(self, counts: CategoryCounts) -> tuple[list[Array], Array]:
        """The same, where some blocks were counted column by column."""
        columns = []
        for feature, fewest in enumerate(self._fewest):
            coded = ValueCounts(np.arange(counts.codes.shape[2]), counts.codes[:, feature])
            column = (counts.columns[feature] + coded).by_category()
            values = column.values
            if self._are_codes(values):
                table = np.zeros((len(self.classes_), max(fewest, int(values.max(initial=0)) + 1)))
                table[:, values.astype(np.intp)] = column.counts
                column = ValueCounts(np.arange(table.shape[1], dtype=np.float64), table)
            columns.append(column)
        return [column.values for column in columns], np.hstack([column.counts for column in columns])

    def _counts_so_far(self) -> CategoryCounts:
        shape = len(self.classes_), self.n_features_in_
        width = self.n_categories_.max()
        if self._has_only_codes and self._fits_one_table(width):
            codes = np.zeros((*shape, width))
            codes[:, np.arange(width) < self.n_categories_[:, None]] = np.hstack(self.category_count_)
            return CategoryCounts(codes, [])
        return CategoryCounts(
            np.zeros((*shape, 0)), list(map(ValueCounts, self.categories_, self.category_count_))
        )

    def _prepare(self) -> None:
        super()._prepare()
        widths = self.n_categories_
        codes = np.arange(widths.sum()) - (widths.cumsum() - widths).repeat(widths)
        self._has_only_codes = np.array_equal(np.concatenate(self.categories_), codes)

    def _codes(self, X: Array | MixedBlock) -> Array:
        if isinstance(X, np.ndarray) and self._has_only_codes:
            return X
        return self._table.encode(_columns(X), len(X))

    def _fits_one_table(self, width: int) -> bool:
        return width <= max(32, BLOCK_TABLE_CELLS // (len(self.classes_) * self.n_features_in_))

    def _are_codes(self, values: Array) -> bool:
        if values.dtype == object:
            return False
        return bool(((values % 1 == 0) & (values >= 0) & (values < self._most_codes())).all())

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
        self._fewest = np.full(self.n_features_in_, fewest)

    def _read(self, X: Matrix, start: int, check: bool = True) -> Array | MixedBlock:
        """A block of nothing but whole numbers becomes an array of them, which may need no looking up."""
        X = as_dense(X)
        if isinstance(X, np.ndarray) and X.dtype.kind == "i" and X.min() >= 0:
            return X.astype(np.intp, copy=False)
        table = read_mixed_block(X, start, self._names, ())
        for column, (places, _) in table.categorical.items():
            table.numbers[places >= 0, column] = 0.0  # so that only missing cells are NaN
        self._check_counts(table.numbers, start)
        if table.categorical or table.numbers.max() >= EXACT_IN_A_FLOAT:
            return table
        codes = table.numbers.astype(np.intp)
        return codes if (codes == table.numbers).all() else table

    def _advice(self, rows: Rows) -> str | None:
        return None if self._has_only_codes else advise_on_categories(self.categories_, self._names)

    def _likelihoods(self, X: Matrix) -> Likelihoods:
        codes = self._codes(X)
        describe = partial(self._describe_category, codes)
        values = X.first_row() if isinstance(X, MixedBlock) else X[0]
        return Likelihoods(np.arange(len(values)), values, self._table.log_probabilities(codes), describe)


def _columns(X: Array | MixedBlock) -> list[Distinct]:
    if isinstance(X, MixedBlock):
        return [X.distinct(column) for column in range(X.numbers.shape[1])]
    return [distinct_values(cells) for cells in X.T]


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
