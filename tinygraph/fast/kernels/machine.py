"""A graph of primitives at one set of sizes and strides, as a table of instructions that runs in one call."""

import ctypes
import math
import struct
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ...common.arrays import FLOAT, INTEGER
from ...nodes import Node
from ...rewrites import cached_property
from ...shapes import Sizes, format_shape
from ...symbolic.primitives import FlatGraph
from ..parallel import map_blocks
from .loops import Loop
from .lowering import Lowering
from .products import MatrixProduct
from .support import DATA_FIELD, blas_address
from .views import MAX_OPERANDS, Buffer, Instruction, View

SCRATCH, RESULTS, FIRST_INPUT = range(3)  # the addresses of a run
_LINE = 64  # bytes in a cache line
_MAX_KERNELS = 120  # each takes about a tenth of a second to compile, once
_LARGEST_KEPT = 2**28  # bytes of scratch memory that a thread keeps between runs
_scratch = threading.local()


class Program:
    """Steps on views of the scratch memory, the results, and this many `inputs`."""

    def __init__(
        self,
        steps: Sequence[Loop | MatrixProduct],
        sizes: dict[str, int],
        dtype: np.dtype[Any],
        inputs: int,
        may_share: bool,
    ) -> None:
        self._stages = _stages(steps, sizes, dtype, may_share)
        self.instructions = [each for stage in self._stages for piece in stage for each in piece]
        self.scratch_bytes = _allocate(self.instructions)
        self.cycles = sum(step.cycles for step in steps)
        self.wakes_blas = any(isinstance(step, MatrixProduct) and step.may_use_threads for step in steps)
        self.kernels = list(dict.fromkeys(each.kernel for each in self.instructions))
        self.is_too_large = len(self.kernels) > _MAX_KERNELS or any(
            len(each.operands) > MAX_OPERANDS for each in self.instructions
        )
        self._run_format = struct.Struct(f"{1 + 2 * (FIRST_INPUT + inputs)}q")

    @cached_property
    def obstacle(self) -> str:
        """Why it can't run, or else "". Asking compiles its kernels."""
        if self.is_too_large:
            return "the graph would need too many different ones"
        try:
            _ = self._compiled
        except ImportError as error:
            return str(error)
        return ""

    @cached_property
    def _compiled(self) -> tuple[Any, list[list[bytes]]]:
        from .cache import kernel_address

        execute = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_char_p)  # it releases the GIL
        tables = [[_table(piece, kernel_address) for piece in stage] for stage in self._stages]
        return execute(kernel_address("execute")), tables

    def execute(self, results: Any, arrays: Sequence[Any], tiles: int = 1, steps: Sequence[int] = ()) -> None:
        execute, stages = self._compiled
        bases = (_scratch_memory(self.scratch_bytes), results, *arrays)
        run = [0] * (1 + 2 * len(bases))
        run[0] = tiles
        run[1::2] = [id(array) + DATA_FIELD for array in bases]
        if steps:
            run[2::2] = steps
        packed = self._run_format.pack(*run)
        for tables in stages:
            if len(tables) == 1:
                execute(tables[0], packed)
            else:
                # Each thread's work keeps `bases` alive.
                list(map_blocks(lambda table: (execute(table, packed), bases), tables))


class Machine(Program):
    """`strides` has each input's, in cells. `innermost` is the size whose axis is to be contiguous, if any.

    A machine for `tiles` adds to its results instead of setting them, and in float64, for the digits.
    """

    def __init__(
        self,
        flat: FlatGraph,
        strides: Mapping[Node, Sequence[int]],
        sizes: Sizes,
        innermost: Any,
        tiles: bool = False,
    ) -> None:
        self._tiles, self.innermost = tiles, innermost
        self._dtype = dtype = FLOAT if tiles else flat.dtype  # of the results
        views = {
            x: View.given(
                sizes.of(x.shape), strides[x], base, flat.dtype if x.value_type is float else INTEGER
            )
            for base, x in enumerate(strides, FIRST_INPUT)
        }
        self.cells = _LINE // dtype.itemsize  # the first line counts the invalid inputs
        self.layout: list[tuple[slice, tuple[int, ...]]] = []
        places = []
        for shape in (sizes.of(result.shape) for result in flat.results):
            places.append(View.new(shape, range(len(shape)), dtype))
            places[-1].buffer.base = RESULTS
            places[-1].buffer.start = self.cells * dtype.itemsize
            self.layout.append((slice(self.cells, self.cells + math.prod(shape)), shape))
            self.cells += _whole_lines(places[-1].buffer) // dtype.itemsize

        lowering = Lowering(
            flat.ops, flat.results, views, sizes, innermost, flat.dtype, places if tiles else ()
        )
        if not tiles:
            for result, place in zip(flat.results, places, strict=True):
                _set_result(lowering, result, place)
        lowering.invalid.buffer.base = RESULTS
        super().__init__(lowering.steps, sizes, flat.dtype, len(strides), may_share=not tiles)

    def run(
        self, arrays: Sequence[Any], tiles: int = 1, steps: Sequence[int] = (), stacks: bool = False
    ) -> Any:
        """All results in one array, which starts with the count of invalid inputs.

        From tile to tile each array moves on by its step, in bytes.
        With `stacks`, each tile has results of its own.
        """
        results = (
            np.zeros(self.cells * (tiles if stacks else 1))
            if self._tiles
            else np.empty(self.cells, self._dtype)
        )
        steps = steps and [0, self.cells * results.itemsize if stacks else 0, *steps]
        self.execute(results, arrays, tiles, steps)
        return results.reshape(tiles, -1) if stacks else results

    def unpack(self, results: Any) -> list[Any]:
        return [results[part].reshape(shape) for part, shape in self.layout]

    def listing(self) -> str:
        """The kernels, and then the order of their calls."""
        loops = [kernel for kernel in self.kernels if not kernel.isidentifier()]
        names = {kernel: f"loop_{number}" for number, kernel in enumerate(loops, 1)}
        arrays: dict[Buffer, str] = {}
        calls = []
        for each in self.instructions:
            operands = (
                arrays.setdefault(view.buffer, f"a{len(arrays)}")
                + format_shape(view.model.shape).replace(",)", ")")
                for view in each.operands
            )
            calls.append(f"#   {names.get(each.kernel, each.kernel)}: {', '.join(operands)}\n")
        sources = (kernel.replace("def kernel", f"def {names[kernel]}") for kernel in loops)
        return "\n\n".join([*sources, "# The calls, each with its arrays:\n" + "".join(calls)])


def _stages(
    steps: Sequence[Loop | MatrixProduct], sizes: dict[str, int], dtype: np.dtype[Any], may_share: bool
) -> list[list[list[Instruction]]]:
    """What to run, one stage after another. A large step is a stage whose pieces run side by side."""
    stages: list[list[list[Instruction]]] = []
    for step in (each for last in steps for each in (*getattr(last, "before", ()), last)):
        parts = step.pieces(step.cycles if may_share else 0)
        pieces = [[step.instruction(each, sizes, dtype)] for each in parts]
        if len(pieces) == 1 and stages and len(stages[-1]) == 1:
            stages[-1][0] += pieces[0]
        else:
            stages.append(pieces)
    return stages


def _table(instructions: list[Instruction], address_of: Callable[[str], int]) -> bytes:
    """The instructions as `runtime.execute` reads them."""
    table = []
    for kernel, operands, parameters, outer, shifts in instructions:
        if kernel.isidentifier():
            parameters = [blas_address(("d" if operands[0].dtype == FLOAT else "s") + kernel), *parameters]
        table += [address_of(kernel), len(operands), len(outer), len(parameters)]
        table += [*parameters, *(axis.size for axis in outer)]
        for at, view in enumerate(operands):
            cell = view.dtype.itemsize
            offset = view.offset + (cell * shifts[at] if shifts else 0)
            table += [view.buffer.base, offset, *(cell * axis.strides[at] for axis in outer)]
    return np.array([1 + len(table), *table], np.int64).tobytes()


def _set_result(lowering: Lowering, result: Node, place: View) -> None:
    """Move the result's buffer to its place among the results, or else copy it there."""
    view = lowering.view(result)
    is_whole = view.model.flags.c_contiguous and view.buffer.cells == view.model.size
    if view.buffer.base == SCRATCH and is_whole and view.dtype == place.dtype:
        view.buffer.base, view.buffer.start = RESULTS, place.buffer.start
    else:
        lowering.transfer(view, place)


def _scratch_memory(size: int) -> Any:
    """This thread's scratch memory, which starts on a cache line."""
    memory = getattr(_scratch, "memory", None)
    if memory is None or len(memory) < size:
        memory = np.empty(size + _LINE, np.int8)
        memory = memory[-memory.ctypes.data % _LINE :]
        if size <= _LARGEST_KEPT:
            _scratch.memory = memory
    return memory


def _whole_lines(buffer: Buffer) -> int:
    return -(-buffer.cells * buffer.dtype.itemsize // _LINE) * _LINE


def _allocate(instructions: Sequence[Instruction]) -> int:
    """Give each scratch buffer the first gap that is free when it is first used. Return the total."""
    last_use = {view.buffer: at for at, each in enumerate(instructions) for view in each.operands}
    gaps: list[tuple[int, float]] = [(0, math.inf)]  # (start, end), in order
    placed, total = set(), 0
    for at, instruction in enumerate(instructions):
        used = dict.fromkeys(view.buffer for view in instruction.operands)
        buffers = [each for each in used if each.base == SCRATCH]
        for buffer in (each for each in buffers if each not in placed):
            size = _whole_lines(buffer)
            index = next(index for index, (start, end) in enumerate(gaps) if end - start >= size)
            buffer.start, end = gaps[index]
            gaps[index : index + 1] = [(buffer.start + size, end)] if buffer.start + size < end else []
            placed.add(buffer)
            total = max(total, buffer.start + size)
        for buffer in (each for each in buffers if last_use[each] == at):
            gaps = _joined(sorted([*gaps, (buffer.start, buffer.start + _whole_lines(buffer))]))
    return total


def _joined(gaps: list[tuple[int, float]]) -> list[tuple[int, float]]:
    result = gaps[:1]
    for start, end in gaps[1:]:
        if result[-1][1] == start:
            result[-1] = (result[-1][0], end)
        else:
            result.append((start, end))
    return result
