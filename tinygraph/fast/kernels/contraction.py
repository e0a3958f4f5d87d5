"""The kernel for products that BLAS has no form for, or is slow to set up: out[j, i] += Σₖ a[k, i]·b[j, k].

j and k go through tables of offsets, so each may run over several axes. A convolution is then one product,
with no copy of its windows. A patch of `out` stays in vector registers while k runs.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from .scalars import inline, instruction, integers, minimum, pointer
from .views import PANEL_ROWS

_LANE = ir.IntType(32)


def contraction(real: Any, height: int, vectors: int, lanes: int) -> Any:
    """The kernel for patches of `height` rows, each of so many `vectors` of `lanes` numbers."""
    width, cell = vectors * lanes, np.dtype(real).itemsize
    multiply, transpose = _patch(height, vectors, lanes, cell), _transposition(width, lanes, cell)

    @inline
    def pack(panel: Any, a: Any, a_rows: Any, a_step: int, depth: int, count: int) -> None:
        """Copy `count` columns of a into whole, contiguous rows. The last one fills what is left."""
        for first in range(0, depth, lanes):
            rows, run = minimum(lanes, depth - first), 1
            while run < rows and a_rows[first + run] == a_rows[first] + run:
                run += 1
            if run == lanes:
                transpose(panel, a, first * width, a_rows[first], a_step, count - 1)
                continue
            for row in range(first, first + rows):
                for at in range(width):
                    panel[row * width + at] = a[a_rows[row] + minimum(at, count - 1) * a_step]

    def kernel(addresses: Any, parameters: Any) -> None:
        m, n, k, out_step, a_step = parameters[0], parameters[1], parameters[2], parameters[3], parameters[4]
        b, spare = pointer(addresses[2], real), pointer(addresses[3], real)
        panel, spare_rows = pointer(addresses[3] + cell * height * width, real), integers(parameters[10])
        for first in range(0, k, PANEL_ROWS):
            depth, adds = minimum(PANEL_ROWS, k - first), first > 0 or not parameters[5]
            b_steps = integers(parameters[9] + 8 * first)
            for i in range(0, m, width):
                count = minimum(width, m - i)
                out = pointer(addresses[0] + cell * i * out_step, real)
                a = pointer(addresses[1] + cell * i * a_step, real)
                a_rows = integers(parameters[8] + 8 * first)
                if a_step != 1 or count < width:
                    pack(panel, a, a_rows, a_step, depth, count)
                    a, a_rows = panel, spare_rows
                for j in range(0, n, height):
                    out_rows, b_rows = integers(parameters[6] + 8 * j), integers(parameters[7] + 8 * j)
                    if out_step == 1 and count == width and j + height <= n:
                        multiply(out, a, b, (out_rows, a_rows, b_rows, b_steps), depth, adds)
                        continue
                    multiply(spare, a, b, (spare_rows, a_rows, b_rows, b_steps), depth, False)
                    for row in range(minimum(height, n - j)):
                        for at in range(count):
                            place = out_rows[row] + at * out_step
                            out[place] = spare[row * width + at] + (out[place] if adds else real(0))

    return kernel


def _patch(height: int, vectors: int, lanes: int, cell: int) -> Any:
    """LLVM's code for one patch of `out`. Its loops over rows and vectors are written out."""

    def emit(builder: Any, out: Any, a: Any, b: Any, tables: Any, depth: Any, adds: Any) -> None:
        out_rows, a_rows, b_rows, b_steps = cgutils.unpack_tuple(builder, tables)
        zeros = ir.VectorType(out.type.pointee, lanes)(None)

        def moved(start: Any, offsets: Any, at: Any) -> Any:
            return builder.gep(start, [builder.load(cgutils.gep(builder, offsets, at))])

        def row(start: Any, offsets: Any, at: Any) -> list[Any]:
            first = builder.bitcast(moved(start, offsets, at), zeros.type.as_pointer())
            return [cgutils.gep(builder, first, each) for each in range(vectors)]

        def add_to(total: Any, term: Any) -> None:
            builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)

        starts = [moved(b, b_rows, j) for j in range(height)]
        totals = [cgutils.alloca_once_value(builder, zeros) for _ in range(height * vectors)]
        with cgutils.for_range(builder, depth) as k:
            factors = [builder.load(each, align=cell) for each in row(a, a_rows, k.index)]
            for j, start in enumerate(starts):
                number = builder.insert_element(zeros, builder.load(moved(start, b_steps, k.index)), _LANE(0))
                repeated = builder.shuffle_vector(number, number, ir.VectorType(_LANE, lanes)(None))
                for at, factor in enumerate(factors, j * vectors):
                    add_to(totals[at], builder.fmul(factor, repeated, flags=["contract"]))
        places = [each for j in range(height) for each in row(out, out_rows, j)]
        for place, total in zip(places, totals, strict=True):  # in turn, since rows may overlap
            with builder.if_then(adds):
                add_to(total, builder.load(place, align=cell))
            builder.store(builder.load(total), place, align=cell)

    return instruction(types.void)(emit)


def _transposition(width: int, lanes: int, cell: int) -> Any:
    """LLVM's code that turns `width` vectors of a into `lanes` rows of a panel, by perfect shuffles."""
    half = lanes // 2
    low = [lane + start for lane in range(half) for start in (0, lanes)]
    shuffles = [ir.VectorType(_LANE, lanes)([lane + shift for lane in low]) for shift in (0, half)]

    def emit(builder: Any, panel: Any, a: Any, panel_at: Any, a_at: Any, a_step: Any, last: Any) -> None:
        def vector_at(array: Any, start: Any, offset: Any) -> Any:
            place = builder.gep(array, [builder.add(start, offset)])
            return builder.bitcast(place, ir.VectorType(a.type.pointee, lanes).as_pointer())

        for first in range(0, width, lanes):
            rows = []
            for column in map(last.type, range(first, first + lanes)):
                clamped = builder.select(builder.icmp_signed("<", column, last), column, last)
                rows.append(builder.load(vector_at(a, a_at, builder.mul(clamped, a_step)), align=cell))
            for _ in range(half.bit_length()):
                pairs = zip(rows[:half], rows[half:], strict=True)
                rows = [builder.shuffle_vector(*pair, shuffle) for pair in pairs for shuffle in shuffles]
            for at, row in enumerate(rows):
                builder.store(row, vector_at(panel, panel_at, last.type(at * width + first)), align=cell)

    return instruction(types.void)(emit)
