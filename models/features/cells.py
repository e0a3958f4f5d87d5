"""When two cells of a table, or two column names, are the same thing spelt differently."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any

import pandas as pd

# Ways to write "no value", in lower case. "None" is not among them: it is often a real answer.
MISSING = frozenset(["", "?", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "null", "\\n"])

_UNPRINTABLE = re.compile(
    r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2066-\u2069\ufeff]"
)
_WHOLE_NUMBER = re.compile(r"([+-]?[0-9]{1,30})([.,]0{1,2})?")


def tidy(cell: Any) -> str:
    """A cell as text, without padding, line breaks, colour codes or control characters."""
    if isinstance(cell, float) and cell.is_integer():
        return f"{cell:.0f}"
    text = "" if pd.isna(cell) else str(cell)
    return " ".join(unicodedata.normalize("NFC", _UNPRINTABLE.sub("", text)).split())


def cell_key(cell: Any) -> str:
    """What " Yes" and "YES.", or 1 and "1.0", have in common. A missing cell gives ""."""
    key = unicodedata.normalize("NFKC", tidy(cell)).casefold()
    if whole := _WHOLE_NUMBER.fullmatch(key):
        return str(int(whole[1]))
    return "" if key in MISSING else re.sub(r"(?<=[^\W\d])\.$", "", key)


def spellings(cells: "pd.Series[Any]", key: Callable[[Any], str] = cell_key) -> dict[str, list[str]]:
    """For each distinct key among the cells, the ways it is spelt, commonest first."""
    found: dict[str, list[str]] = {}
    for cell in cells.value_counts(sort=False).sort_values(ascending=False, kind="stable").index:
        found.setdefault(key(cell), []).append(tidy(cell))
    return found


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
