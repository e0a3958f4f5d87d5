"""Any hand-built graph as a scikit-learn estimator."""

import math
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

import tinygraph as tg

from ..explanation import Term, Working
from ..graph_model import shown_loss, training_loss
from ..inputs import Array, Matrix, as_dense
from ..probabilities import class_scores
from ..rows import Rows
from .base import Batches, MiniBatchClassifier


@dataclass(eq=False, repr=False, kw_only=True)
class GraphClassifier(MiniBatchClassifier):
    """Trains the graph that `build(X, n_classes)` makes, which returns the scores: ("n", n_classes).

    X is an Input shaped like the data, with "n" rows. It may have more axes, as images do, and may hold ids,
    as in `E[X]`. It is not scaled. For two classes, one score a row will also do. The softmax and the
    cross-entropy are added here. `optimizer` is `tg.Adam(0.01)` unless given, and `random_state` decides the
    shuffling and the dropout. The other settings are as in MLPClassifier.

    Fitted: `scores_` (the trained graph of the scores), `graph_`, `n_iter_` and `loss_curve_`.
    """

    build: Callable[[tg.Input, int], tg.Node] = field(kw_only=False)
    optimizer: tg.Optimizer | None = None
    batch_size: int | str = 64

    @property
    def graph_(self) -> tg.Graph:
        """The loss as a graph, at the fitted values. It is fed like LogisticRegression's."""
        check_is_fitted(self)
        return shown_loss(deepcopy(self.scores_).output, self.weighted_)

    def _fit(self, rows: Rows) -> None:
        random = self._start(rows)
        optimizer = tg.Adam(0.01) if self.optimizer is None else self.optimizer
        if not isinstance(optimizer, tg.Optimizer):
            raise ValueError(
                f"optimizer must be one such as tg.Adam(0.01) or tg.SGD(0.1), got {optimizer!r}."
            )
        self.scores_ = self._built_scores()
        self._takes_sparse = _takes_sparse(self.scores_)
        batches = Batches(self, rows, self._as_feed, random)
        loss = training_loss(self.scores_.output, rows.is_weighted)
        self._train(loss, batches, optimizer.fresh(), seed=int(random.integers(2**31)))
        self._check_rows_are_independent(rows)

    def _built_scores(self) -> tg.Graph:
        X = tg.Input("X", ("n", *self.row_shape_))
        n_classes = len(self.classes_)
        scores = self.build(X, n_classes)
        if not isinstance(scores, tg.Node):
            raise TypeError(f"build must return the node of the scores, got a {type(scores).__name__}.")
        if isinstance(scores, tg.Softmax | tg.Sigmoid):
            raise ValueError(f"build must return the scores that go into {scores}, which is added here.")
        if n_classes == 2 and scores.shape == ("n", 1):
            scores = scores[:, 0]
        if scores.shape != ("n", n_classes) and (scores.shape != ("n",) or n_classes > 2):
            raise tg.ShapeError(f"build must return scores of shape (n, {n_classes}), got {scores!r}.")
        graph = tg.Graph(scores)
        if [node for node in graph.order if isinstance(node, tg.Input)] != [X]:
            raise ValueError("The scores must depend on the X that build is given, and on no other Input.")
        # Without the copy, Parameters made outside `build` would be shared with other fits.
        return deepcopy(graph).compile(kernels=False)

    def _check_rows_are_independent(self, rows: Rows) -> None:
        X = rows.sample(8).X
        with np.errstate(all="ignore"):
            together = self._scores(X)
            alone = np.vstack([self._scores(X[:1]), self._scores(X[-1:])])
        digits = 1e-6 if self.scores_.feeder.dtype == float else 1e-3
        tolerance = digits * (1 + abs(together).max())
        if np.isfinite(together).all() and not np.allclose(alone, together[[0, -1]], rtol=0, atol=tolerance):
            raise ValueError(
                "The graph gives a row other scores alone than in a batch, so an op mixes rows, as a Mean "
                "along axis=0 does. To normalise by the batch in training only, use tg.BatchNorm."
            )

    def _scores(self, X: Matrix) -> Array:
        return class_scores(self.scores_.forward(X=self._as_feed(X)).reshape(X.shape[0], -1).astype(float))

    def _as_feed(self, X: Matrix) -> Matrix:
        return X if sparse.issparse(X) and self._takes_sparse else as_dense(X).reshape(-1, *self.row_shape_)

    def _check_features(self, X: Any, *, reset: bool) -> Matrix:
        """Blocks of rows are matrices, so each row is flattened here, and gets its shape back as a feed."""
        if isinstance(X, list | tuple) and np.ndim(X[:1]) > 2:
            X = np.asarray(X)
        shape = getattr(X, "shape", ())[1:]
        if not reset and len(shape + self.row_shape_) > 2 and shape != self.row_shape_:
            raise ValueError(
                f"Each row of X has the shape {shape}, but in training it was {self.row_shape_}."
            )
        if len(shape) > 1:
            X = X.reshape(-1, math.prod(shape))
        X = super()._check_features(X, reset=reset)
        if reset:
            self.row_shape_: tuple[int, ...] = shape if len(shape) > 1 else (self.n_features_in_,)
        return X

    def _row_width(self) -> int:
        """A convolution makes far more numbers than it is given."""
        nodes = [node for node in self.scores_.order if node.shape[:1] == ("n",)]
        nodes = [node for node in nodes if node.inputs or not self._takes_sparse]
        return max(math.prod(size for size in node.shape if isinstance(size, int)) for node in nodes)

    def _one_row(self, row: Any) -> Any:
        is_bare = len(self.row_shape_) > 1 and np.shape(row) == self.row_shape_
        return np.asarray(row)[None] if is_bare else super()._one_row(row)

    def _working(self, X: Matrix, names: Array) -> Working:
        """A graph's scores are no sum of features, so they stand as one term."""
        scores = self._scores(X)[0].tolist()
        term = Term("the graph's scores", "", scores, [""] * len(scores))
        return Working("p = softmax(z)", term, names[:0], [], np.empty((0, len(scores))), lambda *_: "")


def _takes_sparse(graph: tg.Graph) -> bool:
    """Whether every op that uses X takes a sparse matrix."""
    try:
        graph.feeder.convert(graph.nodes["X"], sparse.csr_array((1, 1)))
    except ValueError:
        return False
    return True
