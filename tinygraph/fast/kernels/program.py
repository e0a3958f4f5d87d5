"""Steps as a table of instructions that runs in one call, and the scratch memory that they share."""

import ctypes
import math
import threading
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np

from ...nodes import Input, Node
from ...rewrites import cached_property
from ...shapes import Sizes, evaluate, format_shape
from ...symbolic.primitives import FlatGraph
from ..parallel import run_together
from .lowering import Lowering
from .products import BlasProduct
from .scheduling import Step
from .support import DATA_FIELD
from .views import FIRST_INPUT, MAX_OPERANDS, RESULTS, SCRATCH, THREADED_CYCLES, Buffer, Instruction, View

MAX_INNER_ROWS = 4096  # with more, turning the data round misses the cache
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
        # BLAS's own threads could change the result, and are slow on a busy machine. A shared run stops them.
        wakes_blas = any(isinstance(step, BlasProduct) and step.may_use_threads for step in steps)
        self._is_shared = self._most_pieces > 1 or wakes_blas
        self.kernels = list(dict.fromkeys(each.kernel for each in self.instructions))
        most_operands = max((len(each.operands) for each in self.instructions), default=0)
        self.is_too_large = len(self.kernels) > _MAX_KERNELS or most_operands > MAX_OPERANDS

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
        from .cache import YIELD_ADDRESS, kernel_address

        if not self._is_shared:
            name, tables = "execute", [_table(self.instructions, kernel_address)]
        else:
            name, tables, stages = "share", [], [kernel_address("execute"), YIELD_ADDRESS]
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
        addresses = [id(each) + DATA_FIELD for each in bases]
        run = array("q", [tiles, len(bases), *addresses, *steps])  # as `runtime.execute` reads it
        if self._is_shared:
            counters = array("q", bytes(LINE * (1 + self._most_pieces)))
            run_together(partial(self._share, run, counters), self._most_pieces)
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
            labels = [(arrays.setdefault(x.buffer, f"a{len(arrays)}"), x.model.shape) for x in each.operands]
            operands = [label + format_shape(shape).replace(",)", ")") for label, shape in labels]
            name = names.get(each.kernel) or each.kernel.partition("(")[0]
            calls.append(f"#   {name}: {', '.join(operands)}\n")
        sources = (kernel.replace("def kernel", f"def {names[kernel]}") for kernel in loops)
        return "\n\n".join([*sources, "# The calls, each with its arrays:\n" + "".join(calls)])


class Machine(Program):
    """A graph of primitives at these sizes, for leaves with the types and strides of the `inputs`.

    Arrays are in C order or, if that is estimated to be quicker, have the Inputs' rows innermost.
    That turns a softmax over ten classes, or a 2×2 window, into long and contiguous loops.
    A machine for `tiles` adds to its results.
    """

    def __init__(self, flat: FlatGraph, inputs: Mapping[Node, Any], sizes: Sizes, tiles: bool) -> None:
        self._tiles, self._dtype = tiles, flat.dtype
        cell = flat.dtype.itemsize
        self._cells = LINE // cell  # the results share one array, whose first line counts the invalid inputs
        self._layout: list[tuple[slice, tuple[int, ...]]] = []
        for shape in (sizes.of(result.shape) for result in flat.results):
            self._layout.append((slice(self._cells, self._cells + math.prod(shape)), shape))
            self._cells += _whole_lines(math.prod(shape) * cell) // cell

        def lowered(innermost: Any) -> Lowering:
            lowering = Lowering(flat, sizes, innermost)
            for base, (x, given) in enumerate(inputs.items(), FIRST_INPUT):
                lowering.views[x] = View.given(sizes.of(x.shape), given.strides, base, given.dtype)
            places = [View.new(shape, range(len(shape)), flat.dtype) for _, shape in self._layout]
            for place, (part, _) in zip(places, self._layout, strict=True):
                place.buffer.base, place.buffer.start = RESULTS, part.start * cell
            lowering.lower(places, adds=tiles)
            return lowering

        firsts = [leaf.shape[0] for leaf in flat.leaves if isinstance(leaf, Input) and leaf.shape]
        rows = max(firsts, key=firsts.count, default=1)
        options = map(lowered, [None, rows] if 1 < evaluate(rows, sizes) <= MAX_INNER_ROWS else [None])
        best = min(options, key=lambda option: sum(step.cycles for step in option.steps))
        self.innermost = best.innermost
        super().__init__(best.steps, sizes, flat.dtype, may_share=not tiles)

    def run(
        self, arrays: Sequence[Any], tiles: int = 1, steps: Sequence[int] = (), weight: float | None = 1
    ) -> list[Any] | None:
        """The results, or None if an input is invalid.

        From tile to tile each array moves on by its step, in bytes. The tiles' results add up, and are
        multiplied by the `weight`. Without one, they are concatenated.
        """
        start = np.zeros if self._tiles else np.empty
        results = start((tiles, self._cells) if weight is None else self._cells, self._dtype)
        steps = steps and [0, results.strides[0] if weight is None else 0, *steps]
        self.execute(results, arrays, tiles, steps)
        if weight is None:
            ((part, shape),) = self._layout
            return None if results[:, 0].any() else [results[:, part].reshape(-1, *shape[1:])]
        if results[0]:
            return None
        if weight != 1:
            results *= weight
        return [results[part].reshape(shape) for part, shape in self._layout]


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
        sizes = {x: _whole_lines(x.cells * x.dtype.itemsize) for x in used if x.base == SCRATCH}
        for buffer, size in sizes.items():
            if buffer not in placed:
                buffer.start = free[size].pop() if free[size] else total
                total = max(total, buffer.start + size)
                placed.add(buffer)
        for buffer, size in sizes.items():
            if last_use[buffer] == at:
                free[size].append(buffer.start)
    return total


def _whole_lines(size: int) -> int:
    return math.ceil(size / LINE) * LINE
