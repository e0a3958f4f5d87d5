"""Elementwise work and reductions of one shape, as the source of one kernel with two loops."""

import math
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ...common.arrays import FLOAT, INTEGER
from ...nodes import Node
from ...ops.checks import IndexCheck
from ...ops.matrix import Broadcast
from ...shapes.fitting import LONGEST_FLOAT32_SUM
from ...symbolic.builder import as_number, elementwise_function
from ...symbolic.listing import OPERATORS
from ...symbolic.primitives import is_inline
from .views import DType, Instruction, LoopAxis, View, axes_of_nest, merged, pieces_of

_TRIGONOMETRIC = [prefix + name for prefix in ("", "arc") for name in ("sin", "cos", "tan", "sinh", "cosh")]
_ONE_AT_A_TIME = (*_TRIGONOMETRIC, "arctanh", "expm1", "exp2", "log2", "log10")  # the C library's
_LOGIC = {"logical_and": "{0} & {1}", "logical_or": "{0} | {1}", "logical_not": "~{0}"}  # on booleans
# Each primitive on one element. The functions are in `scalars`.
ELEMENTWISE = _LOGIC | {
    **{ufunc.__name__: f"{{0}} {sign} {{1}}" for ufunc, sign in OPERATORS.items()},
    **{name: f"np.{name}({{0}})" for name in ("floor", "ceil", "rint", "trunc", *_ONE_AT_A_TIME)},
    **{name: f"np.{name}({{0}}, {{1}})" for name in ("hypot", "arctan2")},
    **{name: name + "({0})" for name in ("exp", "log", "log1p", "tanh", "erf", "erfc", "sign")},
    **{name: name + "({0}, {1})" for name in ("maximum", "minimum", "logaddexp")},
    **dict.fromkeys(["absolute", "fabs"], "abs({0})"),
    "negative": "-{0}",
    "heaviside": "where({0} == ZERO, {1}, maximum(sign({0}), ZERO))",
    "copysign": "math.copysign({0}, {1})",
    "log_expit": "where({0} < ZERO, {0}, ZERO) - log1p(exp(-abs({0})))",
    "ndtr": "HALF * erfc(-{0} * format_of({0}).sqrt_half)",
    "isfinite": "abs({0}) < INF",
    "isinf": "abs({0}) == INF",
    "isnan": "{0} != {0}",
    "where": "where({0}, {1}, {2})",
    "copy": "{0}",
}
_POWERS = {2.0: "{0} * {0}", 3.0: "{0} * {0} * {0}", 0.5: "np.sqrt({0})", -1.0: "ONE / {0}"}

_UPDATES = {None: "{1}", "sum": "add({0}, {1})", "max": "larger({0}, {1})", "min": "smaller({0}, {1})"}
IDENTITIES = {"sum": 0.0, "max": -math.inf, "min": math.inf}
LONGEST_LOOP = 72  # variables and writes. Longer loops take long to compile, and run out of registers
_CALL_CYCLES = 40
_ACCESS_CYCLES = {0: 0.0, 1: 0.15}  # by stride
_CYCLES = {"exp": 1.5, "log": 2.0, "log1p": 3.0, "tanh": 2.5, "divide": 0.6}
_CYCLES |= dict.fromkeys(["erf", "erfc", "ndtr"], 4.0) | dict.fromkeys(_ONE_AT_A_TIME, 20.0)


def operation(node: Node) -> str:
    """The name of what an elementwise op does to one element, or else ""."""
    if type(node) in (Broadcast, IndexCheck):
        return "copy"
    function = elementwise_function(node)
    name = getattr(function, "__name__", "")
    libraries = (np, sys.modules.get("scipy.special"))  # whoever has one of SciPy's has imported it
    return name if function and any(getattr(each, name, None) is function for each in libraries) else ""


class RowIndex(NamedTuple):
    """Indirect access: an operand moves by `stride` for each unit of `ids`, which is below `limit`."""

    ids: Node
    stride: int
    limit: int


class Read(NamedTuple):
    view: View
    rows: RowIndex | None = None


class Write(NamedTuple):
    """Stores `value`, or combines it with what is there by the reduction `update`."""

    view: View
    value: Node
    update: str | None = None
    rows: RowIndex | None = None


@dataclass(eq=False)
class Loop:
    """For each element of `shape`: compute each variable of the `body`, and then do the `writes`."""

    shape: tuple[int, ...]
    order: tuple[int, ...]
    position: int
    body: dict[Node, Node | Read] = field(default_factory=dict)
    writes: list[Write] = field(default_factory=list)
    before: list["Loop"] = field(default_factory=list)  # loops that set its reductions to their identities

    def add_write(self, write: Write) -> None:
        self.writes.append(write)
        write.view.buffer.last_write = max(write.view.buffer.last_write, self.position)

    def has_room(self, count: int) -> bool:
        return len(self.body) + len(self.writes) + count <= LONGEST_LOOP

    @property
    def operands(self) -> list[View]:
        return [each.view for each in (*self.body.values(), *self.writes) if not isinstance(each, Node)]

    @property
    def axes(self) -> list[LoopAxis]:
        """The loops of the nest, with at least the two that are in the kernel."""
        axes = merged(axes_of_nest(self.shape, self.operands, self.order))
        return [LoopAxis(1, (0,) * len(self.operands))] * (2 - len(axes)) + axes

    @property
    def cycles(self) -> float:
        """A rough cost, which only has to tell a good layout from a bad one."""
        *outer, rows, columns = self.axes
        kinds = [operation(each) for each in self.body.values() if isinstance(each, Node)]
        per_element = sum(_CYCLES.get(kind, 0.06) for kind in kinds)
        per_element += sum(_ACCESS_CYCLES.get(stride, 2.0) for stride in columns.strides)
        reduced = columns.strides[len(columns.strides) - len(self.writes) :].count(0)
        left_over = columns.size % 8
        per_row = (columns.size + 4 * left_over) * per_element + 2 * len(columns.strides) + 12 * reduced
        return math.prod(axis.size for axis in outer) * (_CALL_CYCLES + rows.size * per_row)

    def instructions(self, cycles: float, sizes: dict[str, int], dtype: DType) -> Iterator[Instruction]:
        """One for each piece, if it has so many `cycles` to share."""
        operands = self.operands
        written = range(len(operands) - len(self.writes), len(operands))
        is_scattered = any(write.rows for write in self.writes)
        for (*outer, rows, columns), shifts in pieces_of(self.axes, written, 0 if is_scattered else cycles):
            kernel = _Kernel(rows, columns, sizes, dtype)
            for variable, definition in self.body.items():
                kernel.define(variable, definition)
            for write in self.writes:
                kernel.write(write)
            yield Instruction(kernel.source(), operands, kernel.parameters, outer, shifts)


def as_bits(number: float, dtype: DType = FLOAT) -> int:
    return int(dtype.type(number).view(f"i{dtype.itemsize}"))


class _Kernel:
    """Builds the source. Sizes, strides and most numbers are parameters, so equal loops share a kernel.

    It computes in `dtype`. Integers are read as float64, and what comes from float64 alone stays so.
    """

    def __init__(self, rows: LoopAxis, columns: LoopAxis, sizes: dict[str, int], dtype: DType) -> None:
        self._strides = list(zip(rows.strides, columns.strides, strict=True))
        self._sizes, self._dtype, self._columns = sizes, dtype, columns.size
        self.parameters = [rows.size, columns.size]
        self._setup = ["rows, columns = parameters[0], parameters[1]"]
        self._row_start: list[str] = []
        self._inner: list[str] = []
        self._row_end: list[str] = []
        self._names: dict[Node, str] = {}
        self._booleans: set[str] = set()
        self._wide: set[Node] = set()  # those that are float64 where the others aren't
        self._operands = 0
        self._elements: dict[int, tuple[str, bool]] = {}  # by the id of a view that is read

    def source(self) -> str:
        inner = "\n            ".join(["for j in range(columns):", *self._inner])
        outer = "\n        ".join(["for i in range(rows):", *self._row_start, inner, *self._row_end])
        return "\n    ".join(["def kernel(addresses, parameters):", *self._setup, outer]) + "\n"

    def define(self, variable: Node, definition: Node | Read) -> None:
        lines = self._inner
        if isinstance(definition, Read):
            text, is_same_along_row = self._element(definition.view, definition.rows)
            self._elements[id(definition.view)] = text, is_same_along_row
            text = f"float({text})" if definition.view.dtype == INTEGER else text
            if definition.view.dtype.itemsize > self._dtype.itemsize:
                self._wide.add(variable)
            lines = self._row_start if is_same_along_row else lines
        else:
            text = self._expression(definition)
        name = self._names[variable] = f"t{len(self._names)}"
        if isinstance(definition, Node) and definition.value_type is bool:
            self._booleans.add(name)
        lines.append(f"{name} = {text}")

    def write(self, write: Write) -> None:
        element, is_same_along_row = self._element(write.view, write.rows)
        value = self._exact(write.value)
        if write.update and is_same_along_row:  # reduce the row in a register
            total = f"total{self._operands - 1}"
            is_long = write.update == "sum" and self._columns > 4 * LONGEST_FLOAT32_SUM  # a vector shares
            start = _literal(IDENTITIES[write.update], FLOAT if is_long else self._dtype)
            self._row_start.append(f"{total} = {start}")
            self._row_end.append(f"{element} = {_UPDATES[write.update].format(element, total)}")
            element = total
        self._inner.append(f"{element} = {_UPDATES[write.update].format(element, value)}")

    def _element(self, view: View, rows: RowIndex | None) -> tuple[str, bool]:
        """The next operand's element (i, j), and whether that is the same for every j."""
        at, (row_stride, stride) = self._operands, self._strides[self._operands]
        self._operands += 1
        if id(view) in self._elements and not rows:  # LLVM vectorises work in place only through one pointer
            return self._elements[id(view)]
        array = f"pointer(addresses[{at}], np.{view.dtype.type.__name__})"
        self._setup.append(f"a{at}, row{at} = {array}, {self._parameter(row_stride)}")
        index = f"i * row{at}"
        if stride not in (0, 1):
            self._setup.append(f"step{at} = {self._parameter(stride)}")
        if stride:
            index += " + j" if stride == 1 else f" + j * step{at}"
        if rows:
            size, count = self._parameter(rows.stride), self._parameter(rows.limit)
            self._setup.append(f"size{at}, count{at} = {size}, {count}")
            index += f" + index_below({self._exact(rows.ids)}, count{at}) * size{at}"
        return f"a{at}[{index}]", not stride and not rows

    def _expression(self, op: Node) -> str:
        kind, args = operation(op), op.inputs
        number = self._number
        if self._wide.intersection(args) and all(x in self._wide or is_inline(x) for x in args):
            number = self._exact
            self._wide |= set() if op.value_type is bool else {op}
        if kind == "power" and (exponent := as_number(args[1])) in _POWERS:
            return _POWERS[exponent].format(number(args[0]))
        masks = len(args) if kind in _LOGIC else int(kind == "where")
        return ELEMENTWISE[kind].format(*map(self._boolean, args[:masks]), *map(number, args[masks:]))

    def _number(self, operand: Node) -> str:
        text = self._exact(operand)
        is_wide = operand in self._wide or text.startswith("c")
        return f"np.float32({text})" if is_wide and self._dtype != FLOAT else text

    def _exact(self, operand: Node) -> str:
        """The number, without rounding it to the kernel's type."""
        if operand not in self._names:
            value = float(operand.value_at(self._sizes))
            if as_number(operand) in (0, 1, 2):
                return _literal(value, self._dtype)
            self._names[operand] = f"c{len(self._names)}"
            self._setup.append(f"{self._names[operand]} = from_bits({self._parameter(as_bits(value))}, 0.0)")
        name = self._names[operand]
        one, zero = _literal(1.0, self._dtype), _literal(0.0, self._dtype)
        return f"where({name}, {one}, {zero})" if name in self._booleans else name

    def _boolean(self, operand: Node) -> str:
        name = self._names.get(operand)
        return name if name in self._booleans else f"({self._number(operand)} != 0.0)"

    def _parameter(self, value: int) -> str:
        self.parameters.append(value)
        return f"parameters[{len(self.parameters) - 1}]"


def _literal(value: float, dtype: DType) -> str:
    text = repr(value).replace("inf", "np.inf")
    return text if dtype == FLOAT else f"np.float32({text})"
