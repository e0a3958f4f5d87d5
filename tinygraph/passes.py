"""The whole algorithm: put the nodes in order, go forward for the values, go backward for the gradients.

The passes leave the arithmetic to `call(op, method, arguments, node)`, which stands for
`op.method(*arguments)` and gives something of the shape of `node`. calls.py notes those calls down once
and drops the ones that nobody needs, and program.py repeats the rest on each run's arrays.
"""

from collections.abc import Callable, Container, Sequence
from typing import Any

from .nodes import Node
from .ops import Op

Call = Callable[[Op, str, list[Any], Node], Any]


def topological_order(output: Node, given: Container[Node] = ()) -> list[Node]:
    """Every node that `output` depends on, each after its inputs. It doesn't look behind the `given` ones."""
    order, seen = [], set()
    stack = [(output, False)]  # our own stack, because a graph can be deeper than Python's
    while stack:
        node, inputs_done = stack.pop()
        if inputs_done:
            order.append(node)
        elif node not in seen:
            seen.add(node)
            stack.append((node, True))
            if node not in given:
                stack += [(source, False) for source in reversed(node.inputs)]
    return order


def forward_pass(steps: Sequence[tuple[Node, Op]], values: dict[Node, Any], call: Call) -> None:
    """Add each node's value to `values`, which starts with the leaves'. A step is a node and its op."""
    for node, op in steps:
        values[node] = call(op, "forward", [values[source] for source in op.inputs], node)


def backward_pass(
    steps: Sequence[tuple[Node, Op]], values: dict[Node, Any], grads: dict[Node, Any], call: Call
) -> None:
    """Add each node's gradient to `grads`, which starts with ∂L/∂L = 1. This is the chain rule."""
    for node, op in reversed(steps):
        if node not in grads:
            continue  # a probability that its loss goes around
        arguments = [grads[node], values[node], *(values[source] for source in op.inputs)]
        for name, source in zip(op.input_names, op.inputs, strict=True):
            part = call(op, f"backward_{name}", arguments, source)
            # A node that is used more than once gets the sum over its paths.
            grads[source] = grads[source] + part if source in grads else part
