"""Naive Bayes for a table as it comes, with a likelihood to suit each column."""

from typing import Any, TypeAlias

import numpy as np

from ..inputs import Array, Matrix, check_number, column_name
from ..rows import Block
from . import normal
from .base import Likelihoods
from .categories import CategoryNB, Counts, count_labels, join, merge_counts
from .table import Table, numbers_and_text, read_table

# The numbers' moments; whether each column's numbers are all 0 or 1; each column's categories, if any.
Summary: TypeAlias = tuple[normal.Moments, Array, list[Counts | None]]


class MixedNB(CategoryNB):
    """Numbers are normal, as in GaussianNB. Yes/no columns and categories are counted, as in CategoricalNB.

    Missing cells and unseen categories have no say. Text and pandas categories are categories, and so are the
    columns whose names or positions are in `categorical`. `kinds_` says what each column was taken for.
    `theta_` and `var_` cover the number columns in order; `categories_` and `category_count_` the others.
    """

    def __init__(
        self,
        *,
        categorical: Any = None,
        alpha: float = 1.0,
        var_smoothing: float = 1e-6,
        fit_prior: bool = True,
        class_prior: Any = None,
    ) -> None:
        self.categorical = categorical
        self.alpha = alpha
        self.var_smoothing = var_smoothing
        self.fit_prior = fit_prior
        self.class_prior = class_prior

    def _check_settings(self) -> None:
        super()._check_settings()
        check_number("var_smoothing", self.var_smoothing)
        named = () if self.categorical is None else self.categorical
        self._declared = [self._position(column) for column in ([named] if np.isscalar(named) else named)]

    def _position(self, column: Any) -> int:
        names = [] if self._names is None else self._names.tolist()
        if column in names:
            return int(names.index(column))
        if (
            isinstance(column, int | np.integer)
            and not isinstance(column, bool)
            and 0 <= column < self.n_features_in_
        ):
            return int(column)
        raise ValueError(f"`categorical` has {column!r}, which is neither a column's name nor its position.")

    def _read(self, X: Matrix, start: int, check: bool = True) -> Table:
        return read_table(X, start, self._names, self._declared)

    def _summarise(self, block: Block) -> Summary:
        (numbers, labelled), y, weights, _ = block
        n_classes = len(self.classes_)
        present = ~np.isnan(numbers) if weights is None else ~np.isnan(numbers) & (weights > 0)[:, None]
        moments = normal.measure(numbers, y, weights, n_classes)
        for column in np.flatnonzero(np.isnan(moments[1]).any(axis=0) | ~present.all(axis=0)):
            rows = present[:, column]  # a column with holes is measured again, without them
            part = numbers[:, column][rows, None], y[rows], None if weights is None else weights[rows]
            for whole, measured in zip(moments, normal.measure(*part, n_classes), strict=True):
                whole[:, column] = measured[:, 0]
        yes_no = ((numbers == 0) | (numbers == 1) | ~present).all(axis=0)

        categories: list[Counts | None] = [None] * len(yes_no)
        for column, cells in labelled.items():
            categories[column] = count_labels(cells, y, weights, n_classes)
        return moments, yes_no, categories

    @staticmethod
    def _merge(left: Summary, right: Summary) -> Summary:
        return normal.merge_moments(left[0], right[0]), left[1] & right[1], merge_counts(left[2], right[2])

    def _estimate(self, summary: Summary) -> None:
        moments, yes_no, categories = summary
        count, mean, _ = moments
        kinds, tables = [], []
        for column, counts in enumerate(categories):
            has_numbers = count[:, column].any()
            if counts and has_numbers:
                raise numbers_and_text(column_name(self._names, column), counts[0][0])
            if not has_numbers:
                kinds.append("category" if counts else "empty")
                tables.append(join(counts, sort=True) if counts else (np.empty(0), count[:, :0]))
            elif yes_no[column]:
                kinds.append("yes/no")
                shares = np.column_stack([1 - mean[:, column], mean[:, column]]).clip(0, 1)
                tables.append((np.array([0.0, 1.0]), count[:, [column]] * shares))
            else:
                kinds.append("number")
        self.kinds_ = kinds
        side_by_side = np.hstack([count[:, :0], *(counts for _, counts in tables)])
        self._set_categories([labels for labels, _ in tables], side_by_side)

        is_number = np.array(kinds) == "number"
        self._measured, self._counted = np.flatnonzero(is_number), np.flatnonzero(~is_number)
        theta, var, _ = normal.estimate(moments, self.var_smoothing, self._names)
        self.theta_, self.var_ = theta[:, is_number], var[:, is_number]
        self._expansion = normal.expand(self.theta_, self.var_)

    def _split(self, table: Table) -> tuple[Array, Array]:
        """Return the cells of the number columns, and the codes of the others."""
        numbers, labelled = table
        for column, (_, labels) in labelled.items():
            if self.kinds_[column] in ("number", "yes/no") and len(labels):
                name = column_name(self._names, column)
                raise ValueError(f"Column {name} held numbers in training, but here it has {labels[0]!r}.")
        codes = self._encode(table, self._counted)
        return numbers[:, self._measured] if len(self._counted) else numbers, codes

    def _scores(self, X: Matrix) -> Array:
        numbers, codes = self._split(X)
        scores = normal.relative_scores(numbers, self.theta_, self.var_, self._expansion, holes=True)
        scores += self._category_scores(codes) if codes.size else self.class_log_prior_
        return scores

    def _joint(self, X: Matrix) -> Array:
        numbers, codes = self._split(X)
        joint: Array = normal.log_likelihood(numbers, self.theta_, self.var_) + self._category_scores(codes)
        return joint

    def _likelihoods(self, X: Matrix) -> Likelihoods:
        numbers, codes = self._split(X)
        logs = np.empty((self.n_features_in_, len(self.classes_)))
        logs[self._measured] = normal.log_densities(numbers, self.theta_, self.var_).T
        logs[self._counted] = self._table[self._table_rows(codes)[0]]
        values = X.first_row()

        def describe(column: int, label: int) -> str:
            if values[column] is None:
                return "missing"
            if self.kinds_[column] == "number":
                place = self._measured.searchsorted(column)
                return normal.describe_normal(self.theta_[label, place], self.var_[label, place])
            place = self._counted.searchsorted(column)
            return self._describe_category(int(place), codes[0, place], label)

        shown = ["" if value is None else value for value in values]
        return Likelihoods(np.arange(len(values)), shown, logs, describe)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan, tags.classifier_tags.poor_score = True, False
        return tags
