"""Where in a file the table starts, and whether it starts with names.

A name differs from the cells below it: it is a word above numbers, or a value that a column of few values
never repeats, and seldom a whole sentence. Each column that can tell gets a vote.
"""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import pairwise, zip_longest
from typing import NamedTuple

from tinygraph.models.categories import category_key
from tinygraph.models.features.cells import name_key
from tinygraph.models.features.numbers import parse_number

SAMPLE_ROWS = 1000  # a file's layout is judged by this many
TOP_ROWS = 30  # the header is looked for among this many
VOTERS = 100  # of a wider table's columns, this many at each end have a vote
_FIGURES = re.compile(r"[0-9.,-]*")  # such a cell is its own name_key, which saves time
_UNIT = re.compile(r"(?i)\D{1,3}|[(\[].*|[^#]*[/%°²³^].*|(year|month|day|hour|unit|count)s?|mmhg|kcal|.+\?")
SURVEY_FILLERS = ("Response", "Open-Ended Response")  # what a survey tool writes under a question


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


class Body:
    """What the columns of a sample hold."""

    def __init__(self, rows: list[list[str]]) -> None:
        self.numeric: set[int] = set()
        self.repeating: dict[int, Counter[str]] = {}
        columns = list(enumerate(zip_longest(*rows, fillvalue="")))
        del columns[VOTERS:-VOTERS]
        self.voters = [at for at, _ in columns]
        for at, column in columns:
            low = [cell for cell in column[len(column) // 2 :][-20:] if not _is_blank(cell)]
            if sum(_is_number(cell) for cell in low) > len(low) / 2:
                self.numeric.add(at)
                continue
            counts = Counter(cell.casefold() for cell in column if cell)
            if 0 < sum(count == 1 for count in counts.values()) + 1 <= counts.total() / 2:
                self.repeating[at] = counts

    def votes(self, row: list[str]) -> Votes:
        cells = {at: row[at] for at in self.voters if at < len(row) and not _is_blank(row[at])}
        numbers = [_is_number(cells[at]) for at in self.numeric & cells.keys()]
        repeats = [
            self.repeating[at][cells[at].casefold()] > 1 for at in self.repeating.keys() & cells.keys()
        ]
        free = cells.keys() - self.numeric - self.repeating.keys()
        sentences = sum(len(cells[at].split()) > 5 for at in free)
        return Votes(numbers.count(False), sum(numbers), sentences, repeats.count(False), sum(repeats))


def find_start(rows: list[list[str]], names: Sequence[str], likely_header: bool) -> tuple[int, bool]:
    """The index of the table's first row, and whether that row is a header, which may hold `names`."""
    filled = [row for row in rows if any(row)]
    body, keys = Body(filled), set(map(name_key, names))
    width = sum(map(any, zip_longest(*filled[len(filled) // 2 :])))

    @cache
    def named(at: int) -> int:
        return count_names(rows[at], keys)

    top = [at for at, row in enumerate(rows) if any(row)][:TOP_ROWS]
    top = [at for at in top if not _is_remark(rows[at]) or named(at)]
    full = [at for at in top if sum(map(bool, rows[at])) > width / 2] or top
    if not full:
        raise ValueError("It holds no table.")

    # The rows above the first data are titles, group names, column names and units.
    first_data = next((at for at in full if body.votes(rows[at]).for_data), None)
    above = full[:1] if first_data is None else [at for at in full if at < first_data]
    with_names = [at for at in top if named(at) and (at in full or named(at) > 1)]
    above += [at for at in with_names if at == first_data or not body.votes(rows[at]).repeated]
    if above:
        blank_lines = {at: sum(not any(row) for row in rows[:at]) for at in above}
        best = max(above, key=lambda at: (named(at), len(set(rows[at]) - {""}), blank_lines[at], -at))
        return best, likely_header or bool(named(best) or body.votes(rows[best]).words)

    first = full[0]
    if _counts_up(rows[first]) and not any(map(_counts_up, rows[first + 1 : first + 2])):
        return first, True
    votes = body.votes(rows[first])
    tied = not names and 0 < votes.words + votes.novel >= votes.numbers + votes.sentences
    if (tied or (votes.novel and len(filled) > TOP_ROWS)) and not votes.repeated:
        raise ValueError(
            f"Line {first + 1} could be column names or data. Give --header {first + 1} or --header none."
        )
    # Rows of the table's own width belong to it even if most of their cells are blank.
    while (
        first - 1 in top
        and len(rows[first - 1]) == len(rows[first])
        and _is_sparse_data(body, rows[first - 1])
    ):
        first -= 1
    return first, False


def count_names(row: list[str], keys: set[str]) -> int:
    """How many of the names with these keys the row holds."""
    return len(keys.intersection(cell if _FIGURES.fullmatch(cell) else name_key(cell) for cell in row))


def is_units_row(rows: list[list[str]], at: int) -> bool:
    """Does this row hold only words such as "mm" and "kg" above numbers, only dashes, or (1), (2), (3)?"""
    if rows[at][:3] == ["(1)", "(2)", "(3)"]:
        return True
    if len(rows[at]) > 2 and set("".join(rows[at])) == {"-"}:
        return True
    cells = [cell for cell in rows[at] if not _is_blank(cell)]
    if sum(bool(_UNIT.fullmatch(cell)) for cell in cells) <= len(cells) / 2:
        return False
    votes = Body([row for row in rows[at:] if any(row)]).votes(rows[at])
    least_words = 2 if len(rows[at]) < 3 else 1
    return votes.words >= least_words and not (votes.numbers or votes.sentences or votes.repeated)


def is_lower_tier(rows: list[list[str]], at: int) -> bool:
    """Do this row and the one above fill each other's gaps, as merged cells or a survey's questions do?"""
    if at + 1 >= len(rows) or sum(map(bool, rows[at - 1])) < 2:
        return False
    fillers = [place for place, cell in enumerate(rows[at]) if cell in SURVEY_FILLERS]
    if (
        fillers and len(fillers) + rows[at].count("") > 1
    ):  # unless it is a value, as in "Response" or "Relapse"
        below = {cell for row in rows[at + 1 :] for cell in row}
        return below.isdisjoint(SURVEY_FILLERS) and not Body(rows[at:]).votes(rows[at]).numbers
    pairs = list(zip_longest(rows[at - 1], rows[at], fillvalue=""))
    merged_across = any(lower and not upper for upper, lower in pairs)
    merged_down = any(upper and lower in ("", upper) for upper, lower in pairs)
    if not (merged_across and merged_down):
        return False
    body = Body([row for row in rows[at:] if any(row)])
    upper, lower = body.votes(rows[at - 1]), body.votes(rows[at])
    return lower.words > 1 and not (upper.numbers or lower.numbers or lower.repeated)


def _is_number(cell: str) -> bool:
    return parse_number(cell)[1].kind == "number"


def _is_blank(cell: str) -> bool:
    return parse_number(cell)[1].kind == "blank"


def _is_sparse_data(body: Body, row: list[str]) -> bool:
    return body.votes(row).for_data or all(map(_is_blank, row))


def _is_remark(row: list[str]) -> bool:
    """A code fence, Excel's "sep=;", or a line such as "Exported:, 2 May"."""
    cells = [cell for cell in row if cell]
    setting = len(cells) == 2 and cells[0].endswith(":") and not cells[1].endswith(":")
    return setting or cells[0].startswith(("```", "sep="))


def _counts_up(row: list[str]) -> bool:
    """Are the names numbers, as in 0, 1, 2 or 2019, 2020, 2021?"""
    numbers = [int(key) for key in map(category_key, row) if key.isdecimal()]
    return len(numbers) >= max(3, len(row) - 2) and all(b - a == 1 for a, b in pairwise(numbers))
