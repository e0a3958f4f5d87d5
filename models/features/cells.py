"""A table's cells and column names: which are blank, which are alike, and how to point at one."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..categories import category_key, tidy

# Ways to write "no value", in lower case. "None" is not among them: it is often a real answer.
MISSING = frozenset(["", "?", "na", "n/a", "n.a.", "n.a", "#n/a", "#na", "<na>", "nan", "null", "\\n"])
DASHES = frozenset(["-", "--", "–", "—"])
NO_NUMBER = MISSING | {"missing", "unknown"}
BLANK_OR_ZERO = DASHES | {".", "..", "none", "nil"}
NO_LABEL = MISSING | DASHES | {"#value!", "#div/0!", "#ref!", "#name?", "#num!"}


class CellError(ValueError):
    """A cell can't be read. It is `ambiguous` if knowing the decimal mark would settle it."""

    def __init__(self, message: str, cells: Sequence[object] = (), ambiguous: bool = False) -> None:
        super().__init__(message)
        self.cells, self.ambiguous = cells, ambiguous  # the different cells with this problem


def quote_cell(cells: pd.Series, at: int | np.intp) -> str:
    """The cell at this place, and where a user finds it."""
    text = repr(tidy(cells.iloc[at])[:40])
    if cells.index.name == "line":
        return f"{text} on line {cells.index[at]}"
    return f"{text} in row {cells.index[at]}" if len(cells) > 1 else text


def blank_out(cells: pd.Series, missing: Sequence[str]) -> pd.Series:
    """The cells, with NaN for those that mean "no value" here. -999 also stands for -999.0."""
    if not missing:
        return cells
    texts = {category_key(cell) + end for cell in missing for end in ("", ".0", ",0", ".00", ",00")}
    numbers = pd.to_numeric(pd.Series(missing), errors="coerce").dropna().tolist()
    return cells.mask(cells.isin([*missing, *texts]) | cells.isin(numbers))


def cell_key(cell: Any) -> str:
    """The cell's `category_key`, or "" if it is a way to write "no value"."""
    key = category_key(cell)
    return "" if key.casefold() in MISSING else key


def na_is_a_code(values: Collection[str], longest: int) -> bool:
    """Beside codes of up to so many capitals, such as EU and AS, NA is North America and not a blank."""
    code = rf"(?!YES$|TRUE$|MALE$)[A-Z]{{2,{longest}}}"
    return len(values) > 1 and all(re.fullmatch(code, value) for value in values)


def name_key(name: Any) -> str:
    """What "Body Mass" and "body_mass" have in common."""
    return re.sub(r"[ _]|(?<=[^\W\d])[.-](?=\w)", "", unicodedata.normalize("NFKC", tidy(name)).casefold())


def match_names(wanted: Iterable[str], present: Iterable[Any]) -> dict[str, Any]:
    """Pair each wanted name with the same name in `present`, or else with the only one like it."""
    wanted, present = list(wanted), set(present)
    alike: dict[str, list[Any]] = {}
    for name in present.difference(wanted):
        alike.setdefault(name_key(name), []).append(name)
    pairs = {}
    for name in wanted:
        if name in present:
            pairs[name] = name
        elif len(alike.get(name_key(name), [])) == 1:
            pairs[name] = alike.pop(name_key(name))[0]
    return pairs
