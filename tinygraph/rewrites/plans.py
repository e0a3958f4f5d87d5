"""From a graph as it was written to the plan that runs: cut, in training, with exact losses and checks."""

from collections.abc import Callable, Collection, Container, Iterable, Sequence
from functools import cache
from operator import is_
from typing import Any

import numpy as np

from ..common.arrays import FLOAT
from ..common.links import topological_order
from ..nodes import Input, Node, Parameter
from ..ops import BatchNorm, Op
from ..ops.checks import Check, checked_input
from ..ops.dispatch import value_type
from ..ops.masks import Prefer, StopGradient
from ..passes import Plan, gradient_sources
from ..shapes import Indices


def rewritten(outputs: Iterable[Node], replace: Callable[[Any], Node]) -> dict[Node, Node]:
    """What each node becomes when `replace(node)` takes its place. That may build on the old nodes."""
    replacement = cache(replace)
    new: dict[Node, Node] = {}
    for node in topological_order(outputs, lambda node: replacement(node).inputs):
        new[node] = on_inputs(replacement(node), new)
    return new


def on_inputs(node: Node, new: dict[Node, Node]) -> Node:
    """The node itself, or its twin if any of its inputs is `new`."""
    inputs = [new[x] for x in node.inputs]
    return node if all(map(is_, inputs, node.inputs)) else node.relinked(inputs, {})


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


def plan_for(outputs: Sequence[Node], wrt: Sequence[Node], dtype: np.dtype[Any]) -> Plan:
    exact = ExactForm(outputs, wrt, dtype)
    may_round = _may_round(exact.outputs, dtype)
    new = rewritten(exact.outputs, lambda node: _with_checks(node, may_round))
    plan = Plan([new[x] for x in exact.outputs], [new[x] for x in exact.wrt], dtype)
    plan.written = {new[x]: written for x, written in exact.written.items()}
    return plan


def _with_checks(op: Node, may_round: Container[Node]) -> Node:
    if not isinstance(op, Op) or isinstance(op, Check):
        return op
    inputs = [checked_input(op, position, may_round) for position in range(len(op.inputs))]
    return op if all(map(is_, inputs, op.inputs)) else op.with_inputs(inputs)


def _may_round(outputs: Sequence[Node], dtype: np.dtype[Any]) -> set[Node]:
    """The floats that indices are computed from, if their type is too narrow to hold every index."""
    ops = [] if dtype == FLOAT else [op for op in topological_order(outputs) if isinstance(op, Op)]
    indices = [x for op in ops for at, x in enumerate(op.inputs) if isinstance(op.domain_of(at), Indices)]
    behind = topological_order(indices, lambda x: x.inputs if x.value_type is float else ())
    return {x for x in behind if x.value_type is float}


class ExactForm:
    """The `outputs` with fused ops, such as SigmoidBCE. `written` has the node that each new one stands for.

    A fused op skips a probability. If its gradient is wanted, copies of the ops as written stay beside the
    fused one, and carry the gradient that far and no further. A probe adds it to that of any other uses.
    """

    def __init__(self, outputs: Sequence[Node], wrt: Sequence[Node], dtype: np.dtype[Any] = FLOAT) -> None:
        nodes, wanted = dict.fromkeys(topological_order(outputs)), set(wrt)
        fused_ops = {op: running_op(op, nodes) for op in nodes if isinstance(op, Op)}
        self._replacements: dict[Node, Node] = dict(fused_ops.items())
        self._originals: dict[Node, Node] = {}  # of the copies
        self._probes: dict[Node, Node] = {}
        for op, fused in fused_ops.items():
            if fused is not op and not wanted.isdisjoint(skipped := skipped_by(op, fused, nodes)):
                self._replacements[op] = Prefer(self._copy(op, fused), self._as_written(op, fused, skipped))
        for x in _may_round(outputs, dtype):  # indices that are only moved, as ids[:, 0] is, stay integers
            if value_type(x) is int and all(len(each.inputs) < 2 for each in topological_order([x])):
                self._replacements[x] = x.relinked(x.inputs, {"value_type": int})
        new = rewritten(outputs, lambda node: self._replacements.get(node, node))
        self.outputs = [new[x] for x in outputs]
        self.wrt = [new[self._probes.get(x, x)] for x in wrt]
        self.written = {after: self._originals.get(before, before) for before, after in new.items()}

    def _as_written(self, op: Op, fused: Op, skipped: list[Op]) -> Node:
        """A copy of `op` on copies of the `skipped` ops. Their other inputs get no gradient from them."""
        copies: dict[Node, Node] = {}
        for node in (*skipped, op):
            inputs = []
            for at, x in enumerate(node.inputs):
                is_skipped = x in copies and not (node is op and fused.inputs[at : at + 1] == (x,))
                inputs.append(self._probed(x, copies[x]) if is_skipped else self._copy(x, StopGradient(x)))
            copies[node] = self._copy(node, node.relinked(inputs, {}))
        return copies[op]

    def _probed(self, node: Node, copy: Node) -> Node:
        """The copy of a skipped node. The gradients of both also flow to the node's one probe."""
        if node not in self._probes:
            real = self._replacements[node]
            real = self._copy(node, real.relinked(real.inputs, {}))
            self._probes[node] = self._copy(node, StopGradient(real))
            self._replacements[node] = Prefer(real, self._probes[node])
        return self._copy(node, Prefer(copy, self._probes[node]))

    def _copy(self, original: Node, copy: Node) -> Node:
        self._originals[copy] = original
        return copy


def running_op(op: Op, written: Container[Node]) -> Op:
    """The op that does a node's arithmetic. Ops that were subclassed or replaced run as `written`."""
    fused = op.computed_as()
    if fused is op or all(
        each.traceable and not each.is_modified for each in (op, *skipped_by(op, fused, written))
    ):
        return fused
    return op


def skipped_by(op: Op, fused: Op, written: Container[Node]) -> list[Op]:
    """The ops before `op` whose arithmetic `fused` takes over, in order."""
    reached = topological_order([fused], lambda node: () if node in written else node.inputs)
    kept = {node for node in reached if node in written}
    sources = gradient_sources(op)
    # In CrossEntropy(P, P), P is skipped as the first input and kept as the second.
    starts = [x for x in sources if x not in kept or sum(x is each for each in sources) > 1]
    behind = topological_order(starts, lambda node: [x for x in gradient_sources(node) if x not in kept])
    return [node for node in behind if isinstance(node, Op)]
