"""Sort a table's columns into numbers, categories and free text, and leave out those that teach nothing."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from tinygraph.models import Kind, cell_key, spellings, tidy

from ..tables import NumberColumn, Table

Ruling = Kind | Literal["drop"]

FEW = 20  # this many distinct values can always be categories
SAMPLE = 5000  # the cells looked at to tell what a long column holds

# With no other column to learn from, these must be products or headlines, and hours or doses.
_LAST_RESORTS = {"names": "text", "row numbers": "number"}

_ID_NAME = re.compile(
    r"(?i:.*(\b|_)(id|uuid|guid)|id[ _].*|#|no\.?|index|idx|row|row[ ._]?(names?|no|num|number)|unnamed: \d+"
    r"|stt|số thứ tự|mssv|mã( .*)?|.*(phone|zip|post(al)?)[ _]?(code|number)?|sđt|.*điện thoại)|.*[a-z]I[dD]"
)
_QUANTITY_NAME = re.compile(
    r"(?i)(.*[\W_])?(year|age|day|week|month|hour|time|score|năm|tuổi|ngày|tháng|điểm)s?([\W_].*)?"
)
_PERSON_NAME = re.compile(r"(?i:.*name|(.*\b)?(tên|họ)\b.*)")
_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d){1,2}|\d\d?[ -][a-z]{3,9}\.?[ -](\d\d){1,2}"
    r"|[a-z]{3,9}\.? \d\d?,? \d{4})(,?[ t]\d\d?:.*)?|\d\d?(:\d\d){1,2}( ?[ap]m)?"
)


@dataclass(frozen=True)
class Features:
    """The columns to learn from, and what became of the others."""

    cells: pd.DataFrame  # numbers are floats
    kinds: dict[str, Kind]
    left_out: dict[str, str]  # column -> why


def sort_columns(table: Table, target: str, rulings: Mapping[str, Ruling]) -> Features:
    """Decide on each column but the target. `rulings` are the user's, and overrule the guesses."""
    names = [name for name in table.cells if name != target]
    verdicts = {name: rulings.get(name) or _guess(table, name) for name in names}
    used = [name for name in names if verdicts[name] in ("number", "category", "text")]
    if not used:
        used = [name for name in names if verdicts[name] in _LAST_RESORTS]
        verdicts |= {name: _LAST_RESORTS[verdicts[name]] for name in used}
    elif len(used) == 1 and used[0] not in rulings and _mean_words(_sample(table.cells[used[0]])) >= 2:
        verdicts[used[0]] = "number" if verdicts[used[0]] == "number" else "text"  # a few short messages

    kinds: dict[str, Kind] = {name: verdicts[name] for name in used}  # type: ignore[misc]
    left_out = {name: verdicts[name].replace("drop", "--drop") for name in names if name not in kinds}
    if not kinds:
        reasons = ", ".join(f"{name} ({why})" for name, why in left_out.items())
        raise ValueError(
            f"No column is left to learn from. Left out: {reasons or 'none'}. "
            "--numeric, --categorical or --text brings one back."
        )
    return Features(read_columns(table, kinds), kinds, left_out)


def read_columns(table: Table, kinds: Mapping[str, Kind]) -> pd.DataFrame:
    """These columns of the table, with numbers as floats. Strays among them are noted and become blanks."""
    columns = {name: _floats(table, name) if kinds[name] == "number" else table.cells[name] for name in kinds}
    return pd.DataFrame(columns, table.cells.index, copy=False)


def _floats(table: Table, name: str) -> np.ndarray:
    cells = table.cells[name]
    column = table.numbers(cells)

    def first(which: np.ndarray) -> str:
        return f"{tidy(cells.iloc[which.argmax()])[:40]!r} on line {cells.index[which.argmax()]}"

    if column.doubtful.any():
        raise ValueError(
            f"{table.name}: in the column {name!r}, {first(column.doubtful)} could be a fraction or a number "
            "in the thousands. Give --decimal . or --decimal , to say which mark starts a fraction."
        )
    if strays := column.stray.sum():
        example = first(column.stray)
        if strays > max(1, len(column.known)):
            raise ValueError(f"{table.name}: the column {name!r} should hold numbers, but has {example}.")
        table.notes.append(
            f"Cells of {name!r} that aren't numbers count as blank: {strays:,}, from {example}."
        )
    if column.decimal and table.usual_decimal not in (None, column.decimal) and not table.told_decimal:
        table.own_decimals[name] = column.decimal
    return column.values


def _guess(table: Table, name: str) -> str:
    """The column's kind, or the reason to leave it out."""
    cells = table.cells[name]
    if cells.dtype.kind not in "fiu" and len(cells) > SAMPLE:
        cells = _sample(cells)  # spares parsing a million sentences as numbers
    numbers = table.numbers(cells)
    if not _holds_numbers(numbers, cells):
        return _guess_words(name, table.cells[name])
    if len(cells) < len(table.cells):
        numbers = table.numbers(table.cells[name])
    return _guess_numbers(name, numbers.known, len(table.cells))


def _holds_numbers(column: NumberColumn, cells: pd.Series) -> bool:
    """Are the strays few enough to be slips, rather than categories such as "3+"?"""
    count, strays = np.isfinite(column.values).sum(), column.stray.sum()
    if not strays or strays >= count:
        return bool(count > strays)
    share, words = strays / (count + strays), set(map(cell_key, cells[column.stray].unique()))
    if strays == 1 or share <= 0.02:
        return True
    if len(pd.unique(column.known)) > FEW:
        return bool(share <= 0.2 or len(words) <= 3)
    return bool(share <= 0.2 and len(words) == 1 and not re.search(r"\d", words.pop()))


def _guess_numbers(name: str, values: np.ndarray, rows: int) -> str:
    low, high = values.min(), values.max()
    if low == high:  # a tick or a blank is a category
        return "category" if len(values) < 0.95 * rows else "constant"
    called_id = bool(_ID_NAME.fullmatch(name))
    # Rows are numbered from 0, 1 or a large number. Ages from 18 or years from 1990 only look the same.
    unbroken = len(values) >= FEW and 0.99 * len(values) <= high - low + 1 <= 1.1 * len(values)
    numbers_rows = unbroken and (low in (0, 1) or low >= 100) and not _QUANTITY_NAME.fullmatch(name)
    if (called_id or numbers_rows) and np.array_equal(values, values.round()):
        distinct = len(pd.unique(values)) / len(values)
        if distinct > (0.5 if called_id else 0.98):
            return "identifier" if called_id else "row numbers"
        if called_id:
            return "category"  # such as a shop's id or a postcode
    return "number"


def _guess_words(name: str, column: pd.Series) -> str:
    sample = _sample(column)
    keys = [key for key in spellings(sample) if key]
    if not keys or len(sample) == 1 < len(column):
        return "empty"
    if len(keys) == 1 and len(spellings(column)) == 1 and not column.hasnans:
        return "constant"
    if sum(bool(_DATE.fullmatch(key)) for key in keys) > 0.8 * len(keys):
        return "dates"
    if 2 * len({choice for key in keys for choice in re.split(" ?[;,|] ?", key)}) < len(keys):
        return "text"  # a survey's "tick all that apply": a few choices in many combinations

    words, share = _mean_words(sample), len(keys) / len(sample)
    called_name = _PERSON_NAME.fullmatch(name)
    varied = share > 0.5 and (len(keys) > FEW or called_name or _ID_NAME.fullmatch(name) or share == 1)
    if varied and (called_name or (len(sample) > 4 and 1.5 <= words <= 5 and _capitalised(sample))):
        return "names"
    if (
        words >= 6
        or (words >= 3 and (len(keys) > FEW or share > 0.5) and not _capitalised(sample))
        or (words >= 1.5 and varied)
    ):
        return "text"
    return "identifier" if varied and len(sample) > 4 else "category"


def _sample(column: pd.Series) -> pd.Series:
    known = np.flatnonzero(column.notna())
    return column.iloc[np.random.default_rng(0).choice(known, min(len(known), SAMPLE), replace=False)]


def _words(sample: pd.Series) -> list[str]:
    """The pieces between blanks that start with a letter. In scripts without blanks, clauses count."""
    pieces = re.split(r"[\s，。、！？]+", " ".join(map(str, sample.tolist())))
    return [piece for piece in pieces if piece[:1].isalpha() and not any(map(str.isdigit, piece))]


def _mean_words(sample: pd.Series) -> float:
    return len(_words(sample)) / max(len(sample), 1)


def _capitalised(sample: pd.Series) -> bool:
    words = _words(sample)
    return sum(word[0].isupper() for word in words) > 0.8 * len(words)
