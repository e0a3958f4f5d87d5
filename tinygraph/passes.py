"""The whole algorithm: go forward for the values, then backward for the gradients.

A run calls the two passes once, on arrays, so a breakpoint in them shows its numbers. `tg.grad` and `compile`
call them `on` nodes instead, and get a graph.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .common.arrays import FLOAT, read_only
from .common.links import topological_order
from .nodes import Node
from .op import Op
from .shapes import Sizes
from .shapes.fitting import checked, one_for_each

Values = dict[Node, Any]


def forward_pass(plan: "Plan", values: Values, on: Any) -> None:
    """Add each node's value to `values`, which starts with those of the leaves."""
    for node in plan.ops:
        inputs = []
        for x in node.inputs:
            inputs.append(values[x])
        values[node] = on.forward(node, inputs)
        for x in plan.freed_after[node]:
            del values[x]


def backward_pass(plan: "Plan", values: Values, grads: Values, on: Any) -> None:
    """Add each node's gradient to `grads`, which starts with the output's. This is the chain rule."""
    for node, rules in reversed(plan.rules.items()):
        arguments = [grads[node], values[node]]
        for x in node.inputs:
            arguments.append(values[x])
        for rule, sources in rules:
            for x, part in on.backward(node, rule, sources, arguments):
                # A node that is used more than once gets the sum over its uses.
                grads[x] = on.add(grads[x], part) if x in grads else part
        if node not in plan.results:
            del values[node], grads[node]


def gradient_nodes(output: Node, wrt: Iterable[Node]) -> list[Node]:
    """The nodes that get a gradient: those on a path from `wrt` to the output, in order."""
    order = topological_order([output], gradient_sources)
    after_wrt = set(wrt)
    for node in order:
        if not after_wrt.isdisjoint(gradient_sources(node)):
            after_wrt.add(node)
    return [node for node in order if node in after_wrt]


def gradient_sources(node: Node) -> Sequence[Node]:
    """The inputs that a gradient flows on to."""
    by_name = node.differentiable_inputs() if isinstance(node, Op) else {}
    return [x for sources in by_name.values() for x in sources]


class Plan:
    """What the passes do to compute the `outputs`, and the first one's gradients for `wrt`."""

    def __init__(self, outputs: Sequence[Node], wrt: Sequence[Node], dtype: np.dtype[Any] = FLOAT) -> None:
        order = topological_order(outputs)
        self.outputs, self.wrt, self.dtype = outputs, wrt, dtype
        self.leaves = [node for node in order if not isinstance(node, Op)]
        self.ops = [node for node in order if isinstance(node, Op)]
        self.ops_with_sizes = [op for op in self.ops if op.options_with_sizes()]
        self.written: dict[Node, Node] = {}  # the user's node that each one stands for, after a rewrite
        self.results = {*outputs, *wrt}
        needed = set(gradient_nodes(outputs[0], wrt) if wrt else ())
        self.rules = {op: op.rules(needed) for op in self.ops if op in needed}
        # A value that no backward rule needs is freed after its last use.
        kept = self.results.union(self.rules, *[op.inputs for op in self.rules])
        last_user = {x: op for op in self.ops for x in op.inputs if x not in kept}
        self.freed_after = {op: {x for x in op.inputs if last_user.get(x) is op} for op in self.ops}

    def run(self, values: Values, upstream: Any, on: Any) -> list[Any]:
        """The outputs and then the gradients, from the leaves' `values` and ∂L/∂output."""
        grads = {self.outputs[0]: upstream}
        forward_pass(self, values, on)
        backward_pass(self, values, grads, on)
        return [values[x] for x in self.outputs] + [grads[x] for x in self.wrt]


class OnArrays:
    """Calls the ops' methods in one run. Each gets read-only arrays, and its result's shape is checked."""

    def __init__(self, plan: Plan, sizes: Sizes) -> None:
        self.shape_of, self.dtype = sizes.of, plan.dtype
        self.sized = {op: op.at_sizes(sizes) for op in plan.ops_with_sizes}

    def forward(self, op: Op, inputs: list[Any]) -> Any:
        out = self.sized.get(op, op).forward(*inputs)
        return checked(out, self.shape_of(op.shape), self.dtype, op, "forward")

    def backward(self, op: Op, rule: str, sources: list[Any], arguments: list[Any]) -> list[tuple[Node, Any]]:
        result = getattr(self.sized.get(op, op), rule)(*arguments)
        if not op.is_variadic:
            return [(sources[0], checked(result, self.shape_of(sources[0].shape), self.dtype, op, rule))]
        parts = one_for_each(result, sources, op, rule)
        return [(x, checked(part, self.shape_of(x.shape), self.dtype, op, rule)) for x, part in parts]

    def add(self, total: Any, part: Any) -> Any:
        return read_only(total + part)
