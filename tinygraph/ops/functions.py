"""Activations and other functions of one input."""

import numpy as np

from ..arrays import Array
from ..shapes import Shape, axes_of
from .base import Op, formula


class Sigmoid(Op):
    """out = σ(x) = 1/(1 + e⁻ˣ).

    Its slope is e⁻ˣ/(1 + e⁻ˣ)² = out·(1 − out), so ∂L/∂x = g ⊙ out·(1 − out).
    """

    @formula(symbol="σ")
    def forward(self, x: Array) -> Array:
        with np.errstate(over="ignore"):  # e⁻ˣ = inf gives the right answer, 0
            return 1 / (1 + np.exp(-x))

    def backward_x(self, grad: Array, out: Array, x: Array) -> Array:
        return grad * out * (1 - out)


class Tanh(Op):
    """out = tanh x = sinh x/cosh x. Its slope is (cosh²x − sinh²x)/cosh²x, so ∂L/∂x = g ⊙ (1 − out²)."""

    def forward(self, x: Array) -> Array:
        return np.tanh(x)

    def backward_x(self, grad: Array, out: Array, x: Array) -> Array:
        return grad * (1 - out**2)


class ReLU(Op):
    """out = max(x, 0). Its slope is 1 to the right of 0 and 0 elsewhere, so ∂L/∂x = g ⊙ [x > 0]."""

    @formula(symbol="ReLU")
    def forward(self, x: Array) -> Array:
        return np.maximum(x, 0)

    def backward_x(self, grad: Array, out: Array, x: Array) -> Array:
        return grad * (x > 0)


class Exp(Op):
    """out = eˣ, which is its own slope, so ∂L/∂x = g ⊙ out."""

    domain = {"x": (-600.0, 600.0)}

    def forward(self, x: Array) -> Array:
        return np.exp(x)

    def backward_x(self, grad: Array, out: Array, x: Array) -> Array:
        return grad * out


class Log(Op):
    """out = log x, the natural logarithm. Its slope is 1/x, so ∂L/∂x = g/x."""

    domain = {"x": (1e-9, 1000.0)}

    def forward(self, x: Array) -> Array:
        return np.log(x)

    def backward_x(self, grad: Array, out: Array, x: Array) -> Array:
        return grad / x


class Softmax(Op):
    """outᵢ = exp(xᵢ)/Σⱼ exp(xⱼ) along `axis`.

    ∂outⱼ/∂xᵢ = outⱼ·([i = j] − outᵢ). Weighting by gⱼ and summing over j gives ∂L/∂x = out ⊙ (g − Σ g ⊙ out).
    """

    axis = -1

    def infer_shape(self, *shapes: Shape) -> Shape:
        axes_of(shapes[0], self.axis)
        return shapes[0]

    @formula("np.exp(x) / np.exp(x).sum(self.axis, keepdims=True)", symbol="softmax")
    def forward(self, x: Array) -> Array:
        with np.errstate(over="ignore"):
            powers = np.exp(x - x.max(self.axis, keepdims=True))  # the shift cancels, and keeps exp finite
        return powers / powers.sum(self.axis, keepdims=True)

    def backward_x(self, grad: Array, out: Array, x: Array) -> Array:
        return out * (grad - (grad * out).sum(self.axis, keepdims=True))
