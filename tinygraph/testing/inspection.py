"""What the checker reads from an op's class: its options, and the constants in its code."""

import dis
import inspect
from collections.abc import Iterator, Mapping
from itertools import pairwise
from numbers import Real
from types import CodeType
from typing import Any

import numpy as np

from ..ops import Op


def has_default_shapes(op: type[Op]) -> bool:
    """Whether it is elementwise, with broadcasting."""
    return op.signature == "elementwise" and op.infer_shape is Op.infer_shape


def default_options(op: type[Op]) -> dict[str, Any]:
    """Its class attributes that hold plain values. A name in capitals is a constant, and _name is private."""
    return {
        name: value
        for name, value in _own_members(op).items()
        if isinstance(value, Real | str | tuple | slice | None)
        and not (hasattr(Op, name) or name.startswith("_") or (name.isupper() and len(name) > 1))
    }


def numeric_options(op: Op | None) -> dict[str, Any]:
    """The values of a node's options that are quantities."""
    values = {name: getattr(op, name) for name in default_options(type(op))} if op else {}
    return {name: x for name, x in values.items() if type(x) in (int, float) and name not in ("axis", "dim")}


def numbers_in(op: type[Op], options: Mapping[str, Any]) -> list[float]:
    """The numbers in its code and options, without signs. Kinks and special cases are likely to be there."""
    parts = _walk([*_own_members(op).values(), *options.values()])
    numbers = {abs(float(part)) for part in parts if isinstance(part, Real)}
    return sorted(number for number in numbers | {0.0, 1.0} if np.isfinite(number))


def words_for(op: type[Op], option: str) -> list[str]:
    """The words that its code compares an option with, as in `self.reduction == "sum"`."""
    pairs = (pair for code in _code(op) for pair in pairwise(dis.get_instructions(code)))
    constants = [then.argval for load, then in pairs if load.argval == option and then.opname == "LOAD_CONST"]
    return [word for word in _walk(constants) if isinstance(word, str)]


def names_used(op: type[Op]) -> set[str]:
    """The attributes and global names that its code uses."""
    return {name for code in _code(op) for name in code.co_names}


def _code(op: type[Op]) -> list[CodeType]:
    return [part for part in _walk(list(_own_members(op).values())) if isinstance(part, CodeType)]


def _own_members(op: type[Op]) -> dict[str, Any]:
    classes = [cls for cls in reversed(op.__mro__) if cls not in Op.__mro__]
    return {name: value for cls in classes for name, value in vars(cls).items() if not name.startswith("__")}


def _walk(thing: Any, depth: int = 7) -> Iterator[Any]:
    """`thing`, and all that is inside it or that its code uses. A library's functions are left out."""
    yield thing
    if not depth:
        return
    parts: Any = ()
    if isinstance(thing, tuple | list):
        parts = thing[:100]
    elif isinstance(thing, staticmethod | classmethod):
        parts = [thing.__func__]
    elif isinstance(thing, CodeType):
        parts = thing.co_consts
    elif inspect.isfunction(thing):
        used, home = inspect.getclosurevars(thing), thing.__globals__
        local = [each for each in used.globals.values() if getattr(each, "__globals__", home) is home]
        parts = [thing.__code__, thing.__defaults__, *used.nonlocals.values(), *local]
    for part in parts:
        yield from _walk(part, depth - 1)
