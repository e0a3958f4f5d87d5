"""A graph's program as a NumPy function that needs no tinygraph."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from ..arrays import INTEGER
from ..graph import Graph
from ..nodes import Constant, Derived, Input, Node, SizeValue, Statistic
from ..ops import Op
from ..ops.dropout import RandomMask
from ..shapes import Shape
from ..sizes import names_in
from . import expressions as ex
from .copying import Module, NotCopyable, literal
from .expressions import Expr
from .program import Program
from .rules import as_list, gives_list, method_key
from .source import Writer, inlined, sizes_used
from .trials import Trial, trials, verified_trace

_FUNCTION = '''@np.errstate(all="ignore")
def value_and_grad(**arrays):
    """The output and its gradients, given every Input and Parameter by name."""
    # Forward{forward}

    # Backward{backward}
    grads = {{{grads}}}
    return float({value}), {{name: np.array(grad, float) for name, grad in grads.items()}}
'''

_NOUNS = {
    "add": "total",
    "sum": "total",
    "subtract": "difference",
    "multiply": "product",
    "matmul": "product",
    "divide": "ratio",
    "sqrt": "root",
    "exp": "exp",
}


def as_floats(array: Any) -> Any:
    return array.astype(float) if hasattr(type(array), "tocsr") else np.asarray(array, float)


def numpy_source(graph: Graph, node_names: Mapping[Node, str]) -> str:
    """The source of `value_and_grad(**arrays)`. Variables take the `node_names` where they can."""
    graph.require_scalar()
    program = Program(graph.plan("gradient"), _trace_if_verified, checks=False)
    wanted = {program.grads[node]: f"d{name}" for node, name in node_names.items() if node in program.grads}
    wanted |= {program.values[node]: name for node, name in node_names.items() if node in program.values}
    assignments = inlined(program.assignments, {*wanted, *program.results})

    listing = _Listing(graph, assignments)
    variables = [*program.inputs.values(), *assignments]
    gradients = set(program.grads.values())
    for variable in sorted(variables, key=lambda each: each not in wanted):  # the user's names choose first
        spare = "grad" if variable in gradients else _noun_for(assignments.get(variable, variable))
        listing.names[variable] = listing.module.identifier(wanted.get(variable, spare))
    for leaf in sorted(program.inputs, key=lambda leaf: isinstance(leaf, Derived)):
        listing.add_leaf(leaf, program.inputs[leaf])
    for variable in (each for each in assignments if each in program.forward):
        listing.add(variable, listing.write(assignments[variable]))
    forward, listing.lines = listing.lines, []
    for variable in (each for each in assignments if each not in program.forward):
        listing.add(variable, listing.write(assignments[variable]))

    main = _FUNCTION.format(
        forward="".join(f"\n    {line}" for line in forward),
        backward="".join(f"\n    {line}" for line in listing.lines),
        grads=", ".join(f"{graph.names[node]!r}: {listing.write(program.grads[node])}" for node in graph.wrt),
        value=listing.write(program.values[graph.output]),
    )
    return listing.module.source(main)


def _noun_for(expr: Expr) -> str:
    """A name for a value that has none, from the last thing that is done to get it."""
    return "mask" if expr.dtype is bool else _NOUNS.get(expr.kind, "t")


def _trace_if_verified(op: Op, method: str) -> list[Expr] | None:
    """A rule is written in line if its trace agrees with it, and needs no other library."""
    with suppress(Exception):
        exprs = verified_trace(op, method)
        if not any(part.kind == "call" for expr in exprs for part in ex.parts(expr)):
            return exprs
    return None


class _Listing(Writer):
    """The function's lines. A named size is read from the first array that has it."""

    names: dict[Any, str]

    def __init__(self, graph: Graph, assignments: Mapping[Expr, Expr]) -> None:
        self.module = Module("arrays", "grads", "value_and_grad")
        super().__init__({}, self.module.refer_to)
        self.lines: list[str] = []
        self._graph, self._copies = graph, dict[object, str]()
        self._derived = [node for node in graph.order if isinstance(node, Derived)]
        sizes = [
            *sizes_used(assignments.values()),
            *(size for leaf in self._derived for size in _sizes_of(leaf)),
        ]
        self._sizes_needed = {name for size in sizes for name in (size, *names_in(size))}

    def add(self, variable: Expr, source: str) -> None:
        self.lines.append(f"{self.names[variable]} = {source}")
        for axis, size in enumerate(variable.shape):
            is_computable = all(name in self.names for name in names_in(size))
            if size in self._sizes_needed and size not in self.names and not is_computable:
                self.names[size] = self.module.identifier(size)
                self.lines.append(f"{self.names[size]} = {self.names[variable]}.shape[{axis}]")

    def add_leaf(self, leaf: Any, variable: Expr) -> None:
        if isinstance(leaf, Constant):
            source = literal(leaf.value)
        elif isinstance(leaf, SizeValue):
            source = f"np.float64({self.write(ex.size(leaf.size))})"
        elif isinstance(leaf, Statistic):
            source = f"np.full({self.option(leaf.shape)}, {literal(leaf.value)})"
        elif isinstance(leaf, RandomMask):
            seed = (int(self._graph.seed), self._derived.index(leaf))
            source = f"{self.refer_to(leaf.draw, 'draw_mask')}({self.option(leaf.shape)}, {seed})"
        elif isinstance(leaf, Input) and leaf.dtype == INTEGER:
            source = f"np.asarray(arrays[{self._graph.names[leaf]!r}], np.intp)"
        else:
            source = f"{self.refer_to(as_floats, 'as_floats')}(arrays[{self._graph.names[leaf]!r}])"
        self.add(variable, source)

    def call(self, expr: Expr) -> str:
        """A call to a copy of the method's source."""
        op, method = expr.detail.owner, expr.detail.method
        if (key := method_key(op, method)) not in self._copies:
            self._copies[key] = _copy(op, method, self.module)
        # A plain number has no .shape, and a comparison gives booleans.
        args = (
            self.bracketed(x) if x.shape or x.dtype is int else f"np.asarray({self.bracketed(x)}, float)"
            for x in expr.args
        )
        call = f"{self._copies[key]}({', '.join(args)})"
        return call if gives_list(op, method) else f"np.asarray({call}, float)"


def _sizes_of(leaf: Derived) -> Shape:
    return (leaf.size,) if isinstance(leaf, SizeValue) else leaf.shape


def _copy(op: Op, method: str, module: Module) -> str:
    """The name of a copy of the method. A copy would freeze whatever the op remembers, so it is tried."""
    what = f"{type(op).__name__}.{method}"
    try:
        name = module.refer_to(getattr(op, method), what.removesuffix(".forward").lower())
        if not _gives_the_same(op, method, module.source(f"copy = {name}")):
            raise NotCopyable(
                "a copy gives other results: it is random, or depends on more than its arguments"
            )
    except NotCopyable as reason:
        raise ValueError(
            f"{what} can't be exported: it has no formula, and can't be copied because {reason}"
        ) from None
    return name


def _gives_the_same(op: Op, method: str, source: str) -> bool:
    runs: list[Trial] = []
    namespace: dict[str, Any] = {}
    with np.errstate(all="ignore"):
        with suppress(Exception):  # it may take only special inputs
            runs += trials(op, method)
        with suppress(Exception):
            exec(source, namespace)
            copy = namespace["copy"]
            return all(run.agrees(as_list(copy(*run.arguments), op, method)) for run in runs)
    return False
