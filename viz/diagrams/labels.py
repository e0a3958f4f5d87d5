"""Graphviz's table labels, in which any text stays text."""

import html
import re
import textwrap
from itertools import accumulate
from typing import NamedTuple

from tinygraph.common.text import printable
from tinygraph.formulas import Board, width

_DOWN, _UP = "\x0e", "\x0f"  # around a subscript. No name has them, since `printable` writes their codes
_ANYWHERE = textwrap.TextWrapper(120, expand_tabs=False, replace_whitespace=False, drop_whitespace=False)
_BREAKS = [r"(?<= =) ", r"(?= [+−] )", r"(?= [⊙@] )|(?<=,) (?![^[]*])", r"(?=/\()| (?=\()"]  # the best first


class Notation(Board):
    def subscript(self, base: str, index: str) -> str:
        """Unicode has subscript digits, which every viewer places well, but only a few letters."""
        return super().subscript(base, index) if index.isdigit() else base + _DOWN + index + _UP


class Row(NamedTuple):
    text: str
    size: int
    colour: str
    bold: bool = False
    fill: str = ""


def table(rows: list[Row], last: str = "") -> str:
    body = "".join(f"<tr>{cell}</tr>" for cell in [*map(_cell, rows), last] if cell)
    return f'<<table border="0" cellspacing="0" cellpadding="2">{body}</table>>'


def _cell(row: Row) -> str:
    if not row.text:
        return f'<td height="{row.size}"></td>'
    return f'<td bgcolor="{row.fill}">{font(row)}</td>' if row.fill else f"<td>{font(row)}</td>"


def markup(text: str) -> str:
    return re.sub(f"{_DOWN}(.*?){_UP}", r"<sub>\1</sub>", html.escape(text, quote=False))


def font(row: Row) -> str:
    text = printable(markup(row.text)).replace("\\", "\\\\")  # XML can't hold control characters
    text = f"<b>{text}</b>" if row.bold else text
    return f'<font point-size="{row.size}" color="{row.colour}">{text}</font>'


def extent(rows: list[Row]) -> tuple[float, float]:
    """Roughly the width and the height of their table, in points."""
    widths = [length(row.text) * row.size * (0.6 if row.bold else 0.53) for row in rows]
    return max(widths, default=0), sum(row.size * 1.2 + 4 for row in rows)


def length(text: str) -> int:
    return width(text) - text.count(_DOWN) - text.count(_UP)


def wrapped(line: str, longest: int) -> list[str]:
    """A long line breaks at its outermost operator. What is still far too long breaks anywhere."""
    if length(line) <= longest:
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
    enough = [each for each in breaks if max(length(line[: each[-1]]), length(line[each[-1] :])) <= longest]
    at = min(enough or breaks)[-1]
    return wrapped(line[:at], longest) + wrapped(line[at:].lstrip(), longest)
