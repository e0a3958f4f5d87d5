"""Finds a sigmoid or a softmax that was built from simpler ops, so that its usual rule can be shown.

There are many ways to write one, so none is matched by its form. Instead the ops' own rules are run on random
numbers, and compared with the usual rule.
"""

import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..graph import Graph
from ..nodes import Constant, Input, Node
from ..ops import Op, Sigmoid, Softmax
from ..rewrites import rewritten
from ..shapes.sizes import evaluate_all, names_in
from .expressions import Expr, parts
from .rules import Rules

# A few trials tell such functions apart, but could miss a clip. A max may shift the scores.
_SMOOTH = {"slot", "number", "add", "negative", "multiply", "divide", "power", "exp", "log", "sum", "max",
           "expand_dims", "reshape", "transpose"}  # fmt: skip
_MAX_OPS = 8
_MAX_ELEMENTS = 2_000_000


class Composite(NamedTuple):
    """`ops`, which end in the `function` of `source`. Their rule is `sign` times that of `usual`."""

    source: Node
    ops: tuple[Op, ...]
    function: str
    usual: Sigmoid | Softmax
    sign: int = 1


def find_composites(graph: Graph, has_gradient: set[Node], rules: dict[Op, Rules]) -> list[Composite]:
    kinds = {op: rules[op].forward.kind for op in rules if op in has_gradient}
    positions = {node: at for at, node in enumerate(graph.order)}
    uses = Counter(source for node in graph.order for source in node.inputs)
    found: list[Composite] = []
    for last in (op for op, kind in kinds.items() if kind in ("divide", "multiply", "power", "exp")):
        for source, ops in reversed(list(_functions_of_one_node(last, positions, uses))):
            is_likely = len(ops) > 2 and "exp" in map(kinds.get, ops) and source.shape == last.shape
            is_new = not any(op in each.ops for each in found for op in ops)
            if is_likely and is_new and all(_is_smooth(rules[op].definition) for op in ops):
                found += _matches(source, ops, graph.names[source])[:1]
    return found


def _is_smooth(formula: Expr | None) -> bool:
    return formula is not None and all(part.kind in _SMOOTH for part in parts(formula))


def _functions_of_one_node(
    last: Op, positions: dict[Node, int], uses: Counter[Node]
) -> Iterator[tuple[Node, tuple[Op, ...]]]:
    """Each nearby node that `last` depends on alone, with the ops in between. Nothing else uses those."""
    ops: tuple[Op, ...] = ()
    waiting: Counter[Node] = Counter({last: uses[last]})
    while waiting and len(ops) < _MAX_OPS:
        op = max(waiting, key=positions.__getitem__)
        if not (isinstance(op, Op) and op.traceable and waiting.pop(op) == uses[op]):
            return
        ops = (op, *ops)
        waiting.update(source for source in op.inputs if not isinstance(source, Constant))
        if len(waiting) == 1:
            yield next(iter(waiting)), ops


@np.errstate(all="ignore")
def _matches(source: Node, ops: tuple[Op, ...], name: str) -> list[Composite]:
    """The usual functions whose rule agrees with that of the ops."""
    shape = evaluate_all(source.shape, {each: 3 for size in source.shape for each in names_in(size)})
    if not 0 < math.prod(shape) <= _MAX_ELEMENTS:
        return []
    matches = [
        Composite(source, ops, "sigmoid", Sigmoid(source)),
        Composite(source, ops, "falling sigmoid", Sigmoid(source), sign=-1),
        *(Composite(source, ops, "softmax", Softmax(source, axis=at)) for at in [None, *range(len(shape))]),
    ]
    random, fed = np.random.default_rng(0), Input(name, source.shape)
    copies = rewritten(ops, lambda node: fed if node is source else node)
    for centre in (0, -8, 8):
        x, grad = random.normal(centre, 2, shape), random.normal(size=shape)
        try:
            out, grads = Graph(copies[ops[-1]], wrt=name).vjp(grad, **{name: x})
        except ValueError:  # such sizes or numbers don't suit these ops
            return []
        usual = {each: each.sign * each.usual.backward_x(grad, out, x) for each in matches}
        matches = [each for each in matches if np.allclose(usual[each], grads[name], 1e-10, 1e-14)]
        if not matches or not np.all((out >= 0) & (out <= 1)) or not (centre or grads[name].any()):
            return []
    return matches
