"""The calls that the two passes make, noted down without running them, less those that nobody needs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count
from operator import attrgetter
from typing import Any

import numpy as np

from .nodes import Node
from .ops import Op
from .ops.from_scores import SigmoidBCE, SoftmaxCrossEntropy
from .passes import backward_pass, forward_pass


@dataclass(slots=True, eq=False)
class Call:
    """The result of `owner.method(*arguments)`, shaped like `node`; with no method, a given array."""

    owner: Any = None
    method: str = ""
    arguments: Sequence["Call"] = ()
    node: Node | None = None
    serial: int = field(default_factory=count().__next__)

    def __add__(self, other: "Call") -> "Call":
        return Call(np, "add", (self, other), self.node)


def note_passes(
    order: Sequence[Node], leaves: dict[Node, Call], one: Call | None
) -> tuple[dict[Node, Call], dict[Node, Call]]:
    """The call behind every node's value and, given ∂L/∂L = `one`, behind every node's gradient."""
    prepared: dict[Op, Call] = {}

    def note(op: Op, method: str, arguments: list[Call], node: Node) -> Call:
        if type(op) in (SigmoidBCE, SoftmaxCrossEntropy):  # their shared work is a call of its own
            if method == "forward":
                prepared[op] = Call(op, "prepare", arguments)
            arguments = [*arguments, prepared[op]]
        return Call(op, method, arguments, node)

    steps = [(node, node.computed_as()) for node in order if isinstance(node, Op) and node not in leaves]
    values, grads = dict(leaves), {}
    forward_pass(steps, values, note)
    if one:
        grads[order[-1]] = one
        backward_pass(steps, values, grads, note)
        # The gradient went around each paired loss's p. Now ∂L/∂p is added, only to be looked at.
        for loss in (node for node, op in steps if op is not node):
            p, y = loss.inputs
            part = note(loss, "backward_p", [grads[loss], values[loss], values[p], values[y]], p)
            grads[p] = grads[p] + part if p in grads else part
    return values, grads


def calls_behind(wanted: list[Call]) -> list[Call]:
    """The calls that the wanted ones need, in the order in which the passes made them."""
    needed, stack = set(), list(wanted)
    while stack:
        call = stack.pop()
        if call.method and call not in needed:
            if not hasattr(call.owner, call.method):
                raise ValueError(
                    f"{call.owner} is not differentiable in {call.method.removeprefix('backward_')!r}: "
                    f"it has no {call.method} rule, so no gradient reaches {call.node}"
                )
            needed.add(call)
            stack += call.arguments
    return sorted(needed, key=attrgetter("serial"))
