"""Lines below the header that are not rows of data, or not whole ones. None is dropped without a note."""

import re

import numpy as np
import pandas as pd

from tinygraph.models import category_key, tidy

from .header import Body

_TOTAL = re.compile(r"((grand )?totals?|sum|tổng|tổng cộng|tổng số):?")


def trim_rows(
    cells: pd.DataFrame, widths: pd.Series, header: list[str]
) -> tuple[pd.DataFrame, np.ndarray, list[str]]:
    """The table's rows, which of them are empty, and notes. `widths` counts the cells on each line."""
    filled = cells.notna().to_numpy()
    lines, empty = cells.index.to_numpy(), ~filled.any(axis=1)
    notes = []

    data, footer = lines[~empty], []
    while len(data) > 1 and _is_footer(cells, data[-1], lone=widths[data[-1]] == 1):
        footer.append(data[-1])
        data = data[:-1]
        notes.append(f"Skipped line {footer[-1]} below the table: {_first_cell(cells, footer[-1])[:60]!r}.")
    if repeats := _repeated_headers(cells, header):
        notes.append(f"Lines skipped that repeat the header: {len(repeats):,}, from line {repeats[0]}.")

    # An empty row is written as ",," or "". A bare line is one only inside a table of one column.
    inside = lines < (data[-1] if len(data) else 0)
    is_row = ~empty | ((widths.to_numpy() > 0) & (inside | (not footer)))
    if cells.shape[1] == 1:
        is_row |= inside
    if bare := np.count_nonzero(inside & ~is_row):
        notes.append(f"Empty lines skipped: {bare:,}.")
    is_row &= ~np.isin(lines, footer + repeats)

    last_used = np.flatnonzero(filled.any(axis=0)).max(initial=0)
    if len(short := lines[is_row & ~empty & (widths.to_numpy() <= last_used)]):
        notes.append(
            f"Lines with too few cells: {len(short):,}, from line {short[0]}. The rest count as blank."
        )
    return cells if is_row.all() else cells[is_row], empty[is_row], notes


def _first_cell(cells: pd.DataFrame, line: int) -> str:
    return next(filter(None, map(tidy, cells.loc[line])), "")


def _is_footer(cells: pd.DataFrame, line: int, lone: bool) -> bool:
    """A code fence, a remark below a wide table, or the totals. A `lone` line has no separator."""
    width = cells.shape[1]
    row = [text for text in map(tidy, cells.loc[line]) if text]
    first = "".join(row[:1])
    if first == "```" or (lone and width > 2 and " " in first):
        return True
    total = width > 1 and _TOTAL.fullmatch(category_key(first)) and cells.eq(first).to_numpy().sum() <= 1
    if not total and not (width > 2 and " " in first and len(row) <= width / 2):
        return False
    rows = [list(map(tidy, row)) for row in cells.loc[:line].tail(40).dropna(how="all").to_numpy()]
    votes = Body(rows).votes(rows[-1])
    # In a sheet, a source or a signature shows as a few words where numbers belong.
    return not votes.repeated and bool(total or (votes.words and not votes.numbers))


def _repeated_headers(cells: pd.DataFrame, header: list[str]) -> list[int]:
    """The lines that are the header again, as where two exports were joined."""
    named = [at for at, name in enumerate(header) if name]
    if len(named) < 2:
        return []
    rows = np.arange(len(cells))
    for at in named:
        if len(rows):
            column = cells.iloc[:, at]
            rows = rows[column.iloc[rows].isin([header[at]]).to_numpy()]
    return list(cells.index[rows])
