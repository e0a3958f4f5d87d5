"""Finite differences: the derivative of the scalar upstream·forward(x) along a direction.

`central_difference` is the textbook's, and settles most cases. But long steps feel the curvature and short
ones the rounding, and no one length suits every function. So `derivative` tries many steps on each side,
and takes the longest whose result agrees, within rounding, with all the shorter ones.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..common.arrays import Array, Result
from .case import Case, Direction

STEP_RATIO = 4.0
ORDER = 3  # how many steps are extrapolated into one estimate
EPSILON = float(np.finfo(float).eps)
SPREAD = 1e-5  # of the points, relative to x

# Samples this close lie on a cubic, except for their rounding. Even spacing could fall in step with it.
_OFFSETS = np.sqrt([2, 7, 19, 31, 53, 79, 107, 139, 173, 223]) / 15
_CUBICS = np.vander(_OFFSETS, 4)
_RESIDUALS = np.eye(len(_OFFSETS)) - _CUBICS @ np.linalg.pinv(_CUBICS)


def central_difference(case: Case, direction: Direction, h: float) -> float:
    """(f(x + h) − f(x − h))/2h"""
    change = case.output_at(case.step(direction, h)) - case.output_at(case.step(direction, -h))
    return case.weighted_sum(change) / (2 * h)


class Derivative(NamedTuple):
    """The derivatives from the left and from the right, in order of size. They differ at a kink."""

    low: float
    high: float
    error: float

    @property
    def size(self) -> float:
        return max(abs(self.low), abs(self.high))

    @property
    def is_kink(self) -> bool:
        return self.high - self.low > 2 * self.error + 1e-5 * self.size

    def distance_to(self, slope: float) -> float:
        """How far a slope lies outside the two derivatives. It is negative between them."""
        return max(self.low - slope, slope - self.high)


def derivative(case: Case, direction: Direction) -> Derivative:
    if np.isinf(case.x[direction.where]).all():  # no step moves a mask of −∞, so none changes the output
        return Derivative(0, 0, 0)
    return FiniteDifferences(case, direction, Rounding(case)).derivative


class FiniteDifferences:
    """(f(x + h) − f(x))/h for many steps h, backward and forward. It is NaN outside the domain."""

    def __init__(self, case: Case, direction: Direction, rounding: "Rounding") -> None:
        self.rounding = rounding
        self.steps = _steps(abs(case.x[direction.where]).max())
        self.quotients = np.full((2, len(self.steps)), np.nan)
        self.changed = np.zeros(case.out.size, bool)  # which outputs any step changed
        for side, sign, room in zip(self.quotients, (-1, 1), case.room(direction), strict=True):
            for at in np.flatnonzero(self.steps <= room):
                h = sign * self.steps[at]
                change = case.output_at(case.step(direction, h)) - case.out
                self.changed |= abs(change) > 0
                side[at] = case.weighted_sum(change) / h
        self.derivative = self._extrapolate()

    def sides(self) -> Iterator[dict[float, float]]:
        """Backward and then forward, the finite quotients by their signed steps."""
        for sign, quotients in zip((-1, 1), self.quotients, strict=True):
            yield {sign * h: each for h, each in zip(self.steps, quotients, strict=True) if np.isfinite(each)}

    def error(self, h: Result, longest: float) -> Result:
        """The rounding error of a quotient. An output that no step changed may hide a tiny derivative."""
        noise = 2 * self.rounding.bound
        return noise[self.changed].sum() / h + noise[~self.changed].sum() / longest

    def _extrapolate(self) -> Derivative:
        estimates = self.quotients
        for order in range(1, ORDER):  # Richardson: each round cancels one more power of the step
            correction = (estimates[:, :-1] - estimates[:, 1:]) / (STEP_RATIO**order - 1)
            estimates = estimates[:, :-1] + correction
        steps = self.steps[: 1 - ORDER]
        sides = [
            _best_estimate(side, self.error(steps, steps[np.isfinite(side)].max()), steps)
            for side in estimates
            if np.isfinite(side[:2]).all()
        ]
        values, side_errors = zip(*sides or [(np.nan, np.inf)], strict=True)
        best = Derivative(min(values), max(values), max(side_errors))

        # A tiny derivative that is the same over many steps is real, as that of eˣ is at −30.
        steady = estimates[:, (steps > 1e-6) & (steps < 0.1)]
        if steady.size and np.ptp(steady) < 0.01 * abs(steady).min():
            error = np.ptp(steady) + 4 * self.rounding.usual.sum()
            if error < best.error:
                return Derivative(steady[0, 0], steady[0, 0], error)
        return best


def _steps(size: float) -> Array:
    """From a billionth of the input up to about 1, beyond which a step could jump over a wave."""
    shortest = max(1e-9 * size, 1e-300) if size else 1e-12
    longest = max(1, size / 1000) * STEP_RATIO ** (ORDER - 1)
    count = np.ceil(np.log(longest / shortest) / np.log(STEP_RATIO))
    return shortest * STEP_RATIO ** np.arange(min(50, count), dtype=float)


def _best_estimate(estimates: Array, rounding_errors: Array, steps: Array) -> tuple[float, float]:
    """One side's derivative and its error, from estimates at ever longer steps."""
    errors = rounding_errors + 1e-8 * abs(estimates)
    overlap = np.maximum.accumulate(estimates - errors) <= np.minimum.accumulate(estimates + errors)
    agreeing = np.count_nonzero(overlap)
    if agreeing < 2:  # it is still changing at the shortest step: a jump, or an infinite derivative
        return estimates[0], np.inf
    best = agreeing - 2  # the last to agree may be off by as much as the error of the one before it
    # If only short steps agree, the estimates may still be converging slowly, as for x^1.1 at 0.
    safety = 10 if steps[best] < 1e-5 else 1.2
    return estimates[best], safety * errors[best]


class Rounding:
    """The rounding error in each term of upstream·forward(x), measured at points very close together."""

    def __init__(self, case: Case) -> None:
        self.case = case

    @cached_property
    def bound(self) -> Array:
        """How large it may be at this x."""
        return self._weighted(3 * np.maximum(_noise(self.case, self.case.x), self._noise_elsewhere))

    @cached_property
    def usual(self) -> Array:
        """How large it is where the function is well conditioned."""
        return self._weighted(self._noise_elsewhere)

    def _weighted(self, noise: Array) -> Result:
        return abs(self.case.upstream.ravel()) * np.maximum(noise, EPSILON * abs(self.case.out))

    @cached_property
    def _noise_elsewhere(self) -> Result:
        """Rounding that need not show at x: log(1 + eˣ) is exactly 0 all around x = −40.

        It is measured at ordinary points, and scaled by the inputs, which may multiply it. An input with no
        rule can hide it too, so it is also measured with those at ordinary values.
        """
        noise, wider = _ordinary_noise(self.case), self.case.with_all_moving()
        if wider.x.size > self.case.x.size:
            noise = np.maximum(noise, _ordinary_noise(wider))
        return noise * np.clip(abs(wider.x).max(), 1, 1000)


def _ordinary_noise(case: Case) -> Result:
    """A function that explodes at ordinary points says nothing there, so points nearer 0 set a limit."""

    def around(distance: float, spread: float = SPREAD) -> Result:
        sides = (_noise(case, case.ordinary(each), spread) for each in (distance, -distance))
        return np.nan_to_num(np.fmax(*sides))

    noise = around(1)
    if (noise > 1e3 * EPSILON).any():  # coarse rounding, or only a jump between two of the samples?
        noise = np.minimum(noise, around(0.8))
        limit = 1e6 * np.maximum(around(0.01, 1e-4), EPSILON)
        noise = np.where(noise > 1e-6, np.minimum(noise, limit), noise)
    return noise


def _noise(case: Case, x: Array, spread: float = SPREAD) -> Result:
    move = case.inward(x, -spread * x * case.fractions)
    samples = np.array([case.output_at(x + offset * move) for offset in _OFFSETS])
    return abs(np.einsum("ij,jk", _RESIDUALS, samples - samples[0])).max(axis=0)
