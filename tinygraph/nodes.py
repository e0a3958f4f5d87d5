"""The nodes of a graph. They hold its structure, and nothing from any run."""

from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Array, as_numbers
from .shapes import Shape, Size, as_shape, bind_sizes, format_shape


def _apply(op: str, *inputs: Any) -> "Node":
    from . import ops  # ops are nodes themselves, so this can't be at the top

    node: Node = getattr(ops, op)(*inputs)
    return node


def _operator(op: str) -> tuple[Callable[["Node", Any], "Node"], Callable[["Node", Any], "Node"]]:
    """The methods for a node on the left of an operator, and on the right."""
    return lambda node, other: _apply(op, node, other), lambda node, other: _apply(op, other, node)


class Node:
    """A value in a graph: it has a shape, may have a name, and is computed from its `inputs`."""

    shape: Shape
    inputs: tuple["Node", ...] = ()
    _name: str | None = None

    @property
    def name(self) -> str | None:
        return self._name

    def named(self, name: str) -> Self:
        """Give the node its name, once, and return it."""
        if not isinstance(name, str) or not name:
            raise ValueError(f"a name is some text, not {name!r}")
        if self._name is not None:
            raise ValueError(f"{self} already has a name, and can't be renamed {name!r}")
        self._name = name
        return self

    def __str__(self) -> str:
        return type(self).__name__ + ("" if self.name is None else f" '{self.name}'")

    def __repr__(self) -> str:
        return f"<{self} {format_shape(self.shape)}>"

    __array_ufunc__ = None  # makes `array + node` come to us instead of looping over the array
    __pandas_priority__ = 5000  # and likewise `series + node`
    __add__, __radd__ = _operator("Add")
    __sub__, __rsub__ = _operator("Sub")
    __mul__, __rmul__ = _operator("Mul")
    __truediv__, __rtruediv__ = _operator("Div")
    __matmul__, __rmatmul__ = _operator("MatMul")
    __pow__, __rpow__ = _operator("Power")

    def __neg__(self) -> "Node":
        return _apply("Neg", self)

    @property
    def T(self) -> "Node":
        return _apply("Transpose", self)


class Input(Node):
    """Data, fed by name at each run. A size in its shape may be a name: `Input("X", ("n", 30))`."""

    def __init__(self, name: str, shape: Size | Iterable[Size] = ()) -> None:
        self.named(name)
        self.shape = as_shape(shape, str(self))


class Parameter(Node):
    """Numbers to learn. It keeps its own copy of `value`; `shape` may name the sizes."""

    def __init__(self, name: str, value: ArrayLike, shape: Size | Iterable[Size] | None = None) -> None:
        self.named(name)
        self.shape = as_numbers(value, str(self)).shape if shape is None else as_shape(shape, str(self))
        self.value = value

    @property
    def value(self) -> Array:
        return self._value

    @value.setter
    def value(self, value: ArrayLike) -> None:
        array = as_numbers(value, str(self)).astype(np.float64)
        if array.shape != self.shape:
            bind_sizes([(f"the value of {self}", self.shape, array.shape)])
        self._value = array


class Constant(Node):
    """Fixed numbers. A number or an array given to an op becomes one."""

    def __init__(self, value: ArrayLike, name: str | None = None) -> None:
        if name is not None:
            self.named(name)
        self.value = as_numbers(value, "a constant").astype(np.float64)
        self.shape = self.value.shape
