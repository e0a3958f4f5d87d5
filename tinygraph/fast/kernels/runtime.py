"""The hand-written compiled functions: the loop over a table of instructions, and the calls to BLAS.

They are plain functions here. `cache` compiles them.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from .scalars import integers
from .views import MAX_AXES, MAX_OPERANDS

HEADER = 4  # an instruction's kernel, and its numbers of operands, outer axes and parameters


def _call(context: Any, address: Any, arguments: Any) -> Any:
    """Call the C function at `address`, with a tuple of addresses."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointer = ir.IntType(8).as_pointer()
        kind = ir.FunctionType(ir.VoidType(), [pointer] * len(arguments))
        function = builder.inttoptr(values[0], kind.as_pointer())
        items = (builder.extract_value(values[1], at) for at in range(len(arguments)))
        builder.call(function, [builder.inttoptr(item, pointer) for item in items])

    return types.void(types.int64, types.UniTuple(types.int64, len(arguments))), emit


def _location(context: Any, pointer: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.ptrtoint(values[0], ir.IntType(64))

    return types.int64(pointer), emit


def _on_the_stack(context: Any) -> Any:
    """Room for the position along each outer axis, and the address of each operand."""
    room = MAX_AXES + MAX_OPERANDS
    return types.CPointer(types.int64)(), lambda context, builder, *_: builder.alloca(ir.IntType(64), room)


def _read_shared(context: Any, counter: Any) -> Any:
    return types.int64(counter), lambda context, builder, _, values: builder.load_atomic(
        *values, "acquire", 8
    )


def _exchange(context: Any, counter: Any, old: Any, new: Any) -> Any:
    """Set a counter that threads share, if it is still `old`. Say whether it was."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.extract_value(builder.cmpxchg(*values, "seq_cst"), 1)

    return types.boolean(counter, types.int64, types.int64), emit


call, location, on_the_stack = intrinsic(_call), intrinsic(_location), intrinsic(_on_the_stack)
read_shared, exchange = intrinsic(_read_shared), intrinsic(_exchange)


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

    `run` has the number of tiles, and then for each base: where its address is kept, and its step per tile.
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
                base = table[first + operand * width]
                offset = table[first + operand * width + 1]
                addresses[operand] = integers(run[1 + 2 * base])[0] + tile * run[2 + 2 * base] + offset
            for axis in range(depth):
                position[axis] = 0
            while True:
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
                if axis < 0:
                    break
            at = first + operands * width


# BLAS takes every argument by address, so these point into the parameters: the routine, α, β and the rest.


def gemm(addresses: Any, parameters: Any) -> None:
    p = location(parameters)
    out = addresses[0]
    a = addresses[1]
    b = addresses[2]
    call(
        parameters[0],
        (p + 24, p + 32, p + 40, p + 48, p + 56, p + 8, a, p + 64, b, p + 72, p + 16, out, p + 80),
    )


def gemv(addresses: Any, parameters: Any) -> None:
    p = location(parameters)
    out = addresses[0]
    a = addresses[1]
    b = addresses[2]
    call(parameters[0], (p + 24, p + 32, p + 40, p + 8, a, p + 48, b, p + 56, p + 16, out, p + 64))
