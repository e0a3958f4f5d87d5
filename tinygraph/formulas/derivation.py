"""The chain rule on formulas: each step's local rules, and the closed forms that they lead to."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

import numpy as np

from ..common.estimators import unwrap
from ..graph import Graph
from ..nodes import Constant, Input, Node
from ..ops import Op
from ..passes import gradient_nodes
from ..runs.results import Trace
from . import expressions as ex
from .algebra import add, cancelled, factorised, gathered, simplify
from .composites import Composite, find_composites
from .expressions import Expr
from .rules import Rules, rules_of
from .steps import Naming, Path, Remark, Step, Working, fill_in_formulas, gradient_edges, shown_nodes

_SHORT = 22  # parts in a closed form. Without a limit, substituting grows exponentially
_SHORT_PAST_A_LAYER = 12  # deeper in a network, named gradients show the pattern better


class Derivation:
    """The `steps` of a graph in forward order, and those of its `backward` pass in theirs."""

    def __init__(self, source: Any, *, fold: bool = True) -> None:
        found = _graph_or_trace(source)
        self.trace = found if isinstance(found, Trace) else None
        self.graph = graph = found.graph if isinstance(found, Trace) else found
        self.rules, self.naming, self.fold = rules_of(graph.order), Naming(graph), fold
        self._has_gradient = set(gradient_nodes(graph.output, graph.wrt))
        self._composites = find_composites(graph, self._has_gradient, self.rules)
        kept = {node for each in self._composites for node in (each.source, each.ops[-1])}
        kept.update(() if fold else self.rules)
        names = self.naming.of_nodes(shown_nodes(graph, self._has_gradient, self.rules, kept))
        self.loss_name = loss = self.naming.new("L", "LJℓ") if graph.output.shape else names[graph.output]
        self._steps = {
            x: Step(x, name, Expr("name", (), x.shape, name), Expr("gradient", (), x.shape, (loss, name)))
            for x, name in names.items()
        }
        self._values = fill_in_formulas(graph, self._steps, self.rules)
        self.steps, self.names = list(self._steps.values()), set(names.values())
        self.output = self._steps[graph.output]
        self.wrt = [self._steps[node] for node in graph.wrt]
        self.assumptions: dict[Remark, None] = {}
        self.upstream = ex.ONE  # ∂L/∂output
        if graph.output.shape:  # for a layer on its own, it is the G which some later loss sends back
            self.upstream = Expr("name", (), graph.output.shape, self.naming.new("G", "GΔU"))
        self.arriving = self.naming.new("g", ["g", "δ", "grad"])  # the gradient in a diagram's local rules
        self._varying = {self.upstream, *(x.symbol for x in self.steps if x.node in self._has_gradient)}
        self._label_sums = {
            ex.reduced("sum", self._values[labels], axes): labels
            for op in self.rules
            for labels, axes in op.sums_to_one().items()
        }

        for step in (step for step in reversed(self.steps) if step.node in self._has_gradient):
            self._add_up(step)
            step.paths_out = list(self._paths(step, step.node, step.gradient_symbol))
            for path in reversed(step.paths_out):
                path.end.paths_in.insert(0, path)
        self.backward = [step for step in reversed(self.steps) if step.paths_out]
        for number, step in enumerate(self.backward, 1):
            step.number = number

    def _paths(self, step: Step, node: Node, grad: Expr) -> Iterator[Path]:
        """Carry `grad` through the ops folded into a step, to each step that it uses."""
        if not isinstance(node, Op):
            return
        arguments = [grad, *[self._values[each] for each in (node, *node.inputs)]]
        function = step.formula.detail.label if step.formula and step.formula.kind == "call" else None
        for position, source in gradient_edges(node, self._has_gradient):
            rule = self.rules[node].gradient(position, arguments)
            if source not in self._steps:
                yield from self._paths(step, source, rule)
                continue
            end, rule = self._steps[source], simplify(rule)
            side: Remark = (f", input {position + 1}",) if node.inputs.count(source) > 1 else ()
            via = (self._values[node], *side) if step.sources.count(end) > 1 else (step.symbol,)
            yield Path(step, end, via, rule, self._working(step, rule, function), (node, position))

    def _shortcut(self, composite: Composite) -> Path:
        start, end = self._steps[composite.ops[-1]], self._steps[composite.source]
        usual, grad = Rules(composite.usual), ex.product([ex.number(composite.sign), start.gradient_symbol])
        rule = simplify(usual.gradient(0, [grad, start.symbol, end.symbol]))
        remark = ("as ", start.symbol, f" is a {composite.function} of ", end.symbol)
        return Path(start, end, remark, rule, self._working(start, rule, composite.function))

    def _working(self, step: Step, rule: Expr, function: str | None) -> Working:
        """The way from a rule to a closed form, for a step that applies this `function`."""
        if step.closed_form is None:
            return []
        substituted = ex.substitute(rule, {step.gradient_symbol: step.closed_form})
        result = simplify(substituted)
        lines: Working = [(result, ())]
        gone = cancelled(step.closed_form, rule)
        if any(part.kind == "name" for part in ex.parts(*gone)) and not cancelled(result, ex.product(gone)):
            lines = [(substituted, ()), (result, (ex.product(gone), " cancels"))]
        assumed: list[Remark] = []
        for total in dict.fromkeys(part for part in ex.parts(result) if part.kind == "sum"):
            if self._is_taken_for_one(total, step, function == "softmax"):
                result = simplify(ex.substitute(result, {total: ex.ones(total.shape)}))
                (labels,) = total.args
                is_by_row = total.shape and total.detail == (len(labels.shape) - 1,)
                assumed.append(("the rows of ", labels, " sum to 1") if is_by_row else (total, " = 1"))
                lines.append((result, ("as ", *assumed[-1])))
        products = [part for part in ex.parts(step.closed_form) if part.kind == "matmul"]
        is_past_a_layer = any(not self._varying.isdisjoint(ex.parts(each)) for each in products)
        if result.length > (_SHORT_PAST_A_LAYER if is_past_a_layer else _SHORT) and step is not self.output:
            return []
        self.assumptions |= dict.fromkeys(assumed)
        return lines

    def _add_up(self, step: Step) -> None:
        """A step's gradient is the sum over its paths, which have all arrived by now."""
        if step is self.output:
            step.gradient = step.closed_form = self.upstream
            return
        paths = step.paths_in
        for composite in (each for each in self._composites if each.source is step.node):
            step.shortcuts.append(self._shortcut(composite))
            paths = [path for path in paths if path.start.node not in composite.ops] + step.shortcuts[-1:]
        by_start = groupby(paths, lambda path: path.start)
        step.gradient = add([gathered([path.term for path in own]) for _, own in by_start])
        if all(path.working for path in paths):
            total = gathered([path.working[-1][0] for path in paths])
            step.closed_form = total if total.length <= 1.5 * _SHORT else None

    def _is_taken_for_one(self, total: Expr, step: Step, is_softmax: bool) -> bool:
        """Whether it is Σₖ Yₖ for the labels of a cross-entropy, which are not known to have another sum.

        A cross-entropy that is written out shows in ∂L/∂P, which for a softmax P is a multiple of Y/P.
        """
        labels, powers = self._label_sums.get(total), factorised(step.closed_form or ex.ONE).powers
        if labels is None and is_softmax and (powers.get(total.args[0]), powers.get(step.symbol)) == (1, -1):
            labels = next((each.node for each in self.steps if each.symbol == total.args[0]), None)
        if isinstance(labels, Op):
            return self.rules[labels].forward.kind == "one_hot"
        if isinstance(labels, Input) and self.trace:
            known = self.trace.values[self.graph.names[labels]]
        elif isinstance(labels, Constant):
            known = labels.value
        else:
            return isinstance(labels, Input)
        return bool(np.allclose(known.sum(total.detail), 1, rtol=1e-6))


def _graph_or_trace(source: Any) -> Graph | Trace:
    """`source` itself, or the graph of a fitted model, which may be inside a pipeline or a search."""
    _, source = unwrap(source)
    found = getattr(source, "graph_", source)
    if isinstance(found, Graph | Trace):
        return found
    if hasattr(source, "fit"):
        raise ValueError(
            f"this {type(source).__name__} has no graph: LogisticRegression and the networks have one "
            "once they are fitted, and naive Bayes models never do"
        )
    hint = "; make one with Graph(node)" if hasattr(source, "inputs") else ""
    raise TypeError(f"expected a Graph, a Trace or a fitted model, not {type(source).__name__}{hint}")
