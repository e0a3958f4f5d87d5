"""Sort a table's columns into numbers, categories and free text, and leave out those that teach nothing."""

import re
from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, cross_val_predict

from tinygraph.models import BagOfWords, MultinomialNB
from tinygraph.models.categories import tidy
from tinygraph.models.features.cells import cell_key
from tinygraph.models.features.columns import Kind
from tinygraph.models.features.formats import main_unit
from tinygraph.models.features.numbers import ParsedCells, parse_number
from tinygraph.models.features.words import CHINESE_AND_JAPANESE, SOUTHEAST_ASIAN

SAMPLE = 5000  # the rows looked at to tell what a long column holds
MIN_ERRORS = 8  # of guessing; with fewer, a column could predict well by luck
MIN_ROWS = 5  # with a word, for it to teach anything
FEW = 20  # this many distinct values can always be categories
STRAYS = 0.02  # up to this share of a column's cells may be slips

_KINDS: dict[str, Kind] = {"number": "number", "category": "category", "text": "text"}  # by their roles
# With no other column to learn from, these must be products or headlines, and hours or doses.
_LAST_RESORTS: dict[str, Kind] = {"names": "text", "row numbers": "number"}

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
    given_roles: Mapping[str, str],
    parse: Callable[[str], ParsedCells],
    labels: pd.Series,
    has_header: bool,
) -> tuple[dict[str, Kind], dict[str, str]]:
    """The kind of each column to learn from, and why each other is left out.

    A role is a kind or such a reason. `given_roles` are the user's, and `parse` gives a column as numbers.
    """

    def guess(name: str, cells: pd.Series) -> str:
        sample = parse(name) if len(cells) <= SAMPLE else ParsedCells(_sample(cells))
        if _holds_numbers(name, sample) and not _are_codes(name, sample):
            return _guess_numbers(name, parse(name).values, has_header)
        role = _guess_words(name, cells)
        is_doubtful = role in ("names", "dates", "identifier") and not _ID_NAME.fullmatch(name)
        # A product's name, an hour or a code's prefix may hold the answer.
        return "text" if is_doubtful and _words_predict(cells, labels) else role

    roles = {name: given_roles.get(name) or guess(name, cells) for name, cells in columns.items()}
    usable = _LAST_RESORTS if _KINDS.keys().isdisjoint(roles.values()) else _KINDS
    kinds = {name: usable[role] for name, role in roles.items() if role in usable}
    left_out = {name: role.replace("drop", "--drop") for name, role in roles.items() if name not in kinds}
    if not kinds:
        reasons = ", ".join(f"{name} ({why})" for name, why in left_out.items())
        raise ValueError(
            f"No column is left to learn from. Left out: {reasons or 'none'}. "
            "--numeric, --categorical or --text brings one back."
        )
    only = next(iter(kinds))
    if kinds == {only: "category"} and only not in given_roles:
        sample = _sample(columns[only])
        kinds[only] = "text" if len(_words(sample)) >= 2 * len(sample) else "category"  # a few short messages
    return kinds, left_out


def _holds_numbers(name: str, parsed: ParsedCells) -> bool:
    """Are the other cells slips or odd spellings among numbers, rather than categories such as "3+"?"""
    counts, limits = parsed.tally["kind"], parsed.where("censored", True)
    numbers, filled = counts["number"], counts.total() - counts["blank"]
    odd_units = parsed.where("unit", *parsed.tally["unit"].keys() - {main_unit(parsed)})
    others = filled - numbers + int(np.count_nonzero(limits | odd_units))
    if not others or not numbers:
        return numbers > 0
    if others <= max(1, STRAYS * filled) and others < filled / 2 and not _ID_NAME.fullmatch(name):
        return True

    exact = parsed.values[~limits & ~parsed.where("kind", "blank")]
    few_values = len(pd.unique(exact)) <= min(FEW, len(exact) / 2) + 1
    if counts["word"] == others:
        rare = others / filled <= 0.2
        distinct = len(set(map(cell_key, parsed.cells[parsed.where("kind", "word")].unique())))
        return (rare and distinct == 1) if few_values else (rare or distinct <= 3)
    # Some odd cells have digits. Among measurements they are read or refused, and never make a category.
    codes = sum(tidy(cell)[0].isupper() for cell in parsed.cells[parsed.where("kind", "unreadable")])
    has_codes = codes > 0.05 * filled or len(parsed.tally["unit"]) > 5 or _ID_NAME.fullmatch(name)
    return not (few_values or has_codes) and numbers >= 0.2 * filled > counts["word"]


def _are_codes(name: str, parsed: ParsedCells) -> bool:
    """Do these numbers repeat, and stand for categories, as 007 and 012 do, or 3.1 beside 3.10?"""
    known = ~np.isnan(parsed.values)
    distinct = len(np.unique(parsed.values[known]))
    if distinct > known.sum() / 2 or parsed.tally["unit"] or parsed.tally["thousands"]:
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

    words = _words(sample)
    length, share = len(words) / len(sample), len(keys) / len(sample)
    capitalised = sum(word[0].isupper() for word in words) > 0.8 * len(words)
    called_name = _PERSON_NAME.fullmatch(name)
    varied = share > 0.5 and (len(keys) > FEW or called_name or _ID_NAME.fullmatch(name) or share == 1)
    if varied and (called_name or (len(sample) > 4 and 1.5 <= length <= 5 and capitalised)):
        return "names"
    are_phrases = length >= 3 and (len(keys) > FEW or share > 0.5) and not capitalised
    if length >= 6 or are_phrases or (length >= 1.5 and varied):
        return "text"
    return "identifier" if varied and len(sample) > 4 else "category"


def _words_predict(cells: pd.Series, labels: pd.Series) -> bool:
    """Does naive Bayes on the words that recur in these cells make at most half the errors of guessing?"""
    sample = np.random.default_rng(0).permutation(len(labels))[:SAMPLE]
    codes = pd.factorize(labels.iloc[sample])[0]
    by_guessing = len(codes) - np.bincount(codes).max()
    if by_guessing < MIN_ERRORS:
        return False
    try:
        counts = BagOfWords(min_df=MIN_ROWS).fit_transform(map(tidy, cells.loc[labels.index[sample]]))
    except ValueError:  # no word recurs
        return False
    predicted = cross_val_predict(MultinomialNB(), counts, codes, cv=KFold())
    return bool(np.count_nonzero(predicted != codes) <= by_guessing / 2)


def _sample(column: pd.Series) -> pd.Series:
    known = np.flatnonzero(column.notna())
    return column.iloc[np.random.default_rng(0).choice(known, min(len(known), SAMPLE), replace=False)]


def _words(sample: pd.Series) -> list[str]:
    """The pieces between blanks that start with a letter. Without blanks, a few characters are one."""
    text = " ".join(map(str, sample.tolist()))
    pieces = _UNSPACED_WORD.sub(r" \g<0> ", text).split()
    return [piece for piece in pieces if piece[:1].isalpha() and not any(map(str.isdigit, piece))]
