"""Where in a trace a NaN or an infinity comes out of finite numbers."""

from typing import Any, NamedTuple

import numpy as np

from ..common.arrays import is_sparse
from ..nodes import Constant, Input, Node
from ..op import Op
from ..rewrites.plans import running_op, skipped_by


class Fault(NamedTuple):
    what: str  # "NaN", "∞" or "−∞"
    is_in_gradient: bool


def first_faults(trace: Any) -> dict[Node, Fault]:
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


def _masks(graph: Any, found: dict[Node, str]) -> set[Node]:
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
