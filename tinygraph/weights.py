"""The Parameters being trained, side by side in one vector, so that an update is a few array operations."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from .arrays import Array
from .nodes import Parameter


class Weights:
    """`by_name` has each Parameter's part of the vector. Leaving a `with` block stores them."""

    def __init__(self, parameters: Sequence[Parameter]) -> None:
        self._parameters = {str(node.name): node for node in parameters}
        self._flat = self.flatten({name: node.value for name, node in self._parameters.items()})
        self._previous, self._zeros = self._flat.copy(), np.zeros_like(self._flat)
        self.by_name, self.size = dict[str, Array](), 0
        for name, node in self._parameters.items():
            self.by_name[name] = self._flat[self.size : self.size + node.value.size].reshape(node.value.shape)
            self.size += node.value.size

    def flatten(self, arrays: Mapping[str, Array]) -> Array:
        return np.concatenate([arrays[name] for name in self._parameters], axis=None)

    def update(self, step: Array) -> bool:
        """Subtract the step, and say whether the weights are still finite."""
        self._previous[:] = self._flat
        self._flat -= step
        return not math.isnan(self._flat.dot(self._zeros))  # 0·∞ is NaN; one quick pass

    def undo(self) -> None:
        self._flat[:] = self._previous

    def store(self) -> None:
        for name, value in self.by_name.items():
            self._parameters[name].value = value

    def __enter__(self) -> None:
        pass

    def __exit__(self, *error: object) -> None:
        self.store()
