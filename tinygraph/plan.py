"""The steps that the two passes take to give some values and gradients, and nothing more."""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .arrays import FLOAT
from .input_checks import InputCheck
from .nodes import Node
from .ops import Op
from .order import differentiable_inputs, gradient_nodes, order_after, topological_order
from .shapes import Shape
from .sizes import evaluate_all

Made = TypeVar("Made")
SIZES_KEPT = 32  # how many sets of sizes a graph remembers its checks and its code for


@dataclass(frozen=True, slots=True)
class Rule:
    """A backward rule to call. For `*xs` it gives this many `parts`, and otherwise `parts` is 0."""

    method: str
    parts: int
    targets: list[tuple[int, Node, Shape]]
    """For each gradient that is needed: its place in the result, its node and its shape."""


@dataclass(frozen=True, slots=True)
class Step:
    """`op` computes the value of `node` from `inputs`. It is the node itself, unless ops are fused."""

    node: Node
    op: Any
    inputs: tuple[Node, ...]
    shape: Shape
    dtype: np.dtype[Any] = FLOAT
    rules: Sequence[Rule] = ()
    last_uses: Sequence[Node] = ()  # values that can be freed after its forward step
    is_result: bool = True  # whether its value and gradient must outlive its backward step


class Schedule(NamedTuple):
    """What `run_passes` follows."""

    output: Node
    steps: list[Step]
    unfused: list[list[Step]]

    def map(self, change: Callable[[Step], Step]) -> "Schedule":
        unfused = [[change(step) for step in steps] for steps in self.unfused]
        return Schedule(self.output, [change(step) for step in self.steps], unfused)


class Plan:
    """Computes the `values` and the `grads` of these nodes. The first value is the output.

    `given` nodes are treated as leaves. `running_op(node)` is the op that does a node's arithmetic.
    """

    def __init__(
        self,
        values: Sequence[Node],
        grads: Sequence[Node],
        running_op: Callable[[Op], Op],
        given: Container[Node] = (),
    ) -> None:
        self.values, self.grads, output = values, grads, values[0]
        self.order = order_after(output, given)
        has_gradient = set(gradient_nodes(self.order, grads))
        for node in grads:
            if node not in has_gradient:
                raise ValueError(f"{node} is used only as indices, so it has no gradient")

        written = topological_order(values, lambda node: () if node in given else node.inputs)
        ops = {node: running_op(node) for node in written if isinstance(node, Op) and node not in given}
        # Fused ops skip nodes. Those whose gradients are asked for are also run as written.
        fused = [node for node, op in ops.items() if op is not node and node in has_gradient]
        chains = [fused_chain(node, ops[node]) for node in fused]
        chains = [chain for chain in chains if not set(chain[:-1]).isdisjoint(grads)]
        results = dict.fromkeys([*values, *grads, *(node for chain in chains for node in chain)])

        wanted = [*values, *(node for chain in chains for node in (*chain, *chain[-1].inputs))]
        needed = topological_order(wanted, lambda node: ops[node].inputs if node in ops else ())
        self.leaves = [node for node in needed if node not in ops]
        running = [(node, ops[node]) for node in needed if node in ops]
        rules = _needed_rules(running, has_gradient, output)
        steps = [step for node, op in running for step in _steps(node, op, rules, results)]
        unfused = [_unfused_steps(chain) for chain in chains]
        self.schedule = Schedule(output, steps if grads else _freeing_values(steps, results), unfused)

        self._kept: dict[Any, Any] = {}
        self._by_sizes: dict[Any, Any] = {}

    def kept(self, make: Callable[..., Made], *options: Any) -> Made:
        """`make(plan, *options)`, made once."""
        key = (make, *options)
        if key not in self._kept:
            self._kept[key] = make(self, *options)
        made: Made = self._kept[key]
        return made

    def for_sizes(self, make: Callable[["Plan", Any], Made], sizes: Mapping[str, int]) -> Made:
        """`make(plan, sizes)`, which is remembered for the latest sizes."""
        made: Made | None = self._by_sizes.get(key := (make, *sizes.values()))
        if made is None:
            if len(self._by_sizes) >= 4 * SIZES_KEPT:
                self._by_sizes.clear()
            made = self._by_sizes[key] = make(self, sizes)
        return made

    def schedule_at(self, sizes: Mapping[str, int]) -> Schedule:
        """The schedule with numbers for its named sizes."""
        return self.schedule.map(lambda step: _at_sizes(step, sizes))

    def by_node(self, results: Sequence[Any]) -> tuple[dict[Node, Any], dict[Node, Any]]:
        """The values and the gradients, from one list of both."""
        remaining = iter(results)
        values = dict(zip(self.values, remaining))  # noqa: B905 (a keyword makes zip slow)
        return values, dict(zip(self.grads, remaining))  # noqa: B905


def fused_chain(node: Op, fused: Op) -> list[Node]:
    """The ops as written that `fused` stands for, in order. The last is `node`."""
    return [each for each in order_after(node, fused.inputs) if each.inputs and each not in fused.inputs]


def _needed_rules(
    ops: Sequence[tuple[Node, Op]], has_gradient: set[Node], output: Node
) -> dict[Node, list[Rule]]:
    """For each node that a gradient arrives at, the rules that carry it on towards `wrt`."""
    rules, reached = {}, {output}
    for node, op in reversed(ops):
        if node in reached:
            rules[node] = _rules(op, has_gradient)
            reached.update(source for rule in rules[node] for _, source, _ in rule.targets)
    return rules


def _rules(op: Op, wanted: Container[Node]) -> list[Rule]:
    rules: dict[str, Rule] = {}
    last = len(op.input_names) - 1
    for position, source in differentiable_inputs(op):
        if source in wanted:
            name = op.input_name(position)
            if not hasattr(op, f"backward_{name}"):
                raise ValueError(
                    f"{op} is not differentiable in {name!r}: "
                    f"it has no backward_{name} rule, so no gradient reaches {source}"
                )
            count = len(op.inputs) - last if op.is_variadic and position >= last else 0
            rule = rules.setdefault(name, Rule(f"backward_{name}", count, []))
            rule.targets.append((max(0, position - last), source, source.shape))
    return list(rules.values())


def _steps(node: Node, op: Op, rules: dict[Node, list[Rule]], results: Container[Node]) -> list[Step]:
    """The checks of an op's inputs, and then the op."""
    checks = [InputCheck.of(op, position) for position in range(len(op.inputs))]
    inputs = tuple(check or source for check, source in zip(checks, op.inputs, strict=True))
    steps = [Step(check, check, check.inputs, check.shape, check.dtype) for check in checks if check]
    return [*steps, Step(node, op, inputs, node.shape, rules=rules.get(node, ()), is_result=node in results)]


def _unfused_steps(chain: list[Any]) -> list[Step]:
    return [Step(op, op, op.inputs, op.shape, rules=_rules(op, [before])) for before, op in pairwise(chain)]


def _freeing_values(steps: list[Step], results: Container[Node]) -> list[Step]:
    """With no backward pass to come, a value is freed after its last use."""
    last_user = {node: at for at, step in enumerate(steps) for node in step.inputs if node not in results}
    return [
        replace(step, last_uses=[node for node in set(step.inputs) if last_user.get(node) == at])
        for at, step in enumerate(steps)
    ]


def _at_sizes(step: Step, sizes: Mapping[str, int]) -> Step:
    rules = [
        replace(rule, targets=[(at, node, evaluate_all(shape, sizes)) for at, node, shape in rule.targets])
        for rule in step.rules
    ]
    return replace(step, op=step.op.at_sizes(sizes), shape=evaluate_all(step.shape, sizes), rules=rules)
