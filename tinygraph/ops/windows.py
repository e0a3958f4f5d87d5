"""Sliding windows over images of shape (n, channels, height, width), also known as im2col and col2im."""

from numbers import Integral
from typing import Any

import numpy as np

from ..common.arrays import Array
from ..op import Op
from ..shapes.fitting import Shape, ShapeError
from .notation import named

Pair = tuple[int, int]


def as_pair(option: Any, name: str, least: int) -> Pair:
    """An option that is one number, or one for the height and one for the width."""
    pair = tuple(option) if isinstance(option, tuple | list) else (option, option)
    is_whole = all(isinstance(each, Integral) for each in pair)
    if len(pair) != 2 or not is_whole or min(pair) < least:
        raise ShapeError(f"{name} must be a whole number of at least {least}, or two of them, got {option!r}")
    return int(pair[0]), int(pair[1])


def windows_shape(shape: Shape, size: Shape, stride: Pair, padding: Pair) -> Shape:
    if len(shape) != 4:
        raise ShapeError("images have the shape (n, channels, height, width)")
    room = [shape[2 + at] + 2 * padding[at] - size[at] for at in (0, 1)]
    if any(each < 0 for each in room):
        raise ShapeError(f"the {size[0]}×{size[1]} window is larger than the padded image")
    return (*shape[:2], *size, room[0] // stride[0] + 1, room[1] // stride[1] + 1)


class Windows(Op):
    """out = the windows of x. A pixel gets the sum of g over the windows that it lies in, which is `fold`."""

    traceable = rowwise = True
    signature = "(n,c,3,4)->(n,c,2,2,2,3)"
    size: Any = (2, 2)
    stride: Any = (1, 1)
    padding: Any = (0, 0)

    def infer_shape(self, *shapes: Shape) -> Shape:
        return windows_shape(shapes[0], self.size, self.stride, self.padding)

    def forward(self, x: Array) -> Array:
        return windows(x, size=self.size, stride=self.stride, padding=self.padding)

    def backward_x(self, grad: Array, out: Array, x: Array) -> Array:
        return fold(grad, shape=x.shape, stride=self.stride, padding=self.padding)


class Fold(Op):
    """out = images of this `shape`, from their windows. Each part gets the g of its pixel."""

    traceable = True
    signature = "(1,2,2,2,2,3)->(1,2,3,4)"
    shape: Shape = (1, 2, 3, 4)
    stride: Any = (1, 1)
    padding: Any = (0, 0)

    def infer_shape(self, *shapes: Shape) -> Shape:
        if windows_shape(self.shape, shapes[0][2:4], self.stride, self.padding) != shapes[0]:
            raise ShapeError("they are not the windows of such images")
        return self.shape

    def forward(self, parts: Array) -> Array:
        return fold(parts, shape=self.shape, stride=self.stride, padding=self.padding)

    def backward_parts(self, grad: Array, out: Array, parts: Array) -> Array:
        return windows(grad, size=parts.shape[2:4], stride=self.stride, padding=self.padding)


@named("windows", as_ops=Windows)
def windows(x: Array, size: Shape, stride: Pair, padding: Pair) -> Array:
    """windows(x)[n, c, u, v, i, j] is the pixel (u, v) of the window (i, j)"""
    padded, middle = _blank_images(x.shape, padding, x.dtype)
    middle[...] = x
    return window_view(padded, size, stride)


@named("fold", as_ops=Fold)
def fold(parts: Array, shape: Shape, stride: Pair, padding: Pair) -> Array:
    """fold(parts) puts windows back in their places, and adds them up where they overlap"""
    padded, middle = _blank_images(shape, padding, parts.dtype)
    places = window_view(padded, parts.shape[2:4], stride)
    for u, v in np.ndindex(parts.shape[2:4]):  # one at a time, since the windows overlap
        places[:, :, u, v] += parts[:, :, u, v]
    return middle


def window_view(images: Array, size: Shape, stride: Pair) -> Array:
    every = np.lib.stride_tricks.sliding_window_view(images, size, axis=(2, 3), writeable=True)
    return every[:, :, :: stride[0], :: stride[1]].transpose(0, 1, 4, 5, 2, 3)


def _blank_images(shape: Shape, padding: Pair, dtype: Any) -> tuple[Array, Array]:
    """Zeros with room for the padding, and their middle. In memory the batch is last, as im2col reads it."""
    (n, channels, height, width), (top, left) = shape, padding
    padded = np.zeros((channels, height + 2 * top, width + 2 * left, n), dtype).transpose(3, 0, 1, 2)
    return padded, padded[:, :, top : top + height, left : left + width]
