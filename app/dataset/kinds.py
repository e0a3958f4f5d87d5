"""Sort a table's columns into numbers, categories and free text, and leave out those that teach nothing."""

import re
from collections.abc import Callable, Mapping
from typing import Literal, get_args

import numpy as np
import pandas as pd

from tinygraph.models.categories import tidy
from tinygraph.models.features.cells import cell_key
from tinygraph.models.features.columns import Kind
from tinygraph.models.features.formats import main_unit
from tinygraph.models.features.numbers import ParsedCells, parse_number, parse_numbers
from tinygraph.models.features.words import CHINESE_AND_JAPANESE, SOUTHEAST_ASIAN

Role = Kind | Literal["drop"]

FEW = 20  # this many distinct values can always be categories
SAMPLE = 5000  # the cells looked at to tell what a long column holds
STRAYS = 0.02  # up to this share of a column's cells may be slips

# With no other column to learn from, these must be products or headlines, and hours or doses.
_LAST_RESORTS = {"names": "text", "row numbers": "number"}

_ID_NAME = re.compile(
    r"(?i:.*(\b|_)(id|uuid|guid)|id[ _].*|#|no\.?|index|idx|row|row[ ._]?(names?|no|num|number)|unnamed: \d+"
    r"|stt|số thứ tự|mssv|mã( .*)?|phone|zip|.*(phone|zip|post(al)?)[ _]?(code|number)|sđt|(số )?điện thoại)"
    r"|.*[a-z]I[dD]"
)
_QUANTITY_NAME = re.compile(
    r"(?i)(.*[\W_])?(year|age|day|week|month|hour|time|score|năm|tuổi|ngày|tháng|điểm)s?([\W_].*)?"
)
_PERSON_NAME = re.compile(r"(?i:.*name|(.*\b)?(tên|họ)\b.*)")
_LEADING_ZERO = re.compile(r"0\d+")
_UNSPACED_WORD = re.compile(f"[{CHINESE_AND_JAPANESE}]{{1,3}}|[{SOUTHEAST_ASIAN}]{{1,8}}")
_DATE = re.compile(
    r"(?i)(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d){1,2}|\d\d?[ -][a-z]{3,9}\.?[ -](\d\d){1,2}"
    r"|[a-z]{3,9}\.? \d\d?,? \d{4})(,?[ t]\d\d?:.*)?|\d\d?(:\d\d){1,2}( ?[ap]m)?"
)


def sort_columns(
    columns: Mapping[str, pd.Series],
    given_roles: Mapping[str, Role],
    parse: Callable[[str], ParsedCells],
    words_predict: Callable[[pd.Series], bool],
    has_header: bool,
) -> tuple[dict[str, Kind], dict[str, str]]:
    """The kind of each column to learn from, and why each other is left out.

    `given_roles` are the user's. `parse` gives a whole column as numbers, and `words_predict` tells
    whether a column's words predict the labels.
    """
    roles: dict[str, str] = {}
    for name, cells in columns.items():
        roles[name] = given_roles.get(name) or _guess(name, cells, parse, has_header)
        is_doubtful = roles[name] in ("names", "dates", "identifier") and not _ID_NAME.fullmatch(name)
        if is_doubtful and words_predict(cells):  # as a product's name, an hour or a code's prefix may
            roles[name] = "text"
    used = [name for name in roles if roles[name] in get_args(Kind)]
    if not used:
        used = [name for name in roles if roles[name] in _LAST_RESORTS]
        roles |= {name: _LAST_RESORTS[roles[name]] for name in used}
    elif len(used) == 1 and used[0] not in given_roles and _mean_words(_sample(columns[used[0]])) >= 2:
        roles[used[0]] = "number" if roles[used[0]] == "number" else "text"  # a few short messages

    kinds: dict[str, Kind] = {name: roles[name] for name in used}  # type: ignore[misc]
    left_out = {name: roles[name].replace("drop", "--drop") for name in roles if name not in kinds}
    if not kinds:
        reasons = ", ".join(f"{name} ({why})" for name, why in left_out.items())
        raise ValueError(
            f"No column is left to learn from. Left out: {reasons or 'none'}. "
            "--numeric, --categorical or --text brings one back."
        )
    return kinds, left_out


def _guess(name: str, cells: pd.Series, parse: Callable[[str], ParsedCells], has_header: bool) -> str:
    """The column's kind, or the reason to leave it out."""
    sample = parse(name) if len(cells) <= SAMPLE else parse_numbers(_sample(cells))
    if not _holds_numbers(name, sample) or _are_codes(name, sample):
        return _guess_words(name, cells)
    return _guess_numbers(name, parse(name).values, has_header)


def _holds_numbers(name: str, parsed: ParsedCells) -> bool:
    """Are the other cells slips or odd spellings among numbers, rather than categories such as "3+"?"""
    unit = main_unit(parsed)
    filled = parsed.count(lambda each: each.kind != "blank")
    numbers = parsed.count(lambda each: each.kind == "number")
    others = filled - numbers + parsed.count(lambda each: each.censored or each.unit not in ("", unit))
    if not others or not numbers:
        return numbers > 0
    if others <= max(1, STRAYS * filled) and others < filled / 2 and not _ID_NAME.fullmatch(name):
        return True

    cells = parsed.cells
    exact = ~parsed.where(lambda each: each.censored or each.kind == "blank")
    few_values = len(pd.unique(parsed.values[exact])) <= min(FEW, exact.sum() / 2) + 1
    words = cells[parsed.where(lambda each: each.kind == "word")]
    if len(words) == others:
        share = others / filled
        distinct = len(set(map(cell_key, words.unique())))
        if few_values:
            return share <= 0.2 and distinct == 1
        return share <= 0.2 or distinct <= 3
    # Some odd cells have digits. Among measurements they are read or refused, and never make a category.
    codes = sum(
        tidy(cell)[0].isupper() for cell in cells[parsed.where(lambda each: each.kind == "unreadable")]
    )
    has_codes = codes > 0.05 * filled or len(parsed.tally("unit")) > 5 or _ID_NAME.fullmatch(name)
    return not (few_values or has_codes) and numbers >= 0.2 * filled > len(words)


def _are_codes(name: str, parsed: ParsedCells) -> bool:
    """Do these numbers repeat, and stand for categories, as 007 and 012 do, or 3.1 beside 3.10?"""
    known = ~np.isnan(parsed.values)
    distinct = len(np.unique(parsed.values[known]))
    if distinct > known.sum() / 2 or parsed.tally("unit") or parsed.tally("thousands"):
        return False
    counts = parsed.cells[known].value_counts()
    padded = sum(count for cell, count in counts.items() if _LEADING_ZERO.fullmatch(str(cell)))
    if padded > STRAYS * known.sum():
        return distinct <= FEW or not _QUANTITY_NAME.fullmatch(name)
    keys = {cell_key(cell).replace(",", ".") for cell in counts.index[counts >= 5]}
    return distinct <= FEW and len(keys) > len({parse_number(key)[0] for key in keys})


def _guess_numbers(name: str, column: np.ndarray, has_header: bool) -> str:
    values = column[~np.isnan(column)]
    low, high = values.min(), values.max()
    if low == high:  # a tick or a blank is a category
        return "category" if len(values) < 0.95 * len(column) else "constant"
    if not np.array_equal(values, values.round()):
        return "number"
    distinct = len(pd.unique(values)) / len(values)
    if _ID_NAME.fullmatch(name):
        return "identifier" if distinct > 0.5 else "category"  # as a shop's id is
    # Rows are numbered from 0, 1 or a large number. Ages from 18 or years from 1990 only look the same.
    unbroken = len(values) >= FEW and distinct > 0.98 and high - low + 1 <= 1.1 * len(values)
    numbers_rows = unbroken and (low in (0, 1) or low >= 100) and not _QUANTITY_NAME.fullmatch(name)
    is_index = has_header and name == "column 1"  # as pandas writes it
    return "row numbers" if numbers_rows or is_index else "number"


def _guess_words(name: str, column: pd.Series) -> str:
    sample = _sample(column)
    keys = set(map(cell_key, sample.unique())) - {""}
    if not keys or len(sample) == 1 < len(column):
        return "empty"
    if len(keys) == 1 and set(map(cell_key, column.unique())) == keys:
        return "constant"
    if sum(bool(_DATE.fullmatch(key)) for key in keys) > 0.8 * len(keys):
        return "category" if len(keys) <= min(FEW, len(sample) / 2) else "dates"  # a few may be shifts
    if 2 * len({choice for key in keys for choice in re.split(" ?[;,|] ?", key)}) < len(keys):
        return "text"  # a survey's "tick all that apply": a few choices in many combinations

    words, share = _mean_words(sample), len(keys) / len(sample)
    called_name = _PERSON_NAME.fullmatch(name)
    varied = share > 0.5 and (len(keys) > FEW or called_name or _ID_NAME.fullmatch(name) or share == 1)
    if varied and (called_name or (len(sample) > 4 and 1.5 <= words <= 5 and _capitalised(sample))):
        return "names"
    are_phrases = words >= 3 and (len(keys) > FEW or share > 0.5) and not _capitalised(sample)
    if words >= 6 or are_phrases or (words >= 1.5 and varied):
        return "text"
    return "identifier" if varied and len(sample) > 4 else "category"


def _sample(column: pd.Series) -> pd.Series:
    known = np.flatnonzero(column.notna())
    return column.iloc[np.random.default_rng(0).choice(known, min(len(known), SAMPLE), replace=False)]


def _words(sample: pd.Series) -> list[str]:
    """The pieces between blanks that start with a letter. Without blanks, a few characters are one."""
    text = " ".join(map(str, sample.tolist()))
    pieces = _UNSPACED_WORD.sub(r" \g<0> ", text).split()
    return [piece for piece in pieces if piece[:1].isalpha() and not any(map(str.isdigit, piece))]


def _mean_words(sample: pd.Series) -> float:
    return len(_words(sample)) / max(len(sample), 1)


def _capitalised(sample: pd.Series) -> bool:
    words = _words(sample)
    return sum(word[0].isupper() for word in words) > 0.8 * len(words)
