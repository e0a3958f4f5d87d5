"""Cross-entropy losses. Sum or Mean reduces them to one number.

Each is followed by the fused op that computes it together with its activation, from the scores. A probability
rounds to 0 or 1 long before its score is extreme, but the fused ops are exact at any finite score.
"""

from typing import Any

import numpy as np

from ..common.arrays import INTEGER, Array, Result
from ..nodes import Input, Node, Parameter
from ..op import Op, as_node
from ..shapes.fitting import Shape, ShapeError, axes_of, reduced_shape, unbroadcast
from .activations import AlongAxis, Softmax
from .arithmetic import Elementwise, finite_where_zero
from .checks import Labels, Probabilities
from .logarithms import log_of_softmax, log_softmax, score_of, sigmoid_minus, softmax_minus
from .notation import formula
from .selection import OneHot


class Binary(Elementwise):
    """A loss for each element, from a label that is 0, 1 or in between."""

    signature = "(...),(...)->(...) | (...),()->(...)"
    domain = {"y": Labels((0.0, 1.0))}

    def infer_shape(self, *shapes: Shape) -> Shape:
        if shapes[1] not in (shapes[0], ()):
            raise ShapeError("the labels need the same shape, or must be one number for all")
        return shapes[0]


class BCE(Binary):
    """out = −y·log p − (1 − y)·log(1 − p), for each element. A scalar label applies to all of them.

    Its derivative in p is (1 − y)/(1 − p) − y/p, so ∂L/∂p = g ⊙ (p − y)/(p(1 − p)).
    It is linear in y, so ∂L/∂y = g ⊙ (log(1 − p) − log p).
    """

    domain = {"p": Probabilities((1e-6, 1 - 1e-6)), "y": Labels((0.0, 1.0))}

    @formula("-y * np.log(p) - (1 - y) * np.log(1 - p)", symbol="BCE")
    def forward(self, p: Array, y: Array) -> Array:
        with np.errstate(divide="ignore"):
            return -y * _unless_zero(y, np.log(p)) - (1 - y) * _unless_zero(1 - y, np.log1p(-p))

    @formula("grad * (p - y) / (p * (1 - p))")
    def backward_p(self, grad: Array, out: Array, p: Array, y: Array) -> Array:
        with np.errstate(all="ignore"):  # a certain and wrong p has an infinite derivative
            return grad * (_ratio(1 - y, 1 - p) - _ratio(y, p))

    @formula("unbroadcast(grad * (np.log(1 - p) - np.log(p)), y.shape)")
    def backward_y(self, grad: Array, out: Array, p: Array, y: Array) -> Array:
        return unbroadcast(grad * (np.log1p(-p) - np.log(p)), y.shape)

    def computed_as(self) -> Op:
        p, y = self.inputs
        z = score_of(p)
        return self if z is None else SigmoidBCE(z, y)


class SigmoidBCE(Binary):
    """out = BCE(p, y), where p = σ(z). That is max(z, 0) − yz + log(1 + exp(−|z|)), which can't overflow.

    p(1 − p) cancels in the chain rule, so ∂L/∂z = g ⊙ (p − y). It is linear in y, so ∂L/∂y = −g ⊙ z.
    """

    def forward(self, z: Array, y: Array) -> Array:
        return ((z > 0.0) - y) * z + np.log1p(np.exp(-abs(z)))

    def backward_z(self, grad: Array, out: Array, z: Array, y: Array) -> Result:
        p_minus_y = sigmoid_minus(z, y)
        return grad * p_minus_y

    def backward_y(self, grad: Array, out: Array, z: Array, y: Array) -> Array:
        return unbroadcast(-grad * z, y.shape)


class OverClasses(AlongAxis):
    """A loss that sums over the classes, which lie along `axis`."""

    signature = "(...,k),(...,k)->(...)"
    domain = {"y": Labels((0.0, 1.0))}

    def infer_shape(self, *shapes: Shape) -> Shape:
        if shapes[0] != shapes[1]:
            raise ShapeError("the labels need the same shape, or one axis fewer and dtype=int")
        return reduced_shape(shapes[0], self.axis)

    def for_each_class(self, grad: Array, y: Array) -> Array:
        return np.expand_dims(grad, axes_of(y.shape, self.axis))


class CrossEntropy(OverClasses):
    """out = −Σₖ yₖ·log pₖ along `axis`. The labels are one-hot, soft, or class numbers with one axis fewer.

    Each pₖ and yₖ is in one term, so ∂L/∂p = −g ⊙ y/p and ∂L/∂y = −g ⊙ log p, with a row's g for all its k.
    """

    domain = {"p": Probabilities((1e-6, 1.0)), "y": Labels((0.0, 1.0))}

    def __init__(self, *inputs: Any, **options: Any) -> None:
        nodes = [as_node(each) for each in inputs]
        if len(nodes) == 2 and _are_class_numbers(*nodes):
            (axis,) = axes_of(nodes[0].shape, options.get("axis", self.axis))
            nodes[1] = OneHot(nodes[1], classes=nodes[0].shape[axis], axis=axis)
        super().__init__(*nodes, **options)
        p = self.inputs[0]
        if isinstance(p, Softmax) and set(axes_of(p.shape, p.axis)) != set(axes_of(p.shape, self.axis)):
            raise ShapeError(f"{self} has axis={self.axis}, but {p} has axis={p.axis}; give both the same")

    @formula("-(y * np.log(p)).sum(self.axis)", symbol="CE")
    def forward(self, p: Array, y: Array) -> Result:
        with np.errstate(divide="ignore"):
            return -(y * _unless_zero(y, np.log(p))).sum(self.axis)

    @formula("-self.for_each_class(grad, y) * y / p")
    def backward_p(self, grad: Array, out: Array, p: Array, y: Array) -> Array:
        with np.errstate(all="ignore"):
            return -self.for_each_class(grad, y) * _ratio(y, p)

    @formula("-self.for_each_class(grad, y) * np.log(p)")
    def backward_y(self, grad: Array, out: Array, p: Array, y: Array) -> Array:
        with np.errstate(divide="ignore"):
            return -self.for_each_class(grad, y) * finite_where_zero(y, np.log(p))

    def computed_as(self) -> Op:
        p, y = self.inputs
        if isinstance(p, Softmax) and set(axes_of(p.shape, p.axis)) == set(axes_of(p.shape, self.axis)):
            return SoftmaxCrossEntropy(*p.inputs, y, axis=self.axis)
        log_p = log_of_softmax(p)
        return self if log_p is None else LogLoss(log_p, y, axis=self.axis)

    def sums_to_one(self) -> dict[Node, tuple[int, ...]]:
        y = self.inputs[1]
        return {y: tuple(sorted(axes_of(y.shape, self.axis)))}


class SoftmaxCrossEntropy(OverClasses):
    """out = −Σₖ yₖ·log pₖ, where p = softmax(z), so log pₖ = zₖ − log Σⱼ exp(zⱼ).

    So ∂L/∂z = g ⊙ (p·Σy − y), which is g ⊙ (p − y) where y sums to 1, and ∂L/∂y = −g ⊙ log p.
    """

    def forward(self, z: Array, y: Array) -> Result:
        log_p = log_softmax(z, axis=self.axis)
        return -(y * _unless_zero(y, log_p)).sum(self.axis)

    def backward_z(self, grad: Array, out: Array, z: Array, y: Array) -> Array:
        p_minus_y = softmax_minus(z, y, axis=self.axis)
        return self.for_each_class(grad, y) * p_minus_y

    def backward_y(self, grad: Array, out: Array, z: Array, y: Array) -> Array:
        return -self.for_each_class(grad, y) * finite_where_zero(y, log_softmax(z, axis=self.axis))


class LogLoss(OverClasses):
    """out = −Σₖ yₖ·log pₖ, given log p. So ∂L/∂(log p) = −g ⊙ y and ∂L/∂y = −g ⊙ log p."""

    def forward(self, log_p: Array, y: Array) -> Result:
        return -(y * _unless_zero(y, log_p)).sum(self.axis)

    def backward_log_p(self, grad: Array, out: Array, log_p: Array, y: Array) -> Array:
        return -self.for_each_class(grad, y) * y

    def backward_y(self, grad: Array, out: Array, log_p: Array, y: Array) -> Array:
        return -self.for_each_class(grad, y) * finite_where_zero(y, log_p)


def _ratio(y: Array, p: Array) -> Array:
    """y/p, where 0/0 is 0."""
    return y / np.where((y == 0) & (p == 0), 1, p)


def _unless_zero(weight: Array, term: Array) -> Array:
    """`term`, or 0 where its weight is 0. So 0·log 0 is 0."""
    return np.where(weight == 0, 0, term)


def _are_class_numbers(p: Node, y: Node) -> bool:
    is_declared_real = isinstance(y, Parameter) or (isinstance(y, Input) and y.dtype != INTEGER)
    return len(y.shape) == len(p.shape) - 1 and not is_declared_real
