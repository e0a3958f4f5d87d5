"""The forward pass as it would be written down: one equation for each node that deserves a name."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import reduce
from itertools import chain, count
from typing import NamedTuple

from ..common.blocks import number_blocks, numbered
from ..common.links import topological_order
from ..graph import Graph
from ..nodes import Constant, Node
from ..op import Op, SizeValue
from ..ops import BCE, CrossEntropy, Div, Log, Transpose
from ..ops.linalg import Pattern
from ..rewrites.plans import skipped_by
from ..symbolic.builder import elementwise_function
from ..symbolic.gradients import Gradient
from ..symbolic.primitives import is_inline
from . import expressions as ex
from .algebra import simplify
from .expressions import Expr
from .rules import Rules, leaf_formula

_LONGEST = 30  # parts in one equation
_LONGEST_REPEATED = 8  # parts in an unnamed value that a backward rule writes out again
_LETTERS = {"t": "tuvqr", "c": "ckm"}  # for made-up names of values and of constants
Remark = tuple[str | Expr, ...]
Working = list[tuple[Expr, Remark]]  # the way from a rule to a closed form: each line with its remark


class Path(NamedTuple):
    """One way in which the gradient comes back from the step `start` to the step `end`, which it uses."""

    start: "Step"
    end: "Step"
    via: Remark  # what tells it from the other paths to `end`
    rule: Expr  # in terms of the gradient of `start`
    working: Working  # empty unless the closed form is short
    use: tuple[Op, int] | None = None  # the op that takes `end`, and at which position

    @property
    def term(self) -> Expr:
        """What it adds to the gradient of `end`. ∂L/∂L is 1, so it is left out."""
        return self.rule if self.start.paths_in else self.working[-1][0]


@dataclass(eq=False, repr=False)
class Step:
    """A leaf, or a node with the unnamed ops that are folded into its formula."""

    node: Node
    name: str
    symbol: Expr
    gradient_symbol: Expr
    formula: Expr | None = None
    ops: list[Op] = field(default_factory=list)
    sources: list["Step"] = field(default_factory=list)  # once for each use: x ⊙ x has x twice

    # The backward pass fills in the rest.
    number: int = 0
    paths_out: list[Path] = field(default_factory=list)
    paths_in: list[Path] = field(default_factory=list)
    shortcuts: list[Path] = field(default_factory=list)
    """Each stands for all the paths through a sigmoid or a softmax that was built from simpler ops."""
    gradient: Expr | None = None  # in terms of the gradients of the steps that use it
    closed_form: Expr | None = None

    @property
    def kinds(self) -> str:
        """What it is made of, such as "MatMul, Add"."""
        nodes = self.ops if self.ops and not isinstance(self.node, Gradient) else [self.node]
        return ", ".join(dict.fromkeys(type(node).__name__ for node in nodes))

    @property
    def completed(self) -> list["Step"]:
        """The steps whose gradient is known once its rules have run: a shared one waits for its last path."""
        return list(dict.fromkeys(path.end for path in self.paths_out if path.end.paths_in[0].start is self))


def fill_in_formulas(graph: Graph, steps: dict[Node, Step], rules: dict[Op, Rules]) -> dict[Node, Expr]:
    """Complete the steps. The result has what stands for each node's value: a name, a number or a formula."""
    values = {node: step.symbol for node, step in steps.items()}

    def folded_inputs(op: Op) -> list[Op]:
        return [x for x in op.inputs if isinstance(x, Op) and x not in steps]

    for node in graph.order:
        if isinstance(node, Op):
            formula = rules[node].value([values[each] for each in node.inputs])
            if isinstance(node, Gradient):
                formula = simplify(formula)
            values.setdefault(node, formula)
            if step := steps.get(node):
                step.formula, step.ops = formula, topological_order([node], folded_inputs)
                step.sources = [steps[x] for op in step.ops for x in op.inputs if x in steps]
        elif node not in steps:
            values[node] = leaf_formula(node)
    return values


def gradient_edges(op: Op, has_gradient: set[Node]) -> list[tuple[int, Node]]:
    """The inputs that the op sends a gradient to, with their positions."""
    inputs = enumerate(op.inputs if op in has_gradient else ())
    return [(at, x) for at, x in inputs if x in has_gradient and op.is_differentiable_in(op.input_name(at))]


def shown_nodes(graph: Graph, has_gradient: set[Node], rules: dict[Op, Rules], kept: set[Node]) -> set[Node]:
    """A node without a name is folded into its user's formula, unless that would repeat it or grow long."""
    uses = Counter(source for node in graph.order for source in node.inputs)
    shown = {graph.output, *graph.wrt, *kept}
    for node in graph.order:
        is_shared = uses[node] > 1 and (node in has_gradient or not _is_as_short_as_a_name(node))
        stands_alone = is_shared if node.inputs else _needs_a_name(node)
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
            is_too_bulky = read[slot] and source in bulky and source not in derived
            if written[slot] != 1 or read[grad] > 1 or is_too_bulky:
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
        return not isinstance(leaf, SizeValue | Pattern)
    return ex.has_many_digits(leaf_formula(leaf))


class Naming:
    """The user's names, and made-up ones that keep clear of them and of the sizes."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self.block_numbers = number_blocks(node.made_in for node in graph.order)
        self._given = self._given_names()
        self.taken = {*self._given.values(), *(size for node in graph.order for size in node.shape)}
        self._words = {word for name in self.taken for word in re.findall("[A-Za-z]+", str(name))}
        if any(self.block_numbers.values()):  # where a block repeats, t reads as time
            self._words.add("t")
        self._counters: dict[str, Iterator[int]] = defaultdict(lambda: count(1))

    def new(self, letter: str, preferred: Iterable[str] = ()) -> str:
        """The first preferred name that is free, or else t1, t2 and so on. Beside a t or an h_t, it is u1."""
        choices = _LETTERS.get(letter, letter)
        letter = next((each for each in choices if each not in self._words), choices[-1])
        names = chain(preferred, (f"{letter}{at}" for at in self._counters[letter]))
        name = next(each for each in names if each not in self.taken)
        self.taken.add(name)
        return name

    def of_nodes(self, shown: set[Node]) -> dict[Node, str]:
        """Their own names, or new ones: L, p and z for a loss, M for a mask, or else t1, t2 and c1."""
        graph = self._graph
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
        names: dict[Node, str] = {}
        chosen: dict[object, str] = {}
        for node, letter in letters.items():
            if letter not in _LETTERS and counts[letter] == 1:
                preferred[node] = letter
            key: object = node
            if type(node) is Constant and node not in graph.wrt:  # an array that is used twice became two
                key = node.shape, node.value.tobytes()
            if node not in self._given and key not in chosen:
                chosen[key] = self.new(letter, [preferred[node]] if node in preferred else [])
            names[node] = self._given[node] if node in self._given else chosen[key]
        return names

    def _given_names(self) -> dict[Node, str]:
        """The graph's names, but "cell2.h" is h2, as on the board, unless another node would be h2 too."""
        full, numbers = self._graph.names, self.block_numbers
        short = {node: node.name for node in self._graph.order if node.name is not None}
        namesakes = defaultdict(list)
        for node in (node for node, name in short.items() if name != full[node]):
            namesakes[short[node]].append(node)
        for name, nodes in namesakes.items():
            names = [reduce(numbered, map(numbers.__getitem__, node.made_in), name) for node in nodes]
            if len(set(names)) < len(names):  # they come from different functions, so count them instead
                names = [numbered(name, str(at)) for at in range(1, len(nodes) + 1)]
            short.update(zip(nodes, names, strict=True))
        uses = Counter(short.values())
        return {node: name if uses[name] == 1 else full[node] for node, name in short.items()}
