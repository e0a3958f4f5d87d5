"""Stand-ins for the functions that never hand over to a symbol, such as `np.eye`, `len` and SciPy's softmax.

A rule meets them as a copy of itself that looks up its names here. No module is changed.
"""

import builtins
import sys
from collections.abc import Callable
from functools import partial
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from ..ops import LogSumExp
from ..ops.activations import softmax
from ..ops.linalg import Diagonals
from ..ops.logarithms import log_softmax
from ..ops.selection import Range
from ..shapes import as_shape
from .symbols import Symbol, operand_node, repeated, unwrapped

_LIBRARIES = {"numpy", "scipy", "tinygraph", *sys.stdlib_module_names}


class StandIns:
    """`floats` is the type that the graph computes in."""

    def __init__(self, floats: np.dtype[Any]) -> None:
        self._floats = floats
        self._functions: dict[str, Callable[..., Any]] = {
            "builtins.len": lambda x: x.shape[0] if isinstance(x, Symbol) else len(x),
            "math.sqrt": np.sqrt,
            "math.log": lambda x: np.log(x),
            "numpy.arange": lambda stop: Symbol(Range(unwrapped(stop)), floats),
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
        return Symbol(Diagonals(function, unwrapped(N), unwrapped(M), k), self._floats).astype(dtype)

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
