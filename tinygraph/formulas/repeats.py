"""What a derivation would say twice: a term within a step's rules, and a block that is called again."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass

from ..common.blocks import BlockCall, numbered
from ..nodes import Parameter
from . import expressions as ex
from .derivation import Derivation
from .expressions import Expr
from .notation import Text, width
from .paper import has_many_digits
from .steps import Remark, Step

_WIDEST_PLAIN = 56  # columns. Formulas up to this wide are left as they are
_LEAST_SAVED = 15  # columns that the repeats of a term must take, for it to be worth a name
_UNNAMED = ("expand_dims", "transpose", "negative")  # what is inside gets the name
_FEWEST_STEPS = 4  # in a block that is worth a cross-reference


class Terms:
    """Names for the terms that repeat in wide formulas, and for numbers with many digits."""

    def __init__(self, derivation: Derivation) -> None:
        self._naming = derivation.naming
        self._naming.taken.update(name for op in derivation.rules for name in op.input_names)
        self._names: dict[Expr, Expr] = {}

    def shortened(self, formula: Expr) -> Expr:
        return ex.substitute(formula, self._names) if self._names else formula

    def define(self, formulas: Sequence[Expr]) -> list[tuple[Expr, Expr]]:
        """New names for these formulas, each with what it stands for, in the order of their use."""
        uses: Counter[Expr] = Counter()
        terms = [term for formula in formulas for term in self._new_terms(formula, uses)]
        terms = [term for term in terms if (term.args and uses[term] > 1) or has_many_digits(term)]
        if not terms:
            return []
        is_wide = any(width(Text().write(self.shortened(x))) > _WIDEST_PLAIN for x in formulas)
        definitions = []
        for term in terms:
            short = self.shortened(term)
            saved = (uses[term] - 1) * width(Text().write(short))
            if term.kind == "number" or (is_wide and saved >= _LEAST_SAVED):
                self._names[term] = Expr("name", (), term.shape, self._naming.new("t" if term.args else "c"))
                definitions.append((self._names[term], short))
        return definitions

    def _new_terms(self, term: Expr, uses: Counter[Expr]) -> Iterator[Expr]:
        """Inner terms first. What is inside a repeated term counts once."""
        uses[term] += 1
        if term.kind in _UNNAMED or (uses[term] == 1 and term not in self._names):
            for each in term.args:
                yield from self._new_terms(each, uses)
            if term.kind not in _UNNAMED:
                yield term


@dataclass(eq=False)
class Repeat:
    """A call of a block whose formulas are those of an earlier call, the `original`, with other names."""

    name: str
    original: str
    steps: list[Step]
    """Its equations, and the Parameters that only it uses."""
    counterparts: dict[str, str]
    """The original's name for each of its names."""

    def described(self, used: Container[str | None]) -> Remark:
        """Such as "layer2: as layer1, with X2 for X1". It lists the names that are `used` elsewhere."""
        pieces: list[str | Expr] = []
        for own, its in self.counterparts.items():
            if own != its and own in used:
                pieces += [", ", Expr("name", detail=own), " for ", Expr("name", detail=its)]
        if not self.steps[0].formula:
            pieces += [" and ", "its own parameters"]
        return (f"{self.name}: as {self.original}", *([", with ", *pieces[1:]] if pieces else []))


def find_repeats(derivation: Derivation) -> dict[Step, Repeat]:
    """The steps that need not be shown, each with the call that it is in."""
    numbers = derivation.naming.block_numbers
    calls: dict[tuple[BlockCall, ...], list[Step]] = defaultdict(list)
    uses = Counter(source for step in derivation.steps for source in step.sources)
    for step in (step for step in derivation.steps if step.formula):
        for depth in range(len(step.node.made_in)):
            calls[step.node.made_in[: depth + 1]].append(step)
    originals: dict[object, tuple[str, list[str]]] = {}
    left_out: dict[Step, Repeat] = {}
    for path, steps in sorted(calls.items(), key=lambda item: len(item[0])):
        if len(steps) < _FEWEST_STEPS or all(step in left_out for step in steps):
            continue
        name = ".".join(numbered(call.function_name, numbers[call]) for call in path)
        pattern, names = _pattern(steps)
        original, its_names = originals.setdefault((path[-1].function_name, pattern), (name, names))
        if original != name:
            inside = Counter(source for step in steps for source in step.sources)
            own = [x for x in inside if isinstance(x.node, Parameter) and inside[x] == uses[x]]
            repeat = Repeat(name, original, own + steps, dict(zip(names, its_names, strict=True)))
            left_out |= dict.fromkeys(repeat.steps, repeat)
    return left_out


def _pattern(steps: list[Step]) -> tuple[tuple[object, ...], list[str]]:
    """Their forward and backward formulas with each name as a number, and those names in order."""
    numbers: dict[str, int] = {}
    pattern = []
    for step in steps:
        rules = [each for path in step.paths_out for each in (path.end.symbol, path.rule)]
        for part in ex.parts(step.symbol, step.formula or step.symbol, *rules):
            name = ex.name_in(part)
            detail = numbers.setdefault(name, len(numbers)) if name else part.detail
            pattern.append((part.kind, len(part.args), part.shape, detail))
    return tuple(pattern), list(numbers)
