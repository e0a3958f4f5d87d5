"""Lines below the header that are not rows of data, or not whole ones. None is dropped without a note."""

import re

import numpy as np
import pandas as pd

from tinygraph.models import cell_key, tidy

from .delimiters import split_lines

TOO_LONG = (
    "Line {line} has more cells than the table has columns. "
    "Put quotes around a cell that holds the separator, or give --sep or --header."
)
_TOTAL = re.compile(r"((grand )?totals?|sum|tổng|tổng cộng|tổng số):?")


def trim_rows(
    cells: pd.DataFrame, header: list[str], width: int, text: str, sep: str, notes: list[str]
) -> pd.DataFrame:
    """The rows of data. `cells` has a row for each line of `text` below the header, and spare columns."""
    filled = cells.notna().to_numpy()
    if (long := filled[:, width:].any(axis=1)).any():
        raise ValueError(TOO_LONG.format(line=cells.index[long][0]))

    # Only a line whose last cell is blank can be empty or short, so only those are looked at again.
    suspects = cells.index[~filled[:, width - 1]].tolist()
    lines = text.split("\n") if suspects else []
    rows = dict(zip(suspects, split_lines((lines[line - 1] for line in suspects), sep), strict=True))
    # In a table of one column, "" is a row with a blank cell.
    empty = {line for line, row in rows.items() if not any(row) and (width > 1 or '"' not in lines[line - 1])}
    data = cells.index.difference(list(empty)).tolist() if empty else cells.index.tolist()

    skipped = []
    while len(data) > 1 and _is_footer(cells, data[-1], rows.get(data[-1]), width):
        skipped.append(data.pop())
        notes.append(f"Skipped line {skipped[-1]} below the table: {_first_cell(cells, skipped[-1])[:60]!r}.")
    if inside := sum(line < data[-1] for line in empty):
        notes.append(f"Empty lines skipped: {inside:,}.")
    if repeats := _repeated_headers(cells, header):
        notes.append(f"Lines skipped that repeat the header: {len(repeats):,}, from line {repeats[0]}.")
    gone = empty.union(skipped, repeats)

    last_used = np.flatnonzero(filled[:, :width].any(axis=0)).max(initial=0)
    if short := [line for line, row in rows.items() if len(row) <= last_used and line not in gone]:
        notes.append(
            f"Lines with too few cells: {len(short):,}, from line {short[0]}. The rest count as blank."
        )
    return cells.drop(index=list(gone)) if gone else cells


def _first_cell(cells: pd.DataFrame, line: int) -> str:
    return next(filter(None, map(tidy, cells.loc[line])), "")


def _is_footer(cells: pd.DataFrame, line: int, row: list[str] | None, width: int) -> bool:
    """A code fence, a remark on its own below a wide table, or the totals."""
    first = _first_cell(cells, line)
    remark = row is not None and len(row) == 1 and width > 2 and " " in first
    if first == "```" or remark:
        return True
    return width > 1 and bool(_TOTAL.fullmatch(cell_key(first))) and cells.eq(first).to_numpy().sum() <= 1


def _repeated_headers(cells: pd.DataFrame, header: list[str]) -> list[int]:
    """The lines that are the header again, as where two exports were joined."""
    named = [at for at, name in enumerate(header) if name]
    if len(named) < 2:
        return []
    lines = cells.index
    for at in named:
        lines = lines[cells.loc[lines, at].isin([header[at]])] if len(lines) else lines
    return list(lines)
