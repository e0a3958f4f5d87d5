"""Read a file into a Table: its grid of cells, less the titles, remarks and totals around them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from statistics import mode

import numpy as np
import pandas as pd

from tinygraph.models.categories import tidy
from tinygraph.models.features.cells import match_names

from ..notes import Notes, naming_file, suggest
from ..options import ReadOptions
from .delimited import Grid, read_delimited
from .layout import SAMPLE_ROWS, Rows, find_header, find_rows, used_width
from .workbook import SIGNATURES, UNSAVED, read_sheet

MAX_BYTES = 2 * 10**9


@dataclass(frozen=True)
class Table:
    """The rows of a file, indexed by line as a spreadsheet counts them."""

    name: str
    cells: pd.DataFrame  # text as it was written, and a workbook's numbers
    has_header: bool
    row_numbers: pd.Series  # by line, from 1. Empty rows were counted, even if they were skipped
    sep: str  # "" for a workbook
    guessed_encoding: str | None
    notes: Notes  # whatever was skipped or assumed, here or by what reads the cells

    def column(self, wanted: str) -> str:
        """The column that a user means by a name, in any letter case, or by a number from 1."""
        names = self.cells.columns.tolist()
        if found := match_names([wanted], names):
            return str(found[wanted])
        if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
            return str(names[int(wanted) - 1])
        raise ValueError(f"There is no column {wanted!r}. {suggest(wanted, names)}")

    def columns(self, entries: Iterable[str]) -> list[str]:
        """The columns in an option's values, each of which may list several with commas."""
        lists = ([entry] if entry in self.cells else entry.split(",") for entry in entries)
        return list(map(self.column, chain(*lists)))

    def select(self, names: Iterable[str]) -> pd.DataFrame:
        """These columns, unless they hold a workbook's formulas that were never computed."""
        cells = self.cells[list(names)]
        for name in cells:
            if not self.sep and len(lines := cells.index[cells[name] == UNSAVED]):
                raise ValueError(
                    f"{self.name}: in the column {name!r}, the cell on line {lines[0]} is a formula with no "
                    "saved value. Open the workbook in a spreadsheet program and save it, or train with "
                    f"--drop {name!r}."
                )
        return cells


def read_table(
    path: Path,
    options: ReadOptions | None = None,
    target: str | None = None,
    layouts: Sequence[list[str]] = (),
) -> Table:
    """Read a delimited text file or a workbook.

    `layouts` are the lists of columns that the file is expected to have, fullest first. Like `target`, they
    help to find the header, or they stand in for it. With `layouts` and no `target`, the rows are to be
    predicted, so even empty ones are kept.
    """
    path, options, notes = Path(path), options or ReadOptions(), Notes()
    expected = [*chain(*layouts[:1]), *([target] if target and not target.isdecimal() else [])]
    keep_empty = bool(layouts) and not target
    with naming_file(path.name):
        grid = _open(path, options, expected, any(len(layout) == 1 for layout in layouts), notes)
        top = _top_rows(grid)
        header, start = find_header(top, options.header_line, expected, notes)
        if keep_empty and not any(map(any, top[:start])):
            start = 0
        sample = [row for row in top[start:] if any(row) or (keep_empty and row)]
        if not sample:
            raise ValueError("It has no rows of data.")
        names = _distinct_names(header, notes) if header else _assumed_names(sample, layouts, notes)
        if len(names) == 1 and not layouts:
            raise ValueError("It has only one column. If another character separates its cells, give --sep.")
        filled = grid.cells.notna().to_numpy()[start:]
        if (too_long := filled[:, len(names) :].any(axis=1)).any():
            problem = f"Line {start + too_long.argmax() + 1} has more cells than the table has columns."
            if all(len(row) == len(header) + 1 for row in sample):
                problem = "Rows have one cell more than the header. If it is a row's name, add a heading."
            advice = "Put quotes around a cell that holds the separator, or give --sep or --header."
            raise ValueError(f"{problem} {advice}")

    cells = grid.cells.iloc[start:, : len(names)].infer_objects()
    cells.index, cells.columns = pd.RangeIndex(start + 1, len(grid.cells) + 1, name="line"), names
    is_row = find_rows(cells, filled, grid.lengths[start:], header, notes)
    kept = is_row if keep_empty else is_row & filled.any(axis=1)
    notes.add_lines("Empty rows skipped", cells.index[is_row & ~kept])
    # A table may start in column B.
    first = next((at for at, name in enumerate(header) if name or filled[kept, at].any()), 0)
    cells, numbers = cells[kept].iloc[:, first:], pd.Series(is_row.cumsum(), cells.index)[kept]
    return Table(path.name, cells, bool(header), numbers, grid.sep, grid.guessed_encoding, notes)


def _open(path: Path, options: ReadOptions, expected: list[str], lone: bool, notes: Notes) -> Grid:
    if (size := path.stat().st_size) > MAX_BYTES:
        raise ValueError(f"It holds {size / 1e9:.1f} GB, and the limit is {MAX_BYTES / 1e9:.0f} GB.")
    content = path.read_bytes()
    if content.startswith(SIGNATURES):
        return read_sheet(content, options.sheet, notes)
    return read_delimited(content, options, expected, lone, notes)


def _top_rows(grid: Grid) -> Rows:
    """Enough rows to judge the layout by, as text. Wide rows needn't be many."""
    count = np.clip(50_000 // grid.cells.shape[1], 50, SAMPLE_ROWS)
    top = []
    for row, length in zip(grid.cells.head(count).to_numpy(object, na_value=""), grid.lengths, strict=False):
        top.append([cell.strip() if isinstance(cell, str) else tidy(cell) for cell in row[:length]])
    if not any(map(any, top)):
        raise ValueError("It is empty.")
    return top


def _distinct_names(header: list[str], notes: Notes) -> list[str]:
    names: dict[str, None] = {}
    for number, cell in enumerate(header, start=1):
        name = tidy(cell) or f"column {number}"
        while name in names:
            name = f"{name} ({number})"
            notes.add("Repeated names got their column's number", [repr(name)])
        names[name] = None
    return list(names)


def _assumed_names(sample: Rows, layouts: Sequence[list[str]], notes: Notes) -> list[str]:
    """Names for a table without a header."""
    written, used = mode(map(len, sample)), used_width(sample)
    fitting = [layout for width in (written, used) for layout in layouts if len(layout) == width]
    if layouts and not fitting:
        raise ValueError(f"It has no header, and {used} columns where {len(layouts[0])} are expected.")
    order = "taken in the order of the training file" if fitting else "numbered from 1"
    notes.append(f"There is no header, so the columns are {order}; --header overrules this.")
    return fitting[0] if fitting else [f"column {number}" for number in range(1, used + 1)]
