"""Calls a forward pass or a rule, and checks all but the numbers: the shape, and no side effects."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..common.arrays import FLOAT, Array, as_numbers, read_only
from ..shapes import format_shape
from .case import Case, Direction

HAS_STATE = "it draws random numbers, or keeps something between calls; use nothing but the arguments"
IN_PLACE = "an in-place step such as `x *= 2` or `x[i] = 0`; make a new array instead"
WRONG_SIGNATURE = "the op's `signature` or `infer_shape` doesn't describe it; the default is elementwise"


@dataclass
class Failure(Exception):
    """Something wrong with the rule for the input `name`, or with the forward pass if there is no name."""

    case: Case
    name: str | None
    problem: str
    cause: str = ""
    direction: Direction | None = None  # where the numbers differ
    expected: Array | None = None  # the output of a reference


class Inconclusive(Exception):
    """A point that says nothing about the rules, and why."""


def call_forward(case: Case) -> Array:
    """The output. Raises a Failure, or Inconclusive if the forward pass refuses the point."""
    try:
        return _call(case, None, case.forward, case.arguments(case.x.copy()), case.upstream.shape)
    except Failure:
        raise
    except Exception as error:
        raise Inconclusive(f"the forward pass raises {describe(error)}") from error


def call_rules(case: Case, out: Array) -> tuple[Array, dict[str, str]]:
    """The gradient, laid out like `x`. A rule that raises gives NaN, and its error is returned by name."""
    gradient, errors = np.full(case.x.size, np.nan), {}
    for name, rule in case.rules.items():
        arguments = [read_only(case.upstream.copy()), read_only(out.copy()), *case.arguments(case.x.copy())]
        case.output_at(case.x)  # as in a graph, the forward pass comes first
        try:
            gradient[case.spans[name]] = _call(case, name, rule, arguments, case.inputs[name].shape).ravel()
        except Failure:
            raise
        except Exception as error:
            errors[name] = describe(error)
    return gradient, errors


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())}"[:300]


def _call(
    case: Case, name: str | None, method: Callable[..., Any], arguments: list[Any], shape: tuple[int, ...]
) -> Array:
    # Being read-only doesn't stop np.add.at. Small arrays are enough to see that.
    small = [each for each in arguments if isinstance(each, np.ndarray) and each.size < 10**6]
    before = [each.tobytes() for each in small]
    try:
        returned = method(*arguments)
    except ValueError as error:
        if "read-only" in str(error):
            raise Failure(case, name, "changes its arguments", IN_PLACE) from None
        raise
    if [each.tobytes() for each in small] != before:
        raise Failure(case, name, "changes its arguments", IN_PLACE)
    if returned is None:
        raise Failure(case, name, "returns None", "a missing `return`")
    try:
        result = as_numbers(returned, "the result").astype(FLOAT)
    except ValueError as error:
        raise Failure(case, name, "does not return an array of real numbers", str(error)) from None
    if result.shape != shape:
        problem = f"returns shape {format_shape(result.shape)} but must return {format_shape(shape)}"
        raise Failure(case, name, problem, "" if name else WRONG_SIGNATURE)
    case.output_at(case.ordinary())  # another run in between, as when threads share a graph
    if not (_same(result, returned) and _same(result, method(*arguments))):
        raise Failure(case, name, "is not repeatable: the same arguments gave two answers", HAS_STATE)
    return result


def _same(first: Array, second: Array) -> bool:
    return np.array_equal(first, second) or np.allclose(first, second, rtol=1e-13, atol=0, equal_nan=True)
