"""What a diagram shows, as DOT text."""

import html
import re
from typing import NamedTuple

import graphviz

from tinygraph import Parameter, Trace
from tinygraph.formulas import Derivation, Expr, Step, Text, circled, gradient_line, kinds, substitute
from tinygraph.shapes import format_shape

from .summaries import describe, first_faults

FONT = "DejaVu Sans,Verdana,sans-serif"  # the two are equally wide, so text fits its box on any machine
INK, GREY, GRADIENT, FAULT = "#1a1a1a", "#555555", "#a63d00", "#b00020"
_LONGEST_CLOSED_FORM = 32  # characters; past that, a gradient is shown in terms of the next one
_LONGEST_LINE = 46


class Look(NamedTuple):
    """Outlines and lightness differ as well as hue, so that the roles survive greyscale."""

    fillcolor: str
    color: str
    style: str
    penwidth: str = "1.2"
    peripheries: str = "1"


LOOKS = {
    "data": Look("#e8e8e8", "#777777", "filled"),
    "parameter": Look("#b5d5f5", "#0b5394", "filled,rounded", "2.4"),
    "op": Look("#ffffff", "#333333", "filled,rounded"),
    "loss": Look("#ffeeb0", "#7a5c00", "filled,rounded", peripheries="2"),
}


class Picture:
    """Nodes are n0, n1, ... in forward order; the edges into n3 are f3_0, ..., and those back from it b3_0, ..."""

    def __init__(self, derivation: Derivation, trace: Trace | None, backward: bool) -> None:
        self.derivation, self.trace = derivation, trace
        self.backward = derivation.backward if backward else []
        self.with_gradients = backward and bool(derivation.wrt)
        self.positions = {step: at for at, step in enumerate(derivation.steps)}
        self.sizes = trace.sizes if trace else {}
        self.faults = first_faults(trace, derivation, backward) if trace else {}
        names = {step.name for step in derivation.steps}
        self._write = Text(names).write
        self._g = next(g for g in ("g", "δ", "grad", "") if g not in names)

    def source(self, direction: str) -> str:
        dot = graphviz.Digraph(
            graph_attr={"rankdir": direction, "nodesep": "0.3", "ranksep": "0.3", "pad": "0.15"}
            | {"fontname": FONT, "label": self._caption(), "tooltip": " "},
            node_attr={"shape": "box", "fontname": FONT, "margin": "0.1,0.04", "tooltip": " "},
            edge_attr={"fontname": FONT, "color": INK, "arrowsize": "0.8", "tooltip": " "},
        )
        for step, at in self.positions.items():
            look = LOOKS[self._role(step)]
            look = look._replace(color=FAULT, penwidth="3.5") if step in self.faults else look
            dot.node(f"n{at}", self._label(step), id=f"n{at}", **look._asdict())
        for step, at in self.positions.items():
            for use, source in enumerate(step.sources):
                weight = "8" if source.formula else "1"  # the ops line up, and the leaves make way
                dot.edge(f"n{self.positions[source]}", f"n{at}", id=f"f{at}_{use}", weight=weight)
            for use, path in enumerate(step.paths_out if self.backward else ()):
                # It runs the same way as the forward edge, with its head at the back, so it moves no node.
                dot.edge(
                    f"n{self.positions[path.end]}", f"n{at}", self._rule(step, path.rule), id=f"b{at}_{use}",
                    dir="back", style="dashed", color=GRADIENT,
                )  # fmt: skip
        return str(dot.source)

    def numbers(self, step: Step, gradient: bool = False) -> list[str]:
        if self.trace is None:
            return []
        return describe(
            (self.trace.grads if gradient else self.trace.values)[self.trace.graph.names[step.node]]
        )

    def _role(self, step: Step) -> str:
        if step.formula:
            return "loss" if step is self.derivation.output else "op"
        return "parameter" if isinstance(step.node, Parameter) else "data"

    def _label(self, step: Step) -> str:
        title = self._write(step.symbol, " = ", step.formula) if step.formula else step.name
        rows = [
            _row(title, 15, INK, bold=True),
            _row(f"{kinds(step)}   {format_shape(step.node.shape)}", 11, GREY),
        ]
        value = self.numbers(step)
        if not value and not step.formula and not step.node.shape and kinds(step) == "Constant":
            value = describe(step.node.value)  # type: ignore[attr-defined]
        rows += [_row(line, 12, INK) for line in value]
        if self.with_gradients and step.gradient:
            rows.append(_row(self._gradient(step), 14, GRADIENT))
            rows += [_row(line, 12, GRADIENT) for line in self.numbers(step, True) if step.paths_in]
        if step in self.faults:
            rows.append(_row(f"⚠ {self.faults[step]}", 13, FAULT, bold=True))
        return _table(rows)

    def _gradient(self, step: Step) -> str:
        assert step.gradient is not None
        if step.closed_form is None and step.gradient.length > 60:
            formula = f"the sum of {len(step.paths_in)} arrows" if step.paths_in[1:] else "its arrow's rule"
        else:
            formula = self._write(step.gradient)
            closed = self._write(step.closed_form or step.gradient)
            formula = closed if len(closed) <= max(_LONGEST_CLOSED_FORM, len(formula)) else formula
        return f"{self._write(self.derivation.gradient_symbol(step))} = {formula}"

    def _rule(self, step: Step, rule: Expr) -> str:
        arriving = self.derivation.gradient_symbol(step)
        if self._g:
            rule = substitute(rule, {arriving: Expr("name", (), arriving.shape, self._g)})
        return _table([_row(f"{circled(step.number)} {self._write(rule)}", 13, GRADIENT)])

    def _caption(self) -> str:
        """The gradient that matters most with its shapes, the sizes, and a key."""
        rows, pieces = [_row(" ", 6, INK)], []
        if self.with_gradients:
            lines = [gradient_line(self.derivation, step) for step in self.derivation.wrt]
            products = [
                line for line in lines if "@" in line.shapes and line.right and line.right.length < 30
            ]
            for line in products[-1:]:
                pieces += [self._write(*line.left, " = ", line.right or ""), line.shapes]
        if self.sizes:
            pieces.append(", ".join(f"{name} = {count:,}" for name, count in self.sizes.items()))
        rows += [_row("       ".join(pieces), 17, INK, wrap=False)] * bool(pieces)
        key = []
        for role in (role for role in LOOKS if role in set(map(self._role, self.positions))):
            look, rounded = LOOKS[role], ' style="rounded"' * (role != "data")
            name = "output" if role == "loss" and not self.derivation.wrt else role
            border = 2 if role == "parameter" else 1
            key.append(
                f'<td bgcolor="{look.fillcolor}" color="{look.color}" border="{border}"{rounded}>'
                f"{_font(f' {name} ', 11, INK)}</td>"
            )
        if self.backward:
            notes = ["dashed: the backward pass, in order"]
            notes += [f"{self._g} is the gradient that arrives"] * bool(self._g)
            notes += [self._write(*each) for each in self.derivation.assumptions]
            key.append(f"<td>{_font('  ' + '; '.join(notes), 11, GRADIENT)}</td>")
        legend = f'<table border="0" cellspacing="4" cellpadding="3"><tr>{"".join(key)}</tr></table>'
        return _table(
            [
                *rows,
                f'<tr><td><table border="0"><tr><td></td><td>{legend}</td><td></td></tr></table></td></tr>',
            ]
        )


def _table(rows: list[str]) -> str:
    return f'<<table border="0" cellspacing="0" cellpadding="2">{"".join(rows)}</table>>'


def _row(text: str, size: int, colour: str, bold: bool = False, wrap: bool = True) -> str:
    lines = [line for given in text.splitlines() for line in (_wrapped(given) if wrap else [given])]
    return "".join(f"<tr><td>{_font(line or ' ', size, colour, bold)}</td></tr>" for line in lines)


def _wrapped(line: str) -> list[str]:
    """A long formula breaks before a + that is outside all brackets."""
    lines = [""]
    for piece in re.split(r"(?= \+ )", line):
        is_outside = lines[-1].count("(") == lines[-1].count(")")
        if is_outside and len(lines[-1]) > 12 and len(lines[-1] + piece) > _LONGEST_LINE:
            lines.append("")
        lines[-1] += piece
    return lines


def _font(text: str, size: int, colour: str, bold: bool = False) -> str:
    # XML has no way to hold these characters, so they are shown by their codes.
    text = re.sub("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]", lambda bad: ascii(bad[0])[1:-1], text)
    text = html.escape(text, quote=False).replace("\\", "\\\\")
    return f'<font point-size="{size}" color="{colour}">{f"<b>{text}</b>" if bold else text}</font>'
