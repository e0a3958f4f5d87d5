"""From a failure to the mistake that probably made it.

Any one wrong number has many explanations. So a cause is named only if it explains several samples, of
different shapes and values. If none does, nothing is said.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .calls import Failure
from .case import Case, Direction, name_of
from .compare import UPSTREAM_SCALES
from .corrections import missing_term, wrong_axis_or_argument
from .differences import derivative
from .factors import factor_cause, varying_factor
from .inspection import default_options
from .jacobians import rough_cause, structural_cause
from .samples import (
    Sample,
    close,
    holds,
    samples_in_other_shapes,
    samples_in_same_shapes,
    samples_of,
    wrong_among,
)

MIN_SAMPLES = 3
NOT_FINITE = "0/0 or an overflow; rearrange or guard the rule, or set `domain` at a true singularity"
ELSEWHERE = "the rule is right at ordinary values, so look at how it treats these"
NEUTRAL = {"stride": 1, "eps": 0.0}  # values at which an option has no effect, whatever its default


def likely_causes(failure: Failure, fixed: Mapping[str, Any] | None = None) -> list[str]:
    """The cause, if one is certain enough, and then further hints. The `fixed` options were not varied."""
    case, name = failure.case, failure.name
    if failure.cause or name is None:
        return [failure.cause] if failure.cause else []
    if cause := _tie_cause(failure):
        return [cause]
    samples = []
    if case.op:
        samples += samples_in_other_shapes(type(case.op), name, case.op.options, vary=False)
        samples += samples_in_other_shapes(type(case.op), name, fixed or {}, vary=True)
    if len(wrong_among(samples)) < MIN_SAMPLES:
        samples += samples_in_same_shapes(case, name)
    wrong = wrong_among(samples)

    causes = [NOT_FINITE] if failure.problem.startswith("gives NaN") else []
    if len(wrong) >= MIN_SAMPLES:
        causes = _causes_at_ordinary_values(wrong, case) + causes
    elif failure.direction and not wrong and not causes:
        elsewhere = ELSEWHERE if samples else ""
        cause = _upstream_cause(samples_of([case], name)) or _kink_cause(case, failure.direction)
        causes = [cause or elsewhere]
    elif not samples and _has_transposed_shape(Sample(case, name)):
        causes = ["this is the transpose"]  # of an input that is too large for a Jacobian
    return [cause for cause in causes if cause]


def _has_transposed_shape(sample: Sample) -> bool:
    return bool(sample.actual.T.shape == sample.x.shape != sample.x.T.shape)


def _causes_at_ordinary_values(wrong: list[Sample], shown: Case) -> list[str]:
    exact = _exact_cause(wrong, shown)
    # Broadcasting can blur a mistake that is plain where all inputs have one shape.
    alike = [each for each in wrong if len({x.shape for x in each.case.inputs.values()}) == 1]
    if not exact and 2 <= len(alike) < len(wrong):
        exact = _exact_cause(alike, shown)
    rough = "" if exact else rough_cause(wrong) or _swap_cause(wrong, alone=True) or varying_factor(wrong)
    return [exact, _option_cause(shown, wrong[0].name), rough, _region_cause(wrong)]


def _exact_cause(wrong: list[Sample], shown: Case) -> str:
    if holds(lambda s: s.actual.shape == s.x.shape and not s.actual.any(), wrong):
        return "the rule gives zeros"
    return (
        _upstream_cause(wrong)
        or _swap_cause(wrong)
        or factor_cause(wrong, shown)
        or wrong_axis_or_argument(wrong)
        or structural_cause(wrong)
        or missing_term(wrong)
    )


def _upstream_cause(samples: list[Sample]) -> str:
    factors = (*UPSTREAM_SCALES, 0)

    def is_ignored(s: Sample) -> bool:
        results = (s.run(grad=s.case.upstream * factor) for factor in factors)
        return bool(s.actual.any()) and all(close(each, s.actual) for each in results)

    def is_linear(s: Sample) -> bool:
        return all(close(s.run(grad=s.case.upstream * k), s.actual * k) for k in factors)

    if not holds(lambda s: np.isfinite(s.actual).all(), samples):
        return ""
    if holds(is_ignored, samples):
        return "the upstream gradient is ignored; multiply by `grad`"
    if holds(lambda s: not is_linear(s), samples):
        return "the upstream gradient is misused: `grad` must be a factor of every term, and in no mask"
    return ""


def _swap_cause(wrong: list[Sample], alone: bool = False) -> str:
    """Two rules in each other's place or, if `alone`, this one in another's."""
    name = wrong[0].name
    for other in (each for each in wrong[0].case.rules if each != name):
        if holds(lambda s: s.for_input(other).is_right(s.actual), wrong):  # noqa: B023
            if holds(lambda s: s.is_right(s.for_input(other).actual), wrong):  # noqa: B023
                return f"the rules for {name} and {other} are swapped"
            if alone and name_of(other) != name_of(name):
                return f"this is the gradient for {other}, not for {name}"
    return ""


def _option_cause(case: Case, name: str) -> str:
    """An option that makes the rule right when it is at its default, or a stride that does so at 1."""
    if case.op is None:
        return ""
    op = type(case.op)
    for option, default in default_options(op).items():
        value = getattr(case.op, option)
        for neutral in [default, NEUTRAL.get(option, default)]:
            if np.array_equal(value, neutral):
                continue
            samples = samples_in_other_shapes(op, name, case.op.options | {option: neutral}, vary=False)
            if len(samples) >= 3 and not wrong_among(samples):
                return (
                    f"the option `{option}` is ignored or misused: right for {neutral!r}, wrong for {value!r}"
                )
    return ""


def _region_cause(wrong: list[Sample]) -> str:
    """The side of 0 on which the wrong elements lie, if they all lie on one."""
    if not holds(lambda s: s.actual.shape == s.x.shape and not s.case.tangents, wrong):
        return ""
    x = np.concatenate([each.x.ravel() for each in wrong])
    is_wrong = np.concatenate([~np.isclose(each.actual.ravel(), each.expected, 1e-5, 1e-8) for each in wrong])
    for side, is_on_side in (("negative", x < 0), ("positive", x > 0)):
        if min(is_wrong.sum(), (~is_on_side).sum()) >= 8 and is_on_side[is_wrong].all():
            return f"the rule is wrong only where {wrong[0].name} is {side}, so look at that branch"
    return ""


def _tie_cause(failure: Failure) -> str:
    """For equal elements that were moved together, which is done only after each has passed alone."""
    case, direction = failure.case, failure.direction
    if direction is None or case.tangents or direction.where.size == 1 or (direction.by != 1).any():
        return ""
    is_too_large = abs(direction.dot(case.gradient_at(case.x))) > derivative(case, direction).size
    counted = "twice" if is_too_large else "wrongly"
    return f"ties are counted {counted}: equal elements must share the gradient, or one must take it all"


def _kink_cause(case: Case, direction: Direction) -> str:
    if derivative(case, direction).is_kink:
        return "this is a kink, where a rule must give a subgradient: a value between the two derivatives"
    return ""
