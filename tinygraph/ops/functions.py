"""The other elementwise functions of NumPy and SciPy."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..common.arrays import Array, Result
from ..shapes import unbroadcast
from .activations import sigmoid
from .arithmetic import Elementwise

# For each function, by name: its derivatives, from its result and its arguments.
DERIVATIVES: dict[str, Callable[..., list[Any]]] = {
    "sin": lambda out, x: [np.cos(x)],
    "cos": lambda out, x: [-np.sin(x)],
    "tan": lambda out, x: [1 + out**2],
    "sinh": lambda out, x: [np.cosh(x)],
    "cosh": lambda out, x: [np.sinh(x)],
    "arcsin": lambda out, x: [(1 - x**2) ** -0.5],
    "arccos": lambda out, x: [-((1 - x**2) ** -0.5)],
    "arctan": lambda out, x: [1 / (1 + x**2)],
    "arcsinh": lambda out, x: [(x**2 + 1) ** -0.5],
    "arccosh": lambda out, x: [(x**2 - 1) ** -0.5],
    "arctanh": lambda out, x: [1 / (1 - x**2)],
    "expm1": lambda out, x: [np.exp(x)],
    "exp2": lambda out, x: [out * math.log(2)],
    "log1p": lambda out, x: [1 / (1 + x)],
    "log2": lambda out, x: [1 / (x * math.log(2))],
    "log10": lambda out, x: [1 / (x * math.log(10))],
    "cbrt": lambda out, x: [1 / (3 * out**2)],
    "logaddexp": lambda out, a, b: [sigmoid(a - b), sigmoid(b - a)],
    "hypot": lambda out, a, b: [a / out, b / out],
    "arctan2": lambda out, a, b: [b / (a**2 + b**2), -a / (a**2 + b**2)],
    "erf": lambda out, x: [2 / math.sqrt(math.pi) * np.exp(-(x**2))],
    "erfc": lambda out, x: [-2 / math.sqrt(math.pi) * np.exp(-(x**2))],
    "ndtr": lambda out, x: [np.exp(-(x**2) / 2) / math.sqrt(2 * math.pi)],
    "logit": lambda out, x: [1 / (x * (1 - x))],
    "log_expit": lambda out, x: [sigmoid(-x)],
}
_STEPS = ("sign", "floor", "ceil", "rint", "trunc", "floor_divide", "heaviside")


class Function(Elementwise):
    """out = function(x), for each element. So ∂L/∂x = g ⊙ its derivative, and a step function has none."""

    function: Any = np.arctan

    @property
    def constant_inputs(self) -> tuple[str, ...]:
        return ("xs",) if self.function.__name__ in _STEPS else ()

    def forward(self, *xs: Array) -> Result:
        return self.function(*xs)

    def backward_xs(self, grad: Array, out: Array, *xs: Array) -> list[Array]:
        name = self.function.__name__
        if name not in DERIVATIVES:
            raise ValueError(f"the derivative of {name} is not built in: write it as a tg.Op, with its rule")
        derivatives = DERIVATIVES[name](out, *xs)
        return [unbroadcast(grad * each, x.shape) for each, x in zip(derivatives, xs, strict=True)]
