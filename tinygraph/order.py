"""Which nodes a result depends on, in what order, and which of them get a gradient."""

from collections.abc import Callable, Container, Iterable, Sequence

from .domains import Indices
from .nodes import Node
from .ops import Op


def topological_order(
    outputs: Iterable[Node], inputs_of: Callable[[Node], Sequence[Node]] = lambda node: node.inputs
) -> list[Node]:
    """Every node that the `outputs` depend on, each after its inputs."""
    order, seen = [], set()
    # Our own stack, since a graph can be deeper than Python's.
    stack = [(node, False) for node in reversed(list(outputs))]
    while stack:
        node, inputs_done = stack.pop()
        if inputs_done:
            order.append(node)
        elif node not in seen:
            seen.add(node)
            stack.append((node, True))
            stack += [(source, False) for source in reversed(inputs_of(node))]
    return order


def order_after(output: Node, given: Container[Node]) -> list[Node]:
    """The nodes that `output` depends on, without looking behind the `given` ones."""
    return topological_order([output], lambda node: () if node in given else node.inputs)


def differentiable_inputs(node: Node) -> list[tuple[int, Node]]:
    """Its inputs with their positions, except for indices, through which no gradient flows."""
    if not (isinstance(node, Op) and node.domain):
        return list(enumerate(node.inputs))
    return [
        (position, source)
        for position, source in enumerate(node.inputs)
        if not isinstance(node.domain.get(node.input_name(position)), Indices)
    ]


def gradient_nodes(order: Sequence[Node], wrt: Iterable[Node]) -> list[Node]:
    """The nodes on a path from `wrt` to the output, which is last in `order`."""
    inputs = {node: [source for _, source in differentiable_inputs(node)] for node in order}
    after_wrt = set(wrt)
    for node in order:
        if not after_wrt.isdisjoint(inputs[node]):
            after_wrt.add(node)
    before_output = {order[-1]}
    for node in reversed(order):
        if node in before_output:
            before_output.update(inputs[node])
    return [node for node in order if node in after_wrt and node in before_output]
