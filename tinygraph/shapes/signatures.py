"""Signatures such as "(n,k),(k)->(n)", which say what shapes an op takes and gives."""

import ast
import operator
import re
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from .fitting import Shape, ShapeError, bind_sizes
from .sizes import NamedSize, evaluate, names_in

LEADING_AXES = "..."
_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
}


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
    """Read "(n,k),(k)" as the Python lists [n,k],[k]. Only the outer brackets change."""
    lists = _square_outer_brackets(text)
    shapes = ast.parse(f"[{lists}]", mode="eval").body
    assert isinstance(shapes, ast.List)
    if not shapes.elts:
        raise ValueError(text)
    return tuple(map(_shape, shapes.elts))


def _square_outer_brackets(text: str) -> str:
    characters, depth = [], 0
    for character in text:
        depth -= character == ")"
        characters.append(character if depth else {"(": "[", ")": "]"}.get(character, character))
        depth += character == "("
    # A prefix lets a size have a name that Python reserves, as in "(n,in)".
    return re.sub(r"\b(?=[^\W\d])", "_", "".join(characters))


def _shape(tree: ast.expr) -> Shape:
    match tree:
        case ast.List([ast.Constant(value), *sizes]) if value is ...:
            return (LEADING_AXES, *map(_size, sizes))
        case ast.List(sizes):
            return tuple(map(_size, sizes))
    raise ValueError(tree)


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
        if len(form.inputs) == len(shapes) and (sizes := _bind(form, shapes)) is not None:
            return form, sizes
    raise ShapeError(f"they must fit {signature}")


def _bind(form: Form, shapes: Sequence[Shape]) -> dict[str, Any] | None:
    pairs, leading = [], set()
    for pattern, shape in zip(form.inputs, shapes, strict=True):
        if pattern[:1] == (LEADING_AXES,):
            count = max(0, len(shape) - len(pattern) + 1)
            leading.add(shape[:count])
            pattern, shape = pattern[1:], shape[count:]
        pairs.append(("", pattern, shape))
    try:
        sizes = bind_sizes(pairs)
    except ShapeError:
        return None
    if leading:
        sizes[LEADING_AXES] = leading.pop()
    return None if leading else sizes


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
        raise ShapeError(
            f"no input in {signature!r} gives the output's sizes; override infer_shape"
        ) from None
    return tuple(result)
