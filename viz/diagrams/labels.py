"""Graphviz's table labels, in which any text stays text."""

import html
import re
import textwrap

_LONGEST_LINE = 56
_ANYWHERE = textwrap.TextWrapper(120, expand_tabs=False, replace_whitespace=False, drop_whitespace=False)


def table(rows: list[str]) -> str:
    return f'<<table border="0" cellspacing="0" cellpadding="2">{"".join(rows)}</table>>'


def rows(text: str, size: int, colour: str, bold: bool = False, at_plus: bool = True) -> str:
    lines = [line for given in text.split("\n") for line in _wrapped(given, at_plus)]
    return "".join(f"<tr><td>{font(line or ' ', size, colour, bold)}</td></tr>" for line in lines)


def font(text: str, size: int, colour: str, bold: bool = False) -> str:
    # XML can't hold these characters, or Graphviz drops them, so they are shown by their codes.
    text = re.sub("[\x00-\x1f\ud800-\udfff\ufffe\uffff]", lambda found: ascii(found[0])[1:-1], text)
    text = html.escape(text, quote=False).replace("\\", "\\\\")
    return f'<font point-size="{size}" color="{colour}">{f"<b>{text}</b>" if bold else text}</font>'


def _wrapped(line: str, at_plus: bool) -> list[str]:
    """A long formula breaks before a + outside all brackets. What is still too long breaks anywhere."""
    if len(line) <= _LONGEST_LINE:
        return [line]
    lines = [""]
    for piece in re.split(r"(?= \+ )", line) if at_plus else [line]:
        is_outside = lines[-1].count("(") == lines[-1].count(")")
        if is_outside and len(lines[-1]) > 12 and len(lines[-1] + piece) > _LONGEST_LINE:
            lines.append("")
        lines[-1] += piece
    return [part for each in lines for part in _ANYWHERE.wrap(each)]
