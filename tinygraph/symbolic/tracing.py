"""From a method of an op to the nodes that it builds, when it runs on symbols."""

import builtins
import copy
import inspect
import sys
from collections.abc import Callable
from functools import partial
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from ..nodes import Node
from ..ops import LogSumExp, Op
from ..ops.activations import softmax
from ..ops.checks import IndexCheck
from ..ops.linalg import Pattern
from ..ops.logarithms import log_softmax
from ..shapes import Indices, Shape, as_shape, format_shape
from ..shapes.declarations import own_state
from .symbols import Symbol, operand_node, repeated, unwrapped

_LIBRARIES = {"numpy", "scipy", "tinygraph", *sys.stdlib_module_names}


class Slot(Node):
    """A placeholder for an argument of a method."""

    def __init__(self, role: str, shape: Shape, value_type: type = float) -> None:
        self.role, self.shape, self.value_type = role, shape, value_type


class Template(NamedTuple):
    """A method as a small graph. There is one result, unless it is the rule for `*xs`."""

    slots: list[Slot]
    results: list[Node]


def slots(op: Op, method: str) -> list[Slot]:
    inputs = []
    for position, source in enumerate(op.inputs):
        name = op.input_name(position)
        is_checked_as_fed = isinstance(op, IndexCheck) and source.value_type is int
        value_type = int if is_checked_as_fed or isinstance(op.domain.get(name), Indices) else float
        if op.is_variadic and name == op.input_names[-1]:
            name = f"{name.removesuffix('s') or name}{position - len(op.input_names) + 2}"  # x1, x2, ...
        inputs.append(Slot(name, source.shape, value_type))
    if not method.startswith("backward"):
        return inputs
    # The space keeps these two apart from an input of the same name.
    return [Slot(" grad", op.shape), Slot(" out", op.shape), *inputs]


def result_shapes(op: Op, method: str) -> list[Shape]:
    if not method.startswith("backward"):
        return [op.shape]
    return [source.shape for at, source in enumerate(op.inputs) if f"backward_{op.input_name(at)}" == method]


def as_list(result: Any, op: Op, method: str) -> Any:
    """A method's results, of which there is one unless it is the rule for `*xs`."""
    return result if op.gives_list(method) else [result]


def scratch_copy(op: Op) -> Op:
    """A copy to try rules on: what they keep on `self` must not reach the real op."""
    other = copy.copy(op)
    if not op.traceable:
        state = {key: value for key, value in own_state(op).items() if not inspect.isroutine(value)}
        vars(other).update(copy.deepcopy(state))
    return other


def is_trusted(op: Op) -> bool:
    """Whether its promise to be `traceable` holds, so that its trace needs no trial."""
    return bool(op.traceable) and not op.is_modified


def trace(op: Op, method: str, text: str | None, dtype: np.dtype[Any], stand_ins: bool = False) -> Template:
    """What the method, or a formula's `text`, does to its slots. Raises if symbols can't follow it."""
    swap = StandIns(dtype).swap if stand_ins else lambda function: function
    other, placeholders = scratch_copy(op), slots(op, method)
    symbols = [Symbol(each, dtype, each.value_type) for each in placeholders]
    other.link_to(())  # the result will serve for ops with other inputs too
    function = getattr(other, method)
    vars(other).update({name: swap(getattr(other, name)) for name in op.method_codes})
    if text is None:
        result = swap(function)(*symbols)
    else:
        arguments = inspect.signature(function).bind(*symbols).arguments
        names = inspect.unwrap(function).__globals__ | {"np": np, "self": other} | arguments
        result = swap(eval(f"lambda: ({text})", names))()
    results = [operand_node(each) for each in as_list(result, op, method)]
    for node, shape in zip(results, result_shapes(op, method), strict=True):
        if node.shape != shape:
            raise TypeError(f"it has shape {format_shape(node.shape)}, not {format_shape(shape)}")
    return Template(placeholders, results)


class StandIns:
    """Stand-ins for the functions that never hand over to a symbol, such as np.eye, len and SciPy's softmax.

    A rule meets them as a copy of itself that looks up its names here. No module is changed.
    """

    def __init__(self, floats: np.dtype[Any]) -> None:
        self._floats = floats  # the type that the graph computes in
        self._functions: dict[str, Callable[..., Any]] = {
            "builtins.len": lambda x: x.shape[0] if isinstance(x, Symbol) else len(x),
            "math.sqrt": np.sqrt,
            "math.log": lambda x: np.log(x),
            "numpy.arange": lambda stop: Symbol(Pattern(np.arange, unwrapped(stop)), floats),
            "numpy.eye": partial(self._diagonals, np.eye),
            "numpy.identity": lambda n, dtype=float: self._diagonals(np.eye, n, dtype=dtype),
            "numpy.tri": partial(self._diagonals, np.tri),
            "numpy.full": self._full,
            "numpy.ones": lambda shape, dtype=float: self._full(shape, 1.0, dtype),
            "numpy.zeros": lambda shape, dtype=float: self._full(shape, 0.0, dtype),
            "scipy.softmax": lambda x, axis=None: softmax(x, axis=axis),
            "scipy.log_softmax": lambda x, axis=None: log_softmax(x, axis=axis),
            "scipy.logsumexp": self._logsumexp,
        }

    def swap(self, value: Any) -> Any:
        """Its stand-in. For a module or a user's function, that is one whose own names are swapped too."""
        if isinstance(value, ModuleType):
            module = ModuleType(value.__name__)
            vars(module)["__getattr__"] = lambda name: self.swap(getattr(value, name))
            return module
        if isinstance(value, MethodType):
            return MethodType(self.swap(value.__func__), value.__self__)
        home = str(getattr(value, "__module__", "")).split(".")[0]
        if home in _LIBRARIES or not isinstance(value, FunctionType):
            return self._functions.get(f"{home}.{getattr(value, '__name__', '')}", value)
        closure = tuple(CellType(self.swap(cell.cell_contents)) for cell in value.__closure__ or ())
        names = _Names(vars(builtins) | value.__globals__, self.swap)
        function = FunctionType(value.__code__, names, None, value.__defaults__, closure)
        function.__kwdefaults__ = value.__kwdefaults__
        return function

    def _diagonals(self, function: Any, N: Any, M: Any = None, k: int = 0, dtype: Any = float) -> Symbol:
        node = Pattern(function, *unwrapped((N, N if M is None else M, k)))
        return Symbol(node, self._floats).astype(dtype)

    def _full(self, shape: Any, fill_value: Any, dtype: Any = float) -> Symbol:
        node = repeated(operand_node(fill_value), as_shape(unwrapped(shape), "an array"))
        return Symbol(node, self._floats).astype(dtype)

    def _logsumexp(self, a: Symbol, axis: Any = None, *, keepdims: bool = False) -> Any:
        total = Symbol(LogSumExp(a.node) if axis is None else LogSumExp(a.node, axis=axis), self._floats)
        return np.expand_dims(total, tuple(range(a.ndim)) if axis is None else axis) if keepdims else total


class _Names(dict[str, Any]):
    """A function's globals, each swapped when it is read."""

    def __init__(self, real: dict[str, Any], swap: Callable[[Any], Any]) -> None:
        super().__init__(__builtins__=builtins)
        self._real, self._swap = real, swap

    def __missing__(self, name: str) -> Any:
        return self._swap(self._real[name])
