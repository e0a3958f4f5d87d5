"""Naive Bayes for a table as it comes, with a likelihood to suit each column."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..categories import tidy
from ..explanation import Working
from ..inputs import Array, Matrix, check_number, column_name
from ..moments import Moments, class_moments
from ..rows import Block
from .categorical import CategoryNB, ValueCounts
from .gaussian import Normals, estimate_normals
from .mixed_block import MixedBlock, numbers_and_text


class MixedCounts(NamedTuple):
    moments: Moments  # (classes, features): of the cells that are numbers
    beyond_yes_no: Array  # (features,): whether some number is neither 0 nor 1
    categories: list[ValueCounts]  # for each feature: of the cells that are categories


@dataclass(eq=False, repr=False, kw_only=True)
class MixedNB(CategoryNB):
    """Numbers are normal, as in GaussianNB. Yes/no columns and categories are counted, as in CategoricalNB.

    Missing cells and unseen categories are ignored. Text and pandas categories are categories, and so are the
    columns whose names or positions are in `categorical`. `kinds_` says what each column was taken for.
    `theta_` and `var_` cover the number columns in order; `categories_` and `category_count_` the others.
    """

    categorical: Any = None
    var_smoothing: float = 1e-6

    _input_tags = {"sparse": True, "allow_nan": True}
    _scores_poorly = False

    def _count(self, block: Block) -> MixedCounts:
        table, y, weights, _ = block
        n_classes, numbers = len(self.classes_), table.numbers
        present = ~np.isnan(numbers)
        if weights is not None:
            present &= (weights > 0)[:, None]
        beyond_yes_no = (present & (numbers != 0) & (numbers != 1)).any(axis=0)
        categories = self._no_categories()
        for column, cells in table.categorical.items():
            categories[column] = ValueCounts.of(cells, y, weights, n_classes)
        return MixedCounts(_moments(numbers, present, y, weights, n_classes), beyond_yes_no, categories)

    def _smooth(self, counts: MixedCounts) -> None:
        self.moments_, beyond_yes_no, columns = counts
        self.kinds_ = ["number"] * self.n_features_in_
        counted = []
        for column, cells in enumerate(columns):
            categories = cells.by_category() if len(cells.values) else cells
            rows = self.moments_.count[:, [column]]
            if not rows.any():
                self.kinds_[column] = "category" if len(categories.values) else "empty"
                counted.append(categories)
            elif len(categories.values):
                raise numbers_and_text(column_name(self._names, column), categories.values[0])
            elif not beyond_yes_no[column]:
                self.kinds_[column] = "yes/no"
                yes = self.moments_.mean[:, [column]].clip(0, 1)
                counted.append(ValueCounts(np.array([0.0, 1.0]), rows * np.hstack([1 - yes, yes])))
        self._smooth_categories([each.values for each in counted], [each.counts for each in counted])
        theta, var, _ = estimate_normals(self, self.var_smoothing, self.moments_)
        self.theta_, self.var_ = theta[:, beyond_yes_no], var[:, beyond_yes_no]

    def _scores(self, X: Matrix, relative: bool = True) -> Array:
        numbers, codes = self._numbers_and_codes(X)
        joint = self._normals.log_likelihood(numbers, relative, has_missing=True)
        joint += self.class_log_prior_
        if codes.size:
            joint += self._sum_of_logs(codes)
        return joint

    def _no_categories(self) -> list[ValueCounts]:
        return [ValueCounts(np.empty(0), np.empty((len(self.classes_), 0)))] * self.n_features_in_

    def _counts_so_far(self) -> MixedCounts:
        categories = self._no_categories()
        for place, column in enumerate(self._counted):
            if self.kinds_[column] == "category":
                categories[column] = ValueCounts(self.categories_[place], self.category_count_[place])
        return MixedCounts(self.moments_, np.array(self.kinds_) == "number", categories)

    def _prepare(self) -> None:
        kinds = np.array(self.kinds_)
        self._measured = np.flatnonzero(kinds == "number")
        self._counted = np.flatnonzero(kinds != "number")
        self._declared = np.flatnonzero((kinds == "category") | (kinds == "empty")).tolist()
        self._normals = Normals(self.theta_, self.var_)
        super()._prepare()

    def _numbers_and_codes(self, table: MixedBlock) -> tuple[Array, Array]:
        """Return the cells of the number columns, and the codes of the others."""
        for column, (_, values) in table.categorical.items():
            if self.kinds_[column] in ("number", "yes/no") and (filled := [*filter(tidy, values)]):
                name = column_name(self._names, column)
                raise ValueError(f"Column {name} held numbers in training, but here it has {filled[0]!r}.")
        columns = [table.distinct(column) for column in self._counted.tolist()]
        codes = self._encode(columns, len(table.numbers))
        return table.numbers[:, self._measured] if len(self._counted) else table.numbers, codes

    def _check_settings(self) -> None:
        super()._check_settings()
        check_number("var_smoothing", self.var_smoothing)
        named = () if self.categorical is None else self.categorical
        columns: Any = [named] if np.isscalar(named) else named
        self._declared = [self._position(column) for column in columns]

    def _position(self, column: Any) -> int:
        names = [] if self._names is None else self._names.tolist()
        if column in names:
            return int(names.index(column))
        is_whole = isinstance(column, int | np.integer) and not isinstance(column, bool)
        if is_whole and 0 <= column < self.n_features_in_:
            return int(column)
        raise ValueError(f"`categorical` has {column!r}, which is neither a column's name nor its position.")

    def _read(self, X: Matrix, start: int, check: bool = True) -> MixedBlock:
        return MixedBlock(X, start, self._names, self._declared)

    def _working(self, X: Matrix, names: Array) -> Working:
        numbers, codes = self._numbers_and_codes(X)
        logs = np.empty((self.n_features_in_, len(self.classes_)))
        logs[self._measured] = self._normals.log_densities(numbers).T
        logs[self._counted] = self._logs[self._places(codes)[0]]
        values = X.first_row()

        def describe(column: int, label: int) -> str:
            if values[column] == "":
                return "missing"
            if self.kinds_[column] == "number":
                return self._normals.describe(int(self._measured.searchsorted(column)), label)
            return self._describe_category(codes, int(self._counted.searchsorted(column)), label)

        return self._product(names, values, logs, describe)


def _moments(numbers: Array, present: Array, y: Array, weights: Array | None, n_classes: int) -> Moments:
    """`class_moments` of the cells that are present."""
    moments = class_moments(numbers, y, weights, n_classes)
    for column in np.flatnonzero(~present.all(axis=0)):  # it is measured again, without its missing cells
        rows = np.flatnonzero(present[:, column])
        row_weights = None if weights is None else weights[rows]
        own = class_moments(numbers[:, column][rows, None], y[rows], row_weights, n_classes)
        moments.count[:, column] = own.count[:, 0]
        moments.mean[:, column] = own.mean[:, 0]
        moments.squares[:, column] = own.squares[:, 0]
    return moments
