"""NumPy's spelling for nodes: `a + b`, `x.sum()` and `np.exp(x)` each look up the op to build."""

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

if TYPE_CHECKING:
    from ..nodes import Node

OPS: dict[Any, Callable[..., Any]] = {}
"""What builds the node for each function. `ops/dispatch.py` fills it. The key None is for the rest."""


def build(function: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
    if function in OPS and not (options and isinstance(function, np.ufunc)):
        return OPS[function](*args, **options)
    return OPS[None](function, *args, **options)


def _method(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda node, *args, **options: function(node, *args, **options)


def _operator(function: Any) -> tuple[Callable[[Any, Any], "Node"], Callable[[Any, Any], "Node"]]:
    """The methods for a node on the left of an operator, and on the right."""
    return lambda a, b: build(function, a, b), lambda b, a: build(function, a, b)


class _Absent:
    """An attribute that other libraries' tensors have. Reading it says what to write here."""

    def __get__(self, node: object, owner: type) -> "_Absent":
        if node is None:
            return self
        raise AttributeError(
            "a node holds no gradient. Write `loss, grads = tg.Graph(L).value_and_grad(X=...)` "
            'and read grads["w"], or take the gradient as a node with `tg.grad(L, w)`'
        )


class ArrayMethods:
    """The methods of an array that are also functions of NumPy's. An op's option may hide one."""

    sum = _method(np.sum)
    mean = _method(np.mean)
    var = _method(np.var)
    std = _method(np.std)
    max = _method(np.max)
    min = _method(np.min)
    cumsum = _method(np.cumsum)
    clip = _method(np.clip)
    dot = _method(np.dot)
    ravel = _method(np.ravel)
    squeeze = _method(np.squeeze)
    swapaxes = _method(np.swapaxes)
    backward = grad = _Absent()
    T = property(np.transpose)
    mT = property(np.matrix_transpose)

    def reshape(self, *sizes: Any) -> Any:
        return _method(np.reshape)(self, sizes[0] if len(sizes) == 1 else sizes)

    def transpose(self, *axes: Any) -> Any:
        return _method(np.transpose)(self, axes[0] if len(axes) == 1 else axes or None)


class ArraySpelling(ArrayMethods):
    __add__, __radd__ = _operator(np.add)
    __sub__, __rsub__ = _operator(np.subtract)
    __mul__, __rmul__ = _operator(np.multiply)
    __truediv__, __rtruediv__ = _operator(np.divide)
    __matmul__, __rmatmul__ = _operator(np.matmul)
    __pow__, __rpow__ = _operator(np.power)
    __gt__, __lt__ = _operator(np.greater)[0], _operator(np.less)[0]
    __ge__, __le__ = _operator(np.greater_equal)[0], _operator(np.less_equal)[0]
    __and__, __rand__ = _operator(np.bitwise_and)
    __or__, __ror__ = _operator(np.bitwise_or)
    __neg__, __abs__, __invert__ = _method(np.negative), _method(np.absolute), _method(np.invert)
    __getitem__ = _operator(operator.getitem)[0]
    __iter__ = None  # or Python would loop over x[0], x[1], ... for ever
    __hash__ = object.__hash__
    __pandas_priority__ = 5000  # `series + node` calls the node's method

    def __eq__(self, other: object) -> Any:
        return build(operator.eq, self, other)

    def __ne__(self, other: object) -> Any:
        return build(operator.ne, self, other)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return build(ufunc if method == "__call__" else getattr(ufunc, method), *inputs, **options)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        return build(function, *args, **options)

    def __array__(self, *args: Any, **options: Any) -> NoReturn:
        raise TypeError(
            f"{self} is a node, and has no numbers to make an array of. Use ops such as tg.Softmax, join "
            "nodes with tg.Stack or tg.Concat, or compute one with tg.Graph(node).forward(...). "
            "For `sparse @ node`, make the sparse matrix a tg.Input and feed it"
        )


class Symbolic(ArrayMethods):
    """A node that stands in for an array, while a rule runs. See the package `symbolic`."""

    call: Callable[..., Any]
