"""Finds the calls of a block that repeat an earlier call, so that it is derived only once."""

from collections import Counter, defaultdict
from collections.abc import Container
from dataclasses import dataclass

from ..common.blocks import BlockCall, numbered
from ..nodes import Parameter
from . import expressions as ex
from .derivation import Derivation
from .expressions import Expr
from .steps import Remark, Step

_FEWEST_STEPS = 4  # in a block that is worth a cross-reference


@dataclass(eq=False)
class Repeat:
    """A call of a block whose formulas are those of an earlier call, the `original`, with other names."""

    name: str
    original: str
    steps: list[Step]  # its equations, and the Parameters that only it uses
    counterparts: dict[str, str]  # the original's name for each of its names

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
