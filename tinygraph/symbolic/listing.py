"""A graph of primitives as lines of NumPy source."""

import ast
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from typing import Any

import numpy as np

from ..nodes import Node
from ..op import SizeValue
from ..ops import (
    Add,
    Concat,
    Div,
    Index,
    MatMul,
    Max,
    Mul,
    Neg,
    Reshape,
    Stack,
    Sub,
    Sum,
    Take,
    Transpose,
    Where,
)
from ..ops.linalg import SOURCES
from ..ops.masks import Mask
from ..ops.matrix import Broadcast, Rearrangement, Tensordot
from ..ops.selection import Place, SumByIndex, place, sum_by_index
from ..ops.windows import Fold, Windows, fold, windows
from ..shapes import NamedSize, axes_of, names_in
from ..shapes.indexing import ALL, basic_index, format_index
from ..shapes.sizes import Quotient, terms_of
from .builder import as_number, elementwise_function
from .calls import MethodCall
from .copying import Module, literal
from .primitives import AsIndices, FlatGraph, Require, is_inline

_LONGEST_INLINE = 16  # parts in an expression that is written where it is used
_OPERATORS = {
    np.add: "+", np.subtract: "-", np.multiply: "*", np.divide: "/", np.power: "**", np.greater: ">",
    np.greater_equal: ">=", np.less: "<", np.less_equal: "<=", np.equal: "==", np.not_equal: "!=",
}  # fmt: skip
_NUMBER = object  # the type of one of Python's own numbers, which takes on that of the array that it meets


class Listing:
    """`assigned` has the ops that get a line: those that are `kept`, used twice, or else too long.

    A subclass gives `names` to them, to the leaves and to the named sizes.
    """

    def __init__(self, flat: FlatGraph, kept: Collection[Node], module: Module) -> None:
        self.flat, self.module = flat, module
        self.names: dict[Any, str] = {}
        self.float = "float" if flat.dtype == float else f"np.{flat.dtype}"
        self._types: dict[Node, type] = {}
        self.assigned: list[Any] = []
        uses = Counter(x for op in flat.ops for x in op.inputs)
        self._lengths: dict[Node, int] = {}  # of the ops that are written where they are used
        conditions = {op.inputs[0] for op in flat.ops if type(op) is Where}
        for op in flat.ops:
            is_used_as_numbers = type(op) is Mask and uses[op] > 2 and op not in conditions  # convert it once
            self._types[op] = float if is_used_as_numbers else self._result_type(op)
            length = 1 + sum(self._lengths.get(x, 1) for x in op.inputs)
            if uses[op] == 1 and length <= _LONGEST_INLINE and op not in kept and type(op) is not MethodCall:
                self._lengths[op] = length
            else:
                self.assigned.append(op)

    def reads(self, op: Node) -> Iterator[Node]:
        """The named values in its line."""
        for x in op.inputs:
            yield from self.reads(x) if x in self._lengths else [x]

    def sizes_used(self) -> list[NamedSize]:
        """The named sizes that the lines read."""
        values = [x.size for op in self.flat.ops for x in op.inputs if type(x) is SizeValue]
        values += [x.size for x in self.flat.results if type(x) is SizeValue]
        for op in self.flat.ops:
            values += [] if type(op) is MethodCall else [op.options[name] for name in op.options_with_sizes()]
        return list(dict.fromkeys(_sizes_in(tuple(values))))

    def tidied(self, source: str) -> str:
        return ast.unparse(ast.parse(source))  # which drops the needless brackets

    def value(self, node: Node) -> str:
        """Its name, or else its expression in brackets."""
        if node in self.names:
            return self.names[node]
        if type(node) is SizeValue:
            return self.option(node.size)
        number = as_number(node)
        if number is None:
            return self.expression(node)
        text = literal(number)
        return f"({text if text == '-0.0' else text.removesuffix('.0')})"  # the integer 0 has no sign

    def as_floats(self, node: Node) -> str:
        """The same, as an array of the graph's own type."""
        return (
            self.value(node)
            if self.type_of(node) is float
            else f"np.asarray({self.value(node)}, {self.float})"
        )

    def expression(self, op: Any) -> str:
        function = elementwise_function(op)
        if function is not None:
            text = self._elementwise(op, function)
            return (
                f"np.asarray({text}, {self.float})"
                if self._types[op] is not bool and type(op) is Mask
                else text
            )
        if type(op) in SOURCES:
            return SOURCES[type(op)].format(*map(self.as_floats, op.inputs), op=op)
        x, shape = self.value(op.inputs[0]), op.inputs[0].shape
        match op:
            case Require():
                return f"require({x})"
            case AsIndices():
                return f"np.asarray({x}, np.intp)"
            case Broadcast():
                return f"np.full({self.option(op.shape)}, {x}, {self.float})"
            case Reshape():
                return f"{x}.reshape({self.option(op.shape)})"
            case Transpose():
                order = op.order(shape)
                if order[:-2] == tuple(range(len(shape) - 2)):
                    return f"{x}.T" if len(shape) == 2 else f"{x}.mT"
                return f"{x}.transpose({order})"
            case Index():
                return f"{x}[{self._index(op.index, len(shape))}]"
            case Take():
                return f"{x}[{self.value(op.inputs[1])}]"
            case MethodCall():
                return self.call(op)
        x = self.as_floats(op.inputs[0])
        match op:
            case Sum() | Max():
                axes = axes_of(shape, op.axis)
                axis = f", axis={axes if len(axes) > 1 else axes[0]}" if op.shape else ""
                return f"np.{type(op).__name__.lower()}({x}{axis}{', keepdims=True' if op.keepdims else ''})"
            case MatMul():
                return f"({x} @ {self.as_floats(op.inputs[1])})"
            case Tensordot() if op.summed:
                axes = tuple(range(op.summed))
                return f"np.tensordot({x}, {self.as_floats(op.inputs[1])}, {axes, axes})"
            case Tensordot():
                return f"np.multiply.outer({x}, {self.as_floats(op.inputs[1])})"
            case Concat() | Stack():
                name = "concatenate" if isinstance(op, Concat) else "stack"
                return f"np.{name}([{', '.join(map(self.as_floats, op.inputs))}], {op.axis})"
            case Place():
                index = f"np.s_[{self._index(op.index, len(op.shape))}]"
                return f"{self.refer_to(place, 'place')}({x}, {self.option(op.shape)}, {index})"
            case SumByIndex():
                return self._own(sum_by_index, f"{x}, {self.value(op.inputs[1])}", op.count)
            case Windows():
                return self._own(windows, x, op.size, op.stride, op.padding)
            case Fold():
                return self._own(fold, x, op.shape, op.stride, op.padding)
        raise TypeError(f"{op} is not a primitive")

    def call(self, op: MethodCall) -> str:
        raise NotImplementedError

    def arguments(self, call: MethodCall) -> list[str]:
        """Arrays of the types that the passes would give the method."""
        types = ["np.intp" if call.domain_of(at) else self.float for at in range(len(call.inputs))]
        return [
            self.value(x) if x.shape and self.type_of(x) is float else f"np.asarray({self.value(x)}, {dtype})"
            for x, dtype in zip(call.inputs, types, strict=True)
        ]

    def refer_to(self, value: Any, wanted: str) -> str:
        return self.module.refer_to(value, wanted)

    def option(self, value: Any) -> str:
        """A number, a size or a tuple of them."""
        if type(value) is tuple:
            return f"({''.join(f'{self.option(each)}, ' for each in value)})"
        if not isinstance(value, str):
            return str(int(value))
        if value in self.names:
            return self.names[value]
        if isinstance(value, Quotient):
            return f"({self.option(value.top)} // {self.option(value.bottom)})"
        terms = []
        for monomial, factor in terms_of(value).items():
            factors = [
                self.option(name) if isinstance(name, Quotient) else self.names[name] for name in monomial
            ]
            if abs(factor) != 1 or not factors:
                factors.insert(0, str(abs(factor)))
            terms.append(f"{'-' if factor < 0 else '+'} {' * '.join(factors)}")
        return f"({' '.join(terms).removeprefix('+ ')})"

    def _own(self, function: Callable[..., Any], arrays: str, *options: Any) -> str:
        return (
            f"{self.refer_to(function, function.__name__)}({arrays}, {', '.join(map(self.option, options))})"
        )

    def _index(self, index: Any, ndim: int) -> str:
        entries = basic_index(index, ndim)
        while entries[-1:] == (ALL,) and None not in entries:
            entries = entries[:-1]
        return format_index(entries, self.option)

    def _elementwise(self, op: Any, function: Any) -> str:
        """Every value in a graph is a float. NumPy has other ideas of whole numbers, and of masks alone."""
        args = [self.value(x) for x in op.inputs]
        if self._types[op] is float and type(op) is not Mask:
            first = 1 if type(op) is Where else 0
            has_floats = any(self.type_of(x) in (float, int) for x in op.inputs[first:])
            for at, x in list(enumerate(op.inputs))[first:]:
                if self.type_of(x) is int or (at == first and not has_floats):
                    args[at] = self.as_floats(x)
        if function in _OPERATORS:
            return f"({args[0]} {_OPERATORS[function]} {args[1]})"
        if function is np.negative:
            return f"(-{args[0]})"
        name = "abs" if function is np.absolute else function.__name__
        name = f"np.{name}" if getattr(np, name, None) is function else self.refer_to(function, name)
        return f"{name}({', '.join(args)})"

    def type_of(self, node: Node) -> type:
        """What its source gives: an array of float, int or bool, or else _NUMBER."""
        if node in self._types:
            return self._types[node]
        if is_inline(node):
            return _NUMBER
        return float if node.value_type is float else int

    def _result_type(self, op: Any) -> type:
        if isinstance(op, Rearrangement) and not op.is_variadic:
            return self.type_of(op.inputs[0])
        divisor = op.inputs[-1]
        is_safe = type(op) is Div and type(divisor) is SizeValue and names_in(divisor.size) == [divisor.size]
        if (is_safe or type(op) in (Add, Sub, Mul, Neg)) and all(
            self.type_of(x) is _NUMBER for x in op.inputs
        ):
            return _NUMBER
        return bool if type(op) is Mask else op.value_type


def _sizes_in(option: Any) -> list[NamedSize]:
    if isinstance(option, slice):
        option = (option.start, option.stop, option.step)
    if type(option) is tuple:
        return [size for each in option for size in _sizes_in(each)]
    return [option] if isinstance(option, NamedSize) else []
