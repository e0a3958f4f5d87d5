"""Arrays that have a shape and strides, but no memory yet."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

DType = np.dtype[Any]
SCRATCH, RESULTS, FIRST_INPUT = range(3)  # the addresses of a run
MAX_AXES, MAX_OPERANDS = 64, 256  # in one instruction
PANEL_ROWS = 256  # the terms of a product that are added up in one go
THREADED_CYCLES = 800_000  # below this, waking a thread costs more than it gives
_PIECE_CYCLES = 60_000  # and below this, handing work to one that is awake
_MOST_PIECES = min(os.cpu_count() or 1, 16)


@dataclass(eq=False)
class Buffer:
    """`cells` numbers in a row, `start` bytes after a run's address number `base`."""

    cells: int
    dtype: DType
    base: int = SCRATCH
    start: int = 0
    last_write: int = -1  # the position of the last instruction that writes to it

    def __post_init__(self) -> None:
        self.model = np.empty(self.cells, np.int8)  # a byte for each cell, never touched


class View(NamedTuple):
    """`model` is a view of the buffer's, so NumPy works out the strides, and keeps them within bounds."""

    buffer: Buffer
    model: Any

    @classmethod
    def new(cls, shape: Sequence[int], order: Sequence[int], dtype: DType) -> "View":
        """A buffer of its own. `order` lists the axes from the slowest to the contiguous one."""
        buffer = Buffer(math.prod(shape), dtype)
        in_order = buffer.model.reshape([shape[axis] for axis in order])
        return cls(buffer, in_order.transpose(sorted(range(len(order)), key=order.__getitem__)))

    @classmethod
    def given(cls, shape: Sequence[int], byte_strides: Sequence[int], base: int, dtype: DType) -> "View":
        """An array of the caller's, whose first element is at the address number `base`."""
        strides = [each // dtype.itemsize for each in byte_strides]
        reaches = [(size - 1) * stride for size, stride in zip(shape, strides, strict=True)]
        first = -sum(min(0, reach) for reach in reaches)
        buffer = Buffer(1 + sum(map(abs, reaches)), dtype, base, -first * dtype.itemsize)
        return cls(buffer, np.ndarray(shape, np.int8, buffer.model, first, strides))

    @property
    def dtype(self) -> DType:
        return self.buffer.dtype

    @property
    def offset(self) -> int:
        """The bytes from its base address to its first element."""
        cells: int = self.model.ctypes.data - self.buffer.model.ctypes.data
        return self.buffer.start + cells * self.dtype.itemsize

    @property
    def memory_order(self) -> tuple[int, ...]:
        """Its axes, from the slowest to the contiguous one."""
        return tuple(sorted(range(self.model.ndim), key=lambda axis: -self.model.strides[axis]))

    def through(self, function: Callable[..., Any], *options: Any) -> "View":
        return View(self.buffer, function(self.model, *options))

    def reshaped(self, shape: Sequence[int]) -> "View":
        return View(self.buffer, np.reshape(self.model, shape, copy=False))

    def strides_in(self, shape: Sequence[int]) -> tuple[int, ...]:
        """Its strides when it is broadcast to `shape`."""
        axes = zip(self.model.shape, self.model.strides, strict=True)
        own = tuple(stride if size > 1 else 0 for size, stride in axes)
        return (0,) * (len(shape) - len(own)) + own


class LoopAxis(NamedTuple):
    """One loop of a nest: its length, and the stride of each operand."""

    size: int
    strides: tuple[int, ...]


def axes_of_nest(shape: Sequence[int], operands: Sequence[View], order: Sequence[int]) -> list[LoopAxis]:
    strides = [view.strides_in(shape) for view in operands]
    return [LoopAxis(shape[at], tuple(each[at] for each in strides)) for at in order if shape[at] > 1]


def merged(axes: Sequence[LoopAxis]) -> list[LoopAxis]:
    """Join each loop to the one before it, where every operand simply runs on."""
    result: list[LoopAxis] = []
    for axis in axes:
        if result and result[-1].strides == tuple(axis.size * stride for stride in axis.strides):
            result[-1] = LoopAxis(result[-1].size * axis.size, axis.strides)
        else:
            result.append(axis)
    return result


def pieces_of(
    axes: Sequence[LoopAxis], written: Sequence[int], cycles: float, order: Sequence[int] = ()
) -> Iterator[tuple[list[LoopAxis], list[int]]]:
    """Parts of a nest for threads to share, if it is large. The sizes and the machine alone decide them.

    They cut the first axis, in any `order`, along which no `written` operand comes back to the same memory.
    Each comes as its axes, and how far in each operand it starts.
    """
    for at in order or range(len(axes)):
        cut = axes[at]
        unit = 16 if 1 in cut.strides else 1  # whole vectors
        units = math.ceil(cut.size / unit)
        count = min(int(cycles / _PIECE_CYCLES), _MOST_PIECES, units)
        is_even = count > 1 and (units % count == 0 or units > 3 * count)
        if is_even and all(_is_separate(axes, cut.strides[each], each) for each in written):
            ends = [min(units * part // count * unit, cut.size) for part in range(count + 1)]
            for start, stop in pairwise(ends):
                part = LoopAxis(stop - start, cut.strides)
                yield [*axes[:at], part, *axes[at + 1 :]], [start * stride for stride in cut.strides]
            return
    yield list(axes), []


def _is_separate(axes: Sequence[LoopAxis], cut_stride: int, operand: int) -> bool:
    """Whether each axis, from that stride up, steps over all that the smaller strides reach."""
    reach = 0
    for stride, size in sorted((abs(axis.strides[operand]), axis.size) for axis in axes if axis.size > 1):
        if abs(cut_stride) <= stride <= reach:
            return False
        reach += (size - 1) * stride
    return True


class Instruction(NamedTuple):
    """`kernel(addresses of the operands, parameters)`, called for each position of the `outer` axes."""

    kernel: str  # its source, or an expression for a function of `runtime` or `contraction`
    operands: Sequence[View]
    parameters: Sequence[Any]  # whole numbers, and arrays that go by their address
    outer: Sequence[LoopAxis]
    shifts: Sequence[int]  # how far in each operand it starts, if it is a piece
