"""out += Σ a·b, over any axes and strides, as calls to BLAS."""

import math
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from ...ops import MatMul, Mul
from ...ops.matrix import Tensordot
from ...symbolic.tracing import Slot
from .loops import Loop, Read, Write, as_bits
from .views import Instruction, LoopAxis, Piece, View, axes_of_nest, merged, pieces_of

Product = MatMul | Tensordot
_TERM = Mul(Slot("a", ()), Slot("b", ()))
OUT, A, B = range(3)
_UNIT = LoopAxis(1, (0, 0, 0))
_LARGEST_SIZE = 2**31 - 1  # BLAS counts in 32 bits
_PIECE_SIDE = 384
_PACK_CYCLES = 0.5  # for a cell of a copy that keeps the contiguous axis
_CALL_CYCLES, _COPY_CYCLES, _MULTIPLICATIONS_PER_CYCLE = 150, 2, 14


@dataclass(eq=False)
class MatrixProduct:
    """One matrix product (m, k) @ (k, n), repeated over the `outer` axes."""

    operands: list[View]
    m: LoopAxis
    n: LoopAxis
    k: LoopAxis
    outer: list[LoopAxis]
    overwrites: bool = False

    @property
    def volume(self) -> int:
        return self.m.size * self.n.size * self.k.size

    @property
    def cycles(self) -> float:
        m, n, k = self.m.size, self.n.size, self.k.size
        per_call = _CALL_CYCLES + self.volume / _MULTIPLICATIONS_PER_CYCLE + (m * k + k * n + m * n) / 4
        return math.prod(axis.size for axis in self.outer) * per_call

    @property
    def may_use_threads(self) -> bool:
        """By OpenBLAS's thresholds for a matrix times a vector, and times a matrix."""
        return self.volume > (100_000 if self.n.size == 1 else 262_144)

    @property
    def writes_once(self) -> bool:
        return all(axis.strides[OUT] for axis in self.outer)

    def pieces(self, cycles: float) -> list[Piece]:
        """Each piece packs one factor whole, so the longer of m and n is cut, and not finely."""
        sides = sorted([self.m, self.n], key=lambda axis: -axis.size)
        return pieces_of([*self.outer, *sides], [OUT], cycles, 4 if self.outer else _PIECE_SIDE)

    def instruction(self, piece: Piece, sizes: dict[str, int], dtype: np.dtype[Any]) -> Instruction:
        """BLAS is column-major, and the output's contiguous axis is m."""
        *outer, m, n = piece.axes
        (m, n), k = ((m, n) if m.strides[A] else (n, m)), self.k
        alpha, beta = as_bits(1.0, dtype), as_bits(0.0 if self.overwrites else 1.0, dtype)
        flag_a, lead_a = _as_matrix(m, k, A)
        if n.size == 1:
            rows, columns = (m.size, k.size) if flag_a == "N" else (k.size, m.size)
            kernel = "gemv"
            parameters = [ord(flag_a), rows, columns, lead_a, k.strides[B], m.strides[OUT]]
        else:
            flag_b, lead_b = _as_matrix(k, n, B)
            _, lead_out = _as_matrix(m, n, OUT)
            kernel = "gemm"
            parameters = [ord(flag_a), ord(flag_b), m.size, n.size, k.size, lead_a, lead_b, lead_out]
        return Instruction(kernel, self.operands, [alpha, beta, *parameters], outer, piece.shifts)


def cheapest_product(
    op: Product, shape: tuple[int, ...], views: list[View]
) -> tuple[MatrixProduct | Loop, list[View], list[View]]:
    """How to add the product `op`, of this shape, to a view. `views` are that one and the two factors.

    It may be quicker on copies with other strides, so the views given and those to use are returned too.
    """
    nest, given = _as_nest(op, views)
    smaller = min((A, B), key=lambda at: given[at].model.size)
    sizes, dtype = given[smaller].model.shape, given[smaller].dtype
    longest_innermost = View.new(sizes, sorted(range(len(sizes)), key=sizes.__getitem__), dtype)
    shapes = shape, views[A].model.shape, views[B].model.shape
    _, in_c_order = _as_nest(op, [View.new(each, range(len(each)), dtype) for each in shapes])
    choices: list[tuple[dict[int, View], float]] = [({}, 0), ({smaller: longest_innermost}, _COPY_CYCLES)]
    choices.append((dict(enumerate(in_c_order)), _COPY_CYCLES))
    if len(nest) > 5:  # as with windows, whose many axes would make many small products
        largest = max((OUT, A, B), key=lambda at: given[at].model.size)
        choices.append(({largest: _packed(given, largest, nest)}, _PACK_CYCLES))

    options: list[tuple[float, MatrixProduct | Loop, list[View]]] = []
    for copies, per_cell in choices:
        out, a, b = chosen = [copies.get(at, view) for at, view in enumerate(given)]
        copying = per_cell * sum(view.model.size for view in copies.values())
        ways: list[MatrixProduct | Loop] = [*_products([out, a, b], nest), *_products([out, b, a], nest)]
        options += [(way.cycles + copying, way, chosen) for way in (*ways, _as_loop(out, a, b, nest))]
    _, way, chosen = min(options, key=lambda option: option[0])
    return way, given, chosen


def _packed(views: list[View], at: int, shape: tuple[int, ...]) -> View:
    """Room for an operand as one matrix, as in im2col: the axes that it shares with another run as there."""
    own, (first, second) = views[at], (view.strides_in(shape) for view in views[:at] + views[at + 1 :])
    added = len(shape) - own.model.ndim
    long_axes = [axis for axis in own.memory_order if own.model.shape[axis] > 1]
    outer, inner = (second, first) if long_axes and first[added + long_axes[-1]] else (first, second)
    order = sorted(range(own.model.ndim), key=lambda axis: (-outer[added + axis], -inner[added + axis]))
    return View.new(own.model.shape, order, own.dtype)


def _as_loop(out: View, a: View, b: View, shape: tuple[int, ...]) -> Loop:
    """For many small products, such as attention's, and for those that BLAS has no form for."""
    contiguous = [
        sum(view.strides_in(shape)[axis] == 1 for view in (out, a, b)) for axis in range(len(shape))
    ]
    left, right = _TERM.inputs
    order = tuple(sorted(range(len(shape)), key=contiguous.__getitem__))
    return Loop(shape, order, -1, {left: Read(a), right: Read(b), _TERM: _TERM}, [Write(out, _TERM, "sum")])


def _products(operands: list[View], shape: tuple[int, ...]) -> list[MatrixProduct]:
    groups: dict[tuple[bool, ...], list[LoopAxis]] = {}  # by the operands that move along an axis
    for axis in axes_of_nest(shape, operands, range(len(shape))):
        groups.setdefault(tuple(stride != 0 for stride in axis.strides), []).append(axis)
    groups = {
        key: merged(sorted(axes, key=lambda x: x.strides, reverse=True)) for key, axes in groups.items()
    }
    ms = groups.get((True, True, False), [])  # out and a
    ns = groups.get((True, False, True), [])  # out and b
    ks = groups.get((False, True, True), [])  # a and b
    found = []
    for m, n, k in product(ms, [*ns, _UNIT], ks):
        if _fits_blas(m, n, k):
            outer = [
                axis for axes in groups.values() for axis in axes if all(axis is not x for x in (m, n, k))
            ]
            outer.sort(key=lambda axis: -sum(axis.strides))  # neighbouring calls then share the most memory
            found.append(MatrixProduct(operands, m, n, k, outer))
    return found


def _fits_blas(m: LoopAxis, n: LoopAxis, k: LoopAxis) -> bool:
    if not all(0 <= number <= _LARGEST_SIZE for axis in (m, n, k) for number in (axis.size, *axis.strides)):
        return False
    if n.size == 1:
        return bool(_as_matrix(m, k, A)[0])
    return bool(_as_matrix(m, k, A)[0] and _as_matrix(k, n, B)[0]) and _as_matrix(m, n, OUT)[0] == "N"


def _as_matrix(rows: LoopAxis, columns: LoopAxis, operand: int) -> tuple[str, int]:
    """BLAS's flag for transposing this operand and its leading dimension, or "" if it has neither form."""
    if rows.strides[operand] == 1 and columns.strides[operand] >= rows.size:
        return "N", columns.strides[operand]
    if columns.strides[operand] == 1 and rows.strides[operand] >= columns.size:
        return "T", rows.strides[operand]
    return "", 0


def _as_nest(op: Product, views: list[View]) -> tuple[tuple[int, ...], list[View]]:
    """A product as out += a·b over one shape: that shape, and views of out, a and b that broadcast to it."""
    out, a, b = (view.model for view in views)
    if isinstance(op, MatMul):
        if b.ndim == 1:
            out, b = out[..., None], b[:, None]
        if a.ndim == 1:
            out, a = out[..., None, :], a[None]
        out, a, b = out[..., None, :], a[..., None], b[..., None, :, :]
    else:  # the summed axes lead both factors, and an outer product has none
        summed = op.summed
        a, b = a[(..., *[None] * (b.ndim - summed))], np.expand_dims(b, tuple(range(summed, a.ndim)))
    shape = np.broadcast_shapes(out.shape, a.shape, b.shape)
    return shape, [View(view.buffer, model) for view, model in zip(views, (out, a, b), strict=True)]
