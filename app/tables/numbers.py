"""Numbers as people type them: 1,234.5 or 1.234,5 or 1 234,5, perhaps with a unit."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from tinygraph.models import cell_key

# Among numbers these mean "no value" too.
NO_NUMBER = frozenset(["", "-", "--", "–", "—", ".", "..", "none", "nil", "missing", "unknown"])

_PARTS = re.compile(
    r"([+-]?)((?:US|R)?[$€£¥₫₹₩]|USD|VND|EUR|GBP)? ?"  # a sign and a currency,
    r"([+-]?[\d.,][\d.,' ’]*(?<! )(?:[eE][+-]?\d+)?) ?([^\d\s.,][^\d\s]{0,5})?"  # the digits and a unit
)
_BRACKETED = re.compile(r"^([^\d(]{0,4})\((.+)\)$")  # accountants' minus: (12) or $(12)
_DONG = frozenset(["₫", "đ", "vnd", "vnđ", "đồng"])  # it has no fractions
_MULTIPLIERS = frozenset(["%", "k", "tr", "triệu", "tỷ", "tỉ", "nghìn", "ngàn"])
_FORMS = {
    decimal: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group}' ’]\d{{3}})+)(?:[{decimal}]\d*)?"  # 1234.5 or 1,234.5
        rf"|[{decimal}]\d+)(?:[eE].+)?"  # or .5, and then any exponent
    )
    for decimal, group in (".,", ",.")
}


class Reading(NamedTuple):
    values: dict[str, float]  # by decimal mark: "1.234" has two, "1.5" has one, and a word has none
    unit: str = ""


def read_number(cell: str) -> Reading:
    """What a cell could mean as a number."""
    cell = unicodedata.normalize("NFKC", cell).strip().replace("−", "-")
    parts = _PARTS.fullmatch(_BRACKETED.sub(r"-\1\2", cell) if cell[-1:] == ")" else cell)
    if not parts:
        return Reading({})
    digits, unit = parts[1] + parts[3], (parts[2] or "") + (parts[4] or "")
    values = {
        decimal: float(re.sub(rf"[^\deE+\-{decimal}]", "", digits).replace(",", "."))
        / (100 if unit == "%" else 1)
        for decimal, form in _FORMS.items()
        if form.fullmatch(digits)
    }
    if unit.lower() in _DONG and len(values) > 1:
        values = dict.fromkeys(values, max(values.values(), key=abs))
    return Reading(values, unit)


def is_blank(cell: str) -> bool:
    return cell_key(cell) in NO_NUMBER


def decimal_mark(readings: Iterable[Reading]) -> str | None:
    """The mark that most of the cells with only one reading use."""
    votes = Counter(next(iter(values)) for values, _ in readings if len(values) == 1)
    return votes.most_common(1)[0][0] if votes else None


class NumberColumn(NamedTuple):
    """A column read as numbers. Each array has an entry for each cell."""

    values: np.ndarray  # NaN for blanks and strays
    stray: np.ndarray  # is it neither a number nor blank?
    doubtful: np.ndarray  # is it like 1.234, with nothing to settle its value?
    decimal: str | None  # the mark that its text was read with

    @property
    def known(self) -> np.ndarray:
        return np.compress(~np.isnan(self.values), self.values)


def read_numbers(cells: pd.Series, told: str | None, usual: str | None) -> NumberColumn:
    """Read a column. `told` is the user's decimal mark, and `usual` the one that the file shows."""
    if cells.dtype.kind in "fiu":
        values, doubtful = cells.to_numpy(float), np.zeros(len(cells), bool)
        stray, decimal = np.isinf(values), None
    else:
        codes, distinct = pd.factorize(cells)  # a NaN gets the code -1, and so the last entry
        *found, decimal = _read_distinct([*map(str, distinct.tolist()), ""], told, usual)
        values, stray, doubtful = (part[codes] for part in found)
    return NumberColumn(np.where(stray, np.nan, values) if stray.any() else values, stray, doubtful, decimal)


def _read_distinct(
    cells: list[str], told: str | None, usual: str | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray, str | None]:
    """The fields of a NumberColumn, for cells that all differ."""
    values = np.full(len(cells), np.nan)
    if (told or usual) == ".":  # pandas reads the plain cells, which are most, far faster
        values[:] = pd.to_numeric(cells, errors="coerce")
    plain = np.isfinite(values)
    readings = {at: read_number(cells[at]) for at in np.flatnonzero(~plain).tolist()}
    pointed = (read_number(cells[at]) for at in np.flatnonzero(plain) if "." in cells[at])
    has_fractions = any(len(reading.values) == 1 for reading in pointed)
    decimal = told or ("." if has_fractions else decimal_mark(readings.values())) or usual
    if decimal == "," and plain.any():  # 250.000 is not plain after all, beside 1.250.000
        return _read_distinct(cells, ",", usual)

    # "12 kg" is a number where most of the column is in kg. "5k" or "3+" among plain numbers is not.
    units = Counter(unit.lower() for meanings, unit in readings.values() if meanings) + Counter(
        {"": plain.sum()}
    )
    main = next((unit for unit, count in units.items() if count > units.total() / 2), "")

    stray, doubtful = np.zeros((2, len(cells)), bool)
    for at, (meanings, unit) in readings.items():
        if meanings and unit.lower() in ("", main):
            values[at] = meanings.get(decimal or ".", next(iter(meanings.values())))
            doubtful[at] = decimal is None and len(set(meanings.values())) > 1
        else:
            stray[at] = not is_blank(cells[at])
    if main in _MULTIPLIERS:  # beside 12% or 12k, a bare 12 could mean either of two sizes
        bare = np.array([at not in readings or not readings[at].unit for at in range(len(cells))])
        stray |= bare & (np.abs(values) > (main == "%"))
    return values, stray | np.isinf(values), doubtful, decimal
