"""The hand-written compiled functions: the loop over a table of instructions, and the calls to BLAS.

They are plain functions here. `cache` compiles them.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import unpack_tuple, voidptr_t

from .scalars import instruction, integers
from .views import MAX_AXES, MAX_OPERANDS

HEADER = 4  # an instruction's kernel, and its numbers of operands, outer axes and parameters


@instruction(lambda address, arguments: types.void(types.int64, types.UniTuple(types.int64, len(arguments))))
def call(builder: Any, address: Any, arguments: Any) -> None:
    """Call the C function at `address`, with a tuple of addresses."""
    pointers = [builder.inttoptr(each, voidptr_t) for each in unpack_tuple(builder, arguments)]
    kind = ir.FunctionType(ir.VoidType(), [voidptr_t] * len(pointers))
    builder.call(builder.inttoptr(address, kind.as_pointer()), pointers)


@instruction(types.int64)
def location(builder: Any, pointer: Any) -> Any:
    return builder.ptrtoint(pointer, ir.IntType(64))


@instruction(lambda: types.CPointer(types.int64)())
def on_the_stack(builder: Any) -> Any:
    """Room for the position along each outer axis, and the address of each operand."""
    return builder.alloca(ir.IntType(64), MAX_AXES + MAX_OPERANDS)


@instruction(types.int64)
def read_shared(builder: Any, counter: Any) -> Any:
    return builder.load_atomic(counter, "acquire", 8)


@instruction(lambda counter, old, new: types.boolean(counter, types.int64, types.int64))
def exchange(builder: Any, counter: Any, old: Any, new: Any) -> Any:
    """Set a counter that threads share, if it is still `old`. Say whether it was."""
    return builder.extract_value(builder.cmpxchg(counter, old, new, "seq_cst"), 1)


def share(stages: Any, caller: Any) -> None:
    """Run stages with the other threads that call this. One that comes late holds none up.

    `stages` has the addresses of `execute` and of the system's yield, and then for each stage its number of
    pieces and their tables. A stage with none ends it. `caller` has the addresses of the run and of the
    counters, its own number, and the number of threads. The counters have a cache line each. The first counts
    the pieces that are done, and the others say in which stage piece 0, 1, 2... was last claimed.
    """
    done, at, before = integers(caller[1]), 2, 0
    while True:
        waits = 0
        while read_shared(done) < before:
            waits += 1
            if waits % 4096 == 0:  # the thread that it waits for may need this core
                call(stages[1], (0,))
        count = stages[at]
        if not count:
            return
        # A thread starts at its own piece, whose data it has in cache. Whole steps are the first thread's.
        for turn in range(count if count > 1 or caller[2] == 0 else 0):
            piece = (caller[2] * count // caller[3] + turn) % count
            claimed = integers(caller[1] + 64 * (1 + piece))
            last = read_shared(claimed)
            if last < at and exchange(claimed, last, at):
                call(stages[0], (stages[at + 1 + piece], caller[0]))
                finished = read_shared(done)
                while not exchange(done, finished, finished + 1):
                    finished = read_shared(done)
        at, before = at + 1 + count, before + count


def execute(table: Any, run: Any) -> None:
    """Run a table of instructions once for each tile of rows.

    The table starts with its length. After its header, an instruction has its parameters, the sizes of its
    outer axes, and for each operand its base, its offset and a stride for each outer axis.

    `run` has the numbers of tiles and of bases, where each base's address is kept, and any steps per tile.
    """
    position = on_the_stack()
    addresses = integers(location(position) + 8 * MAX_AXES)
    for tile in range(run[0]):
        at = 1
        while at < table[0]:
            kernel, operands, depth = table[at], table[at + 1], table[at + 2]
            parameters = location(table) + 8 * (at + HEADER)
            sizes = at + HEADER + table[at + 3]
            first, width = sizes + depth, 2 + depth
            for operand in range(operands):
                base, offset = table[first + operand * width], table[first + operand * width + 1]
                step = run[2 + run[1] + base] if tile else 0
                addresses[operand] = integers(run[2 + base])[0] + tile * step + offset
            for axis in range(depth):
                position[axis] = 0
            axis = 0
            while axis >= 0:  # until the outermost axis runs out
                call(kernel, (location(addresses), parameters))
                axis = depth - 1
                while axis >= 0:  # count on, as an odometer does
                    is_last = position[axis] == table[sizes + axis] - 1
                    move = -position[axis] if is_last else 1
                    position[axis] += move
                    for operand in range(operands):
                        addresses[operand] += move * table[first + operand * width + 2 + axis]
                    if not is_last:
                        break
                    axis -= 1
            at = first + operands * width


# BLAS takes every argument by address, so these point into the parameters: the routine, α, β and the rest.


def gemm(addresses: Any, parameters: Any) -> None:
    routine, p = parameters[0], location(parameters)
    out, a, b = addresses[0], addresses[1], addresses[2]
    call(routine, (p + 24, p + 32, p + 40, p + 48, p + 56, p + 8, a, p + 64, b, p + 72, p + 16, out, p + 80))


def gemv(addresses: Any, parameters: Any) -> None:
    routine, p = parameters[0], location(parameters)
    y, a, x = addresses[0], addresses[1], addresses[2]
    call(routine, (p + 24, p + 32, p + 40, p + 8, a, p + 48, x, p + 56, p + 16, y, p + 64))
