"""The chain rule on formulas: each step's local rules, and the closed forms that they lead to."""

from collections.abc import Iterator
from itertools import chain, count, groupby

import numpy as np

from ..graph import Graph
from ..nodes import Constant, Input, Node
from ..ops import Op
from ..passes import gradient_nodes
from ..runs import Trace
from . import expressions as ex
from .algebra import Product, add, cancelled, gathered, simplify
from .composites import Composite, find_composites, rule_slots
from .expressions import Expr
from .paper import ones
from .rules import Rules, applied
from .steps import Path, Remark, Step, forward_steps, gradient_edges

_SHORT = 22  # parts in a closed form. Without a limit, substituting grows exponentially
_SHORT_PAST_A_LAYER = 12  # deeper in a network, named gradients show the pattern better


class Derivation:
    """The `steps` of a graph in forward order, and those of its `backward` pass in theirs."""

    def __init__(self, source: Graph | Trace, *, fold: bool = True) -> None:
        self.graph = graph = source.graph if isinstance(source, Trace) else source
        self.rules, self.fold = Rules(), fold
        self._has_gradient = set(gradient_nodes(graph.output, graph.wrt))
        self._source = source
        self._composites = find_composites(graph, self._has_gradient, self.rules)
        ends = {node for each in self._composites for node in (each.source, each.ops[-1])}
        self._steps, self._values = forward_steps(graph, self._has_gradient, self.rules, fold, ends)
        self.steps = list(self._steps.values())
        self.names = {step.name for step in self.steps}
        self.sizes = {size for step in self.steps for size in step.node.shape}
        self.output = self._steps[graph.output]
        self.wrt = [self._steps[node] for node in graph.wrt if node in self._has_gradient]
        self.backward: list[Step] = []
        self.assumptions: dict[Remark, None] = {}
        self.loss_name = self._unused("LJℓ") if graph.output.shape else self.output.name
        self.upstream = ex.ONE
        """∂L/∂output. For a layer on its own, that is the G which some later loss sends back."""
        if graph.output.shape:
            self.upstream = Expr("name", (), graph.output.shape, self._unused("GΔU"))
        self._varying = {self.upstream} | {
            step.symbol for step in self.steps if step.node in self._has_gradient
        }
        self._row_sums = self._label_row_sums()

        numbers = count(1)
        for step in reversed(self.steps):
            if step.node in self._has_gradient:
                self._add_up(step)
                step.paths_out = list(self._paths(step, step.node, self.gradient_symbol(step)))
                for path in reversed(step.paths_out):
                    path.end.paths_in.append(path)
                if step.paths_out:
                    step.number = next(numbers)
                    self.backward.append(step)

    def gradient_symbol(self, step: Step) -> Expr:
        return Expr("gradient", (), step.node.shape, (self.loss_name, step.name))

    def _unused(self, letters: str) -> str:
        choices = chain(letters, (f"{letters[0]}{at}" for at in count(1)))
        return next(name for name in choices if name not in self.names | self.sizes)

    def _paths(self, step: Step, node: Node, grad: Expr) -> Iterator[Path]:
        """Carry `grad` through the ops folded into a step, to each step that it uses."""
        if not isinstance(node, Op):
            return
        arguments = [grad, *[self._values[each] for each in (node, *node.inputs)]]
        for position, source in gradient_edges(node, self._has_gradient):
            rule = applied(self.rules.backward(node, position), node, "backward", arguments)
            if source not in self._steps:
                yield from self._paths(step, source, rule)
                continue
            end, rule = self._steps[source], simplify(rule)
            side: Remark = (f", input {position + 1}",) if node.inputs.count(source) > 1 else ()
            via = (self._values[node], *side) if step.sources.count(end) > 1 else (step.symbol,)
            yield Path(step, end, via, rule, self._working(step, rule), (node, position))

    def _shortcut(self, composite: Composite) -> Path:
        start = self._steps[composite.ops[-1]]
        end = self._steps[composite.source]
        values = zip(rule_slots(start.node.shape), (self.gradient_symbol(start), start.symbol), strict=True)
        rule = simplify(ex.substitute(composite.rule, dict(values)))
        remark = ("as ", start.symbol, f" is a {composite.function} of ", end.symbol)
        return Path(start, end, remark, rule, self._working(start, rule, composite.function == "softmax"))

    def _working(self, step: Step, rule: Expr, is_softmax: bool = False) -> tuple[tuple[Expr, Remark], ...]:
        if step.closed_form is None:
            return ()
        substituted = ex.substitute(rule, {self.gradient_symbol(step): step.closed_form})
        result = simplify(substituted)
        lines: list[tuple[Expr, Remark]] = [(result, ())]
        gone = cancelled(step.closed_form, rule)
        if gone and not cancelled(result, gone) and any(part.kind == "name" for part in ex.parts(gone)):
            lines = [(substituted, ()), (result, (gone, " cancels"))]
        assumed: list[Remark] = []
        is_softmax = is_softmax or _is_softmax_call(step.formula)
        for row_sum in dict.fromkeys(part for part in ex.parts(result) if part.kind == "sum"):
            if not (row_sum in self._row_sums or (is_softmax and self._sums_the_labels(row_sum, step))):
                continue
            result = simplify(ex.substitute(result, {row_sum: ones(row_sum.shape)}))
            (labels,) = row_sum.args
            is_by_rows = row_sum.detail == (len(labels.shape) - 1,)
            if row_sum.shape and is_by_rows:
                assumed.append(("the rows of ", labels, " sum to 1"))
            else:
                assumed.append((labels, " sums to 1 over the classes" if row_sum.shape else " sums to 1"))
            lines.append((result, ("as ", *assumed[-1])))
        products = [part for part in ex.parts(step.closed_form) if part.kind == "matmul"]
        is_past_a_layer = any(not self._varying.isdisjoint(ex.parts(each)) for each in products)
        if result.length > (_SHORT_PAST_A_LAYER if is_past_a_layer else _SHORT) and step is not self.output:
            return ()
        self.assumptions |= dict.fromkeys(assumed)
        return tuple(lines)

    def _add_up(self, step: Step) -> None:
        """A step's gradient is the sum over its paths, which have all arrived by now."""
        step.paths_in.reverse()
        if step is self.output:
            step.gradient = step.closed_form = self.upstream
            return
        paths = step.paths_in
        for composite in (each for each in self._composites if each.source is step.node):
            step.shortcuts.append(self._shortcut(composite))
            paths = [path for path in paths if path.start.node not in composite.ops] + step.shortcuts[-1:]
        by_start = groupby(paths, lambda path: path.start)
        step.gradient = add([gathered(add([self.term(path) for path in own])) for _, own in by_start])
        if all(path.working for path in paths):
            total = add([path.working[-1][0] for path in paths])
            total = gathered(total) if len(paths) > 1 else total
            step.closed_form = total if total.length <= 1.5 * _SHORT else None

    def term(self, path: Path) -> Expr:
        """What a path adds to a gradient. ∂L/∂L is 1, so it is left out."""
        return path.working[-1][0] if path.start is self.output else path.rule

    def _label_row_sums(self) -> set[Expr]:
        """Σₖ Yₖ for the labels of each cross-entropy, unless they are known not to sum to 1."""
        sums = set()
        for op in (node for node in self.graph.order if isinstance(node, Op)):
            for labels, axes in op.sums_to_one().items():
                if self._may_sum_to_one(labels, axes):
                    sums.add(ex.reduced("sum", self._values[labels], axes))
        return sums

    def _sums_the_labels(self, total: Expr, softmax: Step) -> bool:
        """Whether it is ΣY for a cross-entropy that is written out, so that ∂L/∂P is a multiple of Y/P."""
        powers = Product().times(softmax.closed_form or ex.ONE).powers
        labels = [step.node for step in self.steps if step.symbol == total.args[0]]
        is_ratio = powers.get(softmax.symbol) == -1 and powers.get(total.args[0]) == 1
        return is_ratio and bool(labels) and self._may_sum_to_one(labels[0], total.detail)

    def _may_sum_to_one(self, labels: Node, axes: tuple[int, ...]) -> bool:
        if isinstance(labels, Op):
            return self.rules.forward(labels).kind == "one_hot"
        if isinstance(self._source, Trace) and isinstance(labels, Input):
            known = self._source.values[self.graph.names[labels]]
        elif isinstance(labels, Constant):
            known = labels.value
        else:
            return isinstance(labels, Input)
        return bool(np.allclose(known.sum(axes), 1, rtol=1e-6))


def _is_softmax_call(formula: Expr | None) -> bool:
    return formula is not None and formula.kind == "call" and formula.detail.label == "softmax"
