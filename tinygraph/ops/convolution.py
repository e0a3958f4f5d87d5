"""Convolution and pooling, on images of shape (n, channels, height, width)."""

from typing import Any

import numpy as np

from ..common.arrays import Array, Result
from ..op import Op
from ..shapes.fitting import Shape, ShapeError
from .notation import formula, named
from .selection import pad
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
            raise ShapeError("it takes (n, channels, height, width) and (filters, channels, height, width)")
        *_, height, width = windows_shape(x, size=kernel[2:], **self.geometry())
        return (x[0], kernel[0], height, width)

    @formula(symbol="conv2d")
    def forward(self, x: Array, kernel: Array) -> Array:
        return correlate(x, kernel, **self.geometry())

    def backward_x(self, grad: Array, out: Array, x: Array, kernel: Array) -> Array:
        return convolve(grad, kernel, shape=x.shape, **self.geometry())

    def backward_kernel(self, grad: Array, out: Array, x: Array, kernel: Array) -> Array:
        return correlate_over_batch(x, grad, shape=kernel.shape, **self.geometry())


class ConvTranspose2d(Conv2d):
    """out = x ∗ K, which is Conv2d's rule for its input. With a stride, it enlarges the images.

    Each pixel x[n, c, i, j] adds its multiple of K[c] at (i·stride, j·stride), and the padding is cut off.
    So it gets back the g of that window: ∂L/∂x = G ⋆ K. Likewise ∂L/∂K = G ⋆ x, summed over n.
    """

    signature = "(n,c,h,w),(c,f,u,v)->(n,f,(h-1)*stride-2*padding+u,(w-1)*stride-2*padding+v)"

    def infer_shape(self, *shapes: Shape) -> Shape:
        x, kernel = shapes
        if len(x) != 4 or len(kernel) != 4 or x[1] != kernel[0]:
            raise ShapeError("it takes (n, channels, height, width) and (channels, filters, height, width)")
        return self.enlarged(x, kernel)

    def enlarged(self, x: Shape, kernel: Shape) -> Shape:
        stride, padding = self.geometry().values()
        sizes = [(x[2 + at] - 1) * stride[at] - 2 * padding[at] + kernel[2 + at] for at in (0, 1)]
        return (x[0], kernel[1], *sizes)

    def forward(self, x: Array, kernel: Array) -> Array:
        return convolve(x, kernel, shape=self.enlarged(x.shape, kernel.shape), **self.geometry())

    def backward_x(self, grad: Array, out: Array, x: Array, kernel: Array) -> Array:
        return correlate(grad, kernel, **self.geometry())

    def backward_kernel(self, grad: Array, out: Array, x: Array, kernel: Array) -> Array:
        return correlate_over_batch(grad, x, shape=kernel.shape, **self.geometry())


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
    and a pixel that is the largest in several windows gets the sum. The `padding` is −∞, so it never wins.
    """

    traceable = rowwise = True
    signature = "(n,c,h,w)->(n,c,(h+2*padding-size)//stride+1,(w+2*padding-size)//stride+1)"
    size: Any = 2
    stride: Any = None
    padding: Any = 0

    def geometry(self) -> dict[str, Pair]:
        size, padding = as_pair(self.size, "size", 1), as_pair(self.padding, "padding", 0)
        if padding[0] >= size[0] or padding[1] >= size[1]:
            raise ShapeError("the padding must be less than the size, or some windows would hold no pixel")
        stride = size if self.stride is None else as_pair(self.stride, "stride", 1)
        return {"size": size, "stride": stride, "padding": padding}

    def infer_shape(self, *shapes: Shape) -> Shape:
        n, channels, _, _, height, width = windows_shape(shapes[0], **self.geometry())
        return (n, channels, height, width)

    @formula(symbol="maxpool")
    def forward(self, x: Array) -> Result:
        return _pool_windows(x, **self.geometry()).max(axis=(2, 3))

    def backward_x(self, grad: Array, out: Array, x: Array) -> Array:
        return unpool(grad, x, **self.geometry())


@named("unpool")
def unpool(grad: Array, x: Array, *, size: Pair, stride: Pair, padding: Pair) -> Array:
    """unpool(G, x) gives each window's G to its largest pixel in x, and ties share it"""
    patches = _pool_windows(x, size, stride, padding)
    is_largest = (patches == patches.max(axis=(2, 3), keepdims=True)).astype(x.dtype)
    share = grad / is_largest.sum(axis=(2, 3))
    parts = is_largest * share[:, :, None, None]
    return fold(parts, shape=x.shape, stride=stride, padding=padding)


def _pool_windows(x: Array, size: Pair, stride: Pair, padding: Pair) -> Array:
    if any(padding):
        x = pad(x, width=tuple((each, each) for each in (0, 0, *padding)), value=-np.inf)
    return windows(x, size=size, stride=stride, padding=(0, 0))
