"""A graph of primitives as one Python function of NumPy calls."""

import math
from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np

from ..common.arrays import FLOAT, INTEGER, read_only
from ..ops import Sum
from ..rewrites import cached_property
from ..shapes import Sizes, evaluate
from ..shapes.fitting import LONGEST_FLOAT32_SUM, axes_of, long_sum
from ..symbolic.calls import MethodCall
from ..symbolic.copying import Module
from ..symbolic.listing import Listing
from ..symbolic.primitives import FlatGraph, Require
from .substitutes import substitute_for


class _InvalidInput(Exception):
    """An input is outside its op's domain."""


def require(is_valid: Any) -> None:
    if np.count_nonzero(is_valid) < np.size(is_valid):
        raise _InvalidInput


def call(method: MethodCall, sizes: Sizes, *arrays: Any) -> Any:
    """The method, with the read-only arguments and the checked result that the plain passes give it."""
    return method.at_sizes(sizes).forward(*map(read_only, arrays))


class StraightLine(Listing):
    def __init__(self, flat: FlatGraph) -> None:
        super().__init__(flat, set(flat.results), Module("run", "sizes", "require"))
        self._scope: dict[str, Any] = {"np": np, "require": require}
        self._referred: dict[int, str] = {}
        leaves = [*flat.leaves, *([] if flat.upstream is None else [flat.upstream])]
        self._dtypes = [flat.dtype if leaf.value_type is float else INTEGER for leaf in leaves]

        named = {x: f"d{node.name}" for node, x in flat.grads.items() if node.name}
        named |= {x: node.name for node, x in flat.values.items() if node.name}
        spare = (f"t{number}" for number in count(1))
        for node in (*leaves, *self.assigned):
            self.names[node] = self.module.identifier(named.get(node) or next(spare))

        lines = [self._read_size(size) for size in self.sizes_used()]
        lines += self._statements()
        lines.append(f"return [{', '.join(map(self.value, flat.results))}]")
        parameters = ", ".join(["sizes", *(self.names[leaf] for leaf in leaves)])
        self._text = "\n    ".join([f"def run({parameters}):", *lines])

    @property
    def source(self) -> str:
        return self.tidied(self._text) + "\n"

    @cached_property
    def _function(self) -> Any:
        exec(compile(self._text, "<compiled graph>", "exec"), self._scope)
        return np.errstate(all="ignore")(self._scope["run"])

    def run(self, arrays: list[Any], sizes: Sizes) -> list[Any] | None:
        """The results, from an array for each leaf, or None if an input is invalid."""
        inputs = [x if x.dtype is dtype else x.astype(dtype) for x, dtype in zip(arrays, self._dtypes)]  # noqa: B905
        try:
            results = self._function(sizes, *inputs)
        except _InvalidInput:
            return None
        # One may be an input, or a view of another.
        return [np.array(result, self.flat.dtype) for result in results]

    def _read_size(self, size: str) -> str:
        self.names[size] = self.module.identifier(size)
        key = self.refer_to(size, f"size_{size}")
        return f"{self.names[size]} = {self.refer_to(evaluate, 'evaluate')}({key}, sizes)"

    def _statements(self) -> Iterator[str]:
        """Each assignment, followed by the deletion of the arrays that it was the last to use."""
        reads = {op: dict.fromkeys(self.reads(op)) for op in self.assigned}
        last_user = {x: op for op in self.assigned for x in reads[op]}
        results = set(self.flat.results)
        for op in self.assigned:
            yield self.expression(op) if type(op) is Require else f"{self.names[op]} = {self.expression(op)}"
            done = [x for x in reads[op] if last_user[x] is op and x.inputs and x.shape and x not in results]
            if done:
                yield f"del {', '.join(self.names[x] for x in done)}"

    def refer_to(self, value: Any, wanted: str) -> str:
        if id(value) not in self._referred:
            self._referred[id(value)] = self.module.identifier(wanted)
            self._scope[self._referred[id(value)]] = value
        return self._referred[id(value)]

    def expression(self, op: Any) -> str:
        if type(op) is Sum and self.flat.dtype != FLOAT:
            (x,) = op.inputs
            axes = axes_of(x.shape, op.axis)
            count = math.prod(x.shape[at] for at in axes)
            if x.shape and (isinstance(count, str) or count > LONGEST_FLOAT32_SUM):
                return f"{self.refer_to(long_sum, 'long_sum')}({self.as_floats(x)}, {axes}, {op.keepdims})"
        function = substitute_for(op, [self.type_of(x) for x in op.inputs])
        if function is None:
            return super().expression(op)
        keepdims = ", keepdims=True" if getattr(op, "keepdims", False) else ""
        return (
            f"{self.refer_to(function, function.__name__)}({', '.join(map(self.value, op.inputs))}{keepdims})"
        )

    def call(self, op: MethodCall) -> str:
        method = self.refer_to(op, op.label.replace(".", "_"))
        return f"{self.refer_to(call, 'call')}({method}, sizes, {', '.join(self.arguments(op))})"
