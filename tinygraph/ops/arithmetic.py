"""Elementwise arithmetic. An input that was broadcast gets its gradient summed back to its own shape."""

import numpy as np

from ..common.arrays import Array
from ..nodes import Constant, Node
from ..op import Op
from ..shapes.fitting import unbroadcast
from .notation import formula


class Elementwise(Op):
    """An op that treats each element on its own, with no state. So it can be compiled, and run in blocks."""

    traceable = rowwise = True


class Add(Elementwise):
    """out = a + b. Both derivatives are 1, so the gradient passes through: ∂L/∂a = ∂L/∂b = g."""

    def forward(self, a: Array, b: Array) -> Array:
        return a + b

    def backward_a(self, grad: Array, out: Array, a: Array, b: Array) -> Array:
        return unbroadcast(grad, a.shape)

    def backward_b(self, grad: Array, out: Array, a: Array, b: Array) -> Array:
        return unbroadcast(grad, b.shape)


class Sub(Elementwise):
    """out = a − b. The derivatives are 1 and −1, so ∂L/∂a = g and ∂L/∂b = −g."""

    def forward(self, a: Array, b: Array) -> Array:
        return a - b

    def backward_a(self, grad: Array, out: Array, a: Array, b: Array) -> Array:
        return unbroadcast(grad, a.shape)

    def backward_b(self, grad: Array, out: Array, a: Array, b: Array) -> Array:
        return unbroadcast(-grad, b.shape)


class Mul(Elementwise):
    """out = a ⊙ b. Each factor's derivative is the other factor, so ∂L/∂a = g ⊙ b and ∂L/∂b = g ⊙ a."""

    def forward(self, a: Array, b: Array) -> Array:
        return a * b

    def backward_a(self, grad: Array, out: Array, a: Array, b: Array) -> Array:
        return unbroadcast(grad * b, a.shape)

    def backward_b(self, grad: Array, out: Array, a: Array, b: Array) -> Array:
        return unbroadcast(grad * a, b.shape)

    def computed_as(self) -> Op:
        for weight, log in self.inputs, self.inputs[::-1]:
            if _is_logarithm(log) and not (isinstance(weight, Constant) and weight.value.all()):
                return WeightedLog(weight, log)
        return self


class Logarithm(Elementwise):
    """What a product recognises a logarithm by."""


def _is_logarithm(x: Node, depth: int = 2) -> bool:
    """Whether it is a logarithm, or as near to one as log p − log q."""
    if depth and isinstance(x, Add | Sub | Neg | Div):
        return any(_is_logarithm(each, depth - 1) for each in x.inputs)
    return isinstance(x, Logarithm)


class WeightedLog(Elementwise):
    """out = w ⊙ x, where x is a logarithm, and 0·log 0 is 0, as in an entropy. Its rules are a product's."""

    def forward(self, w: Array, x: Array) -> Array:
        return w * finite_where_zero(w, x)

    def backward_w(self, grad: Array, out: Array, w: Array, x: Array) -> Array:
        return unbroadcast(grad * finite_where_zero(w, x), w.shape)

    def backward_x(self, grad: Array, out: Array, w: Array, x: Array) -> Array:
        return unbroadcast(grad * w, x.shape)


def finite_where_zero(weight: Array, term: Array) -> Array:
    """`term`, or 0 where it is not finite and its weight is 0. So 0·log 0 is 0."""
    return np.where((weight != 0) | (abs(term) < np.inf), term, 0)


class Div(Elementwise):
    """out = a/b. The derivatives are 1/b and −a/b² = −out/b, so ∂L/∂a = g/b and ∂L/∂b = −g ⊙ out/b."""

    def forward(self, a: Array, b: Array) -> Array:
        return a / b

    def backward_a(self, grad: Array, out: Array, a: Array, b: Array) -> Array:
        return unbroadcast(grad / b, a.shape)

    def backward_b(self, grad: Array, out: Array, a: Array, b: Array) -> Array:
        return unbroadcast(-grad * out / b, b.shape)


class Neg(Elementwise):
    """out = −x. The derivative is −1, so ∂L/∂x = −g."""

    def forward(self, x: Array) -> Array:
        return -x

    def backward_x(self, grad: Array, out: Array, x: Array) -> Array:
        return -grad


class Power(Elementwise):
    """out = aᵇ = exp(b·log a), so ∂L/∂a = g ⊙ b·aᵇ⁻¹ and ∂L/∂b = g ⊙ out·log a."""

    domain = {"a": (1e-3, 100.0), "b": (-4.0, 4.0)}

    def forward(self, a: Array, b: Array) -> Array:
        return a**b

    @formula("unbroadcast(grad * b * a ** (b - 1), a.shape)")
    def backward_a(self, grad: Array, out: Array, a: Array, b: Array) -> Array:
        for_zero = np.where(a == 0, b, b - 1)  # a⁰ is constant, but 0·0⁻¹ would be NaN
        exponent = np.where(b == 0, for_zero, b - 1)
        with np.errstate(divide="ignore", invalid="ignore"):  # √a has an infinite derivative at 0
            return unbroadcast(grad * b * a**exponent, a.shape)

    @formula("unbroadcast(grad * out * np.log(a), b.shape)")
    def backward_b(self, grad: Array, out: Array, a: Array, b: Array) -> Array:
        base = np.where(out == 0, 1, a)  # 0ᵇ is constant for b > 0, but 0·log 0 would be NaN
        return unbroadcast(grad * out * np.log(base), b.shape)


class Abs(Elementwise):
    """out = |x|. The derivative is the sign of x, taken as 0 at 0, so ∂L/∂x = g ⊙ sign(x)."""

    def forward(self, x: Array) -> Array:
        return np.abs(x)

    @formula("grad * np.sign(x)")
    def backward_x(self, grad: Array, out: Array, x: Array) -> Array:
        return np.where(x == 0, 0, grad) * np.sign(x)
