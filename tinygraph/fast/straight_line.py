"""A graph of primitives as one Python function of NumPy calls, with quicker ones where NumPy's are slow."""

import math
import re
from functools import lru_cache
from typing import Any

import numpy as np

from ..common.arrays import FLOAT, read_only
from ..nodes import Node
from ..ops import MatMul, Max, Sum, Where
from ..rewrites import cached_property
from ..shapes import Sizes, evaluate
from ..shapes.fitting import LONGEST_FLOAT32_SUM, axes_of, long_sum
from ..symbolic.builder import as_number
from ..symbolic.calls import MethodCall
from ..symbolic.copying import Module
from ..symbolic.listing import Listing
from ..symbolic.primitives import FlatGraph, Require

_VARIABLE = re.compile(r"(?<![\w.])\w+")


class _Scope(Module):
    """Source that runs in this process needs no copies: its globals hold the `values` themselves."""

    def __init__(self) -> None:
        functions = (call, column_sums, dot, evaluate, everywhere, long_sum, masked, row_maxima, row_sums)
        self.values: dict[str, Any] = {"np": np} | {each.__name__: each for each in functions}
        super().__init__("run", "sizes", *self.values)

    def refer_to(self, value: Any, wanted: str) -> str:
        name = wanted if self.values.get(wanted) is value else self.identifier(wanted)
        self.values[name] = value
        return name


class StraightLine(Listing):
    """Its leaves are the function's arguments, and it deletes each array after its last use."""

    def __init__(self, flat: FlatGraph, leaves: dict[Node, np.dtype[Any]]) -> None:
        self._floats, self._dtypes, self._scope = flat.dtype, list(leaves.values()), _Scope()
        super().__init__(flat, list(leaves), {x: x.name for x in flat.values if x.name}, self._scope)

        results = [self.value(x) for x in flat.results]
        temporaries = {self.names[x] for x in self.lines if x.inputs and x.shape} - set(results)
        body = [f"return [{', '.join(results)}]"]  # from the end
        for line in reversed([line for lines in self.lines.values() for line in lines]):
            if done := temporaries.intersection(_VARIABLE.findall(line)):
                body.append(f"del {', '.join(sorted(done))}")
                temporaries -= done
            body.append(line)
        parameters = ", ".join(["sizes", *map(self.value, leaves)])
        self.source = "\n    ".join([f"def run({parameters}):", *reversed(body)])

    @cached_property
    def _function(self) -> Any:
        exec(compile(self.source, "<compiled graph>", "exec"), self._scope.values)
        return np.errstate(all="ignore")(self._scope.values["run"])

    def run(self, arrays: list[Any], sizes: Sizes) -> list[Any] | None:
        """The results, from an array for each leaf, or None if an input is invalid."""
        inputs = [x if x.dtype is dtype else x.astype(dtype) for x, dtype in zip(arrays, self._dtypes)]  # noqa: B905
        results = self._function(sizes, *inputs)
        # One may be an input, or a view of another.
        return results and [np.array(result, self._floats) for result in results]

    def statements(self, node: Node) -> list[str]:
        if type(node) is Require:
            return [self.filled("if not everywhere({:any}): return None", node)]
        return super().statements(node) if node.inputs else []

    def expression(self, op: Any) -> str:
        if type(op) is MethodCall:
            return f"call({self.module.refer_to(op, op.label)}, sizes, {self.arguments(op)})"
        template = self._substitute(op)
        return self.filled(template, op) if template else super().expression(op)

    def _substitute(self, op: Any) -> str | None:
        """A better template for this primitive, if there is one."""
        shape = op.inputs[0].shape
        has_rows = len(op.shape) > 1 and op.shape[-1] != 1
        if type(op) is Where and has_rows and self.type_of(op.inputs[0]) is bool:
            for kept, other, mask in (1, 2, "{0:any}"), (2, 1, "np.logical_not({0:any})"):
                if repr(as_number(op.inputs[other])) == "0.0" and op.inputs[kept].shape == op.shape:
                    return f"masked({{{kept}}}, {mask})"
        if type(op) is MatMul and len(shape) <= 2 and len(op.inputs[1].shape) <= 2:
            return "dot({}, {})"
        if type(op) not in (Sum, Max):
            return None
        axes, with_axes = axes_of(shape, op.axis), ".reshape({op.shape})" if op.keepdims else ""
        if type(op) is Max:
            return "row_maxima({})" + with_axes if axes == (1,) and len(shape) == 2 else None
        count = math.prod(shape[at] for at in axes)
        if self._floats != FLOAT and (isinstance(count, str) or count > LONGEST_FLOAT32_SUM):
            return f"long_sum({{}}, {axes}, {op.keepdims})"
        if not op.shape:
            return "np.add.reduce({}, None)"
        if axes == (len(shape) - 1,):
            return "row_sums({}).reshape({op.shape})"
        return "column_sums({})" + with_axes if axes == (0,) and len(shape) == 2 else None

    def size(self, size: Any) -> str:
        if self.is_readable(size):
            return super().size(size)
        return f"evaluate({self.module.refer_to(size, f'size_{size}')}, sizes)"


def call(method: MethodCall, sizes: Sizes, *arrays: Any) -> Any:
    """The method, with the read-only arguments and the checked result that the plain passes give it."""
    return method.at_sizes(sizes).forward(*map(read_only, arrays))


def everywhere(mask: Any) -> bool:
    return bool(np.count_nonzero(mask) == np.size(mask))


def dot(a: Any, b: Any) -> Any:
    """a @ b. For a small result `@` holds the GIL and `dot` doesn't, but `dot` copies a strided array."""
    return a.dot(b) if type(a) is np.ndarray and a.flags.forc else a @ b


_ones = lru_cache(16)(np.ones)


def row_sums(x: Any) -> Any:
    """NumPy's reductions start a loop for each row, which dominates for short rows. BLAS's don't."""
    return dot(x.reshape(-1, x.shape[-1]), _ones(x.shape[-1], x.dtype))


def column_sums(x: Any) -> Any:
    return dot(x.T, _ones(len(x), x.dtype))


def row_maxima(x: Any) -> Any:
    return np.maximum.reduce(np.ascontiguousarray(x.T) if x.shape[1] < 64 else x.T)


def masked(x: Any, mask: Any) -> Any:
    """np.where(mask, x, 0). It clears bits instead of branching on each element."""
    return (x.view(f"i{x.itemsize}") * mask).view(x.dtype)
