"""Why training failed or stalled, from a trace of the step."""

from collections.abc import Sequence

import numpy as np

from ..graph import Graph
from ..nodes import Input, Node
from ..passes import gradient_sources
from ..runs.faults import first_faults, non_finite
from .batches import Feeds


def why_not_finite(graph: Graph, feeds: Feeds, statistics: Sequence[Node]) -> str:
    """A sentence that names the node, or else these `statistics`. A feed at fault is a ValueError."""
    arrays, sizes = graph.feeder.read(feeds, graph.seed)
    is_traced = not sizes.are_too_large_to_run_whole
    faults = first_faults(graph.trace(**feeds)) if is_traced else {}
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


def where_gradients_stop(graph: Graph, feeds: Feeds, names: list[str]) -> str:
    """A sentence on the Parameters of these `names`, whose gradients are 0, and on the op that is closed."""
    listed = ", ".join(map(repr, names[:8])) + (f" and {len(names) - 8} more" if len(names) > 8 else "")
    sentence = f"No gradient reaches {listed}"
    if graph.feeder.read(feeds, graph.seed)[1].are_too_large_to_run_whole:
        return f"{sentence}."
    trace = graph.trace(**feeds)
    grads = {graph.nodes[name]: grad for name, grad in trace.grads.items()}
    for node in reversed(graph.grad_nodes):
        sources = [x for x in gradient_sources(node) if x in grads]
        if sources and np.any(grads[node]) and not any(np.any(grads[x]) for x in sources):
            return f"{sentence}: it stops at {type(node).__name__} {graph.names[node]!r}."
    return f"{sentence}."
