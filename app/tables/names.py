"""The columns' names: from the header, which may take several lines, or else from the training file."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest

from tinygraph.models.categories import tidy

from ..hints import noted
from .header import SURVEY_FILLERS, find_start, is_lower_tier, is_units_row


def find_header(
    top: list[list[str]], told: int | None, expected: list[str]
) -> tuple[list[str], int, list[str]]:
    """The header's cells, if there is one, the index of the first line of data, and notes."""
    notes = []
    if told is None:
        nameless = bool(expected) and all(re.fullmatch(r"column \d+", name) for name in expected)
        first, has_header = find_start(top, expected, likely_header=not nameless)
    elif 0 < told <= len(top) and any(top[told - 1]):
        first, has_header = told - 1, True
    elif told == 0:
        first, has_header = 0, False
    else:
        raise ValueError(f"--header {told} points at a line that holds no names.")
    tiers = range(max(first - 1, 0), first + 1) if has_header and told is None else ()
    upper = next((at for at in tiers if is_lower_tier(top, at + 1)), None)
    first = first if upper is None else upper
    if titles := [row for row in top[:first] if any(row)]:
        shown = " ".join(filter(None, titles[0]))[:60]
        notes.append(
            f"Lines skipped above the table: {len(titles)}, from {shown!r}; --header overrules this."
        )
    if not has_header:
        return [], first, notes
    header, start = top[first], first + 1
    if upper is not None:
        fillers = {"", *SURVEY_FILLERS}.difference(expected)  # a saved model keeps the names that it has
        pairs = zip_longest(header, top[start], fillvalue="")
        header = [name if lower in fillers else lower for name, lower in pairs]
        start += 1
        notes.append(f"Lines {start - 1} and {start} together hold the column names.")
    if any(row and row[0].startswith('{"ImportId"') for row in top[start + 1 : start + 2]):
        notes.append(f"Skipped lines {start + 1} and {start + 2}, a Qualtrics export's questions and ids.")
        start += 2
    elif start < len(top) and is_units_row(top, start):
        notes.append(f"Skipped line {start + 1}, which holds units, questions or dashes.")
        start += 1
    # A column may lack a name, as pandas' index does. One that lacks cells too is a trailing separator.
    while not header[-1] and not any(any(row[len(header) - 1 : len(header)]) for row in top[start:]):
        header = header[:-1]
    return header, start, notes


def name_columns(header: list[str]) -> tuple[list[str], list[str]]:
    """Names that all differ, and notes."""
    names: dict[str, None] = {}
    renamed = []
    for number, cell in enumerate(header, start=1):
        name = tidy(cell) or f"column {number}"
        while name in names:
            name = f"{name} ({number})"
            renamed.append(repr(name))
        names[name] = None
    return list(names), noted("Repeated names got their column's number", renamed)


def assume_columns(sample: list[list[str]], layouts: Sequence[list[str]]) -> tuple[list[str], list[str]]:
    """Names for a table without a header, and notes."""
    written = Counter(map(len, sample)).most_common(1)[0][0]
    used = max(at + 1 for row in sample for at, cell in enumerate(row) if cell)
    fitting = [layout for width in (written, used) for layout in layouts if len(layout) == width]
    if layouts and not fitting:
        raise ValueError(
            f"It has no header, and its {used} columns don't match the {len(layouts[0])} expected."
        )
    order = "taken in the order of the training file" if fitting else "numbered from 1"
    names = fitting[0] if fitting else [f"column {number}" for number in range(1, used + 1)]
    return names, [f"There is no header, so the columns are {order}; --header overrules this."]
