"""`tg.grad`: the backward pass, run on nodes, gives the gradient as a graph."""

from collections.abc import Sequence
from typing import Any, overload

from ..common.arrays import Array
from ..graph import Graph
from ..nodes import Constant, Node
from ..ops import Op, Sigmoid, Softmax
from ..passes import Plan, backward_pass
from ..rewrites import ExactForm
from ..shapes import Shape
from .builder import Builder, as_number
from .symbols import repeated


@overload
def grad(output: Node, wrt: Node) -> Node: ...
@overload
def grad(output: Node, wrt: Sequence[Node]) -> list[Node]: ...
def grad(output: Node, wrt: Node | Sequence[Node]) -> Node | list[Node]:
    """∂output/∂wrt as a node, for a scalar output and any node behind it. A list of nodes gives a list.

    The result is made of ordinary ops. It can be run, drawn, explained, compiled and differentiated again.
    """
    listed = [wrt] if isinstance(wrt, Node | str) else list(wrt)
    graph = Graph(output, listed)
    graph.require_scalar()
    targets = [graph.nodes[each] if isinstance(each, str) else each for each in listed]
    if any(as_number(x) is not None for x in targets):
        raise ValueError("a constant needs a name to be differentiated by: tg.Constant(2.0, name='c')")
    found = _gradients(graph)
    results: list[Node] = [Gradient(found[x], output, x, loss=output) for x in targets]
    return results[0] if isinstance(wrt, Node | str) else results


def _gradients(graph: Graph) -> dict[Node, Node]:
    exact = ExactForm([graph.output], graph.reached)
    plan, builder = Plan(exact.outputs, exact.wrt), Builder(graph.feeder.dtype, traces_all=True)
    for node in graph.order:
        if isinstance(node, Sigmoid | Softmax):  # so that p − y has the user's own p
            builder.reuse(node)
    # A node's value is the node that the user wrote, so the forward pass has nothing to do.
    grads: dict[Node, Node] = {plan.outputs[0]: Constant(1)}
    backward_pass(plan, dict(exact.written), grads, builder)
    zeros = {x: repeated(Constant(0), x.shape) for x in graph.wrt}
    return zeros | {x: grads[exact_x] for x, exact_x in zip(graph.reached, plan.wrt, strict=True)}


class Gradient(Op):
    """out = g, which is ∂L/∂x. L and x are inputs too, so that a graph of g takes the feeds of L."""

    traceable = rowwise = True
    constant_inputs = ("context",)
    loss: Any = None  # the L that g was derived from

    def infer_shape(self, *shapes: Shape) -> Shape:
        return shapes[0]

    def forward(self, g: Array, *context: Array) -> Array:
        return g

    def backward_g(self, grad: Array, out: Array, g: Array, *context: Array) -> Array:
        return grad

    def computed_as(self) -> Op:
        return Gradient(self.inputs[0]) if len(self.inputs) > 1 else self

    def in_training(self) -> Op:
        """Dropout and BatchNorm have other rules in training, so g is derived again."""
        _, loss, x = self.inputs
        if loss is self.loss:
            return self
        return self.with_inputs([_gradients(Graph(loss, x))[x], loss, x], loss=loss)
