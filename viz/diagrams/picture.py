"""What each box and arrow of a diagram says."""

import re
from collections import Counter
from collections.abc import Iterator

from tinygraph import Parameter
from tinygraph.common.blocks import BlockCall
from tinygraph.formulas import Step
from tinygraph.formulas.expressions import Expr, parts, substitute
from tinygraph.formulas.lines import circled, shape_check
from tinygraph.formulas.notation import width
from tinygraph.shapes import format_shape

from .boxes import Arrow, Box, Network
from .labels import FAULT, GRADIENT, GREY, INK, Notation, Text, wrapped
from .summaries import Numbers

IN_DETAIL = 44  # characters on a line of a box. An overview has fewer
_LONGEST_CLOSED_FORM = 32  # characters; past that, a gradient is shown in terms of the next one
_LONGEST_RESULT = 56  # characters on a line of a leaf's gradient
_LONGEST_HEADLINE = 30  # parts

# Graphviz's attributes for each role. Outlines and lightness differ as well as hue, to survive greyscale.
LOOKS = {
    "data": {"fillcolor": "#e6e6e6", "color": "#777777", "style": "filled"},
    "parameter": {"fillcolor": "#bcd9f7", "color": "#0b5394", "style": "filled,rounded", "penwidth": "2.4"},
    "op": {"fillcolor": "#ffffff", "color": "#333333", "style": "filled,rounded"},
    "block": {"fillcolor": "#e3f4e1", "color": "#2b6a2b", "style": "filled", "penwidth": "2.4"},
    "loss": {"fillcolor": "#fff0b8", "color": "#7a5c00", "style": "filled,rounded", "peripheries": "2"},
}


class Picture(Network):
    """A network with a label for each box and arrow, in lines of up to `longest` characters."""

    def __init__(self, numbers: Numbers, opened: set[BlockCall], backward: bool, longest: int) -> None:
        derivation = numbers.derivation
        super().__init__(derivation, opened, detail=longest == IN_DETAIL)
        self.derivation, self.numbers, self.longest = derivation, numbers, longest
        self.blank = numbers.for_worksheet
        self.with_gradients = backward and derivation.output.gradient is not None
        self.with_answers = self.with_gradients and not self.blank
        in_values = {step: fault for step, fault in numbers.faults.items() if not fault.is_in_gradient}
        self.faults = numbers.faults if self.with_answers else in_values
        self.notation = Notation(derivation.names)
        self._hidden = {x for step in self.inner for x in (step.symbol, step.gradient_symbol)}
        self._counts = Counter(box.steps[0].kinds for box in self.boxes if not box.closed)
        self.box_labels = {box: list(self._box_label(box)) for box in self.boxes}
        self.arrow_labels = {arrow: self._arrow_label(arrow) for arrow in self.arrows}

    def role(self, step: Step, closed: BlockCall | None = None) -> str:
        if closed:
            return "block"
        if step.formula:
            return "loss" if step is self.derivation.output else "op"
        return "parameter" if isinstance(step.node, Parameter) else "data"

    def block_title(self, block: BlockCall) -> str:
        number = self.derivation.naming.block_numbers[block]
        return self.notation.words(f"{block.function_name} {number}".strip())

    def faulty_steps(self, box: Box) -> list[Step]:
        return [step for step in (*box.tabs, *box.steps) if step in self.faults and not box.is_repeat]

    def _box_label(self, box: Box) -> Iterator[Text]:
        if box.closed:
            yield Text([self.block_title(box.closed)], 16, bold=True)
        for step in (step for step in box.steps if step not in self.inner):
            name, shape = self.notation.name(step.name), format_shape(step.node.shape)
            if box.closed:
                is_long = width(name + shape) >= self.longest
                yield Text([name, shape] if is_long else [f"{name} {shape}"], 14)
            else:
                yield from self._heading(step, name, shape)
            if not box.is_repeat:
                yield self._array(self.numbers.value(step), INK)
                yield from self._gradient(step)
        for role in ("data", "parameter"):
            if names := ", ".join(self.notation.name(x.name) for x in box.tabs if self.role(x) == role):
                fill = f' bgcolor="{LOOKS[role]["fillcolor"]}"'
                yield Text(wrapped(names, self.longest), 14, attributes=fill)
        for step in self.faulty_steps(box):
            whose = f"{self.notation.name(step.name)}: " if box.closed or step in box.tabs else ""
            yield Text([f"⚠ {whose}{self.faults[step].what}"], 13, FAULT, bold=True)

    def _array(self, lines: list[str], colour: str) -> Text:
        """A range and a mean may take two lines. A row of an array stays whole."""
        is_in_full = "[" in "".join(lines)
        pieces = lines if is_in_full else [piece for line in lines for piece in wrapped(line, self.longest)]
        return Text(pieces, 16 if self.blank else 12, colour)

    def _heading(self, step: Step, name: str, shape: str) -> Iterator[Text]:
        """Its name, formula, shape and ops. An overview has the ops only where the formula is too long."""
        # Narrow boxes save room only where there are many of a kind.
        longest = max(self.longest, 0 if self._counts[step.kinds] > 3 else 22)
        formula = step.formula and self._fitted(f"{name} = {self.notation.write(step.formula)}", longest)
        lines = map(self.notation.name, step.name.split("\n"))
        yield Text(formula or [part for line in lines for part in wrapped(line, longest)], 16, bold=True)
        if self.detail:
            yield Text(wrapped(f"{shape}   {step.kinds}", longest * 3 // 2), 12, GREY)
        else:
            ops = wrapped(step.kinds, longest) if step.formula and not formula else []
            yield Text([*ops, shape], 14, GREY)

    def _fitted(self, text: str, longest: int) -> list[str]:
        """Its lines, or none if there would be too many. A worksheet needs them all."""
        lines = wrapped(text, longest) if len(text) < 300 or self.blank else []
        is_too_wide = not self.detail and any(width(line) > longest for line in lines)
        return [] if (len(lines) > 3 and not self.blank) or is_too_wide else lines

    def _gradient(self, step: Step) -> list[Text]:
        if not (self.with_gradients and step.gradient):
            return []
        symbol = self.notation.write(step.gradient_symbol)
        is_output = step is self.derivation.output
        if self.blank and not is_output:  # a space for each number that it shows, or a line for a formula
            rows = [re.sub(r"[^ \[\]]+", "_____", row) for row in self.numbers.value(step)]
            blanks = rows if "[" in "".join(rows) else ["_" * 16]
            return [Text([f"{symbol} ="], 16, GRADIENT), Text(blanks, 24, GRADIENT), Text([""], 8)]
        numbers = [] if is_output else self.numbers.gradient(step)
        is_upstream = is_output and bool(step.node.shape)
        formula = self._gradient_formula(step) if self.detail or is_upstream else ""
        longest = self.longest if step.formula else _LONGEST_RESULT
        lines = self._fitted(f"{symbol} = {formula}", longest) if formula else []
        if not lines and (numbers or self.detail):
            is_sum = self.detail and len(step.paths_in) > 1
            lines = [f"{symbol}: the sum of its {len(step.paths_in)} paths" if is_sum else symbol]
        return [Text(lines, 15, GRADIENT), self._array(numbers, GRADIENT)]

    def _gradient_formula(self, step: Step) -> str:
        """The closed form unless it is long, but nothing that speaks of what is inside a closed block."""
        forms = [x for x in (step.closed_form, step.gradient) if x and self._hidden.isdisjoint(parts(x))]
        texts = map(self.notation.write, forms)
        return min(texts, key=lambda text: max(len(text), _LONGEST_CLOSED_FORM), default="")

    def _arrow_label(self, arrow: Arrow) -> list[Text]:
        """The local rule, and the number that it sends back to a shared node."""
        if not (self.with_gradients and self.detail and arrow.paths) or arrow.end.closed:
            return []
        (path,) = arrow.paths
        number, arriving = circled(path.start.number), path.start.gradient_symbol
        if self.blank:
            return [Text([f" {number} "], 14, GRADIENT)]
        rule = substitute(path.rule, {arriving: Expr("name", (), arriving.shape, self.derivation.arriving)})
        lines = self._fitted(f"{number} {self.notation.write(rule)}", self.longest)
        padded = [f" {line} " for line in lines or [f"{number} the rule of {path.start.kinds}"]]
        return [Text(padded, 14, GRADIENT), Text(self.numbers.along(path), 12, GRADIENT)]

    def headline(self) -> list[str]:
        """The last weights' gradient with its shapes, and the sizes."""
        sizes = ", ".join(f"{name} = {count}" for name, count in self.numbers.sizes.items())
        last = [sizes] if sizes else []
        for step in reversed(self.derivation.wrt if self.with_answers else []):
            gradient = step.closed_form or step.gradient
            shapes = shape_check(gradient) if gradient and gradient.length <= _LONGEST_HEADLINE else ""
            if "@" in shapes and (formula := self._gradient_formula(step)):
                return [f"{self.notation.write(step.gradient_symbol)} = {formula}", shapes, *last]
        return last

    def notes(self) -> list[str]:
        """What the key says beside the colours."""
        notes = ["dashed: the backward pass"] if self.with_gradients else []
        if self.with_answers and self.detail:
            notes.append(f"{self.derivation.arriving}: the gradient that arrives")
        if self.with_answers and (self.detail or self.headline()):
            notes += [self.notation.write(*each) for each in self.derivation.assumptions]
        return notes
