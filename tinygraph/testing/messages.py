"""A failure in words: the method, the input, what was expected, the likely cause, and how to reproduce it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .. import ops
from ..common.arrays import is_sparse
from ..shapes import format_shape
from .case import Case, Direction, Failure, name_of
from .differences import Derivative, derivative

SHOWN = 12  # elements of an array in a message
PASTED = 200  # elements in a line to paste

Fields = list[tuple[str, str]]  # each line's label and text


class GradientError(AssertionError):
    """A rule is wrong, or the checker couldn't tell that it is right."""


def gradient_error(failure: Failure, subject: str, reproduce: str, cause: str) -> GradientError:
    case = failure.case
    given = [f"{name} = {_show(value)}" for name, value in case.inputs.items()]
    rows = [("options", _keywords(case.op.options if case.op else {}))]
    rows += [("input", each) for each in [*given[:4], ", ".join(given[4:])]]
    if failure.name and (case.op or (case.upstream != 1).any()):
        rows.append(("upstream", f"grad = {_show(case.upstream)}"))
    if failure.name and failure.direction:
        rows += _against_differences(case, failure.name, failure.direction)
    if failure.expected is not None:
        rows += _against_reference(case, failure.expected)
    rows += [("likely cause", cause), ("reproduce", reproduce)]
    lines = [f"  {label + ':':<14}{text}" for label, text in rows if text]
    return GradientError("\n".join([f"{subject} {failure.problem}", *lines]))


def source_name(thing: Any, otherwise: str) -> str:
    """A class or a function as the caller would write it."""
    name = getattr(thing, "__name__", "")
    if getattr(ops, name, None) is thing:
        return f"tg.{name}"
    return name if name.isidentifier() else otherwise


def check_op_call(op: type[ops.Op], options: Mapping[str, Any], reference: Any, **settings: object) -> str:
    if reference:
        name = source_name(reference, "reference")
        settings["reference"] = f"solution.{name}" if name == op.__name__ else name
    arguments = [source_name(op, "op"), _keywords(options), *(f"{k}={v}" for k, v in settings.items())]
    return f"check_op({', '.join(filter(None, arguments))})"


def point_of(case: Case) -> dict[str, Any]:
    """The `at` of check_op for this case, as lists. It is empty unless they can be pasted."""
    arrays = {**case.inputs, "grad": case.upstream}
    is_short = not any(map(is_sparse, arrays.values())) and sum(map(np.size, arrays.values())) <= PASTED
    if not (is_short and all(np.isfinite(each).all() for each in arrays.values())):
        return {}
    point: dict[str, Any] = {}
    for label, array in arrays.items():
        if label == name_of(label):
            point[label] = array.tolist()
        else:
            point.setdefault(name_of(label), []).append(array.tolist())
    return point


def _keywords(options: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={_literal(value)}" for name, value in options.items())


def _literal(value: Any) -> str:
    if isinstance(value, float) and not np.isfinite(value):
        return f"float('{value}')"
    if isinstance(value, np.ndarray):
        return f"np.array({value.tolist()})"
    return source_name(value, repr(value)) if callable(value) else " ".join(repr(value).split())


def _against_differences(case: Case, name: str, direction: Direction) -> Fields:
    """All of a small gradient, or else the derivative along the direction that fails."""
    span, shape, gradient = case.spans[name], case.inputs[name].shape, case.gradient_at(case.x)
    is_one = direction.where.size == 1
    if is_one and case.inputs[name].size <= SHOWN and name not in case.tangents:
        derivatives = [derivative(case, Direction.of(index)) for index in range(span.start, span.stop)]
        if not any(each.is_kink or np.isinf(each.error) for each in derivatives):
            measured = _show(np.reshape([_ends(each) for each in derivatives], shape))
            return [("expected", f"{measured}  (measured)"), ("actual", _show(gradient[span].reshape(shape)))]
    elements = ", ".join(_element(case, index) for index in direction.where[:6])
    if is_one:
        place = "at", f"{elements} = {_show(case.x[direction.where[0]])}"
        direction = Direction.of(*direction.where)
    else:
        place = "along", f"{elements}{', …' if direction.where.size > 6 else ''}, moved together"
    first, *second = map(_show, _ends(derivative(case, direction)))
    measured = f"from {first} to {second[0]}" if second else first
    return [place, ("expected", f"{measured}  (measured)"), ("actual", _show(direction.dot(gradient)))]


def _against_reference(case: Case, expected: Any) -> Fields:
    actual, rows = case.out.reshape(case.upstream.shape), []
    if expected.size > SHOWN and expected.shape == actual.shape:
        worst = np.unravel_index(np.argmax(abs(actual - expected)), actual.shape)
        rows = [("at", f"out[{', '.join(map(str, worst))}]")]
        expected = expected[worst]
        actual = actual[worst]
    return [*rows, ("expected", f"{_show(expected)}  (the reference)"), ("actual", _show(actual))]


def _element(case: Case, index: int) -> str:
    name = case.owner(index)
    position = np.unravel_index(index - case.spans[name].start, case.inputs[name].shape)
    return name + (f"[{', '.join(map(str, position))}]" if position else "")


def _ends(measured: Derivative) -> list[float]:
    """The derivative or, at a kink, that of each side. Within its error of 0, it is 0."""
    ends = [measured.low, measured.high] if measured.is_kink else [(measured.low + measured.high) / 2]
    return [end if abs(end) > measured.error else 0 for end in ends]


def _show(value: Any) -> str:
    if is_sparse(value) or np.size(value) > SHOWN:
        return f"an array of shape {format_shape(value.shape)}"
    return f"[{', '.join(map(_show, value))}]" if np.ndim(value) else f"{value + 0.0:.7g}"
