"""Matrix products, and ops that only rearrange numbers."""

import math
from collections import Counter

import numpy as np

from ..arrays import Array, matmul
from ..shapes import Shape, ShapeError, Size, as_shape
from .base import Op


class MatMul(Op):
    """out = AB, that is outᵢⱼ = Σₖ AᵢₖBₖⱼ.

    Aᵢₖ reaches outᵢⱼ for every j, with slope Bₖⱼ, so ∂L/∂Aᵢₖ = Σⱼ GᵢⱼBₖⱼ: ∂L/∂A = GBᵀ. Likewise ∂L/∂B = AᵀG.
    Where the other factor is a vector there is nothing to sum over, which leaves an outer product.
    """

    signature = "(n,k),(k,m)->(n,m) | (n,k),(k)->(n) | (k),(k,m)->(m) | (k),(k)->()"

    def forward(self, a: Array, b: Array) -> Array:
        return a @ b

    def backward_a(self, grad: Array, out: Array, a: Array, b: Array) -> Array:
        return grad @ b.T if b.ndim == 2 else np.multiply.outer(grad, b)

    def backward_b(self, grad: Array, out: Array, a: Array, b: Array) -> Array:
        return matmul(a.T, grad) if a.ndim == 2 else np.multiply.outer(a, grad)


class Transpose(Op):
    """out = Xᵀ. Each number only moves, so its gradient moves back: ∂L/∂X = Gᵀ."""

    def infer_shape(self, *shapes: Shape) -> Shape:
        return shapes[0][::-1]

    def forward(self, x: Array) -> Array:
        return x.T

    def backward_x(self, grad: Array, out: Array, x: Array) -> Array:
        return grad.T


class Reshape(Op):
    """out = x in another `shape`. Each number only moves, so ∂L/∂x is g in the shape of x.

    One size may be a name, or -1 for whatever is left.
    """

    shape: Shape = (-1,)

    def infer_shape(self, *shapes: Shape) -> Shape:
        asked = tuple(self.shape) if isinstance(self.shape, tuple | list) else (self.shape,)
        fixed = as_shape([size for size in asked if not _is_free(size)], "the new shape")
        free = [size for size in asked if _is_free(size)]
        if len(free) > 1:
            raise ShapeError(f"only one size of {asked} can be a name or -1")
        (count, names), (divisor, _) = _factors(shapes[0]), _factors(fixed)
        left = "·".join([str(count // divisor)] * (count != divisor) + sorted(names.elements()))
        named = free and free[0] != -1
        if count % divisor or (left and not free) or (named and names and _factors(free) != _factors([left])):
            raise ShapeError(f"{asked} holds another number of elements")
        sizes = iter(fixed)
        return tuple((left if names else count // divisor) if _is_free(s) else next(sizes) for s in asked)

    def forward(self, x: Array) -> Array:
        return x.reshape([-1 if isinstance(size, str) else size for size in self.shape])

    def backward_x(self, grad: Array, out: Array, x: Array) -> Array:
        return grad.reshape(x.shape)


def _is_free(size: Size) -> bool:
    return isinstance(size, str) or size == -1


def _factors(shape: Shape | list[Size]) -> tuple[int, Counter[str]]:
    """The number of elements, as a number times some names. A size such as "3·n" is itself a product."""
    factors = [factor for size in shape for factor in str(size).split("·")]
    return math.prod(int(f) for f in factors if f.isdecimal()), Counter(
        f for f in factors if not f.isdecimal()
    )
