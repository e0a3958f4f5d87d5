"""The ops behind `np.linalg`, `np.cumsum`, `np.eye` and `np.tri`. Axes before a matrix's two are a batch."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..common.arrays import Array
from ..nodes import Node
from ..op import Op
from ..shapes import Size, as_size, evaluate_all
from .activations import AlongAxis


def _invertible(a: Array) -> Any:
    """A matrix near `a` whose diagonal outweighs the rest."""
    return np.tanh(a) + (a.shape[-1] + 1) * np.eye(a.shape[-1])


class OfSquareMatrix(Op):
    traceable = True
    signature = "(...,n,n)->(...)"
    domain = {"a": _invertible}


class Inverse(OfSquareMatrix):
    """out = A⁻¹. From A·out = I comes d(out) = −out·dA·out, so ∂L/∂A = −outᵀ G outᵀ."""

    signature = "(...,n,n)->(...,n,n)"

    def forward(self, a: Array) -> Array:
        return np.linalg.inv(a)

    def backward_a(self, grad: Array, out: Array, a: Array) -> Array:
        return -(out.mT @ grad @ out.mT)


class Solve(OfSquareMatrix):
    """out = A⁻¹B, without forming the inverse. So ∂L/∂B = A⁻ᵀG, and ∂L/∂A = −(∂L/∂B) outᵀ."""

    signature = "(n,n),(n)->(n) | (...,n,n),(...,n,k)->(...,n,k)"

    def forward(self, a: Array, b: Array) -> Array:
        return np.linalg.solve(a, b)

    def backward_a(self, grad: Array, out: Array, a: Array, b: Array) -> Array:
        grad_b = self.backward_b(grad, out, a, b)
        return -(np.outer(grad_b, out) if b.ndim == 1 else grad_b @ out.mT)

    def backward_b(self, grad: Array, out: Array, a: Array, b: Array) -> Array:
        return np.linalg.solve(a.mT, grad)


class Det(OfSquareMatrix):
    """out = det A. By Jacobi's formula ∂L/∂A = g·out·A⁻ᵀ, which needs an A that has an inverse."""

    def forward(self, a: Array) -> Any:
        return np.linalg.det(a)

    def backward_a(self, grad: Array, out: Array, a: Array) -> Array:
        return (grad * out)[..., None, None] * np.linalg.inv(a).mT


class LogDet(OfSquareMatrix):
    """out = log |det A|, which stays finite where det A would not. So ∂L/∂A = g·A⁻ᵀ."""

    def forward(self, a: Array) -> Any:
        return np.linalg.slogdet(a).logabsdet

    def backward_a(self, grad: Array, out: Array, a: Array) -> Array:
        return grad[..., None, None] * np.linalg.inv(a).mT


class DetSign(OfSquareMatrix):
    """out = the sign of det A. No gradient flows through it."""

    constant_inputs = ("a",)

    def forward(self, a: Array) -> Any:
        return np.linalg.slogdet(a).sign


class Cumsum(AlongAxis):
    """outᵢ = x₁ + … + xᵢ along `axis`. Each xᵢ is in every later sum, so ∂L/∂x sums g from the end."""

    axis: int = -1

    def forward(self, x: Array) -> Array:
        return np.cumsum(x, self.axis)

    def backward_x(self, grad: Array, out: Array, x: Array) -> Array:
        return np.flip(np.cumsum(np.flip(grad, self.axis), self.axis), self.axis)


SOURCES: dict[type, str] = {
    Inverse: "np.linalg.inv({})",
    Solve: "np.linalg.solve({}, {})",
    Det: "np.linalg.det({})",
    LogDet: "np.linalg.slogdet({}).logabsdet",
    DetSign: "np.linalg.slogdet({}).sign",
    Cumsum: "np.cumsum({}, {op.axis})",
}
"""Each one's forward pass, for generated code."""


class Pattern(Node):
    """What np.arange(n), np.eye(n, m, k) or np.tri(n, m, k) gives. Its sizes may be names."""

    def __init__(self, function: Any, *numbers: Size) -> None:
        self.function, self.numbers = function, tuple(map(as_size, numbers))
        self.shape = self.numbers[:2]

    def value_at(self, sizes: Mapping[str, int], seed: tuple[int, ...] = ()) -> Array:
        return np.asarray(self.function(*evaluate_all(self.numbers, sizes), dtype=float))
