"""What the user is told: notes on whatever was skipped or assumed, and what to do about an error."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches

import numpy as np
import pandas as pd

from tinygraph.models.categories import tidy
from tinygraph.models.features.cells import CellError, name_key, quote_cell


class Notes(list[str]):
    """Each stage of a command adds to these. All the items of one kind are listed in one note."""

    def __init__(self) -> None:
        self._kinds: dict[str, tuple[int, list[str]]] = {}  # each one's place, and its items

    def add(self, kind: str, items: Sequence[str], advice: str = "") -> None:
        """Note the items, if there are any."""
        if items:
            place, all_items = self._kinds.setdefault(kind, (len(self), []))
            all_items += items
            self[place : place + 1] = [f"{kind}: {listed(all_items)}. {advice}".rstrip()]

    def add_lines(self, kind: str, lines: pd.Index, advice: str = "") -> None:
        """Count these lines of a file, if there are any, and point at the first."""
        if len(lines):
            self.add(kind, [f"{len(lines):,}, from line {lines[0]}"], advice)

    def add_cells(
        self, kind: str, cells: pd.Series, which: np.ndarray, remark: str = "", advice: str = ""
    ) -> None:
        """Count the cells of a column that `which` marks, if any, and quote the first few different ones."""
        if len(places := np.flatnonzero(which)):
            firsts = places[:100][~cells.iloc[places[:100]].duplicated()][:3]
            quoted = ", ".join(quote_cell(cells, place) for place in firsts)
            quoted += ", …" if len(places) > len(firsts) else ""
            found = f"{len(places):,} in {cells.name!r} ({quoted})"
            self.add(kind, [(found if len(cells) > 1 else f"{quoted} in {cells.name!r}") + remark], advice)


def listed(items: Sequence[str], most: int = 40, between: str = ", ") -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return between.join(items[:most]) + more


def suggest(wanted: str, names: Sequence[str], otherwise: str = "") -> str:
    """A sentence that offers the closest name. If none is close, `otherwise`, or the names to choose from."""
    by_key = {name_key(name): name for name in names}
    if close := get_close_matches(name_key(wanted), by_key, n=1):
        return f"Did you mean {by_key[close[0]]!r}?"
    return otherwise or f"Choose from {listed([repr(name[:40]) for name in names], 30)}."


@contextmanager
def naming_file(name: str, last_resort: str = "") -> Iterator[None]:
    """Add the file's name to an error and, if it is about a cell, the options that settle it."""
    try:
        yield
    except CellError as error:
        options = listed([f"--missing {tidy(cell)[:40]!r}" for cell in error.cells], 5, " ")
        advice = f"Correct that, or give {options} to count it as blank."
        if error.ambiguous:
            advice = "Give --decimal . or --decimal , to say which mark starts a fraction."
        raise ValueError(f"{name}: {error} {advice} {last_resort}".rstrip()) from None
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
