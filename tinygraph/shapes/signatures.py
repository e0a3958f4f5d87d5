"""Signatures such as "(n,k),(k)->(n)", which say what shapes an op takes and gives."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

from .fitting import Shape, ShapeError, bind_sizes
from .sizes import NamedSize, as_size, evaluate, names_in

LEADING_AXES = "..."


class Form(NamedTuple):
    """One alternative of a signature. A shape may start with LEADING_AXES, which is any number of axes."""

    inputs: tuple[Shape, ...]
    output: Shape


@cache
def parse_signature(signature: str) -> tuple[Form, ...]:
    """Read a signature such as "(n,k),(k)->(n) | (n),(k)->(n-k+1)"."""
    forms = []
    for text in "".join(signature.split()).split("|"):
        try:
            inputs, output = text.split("->")
            (output_shape,) = _parse_shapes(output)
            forms.append(Form(_parse_shapes(inputs), output_shape))
        except (ValueError, SyntaxError, TypeError, ZeroDivisionError):
            raise ShapeError(
                f'its signature {signature!r} is neither "elementwise" nor like "(n),(m)->(n,m)"'
            ) from None
    return tuple(forms)


def _parse_shapes(text: str) -> tuple[Shape, ...]:
    """Read "(n,k),(k)" as Python does, which takes (k) for k. Its names bring their own arithmetic."""
    if not re.fullmatch(r"\([-+*/\w(),]*\),?", text.replace(f"({LEADING_AXES}", "(")):
        raise ValueError(text)
    code = re.sub(r"[^\W\d]\w*|\.\.\.", r"size('\g<0>')", text)
    shapes = eval(f"[{code}]", {"size": NamedSize})
    return tuple(tuple(map(as_size, each if type(each) is tuple else [each])) for each in shapes)


def match_signature(signature: str, shapes: Sequence[Shape]) -> tuple[Form, dict[str, Any]]:
    """The first alternative that the input shapes fit, and the value of each of its names."""
    for form in parse_signature(signature):
        if len(form.inputs) == len(shapes):
            with suppress(ShapeError):
                return form, _bind(form, shapes)
    raise ShapeError(f"they must fit {signature}")


def _bind(form: Form, shapes: Sequence[Shape]) -> dict[str, Any]:
    declared, leading = [], dict[str, Shape]()
    for pattern, shape in zip(form.inputs, shapes, strict=True):
        if pattern[:1] == (LEADING_AXES,):
            axes = leading.setdefault(LEADING_AXES, shape[: max(0, len(shape) - len(pattern) + 1)])
            if shape[: len(axes)] != axes:
                raise ShapeError("their leading axes differ")
            pattern, shape = pattern[1:], shape[len(axes) :]
        declared.append(("", pattern, shape))
    return bind_sizes(declared) | leading


def output_shape(signature: str, shapes: Sequence[Shape], op: object) -> Shape:
    """The output's shape. A name that no input gives may be an option of the `op`."""
    form, sizes = match_signature(signature, shapes)
    names = [name for size in form.output for name in names_in(size)]
    options = {name: getattr(op, name) for name in names if hasattr(op, name)}
    sizes = {name: value for name, value in options.items() if not callable(value)} | sizes
    result: list[Any] = []
    try:
        for size in form.output:
            result += sizes[size] if size == LEADING_AXES else [evaluate(size, sizes)]
    except KeyError:
        raise ShapeError(f"{signature!r} leaves an output size unknown; override infer_shape") from None
    return tuple(result)
