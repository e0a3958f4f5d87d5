"""A plan as fused kernels, with a machine for each set of sizes and strides that it meets."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from ..arrays import FLOAT, INTEGER
from ..feeds import Sizes
from ..nodes import Input
from ..passes import Values
from ..plan import SIZES_KEPT, Plan
from ..sizes import evaluate, evaluate_all
from ..symbolic.program import Program
from .kernels.lowering import SUPPORTED
from .kernels.machine import Machine
from .kernels.views import CELL
from .threads import load_scipy_blas, single_threaded_blas

_MAX_INNER_ROWS = 4096  # with more, turning the data round misses the cache


class Fused:
    def __init__(self, plan: Plan, has_upstream: bool) -> None:
        load_scipy_blas()
        self._program = program = Program(plan, upstream=has_upstream)
        self._variables = [*program.inputs.values(), *([program.upstream] if has_upstream else [])]
        self.leaves = list(program.inputs)
        self.dtypes = [INTEGER if variable.dtype is int else FLOAT for variable in self._variables]
        self.is_supported = all(expr.kind in SUPPORTED for expr in program.assignments.values())
        firsts = [leaf.shape[0] for leaf in plan.leaves if isinstance(leaf, Input) and leaf.shape]
        self._rows = max(firsts, key=firsts.count, default=None)
        key = (tuple(program.assignments.items()), tuple(program.results), tuple(self._variables), self._rows)
        self._machines = _machines_of(key) if self.is_supported else {}

    def run(self, leaves: Values, sizes: Sizes, upstream: Any = None) -> list[Any] | None:
        """The plan's values and its gradients. None if kernels can't give them, or an input is invalid."""
        if not self.is_supported:
            return None
        arrays = [*map(leaves.get, self.leaves), upstream]
        machine = self.prepare(arrays, sizes)
        if machine is None:
            return None
        if machine.wakes_blas:  # whose threads could change the result, and are slow on a busy machine
            with single_threaded_blas():
                results = machine.run(arrays)
        else:
            results = machine.run(arrays)
        return None if results[0] else machine.unpack(results)

    def prepare(self, arrays: list[Any], sizes: Sizes, tiles: bool = False) -> Machine | None:
        """Convert the list's arrays to what kernels read, and return the machine for them, if any."""
        del arrays[len(self.dtypes) :]
        strides = []
        for at, dtype in enumerate(self.dtypes):
            array = arrays[at]
            if type(array) is not np.ndarray:  # it is sparse
                return None
            if array.dtype != dtype or not array.flags.aligned:
                array = arrays[at] = np.array(array, dtype)
            strides.append(array.strides)
        machine = self.machine(sizes, strides, tiles)
        return None if machine.is_too_large else machine

    def machine(self, sizes: Sizes, strides: Sequence[Any] | None = None, tiles: bool = False) -> Machine:
        """The machine for arrays with these strides in bytes, or else for C-ordered ones."""
        strides = strides or [_c_strides(evaluate_all(x.shape, sizes)) for x in self._variables]
        key = (tiles, *sizes.items(), *strides)
        if (machine := self._machines.get(key)) is None:
            if len(self._machines) >= SIZES_KEPT:
                self._machines.clear()
            in_cells = {
                x: [each // CELL for each in own] for x, own in zip(self._variables, strides, strict=True)
            }
            program = self._program
            machines = (
                Machine(program.assignments, program.results, in_cells, sizes, innermost, tiles)
                for innermost in self._layouts(sizes)
            )
            machine = self._machines[key] = min(machines, key=lambda each: each.cycles)
        return machine

    def _layouts(self, sizes: Sizes) -> list[Any]:
        """Arrays are in C order, or else have their rows innermost.

        That turns a softmax over ten classes, or a 2×2 window, into long and contiguous loops.
        """
        if self._rows is None or not 1 < evaluate(self._rows, sizes) <= _MAX_INNER_ROWS:
            return [None]
        return [None, self._rows]


@lru_cache(16)
def _machines_of(program: tuple[Any, ...]) -> dict[Any, Machine]:
    """Equal programs share their machines, so fitting a model again doesn't lay them out again."""
    return {}


def _c_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(CELL * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
