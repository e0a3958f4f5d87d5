"""What an op's inputs may hold. The checker draws from any domain, and a run enforces Indices."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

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


Domain = Indices | tuple[float, float] | Callable[[Any], Any]
