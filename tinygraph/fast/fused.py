"""A graph of primitives as fused kernels, with a machine for each set of sizes and strides that it meets."""

from collections import OrderedDict
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np

from ..common.arrays import INTEGER
from ..nodes import Input
from ..op import SizeValue
from ..shapes import Sizes
from ..shapes.declarations import own_state
from ..symbolic.builder import as_number
from ..symbolic.primitives import FlatGraph, is_inline
from .kernels.machine import Machine
from .threads import compiling

Value = TypeVar("Value")
_MACHINES_KEPT = 256  # a set of sizes that runs in tiles has three


class Fused:
    def __init__(self, flat: FlatGraph) -> None:
        self._flat = flat
        self._leaves = [*flat.leaves, *([] if flat.upstream is None else [flat.upstream])]
        self.dtypes = [flat.dtype if leaf.value_type is float else INTEGER for leaf in self._leaves]
        firsts = [leaf.shape[0] for leaf in flat.leaves if isinstance(leaf, Input) and leaf.shape]
        self._rows = max(firsts, key=firsts.count, default=None)
        self._machines = _machines_of(self._description())

    def run(self, arrays: list[Any], sizes: Sizes) -> list[Any] | None:
        """The results, from the leaves' arrays. None if kernels can't give them, or an input is invalid."""
        machine = self.prepare(arrays, sizes)
        if machine is None:
            return None
        results = machine.run(arrays)
        return None if results[0] else machine.unpack(results)

    def prepare(self, arrays: list[Any], sizes: Sizes, tiles: bool = False) -> Machine | None:
        """Convert the list's arrays to what kernels read, and return the machine for them, if any."""
        strides = []
        for at, dtype in enumerate(self.dtypes):
            array = arrays[at]
            if type(array) is not np.ndarray:  # it is sparse
                return None
            if array.dtype != dtype or not array.flags.aligned:
                array = arrays[at] = np.array(array, dtype)
            strides.append(array.strides)
        machine = self.machine(sizes, strides, tiles)
        return None if machine.obstacle else machine

    def machine(self, sizes: Sizes, strides: Sequence[Any] | None = None, tiles: bool = False) -> Machine:
        """The machine for arrays with these strides in bytes, or else for C-ordered ones."""
        if strides is None:
            typed = zip(self._leaves, self.dtypes, strict=True)
            strides = [np.empty(sizes.of(x.shape), dtype).strides for x, dtype in typed]
        key = (tiles, *sizes.items(), *strides)
        if machine := self._machines.get(key):
            return machine
        with compiling:  # or each block's thread would lay out the same
            by_leaf = dict(zip(self._leaves, strides, strict=True))
            machine = self._machines.get(key) or Machine(self._flat, by_leaf, sizes, self._rows, tiles)
            return keep(self._machines, key, machine, _MACHINES_KEPT)

    def _description(self) -> str:
        """Text that is equal for graphs that compute the same."""
        numbers = {node: at for at, node in enumerate([*self._leaves, *self._flat.ops])}

        def operand(x: Any) -> object:
            return (x.size if type(x) is SizeValue else as_number(x)) if is_inline(x) else numbers[x]

        leaves = [(leaf.shape, leaf.value_type) for leaf in self._leaves]
        ops = [(type(op), op.shape, own_state(op), *map(operand, op.inputs)) for op in self._flat.ops]
        return repr([self._flat.dtype, self._rows, leaves, ops, *map(operand, self._flat.results)])


@lru_cache(16)
def _machines_of(description: str) -> OrderedDict[Any, Machine]:
    """Equal graphs share their machines, so fitting a model again doesn't lay them out again."""
    return OrderedDict()


def keep(recent: OrderedDict[Any, Value], key: object, value: Value, limit: int) -> Value:
    """Add an entry, and drop the oldest if that makes more than `limit`."""
    recent[key] = value
    if len(recent) > limit:
        recent.popitem(last=False)
    return value
