"""An explanation's lines, laid out as text, as LaTeX and as HTML. The last two wrap to fit."""

import html
from collections.abc import Collection, Mapping
from itertools import pairwise

from .board import Board
from .lines import Line
from .notation import Text
from .spacing import width
from .typeset import Latex, MathML

Sections = Mapping[str, list[Line]]
Names = Collection[str]

_WIDEST_COLUMN = 56  # one long formula doesn't push every other line's remarks away
_WIDEST_SUM = 90  # a wider one has a line for each term
_PAGE_WIDTH = 62  # letters, in the 345 pt that LaTeX's article class allows on A4
_WIDEST_LEFT_SIDE = 20
_MAX_ROWS = 12  # in one align*, which LaTeX keeps on one page
# Jupyter stripes every table and aligns it to the right, hence the !important.
STYLE = """<style>
.tinygraph-math { overflow-x: auto; container-type: inline-size; width: 100%; }
.tinygraph-math table { border-collapse: collapse; margin: 0; width: auto; table-layout: auto;
  font-size: 1em; }
.tinygraph-math table tr { background: none !important; border: 0; break-inside: avoid; }
.tinygraph-math table :is(td, th) { border: 0; padding: .15em; text-align: left !important;
  white-space: normal; vertical-align: baseline !important; }
.tinygraph-math table th { padding-top: 1em; break-after: avoid; }
.tinygraph-math table td.left { text-align: right !important; }
.tinygraph-math table td.right { display: flex; flex-wrap: wrap; justify-content: space-between;
  align-items: baseline; column-gap: 1.5em; }
.tinygraph-math .right .formula { padding-left: 1.2em; text-indent: -1.2em; }
.tinygraph-math .term + .term { display: inline-block; text-indent: 0; }
.tinygraph-math .aside { font-size: max(.85em, 13px); opacity: .75; overflow-wrap: anywhere; }
.tinygraph-math .right .aside { margin-left: auto; }
.tinygraph-math table tr.step { border-top: 1px solid #8884; }
.tinygraph-math math { font-size: 1.1em; math-style: normal; padding-block: .1em; text-indent: 0;
  font-family: "Latin Modern Math", "STIX Two Math", "Cambria Math", "DejaVu Math TeX Gyre", math; }
@container (max-width: 28em) {
  .tinygraph-math :is(table, tbody) { display: block; }
  .tinygraph-math table tr { display: flow-root; padding: .2em 0 .2em 1.2em; text-indent: -1.2em; }
  .tinygraph-math table tr :is(td, td.right, .right .formula) { display: inline; padding: 0; }
  .tinygraph-math tr.step td:first-child { padding-right: .4em; }
  .tinygraph-math .right .aside { float: right; margin: .5em 0 0 1em; text-indent: 0; }
}
</style>"""


def circled(number: int) -> str:
    """① to ⑩, which is as far as common fonts go, and then (11)."""
    return chr(ord("①") + number - 1) if number <= 10 else f"({number})"


def as_text(sections: Sections, names: Names) -> str:
    return "\n\n".join(f"{title}\n{_text_rows(lines, Text(names))}" for title, lines in sections.items())


def _text_rows(lines: list[Line], text: Text) -> str:
    rows, left = [], ""
    for line in lines:
        left = text.write(*line.left) if line.left else " " * width(left)
        margin = f"{circled(line.number)} " if line.number else "  "
        equation = left if line.left else ""
        if line.right:
            equation = f"{left} = {text.write(line.right)}"
        if line.right and line.right.kind == "add" and width(equation) > _WIDEST_SUM:
            first, *others = text.terms(line.right.args)
            *above, equation = [f"{left} = {first}", *(" " * (width(left) + 2) + each for each in others)]
            rows += [[(margin if at == 0 else "  ") + each] for at, each in enumerate(above)]
            margin = "  "
        cells = [cell for cell in (equation, line.shapes, text.write(*line.remark)) if cell]
        rows.append([margin + cells[0], *cells[1:]])
    for column in (0, 1):
        followed = [row for row in rows if len(row) > column + 1]
        widths = [width(row[column]) for row in followed]
        widest = max((each for each in widths if each <= _WIDEST_COLUMN), default=0)
        for row, own in zip(followed, widths, strict=True):
            row[column] += " " * (widest - own)
    return "\n".join("   ".join(row) for row in rows)


def as_latex(sections: Sections, names: Names) -> str:
    """One align* for each section or backward step, since a page can end only between two of them."""
    latex, displays = Latex(names), []
    for title, lines in sections.items():
        starts = [0, *[at for at, line in enumerate(lines) if line.number][1:]]
        for start, stop in pairwise([*starts, len(lines)]):
            rows = _latex_rows(lines[start:stop], latex)
            if start == 0:
                rows.insert(0, rf"& \textbf{{{title}}}")
            displays += [rows[at : at + _MAX_ROWS] for at in range(0, len(rows), _MAX_ROWS)]
    return "\n".join("\\begin{align*}\n" + " \\\\\n".join(rows) + "\n\\end{align*}" for rows in displays)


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


def as_html(sections: Sections, names: Names) -> str:
    """A table in MathML, which needs STYLE somewhere on its page."""
    plain, mathml = Board(names), MathML(names)

    def math(pieces: list[str]) -> str:
        """A line ends between two terms, or else within one."""
        terms: list[str] = []
        for piece in pieces:
            if not terms or piece.startswith((mathml.markup(" + "), mathml.markup(" − "))):
                terms.append("")
            terms[-1] += f"<math>{piece}</math>"
        return "".join(f'<span class="term">{term}</span>' for term in terms)

    rows = []
    for title, lines in sections.items():
        if title:
            rows.append(f'<tr><th colspan="3">{title}</th></tr>')
        for line in lines:
            remark = [html.escape(x) if isinstance(x, str) else math(mathml.pieces(x)) for x in line.remark]
            aside = "&emsp;".join(filter(None, [html.escape(line.shapes), "".join(remark)]))
            if not (line.left or line.right):
                rows.append(f'<tr><td></td><td class="aside" colspan="2">{aside}</td></tr>')
                continue
            right = mathml.pieces(line.right) if line.right else []
            if right:
                right[0] = mathml.markup("=") + right[0]
            tooltip = plain.write(*line.left) + (plain.write(" = ", line.right) if line.right else "")
            rows.append(
                f'<tr class="{"step" if line.number else "line"}" title="{html.escape(tooltip)}">'
                f"<td>{circled(line.number) if line.number else ''}</td>"
                f'<td class="left">{math(mathml.pieces(*line.left))}</td>'
                f'<td class="right"><span class="formula">{math(right)}</span>'
                f'<span class="aside">{aside}</span></td></tr>'
            )
    return f'<div class="tinygraph-math"><table class="derivation">{"".join(rows)}</table></div>'
