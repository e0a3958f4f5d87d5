"""The logistic loss and its gradient over all the rows, as a function of θ. Both come from the graph.

θ has the shape (features + 1, scores). Its last row is the intercept, if there is one, and two classes have a
single score.
"""

from collections.abc import Callable
from copy import copy
from functools import cache, cached_property, partial, reduce
from typing import Any, NamedTuple

import numpy as np

import tinygraph as tg
from tinygraph.fast.parallel import map_blocks

from ..graph_model import blank_layer, run_layers, training_feeds, training_loss
from ..inputs import Array, stored_values
from ..moments import Scaling, find_centres
from ..probabilities import class_scores
from ..rows import Block, Merge, Rows, add
from .curvature import Curvature, SigmoidCurvature, SoftmaxCurvature

STEADY_MOVE = 0.3  # the quadratic model of the loss holds while no score moves further than this
LONG_ODDS = 20  # a class whose score is this far below the highest hardly changes the loss
UNDERFLOW = 750  # a class whose score is this far below the highest has a probability of exactly 0


class Point(NamedTuple):
    theta: Array
    loss: float
    grad: Array


class Batch:
    """A block as the graph is fed it. The objective is the mean over batches, weighted by `share`."""

    def __init__(self, block: Block, share: float) -> None:
        self.block, self.X, self.share = block, block.X, share
        self._last_curvature: tuple[Array, Curvature] | None = None

    @cached_property
    def weights(self) -> Array:
        """(rows, 1): what each row's loss is multiplied by in the objective."""
        return self.block.row_weights[:, None] * (self.share / len(self.block.y))

    def scores(self, theta: Array) -> Array:
        """(rows, scores). They are linear in θ, so the scores of a step are how far it moves them."""
        W, b = split(theta, self.X.shape[1])
        return run_layers(self.X, [W], [b])

    def magnitudes(self, theta: Array) -> Array:
        """The scores if no terms cancelled. Their rounding errors grow with these."""
        W, b = split(abs(theta), self.X.shape[1])
        return run_layers(abs(self.X), [W], [b])

    def loss_and_gradient(self, theta: Array, strength: float) -> tuple[float, Array]:
        """The batch's share of both."""
        W, b = split(theta, self.X.shape[1])
        feeds = training_feeds(self.block) | ({"λ": np.asarray(strength)} if strength else {})
        graph = _loss_graph(len(b) == 1, self.block.weights is not None, bool(strength))
        loss, grads = graph.value_and_grad(W0=W, b0=b, **feeds)
        return self.share * loss, self.share * np.concatenate([grads["W0"], grads["b0"][None]])[: len(theta)]

    def curvature(self, theta: Array) -> Curvature:
        """The rows' curvature at θ. The last one is kept, since conjugate gradients ask for it many times."""
        if self._last_curvature is None or self._last_curvature[0] is not theta:
            kind = SigmoidCurvature if theta.shape[1] == 1 else SoftmaxCurvature
            self._last_curvature = theta, kind(self.scores(theta), self.weights)
        return self._last_curvature[1]


class Objective:
    """The weighted mean of the losses + λ/2·Σw², which is scikit-learn's objective over the total weight.

    If it is `centred`, the columns that lie far from 0 lose their `shift`, and the intercept makes up for it.
    `centre` is the middle of each of the others.
    """

    def __init__(
        self, rows: Rows, class_weights: Array | None, C: float, intercept: bool, centred: bool
    ) -> None:
        totals = rows.class_totals * (1 if class_weights is None else class_weights)
        self.total_weight = totals.sum()
        self.priors, self.strength = totals / self.total_weight, 1 / (C * self.total_weight)
        self.n_rows, self.n_features, self.is_sparse = rows.n_rows, rows.n_features, rows.is_sparse
        self.intercept = intercept
        self.centre = np.zeros(rows.n_features)
        scaling = Scaling(self.centre, np.ones(rows.n_features))
        if intercept and centred:
            # The shift leaves a constant column's rounding, which only a penalty keeps from being fitted.
            self.centre, scaling = find_centres(rows, drop_constants=not self.strength)
        self.shift = scaling.shift
        n_rows, mean_weight = rows.n_rows, self.total_weight / rows.n_rows

        def prepare(block: Block) -> Batch:
            X, y, weights, start = block
            if class_weights is not None:
                weights = class_weights[y] * block.row_weights
            weights = None if weights is None else weights / mean_weight
            return Batch(Block(scaling.apply(X), y, weights, start), len(y) / n_rows)

        self._rows, self._prepare = rows, prepare
        self._batches = rows.collect(prepare) if rows.is_compact else []

    @property
    def shape(self) -> tuple[int, int]:
        """That of θ."""
        return self.n_features + self.intercept, 1 if len(self.priors) == 2 else len(self.priors)

    def at(self, theta: Array) -> Point:
        loss, grad = self.total(partial(Batch.loss_and_gradient, theta=theta, strength=self.strength))
        return Point(theta, float(loss), grad)

    def total(self, work: Callable[[Batch], Any], merge: Merge[Any] = add) -> Any:
        """Merge `work(batch)` over the batches. `work` must not hold the objective: Dask would send it."""
        if self._batches:
            return reduce(merge, map_blocks(work, self._batches))
        prepare = self._prepare
        return self._rows.reduce(lambda block: work(prepare(block)), merge)

    def on(self, blocks: list[Block]) -> "Objective":
        """The same loss and penalty on other, dense blocks, such as a sample, whose mean weight is 1."""
        other = copy(self)
        other.n_rows, other.n_features = sum(len(block.y) for block in blocks), blocks[0].X.shape[1]
        other.is_sparse = False
        if other.n_features != self.n_features:
            other.centre = other.shift = np.zeros(other.n_features)
        other._batches = [Batch(block, len(block.y) / other.n_rows) for block in blocks]
        return other

    def largest_move(self, theta: Array, step: Array) -> float:
        """The most that a step from θ changes the log-odds of any class in any row."""
        return float(self.total(partial(_largest_move, theta, step), max))


def split(theta: Array, n_features: int) -> tuple[Array, Array]:
    """The weights in θ, and the intercept, which is 0 if there is none."""
    return theta[:n_features], theta[-1] if len(theta) > n_features else np.zeros(theta.shape[1])


def uncentred(theta: Array, centre: Array) -> Array:
    """Turn θ for the columns X − centre, in place, into θ for X. Only the intercept differs."""
    theta[len(centre) :] -= centre @ theta[: len(centre)]
    return theta


def centred_gradient(grad: Array, centre: Array) -> Array:
    """The gradient for the columns X − centre, given that for X. It is the transpose of `uncentred`."""
    result = grad.copy()
    if len(grad) > len(centre):
        result[:-1] -= centre[:, None].dot(grad[-1:])
    return result


@cache
def _loss_graph(is_binary: bool, is_weighted: bool, is_penalised: bool) -> tg.Graph:
    z, W = blank_layer(tg.Input("X", ("n", "d0")), 0)
    penalty = tg.Input("λ") / 2 * tg.SumOfSquares(W) if is_penalised else None
    return training_loss(z[:, 0] if is_binary else z, is_weighted, penalty).compile(kernels=False)


def _largest_move(theta: Array, step: Array, batch: Batch) -> float:
    moves, sizes = batch.scores(step), abs(theta) + abs(step)
    score_bound = np.linalg.norm(stored_values(batch.X)) * np.linalg.norm(sizes)  # by Cauchy and Schwarz
    if (largest := abs(moves).max()) + np.spacing(score_bound) < STEADY_MOVE:
        return float(largest)
    rounding = np.spacing(batch.magnitudes(sizes))
    before, moves, rounding = map(class_scores, (batch.scores(theta), moves, rounding))
    top = before.argmax(axis=1, keepdims=True)
    before, moves = (each - np.take_along_axis(each, top, axis=1) for each in (before, moves))
    # Beside a huge cell, rounding alone may decide between two classes. Then it counts as a move.
    rounding = rounding + np.take_along_axis(rounding, top, axis=1)
    is_rival = (before + rounding > -LONG_ODDS) & (np.arange(before.shape[1]) != top)
    # Rows without weight don't count, and nor do classes that are ruled out both before and after the step.
    matters = (is_rival | (np.maximum(before, before + moves) > -UNDERFLOW)) & (batch.weights > 0)
    return float((abs(moves) + is_rival * rounding).max(initial=0, where=matters))
