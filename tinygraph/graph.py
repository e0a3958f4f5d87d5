"""A graph: an output node, everything behind it, and the ways to run it."""

import copy
import os
from collections.abc import Mapping
from typing import Any, Never, Self

import numpy as np
from numpy.typing import ArrayLike

from .common.arrays import Array
from .common.links import topological_order
from .nodes import Node, Parameter
from .passes import OnArrays, Values, gradient_nodes
from .rewrites import Cache, cached_property, cut_at, plan_for, training_form
from .runs import weights
from .runs.feeds import Feeder, by_name, checked_seed, leaf_values
from .runs.naming import Chosen, find_nodes, name_nodes
from .runs.results import Trace, jacobian
from .shapes import Sizes
from .shapes.fitting import ShapeError, as_shaped, format_shape

Nodes = tuple[Node, ...]


class Graph:
    """The computation of `output`. Gradients are for `wrt`: nodes or their names, by default every Parameter.

    A run takes an array for each Input, by name; naming a Parameter overrides its value for that call.
    The nodes in `inputs` are fed too, and what lies behind them is left out.
    Runs change nothing, so threads can share a graph.
    """

    def __init__(self, output: Node, wrt: Chosen | None = None, *, inputs: Chosen = ()) -> None:
        if not isinstance(output, Node):
            raise TypeError(f"a Graph is made from its output node, not from a {type(output).__name__}")
        moved = cut_at(output, find_nodes(inputs, output, "inputs"))
        self.output = moved.get(output, output)
        self.order = tuple(topological_order([self.output]))
        self.names = name_nodes(self.order)
        self.nodes = {name: node for node, name in self.names.items()}
        self.parameters = tuple(node for node in self.order if isinstance(node, Parameter))
        self.wrt = self.parameters if wrt is None else find_nodes(wrt, self.output, "wrt", moved)
        self.seed = 0  # for dropout
        self.feeder = Feeder(self.names)
        self.cache = Cache(self.order)  # it forgets what it holds when an op's rule is replaced

    def forward(self, /, *_: Never, **feeds: Any) -> Any:
        """The output's value."""
        (value,) = self.run((self.output,), (), *self.feeder.read(feeds, self.seed, _))
        return np.array(value, self.feeder.dtype)[()]

    def value_and_grad(self, /, *_: Never, **feeds: Any) -> tuple[float, dict[str, Array]]:
        """The output's value, which must be a scalar, and its gradients by name."""
        self.require_scalar()
        arrays, sizes = self.feeder.read(feeds, self.seed, _)
        return by_name(self, self.run((self.output,), self.reached, arrays, sizes), sizes)

    def vjp(self, upstream: ArrayLike, /, **feeds: Any) -> tuple[Any, dict[str, Array]]:
        """The value of any output, and the gradients by name, given `upstream`, which is ∂L/∂output."""
        arrays, sizes = self.feeder.read(feeds, self.seed)
        grad = as_shaped(upstream, sizes.of(self.output.shape), "the upstream gradient", self.feeder.dtype)
        return by_name(self, self.run((self.output,), self.reached, arrays, sizes, grad), sizes)

    def jacobian(self, /, *_: Never, **feeds: Any) -> dict[str, Array]:
        """∂output/∂x by name, shaped output + x. It takes one run for each element of the output."""
        return jacobian(self, *self.feeder.read(feeds, self.seed, _))

    def trace(self, /, *_: Never, **feeds: Any) -> Trace:
        """Every value and, if the output is a scalar, every gradient on the way to `wrt`."""
        arrays, sizes = self.feeder.read(feeds, self.seed, _)
        with np.errstate(all="ignore"):  # the trace itself shows where a NaN arises
            found = self._passes((self.output, *self.order), self.grad_nodes, arrays, sizes, None)
        return Trace.of(self, found, sizes)

    def run(
        self, outputs: Nodes, wrt: Nodes, arrays: Values, sizes: Sizes, upstream: Any = None
    ) -> list[Any]:
        """The values of the `outputs`, and then the first one's gradients for `wrt`."""
        if sizes.are_too_large_to_run_whole:
            in_blocks = self.cache.get(Graph.compile, self=self, kernels=False)
            return in_blocks.run(outputs, wrt, arrays, sizes, upstream)
        return self._passes(outputs, wrt, arrays, sizes, upstream)

    def _passes(self, outputs: Nodes, wrt: Nodes, arrays: Values, sizes: Sizes, upstream: Any) -> list[Any]:
        plan = self.cache.get(plan_for, outputs, wrt, self.feeder.dtype)  # with exact losses and checks
        upstream = self.feeder.one if upstream is None else upstream
        return plan.run(leaf_values(plan, arrays, sizes), upstream, OnArrays(plan, sizes))

    def in_training(self, seed: int | None = 0) -> Self:
        """The same graph with dropout on, drawn from `seed`, and with each batch's own statistics."""
        graph: Self = copy.copy(self.cache.get(training_form, graph=self))  # the copies share their plans
        graph.seed = checked_seed(seed)
        return graph

    def compile(self, *, kernels: bool = True) -> "Graph":
        """The same graph, run as generated code. It gives the same results, to rounding.

        That code is fused `kernels` if Numba is installed, and otherwise straight-line NumPy.
        """
        from .fast.compiled import CompiledGraph, FusedGraph  # all tuning is there, and builds on this file

        return (FusedGraph if kernels else CompiledGraph)(self.output, self.wrt, seed=self.seed)

    def weights(self) -> dict[str, Array]:
        """A copy of the Parameters and the running statistics, by name."""
        return {name: node.value.copy() for name, node in weights.stored_nodes(self.nodes).items()}

    def set_weights(self, arrays: Mapping[str, ArrayLike]) -> None:
        """Set all that `weights` gives. If a name or a shape doesn't fit, nothing changes."""
        weights.assign(weights.stored_nodes(self.nodes), arrays)

    def save_weights(self, path: str | os.PathLike[str], optimizer: Any = None) -> None:
        """Write `weights()` as a .npz file and, with an `optimizer`, all that training needs to go on."""
        weights.save(self.nodes, optimizer, path)

    def load_weights(self, path: str | os.PathLike[str], optimizer: Any = None) -> None:
        """Set the weights, and any `optimizer`, from a .npz file. No code from the file is run."""
        weights.load(self.nodes, optimizer, path)

    @cached_property
    def grad_nodes(self) -> Nodes:
        """The nodes that get a gradient in a trace, in order: `wrt` and all that depends on it."""
        return () if self.output.shape else tuple(gradient_nodes(self.output, self.wrt))

    @cached_property
    def reached(self) -> Nodes:
        """The nodes in `wrt` that a gradient flows to. Any other is used only as a constant, and gets 0."""
        on_a_path = set(gradient_nodes(self.output, self.wrt))
        for node in self.wrt:
            if node.value_type is int and node not in on_a_path:
                raise ValueError(f"{node} is used only as indices, so it has no gradient")
        return tuple(node for node in self.wrt if node in on_a_path)

    def require_scalar(self) -> None:
        if self.output.shape:
            found = f"{self.output} has shape {format_shape(self.output.shape)}"
            raise ShapeError(f"a gradient needs a scalar, but {found}; take its Sum or Mean, or use vjp")

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.output}: {len(self.order)} nodes>"
