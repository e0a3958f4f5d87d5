"""Ops that reduce many numbers to few."""

import numpy as np

from ..common.arrays import Array, Result
from ..op import Op
from ..shapes.fitting import Axis, Shape, long_sum, reduced_shape
from .activations import softmax
from .notation import formula


class Reduction(Op):
    """What they share: `axis` (None for all, a number or a tuple) and `keepdims`, as in NumPy."""

    traceable = rowwise = True
    axis: Axis = None
    keepdims = False

    def infer_shape(self, *shapes: Shape) -> Shape:
        return reduced_shape(shapes[0], self.axis, self.keepdims)

    def with_axes(self, reduced: Array) -> Array:
        """An array shaped like the output, with the reduced axes put back so that it broadcasts against x."""
        return reduced if self.keepdims or self.axis is None else np.expand_dims(reduced, self.axis)

    def spread(self, grad: Array, x: Array) -> Array:
        """Give each element of x the gradient of the output that it went into."""
        return np.full_like(x, self.with_axes(grad))


class Sum(Reduction):
    """out = Σx. Every term has derivative 1, so each gets a copy of the gradient: ∂L/∂xᵢ = g."""

    merge_rows = "sum"

    def forward(self, x: Array) -> Result:
        return long_sum(x, self.axis, self.keepdims)

    def backward_x(self, grad: Array, out: Array, x: Array) -> Array:
        return self.spread(grad, x)


class Mean(Reduction):
    """out = Σx/n. Every term has derivative 1/n, so ∂L/∂xᵢ = g/n."""

    merge_rows = "mean"

    def forward(self, x: Array) -> Result:
        total = long_sum(x, self.axis, self.keepdims)
        n = x.size // total.size
        return total / n

    def backward_x(self, grad: Array, out: Array, x: Array) -> Array:
        n = x.size // out.size
        return self.spread(grad / n, x)


class SumOfSquares(Op):
    """out = Σx², as in an L2 penalty. Each xᵢ is in one term, with derivative 2xᵢ, so ∂L/∂x = 2g·x."""

    traceable = True
    merge_rows = "sum"
    signature = "(...)->()"

    def forward(self, x: Array) -> Result:
        return (x**2).sum()

    def backward_x(self, grad: Array, out: Array, x: Array) -> Array:
        return 2 * grad * x


class Max(Reduction):
    """out = max x. Only the largest element moves it, so ∂L/∂x = g ⊙ [x = out]. Ties share that equally."""

    def forward(self, x: Array) -> Result:
        return x.max(self.axis, keepdims=self.keepdims)

    @formula("self.with_axes(grad) / self.chosen(out, x).sum(self.axis, keepdims=True) * self.chosen(out, x)")
    def backward_x(self, grad: Array, out: Array, x: Array) -> Result:
        is_chosen = self.chosen(out, x)
        with np.errstate(invalid="ignore"):  # beside a NaN none is chosen, and 0/0 passes that NaN on
            share = is_chosen / is_chosen.sum(self.axis, keepdims=True)
        return np.where(is_chosen == 1, self.with_axes(grad), 0) * share

    def chosen(self, out: Array, x: Array) -> Result:
        return (x == self.with_axes(out)).astype(x.dtype)


class Min(Max):
    """out = min x. Only the smallest element moves it, so ∂L/∂x = g ⊙ [x = out]. Ties share that equally."""

    def forward(self, x: Array) -> Result:
        return x.min(self.axis, keepdims=self.keepdims)


class LogSumExp(Reduction):
    """out = log Σ exp(x), a smooth maximum. Its derivative is exp(xᵢ)/Σ exp(x), so ∂L/∂x = g ⊙ softmax(x)."""

    @formula("np.log(np.exp(x).sum(self.axis, keepdims=self.keepdims))", symbol="logsumexp")
    def forward(self, x: Array) -> Result:
        largest = x.max(self.axis, keepdims=self.keepdims)
        shift = np.where(abs(largest) == np.inf, 0, largest)  # ∞ − ∞ would be NaN
        with np.errstate(over="ignore", divide="ignore"):
            powers = np.exp(x - self.with_axes(shift))
            return shift + np.log(long_sum(powers, self.axis, self.keepdims))

    def backward_x(self, grad: Array, out: Array, x: Array) -> Array:
        return self.with_axes(grad) * softmax(x, axis=self.axis)
