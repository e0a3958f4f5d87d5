"""The nodes of a graph. They hold its structure, and nothing from any run."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike

from .arrays import FLOAT, INTEGER, Array, as_numbers
from .blocks import BlockCall, open_blocks
from .shapes import Shape, as_shape, bind_sizes, format_shape
from .sizes import Size, as_size, evaluate, evaluate_all
from .text import printable


def _operators() -> Any:
    from . import operators  # ops are nodes themselves, so this can't be at the top

    return operators


def _apply(function: Callable[..., Any], *inputs: Any) -> "Node":
    node: Node = _operators().OPS[function](*inputs)
    return node


def _operator(ufunc: np.ufunc) -> tuple[Callable[["Node", Any], "Node"], Callable[["Node", Any], "Node"]]:
    """The methods for a node on the left of an operator, and on the right."""
    return lambda node, other: _apply(ufunc, node, other), lambda node, other: _apply(ufunc, other, node)


class Node:
    """A value in a graph: it has a shape, may have a name, and is computed from its `inputs`."""

    shape: Shape
    inputs: tuple["Node", ...] = ()
    made_in: tuple[BlockCall, ...] = ()
    """The calls of `tg.block` functions in which it was made, outermost first."""
    _name: str | None = None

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

    def __str__(self) -> str:
        return type(self).__name__ + ("" if self.name is None else f" '{printable(self.name)}'")

    def __repr__(self) -> str:
        return f"<{self} {format_shape(self.shape)}>"

    __add__, __radd__ = _operator(np.add)
    __sub__, __rsub__ = _operator(np.subtract)
    __mul__, __rmul__ = _operator(np.multiply)
    __truediv__, __rtruediv__ = _operator(np.divide)
    __matmul__, __rmatmul__ = _operator(np.matmul)
    __pow__, __rpow__ = _operator(np.power)

    def __neg__(self) -> "Node":
        return _apply(np.negative, self)

    def __abs__(self) -> "Node":
        return _apply(np.absolute, self)

    def __getitem__(self, index: Any) -> "Node":
        node: Node = _operators().index(self, index)
        return node

    @property
    def T(self) -> "Node":
        return _apply(np.transpose, self)

    @property
    def mT(self) -> "Node":
        return _apply(np.matrix_transpose, self)

    __iter__ = None  # or Python would loop over x[0], x[1], ... for ever
    __pandas_priority__ = 5000  # `series + node` calls the node's method

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        function = ufunc if method == "__call__" else getattr(ufunc, method)
        return _operators().from_numpy(function, inputs, options)

    def __array_function__(self, function: Any, types: Any, inputs: Any, options: Any) -> Any:
        return _operators().from_numpy(function, inputs, options)

    def __array__(self, *args: Any, **options: Any) -> NoReturn:
        raise TypeError(
            f"{self} is a node, and has no numbers to make an array of. "
            "Join nodes with tg.Stack or tg.Concat, or compute one with tg.Graph(node).forward(...)"
        )


class Input(Node):
    """Data, fed by name at each run. A size may be a name: `Input("X", ("n", 30))`.

    With `dtype=int` it holds whole numbers, such as class labels or word ids.
    """

    def __init__(self, name: str, shape: Size | Iterable[Size] = (), dtype: Any = float) -> None:
        self.named(name)
        self.shape = as_shape(shape, str(self))
        if np.dtype(dtype).kind not in "biuf":
            raise TypeError(f"{self}: dtype must be float or int, got {dtype!r}")
        self.dtype = FLOAT if np.dtype(dtype).kind == "f" else INTEGER
        self.is_mask = np.dtype(dtype).kind == "b"


class Stored(Node):
    """A leaf whose numbers training changes, and `Graph.save_weights` saves."""

    @property
    def value(self) -> Array:
        return self._value

    @value.setter
    def value(self, value: ArrayLike) -> None:
        array = as_numbers(value, str(self)).astype(FLOAT)
        if array.shape != self.shape:
            bind_sizes([(f"the value of {self}", self.shape, array.shape)])
        self._value = array


class Parameter(Stored):
    """Numbers to learn. It keeps its own copy of `value`; `shape` may name the sizes."""

    def __init__(self, name: str, value: ArrayLike, shape: Size | Iterable[Size] | None = None) -> None:
        self.named(name)
        self.shape = as_numbers(value, str(self)).shape if shape is None else as_shape(shape, str(self))
        self.value = value

    def step(self, change: Array) -> None:
        """Subtract `change`, which is flat. An array that `value` gave earlier keeps its numbers."""
        self._value = np.asarray(self._value - change.reshape(self._value.shape))


class Constant(Node):
    """Fixed numbers. A number or an array given to an op becomes one."""

    def __init__(self, value: ArrayLike, name: str | None = None) -> None:
        if name is not None:
            self.named(name)
        self._value = as_numbers(value, "a constant").astype(FLOAT)
        self._value.setflags(write=False)
        self.shape = self._value.shape

    @property
    def value(self) -> Array:
        return self._value


class Derived(Node):
    """A leaf whose value follows from the sizes and the seed of a run."""

    def value_at(self, sizes: Mapping[str, int], seed: tuple[int, ...]) -> Array:
        raise NotImplementedError


class SizeValue(Derived):
    """A named size used as a number, as in `tg.Sum(x) / X.shape[0]`."""

    shape = ()

    def __init__(self, size: Size) -> None:
        self.size = as_size(size)

    def value_at(self, sizes: Mapping[str, int], seed: tuple[int, ...]) -> Array:
        return np.array(evaluate(self.size, sizes), FLOAT)


class Statistic(Stored, Derived):
    """A running statistic of training, such as BatchNorm's mean. It is `start` everywhere until it is set.

    A graph names it after its `owner`, as in "gain.running_mean".
    """

    def __init__(self, role: str, symbol: str, owner: Node, start: float) -> None:
        self.role = role
        self.symbol = symbol
        self.owner = owner
        self.shape = owner.shape
        known = owner.value.shape if isinstance(owner, Parameter | Constant) else ()
        self._value = np.full(known, start, FLOAT)

    def value_at(self, sizes: Mapping[str, int], seed: tuple[int, ...]) -> Array:
        return self._value if self._value.ndim else np.full(evaluate_all(self.shape, sizes), self._value)
