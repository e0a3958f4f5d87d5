"""A graph of primitives at one set of sizes and strides, as a table of instructions that runs in one call."""

import ctypes
import math
import threading
from array import array
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np

from ...common.arrays import INTEGER
from ...nodes import Node
from ...rewrites import cached_property
from ...shapes import Sizes, format_shape
from ...symbolic.primitives import FlatGraph
from ..parallel import run_together
from ..threads import single_threaded_blas
from .loops import Loop
from .lowering import Lowering
from .products import BlasProduct, MatrixProduct
from .support import DATA_FIELD
from .views import MAX_OPERANDS, THREADED_CYCLES, Buffer, Instruction, View

SCRATCH, RESULTS, FIRST_INPUT = range(3)  # the addresses of a run
_LINE = 64  # bytes in a cache line
_MAX_KERNELS = 120  # each takes about a tenth of a second to compile, once
_LARGEST_KEPT = 2**28  # bytes of scratch memory that a thread keeps between runs
_KERNEL = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)  # a call releases the GIL
_scratch = threading.local()


class Program:
    """Steps on views of the scratch memory, the results and the inputs. With `may_share`, threads help."""

    def __init__(
        self,
        steps: Sequence[Loop | MatrixProduct],
        sizes: dict[str, int],
        dtype: np.dtype[Any],
        may_share: bool,
    ) -> None:
        self.cycles = sum(step.cycles for step in steps)
        shares = may_share and self.cycles > THREADED_CYCLES
        steps = [each for step in steps for each in (*getattr(step, "before", ()), step)]
        self._steps = [list(step.instructions(step.cycles if shares else 0, sizes, dtype)) for step in steps]
        self._most_pieces = max(map(len, self._steps), default=1)
        self.instructions = [each for pieces in self._steps for each in pieces]
        self.scratch_bytes = _allocate(self._steps)
        self._wakes_blas = any(isinstance(step, BlasProduct) and step.may_use_threads for step in steps)
        self.kernels = list(dict.fromkeys(each.kernel for each in self.instructions))
        self.is_too_large = len(self.kernels) > _MAX_KERNELS or any(
            len(each.operands) > MAX_OPERANDS for each in self.instructions
        )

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
    def _compiled(self) -> tuple[Callable[[int], object], list[Any]]:
        """A function that runs it, given the address of a job or a run, and the tables that this reads."""
        from .cache import kernel_address, yield_address

        name, tables = "execute", [_table(self.instructions, kernel_address)]
        if self._most_pieces > 1:
            name, tables, tasks = "share", [], []
            for stage in _stages(self._steps):
                done = len(tables)
                tables += [_table(piece, kernel_address) for piece in stage]
                tasks += [number for table in tables[done:] for number in (table.ctypes.data, done)]
            tables.append(np.array([kernel_address("execute"), yield_address(), len(tables), *tasks]))
        return partial(_KERNEL(kernel_address(name)), tables[-1].ctypes.data), tables

    def execute(self, results: Any, arrays: Sequence[Any], tiles: int = 1, steps: Sequence[int] = ()) -> None:
        function, _ = self._compiled
        bases = (_scratch_memory(self.scratch_bytes), results, *arrays)
        numbers = [0] * (3 + 2 * len(bases))  # a job, as `runtime.share` reads it
        numbers[2] = tiles
        numbers[3::2] = [id(each) + DATA_FIELD for each in bases]
        if steps:
            numbers[4::2] = steps
        job = array("q", numbers)
        address = job.buffer_info()[0]
        if self._most_pieces > 1:  # the lambda keeps the job and the tables alive for a late thread
            run_together(lambda: (function(address), job, self), self._most_pieces)
        elif self._wakes_blas:  # whose threads could change the result, and are slow on a busy machine
            with single_threaded_blas():
                function(address + 16)
        else:
            function(address + 16)


class Machine(Program):
    """`strides` has each input's, in cells. `innermost` is the size whose axis is to be contiguous, if any.

    A machine for `tiles` adds to its results instead of setting them.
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
        self._dtype = dtype = flat.dtype
        views = {
            x: View.given(sizes.of(x.shape), strides[x], base, dtype if x.value_type is float else INTEGER)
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

        lowering = Lowering(flat.ops, flat.results, views, sizes, innermost, dtype, places if tiles else ())
        if not tiles:
            for result, place in zip(flat.results, places, strict=True):
                _set_result(lowering, result, place)
        lowering.invalid.buffer.base = RESULTS
        super().__init__(lowering.steps, sizes, dtype, may_share=not tiles)

    def run(
        self, arrays: Sequence[Any], tiles: int = 1, steps: Sequence[int] = (), stacks: bool = False
    ) -> Any:
        """All results in one array, which starts with the count of invalid inputs.

        From tile to tile each array moves on by its step, in bytes.
        With `stacks`, each tile has results of its own.
        """
        start = np.zeros if self._tiles else np.empty
        results = start(self.cells * tiles if stacks else self.cells, self._dtype)
        steps = steps and [0, self.cells * results.itemsize if stacks else 0, *steps]
        self.execute(results, arrays, tiles, steps)
        return results.reshape(tiles, -1) if stacks else results

    def unpack(self, results: Any) -> list[Any]:
        return [results[part].reshape(shape) for part, shape in self.layout]

    def listing(self) -> str:
        """The kernels, and then the order of their calls."""
        loops = [kernel for kernel in self.kernels if kernel.startswith("def ")]
        names = {kernel: f"loop_{number}" for number, kernel in enumerate(loops, 1)}
        arrays: dict[Buffer, str] = {}
        calls = []
        for each in self.instructions:
            operands = (
                arrays.setdefault(view.buffer, f"a{len(arrays)}")
                + format_shape(view.model.shape).replace(",)", ")")
                for view in each.operands
            )
            name = names.get(each.kernel) or each.kernel.partition("(")[0]
            calls.append(f"#   {name}: {', '.join(operands)}\n")
        sources = (kernel.replace("def kernel", f"def {names[kernel]}") for kernel in loops)
        return "\n\n".join([*sources, "# The calls, each with its arrays:\n" + "".join(calls)])


def _stages(steps: Sequence[list[Instruction]]) -> Iterator[list[list[Instruction]]]:
    """What to run, one stage after another. The pieces of a stage run side by side."""
    for is_shared, group in groupby(steps, lambda pieces: len(pieces) > 1):
        if is_shared:
            yield from ([[piece] for piece in pieces] for pieces in group)
        else:
            yield [[whole for (whole,) in group]]


def _table(instructions: list[Instruction], address_of: Callable[[str], int]) -> Any:
    """The instructions as `runtime.execute` reads them."""
    table = []
    for kernel, operands, given, outer, shifts in instructions:
        parameters = [each.ctypes.data if type(each) is np.ndarray else each for each in given]
        table += [address_of(kernel), len(operands), len(outer), len(parameters)]
        table += [*parameters, *(axis.size for axis in outer)]
        for at, view in enumerate(operands):
            cell = view.dtype.itemsize
            offset = view.offset + (cell * shifts[at] if shifts else 0)
            table += [view.buffer.base, offset, *(cell * axis.strides[at] for axis in outer)]
    return np.array([1 + len(table), *table], np.int64)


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


def _allocate(steps: Sequence[list[Instruction]]) -> int:
    """Give each scratch buffer the first gap that is free when it is first used. Return the total."""
    uses = [dict.fromkeys(view.buffer for each in pieces for view in each.operands) for pieces in steps]
    last_use = {buffer: at for at, used in enumerate(uses) for buffer in used}
    gaps: list[tuple[int, float]] = [(0, math.inf)]  # (start, end), in order
    placed, total = set(), 0
    for at, used in enumerate(uses):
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
