"""A graph of primitives as lines of NumPy source, for `.numpy()` and for `compile` alike."""

import ast
from collections import Counter
from collections.abc import Container, Mapping
from string import Formatter
from typing import Any

import numpy as np

from .. import ops
from ..nodes import Node
from ..op import SizeValue
from ..ops.linalg import Pattern
from ..ops.masks import Mask
from ..ops.matrix import Rearrangement
from ..shapes import NamedSize, ShapeError, evaluate, names_in
from ..shapes.indexing import format_index
from .builder import as_number, elementwise_function
from .calls import MethodCall
from .copying import Module, literal
from .primitives import HELPERS, FlatGraph, is_inline, template_of

_LONGEST_INLINE = 16  # parts in an expression that is written where it is used
_NUMBER = object  # the type of one of Python's own numbers, which takes on that of the array that it meets
OPERATORS: dict[np.ufunc, str] = {
    np.add: "+", np.subtract: "-", np.multiply: "*", np.divide: "/", np.power: "**", np.greater: ">",
    np.greater_equal: ">=", np.less: "<", np.less_equal: "<=", np.equal: "==", np.not_equal: "!=",
}  # fmt: skip

# A name for a value that has none, from the last thing that is done to get it.
_NOUNS: dict[type, str] = {
    ops.Add: "total", ops.Sum: "total", ops.Sub: "difference", ops.Mul: "product", ops.MatMul: "product",
    ops.Div: "ratio", ops.Exp: "exp", Mask: "mask", Pattern: "numbers",
}  # fmt: skip


class Listing(Formatter):
    """The `lines` that assign each of the `leaves`, and each op that is a result, is used twice or is long.

    Variables take the `given` names if they can. A named size is read from the first array that has it.
    """

    keeps_named = False  # whether every value with a name, and its gradient, gets a line too

    def __init__(self, flat: FlatGraph, leaves: list[Node], given: Mapping[Node, str], module: Module):
        self.module, self.dtype = module, "float" if flat.dtype == float else f"np.{flat.dtype}"
        wanted = {flat.grads[x]: f"d{name}" for x, name in given.items() if x in flat.grads}
        wanted |= {flat.values[x]: name for x, name in given.items() if x in flat.values}
        self._types: dict[Node, type] = {}
        nodes = [*leaves, *self._assigned(flat, {*flat.results, *(wanted if self.keeps_named else ())})]

        self.names: dict[Node | str, str] = {}
        gradients = set(flat.grads.values())
        for node in sorted(nodes, key=lambda each: each not in wanted):  # the user's names choose first
            spare = "grad" if node in gradients else _NOUNS.get(type(node), node.name or "t")
            self.names[node] = module.identifier(wanted.get(node, spare))

        self.lines: dict[Node, list[str]] = {}
        self._axes: dict[str, tuple[Node, int]] = {}
        for node in nodes:
            self.lines[node] = self.statements(node)
            for axis, size in enumerate(node.shape):
                if isinstance(size, str) and not self.is_readable(size):
                    self._axes[size] = node, axis

    def _assigned(self, flat: FlatGraph, kept: Container[Node]) -> list[Node]:
        """The ops that get a line. Each op's type is noted on the way."""
        uses = Counter(x for op in flat.ops for x in op.inputs)
        conditions = {op.inputs[0] for op in flat.ops if type(op) is ops.Where}
        lengths: dict[Node, int] = {}  # of the ops that are written where they are used
        for op in flat.ops:
            is_used_as_numbers = type(op) is Mask and uses[op] > 2 and op not in conditions  # convert it once
            self._types[op] = float if is_used_as_numbers else self._result_type(op)
            length = 1 + sum(lengths.get(x, 1) for x in op.inputs)
            if uses[op] == 1 and length <= _LONGEST_INLINE and op not in kept and type(op) is not MethodCall:
                lengths[op] = length
        return [op for op in flat.ops if op not in lengths]

    def _result_type(self, op: Node) -> type:
        if isinstance(op, Rearrangement) and not op.is_variadic:
            return self.type_of(op.inputs[0])
        divisor = op.inputs[-1]  # Python raises an error on 1 / 0, but a plain name is never 0
        is_name = type(divisor) is SizeValue and names_in(divisor.size) == [divisor.size]
        is_safe = type(op) in (ops.Add, ops.Sub, ops.Mul, ops.Neg) or (type(op) is ops.Div and is_name)
        return _NUMBER if is_safe and all(self.type_of(x) is _NUMBER for x in op.inputs) else op.value_type

    def type_of(self, node: Node) -> type:
        """What its source gives: an array of float, int or bool, or else _NUMBER."""
        if node in self._types:
            return self._types[node]
        if is_inline(node):
            return _NUMBER
        return float if node.value_type is float else int

    def statements(self, node: Node) -> list[str]:
        return [f"{self.names[node]} = {self.expression(node)}"]

    def value(self, node: Node) -> str:
        """Its name, or else its expression in brackets."""
        if node in self.names:
            return self.names[node]
        if type(node) is SizeValue:
            return self.size(node.size)
        if (number := as_number(node)) is None:
            return self.expression(node)
        text = literal(number)
        return f"({text if text == '-0.0' else text.removesuffix('.0')})"  # the integer 0 has no sign

    def as_floats(self, node: Node) -> str:
        """The same, as an array of the graph's own type."""
        text = self.value(node)
        return text if self.type_of(node) is float else f"np.asarray({text}, {self.dtype})"

    def expression(self, op: Any) -> str:
        if function := elementwise_function(op):
            text = self._elementwise(op, function)
            is_converted = type(op) is Mask and self._types[op] is float
            return f"np.asarray({text}, {self.dtype})" if is_converted else text
        return self.filled(template_of(op), op)

    def _elementwise(self, op: Node, function: Any) -> str:
        """Every value in a graph is a float. NumPy has other ideas of whole numbers, and of masks alone."""
        converted = set()
        if self._types[op] is float and type(op) is not Mask:
            operands = op.inputs[1:] if type(op) is ops.Where else op.inputs
            converted = {x for x in operands if self.type_of(x) is int}
            if not converted and float not in map(self.type_of, operands):
                converted = {operands[0]}
        args = [self.as_floats(x) if x in converted else self.value(x) for x in op.inputs]
        if function in OPERATORS:
            return f"({args[0]} {OPERATORS[function]} {args[1]})"
        return f"(-{args[0]})" if function is np.negative else f"{self.function(function)}({', '.join(args)})"

    def filled(self, template: str, op: Node) -> str:
        return self.format(template, *op.inputs, op=op, dtype=self.dtype, **HELPERS)

    def format_field(self, value: Any, format_spec: str = "") -> str:
        """Source for what a template names: a node, a function, an option, or a tuple of them."""
        if format_spec == "index":
            return format_index(np.index_exp[value], self.format_field)
        if isinstance(value, Node):
            return self.value(value) if format_spec == "any" else self.as_floats(value)
        if type(value) is tuple:
            return f"({''.join(f'{self.format_field(each)}, ' for each in value)})"
        if isinstance(value, NamedSize):
            return self.size(value)
        return self.function(value) if callable(value) else str(value)

    def function(self, function: Any) -> str:
        name = "abs" if function is np.absolute else function.__name__
        return f"np.{name}" if getattr(np, name, None) is function else self.module.refer_to(function, name)

    def arguments(self, call: MethodCall) -> str:
        """Arrays of the types that the passes would give the method."""
        types = ["np.intp" if call.domain_of(at) else self.dtype for at in range(len(call.inputs))]
        return ", ".join(
            self.value(x) if x.shape and self.type_of(x) is float else f"np.asarray({self.value(x)}, {dtype})"
            for x, dtype in zip(call.inputs, types, strict=True)
        )

    def is_readable(self, size: Any) -> bool:
        """Whether the size follows from the shapes of the arrays so far."""
        return size in self._axes or all(name in self._axes for name in names_in(size))

    def size(self, size: Any) -> str:
        """A size's own text is nearly Python, once its names are those of variables."""
        names = [size] if size in self._axes else names_in(size)
        for name in (each for each in names if each not in self.names):
            if name not in self._axes:
                raise ShapeError(f"the graph uses the size {name!r}, which none of its Inputs has")
            node, axis = self._axes[name]
            self.names[name] = self.module.identifier(name)
            self.lines[node].append(f"{self.names[name]} = {self.names[node]}.shape[{axis}]")
        text = str(evaluate(size, {name: NamedSize(self.names[name]) for name in names}))
        text = text.replace("·", "*").replace(" − ", " - ")
        return f"({text.replace('−', '0 - ')})"  # since Python would read -n//2 as (-n)//2


def tidied(source: str) -> str:
    return ast.unparse(ast.parse(source))  # which drops the needless brackets
