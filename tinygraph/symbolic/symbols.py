"""A node that stands in for an array while a rule runs. The rule's arithmetic then builds ops.

It adds what an array has and a node lacks: assignment, a dtype, and sizes that can't be branched on. So a
rule that branches on a value or on a size raises an error, and can't leave one particular answer behind.
"""

import math
import operator
from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

from ..common.arrays import Array
from ..common.spelling import Symbolic, build
from ..nodes import Constant, Node
from ..op import Op, SizeValue, as_node
from ..ops import Index, Max, Reshape, Sum, Transpose, Where
from ..ops.matrix import Broadcast, Rearrangement
from ..ops.selection import Place, SumByIndex
from ..ops.windows import Fold, Windows
from ..shapes import NamedSize, Shape
from ..shapes.fitting import is_vector_against_column
from ..shapes.indexing import ALL, basic_index
from ..shapes.sizes import SIZE_UFUNCS

_ON_BOOLEANS: dict[object, np.ufunc] = dict.fromkeys([np.add, np.maximum], np.logical_or)
_ON_BOOLEANS |= dict.fromkeys([np.multiply, np.minimum], np.logical_and)


class Helper(Op):
    """A call of a `named` helper: its code's result, the same from whole ops, and its arguments."""

    function: Any = None
    keywords: Any = ()

    def infer_shape(self, *shapes: Shape) -> Shape:
        return shapes[0]

    def forward(self, result: Array, from_ops: Array, *arguments: Array) -> Array:
        return result


class Symbol(Symbolic, NDArrayOperatorsMixin):
    """`floats` is the type that the graph computes in, and `dtype` is that, int or bool."""

    def __init__(self, node: Node, floats: np.dtype[Any], dtype: DTypeLike = float) -> None:
        self.node, self.ndim, self._floats = node, len(node.shape), floats
        self.dtype = floats if dtype is float else np.dtype(dtype)

    @property
    def shape(self) -> tuple[Any, ...]:
        return tuple(map(self._wrapped, self.node.shape))

    @property
    def size(self) -> Any:
        return self._wrapped(math.prod(self.node.shape))

    def __bool__(self) -> bool:
        raise TypeError("a formula can't follow a branch on values or sizes")

    def __array__(self, *args: Any, **options: Any) -> Any:
        raise TypeError("a symbol has no numbers")

    __iter__ = None  # or Python would loop over x[0], x[1], ... for ever

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if (ufunc, method) == (np.add, "at"):
            return inputs[0]._add_at(*inputs[1:])
        if method != "__call__":
            return self._build(getattr(ufunc, method), inputs, options)
        (out,) = options.pop("out", [None])
        operands = unwrapped(inputs)
        if ufunc in SIZE_UFUNCS and all(isinstance(each, Integral | str) for each in operands):
            return self._wrapped(SIZE_UFUNCS[ufunc](*operands))
        if all(getattr(each, "dtype", type(each)) == np.bool_ for each in inputs):
            ufunc = _ON_BOOLEANS.get(ufunc, ufunc)
        nodes = [operand_node(each) for each in inputs]
        if not ufunc.signature and is_vector_against_column([x.shape for x in nodes]):
            nodes = [x[None] if len(x.shape) == 1 else x for x in nodes]  # in a rule, that is meant
        result = self._wrapped(build(ufunc, *nodes, **options))
        if out is None:
            return result
        out.node = result.node
        return out

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if function is np.copy:
            return self.copy()
        if function is np.size:
            return self.size if len(args) == 1 else self.shape[args[1]]
        if function is np.where:
            args = [operand_node(each) for each in args]
        return self._build(function, args, options)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, list | np.ndarray) or (_is_array(index) and index.dtype != int):
            raise TypeError("only indices that are an input have a formula; for a mask, use np.where")
        return self._build(operator.getitem, (self, index), {})

    def __setitem__(self, index: Any, value: Any) -> None:
        """Only a number put where a condition holds, as in grad[x < 0] = 0, and anything put into zeros."""
        new, shape = operand_node(value), self.node.shape
        if self.dtype != self._floats:
            raise TypeError("an assignment that rounds has no formula")
        if _is_array(index) and index.dtype == bool and index.node.shape == shape and not new.shape:
            self.node = Where(index.node, new, self.node)
            return
        entries = basic_index(unwrapped(index), self.ndim)
        new = repeated(new, self[entries].node.shape)
        if all(each is None or each == ALL for each in entries):
            self.node = effective(Sum(new, axis=new_axes(entries)))
        else:
            self._require_zeros()
            self.node = Place(new, shape=shape, index=entries)

    def _add_at(self, ids: Any, values: Any) -> None:
        self._require_zeros()
        rows = repeated(operand_node(values), self[ids].node.shape)
        self.node = SumByIndex(rows, ids.node, count=self.node.shape[0])

    def _require_zeros(self) -> None:
        filling = self.node.inputs[0] if isinstance(self.node, Broadcast) else self.node
        if not (isinstance(filling, Constant) and not filling.value.any()):
            raise TypeError("an assignment to part of an array has no formula, unless the rest is zeros")

    def astype(self, dtype: Any, copy: bool = True) -> "Symbol":
        if np.dtype(dtype) == self.dtype:
            return self.copy()
        if np.dtype(dtype) == np.bool_:
            return self._wrapped(self.node != 0)  # type: ignore[no-any-return]
        if np.dtype(dtype) not in (float, self._floats):
            raise TypeError("rounding has no formula")
        return Symbol(self.node, self._floats)

    def copy(self) -> "Symbol":
        return Symbol(self.node, self._floats, self.dtype)

    def call(self, helper: Any, arrays: Any, options: dict[str, Any]) -> "Symbol":
        arguments = [operand_node(each) for each in arrays]
        keywords = {name: unwrapped(value) for name, value in options.items()}
        from_ops = helper.as_ops(*arguments, **keywords) if helper.as_ops else None
        if isinstance(from_ops, Windows | Fold):  # their code is all strides and loops
            result: Node = from_ops
        else:
            result = operand_node(helper.__wrapped__(*arrays, **options))
        inputs = (result, result if from_ops is None else from_ops, *arguments)
        return Symbol(Helper(*inputs, function=helper, keywords=tuple(keywords.items())), self._floats)

    def _build(self, function: Callable[..., Any], args: Any, options: dict[str, Any]) -> Any:
        keywords = {name: unwrapped(value) for name, value in options.items()}
        if function in (np.zeros_like, np.ones_like, np.full_like, np.empty_like) and len(args) < 3:
            keywords.setdefault("dtype", self.dtype)
        return self._wrapped(build(function, *unwrapped(args), **keywords))

    def _wrapped(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return getattr(value, "_make", type(value))(map(self._wrapped, value))  # it may be named
        if not isinstance(value, Node | NamedSize):
            return value
        node = as_node(value)
        is_moved = isinstance(node, Rearrangement) and not node.is_variadic and node.inputs[0] is self.node
        return Symbol(effective(node), self._floats, self.dtype if is_moved else node.value_type)


def unwrapped(value: Any) -> Any:
    """An argument with each symbol in it replaced by its node, or by its size if it is one."""
    if isinstance(value, Symbol):
        return value.node.size if isinstance(value.node, SizeValue) else value.node
    if isinstance(value, slice):
        return slice(*unwrapped((value.start, value.stop, value.step)))
    return type(value)(map(unwrapped, value)) if type(value) in (tuple, list) else value


def operand_node(value: Any) -> Node:
    if isinstance(value, Symbol | NamedSize):
        return as_node(unwrapped(value))
    array = np.asarray(value, float)
    if array.ndim and array.min() != array.max():  # its owner may change it
        raise TypeError("an array from elsewhere has no formula")
    return repeated(Constant(array.flat[0]), array.shape)


def _is_array(value: object) -> bool:
    return isinstance(value, Symbol) and not isinstance(value.node, SizeValue)


def repeated(node: Node, shape: Shape) -> Node:
    return node if node.shape == shape else Broadcast(node, shape=shape)


def new_axes(index: tuple[Any, ...]) -> tuple[int, ...]:
    return tuple(at for at, each in enumerate(index) if each is None)


def effective(node: Node) -> Node:
    """The node, or its input if it does nothing to that, as a sum over no axis does."""
    x: Node = node.inputs[0] if node.inputs else node
    if node.shape != x.shape:
        return node
    if isinstance(node, Transpose):
        return x if node.order(x.shape) == tuple(range(len(x.shape))) else node
    if isinstance(node, Index):
        return x if all(each == ALL for each in basic_index(node.index, len(x.shape))) else node
    return x if isinstance(node, Sum | Max | Reshape | Broadcast) else node
