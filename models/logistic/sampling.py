"""Tall data in a few passes: gradients from all the rows, and curvature from a sample of them."""

from functools import partial

import numpy as np

from tinygraph.fast.parallel import BLOCK_CELLS

from ..inputs import Array, as_dense
from ..rows import Block, stack
from .hessian import COLLINEAR, Hessian, Solver
from .newton import Search
from .objective import Batch, Objective

GOLDEN = (5**0.5 - 1) / 2  # its multiples spread evenly, so sorted or periodic rows are sampled fairly
MAX_PASSES = 15


def draw_sample(objective: Objective, chances: Array, at_least: float) -> Objective | None:
    """Pick rows by their class's chance, and weight them to stand for the rest. None if too few are."""
    picks: list[Block] = objective.total(partial(_pick, chances), list.__add__)
    n_rows = sum(len(pick.y) for pick in picks)
    if n_rows < at_least:
        return None
    mean_weight = sum(pick.row_weights.sum() for pick in picks) / n_rows
    # The picks are joined into blocks, and let go as they are.
    blocks = []
    n_blocks = max(1, 2 * n_rows * max(objective.shape) // BLOCK_CELLS)
    per_block = max(1, len(picks) // n_blocks)
    while picks:
        block = stack(picks[:per_block])
        blocks.append(block._replace(weights=block.row_weights / mean_weight))
        del picks[:per_block]
    return objective.on(blocks)


def _pick(chances: Array, batch: Batch) -> list[Block]:
    X, y, _, start = batch.block
    weights = batch.block.row_weights
    turns = np.arange(start, start + len(y)) * GOLDEN
    picked = np.flatnonzero((turns - np.floor(turns) < chances[y]) & (weights > 0))
    pick = Block(as_dense(X[picked]), y[picked], weights[picked] / chances[y[picked]], 0)
    return [pick] if len(picked) else []


def refine(search: Search, sample: Objective, thinning: float, tol: float) -> None:
    """Quasi-Newton steps from the sample's Hessian. Gives up as soon as the sample proves a poor guide.

    `thinning` is the most rows that one of the sample's stands for. Its rows are among the data's, so the
    true curvature is at least theirs over that. This bounds the gap however unlike the rest they are.
    """
    hessian = Hessian(sample)
    measured_at, inverse = search.point.theta, hessian.inverse_at(search.point.theta)
    gaps = [np.inf, np.inf]
    pairs: list[tuple[Array, Array]] = []
    while len(search.losses) + 1 < min(MAX_PASSES, search.max_iter):
        theta, loss, grad = search.point
        step = -inverse(grad)
        gap = -float(np.vdot(grad, step)) / 2
        if thinning * gap > tol * loss:
            if not (gap < gaps[-2] / 4 and search.advance(-_bfgs(inverse, pairs, grad))):
                return
            pairs.append((search.point.theta - theta, search.point.grad - grad))
            gaps.append(gap)
        elif sample.largest_move(measured_at, theta + thinning * step - measured_at) < 1:
            flat = hessian.flat_steps  # columns that are collinear in the sample may not be in other rows
            if not (flat.size and search.objective.total(partial(_moves_a_score, flat), max)):
                search.finish("converged")
            return
        elif measured_at is theta:
            return
        else:
            measured_at, inverse = theta, hessian.inverse_at(theta)  # it was out of date


def _moves_a_score(steps: Array, batch: Batch) -> bool:
    """Whether any of these steps changes a row's score by more than rounding."""
    magnitudes = batch.magnitudes(steps).max(axis=0)
    return bool((abs(batch.scores(steps)) > 10 * COLLINEAR * magnitudes).any())


def _bfgs(inverse: Solver, pairs: list[tuple[Array, Array]], grad: Array) -> Array:
    """H⁻¹g, with H corrected (by BFGS) to agree with each pair of a step and its change in the gradient."""
    if not pairs:
        return inverse(grad)
    step, change = pairs[-1]
    curvature = np.vdot(step, change)
    if not curvature > 0:
        return _bfgs(inverse, pairs[:-1], grad)
    along = np.vdot(step, grad) / curvature
    rest = _bfgs(inverse, pairs[:-1], grad - along * change)
    return rest + (along - np.vdot(change, rest) / curvature) * step
