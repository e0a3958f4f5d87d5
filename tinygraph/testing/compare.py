"""At one point, do the rules agree with finite differences, and the forward pass with a reference?"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from .case import Case, Direction, Failure, Inconclusive, Raised, call, random_weights
from .differences import Rounding, derivative
from .slopes import TOLERANCE, Outcome, Slope, is_usable

UPSTREAM_SCALES = (-1.0, 2.0**30, 2.0**-40)  # powers of 2 add no rounding
NOT_FINITE = "gives NaN or infinity where the true derivative is finite"


def compare(case: Case, few: int = 32) -> dict[str, Counter[Outcome]]:
    """The outcomes for each rule, direction by direction. Raises a Failure, or Inconclusive.

    An input of up to `few` elements is checked one element at a time, and a larger one in random directions.
    """
    first = GradientComparison(case, few)
    outcomes = first.outcomes()
    # A rule is linear in the upstream gradient. Where it seems not to be, that gradient is checked too.
    for factor in UPSTREAM_SCALES:
        scaled = replace(case, upstream=np.asarray(case.upstream * factor))
        gradient = scaled.gradient_at(case.x) / factor
        if not np.array_equal(gradient, first.gradient, equal_nan=True) and np.isfinite(gradient).all():
            GradientComparison(scaled, few).outcomes()
    return outcomes


def is_conclusive(outcomes: Counter[Outcome]) -> bool:
    """Whether enough directions were measured for a pass at one point to mean something."""
    return 2 * outcomes[Outcome.UNKNOWN] <= outcomes.total() > 0


def compare_forward(case: Case, reference: Callable[..., Any]) -> None:
    """Raise a Failure unless the outputs agree, or Inconclusive if the reference has none here."""
    ours = replace(case.with_all_moving(), upstream=np.ones(case.upstream.shape))
    theirs = replace(ours, forward=reference)
    try:
        expected = np.asarray(reference(*theirs.arguments(theirs.x.copy())), float)
    except Exception:
        raise Inconclusive("the reference refuses the inputs") from None
    if not np.isfinite(expected).all():
        raise Inconclusive("the reference is not finite")
    actual = call(case)
    if actual.shape == expected.shape:
        excess = (abs(actual - expected) - TOLERANCE * abs(expected)).ravel()
        if (excess <= 0).all():
            return
        if (excess <= np.nan_to_num(Rounding(ours).bound) + np.nan_to_num(Rounding(theirs).bound)).all():
            return
    cause = "" if np.isfinite(actual).all() else "an overflow or 0/0 that the reference avoids"
    raise Failure(case, None, "differs from the reference", cause, expected=expected)


class GradientComparison:
    """The rules' gradient for one upstream gradient, compared a direction at a time."""

    def __init__(self, case: Case, few: int) -> None:
        self.case, self.few, self.rounding, self.rng = case, few, Rounding(case), np.random.default_rng(0)
        try:
            if not np.isfinite(call(case)).all():
                raise Inconclusive("the forward pass is not finite")
        except Raised as failure:
            raise Inconclusive(f"the forward pass {failure.problem}") from None
        self.gradient = np.full(case.x.size, np.nan)
        self.raised: dict[str, Raised] = {}
        for name, span in case.spans.items():
            try:
                self.gradient[span] = call(case, name).ravel()
            except Raised as failure:
                self.raised[name] = failure

    def outcomes(self) -> dict[str, Counter[Outcome]]:
        outcomes = {}
        for name, span in self.case.spans.items():
            if name in self.case.tangents:
                rows = self.case.tangents[name]
                tangents = (Direction(span.start + np.flatnonzero(row), row[row != 0]) for row in rows)
                outcomes[name] = Counter(map(self._check, tangents))
                continue
            outcomes[name] = counts = Counter(self._check(by, narrow=True) for by in self._directions(span))
            if counts[Outcome.UNKNOWN] and self.case.inputs[name].size > self.few:
                # One element on a kink can spoil a whole direction, so try some alone.
                sample = self.rng.integers(span.start, span.stop, min(self.few, 32))
                counts.update(self._check(Direction.of(index)) for index in sample)
        if not self.case.tangents:
            for direction in self._ties():
                self._check(direction)
        return outcomes

    def _directions(self, span: slice) -> Iterator[Direction]:
        where = np.arange(span.start, span.stop)
        where = where[np.isfinite(self.case.x[span])]  # a mask of −∞ can't move
        if where.size <= self.few:
            yield from map(Direction.of, where)
            return
        x, (low, high) = self.case.x[where], self.case.bounds[:, where]
        is_finite = np.isfinite(self.gradient[where])
        is_free = is_finite & (low < x) & (x < high)
        # Each element moves in proportion to its size, so that none is pushed across 0. Zeros go apart.
        for chosen, sizes in ((is_free & (x != 0), abs(x)), (is_free & (x == 0), np.ones(x.size))):
            if chosen.any():
                by = sizes[chosen] * random_weights(self.rng, sizes[chosen].shape)
                yield Direction(where[chosen], by / abs(by).max())
        extremes = {x.argmin(), x.argmax(), abs(x).argmin(), is_finite.argmin()}
        yield from map(Direction.of, where[sorted(extremes)])

    def _ties(self) -> Iterator[Direction]:
        """Equal elements, together. A maximum's rule may be right for each alone, and wrong in total."""
        x = self.case.x
        values, counts = np.unique(x[np.isfinite(x)][:10_000], return_counts=True)
        tied = values[counts > 1]
        for value in np.unique([*tied[:1], *tied[-1:]]):
            if np.isfinite(self.gradient[x == value]).all():  # infinite derivatives could cancel
                yield Direction.of(*np.flatnonzero(x == value))

    def _check(self, direction: Direction, narrow: bool = False) -> Outcome:
        """The outcome. A mismatch raises a Failure, or is UNKNOWN if the rule could still be right."""
        slope = Slope(self.case, direction, self.gradient, self.rounding)
        if slope.outcome is not Outcome.MISMATCH:
            return slope.outcome
        if narrow:
            slope = slope.narrowed()
        name = self.case.owner(slope.direction.where[0])
        if np.isfinite(slope.actual):
            if not slope.is_excused():
                raise Failure(self.case, name, "is wrong", direction=slope.direction)
        elif self._has_derivative(slope.direction):
            raise self.raised.get(name) or Failure(self.case, name, NOT_FINITE, direction=slope.direction)
        return Outcome.UNKNOWN

    def _has_derivative(self, direction: Direction) -> bool:
        """Whether the derivative is finite, even where this upstream gradient could hide an infinite one."""
        case = self.case
        if self.raised and not case.tangents:  # a rule may raise where any of its elements has none
            where = np.flatnonzero(np.isfinite(case.x))
            direction = Direction(where, random_weights(self.rng, where.shape) / 1.5)
        generic = replace(case, upstream=random_weights(self.rng, case.upstream.shape))
        return is_usable(derivative(generic, direction), generic, direction)
