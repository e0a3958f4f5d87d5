"""Tall data in a few passes: gradients from all the rows, and curvature from a sample of them."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from tinygraph.fast.parallel import BLOCK_CELLS

from ..inputs import Array, as_dense
from ..rows import Block
from .graphs import scores, split
from .hessian import COLLINEAR, Hessian
from .newton import Solution, line_search
from .objective import Batch, Objective, Point

GOLDEN = (5**0.5 - 1) / 2  # its multiples spread evenly, so sorted or periodic rows are sampled fairly
MAX_PASSES = 15


class RowSample(NamedTuple):
    objective: Objective
    thinning: float  # the most rows of the data that one of its rows stands for


def draw_sample(objective: Objective, size: int) -> RowSample | None:
    """About `size` rows, as many of each class as of any other."""
    expected = objective.priors * objective.n_rows
    chances = size / np.maximum(expected * objective.n_classes, size)
    picks = [pick for pick in objective.total(partial(_pick, chances), list.__add__) if len(pick[1])]
    n_rows = sum(len(y) for _, y, _ in picks)
    if n_rows < size / 4:
        return None
    mean_weight = sum(weights.sum() for *_, weights in picks) / n_rows
    # The picks are joined into blocks, and let go as they are.
    blocks: list[Block] = []
    n_blocks = max(1, 2 * n_rows * max(objective.shape) // BLOCK_CELLS)
    per_block = max(1, len(picks) // n_blocks)
    while picks:
        X, y, weights = map(np.concatenate, zip(*picks[:per_block], strict=True))
        blocks.append(Block(X, y, weights / mean_weight, sum(len(block.y) for block in blocks)))
        del picks[:per_block]
    return RowSample(objective.on(blocks), 1 / chances.min())


def _pick(chances: Array, batch: Batch) -> list[tuple[Array, Array, Array]]:
    X, y, weights, start = batch.block
    weights = np.ones(len(y)) if weights is None else weights
    turns = np.arange(start, start + len(y)) * GOLDEN
    picked = np.flatnonzero((turns - np.floor(turns) < chances[y]) & (weights > 0))
    return [(as_dense(X[picked]), y[picked], weights[picked] / chances[y[picked]])]


def refine(objective: Objective, point: Point, sample: RowSample, tol: float, max_iter: int) -> Solution:
    """Quasi-Newton steps from the sample's Hessian. Gives up as soon as the sample proves a poor guide.

    The sample's rows are among the data's, so the true curvature is at least theirs over the thinning. That
    bounds the gap however unlike the rest they are.
    """
    hessian = Hessian(sample.objective)
    measured_at, inverse = point.theta, hessian.inverse_at(point.theta)
    losses, gaps = [point.loss], [np.inf, np.inf]
    pairs: list[tuple[Array, Array]] = []
    while len(losses) < min(MAX_PASSES, max_iter):
        step = -inverse(point.grad)
        gap = -float(np.vdot(point.grad, step)) / 2
        if sample.thinning * gap <= tol * point.loss:
            furthest = point.theta + sample.thinning * step
            if sample.objective.largest_move(measured_at, furthest - measured_at) < 1:
                flat = hessian.flat_steps  # columns that are collinear in the sample may not be in other rows
                if flat.size and objective.total(partial(_moves_a_score, flat), max):
                    break
                return Solution(point.theta, losses, "converged")
            if measured_at is point.theta:
                break
            measured_at, inverse = point.theta, hessian.inverse_at(point.theta)  # it was out of date
            continue
        if not gap < gaps[-2] / 4:
            break
        better = line_search(objective, point, -_bfgs(inverse, pairs, point.grad))
        if better is None:
            break
        pairs.append((better.theta - point.theta, better.grad - point.grad))
        point = better
        gaps.append(gap)
        losses.append(point.loss)
    return Solution(point.theta, losses, "unfinished")


def _moves_a_score(steps: Array, batch: Batch) -> bool:
    """Whether any of these steps changes a row's score by more than rounding."""
    magnitudes = scores(abs(batch.X), *split(abs(steps), batch.X.shape[1])).max(axis=0)
    return bool((abs(batch.scores(steps)) > 10 * COLLINEAR * magnitudes).any())


def _bfgs(inverse: Callable[[Array], Array], pairs: list[tuple[Array, Array]], grad: Array) -> Array:
    """H⁻¹g, with H corrected (by BFGS) to agree with each pair of a step and its change in the gradient."""
    if not pairs:
        return inverse(grad)
    step, change = pairs[-1]
    curvature = np.vdot(step, change)
    if not curvature > 0:
        return _bfgs(inverse, pairs[:-1], grad)
    along = np.vdot(step, grad) / curvature
    rest = _bfgs(inverse, pairs[:-1], grad - along * change)
    result: Array = rest + (along - np.vdot(change, rest) / curvature) * step
    return result
