"""The functions that expressions are made of. Each is one row of PRIMITIVES.

A primitive takes arrays, and then the fixed options in the expression's `detail`, such as axes.
"""

import inspect
from collections.abc import Callable
from functools import cache, reduce
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, Integers
from ..indexing import BasicIndex, indexed_shape
from ..ops.selection import one_hot
from ..ops.windows import fold, windows, windows_shape
from ..shapes import Shape, broadcast, matmul_shape, reduced_shape


def _elementwise(*shapes: Shape) -> Shape:
    return shapes[0] if len(set(shapes)) == 1 else broadcast(shapes)


class Primitive(NamedTuple):
    function: Callable[..., Any]
    source: str
    """A template: {0} and {1} are arrays, {args} is all of them, and `source.py` fills in the rest."""
    shape: Callable[..., Shape] = _elementwise
    """The result's shape, from the arrays' shapes and the options."""
    dtype: type | None = float
    """None means that of its arguments."""
    notation: str = ""
    """Its name or its mark in a formula, if that isn't its key."""
    meaning: str = ""
    """What the reader of a formula is told about it. After a leading space, it follows an example."""

    @property
    def is_elementwise(self) -> bool:
        return self.shape is _elementwise


def as_index(entries: BasicIndex) -> BasicIndex:
    """In an expression a slice is (start, stop, step), since slices can't be hashed."""
    return tuple(slice(*each) if isinstance(each, tuple) else each for each in entries)


def place(x: Array, shape: Shape, index: BasicIndex) -> Array:
    """Zeros of this shape, with x at the index."""
    result = np.zeros(shape)
    result[as_index(index)] = x
    return result


def sum_by_index(x: Array, ids: Integers, count: int) -> Array:
    """Row v of the result is the sum of x over the places where ids = v."""
    result = np.zeros((count, *np.shape(x)[np.ndim(ids) :]))
    np.add.at(result, np.asarray(ids, int), x)
    return result


def _expanded_shape(shape: Shape, *axes: int) -> Shape:
    old = iter(shape)
    return tuple(1 if axis in axes else next(old) for axis in range(len(shape) + len(axes)))


def _joined_shape(*shapes_and_axis: Any) -> Shape:
    *shapes, axis = shapes_and_axis
    return (*shapes[0][:axis], sum(shape[axis] for shape in shapes), *shapes[0][axis + 1 :])


def _relation(function: np.ufunc, operator: str, mark: str, meaning: str = "") -> Primitive:
    return Primitive(function, f"({{0}} {operator} {{1}})", dtype=bool, notation=mark, meaning=meaning)


def _reduction(name: str, dtype: type | None, meaning: str = "") -> Primitive:
    return Primitive(
        lambda x, *axes: getattr(np, name)(x, axes),
        f"np.{name}({{0}}{{axis}})",
        lambda shape, *axes: reduced_shape(shape, axes),
        dtype,
        meaning=meaning,
    )


def _own(function: Any, shape: Callable[..., Shape], notation: str = "", meaning: str = "") -> Primitive:
    """A function of ours that doesn't run on symbols. Exported source gets a copy of it."""
    function = inspect.unwrap(function)
    meaning = meaning or str(function.__doc__)
    return Primitive(function, "{function}({args}, {options})", shape, float, notation, meaning)


_PRODUCTS = "a ⊙ b and p(1 − p) multiply element by element; AB and A @ B are matrix products"
_CONDITION = "[a > b] is 1 where that holds, and 0 elsewhere"

PRIMITIVES: dict[str, Primitive] = {
    # Elementwise. Any other ufunc of NumPy's gets a row from `primitive`.
    "add": Primitive(lambda *terms: reduce(np.add, terms), "({0} + {1})"),
    "subtract": Primitive(np.subtract, "({0} - {1})"),
    "multiply": Primitive(np.multiply, "({0} * {1})", dtype=None, meaning=_PRODUCTS),
    "divide": Primitive(np.divide, "({0} / {1})"),
    "negative": Primitive(np.negative, "(-{0})"),
    "power": Primitive(np.power, "({0} ** {1})", meaning="a power of an array is taken element by element"),
    "absolute": Primitive(np.absolute, "np.abs({0})", dtype=None, notation="abs"),
    "maximum": Primitive(np.maximum, "np.maximum({args})", dtype=None, notation="max"),
    "minimum": Primitive(np.minimum, "np.minimum({args})", dtype=None, notation="min"),
    "where": Primitive(np.where, "np.where({args})"),
    "clip": Primitive(np.clip, "np.clip({args})"),
    "as_float": Primitive(lambda x: np.asarray(x, float), "np.asarray({0}, float)"),
    "as_integer": Primitive(lambda x: np.asarray(x).astype(np.intp), "np.asarray({0}, np.intp)", dtype=int),
    "greater": _relation(np.greater, ">", ">", _CONDITION),
    "greater_equal": _relation(np.greater_equal, ">=", "≥"),
    "less": _relation(np.less, "<", "<"),
    "less_equal": _relation(np.less_equal, "<=", "≤"),
    "equal": _relation(np.equal, "==", "=", "[a = b] is 1 where they are equal, and 0 elsewhere"),
    "not_equal": _relation(np.not_equal, "!=", "≠"),
    "logical_and": Primitive(np.logical_and, "np.logical_and({args})", dtype=bool, notation="∧"),
    "logical_or": Primitive(np.logical_or, "np.logical_or({args})", dtype=bool, notation="∨"),
    "logical_not": Primitive(np.logical_not, "np.logical_not({0})", dtype=bool, notation="not"),
    # Reductions and products.
    "sum": _reduction("sum", float, "Σ with an axis below it sums along that axis only"),
    "max": _reduction("max", None),
    "min": _reduction("min", None),
    "matmul": Primitive(np.matmul, "({0} @ {1})", matmul_shape),
    "outer": Primitive(np.multiply.outer, "np.multiply.outer({args})", lambda a, b: a + b),
    "tensordot": Primitive(  # over the leading axes of both
        lambda a, b, *axes: np.tensordot(a, b, (axes, axes)),
        "np.tensordot({args}, ({detail}, {detail}))",
        lambda a, b, *axes: a[len(axes) :] + b[len(axes) :],
    ),
    # Moving numbers.
    "ones": Primitive(
        lambda *shape: np.ones(shape),
        "np.ones({detail})",
        lambda *shape: shape,
        meaning=" is an array of that shape, full of 1",
    ),
    "broadcast_to": Primitive(
        lambda x, *shape: np.full(shape, x, float), "np.full({detail}, {0}, float)", lambda _, *shape: shape
    ),
    "expand_dims": Primitive(
        lambda x, *axes: np.expand_dims(x, axes),
        "{0}[{new_axes}]",
        _expanded_shape,
        None,
        meaning=" is x with a new axis, along which it is repeated as the shapes require",
    ),
    "reshape": Primitive(
        lambda x, *shape: np.reshape(x, shape), "{0}.reshape({detail})", lambda _, *shape: shape, None
    ),
    "transpose": Primitive(np.matrix_transpose, "{0}.{T}", lambda s: (*s[:-2], s[-1], s[-2]), None),
    "permute": Primitive(
        lambda x, *axes: np.transpose(x, axes),
        "{0}.transpose({detail})",
        lambda shape, *axes: tuple(shape[axis] for axis in axes),
        None,
        "transpose",
        " has the axes of x in that order",
    ),
    "index": Primitive(
        lambda x, *index: x[as_index(index)],
        "{0}[{index}]",
        lambda shape, *index: indexed_shape(shape, as_index(index)),
        None,
    ),
    "place": _own(
        place, lambda _, shape, index: shape, "", "place(G, at [:, 0]) is G at that index, and 0 elsewhere"
    ),
    "take": Primitive(
        lambda table, ids: table[np.asarray(ids, int)], "{0}[{1}]", lambda table, ids: ids + table[1:]
    ),
    "sum_by_index": _own(
        sum_by_index,
        lambda x, ids, count: (count, *x[len(ids) :]),
        meaning="row v of sum_by_index(G, ids) is the sum of G over the places where ids = v",
    ),
    "concatenate": Primitive(
        lambda *args: np.concatenate(args[:-1], args[-1]),
        "np.concatenate([{args}], {options})",
        _joined_shape,
        notation="concat",
    ),
    "stack": Primitive(
        lambda *args: np.stack(args[:-1], args[-1]),
        "np.stack([{args}], {options})",
        lambda *args: (*args[0][: args[-1]], len(args) - 1, *args[0][args[-1] :]),
    ),
    "one_hot": _own(one_hot, lambda shape, classes, at: (*shape[:at], classes, *shape[at:]), "onehot"),
    "windows": _own(windows, windows_shape),
    "fold": _own(fold, lambda _, shape, stride, padding: shape),
}
RELATIONS = {name for name, row in PRIMITIVES.items() if row.dtype is bool and name != "logical_not"}
REDUCTIONS = ("sum", "max", "min")


@cache
def primitive(kind: str) -> Primitive:
    if kind in PRIMITIVES:
        return PRIMITIVES[kind]
    ufunc = getattr(np, kind)
    is_test = all(types.endswith("?") for types in ufunc.types if "O" not in types)
    return Primitive(ufunc, f"np.{kind}({{args}})", dtype=bool if is_test else float)
