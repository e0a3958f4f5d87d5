"""What the checker reads from an op's class: its rules, its options, and the constants in its code."""

import difflib
import dis
import inspect
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import pairwise
from numbers import Integral, Real
from types import CodeType
from typing import Any

import numpy as np

from ..common.arrays import FLOAT, INTEGER
from ..ops import Op
from ..shapes import Indices

RESERVED = {"seed", "examples", "at", "reference", "require"}  # the keywords of check_op
PERMUTATIONS = [(1, 0), (1, 2, 0), (0, 2, 1), (2, 0, 1), (0, 2, 3, 1)]


def problems(op: type[Op], required: list[str], options: Mapping[str, Any]) -> Iterator[str]:
    """A malformed domain, or a missing forward pass, `required` rule or one of a reference's `options`."""
    title, names = op.__name__, op.input_names
    if not names:
        yield f"{title} needs a forward method that names its inputs: forward(self, x)"
    for name, domain in op.domain.items():
        if name not in names or not _is_domain(domain):
            forms = f"(low, high), tg.Indices or a function for some of the inputs {', '.join(names)}"
            yield f"{title}.domain has {name!r}: {domain!r}, but it must give {forms}"
    floats = [name for name in names if input_type(op, name) == FLOAT]
    missing = [f"backward_{name}" for name in floats if not has_rule(op, name)]
    # A method that is called is a helper.
    used = {f"backward_{name}" for name in names}.union(*(code.co_names for code in _parts(op, CodeType)))
    unused = [each for each in dir(op) if each not in used and each[0] != "_" and callable(getattr(op, each))]
    for rule in missing:
        for stray in difflib.get_close_matches(rule, unused, 1, 0.7):
            advice = f"a rule is named after an input of forward. Did you mean {rule}?"
            yield f"{title}.{stray} is never called: {advice}"
    for name in required:
        if name not in floats:
            reason = f"{name!r} is not among its differentiable inputs: {', '.join(floats)}"
            yield f"{title}.backward_{name} is required, but {reason}"
        elif not has_rule(op, name):
            yield f"{title}.backward_{name} is missing, and it is required"
    if floats and len(missing) == len(floats):
        yield f"{title} has no rule to check: write {' and '.join(missing)}"
    for name, default in options.items():
        if not hasattr(op, name):
            yield f"{title} lacks the reference's option `{name}`: give the class `{name} = {default!r}`"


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
    numbers = {abs(float(part)) for part in _parts(op, Real, *options.values())}
    return sorted(number for number in numbers | {0.0, 1.0} if np.isfinite(number))


def _parts(op: type[Op], kind: type, *others: Any) -> list[Any]:
    """All of one kind that is in the op's own members or in the `others`, or that their code uses."""
    classes = [cls for cls in reversed(op.__mro__) if cls not in Op.__mro__]
    members = {name: x for cls in classes for name, x in vars(cls).items() if not name.startswith("__")}
    return [part for part in _walk([*members.values(), *others]) if isinstance(part, kind)]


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


def alternatives(op: type[Op], fixed: Mapping[str, Any]) -> dict[str, list[Any]]:
    """Other values for each option that isn't `fixed`. A stride of 1 and a rate of 0.5 both hide mistakes."""
    found = {}
    for name, default in default_options(op).items():
        if name not in fixed and name not in RESERVED:
            values = _words_for(op, name) if isinstance(default, str) else []
            values += _like(default, name)
            found[name] = [value for at, value in enumerate(values) if value not in (default, *values[:at])]
    return {name: values for name, values in found.items() if values}


def _words_for(op: type[Op], option: str) -> list[str]:
    """The words that its code compares an option with, as in `self.reduction == "sum"`."""
    pairs = (pair for code in _parts(op, CodeType) for pair in pairwise(dis.get_instructions(code)))
    constants = [then.argval for load, then in pairs if load.argval == option and then.opname == "LOAD_CONST"]
    return [word for word in _walk(constants) if isinstance(word, str)]


def _like(default: Any, name: str = "") -> list[Any]:
    """Values of the same kind as the default, since a rule may rightly assume that a rate is below 1."""
    if isinstance(default, bool):
        return [not default]
    if name in ("axis", "dim") and not isinstance(default, tuple):
        return [0, 1, -1, -2, 2]
    if default is None:
        return PERMUTATIONS if name in ("axes", "dims", "perm", "order") else [1, 2, 3]
    if isinstance(default, Integral):
        count = int(default)
        if count >= 3:
            return [1, 2, count // 2, count + 1]
        return [1, 2, 3] if count >= 0 else [0, 1, count - 1]
    if isinstance(default, Real):
        sign = -1 if float(default) < 0 else 1
        return [sign * float(f"{value:.3g}") for value in _floats_like(abs(float(default)))]
    if isinstance(default, slice):
        return [np.s_[:-1], np.s_[::2], np.s_[::-1], np.s_[1:3]]
    if isinstance(default, tuple) and all(isinstance(each, Real) for each in default):
        return _tuples_like(default)
    return ["mean", "sum"] if default in ("mean", "sum") else []


def _floats_like(default: float) -> list[float]:
    if default == 1:
        return [0.6, 2.5]
    if default > 1:
        return [1 + 0.4 * (default - 1), 1.5 * default]
    if 0 < default < 0.01:  # an epsilon
        return [10 * default, 100 * default]
    return [0.15, 0.3] if default < 0.25 else [0.2, 0.7]


def _tuples_like(default: tuple[Any, ...]) -> list[Any]:
    if len(default) > 1 and sorted(default) == list(range(len(default))):
        return PERMUTATIONS
    if -1 in default:  # a shape
        return [(2, *default), (*default, 3)]
    return [(*default[:at], new, *default[at + 1 :]) for at, old in enumerate(default) for new in _like(old)]
