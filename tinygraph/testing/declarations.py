"""What the checker reads from an op's class: its rules, its options, and the constants in its code."""

import difflib
import dis
import inspect
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import pairwise
from numbers import Real
from types import CodeType
from typing import Any

import numpy as np

from ..common.arrays import FLOAT, INTEGER
from ..ops import Op
from ..shapes.domains import Indices
from .messages import GradientError


def check_declarations(op: type[Op], required: list[str], options: Mapping[str, Any]) -> None:
    """Raise GradientError for a malformed domain, or a missing forward pass, rule or reference's option."""
    title, names = op.__name__, op.input_names
    if not names:
        raise GradientError(f"{title} needs a forward method that names its inputs: forward(self, x)")
    for name, domain in op.domain.items():
        if name not in names or not _is_domain(domain):
            raise GradientError(
                f"{title}.domain has {name!r}: {domain!r}, but it must give (low, high), tg.Indices "
                f"or a function for some of the inputs {', '.join(names)}"
            )
    floats = [name for name in names if input_type(op, name) == FLOAT]
    missing = [f"backward_{name}" for name in floats if not has_rule(op, name)]
    rules = [f"backward_{name}" for name in names]
    known = set(rules).union(*(code.co_names for code in _code(op)))  # a method that is called is a helper
    others = [
        each for each in dir(op) if each not in known and each[0] != "_" and callable(getattr(op, each))
    ]
    for rule in missing:
        for stray in difflib.get_close_matches(rule, others, 1, 0.7):
            raise GradientError(
                f"{title}.{stray} is never called: a rule is named after an input of forward. "
                f"Did you mean {rule}?"
            )
    for name in required:
        if name not in floats:
            raise GradientError(
                f"{title}.backward_{name} is required, but {name!r} is not among its differentiable inputs: "
                f"{', '.join(floats)}"
            )
        if not has_rule(op, name):
            raise GradientError(f"{title}.backward_{name} is missing, and it is required")
    if floats and len(missing) == len(floats):
        raise GradientError(f"{title} has no rule to check: write {' and '.join(missing)}")
    for name, default in options.items():
        if not hasattr(op, name):
            raise GradientError(
                f"{title} lacks the reference's option `{name}`: give the class `{name} = {default!r}`"
            )


def _is_domain(domain: Any) -> bool:
    if isinstance(domain, Indices) or callable(domain):
        return True
    with suppress(TypeError, ValueError):
        return len(domain) == 2 and bool(domain[0] <= domain[1])
    return False


def input_type(op: type[Op] | Op, name: str) -> np.dtype[Any]:
    return INTEGER if isinstance(op.domain.get(name), Indices) else FLOAT


def has_rule(op: type[Op], name: str) -> bool:
    """Whether a graph would ever call a rule for this input."""
    return hasattr(op, f"backward_{name}") and input_type(op, name) == FLOAT


def has_default_shapes(op: type[Op]) -> bool:
    """Whether it is elementwise, with broadcasting."""
    return op.signature == "elementwise" and op.infer_shape is Op.infer_shape


def default_options(op: type[Op]) -> dict[str, Any]:
    """Its class attributes that hold plain values. A name in capitals is a constant, and _name is private."""
    values = {name: getattr(op, name) for name in op.option_names() if not name.isupper() or len(name) == 1}
    return {name: x for name, x in values.items() if isinstance(x, Real | str | tuple | slice | None)}


def numeric_options(op: Op | None) -> dict[str, Any]:
    """The values of a node's options that are quantities."""
    values = {name: getattr(op, name) for name in default_options(type(op))} if op else {}
    return {name: x for name, x in values.items() if type(x) in (int, float) and name not in ("axis", "dim")}


def numbers_in(op: type[Op], options: Mapping[str, Any]) -> list[float]:
    """The numbers in its code and options, without signs. Kinks and special cases are likely to be there."""
    parts = _walk([*_own_members(op), *options.values()])
    numbers = {abs(float(part)) for part in parts if isinstance(part, Real)}
    return sorted(number for number in numbers | {0.0, 1.0} if np.isfinite(number))


def words_for(op: type[Op], option: str) -> list[str]:
    """The words that its code compares an option with, as in `self.reduction == "sum"`."""
    pairs = (pair for code in _code(op) for pair in pairwise(dis.get_instructions(code)))
    constants = [then.argval for load, then in pairs if load.argval == option and then.opname == "LOAD_CONST"]
    return [word for word in _walk(constants) if isinstance(word, str)]


def _code(op: type[Op]) -> list[CodeType]:
    return [part for part in _walk(_own_members(op)) if isinstance(part, CodeType)]


def _own_members(op: type[Op]) -> list[Any]:
    classes = [cls for cls in reversed(op.__mro__) if cls not in Op.__mro__]
    members = {name: x for cls in classes for name, x in vars(cls).items() if not name.startswith("__")}
    return list(members.values())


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
