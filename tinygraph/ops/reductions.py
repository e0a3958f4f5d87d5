"""Ops that reduce many numbers to few."""

from typing import Any

import numpy as np

from ..arrays import Array
from ..shapes import Shape, axes_of
from .base import Op, formula


class Reduction(Op):
    """What Sum and Mean share: `axis` (None for all, a number or a tuple) and `keepdims`, as in NumPy."""

    axis: int | tuple[int, ...] | None = None
    keepdims: Any = False

    def infer_shape(self, *shapes: Shape) -> Shape:
        axes = axes_of(shapes[0], self.axis)
        if self.keepdims:
            return tuple(1 if axis in axes else size for axis, size in enumerate(shapes[0]))
        return tuple(size for axis, size in enumerate(shapes[0]) if axis not in axes)

    def spread(self, grad: Array, x: Array) -> Array:
        """Give each element of x the gradient of the output that it went into."""
        if self.axis is not None and not self.keepdims:
            grad = np.expand_dims(grad, self.axis)
        copies = np.empty_like(x)
        copies[...] = grad
        return copies


class Sum(Reduction):
    """out = Σx. Every term has slope 1, so each gets a copy of the gradient: ∂L/∂xᵢ = g."""

    def forward(self, x: Array) -> Array:
        return np.add.reduce(x, self.axis, keepdims=self.keepdims)

    def backward_x(self, grad: Array, out: Array, x: Array) -> Array:
        return self.spread(grad, x)


class Mean(Reduction):
    """out = Σx/n. Every term has slope 1/n, so ∂L/∂xᵢ = g/n."""

    def forward(self, x: Array) -> Array:
        total = np.add.reduce(x, self.axis, keepdims=self.keepdims)
        return total / (x.size // total.size)

    def backward_x(self, grad: Array, out: Array, x: Array) -> Array:
        return self.spread(grad / (x.size // out.size), x)


class SumOfSquares(Op):
    """out = Σx², as in an L2 penalty. Each xᵢ is in one term, with slope 2xᵢ, so ∂L/∂x = 2g·x."""

    signature = "(...)->()"

    @formula("(x**2).sum()")
    def forward(self, x: Array) -> Array:
        return np.vdot(x, x)

    def backward_x(self, grad: Array, out: Array, x: Array) -> Array:
        return 2 * grad * x
