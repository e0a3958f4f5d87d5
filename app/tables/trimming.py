"""Lines below the header that are not rows of data, or not whole ones. None is dropped without a note."""

import re

import numpy as np
import pandas as pd

from tinygraph.models.categories import category_key, tidy
from tinygraph.models.features.numbers import ParsedCells

from ..hints import noted
from .header import Body

_TOTAL = re.compile(r"((grand )?totals?|sum|tổng|tổng cộng|tổng số):?")


def trim_rows(
    cells: pd.DataFrame, widths: pd.Series, header: list[str]
) -> tuple[pd.DataFrame, np.ndarray, list[str]]:
    """The table's rows, which of them are empty, and notes. `widths` counts the cells on each line."""
    filled = cells.notna().to_numpy()
    lines, empty = cells.index.to_numpy(), ~filled.any(axis=1)
    data, footer = lines[~empty], []
    while len(data) > 1 and _is_footer(cells, data[-1], lone=widths[data[-1]] == 1):
        footer.append(data[-1])
        data = data[:-1]
    shown = [f"line {line} ({_filled(cells, line)[0][:60]!r})" for line in reversed(footer)]
    notes = noted("Skipped below the table", shown)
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


def _filled(cells: pd.DataFrame, line: int) -> list[str]:
    return [text for text in map(tidy, cells.loc[line]) if text] or [""]


def _is_footer(cells: pd.DataFrame, line: int, lone: bool) -> bool:
    """A code fence, a remark below a wide table, or the totals. A `lone` line has no separator."""
    width, row = cells.shape[1], _filled(cells, line)
    is_phrase = width > 2 and " " in row[0]
    if row[0] == "```" or (lone and is_phrase):
        return True
    says_total = width > 1 and _TOTAL.fullmatch(category_key(row[0]))
    if not says_total and not (is_phrase and len(row) <= width / 2):
        return False
    rows = [list(map(tidy, row)) for row in cells.loc[:line].tail(40).dropna(how="all").to_numpy()]
    votes = Body(rows).votes(rows[-1])
    if says_total:  # which may also be a firm's name
        return bool(len(row) == 1 or (votes.words and not votes.repeated) or _adds_up(cells.loc[:line]))
    # In a sheet, a source or a signature shows as a few words where numbers belong.
    return bool(votes.words and not votes.numbers and not votes.repeated)


def _adds_up(cells: pd.DataFrame) -> bool:
    """Are most numbers in the last row the sums of their columns?"""
    are_sums = []
    for parsed in (ParsedCells(column) for _, column in cells.items()):
        if abs(parsed.values[-1]) > 0:
            readings = parsed.values * np.where(
                parsed.where("ambiguous", ".", ","), [[1], [1000]], 1
            )  # of 1.234
            are_sums.append(np.isclose(np.nansum(readings[:, :-1], axis=1), readings[:, -1], 1e-3).any())
    return sum(are_sums) > len(are_sums) / 2


def _repeated_headers(cells: pd.DataFrame, header: list[str]) -> list[int]:
    """The lines that are the header again, as where two exports were joined."""
    named = [at for at, name in enumerate(header) if name]
    if len(named) < 2:
        return []
    for at in named:
        cells = cells[cells.iloc[:, at].isin([header[at]])] if len(cells) else cells
    return list(cells.index)
