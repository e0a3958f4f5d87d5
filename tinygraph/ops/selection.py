"""Ops that select elements by position. The gradient goes back to the positions that were selected."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from ..common.arrays import Array, Integers, Result
from ..op import Op
from ..shapes import Indices
from ..shapes.fitting import LONGEST_FLOAT32_SUM, Shape, ShapeError, axes_of, reduced_shape
from ..shapes.indexing import ALL, basic_index, indexed_shape
from ..shapes.sizes import has_named_size
from .activations import AlongAxis
from .matrix import Rearrangement
from .notation import formula, named

Widths = tuple[tuple[int, int], ...]


class Index(Rearrangement):
    """out = x[index], with numbers, slices, None and `...`. So ∂L/∂x is g at that index, and 0 elsewhere."""

    index: Any = slice(1, None)

    @property
    def rowwise(self) -> bool:
        index = basic_index(self.index, len(self.inputs[0].shape))
        return index[:1] == (ALL,) and not has_named_size(index)

    def infer_shape(self, *shapes: Shape) -> Shape:
        return indexed_shape(shapes[0], self.index)

    def forward(self, x: Array) -> Result:
        return x[self.index]

    def backward_x(self, grad: Array, out: Array, x: Array) -> Array:
        grad_x = np.zeros_like(x)
        grad_x[self.index] = grad
        return grad_x


class Place(Op):
    """out = zeros of this `shape`, with x at the `index`. It is Index's rule, and so its rule is Index."""

    traceable = True
    signature = "(2,3)->(3,3)"
    shape: Shape = (3, 3)
    index: Any = slice(1, None)

    def infer_shape(self, *shapes: Shape) -> Shape:
        if indexed_shape(self.shape, self.index) != shapes[0]:
            raise ShapeError("it doesn't fill that index")
        return self.shape

    def forward(self, x: Array) -> Array:
        return place(x, self.shape, self.index)

    def backward_x(self, grad: Array, out: Array, x: Array) -> Result:
        return grad[self.index]


def place(x: Array, shape: Shape, index: Any) -> Array:
    """place(G, at [:, 0]) is G at that index, and 0 elsewhere"""
    result = np.zeros_like(x, shape=shape)
    result[index] = x
    return result


class Pad(Op):
    """out = x, with a border of this `value`. The `width` is one number, or (before, after) for each axis.

    The border is constant and x only moves, so ∂L/∂x is g without its border.
    """

    traceable = True
    width: Any = 1
    value: Any = 0.0

    @property
    def rowwise(self) -> bool:
        return self.widths(len(self.shape))[:1] == ((0, 0),)

    def widths(self, ndim: int) -> Widths:
        pairs = np.array(self.width if np.iterable(self.width) else [(self.width,) * 2] * ndim, object)
        if pairs.shape != (ndim, 2) or not all(isinstance(x, Integral) and int(x) >= 0 for x in pairs.flat):
            raise ShapeError(
                f"width must be a whole number of at least 0, or a pair (before, after) of them "
                f"for each of the {ndim} axes, got {self.width!r}"
            )
        return tuple((int(before), int(after)) for before, after in pairs)

    def infer_shape(self, *shapes: Shape) -> Shape:
        if not isinstance(self.value, Real):
            raise ShapeError(f"value must be one number, got {self.value!r}")
        return _padded_shape(shapes[0], self.widths(len(shapes[0])))

    @formula(symbol="pad")
    def forward(self, x: Array) -> Array:
        return pad(x, width=self.widths(x.ndim), value=float(self.value))

    def backward_x(self, grad: Array, out: Array, x: Array) -> Array:
        return grad[_inside(self.widths(x.ndim))]


@named("pad")
def pad(x: Array, *, width: Widths, value: float) -> Array:
    """pad(x) is x with a constant border"""
    shape, inside = _padded_shape(x.shape, width), _inside(width)
    padded = place(x, shape, inside)
    return np.where(place(np.ones_like(x), shape, inside) == 1, padded, value) if value else padded


def _padded_shape(shape: Shape, width: Widths) -> Shape:
    return tuple(size + sum(pair) for size, pair in zip(shape, width, strict=True))


def _inside(width: Widths) -> tuple[slice, ...]:
    return tuple(slice(before or None, -after or None) for before, after in width)


class Gather(AlongAxis, Rearrangement):
    """out = the element of x that `ids` picks along `axis`, so ids has one axis fewer: outᵢ = x[i, idsᵢ].

    Only that element moves the output, so ∂L/∂x is g there and 0 elsewhere: g ⊙ onehot(ids).
    """

    signature = "(...,k),(...)->(...)"
    domain = {"ids": Indices("k")}
    axis: int = -1

    def infer_shape(self, *shapes: Shape) -> Shape:
        x, ids = shapes
        if not isinstance(self.axis, Integral):
            raise ShapeError(f"axis must be one whole number, got {self.axis!r}")
        if ids != reduced_shape(x, self.axis):
            raise ShapeError(f"the indices must have the shape of x without axis={self.axis}")
        return ids

    def domain_of(self, position: int) -> Indices | None:
        return Indices(self.inputs[0].shape[self.axis]) if position else None

    def picked(self, x: Array, ids: Integers) -> Result:
        return one_hot(ids, classes=x.shape[self.axis], position=self.axis % x.ndim)

    @formula("(x * self.picked(x, ids)).sum(self.axis)")
    def forward(self, x: Array, ids: Integers) -> Result:
        return np.where(self.picked(x, ids), x, 0).sum(self.axis)  # a product would turn a −∞ into NaN

    @formula("np.expand_dims(grad, self.axis) * self.picked(x, ids)")
    def backward_x(self, grad: Array, out: Array, x: Array, ids: Integers) -> Array:
        return np.where(self.picked(x, ids), np.expand_dims(grad, self.axis), 0)


class Take(Rearrangement):
    """out = table[ids], the rows with those numbers. This is an embedding.

    Row v is copied to every place where ids = v, so its gradient is the sum of g over those places.
    """

    signature = (
        "(k,d),(...)->(...,d) | (k),(...)->(...) | (k,a,b),(...)->(...,a,b) | (k,a,b,c),(...)->(...,a,b,c)"
    )
    domain = {"ids": Indices("k")}

    @property
    def rowwise(self) -> bool:
        table, ids = self.inputs
        return table.shape[:1] != ids.shape[:1] and bool(ids.shape)

    def forward(self, table: Array, ids: Integers) -> Array:
        return table[ids]

    def backward_table(self, grad: Array, out: Array, table: Array, ids: Integers) -> Array:
        return sum_by_index(grad, ids, table.shape[0])


class SumByIndex(Op):
    """Row v of out, which has `count` rows, is the sum of x where ids = v. Its rule is Take."""

    traceable = True
    signature = "(n,d),(n)->(count,d) | (...),(...)->(count)"
    domain = {"ids": Indices("count")}
    count: Any = 3

    def infer_shape(self, *shapes: Shape) -> Shape:
        x, ids = shapes
        if x[: len(ids)] != ids:
            raise ShapeError("the shape of x must start with that of the indices")
        return (self.count, *x[len(ids) :])

    def domain_of(self, position: int) -> Indices | None:
        return Indices(self.count) if position else None

    def forward(self, x: Array, ids: Integers) -> Array:
        return sum_by_index(x, ids, self.count)

    def backward_x(self, grad: Array, out: Array, x: Array, ids: Integers) -> Array:
        return grad[ids]


def sum_by_index(x: Array, ids: Integers, count: int) -> Array:
    """row v of sum_by_index(G, ids) is the sum of G over the places where ids = v"""
    is_long = isinstance(x, np.ndarray) and np.size(ids) > max(count, LONGEST_FLOAT32_SUM)
    terms = x.astype(float, copy=False) if is_long else x  # many would lose their digits in float32
    result = np.zeros_like(terms, shape=(count, *np.shape(x)[np.ndim(ids) :]))
    np.add.at(result, ids, terms)  # with `+=`, a repeated index would count only once
    return result.astype(x.dtype, copy=False)


class OneHot(Op):
    """out = 1 at each label's class and 0 at the others, along a new `axis`. Labels have no gradient."""

    traceable = rowwise = True
    domain = {"labels": Indices("classes")}
    value_type = bool
    classes: Any = 2
    axis = -1

    def infer_shape(self, *shapes: Shape) -> Shape:
        (axis,) = axes_of((*shapes[0], 1), self.axis)
        return (*shapes[0][:axis], self.classes, *shapes[0][axis:])

    def forward(self, labels: Integers) -> Array:
        return one_hot(labels, classes=self.classes, position=self.axis % (labels.ndim + 1))


@named("onehot")
def one_hot(labels: Integers, classes: int, position: int) -> Result:
    """onehot(y) is 1 at the class that y gives, and 0 at the others"""
    numbers = np.arange(classes, like=labels)
    after = labels.ndim - position
    return np.expand_dims(labels, position) == np.expand_dims(numbers, tuple(range(1, after + 1)))
