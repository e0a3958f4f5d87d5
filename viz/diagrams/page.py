"""The step-through page: one frame for each step of the two passes, beside a diagram that never changes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, FileSystemLoader

from tinygraph.formulas import (
    STYLE,
    Line,
    Step,
    as_html,
    backward_lines,
    circled,
    forward_line,
    kinds,
    parts,
    result_lines,
)
from tinygraph.shapes import format_shape
from tinygraph.shapes.sizes import evaluate_all

from .labels import Notation, markup
from .picture import GRADIENT, LOOKS, Picture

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
    lit: list[str]
    """The ids of the boxes and arrows that it is about, with the most important first."""
    faults: list[str]
    solved: Sequence[str] = ()
    """The ids of the boxes whose gradient it completes."""
    leaves: Sequence[str] = ()
    """The ids of the boxes that show a leaf whose gradient it completes, as a copy or a tab too."""


def step_through_page(picture: Picture, svg: str) -> str:
    frames, derivation = _Frames(picture), picture.derivation
    return _TEMPLATES.get_template("steps.html").render(
        name=derivation.output.name,
        svg=svg,
        forward=list(frames.forward()),
        backward=list(frames.backward()) if picture.with_gradients else [],
        typeset=lambda lines: as_html({"": lines}, derivation.names),
        math_style=STYLE,
        gradient_colour=GRADIENT,
        leaf_colours=[LOOKS[role].fillcolor for role in ("data", "parameter")],
    )


class _Frames:
    def __init__(self, picture: Picture) -> None:
        self._picture = picture
        self._derivation = picture.derivation
        self._numbers = picture.numbers
        self._notation = Notation(self._derivation.names)
        self._boxes: dict[Step, list[str]] = defaultdict(list)
        self._arrows_in: dict[Step, list[str]] = defaultdict(list)
        self._arrows_back: dict[Step, list[str]] = defaultdict(list)
        for box in picture.boxes.all:
            for step in (*box.steps, *box.tabs):
                self._boxes[step].append(box.id)
        for arrow in picture.boxes.arrows:
            for _, user in arrow.uses:
                self._arrows_in[user].append(f"f{arrow.id}")
            for path in arrow.paths:
                self._arrows_back[path.start].append(f"b{arrow.id}")

    def forward(self) -> Iterator[Frame]:
        leaves = [step for step in self._derivation.steps if step.formula is None]
        lines = [] if self._numbers else [forward_line(step) for step in leaves]
        entries = [self._value(step) for step in leaves if self._numbers or step.node.shape]
        boxes = [box.id for box in self._picture.boxes.all if not box.steps[0].formula]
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

    def backward(self) -> Iterator[Frame]:
        derivation, box_of = self._derivation, self._picture.boxes.box_of
        for step in derivation.backward:
            read = {part for path in step.paths_out for part in parts(path.rule)}
            values = [self._value(x) for x in dict.fromkeys([*step.sources, step]) if x.symbol in read]
            yield Frame(
                f"Backward {circled(step.number)}: {self._subject(step)}",
                [*map(self._gradient, step.completed), *self._shares(step)],
                [forward_line(step)._replace(shapes="", remark=()), *backward_lines(derivation, step)],
                [*values, self._gradient(step)],
                self._boxes[step] + self._arrows_back[step],
                self._faults([step, *step.completed], gradient=True),
                [box_of[each].id for each in (step, *step.completed) if each in box_of],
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
        name = markup(self._notation.name(step.name))
        return Entry(name, self._shape(step), self._picture.values(step), False)

    def _gradient(self, step: Step) -> Entry:
        name = markup(self._notation.write(self._derivation.gradient_symbol(step)))
        lines = self._numbers.gradient(step) if self._numbers else []
        return Entry(name, self._shape(step), lines, True)

    def _shares(self, step: Step) -> Iterator[Entry]:
        """What it sends back to each shared node."""
        if not self._numbers:
            return
        for path in step.paths_out:
            name = self._notation.write(self._derivation.gradient_symbol(path.end), " (via ", *path.via, ")")
            yield Entry(markup(name), self._shape(path.end), self._numbers.along(path), True)

    def _shape(self, step: Step) -> str:
        shape = step.node.shape
        return format_shape(evaluate_all(shape, self._numbers.sizes) if self._numbers else shape)
