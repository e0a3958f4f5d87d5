"""From a failure to the mistake that made it.

Any one wrong number has many explanations. So a cause is named only if it accounts for the rule's result on
every one of several fresh samples, of different shapes and values. If none does, nothing is said.

Two searches edit one step at a time: in the rule, to make it right, or in the forward pass, to make it agree.
A path's share of the slope is what the slope loses when one operand of one step is held constant.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import combinations, islice, product
from typing import Any

import numpy as np

from ..common.arrays import Array
from ..shapes import ShapeError, unbroadcast
from ..shapes.signatures import match_signature
from .case import Case, Direction, Failure
from .declarations import numeric_options
from .differences import derivative
from .samples import Sample, are_close, are_off_by, holds, samples_for
from .shapes import MAX_ELEMENTS
from .steps import RESULT, Edit, Place, Run, Step

Change = Callable[..., Any]
Correction = tuple[str, list[Step], Change]  # the cause, the steps to edit, and their result once edited

MIN_WRONG = 3
KINK = "this is a kink, where a rule must give a subgradient: a value between the two derivatives"
MISUSED = "the upstream gradient is misused: `grad` must be a factor of every term, and in no mask"
REPEATS = "repeated indices aren't summed: use np.add.at, since `d[ids] += g` counts each once"
OVERLAPS = (
    "an element is used several times, as in overlapping windows, but the uses aren't summed: "
    "add to a slice with +=, and to indices that can repeat with np.add.at"
)
FACTORS: dict[str, Change] = {
    "a missing 1/{0}": lambda n: n,
    "an extra 1/{0}, or a missing factor {0}": lambda n: 1 / n,
    "a division by {0} − 1 in place of {0}": lambda n: n / (n - 1),
    "a division by {0} in place of {0} − 1": lambda n: (n - 1) / n,
}

# In each cause, {0} is what is edited, and {1} is an argument or an option.
OF_AN_OPERAND: dict[str, Change] = {
    "a missing or extra transpose of {0}": np.matrix_transpose,
    "{0} lacks the axis that was reduced: a missing keepdims": lambda a: a[..., None],
    "{0} has the wrong sign": np.negative,
    "the mask is reversed: {0} must be its opposite": lambda a: None if a.dtype.kind == "f" else 1 - a,
    "{0} must be 1 minus itself": lambda a: 1 - a,
    "{0} is upside down: it must be its reciprocal": lambda a: 1 / a,
    "{0} is not flipped, or is flipped once too often": lambda a: a[..., ::-1],
    "{0} is not flipped in both axes, or is flipped once too often": lambda a: a[..., ::-1, ::-1],
    "{0} must be squared": np.square,
    "{0} lacks a square root": np.sqrt,
    "{0} is 1 too small": lambda a: a + 1,
    "{0} is 1 too large": lambda a: a - 1,
    "only the sign of {0} is needed": np.sign,
    "the rule assumes that {0} is symmetric": lambda a: (a + a.mT) / 2,
}
WITH_ANOTHER: dict[str, Change] = {
    "{0} lacks a sum: tg.unbroadcast(..., {1}.shape)": lambda a, x: unbroadcast(a, x.shape),
    "{0} has the right numbers, but needs the shape of `{1}`": lambda a, x: a.reshape(x.shape),
    "{0} must be broadcast over all of `{1}`": lambda a, x: np.broadcast_to(a, x.shape),
    "the rule uses {0} where it needs `{1}`": lambda a, other: other,
    "a factor `{1}` is missing from {0}": np.multiply,
    "{0} has an extra factor `{1}`, or lacks a 1/{1}": np.divide,
    "a term `{1}` is missing from {0}": np.add,
    "a factor 1 − `{1}` is missing from {0}": lambda a, other: a * (1 - other),
}


def likely_cause(failure: Failure, fixed: Mapping[str, Any] | None = None) -> str:
    """The first cause that is found, if any. The `fixed` options were not varied."""
    case, name, direction = failure.case, failure.name, failure.direction
    if failure.cause or name is None:
        return failure.cause
    if direction and _is_tie(case, direction):
        return "ties are counted wrongly: equal elements must share the gradient, or one must take it all"
    samples = sorted(samples_for(case, name, fixed or {}), key=lambda s: s.gives(s.slope))  # wrong ones first
    wrong = [each for each in samples if not each.gives(each.slope)]
    if len(wrong) >= MIN_WRONG:
        return next(_general_causes(samples, wrong, case), "")
    if wrong or not direction:
        return ""
    # The rule is right at ordinary values, so this point is special.
    if not np.isfinite(direction.dot(case.gradient_at(case.x))):
        return "0/0 or an overflow; rearrange or guard the rule, or set `domain` at a true singularity"
    if not Sample(case, name).scales_as(1):
        return MISUSED
    return KINK if derivative(case, direction).is_kink else ""


def _is_tie(case: Case, direction: Direction) -> bool:
    """Whether the elements that fail together are equal, and the rule is right once they are not quite."""
    if direction.where.size == 1 or np.ptp(case.x[direction.where]):
        return False
    untied = case.x + 1e-9 * case.fractions * abs(np.where(case.x == 0, 1, case.x))
    slope = derivative(case, direction).low
    before, after = (abs(direction.dot(case.gradient_at(x)) - slope) for x in (case.x, untied))
    return after < before / 1000


def _general_causes(samples: list[Sample], wrong: list[Sample], shown: Case) -> Iterator[str]:
    """Mistakes that show at ordinary values, the simplest first."""
    if holds(lambda s: s.actual.shape == s.x.shape and not s.actual.any(), wrong):
        yield "the rule gives zeros"
    if holds(lambda s: s.actual.shape == s.x.shape and s.scales_as(0), wrong):
        yield "the upstream gradient is ignored; multiply by `grad`"
    if holds(lambda s: np.isfinite(s.actual).all() and not s.scales_as(1), wrong):
        yield MISUSED
    for other in samples[0].case.rules:
        if holds(partial(Sample.is_swapped_with, name=other), samples):
            yield f"the rules for {samples[0].name} and {other} are swapped"
    yield from _wrong_factors(samples, np.array([each.slope for each in samples]), shown)
    yield from _forward_edits(samples, shown)
    yield from _rule_edits(samples)
    yield from _jacobian_causes([s for s in wrong if max(s.x.size, s.case.out.size) <= MAX_ELEMENTS])


def _jacobian_causes(wrong: list[Sample]) -> Iterator[str]:
    """Mistakes that show when the Jacobian that the rule implies is laid beside the true one."""
    if holds(lambda s: are_close(s.rule_jacobian, np.diag(np.diag(s.jacobian))), wrong):
        yield "only the Jacobian's diagonal is used, but each output depends on other inputs too"
    if holds(Sample.drops_uses, wrong):
        yield REPEATS if holds(lambda s: s.most_repeats() > 1, wrong) else OVERLAPS
    if holds(lambda s: are_close(np.sort(s.rule_jacobian, None), np.sort(s.jacobian, None)), wrong):
        yield "the right numbers in the wrong places: a wrong index, slice or order, or a missing transpose"


def _rule_edits(samples: list[Sample]) -> Iterator[str]:
    """Small edits that make the rule right on every sample. The first sample is one where it is wrong."""

    def is_corrected(steps: list[Step], change: Change, sample: Sample) -> bool:
        edits: dict[Place, Edit] = {each.place: lambda step, _: change(step, sample) for each in steps}
        return sample.is_right(Run(sample.rule, sample.arguments, edits).result)

    run = Run(samples[0].rule, samples[0].arguments, {})
    corrections = _corrections(samples[0], sorted(run.first_steps(), key=lambda step: step.place != RESULT))
    for cause, steps, change in islice(corrections, run.repeats()):
        if holds(partial(is_corrected, steps, change), samples):
            yield cause


def _corrections(first: Sample, steps: list[Step]) -> Iterator[Correction]:
    """The likeliest come first."""
    reductions = [step for step in steps if step.function in (np.sum, np.mean)]
    for group, axis in product([*([step] for step in reductions), reductions], (0, 1, -1, -2)):
        quoted = group[0].quote() if len(group) == 1 else "the sums and means"
        yield f"the wrong axis in {quoted}: axis={axis} is right", group, partial(_with_axis, axis)
    operands = [(step, at, step.quote(at)) for step in steps for at in range(len(step.operands))]
    for step, at, quoted in operands:
        cause = f"one step too many: only {quoted} is needed"
        yield cause, [step], partial(lambda at, step, _: step.operands[at], at)
    for (cause, change), (step, at, quoted) in product(OF_AN_OPERAND.items(), operands):
        yield cause.format(quoted), [step], partial(_with_operand, change, at, [])
    others = [*first.arguments, *numeric_options(first.case.op)]
    for (cause, change), other, (step, at, quoted) in product(WITH_ANOTHER.items(), others, operands):
        yield cause.format(quoted, other), [step], partial(_with_operand, change, at, [other])


def _with_operand(change: Change, at: int, others: list[str], step: Step, sample: Sample) -> Any:
    known = numeric_options(sample.case.op) | sample.arguments
    return step.result_with(at, change(step.operands[at], *(known[name] for name in others)))


def _with_axis(axis: int, step: Step, sample: Sample) -> Any:
    return step.function(step.operands[0], **{**step.keywords, "axis": axis})


def _forward_edits(samples: list[Sample], shown: Case) -> Iterator[str]:
    """Mistakes in the chain rule: the rule is the gradient of the forward pass with a path mishandled."""
    run = samples[0].forward_run
    steps = [step for step in run.first_steps() if not isinstance(step.place, str)]
    operands = [(step, at) for step in reversed(steps) for at in range(len(step.operands))]
    paths: list[tuple[str, Array]] = []  # each one's name, and its share of each sample's slope
    for step, at in operands[: run.repeats() // len(samples)]:
        shares = -np.array([s.slope_change(step.place, Run.held, at) for s in samples])
        if not holds(lambda s, share: s.agree(s.slope, s.slope - share), samples, shares):
            paths.append((step.quote(at), shares))
    for path, shares in paths:
        if are_off_by(samples, -shares):
            yield f"a term is missing: {path} is treated as a constant, so its path is left out"
    for path, shares in paths:
        for factor in _wrong_factors(samples, shares, shown):
            yield f"in the term that comes from {path}: {factor}"
    for last, (first, at) in islice(product(steps, operands), run.repeats()):
        if are_off_by(samples, (s.slope_change(last.place, Run.skipped, first.place, at) for s in samples)):
            further = "" if first is last else f", and on up to {last.quote()}"
            yield f"a step of the chain rule is missing: the derivative for {first.quote(at)}{further}"
    for (path, shares), (other, other_shares) in combinations(paths, 2):
        if are_off_by(samples, -shares - other_shares):
            yield f"two terms are missing: {path} and {other} are treated as constants"


def _wrong_factors(samples: list[Sample], shares: Array, shown: Case) -> Iterator[str]:
    """The factor on these `shares` of the slopes that fits every sample, as it is in the `shown` case."""
    first = samples[0]
    ratio = 1 + (first.along(first.actual) - first.slope) / shares[0]
    if are_off_by(samples, -2 * shares):
        yield "the sign is flipped"
    sign, prefix = (-1, "the sign is flipped, and it is ") if ratio < 0 else (1, "")
    quantities = [_quantities(each.case, first.name) for each in samples]
    for (mistake, factor), (n, value) in product(FACTORS.items(), _quantities(shown, first.name).items()):
        factors = factor(np.array([each.get(n, np.nan) for each in quantities]))
        if value > 0 and 0 < factor(value) < np.inf and are_off_by(samples, (sign * factors - 1) * shares):
            yield f"{prefix}{_times(factor(value))}, and {n} = {value:.4g}: {mistake.format(n)}?"
    if abs(ratio) > 1e-6 and are_off_by(samples, (ratio - 1) * shares):
        yield f"{prefix}{_times(abs(ratio))}: a missing or wrong constant"


def _times(ratio: float) -> str:
    way = "large" if ratio > 1 else "small"
    if abs(ratio - 1) < 0.05:
        return f"{100 * abs(ratio - 1):.2g}% too {way}"
    return f"{max(ratio, 1 / ratio):.4g} times too {way}"


def _quantities(case: Case, name: str) -> dict[str, np.float64]:
    """The options and the counts that a rule might have to divide by, each under its symbol."""
    terms: dict[str, float] = {}
    for option, value in numeric_options(case.op).items():
        terms |= {option: value, f"{option}²": value**2, f"(1 − {option})": 1 - value}
    sizes = {}
    if case.op and case.op.signature != "elementwise":
        with suppress(ShapeError):  # its infer_shape may take more than its signature shows
            named = match_signature(case.op.signature, [each.shape for each in case.inputs.values()])[1]
            sizes = {n: size for n, size in named.items() if n.isidentifier()}
    fewer, more = sorted([case.inputs[name].size, case.upstream.size])
    sizes["N" if "n" in sizes | terms else "n"] = more // fewer  # how many are summed to one, or copied
    sizes |= {f"{name}.size": case.inputs[name].size, "out.size": case.upstream.size}
    for label, x in case.inputs.items():
        sizes |= {f"{label}.shape[{axis}]": x.shape[axis] for axis in range(-x.ndim, x.ndim)}
    terms |= sizes | {f"√{n}": math.sqrt(size) for n, size in sizes.items()}
    return {symbol: np.float64(value) for symbol, value in terms.items()}  # so that 1/0 doesn't raise
