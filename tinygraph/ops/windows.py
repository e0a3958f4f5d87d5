"""Sliding windows over images of shape (n, channels, height, width), also known as im2col and col2im."""

from numbers import Integral
from typing import Any

import numpy as np

from ..arrays import Array, named
from ..shapes import Shape, ShapeError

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


@named("windows")
def windows(x: Array, size: Shape, stride: Pair, padding: Pair) -> Array:
    """windows(x)[n, c, u, v, i, j] is the pixel (u, v) of the window (i, j)"""
    padded, middle = _blank_images(x.shape, padding)
    middle[...] = x
    return window_view(padded, size, stride)


@named("fold")
def fold(parts: Array, shape: Shape, stride: Pair, padding: Pair) -> Array:
    """fold(parts) puts windows back in their places, and adds them up where they overlap"""
    padded, middle = _blank_images(shape, padding)
    places = window_view(padded, parts.shape[2:4], stride)
    for u, v in np.ndindex(parts.shape[2:4]):  # one at a time, since the windows overlap
        places[:, :, u, v] += parts[:, :, u, v]
    return middle


def window_view(images: Array, size: Shape, stride: Pair) -> Array:
    every = np.lib.stride_tricks.sliding_window_view(images, size, axis=(2, 3), writeable=True)
    return every[:, :, :: stride[0], :: stride[1]].transpose(0, 1, 4, 5, 2, 3)


def _blank_images(shape: Shape, padding: Pair) -> tuple[Array, Array]:
    """Zeros with room for the padding, and their middle. In memory the batch is last, as im2col reads it."""
    (n, channels, height, width), (top, left) = shape, padding
    padded = np.zeros((channels, height + 2 * top, width + 2 * left, n)).transpose(3, 0, 1, 2)
    return padded, padded[:, :, top : top + height, left : left + width]
