"""What an explanation says, line by line, whichever way it is then shown."""

import inspect
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import NamedTuple

from ..common.text import printable
from ..nodes import Constant
from ..ops.selection import one_hot, place, sum_by_index
from ..shapes import format_shape
from . import expressions as ex
from .algebra import without_ones
from .derivation import Derivation
from .expressions import Expr
from .notation import Text, width
from .repeats import Repeat, find_repeats
from .steps import Path, Remark, Step
from .typeset import repetition

_WIDEST_PLAIN = 56  # columns. Formulas up to this wide are left as they are
_LEAST_SAVED = 15  # columns that the repeats of a term must take, for it to be worth a name
_UNNAMED = ("expand_dims", "transpose", "negative")  # what is inside gets the name

# A meaning that starts with a space follows an example.
_MEANINGS = {
    "multiply": "a ⊙ b and p(1 − p) multiply element by element; AB and A @ B are matrix products",
    "power": "a power of an array is taken element by element",
    "greater": "[a > b] is 1 where that holds, and 0 elsewhere",
    "equal": "[a = b] is 1 where they are equal, and 0 elsewhere",
    "sum": "Σ with an axis below it sums along that axis only",
    "inv": " is the inverse of the matrix x",
    "identity": " is the identity matrix",
    "eye": "eye(n, m, k) is an n×m matrix with 1 on diagonal k, and 0 elsewhere",
    "tri": "tri(n) is 1 on and below the diagonal, and 0 above; tri(n, m, k) is n×m, with diagonal k",
    "arange": "arange(n) is 0, 1, 2 and so on below n",
    "cumsum": "cumsum(x) is the running sum along the axis below it",
    "ones": " is an array of that shape, full of 1",
    "expand_dims": " is x with a new axis, along which it is repeated as the shapes require",
    "permute": " has the axes of x in that order",
    **{each.__name__: str(each.__doc__) for each in (place, sum_by_index, one_hot)},
}


class Line(NamedTuple):
    """left = right. With no left side it goes on from the line above, and with no right it is a remark."""

    left: Remark = ()
    right: Expr | None = None
    shapes: str = ""
    remark: Remark = ()
    number: int = 0


def circled(number: int) -> str:
    """① to ⑩, which is as far as common fonts go, and then (11)."""
    return chr(ord("①") + number - 1) if number <= 10 else f"({number})"


class Terms:
    """Names for the terms that repeat in wide formulas, and for numbers with many digits."""

    def __init__(self, derivation: Derivation) -> None:
        self._naming = derivation.naming
        self._naming.taken.update(name for op in derivation.rules for name in op.input_names)
        self._names: dict[Expr, Expr] = {}

    def shorten(self, lines: Iterable[Line], *formulas: Expr) -> list[Line]:
        """The lines with the names of terms, after the definitions of the new ones that `formulas` need."""
        uses: Counter[Expr] = Counter()
        terms = [term for formula in formulas for term in self._new_terms(formula, uses)]
        terms = [term for term in terms if (term.args and uses[term] > 1) or ex.has_many_digits(term)]
        is_wide = terms and any(width(Text().write(self._short(x))) > _WIDEST_PLAIN for x in formulas)
        definitions = []
        for term in terms:
            short = self._short(term)
            saved = (uses[term] - 1) * width(Text().write(short))
            if term.kind == "number" or (is_wide and saved >= _LEAST_SAVED):
                self._names[term] = Expr("name", (), term.shape, self._naming.new("t" if term.args else "c"))
                definitions.append(Line((self._names[term],), short, format_shape(term.shape)))
        return definitions + [line._replace(right=line.right and self._short(line.right)) for line in lines]

    def _short(self, formula: Expr) -> Expr:
        return ex.substitute(formula, self._names) if self._names else formula

    def _new_terms(self, term: Expr, uses: Counter[Expr]) -> Iterator[Expr]:
        """Inner terms first. What is inside a repeated term counts once."""
        uses[term] += 1
        if term.kind in _UNNAMED or (uses[term] == 1 and term not in self._names):
            for each in term.args:
                yield from self._new_terms(each, uses)
            if term.kind not in _UNNAMED:
                yield term


def sections(derivation: Derivation) -> dict[str, list[Line]]:
    terms, left_out = Terms(derivation), find_repeats(derivation) if derivation.fold else {}
    steps = [step for step in derivation.steps if step not in left_out]
    forward = {step: terms.shorten([forward_line(step)], step.formula) for step in steps if step.formula}
    found = {
        "Given": list(dict.fromkeys(_given_line(derivation, step) for step in steps if step.formula is None)),
        "Forward": [line for lines in forward.values() for line in lines],
        "Where": list(_definitions(derivation, terms)),
        "Backward": list(_backward_section(derivation, terms, left_out)),
        "Gradients": terms.shorten(result_lines(derivation, left_out)),
    }
    formulas = [line.right for lines in found.values() for line in lines if line.right]
    found["Notation"] = _notation(formulas)

    # A repeated block is one line, which must account for each of its names that is used elsewhere.
    lefts = [x for lines in found.values() for line in lines for x in line.left if isinstance(x, Expr)]
    used = {ex.name_in(part) for part in ex.parts(*formulas, *lefts)}
    used |= {x.name for step in left_out for x in step.sources if left_out.get(x) is not left_out[step]}
    for repeat in set(left_out.values()):
        forward[repeat.steps[-1]] = [Line(remark=repeat.described(used))]
    found["Forward"] = [line for step in derivation.steps for line in forward.get(step, ())]
    return {title: lines for title, lines in found.items() if lines}


def _backward_section(derivation: Derivation, terms: Terms, left_out: dict[Step, Repeat]) -> Iterator[Line]:
    output = derivation.output
    if not derivation.wrt:
        yield Line(remark=(output.symbol, " depends on no parameter, so there are no gradients"))
        return
    shape = output.node.shape
    remark = (f"the upstream gradient, from a later loss {derivation.loss_name}",) if shape else ()
    yield Line((output.gradient_symbol,), derivation.upstream, format_shape(shape), remark)
    for repeat, steps in groupby(derivation.backward, left_out.get):
        if repeat:
            yield Line(remark=(f"{repeat.name}: the same steps as for {repeat.original}",))
        for step in steps:
            if not repeat:
                yield from terms.shorten([Line((step.symbol,), step.formula, number=step.number)])
                yield from terms.shorten(backward_lines(step), *[path.term for path in step.paths_out])
                continue
            for end in step.completed:
                if any(left_out.get(path.start) is not repeat for path in end.paths_in):
                    yield from terms.shorten(_total_lines(end))


def _notation(formulas: list[Expr]) -> list[Line]:
    """Each meaning once. One that starts with a space follows an example, since its marks vary."""
    lines: dict[object, Line] = {}
    for part in (part for part in ex.parts(*formulas) if part.shape):
        if meaning := _meaning(part):
            example = ex.with_args(part, [Expr("slot", (), each.shape, "x") for each in part.args])
            remark = (example, meaning) if meaning.startswith(" ") else (meaning,)
            lines.setdefault((meaning, part.kind == "expand_dims" and repetition(part)), Line(remark=remark))
    return list(lines.values())


def _meaning(part: Expr) -> str:
    """What a reader is told of this part: its entry in _MEANINGS, or a helper's docstring."""
    if part.kind == "call" and inspect.isfunction(part.detail.owner):
        return " ".join((part.detail.owner.__doc__ or "").split())
    if part.kind == "multiply" and not all(each.shape for each in part.args):
        return ""
    return _MEANINGS.get(part.kind, "")


def forward_line(step: Step) -> Line:
    if isinstance(step.node, Constant) and not step.node.shape:
        value = float(step.node.value)
        shown = float(f"{value:.6g}") if step.node.name and value % 1 else value
        return Line((step.symbol,), ex.number(shown), "()", (step.kinds,))
    return Line((step.symbol,), step.formula, shape_check(step.formula or step.symbol), (step.kinds,))


def _given_line(derivation: Derivation, step: Step) -> Line:
    """W2 may be the short form of "layer2.W", which feeds and gradients go by."""
    line, name = forward_line(step), derivation.graph.names[step.node]
    is_short_form = step.node.name is not None and name != step.name
    return line._replace(remark=(*line.remark, f" {printable(name)}")) if is_short_form else line


def result_lines(derivation: Derivation, left_out: Mapping[Step, Repeat] = {}) -> list[Line]:
    """The gradients that were asked for, and what they assume."""
    lines = []
    for step in (step for step in derivation.wrt if step not in left_out):
        left, shape = (step.gradient_symbol,), format_shape(step.node.shape)
        if formula := step.closed_form or step.gradient:
            lines.append(Line(left, formula, shape_check(formula)))
        elif step.node.value_type is not int:
            lines.append(Line(left, ex.ZERO, shape, ("no gradient flows to it",)))
    for repeat in dict.fromkeys(left_out[step] for step in derivation.wrt if step in left_out):
        lines.append(Line(remark=(f"{repeat.name}: the same formulas as for {repeat.original}",)))
    return lines + [Line(remark=("as ", *each)) for each in derivation.assumptions]


def backward_lines(step: Step) -> Iterator[Line]:
    """Each of a step's rules, worked out; and the sum for each shared node whose last path is among them."""
    for path in step.paths_out:
        via: Remark = (" (via ", *path.via, ")") if len(path.end.paths_in) > 1 else ()
        yield Line((path.end.gradient_symbol, *via), path.term, shape_check(path.term), _missing(path))
        if step.number > 1:
            yield from (Line((), line, remark=remark) for line, remark in path.working)
    for end in step.completed:
        yield from _total_lines(end)


def _total_lines(step: Step) -> Iterator[Line]:
    """How a gradient comes from its paths, if there are several or they have a shortcut."""
    if len(step.paths_in) == 1 and not step.shortcuts:
        return
    last = without_ones([path.term for path in step.paths_in])
    if len(step.paths_in) > 1:
        reason = f"the sum of its {len(step.paths_in)} paths"
        yield Line((step.gradient_symbol,), last, format_shape(last.shape), (reason,))
    if step.shortcuts and step.gradient:
        reasons = [piece for path in step.shortcuts for piece in ("; ", *path.via)][1:]
        last = step.gradient
        yield Line((), last, remark=tuple(reasons))
        if step.gradient == step.shortcuts[0].rule:
            for last, remark in step.shortcuts[0].working:
                yield Line((), last, remark=remark)
    simplest = step.closed_form or step.gradient
    if simplest and (simplest.kind != last.kind or Counter(simplest.args) != Counter(last.args)):
        yield Line((), simplest)


def _missing(path: Path) -> Remark:
    calls = (part.detail for part in ex.parts(path.rule) if part.kind == "call")
    absent = [call.label for call in calls if not hasattr(call.owner, call.method)]
    return (f"there is no {absent[0]}, so this gradient can't be computed",) if absent else ()


def shape_check(formula: Expr) -> str:
    """Its shape, and how that comes about if a matrix product makes it: (d,) = (d, n) @ (n,)."""
    shape, stack = format_shape(formula.shape), [formula]
    while stack:
        part = stack.pop()
        if part.kind == "matmul" and part.shape == formula.shape and (part.shape or part is formula):
            return f"{shape} = {' @ '.join(format_shape(each.shape) for each in part.args)}"
        if part.kind in ("negative", "multiply", "divide"):  # a sum in brackets is not what makes it
            stack += reversed([each for each in part.args if each.kind != "add"])
        elif part.kind == "add":
            stack += reversed(part.args)
    return shape


def _definitions(derivation: Derivation, terms: Terms) -> Iterator[Line]:
    """Each function that the forward pass calls by name, once for each definition that it has."""
    found: dict[str, dict[str, tuple[Expr, Expr]]] = defaultdict(dict)
    for rules in (derivation.rules[op] for step in derivation.steps for op in step.ops):
        call, formula = rules.forward, rules.definition
        if formula and formula != call:
            found[Text().write(call)].setdefault(Text().write(formula), (call, formula))
    for definitions in found.values():
        for call, formula in definitions.values():
            x = call.args[0]
            remark = ("for ", x, f" of shape {format_shape(x.shape)}") if len(definitions) > 1 else ()
            yield from terms.shorten([Line((call,), formula, remark=remark)], formula)
