"""A graph: an output node, everything behind it, and the ways to run it."""

import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from . import weights
from .arrays import FLOAT, ONE, Array, as_numbers, is_sparse, read_only
from .fast import row_blocks
from .fast.small_products import has_only_small_products
from .fast.threads import single_threaded_blas
from .feeds import Feeder, Sizes, infer_sizes
from .fusion import running_op
from .naming import name_nodes
from .nodes import Input, Node, Parameter, Statistic
from .ops.base import Op, OpType
from .order import gradient_nodes, topological_order
from .passes import Values, run_passes
from .plan import Plan
from .shapes import ShapeError, format_shape
from .sizes import evaluate_all

LARGEST_JACOBIAN = 10**9  # elements


@dataclass(frozen=True, repr=False)
class Trace:
    """One run in full: every node's value, and the gradient of every node between `wrt` and the output."""

    graph: "Graph"
    values: dict[str, Array]
    grads: dict[str, Array]

    @property
    def sizes(self) -> dict[str, int]:
        """The number behind each named size, such as {"n": 455}."""
        leaves = {node: self.values[name].shape for node, name in self.graph.names.items() if not node.inputs}
        return {str(name): size for name, size in infer_sizes(self.graph.order, leaves).items()}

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
        self.order = tuple(topological_order([output]))
        self.names = name_nodes(self.order)
        self.nodes = {name: node for node, name in self.names.items()}
        self.parameters = tuple(node for node in self.order if isinstance(node, Parameter))
        if isinstance(wrt, Node | str):
            wrt = [wrt]
        chosen = self.parameters if wrt is None else wrt
        self.wrt = tuple(dict.fromkeys(map(self._find, chosen)))
        self.seed = 0  # for dropout
        self.feeder = Feeder(self.names)
        self._cache: dict[str, tuple[int, Any]] = {}

    def forward(self, /, **feeds: Any) -> Any:
        """The output's value."""
        values, _ = self.run(self.plan("forward"), feeds)
        return np.array(values[self.output])[()]

    def value_and_grad(self, /, **feeds: Any) -> tuple[float, dict[str, Array]]:
        """The output's value, which must be a scalar, and its gradients by name."""
        self.require_scalar()
        values, grads = self.run(self.plan("gradient"), feeds)
        return np.float64(values[self.output]), self._by_name(grads)

    def vjp(self, upstream: ArrayLike, /, **feeds: Any) -> tuple[Any, dict[str, Array]]:
        """The value of any output, and the gradients by name, given `upstream`, which is ∂L/∂output."""
        grad = as_numbers(upstream, "the upstream gradient").astype(FLOAT, copy=False)
        arrays, sizes = self.feeder.read(feeds, self.seed)
        shape = evaluate_all(self.output.shape, sizes)
        if grad.shape != shape:
            raise ShapeError(
                f"the upstream gradient has shape {format_shape(grad.shape)}, "
                f"but {self.output} has {format_shape(shape)}"
            )
        values, grads = self.evaluate(self.plan("gradient"), arrays, sizes, grad)
        return np.array(values[self.output])[()], self._by_name(grads)

    def jacobian(self, /, **feeds: Any) -> dict[str, Array]:
        """∂output/∂x by name, shaped output + x. It takes one run for each element of the output."""
        arrays, sizes = self.feeder.read(feeds, self.seed)
        shape = evaluate_all(self.output.shape, sizes)
        shapes = {node: shape + evaluate_all(node.shape, sizes) for node in self.wrt}
        if (count := sum(map(math.prod, shapes.values()))) > LARGEST_JACOBIAN:
            raise ValueError(
                f"this Jacobian has {count:,} elements, over the limit of {LARGEST_JACOBIAN:,}; use vjp"
            )
        jacobians = {node: np.empty(shapes[node]) for node in self.wrt}
        for element in np.ndindex(shape):
            upstream = np.zeros(shape)
            upstream[element] = 1
            _, grads = self.evaluate(self.plan("gradient"), arrays, sizes, upstream)
            for node, jacobian in jacobians.items():
                jacobian[element] = grads[node]
        return {self.names[node]: jacobian for node, jacobian in jacobians.items()}

    def trace(self, /, **feeds: Any) -> Trace:
        """Every value and, if the output is a scalar, every gradient on the way to `wrt`."""
        arrays, sizes = self.feeder.read(feeds, self.seed)
        values, grads = Graph.evaluate(self, self.plan("trace"), arrays, sizes, ONE)
        copies = {node: x.copy() if is_sparse(x) else np.array(x) for node, x in values.items()}
        return Trace(
            self,
            {name: copies[node] for name, node in self.nodes.items()},
            {self.names[node]: np.array(grads[node]) for node in self.grad_nodes},
        )

    def in_training(self, seed: int | None = 0) -> Self:
        """The same graph with dropout on, drawn from `seed`, and with each batch's own statistics."""
        if seed is not None and not (isinstance(seed, Integral) and seed >= 0):
            raise ValueError(f"seed must be None or a whole number of at least 0, got {seed!r}")
        graph = object.__new__(type(self))  # a shallow copy, which shares the plans
        vars(graph).update(vars(self._cached("training", lambda _: self._with_training_ops())))
        graph.seed = int.from_bytes(os.urandom(8)) if seed is None else seed
        return graph

    def compile(self, *, kernels: bool = True) -> "Graph":
        """The same graph, run as generated code. It gives the same results, to rounding.

        That code is fused `kernels` if Numba is installed, and otherwise straight-line NumPy.
        """
        from .fast.compiled import CompiledGraph, FusedGraph, has_numba  # which are Graphs

        compiled = (FusedGraph if kernels and has_numba() else CompiledGraph)(self.output, self.wrt)
        compiled.seed = self.seed
        return compiled

    def weights(self) -> dict[str, Array]:
        """A copy of the Parameters and the running statistics, by name."""
        return {name: node.value.copy() for name, node in weights.stored_nodes(self.nodes).items()}

    def set_weights(self, arrays: Mapping[str, ArrayLike]) -> None:
        """Set all that `weights` gives. If a name or a shape doesn't fit, nothing changes."""
        weights.assign(weights.stored_nodes(self.nodes), arrays)

    def save_weights(self, path: str | os.PathLike[str]) -> None:
        """Write `weights()` as a .npz file. A failure leaves an existing file as it was."""
        weights.save(self.weights(), path)

    def load_weights(self, path: str | os.PathLike[str]) -> None:
        """Set the weights from a .npz file. No code from the file is run."""
        self.set_weights(weights.load(path))

    @cached_property
    def grad_nodes(self) -> tuple[Node, ...]:
        """The nodes that get a gradient in a trace, in order: `wrt` and all that depends on it."""
        return () if self.output.shape else tuple(gradient_nodes(self.order, self.wrt))

    def statistic_updates(self) -> dict[Statistic, Node]:
        """A node for each running statistic's next value. A training step's plan gives them in this order."""
        ops = (node for node in self.order if isinstance(node, Op))
        return {statistic: new for op in ops for statistic, new in op.statistic_updates().items()}

    def run(self, plan: Plan, feeds: Mapping[str, Any]) -> tuple[Values, Values]:
        arrays, sizes = self.feeder.read(feeds, self.seed)
        return self.run_arrays(plan, arrays, sizes, self.evaluate)

    def run_arrays(
        self, plan: Plan, arrays: Values, sizes: Sizes, evaluate: row_blocks.Evaluate
    ) -> tuple[Values, Values]:
        if blocks := row_blocks.cut(plan, arrays, sizes):
            return row_blocks.run(blocks, evaluate, arrays, sizes)
        if plan.for_sizes(has_only_small_products, sizes):
            with single_threaded_blas():
                return evaluate(plan, arrays, sizes, ONE)
        return evaluate(plan, arrays, sizes, ONE)

    def evaluate(self, plan: Plan, arrays: Values, sizes: Sizes, upstream: Any) -> tuple[Values, Values]:
        leaves = {}
        for leaf in plan.leaves:
            array = arrays[leaf]
            leaves[leaf] = read_only(array if array.dtype is FLOAT else as_leaf_type(array, leaf))
        schedule = plan.for_sizes(Plan.schedule_at, sizes)
        return run_passes(schedule, leaves, upstream if upstream is ONE else read_only(upstream))

    def plan(self, kind: str) -> Plan:
        plan: Plan = self._cached(kind, self._new_plan)
        return plan

    def start_optimizer(self, optimizer: Any, size: int) -> Callable[[Array], Array]:
        step: Callable[[Array], Array] = optimizer.start(size)
        return step

    def require_scalar(self) -> None:
        if self.output.shape:
            raise ShapeError(
                f"a gradient needs a scalar output, but {self.output} has shape "
                f"{format_shape(self.output.shape)}; reduce it with Sum or Mean, or use vjp"
            )

    def _new_plan(self, kind: str) -> Plan:
        if kind == "trace":
            return Plan([self.output, *self.order], self.grad_nodes, running_op)
        updates = self.statistic_updates().values() if kind == "training step" else ()
        return Plan([self.output, *updates], () if kind == "forward" else self.wrt, running_op)

    def _cached(self, key: str, make: Any) -> Any:
        """What `make(key)` gives. It is made again after any op has changed, as when a rule is replaced."""
        revision = OpType.revision
        cached = self._cache.get(key)
        if cached is None or cached[0] != revision:
            cached = self._cache[key] = revision, make(key)
        return cached[1]

    def _with_training_ops(self) -> Self:
        new: dict[Node, Node] = {}
        for node in self.order:
            new[node] = node
            if isinstance(node, Op):
                inputs = tuple(new[source] for source in node.inputs)
                rebuilt = node if inputs == node.inputs else node.with_inputs(inputs)
                new[node] = rebuilt.in_training()
        if new[self.output] is self.output:
            return self
        return type(self)(new[self.output], [new[node] for node in self.wrt])

    def _by_name(self, grads: Values) -> dict[str, Array]:
        named = {}
        for node in self.wrt:
            grad = grads[node]  # the passes give read-only arrays, which may share memory
            named[self.names[node]] = grad if grad.flags.writeable else np.array(grad)
        return named

    def _find(self, wanted: Node | str) -> Node:
        node = self.nodes.get(wanted) if isinstance(wanted, str) else wanted
        if node is None or node not in self.names:
            raise ValueError(f"wrt has {wanted!r}, which the output doesn't depend on")
        return node

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.output}: {len(self.order)} nodes>"

    def __reduce__(self) -> tuple[Any, ...]:
        # With the nodes listed in order, pickle and deepcopy never recurse down a long chain.
        return _rebuild, (type(self), self.order, self.wrt), {"seed": self.seed}


def _rebuild(cls: type[Graph], order: Sequence[Node], wrt: Sequence[Node]) -> Graph:
    return cls(order[-1], wrt)


def as_leaf_type(array: Any, leaf: Node) -> Any:
    if array.dtype is FLOAT:
        return array
    return array.astype(leaf.dtype if isinstance(leaf, Input) else FLOAT, copy=False)
