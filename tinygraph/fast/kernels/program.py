"""Steps as a table of instructions that runs in one call, and the scratch memory that they share."""

import ctypes
import math
import threading
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np

from ...rewrites import cached_property
from ...shapes import format_shape
from ..parallel import run_together
from ..threads import single_threaded_blas
from .products import BlasProduct
from .scheduling import Step
from .support import DATA_FIELD
from .views import MAX_OPERANDS, THREADED_CYCLES, Buffer, Instruction

SCRATCH, RESULTS, FIRST_INPUT = range(3)  # the addresses of a run
LINE = 64  # bytes in a cache line
_MAX_KERNELS = 120  # each takes about a tenth of a second to compile, once
_LARGEST_KEPT = 2**28  # bytes of scratch memory that a thread keeps between runs
_KERNEL = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)  # a call releases the GIL
_scratch = threading.local()


class Program:
    """Steps on views of the scratch memory, the results and the inputs. With `may_share`, threads help."""

    def __init__(self, steps: Sequence[Step], sizes: dict[str, int], dtype: Any, may_share: bool) -> None:
        self.cycles = sum(step.cycles for step in steps)
        self._steps: list[list[Instruction]] = []  # each one's pieces
        for step in (each for last in steps for each in (*getattr(last, "before", ()), last)):
            shared_cycles = step.cycles if may_share and self.cycles > THREADED_CYCLES else 0
            self._steps.append(list(step.instructions(shared_cycles, sizes, dtype)))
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
    def _compiled(self) -> Callable[[int], None]:
        """`runtime.execute` or `runtime.share`, with its first argument."""
        from .cache import kernel_address, yield_address

        if self._most_pieces == 1:
            name, tables = "execute", [_table(self.instructions, kernel_address)]
        else:
            name, tables, stages = "share", [], [kernel_address("execute"), yield_address()]
            for stage in _stages(self._steps):
                own = [_table(piece, kernel_address) for piece in stage]
                stages += [len(own), *(table.ctypes.data for table in own)]
                tables += own
            tables.append(np.array([*stages, 0], np.int64))
        function = partial(_KERNEL(kernel_address(name)), tables[-1].ctypes.data)
        vars(function)["tables"] = tables  # they must outlive its calls, even if another thread replaces it
        return function

    def execute(self, results: Any, arrays: Sequence[Any], tiles: int = 1, steps: Sequence[int] = ()) -> None:
        bases = (_scratch_memory(self.scratch_bytes), results, *arrays)
        numbers = [0] * (1 + 2 * len(bases))  # as `runtime.execute` reads them
        numbers[0] = tiles
        numbers[1::2] = [id(each) + DATA_FIELD for each in bases]
        if steps:
            numbers[2::2] = steps
        run = array("q", numbers)
        if self._most_pieces > 1:
            counters = array("q", bytes(LINE * (1 + self._most_pieces)))
            run_together(partial(self._share, run, counters), self._most_pieces)
        elif self._wakes_blas:  # whose threads could change the result, and are slow on a busy machine
            with single_threaded_blas():
                self._compiled(run.buffer_info()[0])
        else:
            self._compiled(run.buffer_info()[0])

    def _share(self, run: Any, counters: Any, thread: int, threads: int) -> None:
        caller = array("q", [run.buffer_info()[0], counters.buffer_info()[0], thread, threads])
        self._compiled(caller.buffer_info()[0])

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


def _scratch_memory(size: int) -> Any:
    """This thread's scratch memory, which starts on a cache line."""
    memory = getattr(_scratch, "memory", None)
    if memory is None or len(memory) < size:
        memory = np.empty(size + LINE, np.int8)
        memory = memory[-memory.ctypes.data % LINE :]
        if size <= _LARGEST_KEPT:
            _scratch.memory = memory
    return memory


def _allocate(steps: Sequence[list[Instruction]]) -> int:
    """Give each scratch buffer the place of the last one of its size that was freed. Return the total."""
    uses = [dict.fromkeys(view.buffer for each in pieces for view in each.operands) for pieces in steps]
    last_use = {buffer: at for at, used in enumerate(uses) for buffer in used}
    free: dict[int, list[int]] = defaultdict(list)
    placed, total = set(), 0
    for at, used in enumerate(uses):
        sizes = {x: whole_lines(x.cells * x.dtype.itemsize) for x in used if x.base == SCRATCH}
        for buffer, size in sizes.items():
            if buffer not in placed:
                buffer.start = free[size].pop() if free[size] else total
                total = max(total, buffer.start + size)
                placed.add(buffer)
        for buffer, size in sizes.items():
            if last_use[buffer] == at:
                free[size].append(buffer.start)
    return total


def whole_lines(size: int) -> int:
    return math.ceil(size / LINE) * LINE
