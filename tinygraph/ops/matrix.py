"""Matrix products, and ops that only rearrange numbers."""

import math
from itertools import accumulate
from typing import Any

import numpy as np

from ..common.arrays import Array
from ..op import Op
from ..shapes import Shape, ShapeError, as_shape, as_size, axes_of, broadcast, format_shape, unbroadcast
from ..shapes.fitting import matmul_shape
from ..shapes.sizes import is_rounded


class MatMul(Op):
    """out = AB, that is outᵢⱼ = Σₖ AᵢₖBₖⱼ.

    Aᵢₖ reaches outᵢⱼ for every j, with derivative Bₖⱼ, so ∂L/∂Aᵢₖ = Σⱼ GᵢⱼBₖⱼ: ∂L/∂A = GBᵀ.
    Likewise ∂L/∂B = AᵀG. If the other factor is a vector, there is nothing to sum: an outer product is left.
    Axes before the last two are a batch of matrices. A factor that the batch shares gets the sum over it.
    """

    traceable = rowwise = True
    signature = (
        "(n,k),(k,m)->(n,m) | (n,k),(k)->(n) | (k),(k,m)->(m) | (k),(k)->() | (...,n,k),(...,k,m)->(...,n,m)"
        " | (...,n,k),(k,m)->(...,n,m) | (n,k),(...,k,m)->(...,n,m) | (a,1,n,k),(b,k,m)->(a,b,n,m)"
        " | (...,n,k),(k)->(...,n) | (k),(...,k,m)->(...,m)"
    )

    @property
    def sparse_inputs(self) -> tuple[str, ...]:
        return ("a",) if all(len(each.shape) <= 2 for each in self.inputs) else ()

    def infer_shape(self, *shapes: Shape) -> Shape:
        return matmul_shape(*shapes)

    def forward(self, a: Array, b: Array) -> Array:
        return a @ b

    def backward_a(self, grad: Array, out: Array, a: Array, b: Array) -> Array:
        if b.ndim == 2:
            return grad @ b.T
        if b.ndim == 1:
            return np.multiply.outer(grad, b)
        if a.ndim == 1:
            return unbroadcast(grad[..., None, :] @ b.mT, a.shape)
        return unbroadcast(grad @ b.mT, a.shape)

    def backward_b(self, grad: Array, out: Array, a: Array, b: Array) -> Array:
        if a.ndim == 2 and b.ndim <= 2:
            return a.T @ grad
        if a.ndim == 1:
            return np.multiply.outer(a, grad) if b.ndim <= 2 else a[:, None] * grad[..., None, :]
        if b.ndim <= 2:  # AᵀG again, where the rows of the whole batch are the rows of A
            rows = tuple(range(a.ndim - 1))
            return np.tensordot(a, grad, axes=(rows, rows))
        return unbroadcast(a.mT @ grad, b.shape)


class Tensordot(Op):
    """out = Σ a·b over the first `summed` axes of both. With none, that is an outer product.

    Each factor's gradient is the same kind of sum, of the other factor and g.
    """

    traceable = True
    signature = "(k,n),(k,m)->(n,m) | (k,a,b),(k)->(a,b) | (k),(k,a,b)->(a,b)"
    summed = 1

    def infer_shape(self, *shapes: Shape) -> Shape:
        a, b = shapes
        if not 0 <= self.summed <= min(len(a), len(b)) or a[: self.summed] != b[: self.summed]:
            raise ShapeError(f"their first {self.summed} sizes must be equal")
        return a[self.summed :] + b[self.summed :]

    def forward(self, a: Array, b: Array) -> Array:
        return np.tensordot(a, b, axes=(tuple(range(self.summed)),) * 2)

    def backward_a(self, grad: Array, out: Array, a: Array, b: Array) -> Array:
        own, in_grad = range(self.summed, b.ndim), range(a.ndim - self.summed, grad.ndim)
        return np.tensordot(b, grad, axes=(tuple(own), tuple(in_grad)))

    def backward_b(self, grad: Array, out: Array, a: Array, b: Array) -> Array:
        own, in_grad = range(self.summed, a.ndim), range(a.ndim - self.summed)
        return np.tensordot(a, grad, axes=(tuple(own), tuple(in_grad)))


class Rearrangement(Op):
    """An op that only moves or copies the numbers of its first input, or of all its inputs."""

    traceable = True
    rowwise: Any = True


class Transpose(Rearrangement):
    """out = Xᵀ, or x with its axes in the order `axes`. Each number only moves, so its gradient moves back.

    For a matrix, ∂L/∂X = Gᵀ.
    """

    sparse_inputs, keeps_sparse = ("x",), True
    axes: tuple[int, ...] | None = None

    def infer_shape(self, *shapes: Shape) -> Shape:
        order = self.order(shapes[0])
        if len(order) != len(shapes[0]):
            raise ShapeError(f"axes={self.axes} must list every axis once")
        return tuple(shapes[0][axis] for axis in order)

    def order(self, shape: Shape) -> tuple[int, ...]:
        return axes_of(shape, None)[::-1] if self.axes is None else axes_of(shape, self.axes)

    def forward(self, x: Array) -> Array:
        return x.transpose(self.order(x.shape))

    def backward_x(self, grad: Array, out: Array, x: Array) -> Array:
        order = self.order(x.shape)
        return grad.transpose([order.index(axis) for axis in range(x.ndim)])


class Reshape(Rearrangement):
    """out = x in another `shape`. Each number only moves, so ∂L/∂x is g in the shape of x.

    Sizes may be names, and one may be -1 for whatever is left.
    """

    shape: Shape = (-1,)

    def __init__(self, *inputs: Any, **options: Any) -> None:
        super().__init__(*inputs, **options)
        if any(isinstance(size, str) for size in self.shape):
            self.options["shape"] = self.shape  # so that a run puts in the numbers

    def infer_shape(self, *shapes: Shape) -> Shape:
        asked = tuple(self.shape) if isinstance(self.shape, tuple | list) else (self.shape,)
        count = math.prod(shapes[0])
        if isinstance(count, int):  # with no name to match, a name is whatever is left
            asked = tuple(-1 if isinstance(size, str) else size for size in asked)
        if asked.count(-1) > 1:
            raise ShapeError(f"only one size of {format_shape(asked)} can be -1")
        others = math.prod(as_shape([size for size in asked if size != -1], "the new shape"))
        shape = tuple(count // others if size == -1 else as_size(size) for size in asked)
        if math.prod(shape) != count and not any(map(is_rounded, shapes[0] + shape)):
            raise ShapeError(f"{format_shape(asked)} holds another number of elements")
        return shape

    def forward(self, x: Array) -> Array:
        return x.reshape(self.shape)

    def backward_x(self, grad: Array, out: Array, x: Array) -> Array:
        return grad.reshape(x.shape)


class Broadcast(Op):
    """out = x, repeated to fill a larger `shape`. Each number gets the sum of g over its copies."""

    traceable = rowwise = True
    signature = "()->(2,3) | (3)->(2,3) | (2,1)->(2,3)"
    shape: Shape = (2, 3)

    def infer_shape(self, *shapes: Shape) -> Shape:
        if broadcast([shapes[0], self.shape]) != self.shape:
            raise ShapeError(f"it can't be repeated to fill {format_shape(self.shape)}")
        return self.shape

    def forward(self, x: Array) -> Array:
        return np.broadcast_to(x, self.shape).copy()

    def backward_x(self, grad: Array, out: Array, x: Array) -> Array:
        return unbroadcast(grad, x.shape)


class Concat(Rearrangement):
    """out = the inputs end to end along `axis`. Each number only moves, so each input gets its slice of g."""

    axis = -1

    def infer_shape(self, *shapes: Shape) -> Shape:
        (axis,) = axes_of(shapes[0], self.axis)
        before, after = shapes[0][:axis], shapes[0][axis + 1 :]
        for shape in shapes:
            if len(shape) != len(shapes[0]) or (shape[:axis], shape[axis + 1 :]) != (before, after):
                raise ShapeError(f"{format_shape(shape)} and the first may differ on axis={self.axis} only")
        return (*before, sum(shape[axis] for shape in shapes), *after)

    def forward(self, *xs: Array) -> Array:
        return np.concatenate(xs, axis=self.axis)

    def backward_xs(self, grad: Array, out: Array, *xs: Array) -> list[Array]:
        ends = list(accumulate(x.shape[self.axis] for x in xs))
        return np.split(grad, ends[:-1], axis=self.axis)


class Stack(Rearrangement):
    """out = the inputs side by side along a new `axis`. Input i gets slice i of g along that axis."""

    axis = 0

    def infer_shape(self, *shapes: Shape) -> Shape:
        if len(set(shapes)) > 1:
            raise ShapeError("the shapes must be equal")
        (axis,) = axes_of((*shapes[0], 1), self.axis)
        return (*shapes[0][:axis], len(shapes), *shapes[0][axis:])

    def forward(self, *xs: Array) -> Array:
        return np.stack(xs, axis=self.axis)

    def backward_xs(self, grad: Array, out: Array, *xs: Array) -> list[Array]:
        return list(np.unstack(grad, axis=self.axis))
