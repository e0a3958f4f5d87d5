"""What each box and arrow of a diagram says."""

import re
from collections import Counter
from typing import NamedTuple

from tinygraph import Constant, Parameter
from tinygraph.common.blocks import BlockCall, number_blocks
from tinygraph.formulas import Derivation, Expr, Step, circled, gradient_line, kinds, parts, substitute
from tinygraph.shapes import format_shape

from .boxes import Arrow, Box, Boxes
from .labels import Notation, Row, length, wrapped
from .summaries import LARGEST_IN_FULL, Numbers, describe

INK, GREY, GRADIENT, FAULT = "#1a1a1a", "#4d4d4d", "#993800", "#b00020"
_LONGEST_CLOSED_FORM = 32  # characters; past that, a gradient is shown in terms of the next one
_LONGEST_RESULT = 56  # characters on a line of a leaf's gradient
_LONGEST_HEADLINE = 30  # parts
_LARGEST_ON_PAPER = (16, 10)  # the rows and columns of an array that a worksheet has in full


class Look(NamedTuple):
    """Outlines and lightness differ as well as hue, so that the roles survive greyscale."""

    fillcolor: str
    color: str
    style: str
    penwidth: str = "1.2"
    peripheries: str = "1"


LOOKS = {
    "data": Look("#e6e6e6", "#777777", "filled"),
    "parameter": Look("#bcd9f7", "#0b5394", "filled,rounded", "2.4"),
    "op": Look("#ffffff", "#333333", "filled,rounded"),
    "block": Look("#e3f4e1", "#2b6a2b", "filled", "2.4"),
    "loss": Look("#fff0b8", "#7a5c00", "filled,rounded", peripheries="2"),
}


class Style(NamedTuple):
    """`draw`'s options, and how many characters fit on a line of a box."""

    backward: bool
    blank: bool
    opened: set[BlockCall]
    detail: bool = True
    longest: int = 44


class Picture:
    def __init__(self, derivation: Derivation, numbers: Numbers | None, style: Style) -> None:
        self.derivation, self.numbers, self.style = derivation, numbers, style
        self.with_gradients = style.backward and bool(derivation.wrt)
        self.with_answers = self.with_gradients and not style.blank
        self.faults = numbers.first_faults(self.with_answers) if numbers else {}
        self.boxes = Boxes(derivation, style.opened, style.detail)
        self._notation = Notation(derivation.names)
        self._write = self._notation.write
        self._g = next(g for g in ("g", "δ", "grad", "") if g not in derivation.names | derivation.sizes)
        self._block_numbers = number_blocks(node.made_in for node in derivation.graph.order)
        shown = [step for box in self.boxes.all for step in (*self.boxes.results(box), *box.tabs)]
        self._hidden = derivation.names - {step.name for step in shown}
        self._counts = Counter(kinds(box.steps[0]) for box in self.boxes.all if not box.closed)
        self.box_rows = {box: self._box_rows(box) for box in self.boxes.all}
        self.arrow_rows = {arrow: self._arrow_rows(arrow) for arrow in self.boxes.arrows}

    def role(self, box: Box) -> str:
        return "block" if box.closed else self._role(box.steps[0])

    def roles(self) -> list[str]:
        found = {role for box in self.boxes.all for role in (self.role(box), *map(self._role, box.tabs))}
        return [role for role in LOOKS if role in found]

    def block_title(self, block: BlockCall) -> str:
        return self._notation.words(f"{block.function_name} {self._block_numbers[block]}".strip())

    def faulty_steps(self, box: Box) -> list[Step]:
        return [step for step in (*box.tabs, *box.steps) if step in self.faults and not box.is_repeat]

    def values(self, step: Step) -> list[str]:
        largest = _LARGEST_ON_PAPER if self.style.blank else LARGEST_IN_FULL
        if self.numbers:
            return describe(self.numbers.value(step), largest)
        return describe(step.node.value, largest) if isinstance(step.node, Constant) else []

    def _role(self, step: Step) -> str:
        if step.formula:
            return "loss" if step is self.derivation.output else "op"
        return "parameter" if isinstance(step.node, Parameter) else "data"

    def _box_rows(self, box: Box) -> list[Row]:
        rows = [Row(self.block_title(box.closed), 16, INK, bold=True)] if box.closed else []
        for step in self.boxes.results(box):
            if box.closed:
                name = self._notation.name(step.name)
                shape = format_shape(step.node.shape)
                is_long = length(name + shape) >= self.style.longest
                lines = [name, shape] if is_long else [f"{name} {shape}"]
                rows += [Row(line, 14, INK) for line in lines]
            else:
                rows += self._heading(step)
            if not box.is_repeat:
                rows += self._number_rows(self.values(step), INK) + self._gradient_rows(step)
        for role in ("data", "parameter"):
            if names := ", ".join(self._tab(leaf, box) for leaf in box.tabs if self._role(leaf) == role):
                lines = wrapped(names, self.style.longest)
                rows += [Row(line, 14, INK, fill=LOOKS[role].fillcolor) for line in lines]
        for step in self.faulty_steps(box):
            whose = f"{self._notation.name(step.name)}: " if box.closed or step in box.tabs else ""
            rows.append(Row(f"⚠ {whose}{self.faults[step].what}", 13, FAULT, bold=True))
        return rows

    def _number_rows(self, lines: list[str], colour: str) -> list[Row]:
        """A range and a mean may take two lines. A row of an array stays whole."""
        rows = []
        for line in lines:
            pieces = [line] if "[" in line else wrapped(line, self.style.longest)
            rows += [Row(piece, 16 if self.style.blank else 12, colour) for piece in pieces]
        return rows

    def _tab(self, leaf: Step, box: Box) -> str:
        """On its own block, a leaf needs no number."""
        is_own = leaf.node.made_in[-1:] == (box.closed,)
        return self._notation.name((is_own and leaf.node.name) or leaf.name)

    def _heading(self, step: Step) -> list[Row]:
        """Its name, formula, shape and ops. An overview has the ops only where the formula is too long."""
        # Narrow boxes save room only where there are many of a kind.
        longest = max(self.style.longest, 0 if self._counts[kinds(step)] > 3 else 22)
        shape = format_shape(step.node.shape)
        formula = []
        if step.formula:
            equation = f"{self._notation.name(step.name)} = {self._write(step.formula)}"
            formula = self._fitted(equation, longest)
        name = map(self._notation.name, step.name.split("\n"))
        title = formula or [part for line in name for part in wrapped(line, longest)]
        if self.style.detail:
            notes = wrapped(f"{shape}   {kinds(step)}", longest * 3 // 2)
        else:
            notes = [*(wrapped(kinds(step), longest) if step.formula and not formula else []), shape]
        size = 12 if self.style.detail else 14
        return [Row(line, 16, INK, bold=True) for line in title] + [Row(line, size, GREY) for line in notes]

    def _fitted(self, text: str, longest: int) -> list[str]:
        """Its lines, or none if there would be too many. A worksheet needs them all."""
        if self.style.blank:
            return wrapped(text, longest)
        lines = wrapped(text, longest) if len(text) < 300 else []
        is_too_wide = not self.style.detail and any(length(line) > longest for line in lines)
        return [] if len(lines) > 3 or is_too_wide else lines

    def _gradient_rows(self, step: Step) -> list[Row]:
        if not (self.with_gradients and step.gradient):
            return []
        symbol = self._write(self.derivation.gradient_symbol(step))
        if self.style.blank and step is not self.derivation.output:
            blanks = [Row(line, 24, GRADIENT) for line in self._blanks(step)]
            return [Row(f"{symbol} =", 16, GRADIENT), *blanks, Row("", 8, GRADIENT)]
        numbers = self.numbers.gradient(step) if self.numbers and step.paths_in and self.with_answers else []
        is_upstream = step is self.derivation.output and bool(step.node.shape)
        formula = self._gradient_formula(step, step.gradient) if self.style.detail or is_upstream else ""
        longest = self.style.longest if step.formula else _LONGEST_RESULT
        lines = self._fitted(f"{symbol} = {formula}", longest) if formula else []
        if self.style.detail and not lines and len(step.paths_in) > 1:
            lines = [f"{symbol}: the sum of its {len(step.paths_in)} paths"]
        if (numbers or self.style.detail) and not lines:
            lines = [symbol]
        return [Row(line, 15, GRADIENT) for line in lines] + self._number_rows(numbers, GRADIENT)

    def _blanks(self, step: Step) -> list[str]:
        """A space for each number that its value shows, or else a line for a formula."""
        values = self.values(step)
        if not (values and values[0].startswith("[")):
            return ["_" * 16]
        return [re.sub(r"[^ \[\]]+", "_____", row) for row in values]

    def _gradient_formula(self, step: Step, gradient: Expr) -> str:
        text = self._written(gradient)
        if step.closed_form and (closed := self._written(step.closed_form)):
            return closed if not text or len(closed) <= max(_LONGEST_CLOSED_FORM, len(text)) else text
        return text

    def _written(self, formula: Expr) -> str:
        """Its text, unless it speaks of what is inside a closed block."""
        names = (
            x.detail if x.kind == "name" else x.detail[1]
            for x in parts(formula)
            if x.kind in ("name", "gradient")
        )
        return self._write(formula) if self._hidden.isdisjoint(names) else ""

    def _arrow_rows(self, arrow: Arrow) -> list[Row]:
        """The local rule, and the number that it sends back to a shared node."""
        if not (self.with_gradients and self.style.detail and arrow.paths) or arrow.end.closed:
            return []
        (path,) = arrow.paths
        number, rule = circled(path.start.number), path.rule
        if self.style.blank:
            return [Row(f" {number} ", 14, GRADIENT)]
        if self._g:
            arriving = self.derivation.gradient_symbol(path.start)
            rule = substitute(rule, {arriving: Expr("name", (), arriving.shape, self._g)})
        lines = self._fitted(f"{number} {self._write(rule)}", self.style.longest)
        lines = lines or [f"{number} the rule of {kinds(path.start)}"]
        amounts = self.numbers.along(path) if self.numbers else []
        return [Row(f" {line} ", 14, GRADIENT) for line in lines] + [Row(x, 12, GRADIENT) for x in amounts]

    def headline(self) -> list[str]:
        """The last weights' gradient with its shapes, and the sizes."""
        pieces = []
        for step in reversed(self.derivation.wrt if self.with_answers else []):
            line = gradient_line(self.derivation, step)
            is_short = "@" in line.shapes and line.right and line.right.length <= _LONGEST_HEADLINE
            if is_short and line.right and (formula := self._gradient_formula(step, line.right)):
                pieces = [f"{self._write(*line.left)} = {formula}", line.shapes]
                break
        if self.numbers and self.numbers.sizes:
            pieces.append(", ".join(f"{name} = {count}" for name, count in self.numbers.sizes.items()))
        return pieces

    def notes(self) -> list[str]:
        """What the key says beside the colours."""
        notes = ["dashed: the backward pass"] if self.with_gradients else []
        if self.with_answers and self.style.detail and self._g:
            notes.append(f"{self._g}: the gradient that arrives")
        if self.with_answers and (self.style.detail or self.headline()):
            notes += [self._write(*each) for each in self.derivation.assumptions]
        rows = [row for each in (*self.box_rows.values(), *self.arrow_rows.values()) for row in each]
        marks = {"⊙": "element by element", "𝟙": "all ones"}
        shown = "".join(row.text for row in rows)
        return notes + [f"{mark}: {text}" for mark, text in marks.items() if mark in shown]
