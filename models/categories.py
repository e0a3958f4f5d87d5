"""From a category to its code: the one place that says when two cells are the same value.

`find_categories` learns a column's categories, and `Categories.codes` looks up later cells among them.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.arrays import NumpyExtensionArray

from .inputs import EXACT_IN_A_FLOAT, Array

BLANK, UNSEEN = -1, -2  # the codes of cells that are in no category
TRUTH_VALUES = {"false": "0", "true": "1"}

_UNPRINTABLE = re.compile(
    r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2066-\u2069\ufeff]"
)
_ENDING = re.compile(r"(?<=[^\W\d])\.$")  # "Yes."
_WHOLE_NUMBER = re.compile(r"([+-]?[0-9]+)[.,]00?")  # "7.0"
_LETTERS = re.compile(r"[^\W\d_]+")
_SYMBOL = re.compile(r"[a-z]{1,2}|(?:([a-z])\1++)++")  # "mb" or "aabb"
_SHORT_WORDS = frozenset(["no", "ok", "ja", "si"])


class Distinct(NamedTuple):
    """A column as its distinct values, so that each is looked at only once."""

    places: Array  # (rows,): each cell's place among the values, or −1 if it is missing
    values: list[Any]


def tidy(cell: Any) -> str:
    """A cell as text, without padding, line breaks, colour codes or control characters."""
    if not isinstance(cell, str):
        if isinstance(cell, float | np.floating) and cell.is_integer():
            return str(int(cell))
        cell = "" if pd.isna(cell) is True else str(cell)
    return " ".join(unicodedata.normalize("NFC", _UNPRINTABLE.sub("", cell)).split())


def category_key(cell: Any) -> str:
    """Cells with the same key are one category. Only a missing or empty cell has the key "".

    Case is ignored ("Yes", "YES."), except in symbols such as "CC", "Cc" and "cc". The number 7 is the text
    "7" or "7.0", but "3.10" is not "3.1". "NA" is a value like any other.
    """
    text = _ENDING.sub("", unicodedata.normalize("NFKC", tidy(cell)))
    if whole := _WHOLE_NUMBER.fullmatch(text):
        return whole[1]
    return text if _case_matters(text) else text.casefold()


def _case_matters(text: str) -> bool:
    """It does in short symbols that mix the cases ("Mb", "Cc") or repeat a letter ("CC", "a/a")."""
    runs = _LETTERS.findall(text.casefold())
    letters = "".join(runs)
    if letters in _SHORT_WORDS or not all(map(_SYMBOL.fullmatch, runs)):
        return False
    return len(set(letters)) < len(letters) or not (text.islower() or text.isupper())


def _loose_key(cell: Any) -> str:
    """A key that also ignores the case of symbols, leading zeros, and digits beyond a float32's."""
    if isinstance(cell, float | np.floating) and not cell.is_integer():
        return str(np.float32(cell))
    key = re.sub(r"^\+?0*(?=[0-9]+$)", "", category_key(cell).casefold())
    return TRUTH_VALUES.get(key, key)


def find_categories(cells: Any, weights: Array | None = None) -> tuple[Array, list[Any]]:
    """Return each cell's code, and the categories in order of appearance, each in its commonest spelling."""
    places, values = distinct_values(cells)
    counts = np.bincount(places + 1, weights, len(values) + 1)[1:]
    keys = np.array([category_key(value) or None for value in values], dtype=object)
    codes, distinct_keys = pd.factorize(keys)
    categories: list[Any] = [None] * len(distinct_keys)
    for place in np.argsort(-counts, kind="stable")[::-1].tolist():  # the commonest is written last
        if codes[place] != BLANK:
            value = values[place]
            categories[codes[place]] = value if isinstance(value, int | float) else tidy(value)
    return np.append(codes, BLANK)[places], categories


class Categories:
    """Looks up cells among known categories, each cell on its own.

    A cell matches the category that it equals, or else the only one with its key, or else the only one with
    its loose key. So "Ny" finds "NY", but "cc" is unseen beside "CC" and "Cc".
    """

    def __init__(self, categories: Iterable[Any]) -> None:
        self._categories = list(categories)
        self._exact = {category: code for code, category in enumerate(self._categories)}
        self._by_key: dict[Callable[[Any], str], dict[str, int]] = {}  # filled when first needed

    def codes(self, cells: Any) -> Array:
        """Return each cell's place among the categories, or BLANK or UNSEEN."""
        places, values = cells if isinstance(cells, Distinct) else distinct_values(cells)
        return np.array([*map(self.code, values), BLANK], np.intp)[places]

    def code(self, cell: Any) -> int:
        """Return one cell's place among the categories, or BLANK or UNSEEN."""
        if cell in self._exact:
            return self._exact[cell]
        if isinstance(cell, int) and abs(cell) > EXACT_IN_A_FLOAT:  # the categories may have been floats
            code = self._exact.get(float(cell))
            if code is not None and isinstance(self._categories[code], float):
                return code
        if not category_key(cell):
            return BLANK
        code = self._table(category_key).get(category_key(cell))
        return self._table(_loose_key).get(_loose_key(cell), UNSEEN) if code is None else code

    def _table(self, key_of: Callable[[Any], str]) -> dict[str, int]:
        if key_of not in self._by_key:
            table: dict[str, int] = {}
            for code, key in enumerate(map(key_of, self._categories)):
                table[key] = UNSEEN if key in table else code
            self._by_key[key_of] = table
        return self._by_key[key_of]


def distinct_values(cells: Any) -> Distinct:
    """Find the distinct values of a list, array or Series, as Python's own numbers and strings."""
    if not hasattr(cells, "dtype"):
        cells = np.fromiter(cells, object)
    places, values = pd.factorize(np.asarray(cells) if type(cells) is NumpyExtensionArray else cells)
    values = pd.Index(values) if values.dtype.kind in "mM" else np.asarray(values)
    if values.dtype in (np.float64, np.int64) or pd.api.types.infer_dtype(values) == "string":
        return Distinct(places, values.tolist())
    return Distinct(places, [_as_python(value) for value in values])


def _as_python(value: Any) -> Any:
    if isinstance(value, np.float32 | np.float16) and not value.is_integer():
        return float(str(value))  # 0.1 stays 0.1, and doesn't become 0.10000000149
    return value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value
