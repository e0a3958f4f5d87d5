"""The step-through page: one frame for each step of the two passes, beside a diagram that never changes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, FileSystemLoader

from tinygraph import formulas
from tinygraph.formulas import Line, Step, backward_lines, circled, forward_line, kinds, parts, result_lines
from tinygraph.shapes import format_shape
from tinygraph.shapes.sizes import evaluate_all

from .labels import GRADIENT, markup
from .picture import LOOKS, Picture

_TEMPLATES = Environment(loader=FileSystemLoader(Path(__file__).parent / "templates"), autoescape=True)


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
        self._own_box = {step: box.id for box in picture.boxes if not box.is_repeat for step in box.steps}
        self._boxes: dict[Step, list[str]] = defaultdict(list)
        self._arrows_in: dict[Step, list[str]] = defaultdict(list)
        self._arrows_back: dict[Step, list[str]] = defaultdict(list)
        for box in picture.boxes:
            for step in (*box.steps, *box.tabs):
                self._boxes[step].append(box.id)
        for arrow in picture.arrows:
            for user in arrow.users:
                self._arrows_in[user].append(f"f{arrow.id}")
            for path in arrow.paths:
                self._arrows_back[path.start].append(f"b{arrow.id}")

    def html(self, svg: str) -> str:
        return _TEMPLATES.get_template("steps.html").render(
            name=self._derivation.output.name,
            svg=svg,
            forward=list(self._forward()),
            backward=list(self._backward()) if self._picture.with_gradients else [],
            typeset=lambda lines: formulas.as_html({"": lines}, self._derivation.names),
            math_style=formulas.STYLE,
            gradient_colour=GRADIENT,
            leaf_colours=[LOOKS[role]["fillcolor"] for role in ("data", "parameter")],
        )

    def _forward(self) -> Iterator[Frame]:
        leaves = [step for step in self._derivation.steps if step.formula is None]
        lines = [] if self._numbers.is_traced else [forward_line(step) for step in leaves]
        entries = [self._value(step) for step in leaves if self._numbers.is_traced or step.node.shape]
        boxes = [box.id for box in self._picture.boxes if not box.steps[0].formula]
        yield Frame("Given", [], lines, entries, boxes, self._faults(leaves))
        for step in (step for step in self._derivation.steps if step.formula):
            yield Frame(
                f"Forward: {self._subject(step)}",
                [self._value(step)],
                [forward_line(step)._replace(remark=())],
                [self._value(source) for source in dict.fromkeys(step.sources)],
                self._boxes[step] + self._arrows_in[step],
                self._faults([step]),
            )

    def _backward(self) -> Iterator[Frame]:
        derivation = self._derivation
        for step in derivation.backward:
            read = {part for path in step.paths_out for part in parts(path.rule)}
            values = [self._value(x) for x in dict.fromkeys([*step.sources, step]) if x.symbol in read]
            shares = [self._gradient(path.end, path) for path in step.paths_out]
            yield Frame(
                f"Backward {circled(step.number)}: {self._subject(step)}",
                [*map(self._gradient, step.completed), *shares],
                [forward_line(step)._replace(shapes="", remark=()), *backward_lines(derivation, step)],
                [*values, self._gradient(step)],
                self._boxes[step] + self._arrows_back[step],
                self._faults([step, *step.completed], gradient=True),
                [self._own_box[each] for each in (step, *step.completed) if each in self._own_box],
                [box for each in step.completed if not each.formula for box in self._boxes[each]],
            )
        boxes = list(dict.fromkeys(box for step in derivation.wrt for box in self._boxes[step]))
        results = [self._gradient(step) for step in derivation.wrt]
        yield Frame("Gradients", results, result_lines(derivation), [], boxes, [], boxes)

    def _subject(self, step: Step) -> str:
        return ", in ".join([kinds(step), *map(self._picture.block_title, reversed(step.node.made_in))])

    def _faults(self, steps: list[Step], gradient: bool = False) -> list[str]:
        found = {step.name: self._picture.faults[step] for step in steps if step in self._picture.faults}
        return [f"{name}: {fault.what}" for name, fault in found.items() if fault.is_in_gradient == gradient]

    def _value(self, step: Step) -> Entry:
        name = self._picture.notation.name(step.name)
        return Entry(markup(name), self._shape(step), self._numbers.value(step), False)

    def _gradient(self, step: Step, path: formulas.Path | None = None) -> Entry:
        """The whole of it, or the share that comes along one path."""
        via = (" (via ", *path.via, ")") if path else ()
        name = self._picture.notation.write(self._derivation.gradient_symbol(step), *via)
        lines = self._numbers.along(path) if path else self._numbers.gradient(step)
        return Entry(markup(name), self._shape(step), lines, True)

    def _shape(self, step: Step) -> str:
        sizes = self._numbers.sizes
        return format_shape(evaluate_all(step.node.shape, sizes) if sizes else step.node.shape)
