"""Convolution and pooling, on images of shape (n, channels, height, width)."""

from typing import Any

import numpy as np

from ..common.arrays import Array, Result
from ..op import Op
from ..shapes.fitting import Shape, ShapeError
from .notation import formula, named
from .windows import Pair, as_pair, fold, windows, windows_shape


class Conv2d(Op):
    """out = x ⋆ K, where x is padded with zeros.

    That is out[n, f, i, j] = Σ x[n, c, i·stride + u, j·stride + v]·K[f, c, u, v], over c, u and v.
    K[f, c, u, v] meets one pixel in every window, so ∂L/∂K = x ⋆ G, summed over n.
    A pixel lies in several windows, and meets the kernel in reverse order as they slide by.
    So ∂L/∂x = G ∗ K: the full convolution, which flips the kernel.
    """

    traceable = rowwise = True
    signature = "(n,c,h,w),(f,c,u,v)->(n,f,(h+2*padding-u)//stride+1,(w+2*padding-v)//stride+1)"
    stride: Any = 1
    padding: Any = 0

    def geometry(self) -> dict[str, Pair]:
        return {"stride": as_pair(self.stride, "stride", 1), "padding": as_pair(self.padding, "padding", 0)}

    def infer_shape(self, *shapes: Shape) -> Shape:
        x, kernel = shapes
        if len(kernel) != 4 or x[1:2] != kernel[1:2]:
            raise ShapeError(
                "they must fit (n, channels, height, width) and (filters, channels, height, width)"
            )
        *_, height, width = windows_shape(x, size=kernel[2:], **self.geometry())
        return (x[0], kernel[0], height, width)

    @formula(symbol="conv2d")
    def forward(self, x: Array, kernel: Array) -> Array:
        return correlate(x, kernel, **self.geometry())

    def backward_x(self, grad: Array, out: Array, x: Array, kernel: Array) -> Array:
        return convolve(grad, kernel, shape=x.shape, **self.geometry())

    def backward_kernel(self, grad: Array, out: Array, x: Array, kernel: Array) -> Array:
        return correlate_over_batch(x, grad, shape=kernel.shape, **self.geometry())


# Each of the three is one matrix product, with a window as a column and a filter as a row.


@named("⋆")
def correlate(x: Array, kernel: Array, *, stride: Pair, padding: Pair) -> Array:
    """x ⋆ K is a convolution layer's cross-correlation: K slides over x, with its stride and padding"""
    patches = windows(x, size=kernel.shape[2:], stride=stride, padding=padding)
    out = np.tensordot(kernel, _batch_last(patches), axes=((1, 2, 3), (0, 1, 2)))  # over c, u, v
    return _batch_first(out)


@named("∗")
def convolve(grad: Array, kernel: Array, *, shape: Shape, stride: Pair, padding: Pair) -> Array:
    """G ∗ K is the full (transposed) convolution: the flipped K slides over G, summed over the filters"""
    patches = _batch_first(np.tensordot(kernel, _batch_last(grad), axes=((0,), (0,))))  # over f
    return fold(patches, shape=shape, stride=stride, padding=padding)


@named("⋆")
def correlate_over_batch(x: Array, grad: Array, *, shape: Shape, stride: Pair, padding: Pair) -> Array:
    """x ⋆ G has the kernel's shape: G slides over x, summed over the batch"""
    patches = windows(x, size=shape[2:], stride=stride, padding=padding)
    return np.tensordot(patches, grad, axes=((4, 5, 0), (2, 3, 0))).transpose(3, 0, 1, 2)  # over i, j, n


def _batch_last(x: Array) -> Array:
    return x.transpose(*range(1, x.ndim), 0)


def _batch_first(x: Array) -> Array:
    return x.transpose(-1, *range(x.ndim - 1))


class MaxPool2d(Op):
    """out = the largest pixel of each window of this `size`. The `stride` is the size, unless it is given.

    Only a window's largest pixel moves its output, so it gets that output's g. Ties share it equally,
    and a pixel that is the largest in several windows gets the sum.
    """

    traceable = rowwise = True
    signature = "(n,c,h,w)->(n,c,(h-size)//stride+1,(w-size)//stride+1)"
    size: Any = 2
    stride: Any = None

    def geometry(self) -> dict[str, Pair]:
        size = as_pair(self.size, "size", 1)
        return {"size": size, "stride": size if self.stride is None else as_pair(self.stride, "stride", 1)}

    def infer_shape(self, *shapes: Shape) -> Shape:
        n, channels, _, _, height, width = windows_shape(shapes[0], padding=(0, 0), **self.geometry())
        return (n, channels, height, width)

    @formula(symbol="maxpool")
    def forward(self, x: Array) -> Result:
        return windows(x, padding=(0, 0), **self.geometry()).max(axis=(2, 3))

    def backward_x(self, grad: Array, out: Array, x: Array) -> Array:
        return unpool(grad, x, **self.geometry())


@named("unpool")
def unpool(grad: Array, x: Array, *, size: Pair, stride: Pair) -> Array:
    """unpool(G, x) gives each window's G to its largest pixel in x, and ties share it"""
    patches = windows(x, size=size, stride=stride, padding=(0, 0))
    is_largest = (patches == patches.max(axis=(2, 3), keepdims=True)).astype(x.dtype)
    share = grad / is_largest.sum(axis=(2, 3))
    parts = is_largest * share[:, :, None, None]
    return fold(parts, shape=x.shape, stride=stride, padding=(0, 0))
