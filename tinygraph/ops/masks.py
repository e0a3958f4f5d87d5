"""Masks of 0 and 1, and the ops that choose between two numbers."""

from typing import Any

import numpy as np

from ..common.arrays import Array, Integers, Result
from ..nodes import Node
from ..op import as_node
from ..shapes import Indices, Shape, ShapeError, unbroadcast
from .arithmetic import Elementwise
from .notation import formula, named


class Mask(Elementwise):
    """out = 1 where the `function` holds, as in x > 0, and 0 elsewhere. No gradient flows through it."""

    constant_inputs = ("xs",)
    value_type = bool
    function: Any = np.greater
    _truth: bool | None = None

    def forward(self, *xs: Array) -> Result:
        return self.function(*xs)

    def __bool__(self) -> bool:
        if self._truth is None:
            raise TypeError("a comparison of nodes is a mask, not True or False. Use np.where(mask, a, b)")
        return self._truth


class _Misfit(Node):
    """a == b, for two nodes whose shapes don't fit. Only using it as a mask is an error."""

    def __init__(self, error: ShapeError, truth: bool) -> None:
        self.error, self.truth = error, truth

    @property
    def shape(self) -> Shape:  # type: ignore[override]
        raise self.error

    def __bool__(self) -> bool:
        return self.truth


def compare(function: np.ufunc, a: Node, b: Any) -> Any:
    """a == b or a != b, as a mask. Its truth value says whether they are one node, so `w in [w, b]` works."""
    try:
        other = as_node(b)
    except ValueError:  # such as None, or text
        return NotImplemented
    if other is not b:
        return Mask(a, other, function=function)
    truth = (a is b) == (function is np.equal)
    try:
        return Mask(a, b, function=function, _truth=truth)
    except ShapeError as error:
        return _Misfit(error, truth)


class Where(Elementwise):
    """out = a where the mask is 1, and b where it is 0. The gradient goes to the one that was chosen.

    So ∂L/∂a = g ⊙ [mask = 1] and ∂L/∂b = g ⊙ [mask = 0].
    """

    domain = {"mask": Indices(2)}

    def forward(self, mask: Integers, a: Array, b: Array) -> Array:
        return np.where(mask == 1, a, b)

    def backward_a(self, grad: Array, out: Array, mask: Integers, a: Array, b: Array) -> Array:
        return unbroadcast(np.where(mask == 1, grad, 0), a.shape)

    def backward_b(self, grad: Array, out: Array, mask: Integers, a: Array, b: Array) -> Array:
        return unbroadcast(np.where(mask == 0, grad, 0), b.shape)


class Maximum(Elementwise):
    """out = max(a, b), for each element. The gradient goes to the larger one, and a tie shares it."""

    def forward(self, a: Array, b: Array) -> Array:
        return np.maximum(a, b)

    @formula("unbroadcast(grad * ((a == out) - (a == b) / 2), a.shape)")
    def backward_a(self, grad: Array, out: Array, a: Array, b: Array) -> Array:
        return unbroadcast(_share(grad, out, a, b), a.shape)

    @formula("unbroadcast(grad * ((b == out) - (a == b) / 2), b.shape)")
    def backward_b(self, grad: Array, out: Array, a: Array, b: Array) -> Array:
        return unbroadcast(_share(grad, out, b, a), b.shape)


class Minimum(Maximum):
    """out = min(a, b), for each element. The gradient goes to the smaller one, and a tie shares it."""

    def forward(self, a: Array, b: Array) -> Array:
        return np.minimum(a, b)


def _share(grad: Array, out: Array, x: Array, other: Array) -> Array:
    """The part of the gradient that x gets. If neither was chosen, one of them is NaN, and so is this."""
    if_chosen = np.where(other == out, grad / 2, grad)
    return np.where(x == out, if_chosen, np.where(other == out, 0, grad * np.nan))


class StopGradient(Elementwise):
    """out = x, taken as a constant: no gradient flows back through it."""

    constant_inputs = ("x",)

    def forward(self, x: Array) -> Array:
        return stopped(x)


@named("stopgrad")
def stopped(x: Array) -> Array:
    """stopgrad(x) is x, taken as a constant: no gradient flows back through it"""
    return x


class Prefer(Elementwise):
    """out = value. `other` is the same number, computed in another way. Both get the gradient."""

    def forward(self, value: Array, other: Array) -> Array:
        return value

    def backward_value(self, grad: Array, out: Array, value: Array, other: Array) -> Array:
        return grad

    def backward_other(self, grad: Array, out: Array, value: Array, other: Array) -> Array:
        return grad
