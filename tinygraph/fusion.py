"""Decides whether a fused op, such as SigmoidBCE, may stand in for the ops that were written."""

from typing import Any

import numpy as np

from .nodes import Constant, Node
from .ops.base import Op, OpType
from .passes import Values, run_passes
from .plan import Plan, fused_chain

_agrees: dict[tuple[Any, ...], bool] = {}


def running_op(node: Op) -> Op:
    """The op that does a node's arithmetic. Ops that were subclassed, replaced or edited run as written."""
    fused = node.computed_as()
    if fused is node:
        return node
    chain: list[Any] = fused_chain(node, fused)
    if any(op.is_modified or not op.traceable for op in chain):
        return node
    key = (OpType.revision, *map(type, chain))
    if key not in _agrees:
        _agrees[key] = _gives_the_same(chain, fused)
    return fused if _agrees[key] else node


def _gives_the_same(chain: list[Op], fused: Op) -> bool:
    """Try both on a small example, which catches a rule that was edited in the source."""
    copies: dict[Node, Node] = {}
    for at, source in enumerate(fused.inputs):
        shape = (2,) * len(source.shape)
        copies[source] = Constant(np.linspace(0.1 + at / 8, 0.8, 2 ** len(shape)).reshape(shape))
    leaves = list(copies.values())
    for op in chain:
        copies[op] = type(op)(*(copies.get(source, source) for source in op.inputs), **op.options)
    output = copies[chain[-1]]

    def run(choose: Any) -> Any:
        plan = Plan([output], leaves, choose)
        arrays: Values = {leaf: leaf.value for leaf in plan.leaves if isinstance(leaf, Constant)}
        values, grads = run_passes(plan.schedule, arrays, np.full(output.shape, 0.7))
        return np.concatenate([values[output], *(grads[leaf] for leaf in leaves)], axis=None)

    try:
        as_written = run(lambda op: op)
        as_fused = run(lambda op: op.computed_as())
        return bool(abs(as_written - as_fused).max() < 1e-12)
    except Exception:  # the real run, as written, will raise it with the user's own names
        return False
