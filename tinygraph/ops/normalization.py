"""Layer and batch normalisation. Both standardise x, over different axes, and then scale and shift it."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..common.arrays import FLOAT, Array, Result
from ..nodes import Constant, Node, Parameter
from ..op import Op, as_node
from ..shapes.fitting import Axis, Shape, ShapeError, long_sum, unbroadcast
from ..shapes.sizes import evaluate_all
from .notation import formula, named


@named("mean")
def mean(x: Array, *, axis: Axis) -> Result:
    """mean(x) is the mean along the axes below it"""
    total = long_sum(x, axis, keepdims=True)
    return total / (x.size // total.size)


@named("std")
def std(x: Array, *, axis: Axis, eps: float) -> Result:
    """std(x) is √(variance + eps), along the axes below it"""
    centred = x - mean(x, axis=axis)
    return np.sqrt(mean(centred**2, axis=axis) + eps)


@named("standardize")
def standardize(x: Array, *, axis: Axis, eps: float) -> Result:
    """x̂, or standardize(x), is (x − mean(x))/std(x)"""
    centred = x - mean(x, axis=axis)
    return centred / np.sqrt(mean(centred**2, axis=axis) + eps)


def standardize_backward(g: Array, x: Array, axis: Axis, eps: float) -> Array:
    """∂L/∂x from g = ∂L/∂x̂. The three terms are the paths through x itself, its mean and its variance."""
    x_hat = standardize(x, axis=axis, eps=eps)
    return (g - mean(g, axis=axis) - x_hat * mean(g * x_hat, axis=axis)) / std(x, axis=axis, eps=eps)


class LayerNorm(Op):
    """out = gain ⊙ x̂ + bias, where x̂ = (x − mean(x))/s and s = √(var(x) + eps), along the last axis.

    The mean and s depend on x too. With ĝ = g ⊙ gain, the three paths add up to
    ∂L/∂x = (ĝ − mean(ĝ) − x̂ ⊙ mean(ĝ ⊙ x̂))/s. Summed over the rows, ∂L/∂gain = Σ g ⊙ x̂ and ∂L/∂bias = Σ g.
    """

    traceable = True
    signature = "(...,d),(d),(d)->(...,d)"
    eps = 1e-5

    @property
    def rowwise(self) -> bool:
        return len(self.shape) > 1

    def infer_shape(self, *shapes: Shape) -> Shape:
        _require_eps(self)
        return super().infer_shape(*shapes)

    @formula(symbol="LayerNorm")
    def forward(self, x: Array, gain: Array, bias: Array) -> Array:
        return gain * standardize(x, axis=-1, eps=self.eps) + bias

    def backward_x(self, grad: Array, out: Array, x: Array, gain: Array, bias: Array) -> Array:
        return standardize_backward(grad * gain, x, -1, self.eps)

    def backward_gain(self, grad: Array, out: Array, x: Array, gain: Array, bias: Array) -> Array:
        return unbroadcast(grad * standardize(x, axis=-1, eps=self.eps), gain.shape)

    def backward_bias(self, grad: Array, out: Array, x: Array, gain: Array, bias: Array) -> Array:
        return unbroadcast(grad, bias.shape)


class Statistic(Node):
    """A running statistic of training, such as BatchNorm's mean. It is `start` everywhere until it is set.

    A graph names it after its `owner`, as in "gain.running_mean".
    """

    value: Any = Parameter.value  # it is read and set in the same way

    def __init__(self, role: str, symbol: str, owner: Node, start: float) -> None:
        self.role = role
        self.symbol = symbol
        self.owner = owner
        self.shape = owner.shape
        known = owner.value.shape if isinstance(owner, Parameter | Constant) else ()
        self.dtype = getattr(owner, "dtype", FLOAT)
        self._value = np.full(known, start, self.dtype)

    def value_at(self, sizes: Mapping[str, int], seed: tuple[int, ...] = ()) -> Array:
        return self._value if self._value.ndim else np.full(evaluate_all(self.shape, sizes), self._value)


class BatchNorm(Op):
    """out = gain ⊙ x̂ + bias for each channel, which is the second axis. Give it x, gain and bias.

    In training, x̂ is standardised by the batch's own mean and s = √(var + eps), over all other axes.
    Then, as for LayerNorm, ∂L/∂x = gain ⊙ (g − mean(g) − x̂ ⊙ mean(g ⊙ x̂))/s.
    An ordinary run uses the running `mean` and `variance`, which are constants, so ∂L/∂x = gain ⊙ g/s.
    In both, ∂L/∂gain = Σ g ⊙ x̂ and ∂L/∂bias = Σ g.
    """

    traceable = True
    signature = " | ".join(f"({x}),(c),(c),(c),(c)->({x})" for x in ["n,c", "n,c,t", "n,c,h,w", "n,c,t,h,w"])
    domain = {"variance": (1e-3, 1000.0)}
    eps = 1e-5
    momentum = 0.1
    training = False

    def __init__(self, *inputs: Any, **options: Any) -> None:
        if len(inputs) == 3:
            x, gain, bias = map(as_node, inputs)
            running = Statistic("running_mean", "μ", gain, 0), Statistic("running_var", "v", gain, 1)
            if isinstance(gain, Parameter):  # they belong to it, so a model that is built again finds them
                gain.statistics = gain.statistics or running
            inputs = (x, gain, bias, *getattr(gain, "statistics", running))
        super().__init__(*inputs, **options)

    @property
    def rowwise(self) -> bool:
        return not self.training

    def infer_shape(self, *shapes: Shape) -> Shape:
        _require_eps(self)
        if not 0 <= self.momentum <= 1:
            raise ValueError(f"{self}: momentum must be from 0 to 1, got {self.momentum}")
        if len(shapes[0]) < 2 or any(shape != shapes[0][1:2] for shape in shapes[1:]):
            raise ShapeError("x must be (n, channels, ...), and gain and bias must be (channels,)")
        return shapes[0]

    def x_hat(self, x: Array, mean: Array, variance: Array) -> Array:
        if self.training:
            return standardize(x, axis=_batch_axes(x), eps=self.eps)
        return (x - _per_channel(mean, x)) / _per_channel(np.sqrt(variance + self.eps), x)

    @formula(symbol="BatchNorm")
    def forward(self, x: Array, gain: Array, bias: Array, mean: Array, variance: Array) -> Array:
        return _per_channel(gain, x) * self.x_hat(x, mean, variance) + _per_channel(bias, x)

    def backward_x(
        self, grad: Array, out: Array, x: Array, gain: Array, bias: Array, mean: Array, variance: Array
    ) -> Array:
        if self.training:
            return _per_channel(gain, x) * standardize_backward(grad, x, _batch_axes(x), self.eps)
        return _per_channel(gain / np.sqrt(variance + self.eps), x) * grad

    def backward_gain(
        self, grad: Array, out: Array, x: Array, gain: Array, bias: Array, mean: Array, variance: Array
    ) -> Result:
        return long_sum(grad * self.x_hat(x, mean, variance), _batch_axes(x))

    def backward_bias(
        self, grad: Array, out: Array, x: Array, gain: Array, bias: Array, mean: Array, variance: Array
    ) -> Result:
        return long_sum(grad, _batch_axes(x))

    def in_training(self) -> Op:
        return self.with_inputs(self.inputs, training=True)

    def move_statistics(self, latest: dict[Any, Node]) -> None:
        """Each moves a share `momentum` of the way to its channel's mean, or unbiased variance, in the batch.

        One value says nothing of the variance, so a batch with only one for each channel changes nothing.
        """
        x, _, _, *running = self.inputs
        axes = (0, *range(2, len(x.shape)))
        freedom = math.prod(x.shape[axis] for axis in axes) - 1
        centre = x.mean(axes, keepdims=True)
        variance = ((x - centre) ** 2).sum(axes, keepdims=True) / np.maximum(freedom, 1)
        for statistic, new in zip(running, (centre, variance), strict=True):
            if self.training and isinstance(statistic, Statistic):
                old = latest.get(statistic, statistic)  # towers that share it move it in turn
                latest[statistic] = old + self.momentum * np.minimum(freedom, 1) * (new.ravel() - old)


def _batch_axes(x: Array) -> tuple[int, ...]:
    return (0, *range(2, x.ndim))


def _per_channel(vector: Array, x: Array) -> Array:
    """A vector of channels, with the axes that it needs to broadcast against x."""
    return np.expand_dims(vector, tuple(range(1, x.ndim - 1)))


def _require_eps(op: LayerNorm | BatchNorm) -> None:
    if not 0 <= op.eps < math.inf:
        raise ValueError(f"{op}: eps must be finite and at least 0, got {op.eps}")
