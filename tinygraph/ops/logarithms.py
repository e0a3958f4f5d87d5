"""The logarithm, and the fused ops that compute the logarithm of a probability from its score.

A probability rounds to 0 or 1 long before its score is extreme, and its logarithm is then lost.
"""

from collections.abc import Callable

import numpy as np

from ..common.arrays import Array, Result
from ..nodes import Constant, Node
from ..op import Op
from ..shapes.fitting import Axis, long_sum
from .activations import AlongAxis, Sigmoid, Softmax, minus_largest, sigmoid
from .arithmetic import Elementwise, Logarithm, Neg, Sub
from .masks import Prefer, StopGradient
from .matrix import Rearrangement
from .notation import named

_DEEPEST = 8  # ops between an activation and its loss


class Log(Logarithm):
    """out = log x, the natural logarithm. Its derivative is 1/x, so ∂L/∂x = g/x."""

    domain = {"x": (1e-9, 1000.0)}

    def forward(self, x: Array) -> Array:
        return np.log(x)

    def backward_x(self, grad: Array, out: Array, x: Array) -> Array:
        return grad / x

    def computed_as(self) -> Op:
        (p,) = self.inputs
        if (z := score_of(p)) is not None:
            return LogSigmoid(z)
        return log_of_softmax(p) or self


def score_of(p: Node, depth: int = _DEEPEST) -> Node | None:
    """The z for which p = σ(z), if a Sigmoid gave p."""
    if isinstance(p, Sigmoid):
        return p.inputs[0]  # type: ignore[no-any-return]
    one = p.inputs[0] if depth and isinstance(p, Sub) else None
    if isinstance(one, Constant) and one.name is None and np.array_equal(one.value, 1):
        z = score_of(p.inputs[1], depth - 1)
        return None if z is None else Neg(z)  # 1 − σ(z) = σ(−z)
    return _rearranged(p, score_of, depth)


def log_of_softmax(p: Node, depth: int = _DEEPEST) -> Op | None:
    """log p, from the scores, if a Softmax gave p."""
    if isinstance(p, Softmax):
        return LogSoftmax(*p.inputs, axis=p.axis)
    return _rearranged(p, log_of_softmax, depth)


def _rearranged(p: Node, found_for: Callable[[Node, int], Node | None], depth: int) -> Op | None:
    """If p only moves probabilities, as P[:, 0] does: the same moves, of what is found for those."""
    if not (depth and isinstance(p, Rearrangement) and p.traceable):
        return None
    inputs = list(p.inputs)
    for at in range(len(inputs) if p.is_variadic else 1):
        inputs[at] = found_for(inputs[at], depth - 1)
        if inputs[at] is None:
            return None
    return type(p)(*inputs, **p.options)


class LogSigmoid(Elementwise):
    """out = log σ(z). That is min(z, 0) − log(1 + exp(−|z|)), which can't overflow.

    Its derivative is 1 − σ(z) = σ(−z), so ∂L/∂z = g ⊙ σ(−z).
    """

    def forward(self, z: Array) -> Array:
        return np.minimum(z, 0) - np.log1p(np.exp(-abs(z)))

    def backward_z(self, grad: Array, out: Array, z: Array) -> Result:
        return grad * sigmoid(-z)


class LogSoftmax(AlongAxis):
    """outₖ = log pₖ = zₖ − log Σⱼ exp(zⱼ). So ∂outⱼ/∂zₖ = [j = k] − pₖ, and ∂L/∂z = g − p·Σg."""

    def forward(self, z: Array) -> Array:
        return log_softmax(z, axis=self.axis)

    def backward_z(self, grad: Array, out: Array, z: Array) -> Array:
        return -softmax_minus(z, grad, axis=self.axis)


class Residual(Sub):
    """out = p − y, in the graph of a gradient. It is exact where p rounds to y: the scores give it."""

    def computed_as(self) -> Op:
        p, y = self.inputs
        softmax = p.inputs[0] if p.inputs else None  # p·Σy
        if isinstance(p, Sigmoid):
            exact = sigmoid_minus(p.inputs[0], y)
        elif isinstance(softmax, Softmax):
            exact = softmax_minus(softmax.inputs[0], y, axis=softmax.axis)
        else:
            return self
        return Prefer(StopGradient(exact), Sub(p, y))


@named("residual", as_ops=lambda z, y: Residual(Sigmoid(z), y))
def sigmoid_minus(z: Array, y: Array) -> Result:
    """residual(z, y) is σ(z) − y"""
    e = np.exp(-abs(z))
    tail = e / (1.0 + e)  # the smaller of p and 1 − p, with all its digits
    return np.where(z > 0.0, (1.0 - y) - tail, tail - y)


@named(
    "residual", as_ops=lambda z, y, axis: Residual(Softmax(z, axis=axis) * np.sum(y, axis, keepdims=True), y)
)
def softmax_minus(z: Array, y: Array, *, axis: Axis) -> Result:
    """residual(z, y) is p·Σy − y, where p = softmax(z). If y sums to 1, that is p − y"""
    _, powers, rest = _softmax_terms(z, axis)
    # p = powers/(1 + rest). Over that denominator, a confident and right class gives (1 − 1) − rest exactly.
    return (powers * y.sum(axis, keepdims=True) - y - y * rest) / (1 + rest)


@named("logsoftmax", as_ops=lambda z, axis: Log(Softmax(z, axis=axis)))
def log_softmax(z: Array, axis: Axis) -> Array:
    """logsoftmax(z) is z − log Σ exp(z), along the axis below it"""
    shifted, _, rest = _softmax_terms(z, axis)
    return shifted - np.log1p(rest)


def _softmax_terms(z: Array, axis: Axis) -> tuple[Array, Array, Array]:
    """z − max z, its exponentials, and their sum without the largest, which is 1 and would round it away."""
    shifted = minus_largest(z, axis)
    powers = np.exp(shifted)
    largest = powers * (shifted == 0)
    ties = np.maximum(largest.sum(axis, keepdims=True) - 1, 0)
    rest = long_sum(powers - largest, axis, keepdims=True) + ties
    return shifted, powers, rest
