"""Along one direction, do the rules agree with finite differences? If not, could they still be right?"""

from dataclasses import replace
from enum import Enum, auto
from functools import cached_property

import numpy as np

from ..common.arrays import Array
from .case import Case, Direction
from .declarations import has_default_shapes
from .differences import EPSILON, Derivative, FiniteDifferences, Rounding, central_difference, derivative

TOLERANCE = 1e-6  # relative
LARGEST_ERROR = 1e-2  # a derivative with a larger relative error bar decides nothing


class Outcome(Enum):
    MATCH = auto()
    NEGLIGIBLE = auto()  # the rule's value and the derivative are both lost in rounding
    UNKNOWN = auto()
    MISMATCH = auto()


class Slope:
    """The derivative along a direction: the `actual` one of the rules' `gradient`, and the measured one."""

    def __init__(self, case: Case, direction: Direction, gradient: Array, rounding: Rounding) -> None:
        self.case, self.direction, self.gradient, self.rounding = case, direction, gradient, rounding
        self.actual = direction.dot(gradient)
        self.size = abs(case.x[direction.where]).max()  # of the largest element that moves

    @cached_property
    def measured(self) -> FiniteDifferences:
        return FiniteDifferences(self.case, self.direction, self.rounding)

    @cached_property
    def outcome(self) -> Outcome:
        if self._matches_central_difference():
            return Outcome.MATCH
        expected = self.measured.derivative
        if not is_usable(expected, self.case, self.direction):
            return Outcome.UNKNOWN
        if expected.size <= expected.error and self._is_rounded_zero():
            return Outcome.MATCH
        if not self._matches(expected):
            return Outcome.MISMATCH
        is_resolved = expected.error <= LARGEST_ERROR * expected.size or self.actual == 0
        return Outcome.MATCH if is_resolved else Outcome.NEGLIGIBLE

    def narrowed(self) -> "Slope":
        """The slope along as few of the direction's elements as still mismatch, found by halving."""
        where, by = self.direction
        middle = where.size // 2
        for part in (slice(middle), slice(middle, None)) if middle else ():
            direction = Direction(where[part], by[part] / by[part][abs(by[part]).argmax()])
            half = Slope(self.case, direction, self.gradient, self.rounding)
            if half.outcome is Outcome.MISMATCH:
                return half.narrowed()
        return self

    def is_excused(self) -> bool:
        """Whether something other than a wrong rule can explain a mismatch."""
        case, where = self.case, self.direction.where
        is_at_bound = (case.bounds[:, where] == case.x[where]).any()
        if is_at_bound and self._matches(derivative(replace(case, limits={}), self.direction)):
            return True  # a kink, of which only one side is in the domain
        return (
            self._is_rounding_misread()
            or self._is_lost_in_rounding()
            or self._is_staircase()
            or self._is_between_nearby_values()
        )

    def _matches_central_difference(self) -> bool:
        """Whether the rule matches a central difference to six digits, or both are 0 beyond doubt."""
        case = self.case
        for h in dict.fromkeys([1e-5 * self.size or 1e-5, 1e-5]):
            if h > min(case.room(self.direction)):
                continue
            gap = abs(central_difference(case, self.direction, h) - self.actual)
            if gap <= TOLERANCE * abs(self.actual) < np.inf:
                rounding_error = EPSILON * abs(case.out * case.upstream.ravel()).sum() / h
                if self.actual or rounding_error <= 1e-9 * abs(case.upstream).max():
                    return True
            # Near 0 the second step is longer, and could jump over what the first one really saw.
            if self.size < 1e-3 and gap > 100 * self.rounding.usual.sum() / h:
                break
        return False

    def _is_rounded_zero(self) -> bool:
        """Whether the rule gives only what rounding leaves of terms that cancel."""
        upstream, x = abs(self.case.upstream).sum(), self.case.with_all_moving().x
        # A term is about the upstream gradient, times a few inputs or constants, or divided by an input.
        largest = np.clip(abs(x[np.isfinite(x)]).max(), 10, 1000)
        term = upstream * max(largest**3, 100 / (self.size or 1))
        return bool(1e-6 * EPSILON * upstream < abs(self.actual) < 10 * EPSILON * term)

    def _tolerance(self, expected: Derivative) -> float:
        """How far off the rules may be. Along many elements, each one's rounding counts."""
        terms = np.nan_to_num(self.gradient[self.direction.where] * self.direction.by, posinf=0, neginf=0)
        return float(expected.error + TOLERANCE * max(expected.size, np.hypot.reduce(terms)))

    def _matches(self, expected: Derivative) -> bool:
        return expected.distance_to(self.actual) <= self._tolerance(expected)

    def _is_rounding_misread(self) -> bool:
        """Whether what was taken for rounding is the function's own shape, as with `x.round(3)` at 800.

        The shortest step then agrees with the rule, or is far from the derivative.
        """
        expected, h, changed = self.measured.derivative, self.measured.steps[0], self.measured.changed
        shortest = central_difference(self.case, self.direction, h)
        margin = expected.size / 100 + 100 * self.rounding.usual[changed].sum() / h
        is_far = expected.distance_to(shortest) > margin
        return bool(changed.any() and (is_far or abs(shortest - self.actual) < 1e-6 * abs(self.actual)))

    def _is_lost_in_rounding(self) -> bool:
        """Whether the rule explains every step that was measured, once rounding is allowed for.

        Where short steps are lost in rounding, only long ones are left, over which the derivative may change.
        By the mean value theorem, each (f(x + h) − f(x))/h lies between the rule's extremes on that interval.
        """
        measured, shortest = self.measured, self.measured.quotients[:, :3]
        low = measured.derivative.low
        if self.direction.where.size == 1 and (abs(shortest - low) < 1e-4 * abs(low)).all():
            return False  # even the shortest steps have their digits
        is_continuous = False
        for side in (side for side in measured.sides() if len(side) >= 3):
            values: list[float] = []
            longest = max(map(abs, side))
            for h, quotient in side.items():
                values += [self._actual_at(h * part) for part in (1 / 3, 2 / 3, 1)]
                # The samples may miss an extreme, so their range is widened.
                margin = np.ptp(values) / 4 + measured.error(abs(h), longest) + 1e-6 * abs(quotient)
                if not np.min(values) - margin <= quotient <= np.max(values) + margin:
                    return False
            nearest = values[:9]  # these differ mostly by the rule's own rounding
            is_continuous |= abs(self.actual - nearest[0]) <= 4 * np.ptp(nearest) + 1e-6 * abs(self.actual)
        return bool(is_continuous)

    def _actual_at(self, h: float) -> float:
        return self.direction.dot(self.case.gradient_at(self.case.step(self.direction, h)))

    def _is_staircase(self) -> bool:
        """Whether the forward pass has so few digits that it moves in jumps, as log(1 − σ(z)) does at 35.

        Short steps then stay on one stair, here and further on, while a long one agrees with the rule.
        """
        case, direction = self.case, self.direction

        def agrees(estimate: float) -> bool:
            return abs(estimate - self.actual) < self.measured.derivative.distance_to(estimate)

        for h in (h for side in self.measured.sides() for h in side if agrees(side[h])):
            further = case.moved_to(case.step(direction, h))
            short = 1e-9 * abs(further.x[direction.where]).max()
            if not agrees(central_difference(further, direction, short or 1e-12)):
                ordinary = case.moved_to(case.ordinary())  # np.round is a staircase there too
                actual = direction.dot(ordinary.gradient_at(ordinary.x))
                return abs(central_difference(ordinary, direction, 1e-6) - actual) < 1e-5 * abs(actual)
        return False

    def _is_between_nearby_values(self) -> bool:
        """Whether the rule's values at points close by span both the measured derivative and its value here.

        Of three equal numbers none moves the median alone, and yet one of them may rightly take its gradient.
        """
        case, where, expected = self.case, self.direction.where, self.measured.derivative
        rng, tolerance = np.random.default_rng(0), self._tolerance(expected)
        reach = 1e-10 * np.where(case.x == 0, 1, np.nan_to_num(case.x))
        samples = np.clip(min(40 * case.x.size, 10**6 // case.x.size), 8, 1000)
        # The ties that this direction breaks can be too many to sample. Then it is enough if the rule jumps.
        ties = np.count_nonzero(case.x == case.x[where[0]])
        is_elementwise = case.op is not None and has_default_shapes(type(case.op))
        has_many_ties = ties > max(2, samples / 20, where.size) and not is_elementwise
        low, high, jumps = np.inf, -np.inf, False
        for sample in range(samples):
            gradient = case.gradient_at(case.x + case.inward(case.x, reach * rng.normal(size=reach.size)))
            nearby = self.direction.dot(gradient)
            low, high = min(low, nearby - tolerance), max(high, nearby + tolerance)
            spans_both = low <= min(self.actual, expected.high) and max(self.actual, expected.low) <= high
            jumps |= not np.allclose(gradient, self.gradient, rtol=1e-4, atol=tolerance)
            if spans_both or (jumps and has_many_ties):
                return True
            if sample == 8 and not jumps:
                break
        return False


def is_usable(measured: Derivative, case: Case, direction: Direction) -> bool:
    """Whether a measured derivative can decide anything."""
    # Many kinks crossed at once have subgradients far outside the two one-sided derivatives.
    if measured.is_kink and not (case.subgradients and (direction.where.size == 1 or case.x.size <= 3)):
        return False
    return bool(measured.error <= LARGEST_ERROR * (measured.size + abs(case.upstream).max()) < np.inf)
