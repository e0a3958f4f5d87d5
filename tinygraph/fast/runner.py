"""One plan, as generated code: fused kernels where they can run it, and otherwise straight-line NumPy."""

from collections import OrderedDict
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from ..common.arrays import INTEGER
from ..graph import Nodes
from ..op import SizeValue
from ..passes import OnArrays, Values
from ..rewrites import cached_property, plan_for
from ..runs.feeds import leaf_values
from ..shapes import Sizes
from ..shapes.declarations import own_state
from ..symbolic.builder import as_number
from ..symbolic.calls import MethodCall
from ..symbolic.primitives import FlatGraph, is_inline
from ..symbolic.trials import verified_trace
from .kernels.lowering import is_supported
from .kernels.program import Machine
from .kernels.support import why_unavailable
from .kernels.views import DType
from .straight_line import StraightLine
from .threads import compiling

_MACHINES_KEPT = 256  # a set of sizes that runs in tiles has three


class Runner:
    """It gives the values of the `outputs`, and then the first one's gradients for `wrt`.

    If it `fuses`, it has a machine for each set of sizes and strides that it meets.
    """

    def __init__(self, outputs: Nodes, wrt: Nodes, dtype: DType, kernels: bool, has_upstream: bool) -> None:
        self.outputs, self.wrt, self.dtype, self.kernels = outputs, wrt, dtype, kernels
        self._plan = plan_for(outputs, wrt, dtype)
        self.flat = flat = FlatGraph(self._plan, has_upstream)
        leaves = [*flat.leaves, *([] if flat.upstream is None else [flat.upstream])]
        self._dtypes = {leaf: dtype if leaf.value_type is float else INTEGER for leaf in leaves}
        self.fuses = kernels and all(map(is_supported, flat.ops)) and not why_unavailable()

    @cached_property
    def straight_line(self) -> StraightLine:
        return StraightLine(self.flat, self._dtypes)

    def obstacle(self) -> str:
        """Why it has no kernels."""
        reasons = dict.fromkeys(_why_not_fused(op) for op in self.flat.ops if not is_supported(op))
        return "; ".join(reasons) or why_unavailable()

    def leaf_arrays(self, arrays: Values, sizes: Sizes) -> list[Any]:
        return [arrays[leaf] if leaf in arrays else leaf.value_at(sizes) for leaf in self.flat.leaves]

    def run(self, arrays: Values, sizes: Sizes, upstream: Any = None, kernels: bool = True) -> list[Any]:
        """On whole arrays. If an input is invalid, the plain passes run, and raise their error."""
        inputs = self.leaf_arrays(arrays, sizes)
        if upstream is not None:
            inputs.append(upstream)
        machine = self.prepare(inputs, sizes) if kernels else None
        if results := (machine and machine.run(inputs)) or self.straight_line.run(inputs, sizes):
            return results
        upstream = np.ones((), self.dtype) if upstream is None else upstream
        return self._plan.run(leaf_values(self._plan, arrays, sizes), upstream, OnArrays(self._plan, sizes))

    def prepare(self, inputs: list[Any], sizes: Sizes, tiles: bool = False) -> Machine | None:
        """Convert the list's arrays to what kernels read, and return the machine for them, if any."""
        if not self.fuses:
            return None
        for at, dtype in enumerate(self._dtypes.values()):
            array = inputs[at]
            if type(array) is not np.ndarray:  # it is sparse
                return None
            if array.dtype != dtype or not array.flags.aligned:
                inputs[at] = np.array(array, dtype)
        machine = self.machine(sizes, inputs, tiles)
        return None if machine.obstacle else machine

    def machine(self, sizes: Sizes, inputs: Sequence[Any] = (), tiles: bool = False) -> Machine:
        """The machine for arrays with the strides of these, or else for C-ordered ones."""
        inputs = inputs or [np.empty(sizes.of(x.shape), dtype) for x, dtype in self._dtypes.items()]
        key = (tiles, *sizes.items(), *[array.strides for array in inputs])
        if machine := self._machines.get(key):
            return machine
        with compiling:  # or each block's thread would lay out the same
            by_leaf = dict(zip(self._dtypes, inputs, strict=True))
            machine = self._machines.get(key) or Machine(self.flat, by_leaf, sizes, tiles)
            keep(self._machines, key, machine, _MACHINES_KEPT)
            return machine

    @cached_property
    def _machines(self) -> OrderedDict[object, Machine]:
        """They are found by a text that is equal for graphs that compute the same."""
        numbers = {node: at for at, node in enumerate([*self._dtypes, *self.flat.ops])}

        def operand(x: Any) -> object:
            return (x.size if type(x) is SizeValue else as_number(x)) if is_inline(x) else numbers[x]

        leaves = [(type(leaf), leaf.shape, leaf.value_type) for leaf in self._dtypes]
        ops = [(type(op), op.shape, own_state(op), *map(operand, op.inputs)) for op in self.flat.ops]
        return _machines_of(repr([self.dtype, leaves, ops, *map(operand, self.flat.results)]))


@lru_cache(16)
def _machines_of(description: str) -> OrderedDict[object, Machine]:
    """Equal graphs share their machines, so fitting a model again doesn't lay them out again."""
    return OrderedDict()


def keep(recent: OrderedDict[object, Any], key: object, value: object, limit: int) -> None:
    """Add an entry, and drop the oldest if that makes more than `limit`."""
    recent[key] = value
    if len(recent) > limit:
        recent.popitem(last=False)


def _why_not_fused(op: Any) -> str:
    if type(op) is not MethodCall:
        return f"{getattr(op, 'function', type(op)).__name__} has no kernel"
    if not op.op.traceable:
        return f"{type(op.op).__name__} doesn't declare traceable = True"
    try:
        verified_trace(op.op, op.method, dtype=op.dtype)
    except Exception as error:
        return f"{op.label} can't be traced ({error})"
    return f"{type(op.op).__name__} has a method that was replaced"
