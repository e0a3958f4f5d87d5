"""Finds a sigmoid or a softmax that was built from simpler ops, so that its usual rule can be shown.

There are many ways to write one, so none is matched by its form. Instead the ops' own rules are run on random
numbers, and compared with the usual rule.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..graph import Graph
from ..nodes import Constant, Input, Node
from ..ops import Op
from ..shapes import Shape
from ..shapes.sizes import evaluate_all, names_in
from . import expressions as ex
from .expressions import ONE, Expr, apply
from .rules import Rules

# A few trials tell such functions apart, but could miss a clip. A max may shift the scores.
_SMOOTH = {"slot", "number", "add", "negative", "multiply", "divide", "power", "exp", "log", "sum", "max",
           "expand_dims", "reshape", "transpose"}  # fmt: skip
_MAX_OPS = 8
_MAX_ELEMENTS = 2_000_000


class Composite(NamedTuple):
    """`ops`, which end in the `function` of `source`. Its `rule` is in terms of `rule_slots`."""

    function: str
    source: Node
    ops: list[Op]
    rule: Expr


def rule_slots(shape: Shape) -> tuple[Expr, Expr]:
    return Expr("slot", (), shape, "grad"), Expr("slot", (), shape, "out")


def find_composites(graph: Graph, has_gradient: set[Node], rules: Rules) -> list[Composite]:
    kinds = {op: rules.forward(op).kind for op in graph.order if isinstance(op, Op) and op in has_gradient}
    if "exp" not in kinds.values():
        return []
    positions = {node: at for at, node in enumerate(graph.order)}
    uses = Counter(source for node in graph.order for source in node.inputs)
    found: list[Composite] = []
    for last in (op for op, kind in kinds.items() if kind in ("divide", "multiply", "power", "exp")):
        for source, ops in reversed(list(_functions_of_one_node(last, positions, uses))):
            is_new = not any(op in each.ops for each in found for op in ops)
            is_likely = len(ops) > 2 and "exp" in map(kinds.get, ops) and source.shape == last.shape
            is_smooth = all(_is_smooth(rules.definition(op)) for op in ops)
            if not (is_likely and is_new and is_smooth):
                continue
            if composite := _recognised(source, ops, graph.names[source]):
                found.append(composite)
    return found


def _is_smooth(formula: Expr | None) -> bool:
    return formula is not None and all(part.kind in _SMOOTH for part in ex.parts(formula))


def _functions_of_one_node(
    last: Op, positions: dict[Node, int], uses: Counter[Node]
) -> Iterator[tuple[Node, list[Op]]]:
    """Each nearby node that `last` depends on alone, with the ops in between. Nothing else uses those."""
    ops: list[Op] = []
    waiting: Counter[Node] = Counter({last: uses[last]})
    while waiting and len(ops) < _MAX_OPS:
        op = max(waiting, key=positions.__getitem__)
        if not (isinstance(op, Op) and op.traceable and waiting.pop(op) == uses[op]):
            return
        ops = [op, *ops]
        waiting.update(source for source in op.inputs if not isinstance(source, Constant))
        if len(waiting) == 1:
            yield next(iter(waiting)), ops


def _usual_rules(shape: Shape) -> Iterator[tuple[str, Expr, Callable[[Any, Any], Any]]]:
    """Each function's name, and its rule as a formula and on numbers."""
    grad, out = rule_slots(shape)
    weighted = apply("multiply", grad, out)
    rule = apply("multiply", weighted, apply("add", ONE, apply("negative", out)))
    yield "sigmoid", rule, lambda g, s: g * s * (1 - s)
    yield "falling sigmoid", apply("negative", rule), lambda g, s: -g * s * (1 - s)
    every_axis = tuple(range(len(shape)))
    for axes in dict.fromkeys([every_axis, *((axis,) for axis in every_axis)]):
        total = ex.reduced("sum", weighted, axes)
        total = ex.expanded(total, axes) if total.shape else total
        rule = apply("multiply", out, apply("add", grad, apply("negative", total)))
        yield "softmax", rule, partial(_softmax_rule, axes)


def _softmax_rule(axes: tuple[int, ...], grad: Any, out: Any) -> Any:
    return out * (grad - (grad * out).sum(axes, keepdims=True))


def _recognised(source: Node, ops: list[Op], name: str) -> Composite | None:
    sizes = {each: 3 for size in source.shape for each in names_in(size)}
    shape = evaluate_all(source.shape, sizes)
    if not 0 < math.prod(shape) <= _MAX_ELEMENTS:
        return None
    random = np.random.default_rng(0)
    candidates = list(_usual_rules(source.shape))
    for centre in (0, -8, 8):
        x, grad = random.normal(centre, 2, shape), random.normal(size=shape)
        try:
            copies: dict[Node, Node] = {source: Input(name, source.shape)}
            for op in ops:
                copies[op] = op.with_inputs([copies.get(each, each) for each in op.inputs])
            with np.errstate(all="ignore"):
                out, grads = Graph(copies[ops[-1]], wrt=name).vjp(grad, **{name: x})
                candidates = [
                    each for each in candidates if np.allclose(each[2](grad, out), grads[name], 1e-10, 1e-14)
                ]
        except ValueError:  # such sizes or numbers don't suit these ops
            return None
        if not candidates or not np.all((out >= 0) & (out <= 1)) or not (centre or grads[name].any()):
            return None
    function, rule, _ = candidates[0]
    return Composite(function, source, ops, rule)
