"""Numbers as people type them: 1,234.5 or 1.234,5 or 1 234,5, perhaps with a unit.

This says what each cell could mean. A column's `NumberFormat` decides what it does mean.
"""

import math
import re
from collections import Counter
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..categories import tidy
from ..inputs import Array
from .cells import DASHES, MISSING

OTHER_MARK = {".": ",", ",": "."}
_SYMBOLS = "$£¥฿\u20a0-\u20c0"  # the range has €, ₫, ₹ and the other currency signs
CURRENCY = rf"[A-Z]{{0,3}}[{_SYMBOLS}]|USD|VND|EUR|GBP|JPY|INR|CHF|AUD|CAD|CNY|SGD|Rs|Rp|RM|kr|zł|Kč"
DONG = frozenset(["₫", "đ", "vnd", "vnđ", "đồng"])  # it has no fractions

_NO_NUMBER = MISSING | {"missing", "unknown"}
_BLANK_OR_ZERO = DASHES | {".", "..", "none", "nil"}
# From full width, and other minus signs.
_TO_ASCII = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | dict.fromkeys(map(ord, "−–"), ord("-"))
_PARTS = re.compile(
    rf"(?P<limit>[<>]=? ?|[≤≥] ?)?(?P<sign>[+-]?)(?P<currency>{CURRENCY})? ?"
    r"(?P<digits>[+-]?[\d.,][\d.,' ’]*(?<! ))(?P<exponent>[eE][+-]?\d+)? ?"
    rf"(?P<unit>(?:[^\W\d_]|[%‰°/{_SYMBOLS}]|(?<=m)[23]){{1,12}})?"
)
_BRACKETED = re.compile(r"^([^\d(]{0,4})\((.+)\)$")  # accountants' minus: (12) or $(12)
_DASH_FOR_ZERO = re.compile(rf"(?<=[{_SYMBOLS}]) ?-$|^-(?= ?[{_SYMBOLS}]$)")  # and their zero: $ -
_PLURAL = re.compile(r"(?<=[a-z]{2})s$")
_DIGITS = {  # by decimal mark: 1234.5 or 1,234.5 or .5, and India's 1,23,456
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d?\d?(?:[{other}' ’]\d{{3}})+{lakhs})(?:[{mark}]\d*)?|[{mark}]\d+)"
    )
    for mark, other, lakhs in [(".", ",", r"|[1-9]\d?(?:,\d\d)+,\d{3}"), (",", ".", "")]
}


class Spelling(NamedTuple):
    """How a cell is written. A column has few of these, however many values it has."""

    kind: Literal["number", "blank", "word", "unreadable"] = "number"  # only the last has digits
    unit: str = ""
    decimal: str = ""  # the mark that can only start a fraction, as in 1.5
    thousands: str = ""  # the mark that can only group digits, as in 1.250.000
    ambiguous: str = ""  # the mark that could do either, as in 1.234
    censored: bool = False  # is it a limit, such as >200?
    placeholder: str = ""  # the cell, if it may stand for no value or for some value, as a dash or a word may


_PLAIN, _BLANK, _UNREADABLE = Spelling(), Spelling("blank"), Spelling("unreadable")
_PLAIN_SPELLINGS = [
    _PLAIN,
    Spelling(decimal="."),
    Spelling(ambiguous="."),
    Spelling(decimal=","),
    Spelling(ambiguous=","),
]


def parse_number(cell: Any) -> tuple[float, Spelling]:
    """A cell's value, or NaN, and its spelling. An ambiguous cell gets its value as a fraction."""
    if isinstance(cell, int | float) and math.isfinite(cell):
        return cell, _PLAIN
    text = _DASH_FOR_ZERO.sub("0", tidy(cell).translate(_TO_ASCII))
    if text.casefold() in _NO_NUMBER:
        return math.nan, _BLANK
    if text.casefold() in _BLANK_OR_ZERO:
        return math.nan, Spelling("blank", placeholder=text.casefold())
    if text == "#DIV/0!" or not any(map(str.isnumeric, text)):
        return math.nan, Spelling("word", placeholder=text.casefold())
    parts = _PARTS.fullmatch(_BRACKETED.sub(r"-\1\2", text))
    digits = parts["sign"] + parts["digits"] if parts else ""
    marks = [mark for mark, pattern in _DIGITS.items() if pattern.fullmatch(digits)]
    if not parts or not marks:
        return math.nan, _UNREADABLE

    unit = (parts["currency"] or "") + (parts["unit"] or "")
    if not re.match(r"\W*M|[KGT]b", unit):  # KG is kg and years is year, but M is not m, nor Gb GB
        unit = _PLURAL.sub("", unit.lower())
    mark, ambiguous = marks[0], False
    if len(marks) == 2 and (written := re.search("[.,]", digits)):  # such as 1.234
        mark = OTHER_MARK[written[0]] if unit in DONG else written[0]
        ambiguous = unit not in DONG and not parts["exponent"]
    decimal, thousands = (each if each in digits else "" for each in (mark, OTHER_MARK[mark]))
    spelling = Spelling("number", unit, decimal, thousands, censored=bool(parts["limit"]))
    if ambiguous:
        spelling = spelling._replace(decimal="", ambiguous=mark)
    value = float(re.sub(rf"[^\d+\-{mark}]", "", digits).replace(",", ".") + (parts["exponent"] or ""))
    return (value, spelling) if math.isfinite(value) else (math.nan, _UNREADABLE)


class ParsedCells(NamedTuple):
    """What `parse_number` says of each cell of a column."""

    cells: pd.Series
    values: Array
    codes: Array  # each cell's place in `spellings`
    spellings: list[Spelling]
    counts: Counter[Spelling]

    def where(self, test: Callable[[Spelling], object]) -> Array:
        """Which cells have a spelling that passes the test?"""
        if not any(map(test, self.counts)):
            return np.zeros(len(self.codes), bool)
        found: Array = np.array([bool(test(spelling)) for spelling in self.spellings]).take(self.codes)
        return found

    def ambiguous(self, *marks: str) -> Array:
        """Which cells are like 1.234, with one of these marks?"""
        return self.where(lambda each: each.ambiguous in marks)

    def unexplained_marks(self) -> set[str]:
        """The marks that occur only in cells such as 1.234."""
        return self.tally("ambiguous").keys() - self.tally("decimal").keys() - self.tally("thousands").keys()

    def count(self, test: Callable[[Spelling], object]) -> int:
        return sum(count for spelling, count in self.counts.items() if test(spelling))

    def tally(self, part: str) -> Counter[str]:
        """The number of cells with each unit, or each decimal mark, and so on."""
        found: Counter[str] = Counter()
        for spelling, count in self.counts.items():
            if value := getattr(spelling, part):
                found[value] += count
        return found


def parse_numbers(cells: pd.Series) -> ParsedCells:
    """Parse the plain numbers together, and each other distinct cell once."""
    values, codes = np.full(len(cells), np.nan), np.zeros(len(cells), np.uint8)
    if cells.dtype.kind in "fiub":
        values = cells.to_numpy(float, copy=True, na_value=np.nan)
    elif isinstance(cells.dtype, pd.StringDtype):
        values, codes = _parse_plain(pa.array(cells.array))
    spellings = list(_PLAIN_SPELLINGS)
    if len(others := np.flatnonzero(~np.isfinite(values))):
        places, distinct = pd.factorize(cells.iloc[others])  # a NaN gets the place -1, and so the last entry
        numbers, spelt = zip(*map(parse_number, [*distinct.tolist(), math.nan]), strict=True)
        spelling_codes, more = pd.factorize(np.fromiter(spelt, object))
        codes = codes.astype(np.min_scalar_type(len(spellings) + len(more)))
        values[others] = np.array(numbers)[places]
        codes[others] = len(spellings) + spelling_codes[places]
        spellings += more.tolist()
    counts: Counter[Spelling] = Counter()
    for spelling, count in zip(spellings, np.bincount(codes).tolist(), strict=False):
        if count:
            counts[spelling] += count
    return ParsedCells(cells, values, codes, spellings, counts)


def _parse_plain(texts: Any) -> tuple[Array, Array]:
    """The values of cells such as 12 or -0,25, or else NaN, and their places in `_PLAIN_SPELLINGS`."""
    has_comma = np.zeros(len(texts), bool)
    try:
        numbers = texts.cast(pa.float64())
    except pa.ArrowInvalid:
        plain = pc.match_substring_regex(texts, r"^-?\d+([.,]\d+)?([eE][+-]?\d+)?$").fill_null(False)
        # Not if_else, which garbles a slice of strings in pyarrow 18.
        texts = texts.take(pa.array(np.arange(len(texts)), mask=~np.asarray(plain)))
        has_comma = np.asarray(pc.find_substring(texts, ",")) >= 0
        texts = pc.replace_substring(texts, ",", ".") if has_comma.any() else texts
        numbers = texts.cast(pa.float64())
    point = np.asarray(pc.find_substring(texts, "."))  # NaN in a blank cell
    ambiguous = (point > 0) & (np.asarray(pc.binary_length(texts)) == point + 4)
    if ambiguous.any():
        matches = pc.match_substring_regex(texts.filter(ambiguous), r"^[+-]?[1-9]\d?\d?\.\d{3}$")
        ambiguous[ambiguous] = np.asarray(matches)
    return np.array(numbers), (point >= 0) * (np.uint8(1) + ambiguous + np.uint8(2) * has_comma)
