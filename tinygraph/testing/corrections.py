"""Slips in the rule's own code: a search for one small edit that makes it right on every sample."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice, product
from typing import Any

import numpy as np

from ..shapes import unbroadcast
from .inspection import numeric_options
from .samples import Sample, holds
from .steps import RESULT, Run, Step

Correction = tuple[
    str, list[Step], Callable[[Sample, Step, Run], Any]
]  # the cause, and where and how to edit

# In each cause, {0} is what is edited and {1} is another argument or an option.
OF_THE_RESULT: dict[str, Callable[..., Any]] = {
    "this is the transpose": lambda a, x: a.T,
    "{1} was broadcast, so sum over those axes: tg.unbroadcast(..., {1}.shape)": lambda a, x: unbroadcast(
        a, x.shape
    ),
    "the numbers are right, but a reshape or a keepdims is missing": lambda a, x: a.reshape(x.shape),
    "the result must be broadcast over all of {1}": lambda a, x: np.broadcast_to(a, x.shape),
    "the padding is not cut off the result": lambda a, x: a[tuple(map(_middle, a.shape, x.shape))],
}
OF_AN_OPERAND: dict[str, Callable[..., Any]] = {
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
    "only the sign of {0} is needed": np.sign,
    "the rule assumes that {0} is symmetric": lambda a: (a + a.mT) / 2,
}
WITH_ANOTHER: dict[str, Callable[..., Any]] = {
    "the rule uses {0} where it needs `{1}`": lambda a, other: other,
    "a factor `{1}` is missing from {0}": np.multiply,
    "{0} has an extra factor `{1}`, or lacks a 1/{1}": np.divide,
    "a term `{1}` is missing from {0}": np.add,
}
CONFUSED = [
    (np.add, np.subtract), (np.multiply, np.divide), (np.multiply, np.matmul), (np.sum, np.mean),
    (np.sin, np.cos), (np.convolve, np.correlate),
]  # fmt: skip


def correction_cause(samples: list[Sample]) -> str:
    """The first sample is one where the rule is wrong."""

    def is_corrected(sample: Sample, steps: list[Step], edit: Callable[..., Any]) -> bool:
        return sample.is_right(sample.run({step.place: partial(edit, sample) for step in steps}).result)

    first, run = samples[0], samples[0].run({})
    steps = sorted(run.first_steps(), key=lambda step: step.place != RESULT)
    corrections = chain(_of_result(first, steps), _of_calls(steps), _of_operands(first, steps))
    found = (
        cause for cause, *how in islice(corrections, run.repeats()) if holds(is_corrected, samples, *how)
    )
    return next(found, "")


def _of_result(first: Sample, steps: list[Step]) -> Iterator[Correction]:
    results = [step for step in steps if step.place == RESULT]
    for cause, change in OF_THE_RESULT.items():
        yield cause.format(RESULT, first.name), results, partial(_operand, change, 0, [first.name])


def _of_calls(steps: list[Step]) -> Iterator[Correction]:
    reductions = [step for step in steps if step.function in (np.sum, np.mean)]
    for group in [*([step] for step in reductions), reductions]:
        quoted = group[0].quote() if len(group) == 1 else "the sums and means"
        yield f"a missing keepdims=True in {quoted}", group, partial(_reduction, {"keepdims": True})
        for axis, keepdims in product((0, 1, -1, -2), (False, True)):
            settings = {"axis": axis, "keepdims": keepdims}
            right = f"axis={axis}, keepdims=True" if keepdims else f"axis={axis}"
            yield f"the wrong axis in {quoted}: {right} is right", group, partial(_reduction, settings)
    for step in steps:
        for used, needed in CONFUSED + [pair[::-1] for pair in CONFUSED]:
            if step.function is used:
                cause = f"{step.quote()} must use `{needed.__name__}`, not `{used.__name__}`"
                yield cause, [step], partial(_calling, needed)
        yield f"the operands of {step.quote()} are in the wrong order", [step], _swapped
        for at in range(len(step.operands)):
            yield f"one step too many: only {step.quote(at)} is needed", [step], partial(_dropped, at)


def _of_operands(first: Sample, steps: list[Step]) -> Iterator[Correction]:
    operands = [(step, at, step.quote(at)) for step in steps for at in range(len(step.operands))]
    for (cause, change), (step, at, quoted) in product(OF_AN_OPERAND.items(), operands):
        yield cause.format(quoted), [step], partial(_operand, change, at, [])
    others = [*first.arguments, *numeric_options(first.case.op)]
    for (cause, change), other, (step, at, quoted) in product(WITH_ANOTHER.items(), others, operands):
        yield cause.format(quoted, other), [step], partial(_operand, change, at, [other])


def _operand(change: Any, at: int, others: list[str], sample: Sample, step: Step, run: Run) -> Any:
    known = numeric_options(sample.case.op) | sample.arguments
    return step.result_with(at, change(step.operands[at], *(known[name] for name in others)))


def _reduction(settings: dict[str, Any], sample: Sample, step: Step, run: Run) -> Any:
    positional = dict(zip(["axis"], step.operands[1:], strict=False))
    return step.function(step.operands[0], **{**positional, **step.keywords, **settings})


def _calling(function: Any, sample: Sample, step: Step, run: Run) -> Any:
    return step.result(function=function)


def _swapped(sample: Sample, step: Step, run: Run) -> Any:
    *rest, first, second = step.operands
    return step.result(operands=(*rest, second, first))


def _dropped(at: int, sample: Sample, step: Step, run: Run) -> Any:
    return step.operands[at]


def _middle(length: int, wanted: int) -> slice:
    return slice((length - wanted) // 2, (length + wanted) // 2)
