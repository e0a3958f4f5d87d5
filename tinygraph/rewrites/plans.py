"""From a graph as it was written to the plan that runs: with exact losses, and with checks on inputs."""

from collections.abc import Callable, Container, Iterable, Sequence
from functools import cache, partial
from operator import is_
from typing import Any

import numpy as np

from ..common.arrays import FLOAT
from ..common.links import topological_order
from ..nodes import Node
from ..op import Op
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


def plan_for(outputs: Sequence[Node], wrt: Sequence[Node], dtype: np.dtype[Any]) -> Plan:
    exact = ExactForm(outputs, wrt)
    new = rewritten(exact.outputs, _with_checks) if dtype == FLOAT else _with_exact_indices(exact.outputs)
    groups = [[new[x] for x in group] for group in exact.wrt]
    plan = Plan([new[x] for x in exact.outputs], groups, dtype)
    plan.written = {new[x]: written for x, written in exact.written.items()}
    return plan


def _with_exact_indices(outputs: Sequence[Node]) -> dict[Node, Node]:
    """The same checks for float32. Indices that are only moved, as ids[:, 0] is, stay integers."""

    def behind_indices(outputs: Iterable[Node]) -> set[Node]:
        ops = [op for op in topological_order(outputs) if isinstance(op, Op)]
        indices = [x for op in ops for at, x in enumerate(op.inputs) if isinstance(op.domain_of(at), Indices)]
        behind = topological_order(indices, lambda x: x.inputs if x.value_type is float else ())
        return {x for x in behind if x.value_type is float}

    whole = [x for x in behind_indices(outputs) if value_type(x) is int]
    moved = {x for x in whole if all(len(each.inputs) < 2 for each in topological_order([x]))}
    first = rewritten(outputs, lambda x: x.relinked(x.inputs, {"value_type": int}) if x in moved else x)
    outputs = [first[x] for x in outputs]
    second = rewritten(outputs, partial(_with_checks, may_round=behind_indices(outputs)))
    return {x: second[twin] for x, twin in first.items()}


def _with_checks(op: Node, may_round: Container[Node] = ()) -> Node:
    if not isinstance(op, Op) or isinstance(op, Check):
        return op
    inputs = [checked_input(op, position, may_round) for position in range(len(op.inputs))]
    return op if all(map(is_, inputs, op.inputs)) else op.with_inputs(inputs)


class ExactForm:
    """The `outputs` with fused ops, such as SigmoidBCE. `written` has the node that each new one stands for.

    A fused op skips a probability. If its gradient is wanted, the ops as written stay beside the fused one,
    as copies, and carry the gradient that far and no further. So `wrt` has a group of nodes for each.
    """

    def __init__(self, outputs: Sequence[Node], wrt: Sequence[Node]) -> None:
        self._nodes, self._wanted = set(topological_order(outputs)), set(wrt)
        self._copied: dict[Node, Node] = {}  # the original of each copy
        self._copies: dict[Node, list[Node]] = {}  # those whose gradients count towards their original's
        new = rewritten(outputs, self._replace)
        self.outputs = [new[x] for x in outputs]
        self.wrt = [[new[each] for each in (x, *self._copies.get(x, ())) if each in new] for x in wrt]
        self.written = {after: self._copied.get(before, before) for before, after in new.items()}

    def _replace(self, op: Node) -> Node:
        if not (isinstance(op, Op) and op in self._nodes):
            return op
        fused = running_op(op, self._nodes)
        if fused is op or self._wanted.isdisjoint(skipped := skipped_by(op, fused, self._nodes)):
            return fused
        copies: dict[Node, Node] = {}
        for node in (*skipped, op):
            inputs = []
            for at, x in enumerate(node.inputs):
                is_skipped = x in copies and not (node is op and fused.inputs[at : at + 1] == (x,))
                inputs.append(copies[x] if is_skipped else self._copy(x, StopGradient(x)))
            copies[node] = self._copy(node, node.relinked(inputs, {}))
        for node in skipped:
            self._copies.setdefault(node, []).append(copies[node])
        return Prefer(self._copy(op, fused), copies[op])

    def _copy(self, original: Node, copy: Node) -> Node:
        self._copied[copy] = original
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
