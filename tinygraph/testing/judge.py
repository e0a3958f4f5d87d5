"""The verdict on one case: do the rules agree with the measured slopes?"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from enum import Enum, auto

import numpy as np

from .case import Case, Direction, signed
from .conduct import Fault, Unjudged, run_forward, run_rules
from .slopes import EPSILON, Meter, Slope

TOLERANCE = 1e-6  # relative
COARSEST = 1e-2  # a slope with a larger error bar than this neither clears a rule nor convicts it
RESCALINGS = (-1.0, 2.0**30, 2.0**-40)  # of the upstream gradient; powers of 2 add no rounding


class Verdict(Enum):
    RIGHT = auto()
    NEGLIGIBLE = auto()  # the rule and the slope are both lost in rounding
    UNKNOWN = auto()
    WRONG = auto()


def judge(case: Case, few: int = 32, kinks: bool = True) -> dict[str, Counter[Verdict]]:
    """The verdicts on each rule, direction by direction. Raises a Fault, or Unjudged.

    An input of up to `few` elements is checked one element at a time, and a larger one in random directions.
    Without `kinks`, nothing is judged at a kink.
    """
    first = Judge(case, few, kinks)
    verdicts = first.verdicts()
    # A rule is linear in the upstream gradient. Where it seems not to be, that gradient gets a trial too.
    for factor in RESCALINGS:
        scaled = case.rescaled(factor)
        gradient = scaled.gradient_at(case.x) / factor
        if not np.array_equal(gradient, first.gradient, equal_nan=True) and np.isfinite(gradient).all():
            Judge(scaled, few, kinks).verdicts()
    return verdicts


def is_judged(verdicts: Counter[Verdict]) -> bool:
    """Whether enough directions were measured for a pass at one point to mean something."""
    return 2 * verdicts[Verdict.UNKNOWN] <= verdicts.total() > 0


class Judge:
    """Holds what the rules say for one upstream gradient against the slopes, a direction at a time."""

    def __init__(self, case: Case, few: int, kinks: bool) -> None:
        self.case, self.few, self.kinks = case, few, kinks
        out = run_forward(case)
        if not (np.isfinite(out).all() and np.isfinite(case.x).all()):
            raise Unjudged("the forward pass is not finite")
        self.gradient, self.errors = run_rules(case, out)
        self.meter = Meter(case)
        self.rng = np.random.default_rng(0)

    def verdicts(self) -> dict[str, Counter[Verdict]]:
        verdicts = {}
        for name, span in self.case.spans.items():
            verdicts[name] = counts = Counter(map(self._try, self._directions(span)))
            if counts[Verdict.UNKNOWN] and self.case.inputs[name].size > self.few:
                # One element on a kink can spoil a whole direction, so try some alone.
                sample = self.rng.integers(span.start, span.stop, min(self.few, 32))
                counts.update(map(self._try, map(Direction.of, sample.tolist())))
        for direction in self._ties():
            self._try(direction)
        return verdicts

    def claim(self, direction: Direction) -> float:
        """The slope according to the rules."""
        return float(np.add.reduce(self.gradient[direction.where] * direction.by))

    def _directions(self, span: slice) -> Iterator[Direction]:
        where, x = np.arange(span.start, span.stop), self.case.x[span]
        if x.size <= self.few:
            yield from map(Direction.of, where)
            return
        finite = np.isfinite(self.gradient[span])
        low, high = self.case.bounds[:, span]
        free = finite & (low < x) & (x < high)
        # Each element moves in proportion to its size, so that none is pushed across 0. Zeros go apart.
        for chosen, sizes in ((free & (x != 0), abs(x)), (free & (x == 0), np.ones(x.size))):
            if chosen.any():
                by = sizes[chosen] * signed(self.rng, sizes[chosen].shape)
                yield Direction(where[chosen], by / abs(by).max())
        extremes = {x.argmin(), x.argmax(), abs(x).argmin(), finite.argmin()}
        yield from map(Direction.of, where[sorted(extremes)])

    def _ties(self) -> Iterator[Direction]:
        """Equal elements, together. A maximum's rule may be fair to each, and too generous to them all."""
        values, counts = np.unique(self.case.x[:10_000], return_counts=True)
        for value in {*values[counts > 1][:1], *values[counts > 1][-1:]}:
            yield Direction.of(*np.flatnonzero(self.case.x == value))

    def _try(self, direction: Direction) -> Verdict:
        """The verdict, unless it is WRONG and has no excuse: that raises a Fault."""
        verdict = self._verdict(direction)
        if verdict is not Verdict.WRONG:
            return verdict
        direction = self._narrowed(direction)
        if self._is_excused(direction):
            return Verdict.UNKNOWN
        name = self.case.owner(direction.where[0])
        if name in self.errors:
            raise Fault(self.case, name, f"raises {self.errors[name]}")
        is_finite = np.isfinite(self.claim(direction))
        problem = "is wrong" if is_finite else "gives NaN or infinity where the true slope is finite"
        raise Fault(self.case, name, problem, direction=direction)

    def _agrees_at_once(self, direction: Direction) -> bool:
        """Most slopes need only a textbook step: agreeing to six digits is no accident, unless both are 0."""
        claim, size = self.claim(direction), abs(self.case.x[direction.where]).max()
        for step in (1e-5 * size or 1e-5, 1e-5):
            miss = abs(self.meter.central(direction, step) - claim)
            if miss <= TOLERANCE * abs(claim) < np.inf:
                rounding = EPSILON * abs(self.case.out * self.meter.weights).sum() / step
                if claim or rounding <= 1e-9 * abs(self.case.upstream).max():
                    return True
            # Near 0 the second step is longer, and could stride over what the first one really saw.
            if size < 1e-3 and miss > 100 * self.meter.usual_rounding.sum() / step:
                break
        return False

    def _verdict(self, direction: Direction) -> Verdict:
        if self._agrees_at_once(direction):
            return Verdict.RIGHT
        slope = self.meter.slope(direction)
        if not self._is_clear(slope, direction):
            return Verdict.UNKNOWN
        if not self._allows(slope, direction):
            return Verdict.WRONG
        is_resolved = slope.error <= COARSEST * slope.size or self.claim(direction) == 0
        return Verdict.RIGHT if is_resolved else Verdict.NEGLIGIBLE

    def _is_clear(self, slope: Slope, direction: Direction) -> bool:
        """Whether the slope is known well enough to judge by."""
        # Many kinks crossed at once have subgradients far outside the two one-sided slopes.
        if slope.is_kink and not (self.kinks and (direction.where.size == 1 or self.case.x.size <= 3)):
            return False
        return bool(slope.error <= COARSEST * (slope.size + abs(self.case.upstream).max()) < np.inf)

    def _margin(self, slope: Slope, direction: Direction) -> float:
        """How far off the rules may be. Along many elements, each one's rounding counts."""
        terms = np.nan_to_num(self.gradient[direction.where] * direction.by, posinf=0, neginf=0)
        return float(slope.error + TOLERANCE * max(slope.size, np.hypot.reduce(terms)))

    def _allows(self, slope: Slope, direction: Direction) -> bool:
        margin = self._margin(slope, direction)
        return bool(slope.low - margin <= self.claim(direction) <= slope.high + margin)

    def _narrowed(self, direction: Direction) -> Direction:
        """As few of a wrong direction's elements as are still wrong, found by halving."""
        middle = direction.where.size // 2
        for part in (slice(middle), slice(middle, None)) if middle else ():
            by = direction.by[part]
            half = Direction(direction.where[part], by / by[abs(by).argmax()])
            if self._verdict(half) is Verdict.WRONG:
                return self._narrowed(half)
        return direction

    def _is_excused(self, direction: Direction) -> bool:
        """Whether this is a kink or a singularity that the two one-sided slopes didn't show."""
        case = self.case
        if not np.isfinite(self.claim(direction)):  # an upstream 0 can hide an infinite slope
            unhidden = Meter(replace(case, upstream=np.where(case.upstream == 0, 1, case.upstream)))
            return not case.upstream.all() and not self._is_clear(unhidden.slope(direction), direction)
        at_an_end = (case.bounds[:, direction.where] == case.x[direction.where]).any()
        if at_an_end and self._allows(Meter(replace(case, domain={})).slope(direction), direction):
            return True
        slope = self.meter.slope(direction)
        is_misread = self.meter.has_finer_detail(direction, slope, self.claim(direction))
        return is_misread or self._is_spanned(direction, slope)

    def _is_spanned(self, direction: Direction, slope: Slope) -> bool:
        """Whether the rule's values at points close by span both the measured slope and its value here.

        Of three tied numbers none moves the median alone, and yet one of them may rightly take its gradient.
        """
        case, claim = self.case, self.claim(direction)
        margin = self._margin(slope, direction)
        reach = 1e-10 * np.where(case.x == 0, 1, case.x)
        low, high, jumps = np.inf, -np.inf, False
        budget = np.clip(min(40 * case.x.size, 10**6 // case.x.size), 8, 1000)
        # Where there are too many ties to sample, a rule that jumps has the benefit of the doubt.
        ties = np.count_nonzero(case.x == case.x[direction.where[0]])
        is_crowded = 20 * ties > budget and ties > 2 and not case.is_elementwise
        for tries in range(budget):
            move = case.inside(case.x, reach * self.rng.normal(size=reach.size))
            gradient = case.gradient_at(case.x + move)
            nearby = gradient[direction.where] @ direction.by
            low, high = min(low, nearby - margin), max(high, nearby + margin)
            if low <= min(claim, slope.high) and max(claim, slope.low) <= high:
                return True
            jumps |= not np.allclose(gradient, self.gradient, rtol=1e-4, atol=margin)
            if jumps and is_crowded:
                return True
            if tries == 8 and not jumps:
                break
        return False
