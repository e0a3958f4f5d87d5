"""Signatures such as "(n,k),(k)->(n)", which say what shapes an op takes and gives."""

import ast
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from operator import add, floordiv, mul, sub
from typing import Any, NamedTuple

from .fitting import Shape, ShapeError, bind_sizes
from .sizes import NamedSize, evaluate, names_in

LEADING_AXES = "..."
_OPERATORS = {ast.Add: add, ast.Sub: sub, ast.Mult: mul, ast.FloorDiv: floordiv}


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
        except (ValueError, SyntaxError, ZeroDivisionError):
            raise ShapeError(
                f'its signature {signature!r} is neither "elementwise" nor like "(n),(m)->(n,m)"'
            ) from None
    return tuple(forms)


def _parse_shapes(text: str) -> tuple[Shape, ...]:
    """Read "(n,k),(k)" as Python does, which takes (k) for k."""
    code = re.sub(r"\b(?=[^\W\d])", "_", text)  # a prefix lets a size have a reserved name, as in "(n,in)"
    shapes = ast.parse(f"[{code}]", mode="eval").body
    if not (re.fullmatch(r"\(.*\),?", text) and isinstance(shapes, ast.List)):
        raise ValueError(text)
    return tuple(map(_shape, shapes.elts))


def _shape(tree: ast.expr) -> Shape:
    sizes = tree.elts if isinstance(tree, ast.Tuple) else [tree]
    if sizes and ast.unparse(sizes[0]) == LEADING_AXES:
        return (LEADING_AXES, *map(_size, sizes[1:]))
    return tuple(map(_size, sizes))


def _size(tree: ast.expr) -> Any:
    match tree:
        case ast.Name(name):
            return NamedSize(name.removeprefix("_"))
        case ast.Constant(int(number)):
            return number
        case ast.BinOp(left, operation, right) if type(operation) in _OPERATORS:
            return _OPERATORS[type(operation)](_size(left), _size(right))
    raise ValueError(tree)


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
            result += sizes[size] if size is LEADING_AXES else [evaluate(size, sizes)]
    except KeyError:
        raise ShapeError(f"{signature!r} leaves an output size unknown; override infer_shape") from None
    return tuple(result)
