"""Elementwise arithmetic. An input that was stretched to fit gets its gradient summed back to its shape."""

import numpy as np

from ..arrays import Array
from ..shapes import unbroadcast
from .base import Op, formula


class Add(Op):
    """out = a + b. Both slopes are 1, so the gradient passes through: ∂L/∂a = ∂L/∂b = g."""

    def forward(self, a: Array, b: Array) -> Array:
        return a + b

    def backward_a(self, grad: Array, out: Array, a: Array, b: Array) -> Array:
        return unbroadcast(grad, a.shape)

    def backward_b(self, grad: Array, out: Array, a: Array, b: Array) -> Array:
        return unbroadcast(grad, b.shape)


class Sub(Op):
    """out = a − b. The slopes are 1 and −1, so ∂L/∂a = g and ∂L/∂b = −g."""

    def forward(self, a: Array, b: Array) -> Array:
        return a - b

    def backward_a(self, grad: Array, out: Array, a: Array, b: Array) -> Array:
        return unbroadcast(grad, a.shape)

    def backward_b(self, grad: Array, out: Array, a: Array, b: Array) -> Array:
        return unbroadcast(-grad, b.shape)


class Mul(Op):
    """out = a ⊙ b. Each factor's slope is the other factor, so ∂L/∂a = g ⊙ b and ∂L/∂b = g ⊙ a."""

    def forward(self, a: Array, b: Array) -> Array:
        return a * b

    def backward_a(self, grad: Array, out: Array, a: Array, b: Array) -> Array:
        return unbroadcast(grad * b, a.shape)

    def backward_b(self, grad: Array, out: Array, a: Array, b: Array) -> Array:
        return unbroadcast(grad * a, b.shape)


class Div(Op):
    """out = a/b. The slopes are 1/b and −a/b² = −out/b, so ∂L/∂a = g/b and ∂L/∂b = −g ⊙ out/b."""

    def forward(self, a: Array, b: Array) -> Array:
        return a / b

    def backward_a(self, grad: Array, out: Array, a: Array, b: Array) -> Array:
        return unbroadcast(grad / b, a.shape)

    def backward_b(self, grad: Array, out: Array, a: Array, b: Array) -> Array:
        return unbroadcast(-grad * out / b, b.shape)


class Neg(Op):
    """out = −x. The slope is −1, so ∂L/∂x = −g."""

    def forward(self, x: Array) -> Array:
        return -x

    def backward_x(self, grad: Array, out: Array, x: Array) -> Array:
        return -grad


class Power(Op):
    """out = aᵇ = exp(b·log a), so ∂L/∂a = g ⊙ b·aᵇ⁻¹ and ∂L/∂b = g ⊙ out·log a."""

    domain = {"a": (1e-3, 100.0), "b": (-4.0, 4.0)}

    def forward(self, a: Array, b: Array) -> Array:
        return a**b

    @formula("unbroadcast(grad * b * a ** (b - 1), a.shape)")
    def backward_a(self, grad: Array, out: Array, a: Array, b: Array) -> Array:
        # a⁰ is flat everywhere, and 0·0⁻¹ would say NaN.
        return unbroadcast(grad * b * a ** np.where(b == 0, 0, b - 1), a.shape)

    @formula("unbroadcast(grad * out * np.log(a), b.shape)")
    def backward_b(self, grad: Array, out: Array, a: Array, b: Array) -> Array:
        # 0ᵇ is flat for b > 0, and 0·log 0 would say NaN.
        return unbroadcast(grad * out * np.log(np.where(out == 0, 1, a)), b.shape)
