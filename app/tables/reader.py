"""Read a file into a Table. pandas parses the cells; what is around them is dealt with here, and noted."""

import io
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import pandas as pd

from tinygraph.models import MISSING, match_names, tidy

from ..hints import suggest
from ..options import ReadOptions
from .delimiters import ONE_COLUMN, find_separator, first_lines, settle_quotes, split_lines
from .header import find_start, is_units_row
from .numbers import NumberColumn, decimal_mark, read_number, read_numbers
from .source import read_text
from .trimming import TOO_LONG, trim_rows

_NA_VALUES = sorted({spell(word) for word in MISSING for spell in (str.lower, str.upper)} | {"NaN"})


@dataclass
class Table:
    """The rows of a file, indexed by line as a spreadsheet counts them."""

    name: str
    cells: pd.DataFrame  # columns of plain numbers are parsed already; the others are text
    has_header: bool
    notes: list[str]  # whatever was skipped or assumed
    told_decimal: str | None
    usual_decimal: str | None

    def column(self, wanted: str) -> str:
        """The column that a user means by a name, in any letter case, or by a number from 1."""
        return find_column(wanted, self.cells.columns.tolist())

    def numbers(self, cells: pd.Series) -> NumberColumn:
        """Some cells of one column, read as numbers in this file's style."""
        return read_numbers(cells, self.told_decimal, self.usual_decimal)


def find_column(wanted: str, names: list[str]) -> str:
    if found := match_names([wanted], names):
        return str(found[wanted])
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    raise ValueError(f"There is no column {wanted!r}. {suggest(wanted, names)}")


def read_table(
    path: Path,
    options: ReadOptions | None = None,
    target: str | None = None,
    layouts: Sequence[list[str]] = (),
) -> Table:
    """Read a CSV, TSV or xlsx file.

    The `target` column keeps its spelling even if it holds numbers. `layouts` are the lists of columns that
    the file is expected to have, fullest first: they help to find the header, or stand in for it.
    """
    try:
        return _read(Path(path), options or ReadOptions(), target, layouts)
    except ValueError as error:
        raise ValueError(f"{Path(path).name}: {error}") from None


def _read(path: Path, options: ReadOptions, target: str | None, layouts: Sequence[list[str]]) -> Table:
    notes: list[str] = []
    text, sep = read_text(path, options, notes)
    expected = [*chain(*layouts[:1]), *([target] if target and not target.isdecimal() else [])]
    sep = sep or find_separator(text, expected, lone=any(len(layout) == 1 for layout in layouts))
    text = settle_quotes(text, sep, notes)
    top = split_lines(first_lines(text), sep)
    if not any(map(any, top)):
        raise ValueError("It is empty.")

    header, start = _find_header(top, options.header, expected, notes)
    sample = [row for row in top[start:] if any(row)]
    if not sample:
        raise ValueError("It has no rows of data.")
    names = _name_columns(header, notes) if header else _assume_columns(sample, layouts, notes)
    if len(names) == 1 and not layouts:
        raise ValueError("It has only one column. If another character separates its cells, give --sep.")

    usual = _usual_decimal(
        sample[: 1 + 5000 // len(names)], options.presume_point and sep in (",", ONE_COLUMN)
    )
    verbatim = [names.index(find_column(target, names))] if target else []
    width = max(len(names), *map(len, sample))
    cells = _parse(text, sep, start, width, options.decimal or usual, verbatim)

    cells = trim_rows(cells, header, len(names), text, sep, notes)
    cells = cells.iloc[:, : len(names)].set_axis(names, axis=1)
    for at in range(len(header)):  # a table that starts in column B
        if header[at] or cells[names[at]].count():
            cells = cells.iloc[:, at:]
            break
    return Table(path.name, cells, bool(header), notes, options.decimal, usual)


def _find_header(
    top: list[list[str]], told: int | None, expected: list[str], notes: list[str]
) -> tuple[list[str], int]:
    """The header's cells, if there is one, and the index of the first line of data."""
    if told is None:
        nameless = bool(expected) and all(re.fullmatch(r"column \d+", name) for name in expected)
        first, has_header = find_start(top, expected, likely_header=not nameless)
    elif 0 < told <= len(top) and any(top[told - 1]):
        first, has_header = told - 1, True
    elif told == 0:
        first, has_header = 0, False
    else:
        raise ValueError(f"--header {told} points at a line that holds no names.")
    if titles := [row for row in top[:first] if any(row)]:
        shown = " ".join(filter(None, titles[0]))[:60]
        notes.append(
            f"Lines skipped above the table: {len(titles)}, from {shown!r}; --header overrules this."
        )
    if not has_header:
        return [], first
    header, start = top[first], first + 1
    if start < len(top) and is_units_row(top, start):
        notes.append(f"Skipped line {start + 1}, which holds units or dashes.")
        start += 1
    # A column may lack a name, as pandas' index does. One that lacks cells too is a trailing separator.
    while not header[-1] and not any(any(row[len(header) - 1 : len(header)]) for row in top[start:]):
        header = header[:-1]
    return header, start


def _name_columns(header: list[str], notes: list[str]) -> list[str]:
    names: dict[str, None] = {}
    for number, cell in enumerate(header, start=1):
        name = tidy(cell) or f"column {number}"
        while name in names:
            notes.append(f"Two columns are called {name!r}; the later is now '{name} ({number})'.")
            name = f"{name} ({number})"
        names[name] = None
    return list(names)


def _assume_columns(sample: list[list[str]], layouts: Sequence[list[str]], notes: list[str]) -> list[str]:
    """Names for a table without a header."""
    written = Counter(map(len, sample)).most_common(1)[0][0]
    used = max(at + 1 for row in sample for at, cell in enumerate(row) if cell)
    fitting = [layout for width in (written, used) for layout in layouts if len(layout) == width]
    if layouts and not fitting:
        raise ValueError(
            f"It has no header, and its {used} columns don't match the {len(layouts[0])} expected."
        )
    order = "taken in the order of the training file" if fitting else "numbered from 1"
    notes.append(f"There is no header, so the columns are {order}; --header overrules this.")
    return fitting[0] if fitting else [f"column {number}" for number in range(1, used + 1)]


def _usual_decimal(rows: list[list[str]], presume_point: bool) -> str | None:
    """The decimal mark that these rows show, if any."""
    marked = {cell: read_number(cell) for cell in chain(*rows) if "." in cell or "," in cell}
    commas = any("," in cell and reading.values for cell, reading in marked.items())
    return decimal_mark(marked.values()) or ("." if presume_point and not commas else None)


def _parse(
    text: str, sep: str, start: int, width: int, decimal: str | None, verbatim: list[int]
) -> pd.DataFrame:
    """One row for each line from `start` on, blank or not, with a spare column for a trailing separator."""
    *_, body = text.split("\n", start)
    content = (
        sep * width + "\n" + body
    ).encode()  # a header of the full width, which no row can outgrow unseen
    columns = range(width + 1)
    try:
        cells = pd.read_csv(
            io.BytesIO(content),
            sep=sep,
            header=0,
            names=columns,
            decimal=decimal or "\x1e",  # with no mark known, fractions stay text until more is seen
            dtype=dict.fromkeys(verbatim, object),
            na_values={at: [""] if at in verbatim else _NA_VALUES for at in columns},
            keep_default_na=False,
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
        )
    except pd.errors.ParserError as error:
        if long := re.search(r"line (\d+), saw (\d+)", str(error)):
            raise ValueError(TOO_LONG.format(line=start + int(long[1]) - 1)) from None
        raise
    cells.index += start + 1
    return cells
