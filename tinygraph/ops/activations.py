"""Activation functions, and the exponential."""

import math

import numpy as np

from ..common.arrays import Array, Result
from ..op import Op
from ..shapes.fitting import Axis, Shape, ShapeError, axes_of, long_sum
from .arithmetic import Elementwise
from .notation import formula, named


class Sigmoid(Elementwise):
    """out = σ(x) = 1/(1 + e⁻ˣ).

    Its derivative is e⁻ˣ/(1 + e⁻ˣ)² = out·(1 − out), so ∂L/∂x = g ⊙ out·(1 − out).
    """

    @formula("1 / (1 + np.exp(-x))", symbol="σ")
    def forward(self, x: Array) -> Result:
        return sigmoid(x)

    def backward_x(self, grad: Array, out: Array, x: Array) -> Array:
        return grad * out * (1 - out)


@named("σ", as_ops=Sigmoid)
def sigmoid(x: Array) -> Result:
    """σ(x) is 1/(1 + exp(−x))"""
    with np.errstate(over="ignore"):  # e⁻ˣ = inf gives the right answer, 0
        return 1 / (1 + np.exp(-x))


class Tanh(Elementwise):
    """out = tanh x = sinh x/cosh x. Its derivative is (cosh²x − sinh²x)/cosh²x, so ∂L/∂x = g ⊙ (1 − out²)."""

    def forward(self, x: Array) -> Array:
        return np.tanh(x)

    def backward_x(self, grad: Array, out: Array, x: Array) -> Array:
        return grad * (1 - out**2)


class ReLU(Elementwise):
    """out = max(x, 0). Its derivative is 1 to the right of 0 and 0 elsewhere, so ∂L/∂x = g ⊙ [x > 0]."""

    @formula(symbol="ReLU")
    def forward(self, x: Array) -> Array:
        return np.maximum(x, 0)

    def backward_x(self, grad: Array, out: Array, x: Array) -> Array:
        return np.where(x > 0, grad, 0)  # a product would turn an infinite gradient into NaN


class GELU(Elementwise):
    """out = x·Φ(x), where Φ is the standard normal distribution function. It is a smooth ReLU.

    Φ's derivative is the density φ(x) = exp(−x²/2)/√(2π), so ∂L/∂x = g ⊙ (Φ(x) + x·φ(x)).
    With `approximate`, Φ gives way to Ψ = (1 + tanh u)/2, where u = √(2/π)·(x + 0.044715x³),
    and φ to its derivative ψ = 2Ψ(1 − Ψ)·u′.
    """

    approximate = False

    def infer_shape(self, *shapes: Shape) -> Shape:
        if self.approximate not in (False, True):  # PyTorch's "none" would count as True
            raise ShapeError(f"approximate must be False, or True for tanh, got {self.approximate!r}")
        return shapes[0]

    @formula(symbol="GELU")
    def forward(self, x: Array) -> Result:
        return x * (tanh_cdf if self.approximate else normal_cdf)(x)

    def backward_x(self, grad: Array, out: Array, x: Array) -> Result:
        cdf, density = (tanh_cdf, tanh_density) if self.approximate else (normal_cdf, normal_density)
        return grad * (cdf(x) + x * density(x))


@named("Φ")
def normal_cdf(x: Array) -> Result:
    """Φ(x) is (1 + erf(x/√2))/2, the standard normal distribution function"""
    from scipy.special import ndtr  # SciPy is slow to import

    return ndtr(x)


@named("φ")
def normal_density(x: Array) -> Result:
    """φ(x) is exp(−x²/2)/√(2π), the standard normal density"""
    return np.exp(-(x**2) / 2) / math.sqrt(2 * math.pi)


@named("Ψ")
def tanh_cdf(x: Array) -> Result:
    """Ψ(x) is (1 + tanh u)/2, with u = √(2/π)·(x + 0.044715x³). It is close to the normal Φ(x)"""
    return (1 + np.tanh(math.sqrt(2 / math.pi) * x * (1 + 0.044715 * x**2))) / 2


@named("ψ")
def tanh_density(x: Array) -> Result:
    """ψ(x) is 2Ψ(x)(1 − Ψ(x))·du/dx, the derivative of Ψ"""
    cdf = tanh_cdf(x)
    return 2 * cdf * (1 - cdf) * math.sqrt(2 / math.pi) * (1 + 3 * 0.044715 * x**2)


class Exp(Elementwise):
    """out = eˣ, which is its own derivative, so ∂L/∂x = g ⊙ out."""

    domain = {"x": (-600.0, 600.0)}

    def forward(self, x: Array) -> Array:
        return np.exp(x)

    def backward_x(self, grad: Array, out: Array, x: Array) -> Array:
        return grad * out


class AlongAxis(Op):
    """An op that combines the elements along `axis`, and keeps the shape."""

    traceable = True
    axis: Axis = -1

    @property
    def rowwise(self) -> bool:
        return 0 not in axes_of(self.inputs[0].shape, self.axis)

    def infer_shape(self, *shapes: Shape) -> Shape:
        axes_of(shapes[0], self.axis)
        return shapes[0]


class Softmax(AlongAxis):
    """outᵢ = exp(xᵢ)/Σⱼ exp(xⱼ) along `axis`. A score of −∞ gives exactly 0, even if its whole row is −∞.

    ∂outⱼ/∂xᵢ = outⱼ·([i = j] − outᵢ). Weighting by gⱼ and summing over j gives ∂L/∂x = out ⊙ (g − Σ g ⊙ out).
    """

    @formula("np.exp(x) / np.exp(x).sum(self.axis, keepdims=True)", symbol="softmax")
    def forward(self, x: Array) -> Array:
        return softmax(x, axis=self.axis)

    def backward_x(self, grad: Array, out: Array, x: Array) -> Result:
        return out * (grad - long_sum(grad * out, self.axis, keepdims=True))


@named("softmax", as_ops=Softmax)
def softmax(x: Array, *, axis: Axis) -> Result:
    """softmax(x) is exp(x)/Σ exp(x), along the axis below it"""
    powers = np.exp(minus_largest(x, axis))
    total = long_sum(powers, axis, keepdims=True)
    return powers / np.maximum(total, 1)  # the total is below 1 only where every score is −∞


def minus_largest(x: Array, axis: Axis) -> Result:
    """The scores minus their largest along `axis`. The shift cancels in a softmax, and keeps exp finite."""
    largest = x.max(axis, keepdims=True)
    with np.errstate(over="ignore"):
        return x - np.where(largest == -np.inf, 0, largest)  # −∞ − (−∞) would be NaN
