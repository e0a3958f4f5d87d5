"""The logistic loss and its gradient over all the rows, as a function of θ."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from tinygraph.fast.parallel import map_blocks

from ..inputs import Array, Matrix, subtract
from ..probabilities import class_scores
from ..rows import Block, LocalRows, Rows, add
from ..scaling import Scaling, find_centres, find_constants
from .curvature import Curvature, SigmoidCurvature, SoftmaxCurvature
from .graphs import loss_and_gradient, scores, split

STEADY_MOVE = 0.3  # the quadratic model of the loss holds while no score moves further than this
UNDERFLOW = 750  # a class whose score is this far below the highest has a probability of exactly 0


class Point(NamedTuple):
    theta: Array
    loss: float
    grad: Array


@dataclass
class Batch:
    """A block as the graph is fed it. The objective is the mean over batches, weighted by `share`."""

    block: Block
    share: float
    _last_curvature: tuple[Array, Curvature] | None = None

    @property
    def X(self) -> Matrix:
        return self.block.X

    @property
    def weights(self) -> Array:
        """(rows, 1): what each row's loss is multiplied by in the objective."""
        n_rows, weights = len(self.block.y), self.block.weights
        return (np.ones(n_rows) if weights is None else weights)[:, None] * (self.share / n_rows)

    def scores(self, theta: Array) -> Array:
        """(rows, scores). They are linear in θ, so the scores of a step are how far it moves them."""
        return scores(self.X, *split(theta, self.X.shape[1]))

    def curvature(self, theta: Array) -> Curvature:
        """The rows' curvature at θ. The last one is kept, since conjugate gradients ask for it many times."""
        if self._last_curvature is None or self._last_curvature[0] is not theta:
            kind = SigmoidCurvature if theta.shape[1] == 1 else SoftmaxCurvature
            self._last_curvature = theta, kind(self.scores(theta), self.weights)
        return self._last_curvature[1]


class Objective:
    """The weighted mean of the losses + λ/2·Σw², which is scikit-learn's objective over the total weight."""

    def __init__(self, rows: Rows, class_weights: Array | None, C: float, intercept: bool) -> None:
        totals = rows.class_totals * (1 if class_weights is None else class_weights)
        self.priors = totals / totals.sum()
        self.strength = 1 / (C * totals.sum())
        self.total_weight = totals.sum()
        self.n_rows = rows.n_rows
        self.n_features = rows.n_features
        self.n_classes = len(totals)
        self.intercept, self.is_sparse = intercept, rows.is_sparse
        self.shape = (self.n_features + int(intercept), 1 if self.n_classes == 2 else self.n_classes)
        self._class_weights = class_weights
        self._mean_weight = totals.sum() / rows.n_rows
        self.centre = self.shift = np.zeros(self.n_features)
        self._transform: Callable[[Matrix], Matrix] = lambda X: X
        self._rows, self._batches = rows, list[Batch]()
        self._keeps_batches = isinstance(rows, LocalRows) and rows.is_compact

    def find_centre(self) -> None:
        """Find the columns' centres, and `shift` the far ones to 0: the intercept makes up for it."""
        median, is_far = find_centres(self._rows)
        self.shift, self.centre = median * is_far, median * ~is_far
        if is_far.any():
            self._transform = partial(subtract, shift=self.shift)
            # The shift leaves a constant column's rounding, which only a penalty keeps from being fitted.
            if not self.strength and (constant := find_constants(self._rows, self.shift)).any():
                self._transform = Scaling(self.shift, np.where(constant, np.inf, 1)).apply

    def at(self, theta: Array) -> Point:
        """The loss and the gradient, both from the graph."""
        weights, intercept = split(theta, self.n_features)
        strength = self.strength

        def run(batch: Batch) -> tuple[float, Array]:
            loss, grad = loss_and_gradient(batch.block, weights, intercept, strength)
            return batch.share * loss, batch.share * grad

        loss, grad = self.total(run)
        return Point(theta, float(loss), grad.reshape(self.shape))

    def total(self, work: Callable[[Batch], Any], merge: Callable[[Any, Any], Any] = add) -> Any:
        """Merge `work(batch)` over the batches. `work` must not hold the objective: Dask would send it."""
        if self._batches:
            return reduce(merge, map_blocks(work, self._batches))
        prepare = self._preparer()
        if self._keeps_batches:
            self._batches = self._rows.reduce(lambda block: [prepare(block)], list.__add__)
            return self.total(work, merge)
        return self._rows.reduce(lambda block: work(prepare(block)), merge)

    def on(self, blocks: list[Block]) -> "Objective":
        """The same loss and penalty on other, dense blocks, such as a sample, whose mean weight is 1."""
        sample = copy(self)
        sample.is_sparse = False
        if (width := blocks[0].X.shape[1]) != self.n_features:
            sample.n_features = width
            sample.shape = width + int(self.intercept), self.shape[1]
            sample.centre = sample.shift = np.zeros(width)
        sample.n_rows = sum(len(block.y) for block in blocks)
        sample._batches = [Batch(block, len(block.y) / sample.n_rows) for block in blocks]
        return sample

    def largest_move(self, theta: Array, step: Array) -> float:
        """The most that a step from θ changes the log-odds of any class in any row."""
        return float(self.total(partial(_largest_move, theta, step), max))

    def _preparer(self) -> Callable[[Block], Batch]:
        transform = self._transform
        class_weights = self._class_weights
        mean_weight = self._mean_weight
        n_rows = self.n_rows

        def prepare(block: Block) -> Batch:
            X, y, weights, start = block
            if class_weights is not None:
                weights = class_weights[y] * (1 if weights is None else weights)
            weights = None if weights is None else weights / mean_weight
            return Batch(Block(transform(X), y, weights, start), len(y) / n_rows)

        return prepare


def _largest_move(theta: Array, step: Array, batch: Batch) -> float:
    moves = batch.scores(step)
    if (largest := abs(moves).max()) < STEADY_MOVE:
        return float(largest)
    # Rows without weight don't count, and nor do classes that are ruled out both before and after the step.
    before, moves = class_scores(batch.scores(theta)), class_scores(moves)
    top = before.argmax(axis=1, keepdims=True)
    before, moves = (each - np.take_along_axis(each, top, axis=1) for each in (before, moves))
    matters = (np.maximum(before, before + moves) > -UNDERFLOW) & (batch.weights > 0)
    return float(abs(moves).max(initial=0, where=matters))
