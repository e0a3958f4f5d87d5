"""Naive Bayes for categories."""

from typing import Any, TypeAlias

import numpy as np

from ..inputs import Array, Matrix
from ..rows import Block, Rows
from .advice import advise_on_categories
from .base import Likelihoods
from .categories import CategoryNB, Counts, count_labels, join, merge_counts
from .counting import check_counts
from .table import Table, dense, read_table

MAX_CATEGORIES = 10_000_000  # over all features: every code up to the largest takes a place in the table

Tally: TypeAlias = tuple[Array, Array]  # each feature's number of codes; their counts (classes, all codes)
Summary: TypeAlias = tuple[Tally, list[Counts | None]]  # from blocks of codes; from all other blocks


class CategoricalNB(CategoryNB):
    """Each feature is a category. A column of whole numbers has the categories 0, 1, ..., its largest.

    In any other column, such as one of text, each distinct value is a category. `min_categories`, one number
    or one per feature, makes room for codes that the training rows lack.
    """

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        min_categories: Any = None,
    ) -> None:
        super().__init__(alpha=alpha, force_alpha=force_alpha, fit_prior=fit_prior, class_prior=class_prior)
        self.min_categories = min_categories

    def _check_settings(self) -> None:
        super()._check_settings()
        least = np.asarray(1 if self.min_categories is None else self.min_categories)
        if least.dtype.kind not in "iu" or least.shape not in [(), (self.n_features_in_,)] or least.min() < 1:
            raise ValueError("min_categories must be a positive whole number, or one for each feature.")

    def _read(self, X: Matrix, start: int, check: bool = True) -> Array | Table:
        """A block of nothing but whole numbers becomes an array of codes, which needs no looking up."""
        X = dense(X)
        if isinstance(X, np.ndarray) and X.dtype.kind == "i" and X.min() >= 0:
            return X.astype(np.intp, copy=False)
        table = read_table(X, start, self._names, ())
        for column, (places, _) in table.labelled.items():
            table.numbers[places >= 0, column] = 0.0  # so that only missing cells are NaN
        check_counts(self, table.numbers, start)
        codes = table.numbers.astype(np.intp)
        return table if table.labelled or (codes != table.numbers).any() else codes

    def _summarise(self, block: Block) -> Summary:
        X, y, weights, _ = block
        n_classes, n_features = len(self.classes_), self.n_features_in_
        if isinstance(X, Table):
            counts = [
                count_labels(X.categories(column), y, weights, n_classes) for column in range(n_features)
            ]
            return (np.zeros(n_features, np.intp), np.zeros((n_classes, 0))), counts
        return _count_codes(X, y, weights, n_classes), [None] * n_features

    @staticmethod
    def _merge(left: Summary, right: Summary) -> Summary:
        widths = _checked(np.maximum(left[0][0], right[0][0]))
        return (widths, _widen(left[0], widths) + _widen(right[0], widths)), merge_counts(left[1], right[1])

    def _estimate(self, summary: Summary) -> None:
        tally, labelled = summary
        widths = _checked(np.maximum(tally[0], 1 if self.min_categories is None else self.min_categories))
        counts = _widen(tally, widths)
        codes = np.arange(widths.max(), dtype=np.float64)
        categories = [codes[:width] for width in widths.tolist()]
        self._coded = not any(labelled)
        if not self._coded:
            columns = zip(categories, np.split(counts, widths.cumsum()[:-1], axis=1), strict=True)
            tables = list(map(_with_labels, columns, labelled))
            categories, counts = [labels for labels, _ in tables], np.hstack([part for _, part in tables])
        self._set_categories(categories, counts)

    def _codes(self, X: Array | Table) -> Array:
        if not isinstance(X, Table):
            if self._coded:
                return X
            X = Table(X.astype(np.float64), {})
        return self._encode(X, range(self.n_features_in_))

    def _scores(self, X: Matrix) -> Array:
        return self._category_scores(self._codes(X))

    def _advice(self, rows: Rows) -> str | None:
        return None if self._coded else advise_on_categories(self.categories_, self._names)

    def _likelihoods(self, X: Matrix) -> Likelihoods:
        codes = self._codes(X)

        def describe(feature: int, label: int) -> str:
            return self._describe_category(feature, codes[0, feature], label)

        values = X.first_row() if isinstance(X, Table) else X[0]
        return Likelihoods(np.arange(len(values)), values, self._table[self._table_rows(codes)[0]], describe)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags


def _checked(widths: Array) -> Array:
    if widths.sum() > MAX_CATEGORIES:
        raise ValueError(
            f"The codes, up to {widths.max() - 1:.0f}, make more than "
            f"{MAX_CATEGORIES:,} categories. Number them from 0, or use MixedNB(categorical=...)."
        )
    return widths.astype(np.intp)


def _widen(tally: Tally, wider: Array) -> Array:
    """The same counts, in a table that has more room for each feature."""
    widths, counts = tally
    added = wider - widths
    return np.insert(counts, widths.cumsum().repeat(added), 0.0, axis=1) if added.any() else counts


def _count_codes(codes: Array, y: Array, weights: Array | None, n_classes: int) -> Tally:
    if weights is not None:
        codes = codes * (weights > 0)[:, None]  # a row without weight brings no category either
        weights = weights.repeat(codes.shape[1])
    widths = _checked(codes.max(axis=0) + 1.0)
    size = int(widths.sum())
    places = np.add(codes, widths.cumsum() - widths, order="C")
    places += (y * size)[:, None]
    return widths, np.bincount(places.ravel(), weights, n_classes * size).reshape(-1, size).astype(np.float64)


def _with_labels(coded: Counts, labelled: Counts | None) -> Counts:
    """Join one column's counts. Codes that never occurred keep their place only among other codes."""
    if labelled is None:
        return coded
    labels, (codes, counts) = labelled[0], coded
    if labels.dtype != object and (labels == labels.round()).all() and labels.min() >= 0:
        every = np.arange(_checked(labels.max(keepdims=True) + 1)[0], dtype=np.float64)
        return join(coded, labelled, (every, np.zeros((len(counts), len(every)))), sort=True)
    seen = counts.any(axis=0)
    return join((codes[seen], counts[:, seen]), labelled, sort=True)
