"""Numbers as people type them: 1,234.5 or 1.234,5 or 1 234,5, perhaps with a unit.

This says what each cell could mean. A column's `NumberFormat` decides what it does mean.
"""

import math
import re
from collections import Counter, defaultdict
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tinygraph.fast.parallel import map_blocks, row_slices

from ..categories import tidy
from ..inputs import Array
from .cells import BLANK_OR_ZERO, NO_NUMBER, CellError, quote_cell

CELLS_PER_TEXT = 8  # about what parsing one takes
OTHER_MARK = {".": ",", ",": "."}
_SYMBOLS = "$£¥฿\u20a0-\u20c0"  # the range has €, ₫, ₹ and the other currency signs
CURRENCY = rf"[A-Z]{{0,3}}[{_SYMBOLS}]|USD|VND|EUR|GBP|JPY|INR|CHF|AUD|CAD|CNY|SGD|Rs|Rp|RM|kr|zł|Kč"
DONG = frozenset(["₫", "đ", "vnd", "vnđ", "đồng"])  # it has no fractions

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


def parse_number(cell: Any) -> tuple[float, Spelling]:
    """A cell's value, or NaN, and its spelling. An ambiguous cell gets its value as a fraction."""
    if isinstance(cell, int | float) and math.isfinite(cell):
        return cell, Spelling()
    text = _DASH_FOR_ZERO.sub("0", tidy(cell).translate(_TO_ASCII))
    key = text.casefold()
    if key in NO_NUMBER or key in BLANK_OR_ZERO:
        return math.nan, Spelling("blank", placeholder=key if key in BLANK_OR_ZERO else "")
    if text == "#DIV/0!" or not any(map(str.isnumeric, text)):
        return math.nan, Spelling("word", placeholder=key)
    parts = _PARTS.fullmatch(_BRACKETED.sub(r"-\1\2", text))
    digits = parts["sign"] + parts["digits"] if parts else ""
    marks = [mark for mark, pattern in _DIGITS.items() if pattern.fullmatch(digits)]
    if not parts or not marks:
        return math.nan, Spelling("unreadable")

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
    return (value, spelling) if math.isfinite(value) else (math.nan, Spelling("unreadable"))


_PLAIN = [parse_number(cell)[1] for cell in ("12", "1.5", "1.234", "1,5", "1,234")]


def _parse_plain(texts: Any) -> tuple[Array, Array]:
    """The values of cells such as 12 or -0,25, or else NaN, and their places in `_PLAIN`."""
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
    return np.asarray(numbers), (point >= 0) * (np.uint8(1) + ambiguous + np.uint8(2) * has_comma)


class ParsedCells:
    """What `parse_number` says of each cell of a column. Plain numbers are parsed together."""

    def __init__(self, cells: pd.Series) -> None:
        values, codes = np.full(len(cells), np.nan), np.zeros(len(cells), np.uint8)
        if cells.dtype.kind in "fiub":
            values = cells.to_numpy(float, copy=True, na_value=np.nan)
        elif isinstance(cells.dtype, pd.StringDtype):
            texts = pa.array(cells.array)
            blocks = [texts[rows] for rows in row_slices(len(cells), CELLS_PER_TEXT * len(cells))]
            values, codes = map(np.concatenate, zip(*map_blocks(_parse_plain, blocks), strict=True))
        code_of = {spelling: code for code, spelling in enumerate(_PLAIN)}
        if len(others := np.flatnonzero(~np.isfinite(values))):
            places, distinct = pd.factorize(cells.iloc[others], use_na_sentinel=False)
            numbers, spellings = zip(*map(parse_number, distinct.tolist()), strict=True)
            found = [code_of.setdefault(spelling, len(code_of)) for spelling in spellings]
            codes = codes.astype(np.min_scalar_type(len(code_of)))
            values[others], codes[others] = np.take(numbers, places), np.take(found, places)
        self.cells, self.values, self.codes, self.code_of = cells, values, codes, code_of
        counts = zip(code_of, np.bincount(codes).tolist(), strict=False)
        self.counts = {spelling: count for spelling, count in counts if count}
        # The number of cells of each "kind", or with each "unit", or another part of a Spelling.
        self.tally: dict[str, Counter[Any]] = defaultdict(Counter)
        for spelling, count in self.counts.items():
            for part, value in spelling._asdict().items():
                if value:
                    self.tally[part][value] += count

    def where(self, part: str, *wanted: object) -> Array:
        """Which cells have one of the `wanted` values as this part of their Spelling?"""
        codes = [self.code_of[each] for each in self.counts if getattr(each, part) in wanted]
        return np.isin(self.codes, codes) if codes else np.zeros(len(self.codes), bool)

    def refuse(self, which: Array, problem: str, ambiguous: bool = False) -> None:
        """Raise an error about the first of the cells that `which` marks, if it marks any."""
        if count := np.count_nonzero(which):
            others = f" There are {count:,} such cells." if count > 1 else ""
            first = f"In the column {self.cells.name!r}, {quote_cell(self.cells, which.argmax())}"
            raise CellError(f"{first} {problem}.{others}", self.cells[which].unique(), ambiguous)

    def with_thousands(self, which: Array) -> Array:
        """The values, with the ambiguous cells that `which` marks read as 1234 instead of 1.234."""
        return np.where(which, (self.values * 1000).round(), self.values) if which.any() else self.values

    def unexplained_marks(self) -> set[str]:
        """The marks that occur only in cells such as 1.234."""
        return self.tally["ambiguous"].keys() - self.tally["decimal"].keys() - self.tally["thousands"].keys()
