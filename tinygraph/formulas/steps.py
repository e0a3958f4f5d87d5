"""The forward pass as it would be written down: one equation for each node that deserves a name."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import reduce
from itertools import count
from typing import NamedTuple

from ..common.blocks import number_blocks, numbered
from ..common.links import topological_order
from ..graph import Graph
from ..nodes import Constant, Node
from ..op import Op, SizeValue
from ..ops import BCE, CrossEntropy, Div, Log, Transpose
from ..ops.linalg import Diagonals
from ..ops.selection import Range
from ..rewrites.plans import skipped_by
from ..symbolic.builder import elementwise_function
from ..symbolic.gradients import Gradient
from ..symbolic.primitives import is_inline
from . import expressions as ex
from .algebra import simplify
from .expressions import Expr
from .paper import has_many_digits, leaf_formula
from .rules import Rules

_LONGEST = 30  # parts in one equation
_LONGEST_REPEATED = 8  # parts in an unnamed value that a backward rule writes out again
_LETTERS = {"t": "tuvqr", "c": "ckm"}  # for made-up names of values and of constants
Remark = tuple[str | Expr, ...]


class Path(NamedTuple):
    """One way in which the gradient comes back from the step `start` to the step `end`, which it uses."""

    start: "Step"
    end: "Step"
    via: Remark
    """What tells it from the other paths to `end`."""
    rule: Expr
    """In terms of the gradient of `start`."""
    working: tuple[tuple[Expr, Remark], ...]
    """The way from the rule to a closed form, if that is short: each line with its remark."""
    use: tuple[Op, int] | None = None
    """The op that takes `end`, and at which position."""


@dataclass(eq=False, repr=False)
class Step:
    """A leaf, or a node with the unnamed ops that are folded into its formula."""

    node: Node
    name: str
    formula: Expr | None = None
    ops: list[Op] = field(default_factory=list)
    sources: list["Step"] = field(default_factory=list)
    """Once for each use: x ⊙ x has x twice."""

    # The backward pass fills in the rest.
    number: int = 0
    paths_out: list[Path] = field(default_factory=list)
    paths_in: list[Path] = field(default_factory=list)
    shortcuts: list[Path] = field(default_factory=list)
    """Each stands for all the paths through a sigmoid or a softmax that was built from simpler ops."""
    gradient: Expr | None = None
    """In terms of the gradients of the steps that use it."""
    closed_form: Expr | None = None

    @property
    def symbol(self) -> Expr:
        return Expr("name", (), self.node.shape, self.name)

    @property
    def completed(self) -> list["Step"]:
        """The steps whose gradient is known once its rules have run: a shared one waits for its last path."""
        return list(dict.fromkeys(path.end for path in self.paths_out if path.end.paths_in[0].start is self))


def forward_steps(
    graph: Graph, shown: set[Node], rules: dict[Op, Rules]
) -> tuple[dict[Node, Step], dict[Node, Expr]]:
    """The steps in order, and for every node what stands for its value: a name, a number or a formula."""
    steps = {node: Step(node, name) for node, name in _names(graph, shown).items()}
    values = {node: step.symbol for node, step in steps.items()}
    for node in graph.order:
        if isinstance(node, Op):
            formula = rules[node].value([values[each] for each in node.inputs])
            if isinstance(node, Gradient):
                formula = simplify(formula)
            values.setdefault(node, formula)
            if node in steps:
                steps[node].formula = formula
                _gather(node, steps[node], steps)
        elif node not in steps:
            values[node] = leaf_formula(node)
    return steps, values


def gradient_edges(op: Op, has_gradient: set[Node]) -> list[tuple[int, Node]]:
    """The inputs that the op sends a gradient to, with their positions."""
    inputs = enumerate(op.inputs if op in has_gradient else ())
    return [(at, x) for at, x in inputs if x in has_gradient and op.is_differentiable_in(op.input_name(at))]


def _gather(op: Op, step: Step, steps: dict[Node, Step]) -> None:
    for source in op.inputs:
        if source in steps:
            step.sources.append(steps[source])
        elif isinstance(source, Op):
            _gather(source, step, steps)
    step.ops.append(op)


def nodes_to_show(
    graph: Graph, has_gradient: set[Node], rules: dict[Op, Rules], fold: bool, wanted: set[Node]
) -> set[Node]:
    """A node without a name is folded into its user's formula, unless that would repeat it or grow long."""
    uses = Counter(source for node in graph.order for source in node.inputs)
    shown = {graph.output, *graph.wrt, *wanted}
    for node in graph.order:
        is_shared = uses[node] > 1 and (node in has_gradient or not _is_as_short_as_a_name(node))
        stands_alone = (is_shared or not fold) if node.inputs else _needs_a_name(node)
        if stands_alone or node.name is not None:
            shown.add(node)
        shown.update(each for each in node.inputs if each.inputs and each.made_in != node.made_in)
    lengths: dict[Node, int] = {}
    bulky: set[Node] = set()  # what a backward rule should not write out again
    derived = _made_by_grad(graph)  # these are simplified together, which shortens them

    def added_length(op: Op) -> int:
        return sum(lengths[source] - 1 for source in op.inputs if source.inputs and source not in shown)

    for op, own in rules.items():
        forward, (grad, out, *inputs) = own.forward, own.slots
        written, read = Counter(ex.parts(forward)), Counter[Expr]()
        for position, _ in gradient_edges(op, has_gradient):
            read |= Counter(ex.parts(own.backward(position)))
        folded = {slot: source for slot, source in zip(inputs, op.inputs, strict=True) if source.inputs}
        for slot, source in folded.items():
            if (
                written[slot] != 1
                or read[grad] > 1
                or (read[slot] and source in bulky and source not in derived)
            ):
                shown.add(source)
        for source in sorted(folded.values(), key=lengths.__getitem__, reverse=True):
            if forward.length + added_length(op) > _LONGEST:
                shown.add(source)
        sizes = len(op.shape) if forward.kind in ("reshape", "permute") else 0
        lengths[op] = max(forward.length, 2) + sizes + added_length(op)
        is_function = forward.kind in ("call", "tanh") or (forward.kind == "exp" and lengths[op] > 2)
        if is_function or lengths[op] > _LONGEST_REPEATED:
            bulky.add(op)
        if read[grad] > 1 or (op.is_variadic and not elementwise_function(op)) or (read[out] and op in bulky):
            shown.add(op)
    return shown


def _made_by_grad(graph: Graph) -> set[Node]:
    gradients = [node.inputs for node in graph.order if isinstance(node, Gradient)]
    written_by_the_user = topological_order(loss for _, loss, _ in gradients)
    return set(topological_order(g for g, _, _ in gradients)).difference(written_by_the_user)


def _is_as_short_as_a_name(op: Node) -> bool:
    """Xᵀ and 1/n are."""
    if isinstance(op, Transpose):
        return not op.inputs[0].inputs
    return isinstance(op, Div) and all(map(is_inline, op.inputs))


def _needs_a_name(leaf: Node) -> bool:
    """An array can't be written into a formula, and 0.577350269189626 shouldn't be."""
    if leaf.shape or not isinstance(leaf, Constant):
        return not isinstance(leaf, SizeValue | Range | Diagonals)
    return has_many_digits(leaf_formula(leaf))


def spare_names(letter: str, taken: Collection[object]) -> Iterator[str]:
    """t1, t2 and so on, but with another letter if there is a name such as t, t1 or h_t."""
    words = {word for name in taken for word in re.findall("[A-Za-z]+", str(name))}
    letter = next((each for each in _LETTERS.get(letter, letter) if each not in words), letter)
    return (f"{letter}{at}" for at in count(1) if f"{letter}{at}" not in taken)


def _names(graph: Graph, shown: set[Node]) -> dict[Node, str]:
    """Their own names, or unused ones: L, p and z for a loss, M for a mask, or else t1, t2 and c1."""
    given = _given_names(graph)
    taken = {*given.values(), *(size for node in graph.order for size in node.shape)}
    preferred = {graph.output: "out" if graph.output.shape else "L"}
    for node in graph.order:
        if isinstance(node, BCE | CrossEntropy | Log) and (fused := node.computed_as()) is not node:
            for p in skipped_by(node, fused, graph.names)[:1]:
                preferred |= zip((p, p.inputs[0]), "PZ" if len(p.shape) > 1 else "pz", strict=True)
        elif isinstance(node, Gradient):
            preferred.setdefault(node.inputs[1], "L")
            preferred.setdefault(node, "g")

    letters = {x: "t" if x.inputs else getattr(x, "symbol", "c") for x in graph.order if x in shown}
    counts = Counter(letters.values())
    spare = {letter: spare_names(letter, taken) for letter in counts}
    names: dict[Node, str] = {}
    chosen: dict[object, str] = {}
    for node, letter in letters.items():
        if letter not in _LETTERS and counts[letter] == 1:
            preferred[node] = letter
        key: object = node
        if type(node) is Constant and node not in graph.wrt:  # an array that is used twice became two
            key = node.shape, node.value.tobytes()
        if node not in given and key not in chosen:
            is_free = node in preferred and preferred[node] not in taken
            chosen[key] = preferred[node] if is_free else next(spare[letter])
            taken.add(chosen[key])
        names[node] = given[node] if node in given else chosen[key]
    return names


def _given_names(graph: Graph) -> dict[Node, str]:
    """The graph's names, but "cell2.h" is h2, as on the board, unless another node would be h2 as well."""
    numbers = number_blocks(node.made_in for node in graph.order)
    short = {node: node.name for node in graph.order if node.name is not None}
    namesakes = defaultdict(list)
    for node in (node for node, name in short.items() if name != graph.names[node]):
        namesakes[short[node]].append(node)
    for name, nodes in namesakes.items():
        names = [reduce(numbered, map(numbers.__getitem__, node.made_in), name) for node in nodes]
        if len(set(names)) < len(names):  # they come from different functions, so count them instead
            names = [numbered(name, str(at)) for at in range(1, len(nodes) + 1)]
        short.update(zip(nodes, names, strict=True))
    uses = Counter(short.values())
    return {node: name if uses[name] == 1 else graph.names[node] for node, name in short.items()}
