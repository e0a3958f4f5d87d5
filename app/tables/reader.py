"""Read a file into a Table. pandas parses the cells; what is around them is dealt with here, and noted."""

import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from tinygraph.models import MISSING, match_names

from ..hints import suggest
from ..options import ReadOptions
from .delimiters import ONE_COLUMN, find_separator, first_lines, settle_quotes, split_lines
from .names import assume_columns, find_header, name_columns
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
    row_numbers: np.ndarray  # from 1. Empty rows count, even if they were skipped
    told_decimal: str | None
    usual_decimal: str | None
    own_decimals: dict[str, str]  # the columns whose decimal mark is not the file's usual one

    def column(self, wanted: str) -> str:
        """The column that a user means by a name, in any letter case, or by a number from 1."""
        return find_column(wanted, self.cells.columns.tolist())

    def numbers(self, cells: pd.Series) -> NumberColumn:
        """Some cells of one column, read as numbers in this file's style."""
        return read_numbers(cells, self.told_decimal, self.own_decimals.get(cells.name, self.usual_decimal))

    def places(self, row_numbers: Sequence[int] | pd.Index) -> np.ndarray:
        """Where in `cells` the rows with these numbers are."""
        return np.asarray(self.row_numbers.searchsorted(np.asarray(row_numbers)))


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
    the file is expected to have, fullest first: they help to find the header, or stand in for it. With
    `layouts` and no `target`, the rows are to be predicted, so even those with only empty cells are kept.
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

    header, start = find_header(top, options.header, expected, notes)
    keep_empty = bool(layouts) and not target
    if keep_empty and not any(map(any, top[:start])):
        start = 0
    sample = [row for row in top[start:] if any(row) or (keep_empty and row)]
    if not sample:
        raise ValueError("It has no rows of data.")
    names = name_columns(header, notes) if header else assume_columns(sample, layouts, notes)
    if len(names) == 1 and not layouts:
        raise ValueError("It has only one column. If another character separates its cells, give --sep.")

    usual = _usual_decimal(
        sample[: 1 + 5000 // len(names)], options.presume_point and sep in (",", ONE_COLUMN)
    )
    own = {name: options.decimals[known] for known, name in match_names(options.decimals, names).items()}
    verbatim = list(map(names.index, [*own, find_column(target, names)] if target else own))
    width = max(len(names), *map(len, sample))
    cells = _parse(text, sep, start, width, options.decimal or usual, verbatim)

    cells, empty = trim_rows(cells, header, len(names), text, sep, notes)
    row_numbers = np.arange(1, len(cells) + 1)
    if empty and not keep_empty:
        notes.append(f"Empty rows skipped: {len(empty):,}.")
        kept = ~cells.index.isin(empty)
        cells, row_numbers = cells[kept], row_numbers[kept]
    cells = cells.iloc[:, : len(names)].set_axis(names, axis=1)
    for at in range(len(header)):  # a table that starts in column B
        if header[at] or cells[names[at]].count():
            cells = cells.iloc[:, at:]
            break
    return Table(path.name, cells, bool(header), notes, row_numbers, options.decimal, usual, own)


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
    # A header of the full width, which no row can outgrow unseen.
    content = (sep * width + "\n" + body).encode()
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
