"""What every model shares. A model adds `_fit`, `_scores` and `_working`; the rest follows from them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import InputTags
from sklearn.utils.validation import check_is_fitted

from .explanation import MAX_TERMS, Explanation, Working, as_one_row, summarise
from .inputs import Array, Matrix, as_matrix, check_columns, float32_columns, is_dask, read_numbers
from .labels import as_labels, check_weights
from .probabilities import check_scores, log_softmax, softmax
from .rows import LocalRows, Reader, Rows, map_rows, quietly


class Classifier(ClassifierMixin, BaseEstimator, ABC):  # type: ignore[misc]
    """A scikit-learn classifier that learns from blocks of rows and gives each class a score.

    Each model is a dataclass of its settings, which leaves equality and printing to scikit-learn.
    """

    classes_: Array
    n_features_in_: int
    _reads_categories = False  # then cells may be text, and a sparse block's zeros are filled in
    _input_tags = {"sparse": True}  # what scikit-learn is told of the X that it takes
    _scores_poorly = False  # on the continuous data that scikit-learn's checks use

    @abstractmethod
    def _fit(self, rows: Rows) -> None:
        """Check the settings and learn. `classes_` and `n_features_in_` are already set."""

    @abstractmethod
    def _scores(self, X: Matrix) -> Array:
        """Return (rows, classes) log-probabilities for a block, up to a constant in each row."""

    @abstractmethod
    def _working(self, X: Matrix, names: Array) -> Working:
        """Split the scores of a one-row block into terms."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from X (rows, features) and the labels y (rows,). A failure leaves the model as it was."""
        draft = copy(self)  # with the settings, but nothing from an earlier fit
        draft.__dict__ = {name: value for name, value in vars(self).items() if not name.endswith("_")}
        draft._fit(draft._rows(X, y, sample_weight))
        self.__dict__ = draft.__dict__
        return self

    def predict(self, X: Any) -> Any:
        """Return the likeliest class of each row."""
        return self._map_rows(X, Classifier._block_labels, labels=True)

    def predict_proba(self, X: Any) -> Any:
        """Return (rows, classes) probabilities, in the order of `classes_`."""
        return self._map_rows(X, lambda model, *block: softmax(model._checked_scores(*block)))

    def predict_log_proba(self, X: Any) -> Any:
        """Return the logarithms of the probabilities, also of those too small to be floats."""
        return self._map_rows(X, lambda model, *block: log_softmax(model._checked_scores(*block)))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy: the share of rows, by weight, whose class is predicted rightly."""
        if not is_dask(X):
            labels = as_labels(y)
            return float(super().score(X, labels, check_weights(sample_weight, len(labels))))
        from .dask_rows import accuracy

        check_is_fitted(self)
        predict = partial(quietly, Classifier._block_labels, self)
        return accuracy(predict, self._check_features(X, reset=False), y, sample_weight, self._row_width())

    def explain(
        self, row: Any, feature_names: Any = None, *, max_terms: int | None = MAX_TERMS
    ) -> Explanation:
        """Show how one row's prediction comes about. `max_terms=None` gives every feature its own line."""
        check_is_fitted(self)
        X = self._check_features(self._one_row(row), reset=False)
        if X.shape[0] != 1:
            raise ValueError(f"explain takes one row, not {X.shape[0]}.")
        names = self._shown_names(feature_names)
        probabilities = softmax(quietly(self._checked_scores, X, 0))[0]
        working = quietly(self._working, self._read(X, 0), names)
        return summarise(working, self.classes_, probabilities, max_terms)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = InputTags(**self._input_tags)
        tags.classifier_tags.poor_score = self._scores_poorly
        return tags

    @property
    def _names(self) -> Any:
        return getattr(self, "feature_names_in_", None)

    def _shown_names(self, given: Any) -> Array:
        """The features' names: as given, or as fitted, or else x0, x1, ..."""
        names = self._names if given is None else given
        if names is None:
            names = [f"x{column}" for column in range(self.n_features_in_)]
        if len(names) != self.n_features_in_:
            raise ValueError(f"There are {len(names)} feature names for {self.n_features_in_} features.")
        return np.asarray(names, dtype=object)

    def _one_row(self, row: Any) -> Any:
        return as_one_row(self, row)

    def _row_width(self) -> int:
        """The most numbers that scoring makes of one row. It sets the size of the blocks."""
        return max(len(self.classes_), self.n_features_in_ if self._reads_categories else 0)

    def _check_features(self, X: Any, *, reset: bool) -> Matrix:
        """Return X as a Matrix, and record its columns or compare them with those in training."""
        matrix = as_matrix(X, text=self._reads_categories)
        table = X._meta if is_dask(X) else X
        columns = table if hasattr(table, "columns") else np.empty((0, matrix.shape[1]))
        check_columns(self, columns, reset)
        return matrix

    def _read(self, X: Matrix, start: int, check: bool = True) -> Matrix:
        """Turn the cells of a block, whose first row is number `start`, into what the model works on."""
        return read_numbers(X, start, self._names, check)

    def _rows(self, X: Any, y: Any, sample_weight: Any, classes: Array | None = None) -> Rows:
        """Check training data, and note its classes and, the first time, its columns."""
        X = self._check_features(X, reset=not self.__sklearn_is_fitted__())
        reader = Reader(self._read, fills_zeros=self._reads_categories)
        rows: Rows
        if is_dask(X):
            from .dask_rows import DaskRows

            rows = DaskRows(X, y, sample_weight, reader, classes)
        else:
            rows = LocalRows(X, y, sample_weight, reader, classes)
        if classes is None and not rows.class_totals.any():
            raise ValueError("Every sample weight is zero, so there is nothing to learn from.")
        self.classes_ = rows.classes
        rows.is_float32 = float32_columns(X)
        return rows

    def _map_rows(self, X: Any, work: Callable[[Self, Matrix, int], Array], labels: bool = False) -> Any:
        """Stack `work(model, cells, first row's number)` over all rows; lazily, for Dask input."""
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        X = self._check_features(X, reset=False)
        width = self._row_width()
        if not is_dask(X):
            return map_rows(partial(quietly, work, self), X, width)
        from .dask_rows import map_lazily

        snapshot = copy(self)  # a later fit must not change a result that is yet to be computed
        like = self.classes_[:0] if labels else np.empty((0, len(self.classes_)))
        return map_lazily(partial(quietly, work, snapshot), X, width, like)

    def _checked_scores(self, X: Matrix, start: int) -> Array:
        return check_scores(self._scores(self._read(X, start)), start)

    def _block_labels(self, X: Matrix, start: int) -> Array:
        return np.asarray(self.classes_.take(self._checked_scores(X, start).argmax(axis=1)))
