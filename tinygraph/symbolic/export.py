"""A graph's two passes as a NumPy function that needs no tinygraph."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from ..common.arrays import FLOAT
from ..graph import Graph
from ..nodes import Constant, Input, Node, Parameter
from ..op import Op
from ..ops.dropout import RandomMask
from ..ops.normalization import Statistic
from ..rewrites import plan_for
from ..shapes.declarations import op_key
from .calls import MethodCall
from .copying import Module, NotCopyable, literal
from .listing import Listing, tidied
from .primitives import FlatGraph
from .tracing import as_list
from .trials import Trial, trials

_FUNCTION = '''@np.errstate(all="ignore")
def value_and_grad(**arrays):
    """The output and its gradients, given every Input and Parameter by name."""
    # Forward{}

    # Backward{}
    grads = {}
    return float({}), {{name: np.array(grad, float) for name, grad in grads.items()}}
'''


def as_floats(array: Any) -> Any:
    return array.astype(float) if hasattr(type(array), "tocsr") else np.asarray(array, float)


def numpy_source(graph: Graph, node_names: Mapping[Node, str]) -> str:
    """The source of `value_and_grad(**arrays)`, in float64. Variables take the `node_names` if they can."""
    graph.require_scalar()
    flat = FlatGraph(plan_for([graph.output], graph.reached, FLOAT), for_export=True)
    listing = _Export(graph, flat, node_names)
    value, *found = map(listing.value, flat.results)
    sources = dict(zip(graph.reached, found, strict=True))
    sources |= {x: listing.filled("np.zeros({op.shape})", x) for x in graph.wrt if x not in sources}
    grads = ", ".join(f"{graph.names[x]!r}: {sources[x]}" for x in graph.wrt)
    text = {x: "".join(f"\n    {tidied(line)}" for line in lines) for x, lines in listing.lines.items()}
    forward = "".join(text[x] for x in text if x not in flat.backward_ops)
    backward = "".join(text[x] for x in text if x in flat.backward_ops)
    return listing.module.source(_FUNCTION.format(forward, backward, tidied(f"{{{grads}}}"), tidied(value)))


class _Export(Listing):
    """It reads or makes its own leaves, and calls copies of the methods that have no formula."""

    keeps_named = True

    def __init__(self, graph: Graph, flat: FlatGraph, node_names: Mapping[Node, str]) -> None:
        self._graph, self._copies = graph, dict[object, str]()
        inputs = [node for node in graph.order if isinstance(node, Input)]  # an unused one may give a size
        given = [x for x in (*flat.leaves, *inputs) if isinstance(x, Input | Parameter | Constant)]
        leaves = list(dict.fromkeys([*given, *flat.leaves]))
        super().__init__(flat, leaves, node_names, Module("arrays", "grads", "value_and_grad"))

    def expression(self, op: Any) -> str:
        match op:
            case Input() | Parameter():
                array = f"arrays[{self._graph.names[op]!r}]"
                is_float = op.value_type is float
                return f"{self.function(as_floats)}({array})" if is_float else f"np.asarray({array}, np.intp)"
            case Constant():
                return literal(op.value)
            case Statistic():
                return f"np.full({self.format_field(op.shape)}, {literal(op.value.astype(float))})"
            case RandomMask():
                seed = (int(self._graph.seed), self._graph.feeder.derived.index(op))
                draw = self.module.refer_to(op.draw, "draw_mask")
                return f"{draw}({self.format_field(op.shape)}, {seed}).astype(float)"
            case MethodCall():
                if (key := (op_key(op.op), op.method)) not in self._copies:
                    self._copies[key] = _copy(op.op, op.method, self.module)
                call = f"{self._copies[key]}({self.arguments(op)})"
                if op.op.gives_list(op.method):
                    return f"np.concatenate({call}, axis=None, dtype=float)"
                return f"np.asarray({call}, float)"
        return super().expression(op)


def _copy(op: Op, method: str, module: Module) -> str:
    """The name of a copy of the method. A copy would freeze whatever the op remembers, so it is tried."""
    what = f"{type(op).__name__}.{method}"
    try:
        name = module.refer_to(getattr(op, method), what.removesuffix(".forward").lower())
        if _gives_the_same(op, method, module.source(f"copy = {name}")):
            return name
        reason = "a copy gives other results: it is random, or depends on more than its arguments"
    except NotCopyable as error:
        reason = str(error)
    raise ValueError(f"{what} can't be exported: it has no formula, and can't be copied because {reason}")


@np.errstate(all="ignore")
def _gives_the_same(op: Op, method: str, source: str) -> bool:
    runs: list[Trial] = []
    namespace: dict[str, Any] = {}
    with suppress(Exception):  # it may take only special inputs
        runs += trials(op, method)
    with suppress(Exception):
        exec(source, namespace)
        return all(run.agrees(as_list(namespace["copy"](*run.arguments), op, method)) for run in runs)
    return False
