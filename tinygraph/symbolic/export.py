"""A graph's two passes as a NumPy function that needs no tinygraph."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from ..graph import Graph
from ..nodes import Constant, Input, Node, Parameter
from ..op import Op
from ..ops import Add, Div, Exp, MatMul, Mul, Sub, Sum
from ..ops.dropout import RandomMask
from ..ops.linalg import Diagonals
from ..ops.masks import Mask
from ..ops.normalization import Statistic
from ..ops.selection import Range
from ..rewrites import plan_for
from ..shapes import names_in
from ..shapes.declarations import op_key
from .calls import MethodCall
from .copying import Module, NotCopyable, literal
from .listing import Listing
from .primitives import FlatGraph
from .tracing import as_list
from .trials import Trial, trace_if_verified, trials

_FUNCTION = '''@np.errstate(all="ignore")
def value_and_grad(**arrays):
    """The output and its gradients, given every Input and Parameter by name."""
    # Forward{forward}

    # Backward{backward}
    grads = {{{grads}}}
    return float({value}), {{name: np.array(grad, float) for name, grad in grads.items()}}
'''

# A name for a value that has none, from the last thing that is done to get it.
_NOUNS: dict[type, str] = {
    Add: "total", Sum: "total", Sub: "difference", Mul: "product", MatMul: "product", Div: "ratio",
    Exp: "exp", Mask: "mask", Range: "numbers",
}  # fmt: skip


def as_floats(array: Any) -> Any:
    return array.astype(float) if hasattr(type(array), "tocsr") else np.asarray(array, float)


def numpy_source(graph: Graph, node_names: Mapping[Node, str]) -> str:
    """The source of `value_and_grad(**arrays)`, in float64. Variables take the `node_names` if they can."""
    graph.require_scalar()
    flat = FlatGraph(
        plan_for([graph.output], graph.reached, np.dtype(float)), False, trace_if_verified, False
    )
    wanted = {flat.grads[node]: f"d{name}" for node, name in node_names.items() if node in flat.grads}
    wanted |= {flat.values[node]: name for node, name in node_names.items() if node in flat.values}
    listing = _Export(graph, flat, wanted)

    leaves = [node for node in graph.order if isinstance(node, Input) and node not in flat.leaves]
    for leaf in sorted(
        [*flat.leaves, *leaves], key=lambda x: not isinstance(x, Input | Parameter | Constant)
    ):
        listing.add(leaf, listing.leaf(leaf))
    for op in (each for each in listing.assigned if each in flat.forward_ops):
        listing.add(op, listing.expression(op))
    forward, listing.lines = listing.lines, []
    for op in (each for each in listing.assigned if each not in flat.forward_ops):
        listing.add(op, listing.expression(op))

    value, *grads = (listing.tidied(listing.value(each)) for each in flat.results)
    found = dict(zip(graph.reached, grads, strict=True))
    zeros = {x: f"np.zeros({listing.tidied(listing.option(x.shape))})" for x in graph.wrt if x not in found}
    main = _FUNCTION.format(
        forward="".join(f"\n    {line}" for line in forward),
        backward="".join(f"\n    {line}" for line in listing.lines),
        grads=", ".join(f"{graph.names[node]!r}: {(found | zeros)[node]}" for node in graph.wrt),
        value=value,
    )
    return listing.module.source(main)


class _Export(Listing):
    """The function's lines. A named size is read from the first array that has it."""

    def __init__(self, graph: Graph, flat: FlatGraph, wanted: Mapping[Node, str]) -> None:
        super().__init__(flat, {*wanted, *flat.results}, Module("arrays", "grads", "value_and_grad"))
        self.lines: list[str] = []
        self._graph, self._copies = graph, dict[object, str]()
        gradients = set(flat.grads.values())
        inputs = [node for node in graph.order if isinstance(node, Input)]  # an unused one may give a size
        named = dict.fromkeys([*flat.leaves, *inputs, *self.assigned])
        for node in sorted(named, key=lambda each: each not in wanted):  # the user's names choose first
            spare = "grad" if node in gradients else _NOUNS.get(type(node), node.name or "t")
            self.names[node] = self.module.identifier(wanted.get(node, spare))
        made = [x for x in flat.leaves if not isinstance(x, Input | Parameter | Constant)]
        unreached = [x for x in graph.wrt if x not in graph.reached]
        sizes = [*self.sizes_used(), *(size for node in (*made, *unreached) for size in node.shape)]
        self._sizes_needed = {name for size in sizes for name in (size, *names_in(size))}

    def add(self, node: Node, source: str) -> None:
        self.lines.append(f"{self.names[node]} = {self.tidied(source)}")
        for axis, size in enumerate(node.shape):
            is_computable = all(name in self.names for name in names_in(size))
            if size in self._sizes_needed and size not in self.names and not is_computable:
                self.names[size] = self.module.identifier(size)
                self.lines.append(f"{self.names[size]} = {self.names[node]}.shape[{axis}]")

    def leaf(self, leaf: Node) -> str:
        match leaf:
            case Constant():
                return literal(leaf.value)
            case Range():
                return f"np.arange({self.option(leaf.shape[0])}, dtype=float)"
            case Diagonals():
                return f"np.{leaf.function.__name__}({', '.join(map(self.option, (*leaf.shape, leaf.k)))})"
            case Statistic():
                return f"np.full({self.option(leaf.shape)}, {literal(leaf.value.astype(float))})"
            case RandomMask():
                seed = (int(self._graph.seed), self._graph.feeder.derived.index(leaf))
                return f"{self.refer_to(leaf.draw, 'draw_mask')}({self.option(leaf.shape)}, {seed})"
        array = f"arrays[{self._graph.names[leaf]!r}]"
        if leaf.value_type is float:
            return f"{self.refer_to(as_floats, 'as_floats')}({array})"
        return f"np.asarray({array}, np.intp)"

    def call(self, op: MethodCall) -> str:
        """A call to a copy of the method's source."""
        if (key := (op_key(op.op), op.method)) not in self._copies:
            self._copies[key] = _copy(op.op, op.method, self.module)
        call = f"{self._copies[key]}({', '.join(self.arguments(op))})"
        if op.op.gives_list(op.method):
            return f"np.concatenate({call}, axis=None, dtype=float)"
        return f"np.asarray({call}, float)"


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
