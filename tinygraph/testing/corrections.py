"""Slips in the rule's own code: a search for one small edit that makes it right on every sample."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice, product
from typing import Any

import numpy as np

from ..shapes import unbroadcast
from .declarations import numeric_options
from .samples import Sample, holds
from .steps import RESULT, Edit, Place, Step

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


def correction_cause(samples: list[Sample]) -> str:
    """The first sample is one where the rule is wrong."""

    def is_corrected(sample: Sample, steps: list[Step], change: Change) -> bool:
        edits: dict[Place, Edit] = {each.place: lambda step, _: change(step, sample) for each in steps}
        return sample.is_right(sample.run(edits).result)

    run = samples[0].run({})
    corrections = _corrections(samples[0], sorted(run.first_steps(), key=lambda step: step.place != RESULT))
    for cause, steps, change in islice(corrections, run.repeats()):
        if holds(is_corrected, samples, steps, change):
            return cause
    return ""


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
