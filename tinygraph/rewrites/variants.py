"""Other graphs on the same Parameters: the training form, and the part after some inner nodes."""

from collections.abc import Collection
from typing import Any

from ..nodes import Input, Node, Parameter
from ..ops import BatchNorm, Op
from .plans import on_inputs, rewritten


def training_form(graph: Any) -> Any:
    """The graph with each op as it is in training. That is the graph itself, if none differs.

    A BatchNorm whose gain is left out of the training stays as it is, so that a frozen backbone is frozen.
    """
    trained = {node for node in graph.reached if isinstance(node, Parameter)}
    frozen = set(graph.parameters) - trained if trained else set()
    new: dict[Node, Node] = {}
    for node in graph.order:
        twin = on_inputs(node, new)
        stays = isinstance(node, BatchNorm) and node.inputs[1] in frozen
        new[node] = twin.in_training() if isinstance(twin, Op) and not stays else twin
    if new[graph.output] is graph.output:
        return graph
    return type(graph)(new[graph.output], [new[node] for node in graph.wrt])


def cut_at(output: Node, nodes: Collection[Node]) -> dict[Node, Node]:
    """What each node becomes when these `nodes` are fed, as Inputs of the same names."""
    fed: dict[Node, Node] = {}
    for node in (node for node in nodes if not isinstance(node, Input)):
        if node.name is None:
            raise ValueError(f"{node} is in `inputs`, so it needs a name to be fed by: use .named(...)")
        fed[node] = Input(node.name, node.shape)
        fed[node].made_in = node.made_in
    return rewritten([output], lambda node: fed.get(node, node)) if fed else {}
