"""Lines below the header that are not rows of data, or not whole ones. None is dropped without a note."""

import re

import numpy as np
import pandas as pd

from tinygraph.models import cell_key, tidy

from .delimiters import split_lines
from .header import Body

TOO_LONG = (
    "Line {line} has more cells than the table has columns. "
    "Put quotes around a cell that holds the separator, or give --sep or --header."
)
_TOTAL = re.compile(r"((grand )?totals?|sum|tổng|tổng cộng|tổng số):?")


def trim_rows(
    cells: pd.DataFrame, header: list[str], width: int, text: str, sep: str, notes: list[str]
) -> tuple[pd.DataFrame, list[int]]:
    """The table's rows, and the lines of those whose cells are all empty.

    `cells` has a row for each line of `text` below the header, and spare columns.
    """
    filled = cells.notna().to_numpy()
    if (long := filled[:, width:].any(axis=1)).any():
        raise ValueError(TOO_LONG.format(line=cells.index[long][0]))

    # Only a line whose last cell is blank can be empty or short, so only those are looked at again.
    suspects = cells.index[~filled[:, width - 1]].tolist()
    lines = text.split("\n") if suspects else []
    rows = dict(zip(suspects, split_lines((lines[line - 1] for line in suspects), sep), strict=True))
    empty = {line for line, row in rows.items() if not any(row)}
    data = cells.index.difference(list(empty)).tolist() if empty else cells.index.tolist()

    footer = []
    while len(data) > 1 and _is_footer(cells, data[-1], len(rows.get(data[-1], ())) == 1, width):
        footer.append(data.pop())
        notes.append(f"Skipped line {footer[-1]} below the table: {_first_cell(cells, footer[-1])[:60]!r}.")
    if repeats := _repeated_headers(cells, header):
        notes.append(f"Lines skipped that repeat the header: {len(repeats):,}, from line {repeats[0]}.")

    # An empty row is written as ",," or "". A bare line is one only inside a table of one column.
    end = data[-1] if data else 0
    written = {line for line in empty if lines[line - 1].strip(" ") and (line < end or not footer)}
    inside = {line for line in empty if line < end}
    blank = written | inside if width == 1 else written
    if bare := inside - blank:
        notes.append(f"Empty lines skipped: {len(bare):,}.")
    gone = (empty - blank).union(footer, repeats)

    last_used = np.flatnonzero(filled[:, :width].any(axis=0)).max(initial=0)
    if short := [line for line, row in rows.items() if any(row) and not row[last_used:] and line not in gone]:
        notes.append(
            f"Lines with too few cells: {len(short):,}, from line {short[0]}. The rest count as blank."
        )
    return cells.drop(index=list(gone)) if gone else cells, sorted(blank)


def _first_cell(cells: pd.DataFrame, line: int) -> str:
    return next(filter(None, map(tidy, cells.loc[line])), "")


def _is_footer(cells: pd.DataFrame, line: int, lone: bool, width: int) -> bool:
    """A code fence, a remark below a wide table, or the totals. A `lone` line has no separator."""
    first, last = _first_cell(cells, line), cells.loc[:line].tail(40).dropna(how="all")
    if first == "```" or (lone and width > 2 and " " in first):
        return True
    total = width > 1 and _TOTAL.fullmatch(cell_key(first)) and cells.eq(first).to_numpy().sum() <= 1
    if not total and not (width > 2 and " " in first and last.iloc[-1].count() <= width / 2):
        return False
    rows = [list(map(tidy, row)) for row in last.to_numpy()]
    votes = Body(rows).votes(rows[-1])
    # In a sheet, a source or a signature shows as a few words where numbers belong.
    return not votes.repeated and bool(total or (votes.words and not votes.numbers))


def _repeated_headers(cells: pd.DataFrame, header: list[str]) -> list[int]:
    """The lines that are the header again, as where two exports were joined."""
    named = [at for at, name in enumerate(header) if name]
    if len(named) < 2:
        return []
    lines = cells.index
    for at in named:
        lines = lines[cells.loc[lines, at].isin([header[at]])] if len(lines) else lines
    return list(lines)
