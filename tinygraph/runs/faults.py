"""What went wrong in a run: where a NaN or an infinity first arose, and where the gradients stop."""

from collections.abc import Container, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..common.arrays import is_sparse
from ..nodes import Constant, Input, Node
from ..op import Op
from ..passes import gradient_sources
from ..rewrites.plans import running_op, skipped_by

if TYPE_CHECKING:
    from ..graph import Graph
    from .results import Trace


class Fault(NamedTuple):
    what: str  # "NaN", "∞" or "−∞"
    is_in_gradient: bool


def first_faults(trace: "Trace") -> dict[Node, Fault]:
    """Those in the values and then, if they leave the output finite, those in the gradients."""
    graph = trace.graph
    found = {node: non_finite(trace.values[name]) for node, name in graph.names.items()}
    masks = _masks(graph, found)
    faults: dict[Node, Fault] = {}
    affected: set[Node] = set()
    for node in (node for node in graph.order if found[node] and node not in masks):
        skipped = skipped_by(node, running_op(node, found), found) if isinstance(node, Op) else []
        if affected.isdisjoint(x for op in (node, *skipped) for x in op.inputs):
            faults[node] = Fault(found[node], False)
        affected.add(node)
    if graph.output in affected:
        return faults
    for node in reversed(graph.grad_nodes):
        if what := non_finite(trace.grads[graph.names[node]]):
            if node not in affected:
                faults[node] = Fault(what, True)
            affected.update(node.inputs)
    return faults


def _masks(graph: "Graph", found: dict[Node, str]) -> set[Node]:
    """The nodes with a −∞ that is meant: it was given, or a later op, such as a softmax, absorbs it."""
    masks: set[Node] = set()
    given = Constant | Input if graph.output.shape else Constant  # a layer's scores may end masked
    for node in graph.order if graph.output.shape else graph.order[:-1]:
        if found[node] == "−∞" and (isinstance(node, given) or not masks.isdisjoint(node.inputs)):
            masks.add(node)
    spreading = {graph.output}  # their infinities reach the output
    for node in reversed(graph.order):
        if found[node] == "−∞" and node not in spreading:
            masks.add(node)
        elif "∞" in found[node] and node in spreading:
            spreading.update(node.inputs)
    return masks


def non_finite(array: Any) -> str:
    values = array.data if is_sparse(array) else array
    if np.isfinite(values).all():
        return ""
    if np.isnan(values).any():
        return "NaN"
    return "∞" if np.isposinf(values).any() else "−∞"


def why_not_finite(graph: "Graph", feeds: Mapping[str, Any], statistics: Sequence[Node]) -> str:
    """A sentence that names the node, or else these `statistics`. A feed at fault is a ValueError."""
    arrays, sizes = graph.feeder.read(feeds, graph.seed)
    faults = {} if sizes.are_too_large_to_run_whole else first_faults(graph.trace(**feeds))
    for node, array in arrays.items():
        what = non_finite(array) if isinstance(node, Input) else ""
        if what and (node in faults or what != "−∞"):  # −∞ may be a mask
            raise ValueError(f"the feed {graph.names[node]!r} holds {what}, so the loss can't be minimised")
    for node, fault in faults.items():
        whose = "the gradient of " if fault.is_in_gradient else ""
        return f"{fault.what} first arises in {whose}{type(node).__name__} {graph.names[node]!r}."
    if statistics:
        name = graph.names[statistics[-1]]
        return f"The statistic {name!r} overflows: look for a huge value in what is normalised."
    return "The loss or the gradient's norm overflows."


def where_gradients_stop(graph: "Graph", feeds: Mapping[str, Any], stuck: Container[Node]) -> str:
    """A sentence on the `stuck` Parameters, whose gradients are 0, and on the op that is closed."""
    names = [repr(graph.names[node]) for node in graph.wrt if node in stuck]
    rest = f" and {len(names) - 8} more" if len(names) > 8 else ""
    sentence = f"No gradient reaches {', '.join(names[:8])}{rest}"
    _, sizes = graph.feeder.read(feeds, graph.seed)
    grads = {} if sizes.are_too_large_to_run_whole else graph.trace(**feeds).grads
    flows = {graph.nodes[name]: grad.any() for name, grad in grads.items()}
    for node in reversed(flows):
        onward = [flows[x] for x in gradient_sources(node) if x in flows]
        if flows[node] and onward and not any(onward):
            return f"{sentence}: it stops at {type(node).__name__} {graph.names[node]!r}."
    return f"{sentence}."
