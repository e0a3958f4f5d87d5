"""What an op's inputs may hold. The checker draws from any domain, and a run enforces these four."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .sizes import Size


@dataclass(frozen=True)
class Indices:
    """Whole numbers from 0 to `count` − 1. The op receives them as integers, and they get no gradient.

    `count` is a number, a name in the op's signature, or the name of one of its options.
    """

    count: Size

    def contains(self, x: Any) -> Any:
        in_range = (x >= 0) & (x < self.count)
        return in_range if x.dtype.kind == "i" else in_range & (np.floor(x) == x)

    def describe(self, name: str, op: object) -> str:
        return f"the indices '{name}' of {op} must be whole numbers from 0 to {int(self.count) - 1}"


class Labels(NamedTuple):
    """Numbers from 0 to 1."""

    low: float = 0.0
    high: float = 1.0

    def contains(self, x: Any) -> Any:
        return (x >= 0.0) & (x <= 1.0)

    def describe(self, name: str, op: object) -> str:
        return f"the labels '{name}' of a cross-entropy must be from 0 to 1"


class Probabilities(NamedTuple):
    """Numbers from 0 to 1, or NaN, as after divergence. The checker draws from `low` to `high` only."""

    low: float
    high: float

    def contains(self, x: Any) -> Any:
        return ~((x < 0) | (x > 1))

    def describe(self, name: str, op: object) -> str:
        return f"the probabilities '{name}' of {op} must be from 0 to 1, as Sigmoid or Softmax gives them"


class Unrounded(NamedTuple):
    """Numbers between those at which float32 starts to skip whole numbers."""

    low: float = -(2.0**24)
    high: float = 2.0**24

    def contains(self, x: Any) -> Any:
        return ~((x <= self.low) | (x >= self.high))

    def describe(self, name: str, op: object) -> str:
        return f"'{name}' becomes an index by way of float32, so it must be below 2²⁴ or it would be rounded"


Enforced = Unrounded | Indices | Labels | Probabilities
Domain = Enforced | tuple[float, float] | Callable[[Any], Any]
