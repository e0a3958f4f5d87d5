"""`explain`: a graph's mathematics as text, LaTeX, HTML and NumPy source."""

import html
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

from .derivation import Derivation
from .expressions import Expr
from .lines import Line, circled, sections
from .notation import Text, width
from .typeset import Board, Latex, MathML

_WIDEST_COLUMN = 56  # one long formula doesn't push every other line's remarks away
_WIDEST_SUM = 90  # a wider one has a line for each term
_PAGE_WIDTH = 62  # letters, in the 345 pt that LaTeX's article class allows on A4
_WIDEST_LEFT_SIDE = 20
_MAX_ROWS = 12  # in one align*, which LaTeX keeps on one page
STYLE = f"<style>\n{(Path(__file__).parent / 'templates' / 'style.css').read_text('utf-8')}</style>"


def explain(source: Any, *, fold: bool = True) -> "Explanation":
    """The chain rule for a graph, a trace's graph or a fitted model's, written out.

    Nodes without a name are folded into their users' formulas; with `fold=False` each op has its own line.
    """
    return Explanation(Derivation(source, fold=fold))


class Explanation:
    """Print it, or leave it last in a notebook's cell."""

    def __init__(self, derivation: Derivation) -> None:
        self.derivation = derivation

    @cached_property
    def sections(self) -> dict[str, list[Line]]:
        return sections(self.derivation)

    def __str__(self) -> str:
        text = Text(self.derivation.names)
        return "\n\n".join(f"{title}\n{_text_rows(lines, text)}" for title, lines in self.sections.items())

    __repr__ = __str__

    def latex(self) -> str:
        """A series of align* environments, which need amsmath. They fit the width of an A4 page."""
        latex, displays = Latex(self.derivation.names), []
        for title, lines in self.sections.items():
            # A page can end only between two environments, so each backward step has its own.
            starts = [0, *[at for at, line in enumerate(lines) if line.number][1:]]
            for start, stop in pairwise([*starts, len(lines)]):
                rows = _latex_rows(lines[start:stop], latex)
                if start == 0:
                    rows.insert(0, rf"& \textbf{{{title}}}")
                displays += [rows[at : at + _MAX_ROWS] for at in range(0, len(rows), _MAX_ROWS)]
        return "\n".join("\\begin{align*}\n" + " \\\\\n".join(rows) + "\n\\end{align*}" for rows in displays)

    def html(self) -> str:
        """A fragment of a page, in MathML: it needs no script and no network, and wraps to fit."""
        return f"<div>{STYLE}{as_html(self.sections, self.derivation.names)}</div>"

    _repr_html_, _repr_latex_ = html, latex

    def numpy(self) -> str:
        """The source of `value_and_grad(**arrays)`, which takes every Input and Parameter by name."""
        from ..symbolic.export import numpy_source  # few need it, and `import tinygraph` stays quick

        return numpy_source(self.derivation.graph, {step.node: step.name for step in self.derivation.steps})


def _text_rows(lines: list[Line], text: Text) -> str:
    rows, left = [], ""
    for line in lines:
        left = text.write(*line.left) if line.left else " " * width(left)
        margin = f"{circled(line.number)} " if line.number else "  "
        equation = left if line.left else ""
        if line.right:
            equation = f"{left} = {text.write(line.right)}"
        if line.right and line.right.kind == "add" and width(equation) > _WIDEST_SUM:
            line_break = "\n" + " " * (width(left) + 4)
            equation = f"{left} = {line_break.join(text.terms(line.right.args))}"
        cells = [cell for cell in (equation, line.shapes, text.write(*line.remark)) if cell]
        rows.append([margin + cells[0], *cells[1:]])
    for column in (0, 1):
        followed = [row for row in rows if len(row) > column + 1]
        widths = [width(row[column]) for row in followed]
        widest = max((each for each in widths if each <= _WIDEST_COLUMN), default=0)
        for row, own in zip(followed, widths, strict=True):
            row[column] += " " * (widest - own)
    return "\n".join("   ".join(row) for row in rows)


def _latex_rows(lines: list[Line], latex: Latex) -> list[str]:
    """Remarks stand in a column if it fits. If not, each follows its formula, which wraps."""
    cells = []
    for line in lines:
        left = latex.pieces(*line.left)
        if line.number:
            left.insert(0, rf"\boxed{{{line.number}}} \quad ")
        right = ["= ", *latex.pieces(line.right)] if line.right else []
        if latex.length("".join(left)) > _WIDEST_LEFT_SIDE:
            left, right = [], left + right
        aside = latex.pieces(line.shapes)
        if line.shapes and line.remark:
            aside.append(r"\quad ")
        aside += latex.pieces(*line.remark)
        cells.append((left, right, aside) if line.left or line.right else ([], aside, []))
    widths = [max(latex.length("".join(each)) for each in column) for column in zip(*cells, strict=True)]
    if sum(widths) + 4 <= _PAGE_WIDTH:
        return [f"{''.join(left)} &{''.join(right)} && {''.join(aside)}" for left, right, aside in cells]
    rows = []
    for left, right, aside in cells:
        remark = [r"\qquad " + each for each in _filled(aside, _PAGE_WIDTH - widths[0] - 4, latex)]
        first, *others = _filled(right + remark, _PAGE_WIDTH - widths[0] - 3, latex)
        rows += [f"{''.join(left)} &{first}", *(rf"&\quad {{}}{each}" for each in others)]
    return rows


def _filled(pieces: list[str], room: float, latex: Latex) -> list[str]:
    lines = pieces[:1]
    for piece in pieces[1:]:
        if lines[-1] == "= " or latex.length(lines[-1] + piece) <= room:
            lines[-1] += piece
        else:
            lines.append(piece)
    return lines


def as_html(sections: dict[str, list[Line]], names: set[str]) -> str:
    """A table in MathML, which needs STYLE somewhere on its page."""
    plain, mathml = Board(names), MathML(names)

    def math(*pieces: Expr | str, mark: str = "") -> str:
        """Elements between which a line may end, with a `mark` at the start of the first."""
        return f"<math>{mark}{'</math><math>'.join(mathml.pieces(*pieces))}</math>"

    rows = []
    for title, lines in sections.items():
        if title:
            rows.append(f'<tr><th colspan="3">{title}</th></tr>')
        for line in lines:
            remark = [html.escape(x) if isinstance(x, str) else math(x) for x in line.remark]
            aside = "&emsp;".join(filter(None, [html.escape(line.shapes), "".join(remark)]))
            if not (line.left or line.right):
                rows.append(f'<tr><td></td><td class="aside" colspan="2">{aside}</td></tr>')
                continue
            right = math(line.right, mark=mathml.markup("=")) if line.right else ""
            tooltip = plain.write(*line.left) + (plain.write(" = ", line.right) if line.right else "")
            rows.append(
                f'<tr class="{"step" if line.number else "line"}" title="{html.escape(tooltip)}">'
                f"<td>{circled(line.number) if line.number else ''}</td>"
                f'<td class="left">{math(*line.left)}</td>'
                f'<td class="right"><span class="formula">{right}</span>'
                f'<span class="aside">{aside}</span></td></tr>'
            )
    return f'<div class="tinygraph-math"><table class="derivation">{"".join(rows)}</table></div>'
