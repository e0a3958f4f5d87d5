"""Dropout. Its random mask is a leaf of the graph, so its rules are as repeatable as any other op's."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from ..common.arrays import Array
from ..nodes import Node
from ..op import Op
from ..shapes import Shape, ShapeError, evaluate_all
from .arithmetic import Elementwise
from .notation import formula


class Dropout(Elementwise):
    """In training, out = x ⊙ M/(1 − rate), where the mask M is 0 with probability `rate` and 1 otherwise.

    So ∂L/∂x = g ⊙ M/(1 − rate). The division keeps the expected value at x, which an ordinary run gives.
    Give it x alone: `Graph.in_training` supplies the mask.
    """

    domain = {"mask": (0.0, 1.0)}
    rate = 0.5
    training = False

    def __init__(self, *inputs: Any, **options: Any) -> None:
        if len(inputs) == 2 and isinstance(inputs[1], Real):
            raise TypeError(f"Dropout's rate goes by keyword: Dropout(x, rate={inputs[1]})")
        if len(inputs) == 1:
            inputs = (*inputs, 1)  # an ordinary run has no use for a mask
        super().__init__(*inputs, **options)

    def infer_shape(self, *shapes: Shape) -> Shape:
        if not 0 <= self.rate < 1:
            raise ValueError(f"{self}: rate must be at least 0 and below 1, got {self.rate}")
        if shapes[1] not in (shapes[0], ()):
            raise ShapeError("the mask must have the shape of x")
        return shapes[0]

    @formula(symbol="dropout")
    def forward(self, x: Array, mask: Array) -> Array:
        return x * mask / (1 - self.rate) if self.training else x

    @formula("grad * mask / (1 - self.rate) if self.training else grad")
    def backward_x(self, grad: Array, out: Array, x: Array, mask: Array) -> Array:
        if not self.training:
            return grad
        return np.where(mask == 0, 0, grad) * mask / (1 - self.rate)  # ∞·0 would be NaN

    def in_training(self) -> Op:
        if self.training:
            return self
        x = self.inputs[0]
        self.infer_shape(x.shape, ())  # the rate may have been set since
        return self.with_inputs([x, RandomMask(x, self.rate)], training=True)


class RandomMask(Node):
    """An array like x, with 0 at a share `rate` of its places and 1 elsewhere, drawn from the run's seed."""

    symbol = "M"

    def __init__(self, x: Node, rate: float) -> None:
        self.shape, self.rate = x.shape, rate

    def value_at(self, sizes: Mapping[str, int], seed: tuple[int, ...] = ()) -> Array:
        return self.draw(evaluate_all(self.shape, sizes), seed)

    def draw(self, shape: tuple[int, ...], seed: tuple[int, ...]) -> Array:
        """As booleans, which a run converts to its own type."""
        return np.asarray(np.random.default_rng(seed).random(shape) >= self.rate)
