"""Which lines of a file are titles, names, units, data or totals. None is skipped without a note.

A name differs from the cells below it: it is a word above numbers, or a value that a column of few values
never repeats, and seldom a whole sentence. Each column that can tell gets a vote.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import filterfalse, pairwise, zip_longest
from typing import NamedTuple

import numpy as np
import pandas as pd

from tinygraph.models.categories import category_key, tidy
from tinygraph.models.features.cells import name_key
from tinygraph.models.features.numbers import ParsedCells, parse_number
from tinygraph.models.inputs import Array

from ..notes import Notes

SAMPLE_ROWS = 1000  # a file's layout is judged by this many
TOP_ROWS = 30  # the header is looked for among this many
VOTERS = 100  # of a wider table's columns, this many at each end have a vote
SURVEY_FILLERS = {"Response", "Open-Ended Response"}  # what a survey tool writes under a question

_FIGURES = re.compile(r"[0-9.,-]*")  # such a cell is its own name_key, which saves time
_UNIT = re.compile(r"(?i)\D{1,3}|[(\[].*|[^#]*[/%°²³^].*|(year|month|day|hour|unit|count)s?|mmhg|kcal|.+\?")
_TOTAL = re.compile(r"((grand )?totals?|sum|tổng|tổng cộng|tổng số):?")

Rows = list[list[str]]


class Votes(NamedTuple):
    words: int  # above numbers
    numbers: int
    sentences: int
    novel: int  # values that their column doesn't repeat
    repeated: int

    @property
    def for_data(self) -> bool:
        if self.words > 1 and not self.numbers:
            return False
        return self.numbers + self.sentences + self.repeated >= max(self.words + self.novel, 1)

    @property
    def only_words(self) -> bool:
        """Are there words where numbers belong, and no number or usual value?"""
        return self.words > 0 and not self.numbers and not self.repeated


class Body:
    """What the columns of a sample hold."""

    def __init__(self, rows: Rows) -> None:
        self.numeric: set[int] = set()
        self.repeating: dict[int, Counter[str]] = {}
        columns = list(enumerate(zip_longest(*filter(any, rows), fillvalue="")))
        del columns[VOTERS:-VOTERS]
        self.voters = [at for at, _ in columns]
        for at, column in columns:
            low = Counter(map(_kind, column[len(column) // 2 :][-20:]))
            counts = Counter(cell.casefold() for cell in column if cell)
            if low["number"] > low["word"] + low["unreadable"]:
                self.numeric.add(at)
            elif sum(count == 1 for count in counts.values()) + 1 <= counts.total() / 2:
                self.repeating[at] = counts

    def votes(self, row: list[str]) -> Votes:
        cells = {at: row[at] for at in self.voters if at < len(row) and _kind(row[at]) != "blank"}
        numbers = [_kind(cells[at]) == "number" for at in cells if at in self.numeric]
        repeats = [self.repeating[at][cells[at].casefold()] > 1 for at in cells if at in self.repeating]
        free = cells.keys() - self.numeric - self.repeating.keys()
        sentences = sum(len(cells[at].split()) > 5 for at in free)
        return Votes(numbers.count(False), sum(numbers), sentences, repeats.count(False), sum(repeats))


def find_header(top: Rows, told: int | None, expected: list[str], notes: Notes) -> tuple[list[str], int]:
    """The header's cells, if there is one, and the index of the first line of data."""
    if told is None:
        first, height = _find_start(top, expected)
    elif told == 0:
        return [], 0
    elif told <= len(top) and any(top[told - 1]):
        first, height = told - 1, 1
    else:
        raise ValueError(f"--header {told} points at a line that holds no names.")
    if titles := [" ".join(filter(None, row)) for row in top[:first] if any(row)]:
        skipped = f"{len(titles)}, from {titles[0][:60]!r}"
        notes.append(f"Lines skipped above the table: {skipped}; --header overrules this.")
    header, start = top[first], first + height
    if height == 0:
        return [], start
    if height == 2:
        fillers = {"", *SURVEY_FILLERS}.difference(expected)  # a saved model keeps the names that it has
        tiers = zip_longest(*top[first:start], fillvalue="")
        header = [upper if lower in fillers else lower for upper, lower in tiers]
        notes.append(f"Lines {start - 1} and {start} together hold the column names.")
    if any(row and row[0].startswith('{"ImportId"') for row in top[start + 1 : start + 2]):
        notes.append(f"Skipped lines {start + 1} and {start + 2}, a Qualtrics export's questions and ids.")
        start += 2
    elif start < len(top) and _starts_with_units(top[start:]):
        notes.append(f"Skipped line {start + 1}, which holds units, questions or dashes.")
        start += 1
    # A column may lack a name, as pandas' index does. One that lacks cells too is a trailing separator.
    return header[: used_width([header, *top[start:]])], start


def _find_start(rows: Rows, names: Sequence[str]) -> tuple[int, int]:
    """The index of the table's first row, and the number of rows in its header, which may hold `names`."""
    filled = [at for at, row in enumerate(rows) if any(row)]
    body, keys = Body(rows), set(map(name_key, names))
    width = sum(map(any, zip_longest(*(rows[at] for at in filled[len(filled) // 2 :]))))
    named = {at: count_names(rows[at], keys) for at in filled[:TOP_ROWS]}
    top = [at for at in named if named[at] or not _is_remark(rows[at])]
    full = [at for at in top if sum(map(bool, rows[at])) > width / 2] or top
    if not full:
        raise ValueError("It holds no table.")

    # The rows above the first data are titles, group names, column names and units.
    first_data = next((at for at in full if body.votes(rows[at]).for_data), None)
    above = full[:1] if first_data is None else [at for at in full if at < first_data]
    with_names = [at for at in top if named[at] > 1 or (named[at] and at in full)]
    above += [at for at in with_names if at == first_data or not body.votes(rows[at]).repeated]
    if above:
        blank_lines = {at: at - filled.index(at) for at in above}
        best = max(above, key=lambda at: (named[at], len(set(rows[at]) - {""}), blank_lines[at], -at))
        had_header = not names or not all(re.fullmatch(r"column \d+", name) for name in names)
        is_header = had_header or named[best] or body.votes(rows[best]).words
        return _with_tiers(rows, best) if is_header else (best, 0)

    first = full[0]
    if _counts_up(rows[first]) and not any(map(_counts_up, rows[first + 1 : first + 2])):
        return _with_tiers(rows, first)
    votes = body.votes(rows[first])
    for_names, for_data = votes.words + votes.novel, votes.numbers + votes.sentences
    is_tied = not names and for_names >= max(for_data, 1)
    if (is_tied or (votes.novel and len(filled) > TOP_ROWS)) and not votes.repeated:
        line = first + 1
        raise ValueError(f"Line {line} could be column names or data. Give --header {line} or --header none.")
    # Rows of the table's own width belong to it even if most of their cells are blank.
    while first - 1 in top and len(row := rows[first - 1]) == len(rows[first]):
        if not body.votes(row).for_data and set(map(_kind, row)) != {"blank"}:
            break
        first -= 1
    return first, 0


def _with_tiers(rows: Rows, at: int) -> tuple[int, int]:
    """Where the header that has this row starts, and whether it takes 1 row or 2."""
    if at > 0 and _starts_with_tiers(rows[at - 1 :]):
        return at - 1, 2
    return at, 2 if _starts_with_tiers(rows[at:]) else 1


def _starts_with_tiers(rows: Rows) -> bool:
    """Do the first two rows fill each other's gaps, as merged cells or a survey's questions do?"""
    if len(rows) < 3 or sum(map(bool, rows[0])) < 2:
        return False
    upper, lower, *below = rows
    fillers = sum(cell in SURVEY_FILLERS for cell in lower)
    if fillers and fillers + lower.count("") > 1:  # unless it is a value, as in "Response" or "Relapse"
        return all(map(SURVEY_FILLERS.isdisjoint, below)) and not Body(rows[1:]).votes(lower).numbers
    pairs = list(zip_longest(upper, lower, fillvalue=""))
    merged_across = any(under and not over for over, under in pairs)
    merged_down = any(over and under in ("", over) for over, under in pairs)
    if not (merged_across and merged_down):
        return False
    upper_votes, lower_votes = map(Body(rows[1:]).votes, rows[:2])
    return lower_votes.only_words and lower_votes.words > 1 and not upper_votes.numbers


def _starts_with_units(rows: Rows) -> bool:
    """Has the first row only words such as "mm" and "kg" above numbers, only dashes, or (1), (2), (3)?"""
    row = rows[0]
    if row[:3] == ["(1)", "(2)", "(3)"] or (len(row) > 2 and set("".join(row)) == {"-"}):
        return True
    cells = [cell for cell in row if _kind(cell) != "blank"]
    if sum(bool(_UNIT.fullmatch(cell)) for cell in cells) <= len(cells) / 2:
        return False
    votes = Body(rows).votes(row)
    return votes.only_words and not votes.sentences and (votes.words > 1 or len(row) > 2)


def count_names(row: list[str], keys: set[str]) -> int:
    """How many of the names with these keys the row holds."""
    return len(keys.intersection([*row, *map(name_key, filterfalse(_FIGURES.fullmatch, row))]))


def used_width(rows: Rows) -> int:
    """The number of columns up to the last that has a filled cell."""
    return max(at + 1 for at, column in enumerate(zip_longest(*rows)) if any(column))


def _kind(cell: str) -> str:
    return parse_number(cell)[1].kind


def _is_remark(row: list[str]) -> bool:
    """A code fence, Excel's "sep=;", or a line such as "Exported:, 2 May"."""
    cells = [cell for cell in row if cell]
    setting = len(cells) == 2 and cells[0].endswith(":") and not cells[1].endswith(":")
    return setting or cells[0].startswith(("```", "sep="))


def _counts_up(row: list[str]) -> bool:
    """Are the names numbers, as in 0, 1, 2 or 2019, 2020, 2021?"""
    numbers = [int(key) for key in map(category_key, row) if key.isdecimal()]
    return len(numbers) >= max(3, len(row) - 2) and all(b - a == 1 for a, b in pairwise(numbers))


def find_rows(cells: pd.DataFrame, filled: Array, lengths: Array, header: list[str], notes: Notes) -> Array:
    """Which lines below the header are rows. `lengths` counts the cells on each, `filled` or not."""
    lines, is_empty = cells.index, ~filled.any(axis=1)
    data, footer = np.flatnonzero(~is_empty), {}
    while len(data) > 1 and (remark := _footer_text(cells.iloc[: data[-1] + 1], lengths[data[-1]])):
        footer[lines[data[-1]]] = remark
        data = data[:-1]
    notes.add("Skipped below the table", [f"line {line} ({footer[line][:60]!r})" for line in sorted(footer)])
    repeats = lines[_repeated_headers(cells, header)]
    notes.add_lines("Lines skipped that repeat the header", repeats)

    # An empty row is written as ",," or "". A bare line is one only inside a table of one column.
    is_inside = np.arange(len(lines)) < data.max(initial=0)
    is_row = ~is_empty | ((lengths > 0) & (is_inside | (not footer)))
    if cells.shape[1] == 1:
        is_row |= is_inside
    notes.add_lines("Empty lines skipped", lines[is_inside & ~is_row])
    is_row &= ~lines.isin([*footer, *repeats])
    is_short = is_row & ~is_empty & (lengths <= np.flatnonzero(filled.any(axis=0)).max(initial=0))
    notes.add_lines("Lines with too few cells", lines[is_short], "The rest count as blank.")
    return np.asarray(is_row)


def _footer_text(cells: pd.DataFrame, length: int) -> str:
    """The last row's first cell if that row is a code fence, a remark below a wide table, or the totals."""
    width, row = cells.shape[1], list(map(tidy, cells.iloc[-1]))
    first, *others = [cell for cell in row if cell] or [""]
    is_phrase = width > 2 and " " in first
    if first == "```" or (is_phrase and length == 1):
        return first
    says_total = width > 1 and _TOTAL.fullmatch(category_key(first))
    if not says_total and not (is_phrase and 1 + len(others) <= width / 2):
        return ""
    votes = Body([list(map(tidy, each)) for each in cells.tail(40).to_numpy()]).votes(row)
    if says_total:  # which may also be a firm's name
        return first if not others or (votes.words and not votes.repeated) or _adds_up(cells) else ""
    return first if votes.only_words else ""  # as a source or a signature shows in a sheet


def _adds_up(cells: pd.DataFrame) -> bool:
    """Are most numbers in the last row the sums of their columns?"""
    are_sums = []
    for parsed in (ParsedCells(column) for _, column in cells.items()):
        if abs(parsed.values[-1]) > 0:
            readings = parsed.values, parsed.with_thousands(parsed.where("ambiguous", ".", ","))
            are_sums.append(any(np.isclose(np.nansum(each[:-1]), each[-1], 1e-3) for each in readings))
    return sum(are_sums) > len(are_sums) / 2


def _repeated_headers(cells: pd.DataFrame, header: list[str]) -> Array:
    """The places of the rows that are the header again, as where two exports were joined."""
    named = [at for at, name in enumerate(header) if name]
    rows = np.arange(len(cells) if len(named) > 1 else 0)
    for at in named:
        rows = rows[cells.iloc[rows, at].isin([header[at]])] if len(rows) else rows
    return rows
