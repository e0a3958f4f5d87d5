"""The ways in which a right rule can differ from finite differences. A mismatch must be none of them."""

import numpy as np

from .case import Case, Direction
from .declarations import has_default_shapes
from .differences import Derivative, FiniteDifferences, central_difference


def is_rounding_misread(
    case: Case, direction: Direction, differences: FiniteDifferences, actual: float
) -> bool:
    """Whether what was taken for rounding is the function's own shape, as with `x.round(3)` at 800.

    The shortest step then agrees with the rule, or is far from the derivative.
    """
    expected, h = differences.derivative, differences.steps[0]
    shortest = central_difference(case, direction, h)
    margin = expected.size / 100 + 100 * differences.rounding.usual[differences.changed].sum() / h
    is_far = shortest < expected.low - margin or shortest > expected.high + margin
    return bool(differences.changed.any() and (is_far or abs(shortest - actual) < 1e-6 * abs(actual)))


def is_lost_in_rounding(
    case: Case, direction: Direction, differences: FiniteDifferences, actual: float
) -> bool:
    """Whether the rule explains every step that was measured, once rounding is allowed for.

    Where short steps are lost in rounding, only long ones are left, and the derivative may change over them.
    By the mean value theorem, each (f(x + h) − f(x))/h lies between the rule's extremes on that interval.
    """
    shortest = differences.quotients[:, :3]
    measured = differences.derivative.low
    if direction.where.size == 1 and (abs(shortest - measured) < 1e-4 * abs(measured)).all():
        return False  # even the shortest steps have their digits
    noise = 2 * differences.rounding.bound
    is_continuous = False
    for sign, quotients in zip((-1, 1), differences.quotients, strict=True):
        is_measured = np.isfinite(quotients)
        steps = differences.steps[is_measured]
        quotients = quotients[is_measured]
        if len(steps) < 3:
            continue
        values: list[float] = []
        for h, quotient in zip(steps, quotients, strict=True):
            for point in (case.step(direction, sign * h * part) for part in (1 / 3, 2 / 3, 1)):
                values.append(direction.dot(case.gradient_at(point)))
            low, high = np.min(values), np.max(values)
            # The samples may miss an extreme, so their range is widened.
            margin = (high - low) / 4 + noise[differences.changed].sum() / h + 1e-6 * abs(quotient)
            margin += noise[~differences.changed].sum() / steps[-1]
            if not low - margin <= quotient <= high + margin:
                return False
        nearest = values[:9]  # these differ mostly by the rule's own rounding
        is_continuous |= abs(actual - nearest[0]) <= 4 * np.ptp(nearest) + 1e-6 * abs(actual)
    return bool(is_continuous)


def is_staircase(case: Case, direction: Direction, differences: FiniteDifferences, actual: float) -> bool:
    """Whether the forward pass has so few digits left that it moves in jumps, as log(1 − σ(z)) does at 35.

    Short steps then stay on one stair, here and further on, while a long one agrees with the rule.
    """
    low, high, _ = differences.derivative

    def agrees(estimate: float) -> bool:
        return abs(estimate - actual) < max(low - estimate, estimate - high)

    for sign, quotients in zip((-1, 1), differences.quotients, strict=True):
        for h in (h for h, quotient in zip(differences.steps, quotients, strict=True) if agrees(quotient)):
            further = case.moved_to(case.step(direction, sign * h))
            short = 1e-9 * abs(further.x[direction.where]).max()
            if not agrees(central_difference(further, direction, short or 1e-12)):
                return _agrees_at_ordinary_point(case, direction)  # np.round is a staircase there too
    return False


def _agrees_at_ordinary_point(case: Case, direction: Direction) -> bool:
    ordinary = case.moved_to(case.ordinary())
    actual = direction.dot(ordinary.gradient_at(ordinary.x))
    return abs(central_difference(ordinary, direction, 1e-6) - actual) < 1e-5 * abs(actual)


def is_between_nearby_values(
    case: Case, direction: Direction, expected: Derivative, tolerance: float
) -> bool:
    """Whether the rule's values at points close by span both the measured derivative and its value here.

    Of three equal numbers none moves the median alone, and yet one of them may rightly take its gradient.
    """
    rng, here = np.random.default_rng(0), case.gradient_at(case.x)
    actual = direction.dot(here)
    reach = 1e-10 * np.where(case.x == 0, 1, np.nan_to_num(case.x))
    samples = np.clip(min(40 * case.x.size, 10**6 // case.x.size), 8, 1000)
    # The ties that this direction breaks can be too many to sample. Then it is enough that the rule jumps.
    ties = np.count_nonzero(case.x == case.x[direction.where[0]])
    is_elementwise = case.op is not None and has_default_shapes(type(case.op))
    has_many_ties = ties > max(2, samples / 20, direction.where.size) and not is_elementwise
    low, high, jumps = np.inf, -np.inf, False
    for sample in range(samples):
        gradient = case.gradient_at(case.x + case.inward(case.x, reach * rng.normal(size=reach.size)))
        nearby = direction.dot(gradient)
        low, high = min(low, nearby - tolerance), max(high, nearby + tolerance)
        if low <= min(actual, expected.high) and max(actual, expected.low) <= high:
            return True
        jumps |= not np.allclose(gradient, here, rtol=1e-4, atol=tolerance)
        if jumps and has_many_ties:
            return True
        if sample == 8 and not jumps:
            break
    return False
