"""out += Σ a·b, over any axes and strides: by BLAS, by the kernel in `contraction`, or as a plain loop."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product

import numpy as np

from ...common.arrays import FLOAT, Integers
from ...ops import MatMul, Mul
from ...ops.matrix import Tensordot
from ...symbolic.tracing import Slot
from .loops import Loop, Read, Write, as_bits
from .support import blas_address, vector_registers
from .views import PANEL_ROWS, DType, Instruction, LoopAxis, View, axes_of_nest, merged, pieces_of

Product = MatMul | Tensordot
_TERM = Mul(Slot("a", ()), Slot("b", ()))
OUT, A, B = range(3)
_UNIT = LoopAxis(1, (0, 0, 0))
_LARGEST_SIZE = 2**31 - 1  # BLAS counts in 32 bits
_CALL_CYCLES, _SCALAR_CYCLES = 150, 1.5
_CYCLES_FOR_VECTORS = {1: 0.75, 2: 1.15, 3: 1.5}  # a row of a patch, for each k


@dataclass(eq=False)
class Contraction:
    """One matrix product (m, k) @ (k, n), repeated over the `outer` axes. n and k may be several axes."""

    operands: list[View]
    m: LoopAxis
    ns: list[LoopAxis]
    ks: list[LoopAxis]
    outer: list[LoopAxis]
    overwrites: bool = False

    def __post_init__(self) -> None:
        self.dtype = self.operands[OUT].dtype
        self.lanes = vector_registers().size // self.dtype.itemsize
        self.sizes = self.m.size, _count(self.ns), _count(self.ks)
        self.cycles = _count(self.outer) * (_CALL_CYCLES + self.cycles_for_one())

    @property
    def writes_once(self) -> bool:
        """Whether one call sets each element of the output. Folded windows overlap."""
        axes = [self.m, *self.ns, *self.outer]
        return all(axis.strides[OUT] for axis in axes) and _count(axes) <= self.operands[OUT].buffer.cells

    def cycles_for_one(self) -> float:
        return min(self._cycles_with(vectors, self.m.size) for vectors in _CYCLES_FOR_VECTORS)

    def _cycles_with(self, vectors: int, m: int) -> float:
        (_, n, k), height, width = self.sizes, vector_registers().rows, vectors * self.lanes
        panels, patches, sweeps = math.ceil(m / width), math.ceil(n / height), math.ceil(k / PANEL_ROWS)
        is_cut_short = m % width != 0
        packed: float = width * k * (is_cut_short if self.m.strides[A] == 1 else panels)
        if self.ks[-1].strides[A] == 1:  # whole vectors are transposed
            packed *= 0.15 + self.ks[-1].size % self.lanes / self.ks[-1].size
        scattered = sweeps * n * (m % width if self.m.strides[OUT] == 1 else m)
        patch = height * (k * _CYCLES_FOR_VECTORS[vectors] + 4 * sweeps)
        return panels * patches * patch + _SCALAR_CYCLES * (packed + scattered)

    def instructions(self, cycles: float, sizes: dict[str, int], dtype: DType) -> Iterator[Instruction]:
        """One for each piece, if it has so many `cycles` to share."""
        height, depth = vector_registers().rows, len(self.outer)
        # A thread keeps the same part of an array from step to step, if each cuts its slowest axis.
        axes = [*self.outer, *self.ns, self.m]
        order = sorted(range(len(axes)), key=lambda at: -axes[at].strides[OUT])
        if self.m.size < 6 * self.lanes:  # its halves would be too narrow for a patch
            order.sort(key=lambda at: axes[at] is self.m)
        for (*others, m), shifts in pieces_of(axes, [OUT], cycles, order):
            ns = tuple(others[depth:])
            vectors = min(_CYCLES_FOR_VECTORS, key=lambda each: self._cycles_with(each, m.size))
            width = vectors * self.lanes
            spare = View.new([(height + min(self.sizes[2], PANEL_ROWS)) * width], [0], dtype)
            tables = [_offsets(ns, OUT), _offsets(ns, B), *(_offsets(tuple(self.ks), x) for x in (A, B))]
            tables.append(_offsets((LoopAxis(PANEL_ROWS, (width,)),), 0))
            numbers = [m.size, _count(ns), self.sizes[2], m.strides[OUT], m.strides[A], self.overwrites]
            kernel = f"contraction(np.{dtype}, {height}, {vectors}, {self.lanes})"
            outer = [LoopAxis(size, (*strides, 0)) for size, strides in others[:depth]]  # the spare stays
            operands = [*self.operands, spare]
            yield Instruction(kernel, operands, [*numbers, *tables], outer, shifts and [*shifts, 0])


class BlasProduct(Contraction):
    """One whose strides suit BLAS, which computes it in place of our own kernel."""

    def cycles_for_one(self) -> float:
        m, n, k = self.sizes
        return m * n * k / (1.8 * self.lanes) + (m * k + k * n + m * n) * self.dtype.itemsize / 16

    @property
    def is_large(self) -> bool:
        """Whether its blocking for the caches pays, which the estimates of cycles leave out."""
        return math.prod(self.sizes) > 2**22 and min(self.sizes) >= 64

    @property
    def may_use_threads(self) -> bool:
        """By OpenBLAS's thresholds for a matrix times a vector, and times a matrix."""
        return math.prod(self.sizes) > (100_000 if self.ns == [_UNIT] else 262_144)

    def instructions(self, cycles: float, sizes: dict[str, int], dtype: DType) -> Iterator[Instruction]:
        """BLAS is column-major, and the output's contiguous axis is m. Each piece packs one factor whole."""
        sides = sorted([self.m, *self.ns], key=lambda axis: -axis.size)
        alpha, beta = as_bits(1.0, dtype), as_bits(0.0 if self.overwrites else 1.0, dtype)
        for (*outer, m, n), shifts in pieces_of([*self.outer, *sides], [OUT], cycles):
            m, n = (m, n) if m.strides[A] else (n, m)
            kernel, parameters = _as_blas_call(m, n, *self.ks)
            routine = blas_address(("d" if dtype == FLOAT else "s") + kernel)
            yield Instruction(kernel, self.operands, [routine, alpha, beta, *parameters], outer, shifts)


@lru_cache(32)
def _offsets(axes: tuple[LoopAxis, ...], operand: int) -> Integers:
    """Where the operand is at each position of these axes, and then some zeros to fill the last patch."""
    offsets = np.zeros(1, np.intp)
    for axis in axes:
        offsets = np.add.outer(offsets, axis.strides[operand] * np.arange(axis.size)).ravel()
    return np.pad(offsets, (0, vector_registers().rows))


def _count(axes: Sequence[LoopAxis]) -> int:
    return math.prod(axis.size for axis in axes)


def cheapest_product(op: Product, views: list[View]) -> Contraction | Loop:
    """How to add the product `op` to a view. `views` are that one and the two factors."""
    nest, (out, a, b) = _as_nest(op, views)
    products = [*_products([out, a, b], nest), *_products([out, b, a], nest)]
    ways: list[Contraction | Loop] = [x for x in products if isinstance(x, BlasProduct) and x.is_large]
    ways = ways or [*products, _as_loop(out, a, b, nest)]
    return min(ways, key=lambda way: way.cycles)


def _as_loop(out: View, a: View, b: View, shape: tuple[int, ...]) -> Loop:
    """For many small products, such as attention's."""
    strides = zip(*(view.strides_in(shape) for view in (out, a, b)), strict=True)
    contiguous = [along_axis.count(1) for along_axis in strides]
    left, right = _TERM.inputs
    order = tuple(sorted(range(len(shape)), key=contiguous.__getitem__))
    return Loop(shape, order, -1, {left: Read(a), right: Read(b), _TERM: _TERM}, [Write(out, _TERM, "sum")])


def _products(operands: list[View], shape: tuple[int, ...]) -> Iterator[Contraction]:
    groups: dict[tuple[bool, ...], list[LoopAxis]] = {}  # by the operands that move along an axis
    for axis in axes_of_nest(shape, operands, range(len(shape))):
        groups.setdefault(tuple(stride != 0 for stride in axis.strides), []).append(axis)
    for key, axes in groups.items():
        groups[key] = merged(sorted(axes, key=lambda axis: axis.strides, reverse=True))
    ms = groups.get((True, True, False), [])  # out and a
    ns = groups.get((True, False, True), [])  # out and b
    ks = groups.get((False, True, True), [])  # a and b

    def beside(*inner: LoopAxis) -> list[LoopAxis]:
        """The other axes, in the order in which neighbouring calls share the most memory."""
        others = [axis for axes in groups.values() for axis in axes if all(axis is not x for x in inner)]
        return sorted(others, key=lambda axis: -sum(axis.strides))

    for m, n, k in product(ms, [*ns, _UNIT], ks):
        if _as_blas_call(m, n, k)[0]:
            yield BlasProduct(operands, m, [n], [k], beside(m, n, k))
    for m in ms if ns and ks else ():
        yield Contraction(operands, m, ns, ks, beside(m, *ns, *ks))


def _as_blas_call(m: LoopAxis, n: LoopAxis, k: LoopAxis) -> tuple[str, list[int]]:
    """The routine and its whole-number arguments, or "" if BLAS has no form for these strides."""
    fits = all(0 <= number <= _LARGEST_SIZE for axis in (m, n, k) for number in (axis.size, *axis.strides))
    (flag_a, lead_a), (flag_b, lead_b) = _as_matrix(m, k, A), _as_matrix(k, n, B)
    flag_out, lead_out = _as_matrix(m, n, OUT)
    if fits and flag_a and n.size == 1:
        rows, columns = (m.size, k.size) if flag_a == "N" else (k.size, m.size)
        return "gemv", [ord(flag_a), rows, columns, lead_a, k.strides[B], m.strides[OUT]]
    if fits and flag_a and flag_b and flag_out == "N":
        return "gemm", [ord(flag_a), ord(flag_b), m.size, n.size, k.size, lead_a, lead_b, lead_out]
    return "", []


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
        a, b = a[(..., *[None] * (b.ndim - op.summed))], np.expand_dims(b, tuple(range(op.summed, a.ndim)))
    shape = np.broadcast_shapes(out.shape, a.shape, b.shape)
    return shape, [View(view.buffer, model) for view, model in zip(views, (out, a, b), strict=True)]
