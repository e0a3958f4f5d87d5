"""At one point, do the rules agree with finite differences, and the forward pass with a reference?"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from enum import Enum, auto
from typing import Any

import numpy as np

from .calls import Failure, Inconclusive, call_forward, call_rules
from .case import Case, Direction, random_weights
from .confirm import is_between_nearby_values, is_lost_in_rounding, is_rounding_misread, is_staircase
from .differences import EPSILON, Derivative, FiniteDifferences, Rounding, central_difference, derivative

TOLERANCE = 1e-6  # relative
LARGEST_ERROR = 1e-2  # a derivative with a larger relative error bar decides nothing
UPSTREAM_SCALES = (-1.0, 2.0**30, 2.0**-40)  # powers of 2 add no rounding


class Outcome(Enum):
    MATCH = auto()
    NEGLIGIBLE = auto()  # the rule's value and the derivative are both lost in rounding
    UNKNOWN = auto()
    MISMATCH = auto()


def compare(case: Case, few: int = 32, kinks: bool = True) -> dict[str, Counter[Outcome]]:
    """The outcomes for each rule, direction by direction. Raises a Failure, or Inconclusive.

    An input of up to `few` elements is checked one element at a time, and a larger one in random directions.
    Without `kinks`, the outcome at a kink is UNKNOWN.
    """
    first = GradientComparison(case, few, kinks)
    outcomes = first.outcomes()
    # A rule is linear in the upstream gradient. Where it seems not to be, that gradient is checked too.
    for factor in UPSTREAM_SCALES:
        scaled = replace(case, upstream=np.asarray(case.upstream * factor))
        gradient = scaled.gradient_at(case.x) / factor
        if not np.array_equal(gradient, first.gradient, equal_nan=True) and np.isfinite(gradient).all():
            GradientComparison(scaled, few, kinks).outcomes()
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
    try:
        actual = call_forward(case)
    except Inconclusive as reason:
        raise Failure(case, None, str(reason).removeprefix("the forward pass "), expected=expected) from None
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

    def __init__(self, case: Case, few: int, kinks: bool) -> None:
        self.case, self.few, self.kinks = case, few, kinks
        out = call_forward(case)
        if not np.isfinite(out).all():
            raise Inconclusive("the forward pass is not finite")
        self.gradient, self.errors = call_rules(case, out)
        self.rounding = Rounding(case)
        self.rng = np.random.default_rng(0)
        self._measured: dict[tuple[bytes, bytes], FiniteDifferences] = {}

    def outcomes(self) -> dict[str, Counter[Outcome]]:
        outcomes = {}
        for name, span in self.case.spans.items():
            if name in self.case.tangents:
                outcomes[name] = Counter(map(self._check, self._tangents(name)))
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

    def _tangents(self, name: str) -> Iterator[Direction]:
        for tangent in self.case.tangents[name]:
            where = np.flatnonzero(tangent)
            yield Direction(self.case.spans[name].start + where, tangent[where])

    def _ties(self) -> Iterator[Direction]:
        """Equal elements, together. A maximum's rule may be right for each alone, and wrong in total."""
        x = self.case.x
        values, counts = np.unique(x[np.isfinite(x)][:10_000], return_counts=True)
        tied = values[counts > 1]
        for value in np.unique([*tied[:1], *tied[-1:]]):
            if np.isfinite(self.gradient[x == value]).all():  # infinite derivatives could cancel
                yield Direction.of(*np.flatnonzero(x == value))

    def _check(self, direction: Direction, narrow: bool = False) -> Outcome:
        """The outcome. A mismatch raises a Failure if it is confirmed, and is UNKNOWN if not.

        To `narrow` is to take as few of the direction's elements as still mismatch, found by halving.
        """
        outcome = self._outcome(direction)
        if outcome is not Outcome.MISMATCH:
            return outcome
        middle = direction.where.size // 2
        for part in (slice(middle), slice(middle, None)) if narrow and middle else ():
            by = direction.by[part]
            half = Direction(direction.where[part], by / by[abs(by).argmax()])
            if self._outcome(half) is Outcome.MISMATCH:
                return self._check(half, narrow)
        if not self._is_confirmed(direction):
            return Outcome.UNKNOWN
        name = self.case.owner(direction.where[0])
        if name in self.errors:
            raise Failure(self.case, name, f"raises {self.errors[name]}")
        is_finite = np.isfinite(self._actual(direction))
        problem = "is wrong" if is_finite else "gives NaN or infinity where the true derivative is finite"
        raise Failure(self.case, name, problem, direction=direction)

    def _outcome(self, direction: Direction) -> Outcome:
        if self._matches_central_difference(direction):
            return Outcome.MATCH
        expected = self._differences(direction).derivative
        if not self._is_usable(expected, direction):
            return Outcome.UNKNOWN
        if self._is_rounded_zero(expected, direction):
            return Outcome.MATCH
        if not self._matches(expected, direction):
            return Outcome.MISMATCH
        is_resolved = expected.error <= LARGEST_ERROR * expected.size or self._actual(direction) == 0
        return Outcome.MATCH if is_resolved else Outcome.NEGLIGIBLE

    def _is_rounded_zero(self, expected: Derivative, direction: Direction) -> bool:
        """Whether the derivative is 0, and the rule gives only what is left when its terms cancel."""
        if expected.size > expected.error:
            return False
        case, upstream = self.case, abs(self.case.upstream).sum()
        # A term is about the upstream gradient, times a few inputs or constants, or divided by an input.
        x = case.with_all_moving().x
        largest = np.clip(abs(x[np.isfinite(x)]).max(), 10, 1000)
        term = upstream * max(largest**3, 100 / (abs(case.x[direction.where]).max() or 1))
        return bool(1e-6 * EPSILON * upstream < abs(self._actual(direction)) < 10 * EPSILON * term)

    def _matches_central_difference(self, direction: Direction) -> bool:
        """Whether the rule matches a central difference to six digits, or both are 0 beyond doubt."""
        case, actual = self.case, self._actual(direction)
        size = abs(case.x[direction.where]).max()
        for h in dict.fromkeys([1e-5 * size or 1e-5, 1e-5]):
            if h > min(case.room(direction)):
                continue
            gap = abs(central_difference(case, direction, h) - actual)
            if gap <= TOLERANCE * abs(actual) < np.inf:
                rounding_error = EPSILON * abs(case.out * case.upstream.ravel()).sum() / h
                if actual or rounding_error <= 1e-9 * abs(case.upstream).max():
                    return True
            # Near 0 the second step is longer, and could jump over what the first one really saw.
            if size < 1e-3 and gap > 100 * self.rounding.usual.sum() / h:
                break
        return False

    def _is_confirmed(self, direction: Direction) -> bool:
        """Whether nothing but a wrong rule can explain a mismatch."""
        case, actual = self.case, self._actual(direction)
        if not np.isfinite(actual):  # an upstream 0 can hide an infinite derivative
            if self.errors and not case.tangents:  # a rule may raise where any of its elements has none
                where = np.flatnonzero(np.isfinite(case.x))
                direction = Direction(where, random_weights(self.rng, where.shape) / 1.5)
            no_zeros = replace(case, upstream=np.where(case.upstream == 0, 1, case.upstream))
            return self._is_usable(derivative(no_zeros, direction), direction)
        is_at_bound = (case.bounds[:, direction.where] == case.x[direction.where]).any()
        if is_at_bound and self._matches(derivative(replace(case, limits={}), direction), direction):
            return False  # a kink, of which only one side is in the domain
        differences = self._differences(direction)
        tolerance = self._tolerance(differences.derivative, direction)
        return not (
            is_rounding_misread(case, direction, differences, actual)
            or is_lost_in_rounding(case, direction, differences, actual)
            or is_staircase(case, direction, differences, actual)
            or is_between_nearby_values(case, direction, differences.derivative, tolerance)
        )

    def _actual(self, direction: Direction) -> float:
        """The derivative according to the rules."""
        return direction.dot(self.gradient)

    def _differences(self, direction: Direction) -> FiniteDifferences:
        key = direction.where.tobytes(), direction.by.tobytes()
        if key not in self._measured:
            self._measured[key] = FiniteDifferences(self.case, direction, self.rounding)
        return self._measured[key]

    def _is_usable(self, expected: Derivative, direction: Direction) -> bool:
        # Many kinks crossed at once have subgradients far outside the two one-sided derivatives.
        if expected.is_kink and not (self.kinks and (direction.where.size == 1 or self.case.x.size <= 3)):
            return False
        scale = expected.size + abs(self.case.upstream).max()
        return bool(expected.error <= LARGEST_ERROR * scale < np.inf)

    def _tolerance(self, expected: Derivative, direction: Direction) -> float:
        """How far off the rules may be. Along many elements, each one's rounding counts."""
        terms = np.nan_to_num(self.gradient[direction.where] * direction.by, posinf=0, neginf=0)
        return float(expected.error + TOLERANCE * max(expected.size, np.hypot.reduce(terms)))

    def _matches(self, expected: Derivative, direction: Direction) -> bool:
        tolerance = self._tolerance(expected, direction)
        return bool(expected.low - tolerance <= self._actual(direction) <= expected.high + tolerance)
