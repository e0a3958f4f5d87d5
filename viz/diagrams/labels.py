"""Graphviz's table labels, in which any text stays text."""

import html
import re
import textwrap
from itertools import accumulate
from typing import NamedTuple

from tinygraph.common.text import printable
from tinygraph.formulas.notation import width
from tinygraph.formulas.typeset import Board

INK, GREY, GRADIENT, FAULT = "#1a1a1a", "#4d4d4d", "#993800", "#b00020"
_DOWN, _UP = "\x0e", "\x0f"  # around a subscript. They have no width, and `printable` keeps them out of names
_ANYWHERE = textwrap.TextWrapper(120, expand_tabs=False, replace_whitespace=False, drop_whitespace=False)
_BREAKS = [r"(?<= =) ", r"(?= [+−] )", r"(?= [⊙@] )|(?<=,) (?![^[]*])", r"(?=/\()| (?=\()"]  # the best first


class Notation(Board):
    def subscript(self, base: str, index: str) -> str:
        """Unicode has subscript digits, which every viewer places well, but only a few letters."""
        return super().subscript(base, index) if index.isdigit() else base + _DOWN + index + _UP


class Text(NamedTuple):
    """Lines in one font. Each is a cell of a table, and an empty one is a gap."""

    lines: list[str]
    size: int
    colour: str = INK
    bold: bool = False
    attributes: str = ""


def cell(line: str, size: int, colour: str = INK, bold: bool = False, attributes: str = "") -> str:
    if not line:
        return f'<td height="{size}"></td>'
    text = printable(markup(line)).replace("\\", "\\\\")  # XML can't hold control characters
    text = f"<b>{text}</b>" if bold else text
    return f'<td{attributes}><font point-size="{size}" color="{colour}">{text}</font></td>'


def table(texts: list[Text], *more_cells: str) -> str:
    cells = [cell(line, x.size, x.colour, x.bold, x.attributes) for x in texts for line in x.lines]
    body = "".join(f"<tr>{each}</tr>" for each in (*cells, *more_cells))
    return f'<<table border="0" cellspacing="0" cellpadding="2">{body}</table>>'


def markup(line: str) -> str:
    return re.sub(f"{_DOWN}(.*?){_UP}", r"<sub>\1</sub>", html.escape(line, quote=False))


def extent(texts: list[Text]) -> tuple[float, float]:
    """Roughly the width and the height of their table, in points."""
    widths = [width(line) * x.size * (0.6 if x.bold else 0.53) for x in texts for line in x.lines]
    return max(widths, default=0), sum(len(x.lines) * (x.size * 1.2 + 4) for x in texts)


def wrapped(line: str, longest: int) -> list[str]:
    """A long line breaks at its outermost operator. What is still far too long breaks anywhere."""
    if width(line) <= longest:
        return [line]
    depths = list(accumulate((mark in "([") - (mark in ")]") for mark in line))
    breaks = [
        (depths[at], rank, abs(2 * at - len(line)), at)
        for rank, pattern in enumerate(_BREAKS)
        for at in (found.start() for found in re.finditer(pattern, line))
        if at > 0 and len(line) - at > 4
    ]
    if not breaks:
        return _ANYWHERE.wrap(line)
    enough = [each for each in breaks if max(width(line[: each[-1]]), width(line[each[-1] :])) <= longest]
    at = min(enough or breaks)[-1]
    return wrapped(line[:at], longest) + wrapped(line[at:].lstrip(), longest)
