"""Which character separates the cells, and which quotes are really quotes."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice

from tinygraph.models import name_key

SAMPLE_LINES = 1000
SEPARATORS = "\t;,|"  # in a tie the earlier wins: "1,5;2,5" has decimal commas
ONE_COLUMN = "\x1f"  # a separator that never occurs


def first_lines(text: str) -> list[str]:
    """Whole lines from the top: enough to judge the layout by."""
    ends = [match.end() for match in islice(re.finditer("\n", text), SAMPLE_LINES)]
    enough = next((end for end in ends[50:] if end > 300_000), ends[-1])  # long lines needn't be many
    return text[: enough - 1].split("\n")


def split_lines(lines: Iterable[str], sep: str) -> list[list[str]]:
    """The cells of each line. A blank line has none."""
    csv.field_size_limit(2**31 - 1)  # a cell may hold a whole book
    return [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=sep, skipinitialspace=True)]


def find_separator(text: str, names: Sequence[str], lone: bool) -> str:
    """The separator that brings out the most of `names`, or else gives the most lines of equal width.

    With `lone`, the file may well be one column of sentences, commas and all.
    """
    if declared := re.match(r'"?sep=(.)"?\n', text):  # a first line meant for Excel
        return declared[1]
    top = "\n".join(first_lines(text)) + "\n"
    keys = set(map(name_key, names))

    def merit(sep: str) -> tuple[int, float]:
        rows = [row for row in split_lines(settle_quotes(top, sep, []).split("\n"), sep) if any(row)]
        if sep == ONE_COLUMN:
            return (lone and bool(rows) and name_key(rows[0][0]) in keys), 0.9 if lone else 1e-9
        named = max((len(keys.intersection(map(name_key, row))) for row in rows[:30] if row[1:]), default=0)
        widths = Counter(len(row) for row in rows if row[1:])
        return named, max(widths.values(), default=0) / max(len(rows), 1)

    return max([*(sep for sep in SEPARATORS if sep in top), ONE_COLUMN], key=merit)


def settle_quotes(text: str, sep: str, notes: list[str]) -> str:
    """Rewrite the text so that each row is one line and no quote can swallow the rows after it.

    A line break inside quotes becomes a space. A quote that opens a cell but doesn't close it is literal.
    """
    if '"' not in text:
        return text
    ends = re.escape(sep) + r"\n"
    # Whole cells without a quote, a well-quoted cell on one line, or a cell with a quote further in.
    harmless = re.compile(rf'(?:[^"]*[{ends}]| *"(?:[^"\n]++|"")*+" *[{ends}]| *+[^" ][^{ends}]*[{ends}])*+')
    quoted = re.compile(rf' *"(?:[^"]++|"")*+" *(?=[{ends}])')
    bare = re.compile(rf"[^{ends}]*")
    tabs = max((line.count("\t") for line in first_lines(text)[:50]), default=0) if sep == "\t" else 0

    pieces, done, broken = [], 0, []
    while (run := harmless.match(text, done)) and (start := run.end()) < len(text):
        cell = quoted.match(text, start)
        if cell and not (tabs and _spans_whole_rows(text, cell, tabs)):
            broken.append(start)
            mended = cell[0].replace("\n", " ")
        else:
            cell = bare.match(text, start)
            assert cell
            mended = '"' + cell[0].strip().replace('"', '""') + '"'
        pieces += [text[done:start], mended, text[cell.end()]]
        done = cell.end() + 1
    if broken:
        line = text.count("\n", 0, broken[0]) + 1
        notes.append(
            f"Quoted cells that run over several lines: {len(broken):,}, the first from line {line}."
        )
    return "".join([*pieces, text[done:]])


def _spans_whole_rows(text: str, cell: re.Match[str], tabs: int) -> bool:
    """Is each line between two quotes a full row? Then they are two literal quotes in a TSV."""
    lines = text[text.rfind("\n", 0, cell.start()) + 1 : text.find("\n", cell.end())].split("\n")
    return all(line.count("\t") >= tabs for line in lines if line)
