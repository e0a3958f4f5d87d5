"""Trying a user's method on numbers, to see that a formula or a copy really does the same."""

import copy
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from ..ops import Op

_TRIALS = ((2, 1.0), (5, 4.0), (3, 30.0), (7, np.inf))  # the first named size, and how far values are from 0
_PLACING = ("inputs", "options", "shape", "_name")


class Trial(NamedTuple):
    arguments: list[Array]
    sizes: dict[Any, int]
    result: Array

    def agrees(self, other: Array) -> bool:
        """On large values `other` may overflow, as a textbook's form does sooner than a careful one."""
        if np.shape(other) != self.result.shape:
            return False
        is_let_off = ~np.isfinite(other) & any(np.abs(each).max() > 30 for each in self.arguments)
        return bool(np.all(np.isclose(other, self.result, 1e-7, 1e-12, equal_nan=True) | is_let_off))


def own_state(op: Op) -> dict[str, Any]:
    """Its options and whatever else it holds, apart from its place in a graph."""
    return {key: value for key, value in vars(op).items() if key not in _PLACING}


def stand_in(op: Op) -> Op:
    """A copy to try rules on: what they keep on `self` mustn't reach the real op."""
    other = copy.copy(op)
    vars(other).update(copy.deepcopy(own_state(op)))
    return other


def trials(op: Op, method: str) -> Iterator[Trial]:
    """Runs of the method at several sizes, on small and on large values of its domain."""
    random, op = np.random.default_rng(0), stand_in(op)
    named = dict.fromkeys(size for each in op.inputs for size in each.shape if isinstance(size, str))
    for first_size, reach in _TRIALS:
        sizes: dict[Any, Any] = {name: first_size + at for at, name in enumerate(named)}
        arguments = []
        for name, source in zip(op.input_names, op.inputs, strict=True):
            low, high = np.clip(op.domain.get(name, (-1000.0, 1000.0)), -1e6, 1e6)
            centre, shape = np.clip(0, low, high), [sizes.get(size, size) for size in source.shape]
            arguments.append(random.uniform(max(low, centre - reach), min(high, centre + reach), shape))
        result = np.asarray(op.forward(*map(np.array, arguments)), float)
        sizes |= dict(zip(op.shape, result.shape, strict=True))
        if method != "forward":
            arguments = [random.normal(size=result.shape), result, *arguments]
            result = np.asarray(getattr(op, method)(*map(np.array, arguments)), float)
        yield Trial(arguments, sizes, result)
