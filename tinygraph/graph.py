"""A graph: an output node, everything behind it, and three ways to run it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .arrays import Array, is_sparse
from .feeds import Feeder
from .nodes import Node, Parameter
from .passes import topological_order
from .program import Program
from .runner import Runner
from .shapes import ShapeError, bind_sizes, format_shape


@dataclass(frozen=True, repr=False)
class Trace:
    """One run in full: every node's value, and the gradient of every node between `wrt` and the output."""

    graph: "Graph"
    values: dict[str, Array]
    grads: dict[str, Array]

    @property
    def sizes(self) -> dict[str, int]:
        """The number behind each named size, such as {"n": 455}."""
        return bind_sizes(
            (name, node.shape, self.values[name].shape) for node, name in self.graph.names.items()
        )

    def __repr__(self) -> str:
        return f"<Trace of {len(self.values)} values and {len(self.grads)} gradients>"


class Graph:
    """The computation of `output`. Gradients are for `wrt`: nodes or their names, by default every Parameter.

    A run takes an array for each Input, by name; naming a Parameter overrides its value for that call.
    Runs change nothing, so threads can share a graph.
    """

    def __init__(self, output: Node, wrt: Iterable[Node | str] | Node | str | None = None) -> None:
        if not isinstance(output, Node):
            raise TypeError(f"a Graph is made from its output node, not from a {type(output).__name__}")
        self.output = output
        self.order = tuple(topological_order(output))
        self.names = _name_nodes(self.order)
        self.nodes = {name: node for node, name in self.names.items()}
        self.parameters = tuple(node for node in self.order if isinstance(node, Parameter))
        chosen = self.parameters if wrt is None else [wrt] if isinstance(wrt, Node | str) else wrt
        self.wrt = tuple(dict.fromkeys(map(self._find, chosen)))
        self._feeder = Feeder(self.order)

    def forward(self, /, **feeds: Any) -> Any:
        """The output's value."""
        return self._forward.run(feeds)[0]

    def value_and_grad(self, /, **feeds: Any) -> tuple[float, dict[str, Array]]:
        """The output's value, which must be a scalar, and its gradients by name."""
        return self._gradient.run(feeds)

    def trace(self, /, **feeds: Any) -> Trace:
        """Every value and, if the output is a scalar, every gradient on the way to `wrt`."""
        arrays = self._trace_program.run(self._feeder.arrays(feeds))
        results = (array.copy() if is_sparse(array) else np.array(array) for array in arrays)
        values = {name: next(results) for name in self.nodes}
        return Trace(self, values, {self.names[node]: next(results) for node in self.grad_nodes})

    @cached_property
    def grad_nodes(self) -> tuple[Node, ...]:
        """The nodes that get a gradient, in order: `wrt` and all that depends on it."""
        reached = set() if self.output.shape else set(self.wrt)
        for node in self.order:
            if not reached.isdisjoint(node.inputs):
                reached.add(node)
        return tuple(node for node in self.order if node in reached)

    @cached_property
    def _forward(self) -> Runner:
        return Runner(self.order, {}, self._feeder)

    @cached_property
    def _gradient(self) -> Runner:
        if self.output.shape:
            raise ShapeError(
                f"a gradient needs a scalar output, but {self.output} has shape "
                f"{format_shape(self.output.shape)}; reduce it with Sum or Mean"
            )
        return Runner(self.order, {self.names[node]: node for node in self.wrt}, self._feeder)

    @cached_property
    def _trace_program(self) -> Program:
        return Program(self.order, self.order, self.grad_nodes)

    def _find(self, wanted: Node | str) -> Node:
        node = self.nodes.get(wanted) if isinstance(wanted, str) else wanted
        if node is None or node not in self.names:
            raise ValueError(f"wrt has {wanted!r}, which the output doesn't depend on")
        return node

    def __repr__(self) -> str:
        return f"<Graph of {self.output}: {len(self.order)} nodes>"

    def __reduce__(self) -> tuple[Any, ...]:
        # With the nodes listed in order, pickle and deepcopy never recurse down a long chain.
        return _rebuild, (self.order, self.wrt)


def _rebuild(order: Sequence[Node], wrt: Sequence[Node]) -> Graph:
    return Graph(order[-1], wrt)


def _name_nodes(order: Sequence[Node]) -> dict[Node, str]:
    """Each node's own name or, for one that has none, its kind and position, such as "MatMul_2"."""
    taken: set[str] = set()
    for name in (node.name for node in order if node.name is not None):
        if name in taken:
            raise ValueError(f"two different nodes are named '{name}'; names are unique within a graph")
        taken.add(name)
    names = {}
    for position, node in enumerate(order):
        names[node] = node.name or f"{type(node).__name__}_{position}"
        while node.name is None and names[node] in taken:
            names[node] += "_"
    return names
