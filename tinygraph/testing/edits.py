"""Searches for one step to edit: in the rule, to make it right, or in the forward pass, to make it agree.

A path's share of the slope is what the slope loses when one operand of one step is held constant.
Where the rule has a wrong multiple of a share, the factor is looked for among the sizes and the options.
"""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import combinations, islice, product
from typing import Any

import numpy as np

from ..shapes import ShapeError, unbroadcast
from ..shapes.signatures import match_signature
from .case import Case
from .declarations import numeric_options
from .samples import STEP, Sample, holds
from .steps import RESULT, Edit, Place, Run, Step

Change = Callable[..., Any]
Correction = tuple[str, list[Step], Change]  # the cause, the steps to edit, and their result once edited

# In each cause, {0} is what is edited, and {1} is an argument or an option.
OF_THE_RESULT: dict[str, Change] = {
    "this is the transpose": lambda a, x: a.T,
    "sum over the broadcast axes: tg.unbroadcast(..., {1}.shape)": lambda a, x: unbroadcast(a, x.shape),
    "the numbers are right, but a reshape or a keepdims is missing": lambda a, x: a.reshape(x.shape),
    "the result must be broadcast over all of {1}": lambda a, x: np.broadcast_to(a, x.shape),
}
OF_AN_OPERAND: dict[str, Change] = {
    "a missing or extra transpose of {0}": np.matrix_transpose,
    "{0} lacks the axis that was reduced: a missing keepdims": lambda a: a[..., None],
    "{0} has the wrong sign": np.negative,
    "the mask is reversed: {0} must be its opposite": lambda a: None if a.dtype.kind == "f" else 1 - a,
    "{0} must be 1 minus itself": lambda a: 1 - a,
    "{0} is not flipped, or is flipped once too often": lambda a: a[..., ::-1],
    "{0} is not flipped in both axes, or is flipped once too often": lambda a: a[..., ::-1, ::-1],
    "{0} must be squared": np.square,
    "{0} lacks a square root": np.sqrt,
    "{0} is upside down: it must be its reciprocal": lambda a: 1 / a,
    "{0} is 1 too small": lambda a: a + 1,
    "{0} is 1 too large": lambda a: a - 1,
    "only the sign of {0} is needed": np.sign,
    "the rule assumes that {0} is symmetric": lambda a: (a + a.mT) / 2,
}
WITH_ANOTHER: dict[str, Change] = {
    "the rule uses {0} where it needs `{1}`": lambda a, other: other,
    "a factor `{1}` is missing from {0}": np.multiply,
    "{0} has an extra factor `{1}`, or lacks a 1/{1}": np.divide,
    "a term `{1}` is missing from {0}": np.add,
}
CONFUSED: list[tuple[Change, Change]] = [
    (np.add, np.subtract), (np.multiply, np.divide), (np.multiply, np.matmul), (np.sum, np.mean),
    (np.sin, np.cos), (np.convolve, np.correlate),
]  # fmt: skip


def rule_edits(samples: list[Sample]) -> Iterator[str]:
    """Small edits that make the rule right on every sample. The first sample is one where it is wrong."""

    def is_corrected(sample: Sample, steps: list[Step], change: Change) -> bool:
        edits: dict[Place, Edit] = {each.place: lambda step, _: change(step, sample) for each in steps}
        return sample.is_right(Run(sample.rule, sample.arguments, edits).result)

    run = Run(samples[0].rule, samples[0].arguments, {})
    corrections = _corrections(samples[0], sorted(run.first_steps(), key=lambda step: step.place != RESULT))
    for cause, steps, change in islice(corrections, run.repeats()):
        if holds(is_corrected, samples, steps, change):
            yield cause


def _corrections(first: Sample, steps: list[Step]) -> Iterator[Correction]:
    """The likeliest come first."""
    for cause, change in OF_THE_RESULT.items() if steps[0].place == RESULT else ():
        yield cause.format(RESULT, first.name), steps[:1], partial(_with_operand, change, 0, [first.name])
    reductions = [step for step in steps if step.function in (np.sum, np.mean)]
    for group in [*([step] for step in reductions), reductions]:
        quoted = group[0].quote() if len(group) == 1 else "the sums and means"
        yield f"a missing keepdims=True in {quoted}", group, partial(_with_keywords, {"keepdims": True})
        for axis in (0, 1, -1, -2):
            cause = f"the wrong axis in {quoted}: axis={axis} is right"
            yield cause, group, partial(_with_keywords, {"axis": axis})
    for step, (used, needed) in product(steps, CONFUSED + [pair[::-1] for pair in CONFUSED]):
        if step.function is used:
            cause = f"{step.quote()} must use `{needed.__name__}`, not `{used.__name__}`"
            yield cause, [step], partial(lambda function, step, _: step.result(function=function), needed)
    for step in steps:
        yield f"the operands of {step.quote()} are in the wrong order", [step], _with_last_two_swapped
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


def _with_keywords(keywords: dict[str, Any], step: Step, sample: Sample) -> Any:
    positional = dict(zip(["axis"], step.operands[1:], strict=False))
    return step.function(step.operands[0], **{**positional, **step.keywords, **keywords})


def _with_last_two_swapped(step: Step, sample: Sample) -> Any:
    *rest, first, second = step.operands
    return step.result(operands=(*rest, second, first))


def forward_edits(samples: list[Sample], shown: Case) -> Iterator[str]:
    """Mistakes in the chain rule: the rule is the gradient of the forward pass with a path mishandled."""
    runs = {each: Run(each.case.forward, each.case.inputs, {}) for each in samples}
    steps = [step for step in runs[samples[0]].first_steps() if not isinstance(step.place, str)]
    repeats = runs[samples[0]].repeats()
    operands = [(step, at) for step in reversed(steps) for at in range(len(step.operands))]
    paths: list[tuple[str, dict[Sample, float]]] = []  # each one's name, and its shares
    for step, at in operands[: repeats // len(samples)]:
        share = {s: s.slope - _slope(s, {step.place: partial(_held, runs[s], at)}) for s in samples}
        if not holds(lambda s, share: s.agree(s.slope, s.slope - share[s]), samples, share):
            paths.append((step.quote(at), share))

    def is_left_out(sample: Sample, *shares: Mapping[Sample, float]) -> bool:
        return sample.gives(sample.slope - sum(each[sample] for each in shares))

    def is_skipped(sample: Sample, last: Step, first: Step, at: int) -> bool:
        return sample.gives(_slope(sample, {last.place: partial(_skipped, runs[sample], first.place, at)}))

    for path, share in paths:
        if holds(is_left_out, samples, share):
            yield f"a term is missing: {path} is treated as a constant, so its path is left out"
    for path, share in paths:
        for factor in wrong_factors(samples, share, shown):
            yield f"in the term that comes from {path}: {factor}"
    for last, (first, at) in islice(product(steps, operands), repeats):
        if holds(is_skipped, samples, last, first, at):
            further = "" if first is last else f", and on up to {last.quote()}"
            yield f"a step of the chain rule is missing: the derivative for {first.quote(at)}{further}"
    for (path, share), (other, other_share) in combinations(paths, 2):
        if holds(is_left_out, samples, share, other_share):
            yield f"two terms are missing: {path} and {other} are treated as constants"


def _slope(sample: Sample, edits: Mapping[Place, Edit]) -> float:
    """The central difference of the forward pass, with `edits`."""
    case, sides = sample.case, []
    for h in (STEP, -STEP):
        moved = case.moved_to(case.step(sample.direction, h))
        sides.append(case.weighted_sum(Run(case.forward, moved.inputs, edits).result.ravel()))
    return (sides[0] - sides[1]) / (2 * STEP)


def _unmoved(original: Run, run: Run, place: Place) -> Step:
    """The latest step at this place, as it was before the input moved."""
    return original.steps[place][len(run.steps[place]) - 1]


def _held(original: Run, position: int, step: Step, run: Run) -> Any:
    return step.result_with(position, _unmoved(original, run, step.place).operands[position])


def _skipped(original: Run, source: Place, position: int, step: Step, run: Run) -> Any:
    """The result of a step whose derivative with respect to an operand at `source` is taken to be 1."""
    move = run.steps[source][-1].operands[position] - _unmoved(original, run, source).operands[position]
    return _unmoved(original, run, step.place).result() + move


def wrong_factors(samples: list[Sample], shares: Mapping[Sample, float], shown: Case) -> Iterator[str]:
    """The factor on these `shares` of the slopes that fits every sample, as it is in the `shown` case."""

    def fits(sample: Sample, factor: float) -> bool:
        return sample.gives(sample.slope + (factor - 1) * shares[sample])

    first = samples[0]
    if not shares[first]:
        return
    if holds(fits, samples, -1):
        yield "the sign is flipped"
    ratio = 1 + (first.along(first.actual) - first.slope) / shares[first]
    sign, prefix = (-1, "the sign is flipped, and it is ") if ratio < 0 else (1, "")
    for key, (value, mistake) in _factors(shown, first.name).items():
        if holds(lambda s, key: fits(s, sign * _factors(s.case, s.name)[key][0]), samples, key):
            yield f"{prefix}{_times(value)}, and {mistake}?"
    if abs(ratio) > 1e-6 and holds(fits, samples, ratio):
        yield f"{prefix}{_times(abs(ratio))}: a missing or wrong constant"


def _times(ratio: float) -> str:
    way = "large" if ratio > 1 else "small"
    if abs(ratio - 1) < 0.05:
        return f"{100 * abs(ratio - 1):.2g}% too {way}"
    return f"{max(ratio, 1 / ratio):.4g} times too {way}"


def _factors(case: Case, name: str) -> dict[Hashable, tuple[float, str]]:
    """Each factor with the mistake that makes it, under a key that means the same in every case."""
    terms: dict[Hashable, tuple[str, float]] = {}
    for option, value in numeric_options(case.op).items():
        forms = {option: value, f"{option}²": value**2, f"(1 − {option})": 1 - value}
        terms |= {symbol: (symbol, each) for symbol, each in forms.items()}
    sizes = _sizes(case, name)
    terms |= sizes | {(key, "√"): (f"√{symbol}", math.sqrt(size)) for key, (symbol, size) in sizes.items()}
    factors: dict[Hashable, tuple[float, str]] = {}
    for key, (symbol, value) in terms.items():
        if value > 0:
            known = f"{symbol} = {value:.4g}"
            factors[key, 1] = value, f"{known}: a missing 1/{symbol}"
            factors[key, -1] = 1 / value, f"{known}: an extra 1/{symbol}, or a missing factor {symbol}"
    for key, (n, size) in sizes.items():
        if size > 1:
            factors[key, "n − 1"] = size / (size - 1), f"{n} = {size}: a division by {n} − 1 in place of {n}"
            factors[key, "n"] = (size - 1) / size, f"{n} = {size}: a division by {n} in place of {n} − 1"
    return factors


def _sizes(case: Case, name: str) -> dict[Hashable, tuple[str, int]]:
    """The counts that a rule might have to divide by, under the signature's names if it has any."""
    shapes, named = [each.shape for each in case.inputs.values()], {}
    if case.op and case.op.signature != "elementwise":
        with suppress(ShapeError):  # its infer_shape may take more than its signature shows
            named = match_signature(case.op.signature, shapes)[1]
    sizes: dict[Hashable, tuple[str, int]] = {n: (n, size) for n, size in named.items() if n.isidentifier()}
    inputs, outputs = case.inputs[name].size, case.upstream.size
    others: dict[Hashable, int] = dict(enumerate([inputs, inputs // outputs, outputs // inputs, outputs]))
    for position, shape in enumerate(shapes):
        others |= {(position, axis): shape[axis] for axis in range(-len(shape), len(shape))}
    symbol = "N" if "n" in named else "n"
    return sizes | {key: (symbol, size) for key, size in others.items()}
