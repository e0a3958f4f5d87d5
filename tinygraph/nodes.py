"""What a graph is made of. A node holds structure, and nothing from any run.

This file has the leaves. Every other node is an op, and `a + b`, `x.sum()` or `np.exp(x)` builds one.
"""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .common.arrays import FLOAT, INTEGER, Array, as_numbers, read_only
from .common.blocks import BlockCall, open_blocks
from .common.links import Linked
from .common.spelling import ArraySpelling
from .common.text import printable
from .shapes import Shape, Size, as_shape, bind_sizes, format_shape

ShapeLike = Size | Iterable[Size]  # a shape, as it may be written


class Node(Linked, ArraySpelling):
    """A value in a graph: it has a shape, may have a name, and is computed from its `inputs`."""

    shape: Shape
    value_type: type = float  # or int for whole numbers, or bool for a mask of 0 and 1
    made_in: tuple[BlockCall, ...] = ()  # the calls of `tg.block` functions that were open, outermost first
    _name: str | None = None
    _value: Array

    def __new__(cls, *args: Any, **options: Any) -> Self:
        node = super().__new__(cls)
        vars(node)["made_in"] = open_blocks.get()
        return node

    @property
    def name(self) -> str | None:
        return self._name

    def named(self, name: str) -> Self:
        """Give the node its name, once, and return it."""
        if not isinstance(name, str) or not name:
            raise ValueError(f"a name must be some text, got {name!r}")
        if self._name is not None:
            raise ValueError(f"{self} already has a name, and can't be renamed {name!r}")
        vars(self)["_name"] = name
        return self

    def value_at(self, sizes: Mapping[str, int], seed: tuple[int, ...] = ()) -> Array:
        """The numbers of a leaf that is not fed. They may follow from the run's named sizes or its seed."""
        return self._value

    def __str__(self) -> str:
        return type(self).__name__ + ("" if self.name is None else f" '{printable(self.name)}'")

    def __repr__(self) -> str:
        return f"<{self} {format_shape(self.shape)}>"


class Input(Node):
    """Data, fed by name at each run. A size may be a name: `Input("X", ("n", 30))`.

    With `dtype=int` it holds whole numbers, such as class labels or word ids.
    """

    def __init__(self, name: str, shape: ShapeLike = (), dtype: DTypeLike = float) -> None:
        self.named(name)
        self.shape = as_shape(shape, str(self))
        kind = np.dtype(dtype).kind
        if kind not in "biuf":
            raise TypeError(f"{self}: dtype must be float or int, got {dtype!r}")
        self.value_type = {"f": float, "b": bool}.get(kind, int)
        self.dtype = FLOAT if kind == "f" else INTEGER


class Parameter(Node):
    """Numbers to learn. It keeps its own copy of `value`; `shape` may name the sizes.

    A graph computes in the `dtype` of its Parameters, which is float64 or float32.
    """

    steps = 0  # how many an optimiser has taken. Shuffling and dropout go on from there
    statistics: tuple[Node, ...] = ()  # those of the BatchNorms whose gain it is

    def __init__(
        self, name: str, value: ArrayLike, shape: ShapeLike | None = None, dtype: DTypeLike = float
    ) -> None:
        self.named(name)
        self.shape = as_numbers(value, str(self)).shape if shape is None else as_shape(shape, str(self))
        self.dtype = np.dtype(np.dtype(dtype).type)
        if self.dtype not in (np.float64, np.float32):
            raise TypeError(f"{self}: dtype must be np.float64 or np.float32, got {np.dtype(dtype)}")
        self.value = value

    @property
    def value(self) -> Array:
        return self._value

    @value.setter
    def value(self, value: ArrayLike) -> None:
        array = as_numbers(value, str(self)).astype(self.dtype)
        bind_sizes([(f"the value of {self}", self.shape, array.shape)])
        self._value = array

    def step_to(self, value: Array) -> None:
        """Take an optimiser's new array. One that `value` gave earlier keeps its numbers."""
        self._value = np.asarray(value, self.dtype)
        self.steps += 1


class Constant(Node):
    """Fixed numbers. A number or an array given to an op becomes one."""

    def __init__(self, value: ArrayLike, name: str | None = None) -> None:
        if name is not None:
            self.named(name)
        self._value = read_only(as_numbers(value, "a constant").astype(FLOAT))
        self.shape = self._value.shape

    @property
    def value(self) -> Array:
        return self._value
