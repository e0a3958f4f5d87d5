"""The step-through page: one frame for each step of the two passes, beside a diagram that never changes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jinja2 import Environment, PackageLoader

from tinygraph.formulas import Path, Step
from tinygraph.formulas.explanation import STYLE, as_html
from tinygraph.formulas.expressions import parts
from tinygraph.formulas.lines import Line, backward_lines, circled, forward_line, result_lines
from tinygraph.shapes import evaluate_all, format_shape

from .labels import GRADIENT, markup
from .picture import LOOKS, Picture

_TEMPLATES = Environment(loader=PackageLoader("tinygraph.viz.diagrams"), autoescape=True)


class Entry(NamedTuple):
    """A row of a frame's table of numbers."""

    name_html: str
    shape: str
    lines: list[str]
    is_gradient: bool


class Frame(NamedTuple):
    title: str
    results: list[Entry]
    lines: list[Line]
    operands: list[Entry]
    lit: list[str]  # the ids of the boxes and arrows that it is about, with the most important first
    faults: list[str]
    solved: Sequence[str] = ()  # the ids of the boxes whose gradient it completes
    leaves: Sequence[str] = ()  # and of those that show a leaf whose gradient it completes, even as a tab


class Page:
    def __init__(self, picture: Picture) -> None:
        self._picture, self._derivation, self._numbers = picture, picture.derivation, picture.numbers
        self._showing: dict[Step, list[str]] = defaultdict(list)
        for box in picture.boxes:
            for step in (*box.steps, *box.tabs):
                self._showing[step].append(box.id)

    def html(self, svg: str) -> str:
        return _TEMPLATES.get_template("steps.html").render(
            name=self._derivation.output.name,
            svg=svg,
            forward=list(self._forward()),
            backward=list(self._backward()) if self._picture.with_gradients else [],
            typeset=lambda lines: as_html({"": lines}, self._derivation.names),
            math_style=STYLE,
            gradient_colour=GRADIENT,
            leaf_colours=[LOOKS[role]["fillcolor"] for role in ("data", "parameter")],
        )

    def _forward(self) -> Iterator[Frame]:
        leaves = [step for step in self._derivation.steps if step.formula is None]
        lines = [] if self._derivation.trace else [forward_line(step) for step in leaves]
        entries = [self._value(step) for step in leaves if self._derivation.trace or step.node.shape]
        boxes = [box.id for box in self._picture.boxes if not box.steps[0].formula]
        yield Frame("Given", [], lines, entries, boxes, self._faults(leaves))
        for step in (step for step in self._derivation.steps if step.formula):
            arrows = [f"f{arrow.id}" for arrow in self._picture.arrows if step in arrow.users]
            yield Frame(
                f"Forward: {self._subject(step)}",
                [self._value(step)],
                [forward_line(step)._replace(remark=())],
                [self._value(source) for source in dict.fromkeys(step.sources)],
                self._showing[step] + arrows,
                self._faults([step]),
            )

    def _backward(self) -> Iterator[Frame]:
        derivation = self._derivation
        for step in derivation.backward:
            read = {part for path in step.paths_out for part in parts(path.rule)}
            values = [self._value(x) for x in dict.fromkeys([*step.sources, step]) if x.symbol in read]
            arrows = [f"b{x.id}" for x in self._picture.arrows if step in x.users and x.paths]
            shares = [self._gradient(path.end, path) for path in step.paths_out]
            yield Frame(
                f"Backward {circled(step.number)}: {self._subject(step)}",
                [*map(self._gradient, step.completed), *shares],
                [forward_line(step)._replace(shapes="", remark=()), *backward_lines(step)],
                [*values, self._gradient(step)],
                self._showing[step] + arrows,
                self._faults([step, *step.completed], gradient=True),
                self._boxes([step, *step.completed]),
                self._boxes([each for each in step.completed if not each.formula]),
            )
        boxes = self._boxes(derivation.wrt)
        results = [self._gradient(step) for step in derivation.wrt]
        yield Frame("Gradients", results, result_lines(derivation), [], boxes, [], boxes)

    def _boxes(self, steps: list[Step]) -> list[str]:
        return list(dict.fromkeys(box for step in steps for box in self._showing[step]))

    def _subject(self, step: Step) -> str:
        return ", in ".join([step.kinds, *map(self._picture.block_title, reversed(step.node.made_in))])

    def _faults(self, steps: list[Step], gradient: bool = False) -> list[str]:
        found = {step.name: self._picture.faults[step] for step in steps if step in self._picture.faults}
        return [f"{name}: {fault.what}" for name, fault in found.items() if fault.is_in_gradient == gradient]

    def _value(self, step: Step) -> Entry:
        name = self._picture.notation.name(step.name)
        return Entry(markup(name), self._shape(step), self._numbers.value(step), False)

    def _gradient(self, step: Step, path: Path | None = None) -> Entry:
        """The whole of it, or the share that comes along one path."""
        via = (" (via ", *path.via, ")") if path else ()
        name = self._picture.notation.write(step.gradient_symbol, *via)
        lines = self._numbers.along(path) if path else self._numbers.gradient(step)
        return Entry(markup(name), self._shape(step), lines, True)

    def _shape(self, step: Step) -> str:
        sizes = self._numbers.sizes
        return format_shape(evaluate_all(step.node.shape, sizes) if sizes else step.node.shape)
