"""From a failure to the mistake that made it.

Any one wrong number has many explanations. So a cause is named only if it accounts for the rule's result on
every one of several fresh samples, of different shapes and values. If none does, nothing is said.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ..common.arrays import Array
from .case import Case, Direction, Failure
from .compare import UPSTREAM_SCALES
from .differences import derivative
from .edits import forward_edits, rule_edits, wrong_factors
from .samples import Sample, holds, samples_for
from .shapes import MAX_ELEMENTS

MIN_WRONG = 3
NOT_FINITE = "0/0 or an overflow; rearrange or guard the rule, or set `domain` at a true singularity"
TIES = "ties are counted wrongly: equal elements must share the gradient, or one must take it all"
KINK = "this is a kink, where a rule must give a subgradient: a value between the two derivatives"
MISUSED = "the upstream gradient is misused: `grad` must be a factor of every term, and in no mask"
REPEATS = "repeated indices aren't summed: use np.add.at, since `d[ids] += g` counts each once"
OVERLAPS = (
    "an element is used several times, as in overlapping windows, but the uses aren't summed: "
    "add to a slice with +=, and to indices that can repeat with np.add.at"
)


def likely_cause(failure: Failure, fixed: Mapping[str, Any] | None = None) -> str:
    """The first cause that is found, if any. The `fixed` options were not varied."""
    if failure.cause or failure.name is None:
        return failure.cause
    return next(_causes(failure.case, failure.name, failure.direction, fixed or {}), "")


def _causes(case: Case, name: str, direction: Direction | None, fixed: Mapping[str, Any]) -> Iterator[str]:
    if direction and _is_tie(case, direction):
        yield TIES
    samples = sorted(samples_for(case, name, fixed), key=lambda s: s.gives(s.slope))  # the wrong ones first
    wrong = [each for each in samples if not each.gives(each.slope)]
    if len(wrong) >= MIN_WRONG:
        yield from _upstream_causes(wrong)
        for other in samples[0].case.rules:
            if holds(_are_swapped, samples, other):
                yield f"the rules for {name} and {other} are swapped"
        yield from wrong_factors(samples, {each: each.slope for each in samples}, case)
        yield from forward_edits(samples, case)
        yield from rule_edits(samples)
        yield from _jacobian_causes([s for s in wrong if max(s.x.size, s.case.out.size) <= MAX_ELEMENTS])
    elif direction and not wrong:  # the rule is right at ordinary values
        if not np.isfinite(direction.dot(case.gradient_at(case.x))):
            yield NOT_FINITE
        if not _scales_as(Sample(case, name), 1):
            yield MISUSED
        if derivative(case, direction).is_kink:
            yield KINK


def _scales_as(sample: Sample, power: int) -> bool:
    """Whether the rule's result is proportional to this power of the upstream gradient."""
    results = {k: sample.result(sample.case.upstream * k) for k in (*UPSTREAM_SCALES, 0)}
    return all(_close(result, sample.actual * k**power) for k, result in results.items())


def _upstream_causes(wrong: list[Sample]) -> Iterator[str]:
    if holds(lambda s: s.actual.shape == s.x.shape and _scales_as(s, 0), wrong):
        is_zero = holds(lambda s: not s.actual.any(), wrong)
        yield "the rule gives zeros" if is_zero else "the upstream gradient is ignored; multiply by `grad`"
    if holds(lambda s: np.isfinite(s.actual).all() and not _scales_as(s, 1), wrong):
        yield MISUSED


def _are_swapped(sample: Sample, name: str) -> bool:
    other = Sample(sample.case, name)
    return sample.is_right(other.actual) and other.is_right(sample.actual)


def _jacobian_causes(wrong: list[Sample]) -> Iterator[str]:
    """Mistakes that show when the Jacobian that the rule implies is laid beside the true one."""
    if holds(lambda s: _close(s.rule_jacobian, np.diag(np.diag(s.jacobian))), wrong):
        yield "only the Jacobian's diagonal is used, but each output depends on other inputs too"
    if holds(_drops_uses, wrong):
        yield REPEATS if holds(lambda s: _most_repeats(s) > 1, wrong) else OVERLAPS
    if holds(lambda s: _close(s.rule_jacobian, s.jacobian.T), wrong):
        yield "the rule applies the forward map again, but needs its transpose or inverse"
    if holds(lambda s: _close(np.sort(s.rule_jacobian, None), np.sort(s.jacobian, None)), wrong):
        yield "the right numbers in the wrong places: a wrong index, slice or order"


def _drops_uses(s: Sample) -> bool:
    """Every element that is used keeps some of its uses, or one of the equal shares of a repeated index."""
    is_kept = s.rule_jacobian != 0
    shares = np.where(is_kept, np.round(s.jacobian / s.rule_jacobian).clip(1, _most_repeats(s)), 0)
    is_each_kept = _close(s.jacobian * is_kept.any(axis=0), s.jacobian)
    return is_each_kept and _close(s.rule_jacobian * shares, s.jacobian * is_kept)


def _most_repeats(s: Sample) -> int:
    indices = [each for each in s.case.inputs.values() if each.dtype.kind == "i"]
    return max((int(np.unique_counts(each).counts.max()) for each in indices), default=1)


def _is_tie(case: Case, direction: Direction) -> bool:
    """Whether the elements that fail together are equal, and the rule is right once they are not quite."""
    if direction.where.size == 1 or np.ptp(case.x[direction.where]):
        return False
    untied = case.x + 1e-9 * case.fractions * abs(np.where(case.x == 0, 1, case.x))
    slope = derivative(case, direction).low
    before, after = (abs(direction.dot(case.gradient_at(x)) - slope) for x in (case.x, untied))
    return after < before / 1000


def _close(a: Array, b: Array) -> bool:
    """Equal to six digits of the largest element."""
    return a.shape == b.shape and bool(np.all(abs(a - b) <= 1e-6 * np.max(abs(b), initial=0)))
