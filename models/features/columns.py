"""What the training rows showed of one column of a table."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd
from scipy.stats import chi2_contingency

from ..categories import BLANK, TRUTH_VALUES, UNSEEN, Categories, category_key, find_categories, tidy
from ..inputs import Array
from ..moments import is_constant
from .cells import cell_key, na_is_a_code
from .formats import NumberFormat, Span
from .numbers import ParsedCells, parse_numbers
from .text import BagOfWords

Kind = Literal["number", "category", "text"]

# Being blank becomes a feature with this many blanks, or this share. Fewer can't be told from chance.
MIN_BLANKS, MIN_BLANK_SHARE = 5, 0.05
MAX_SHARES = 100  # the commonest categories, whose mix stands for an unknown one


@dataclass
class Column:
    """How a column is read, and its statistics."""

    name: str
    kind: Kind
    typical: float | str = ""  # the median, which fills blanks, or the commonest category
    categories: list[str] = field(default_factory=list)  # commonest first; "" stands for a blank
    low: float = 0.0
    high: float = 0.0
    mean: float = 0.0
    scale: float = 1.0
    words: BagOfWords | None = None
    format: NumberFormat = field(default_factory=NumberFormat)
    blank_indicator: bool = False  # does a 0/1 feature mark its blank numbers?
    shares: list[float] = field(default_factory=list)  # of the commonest categories among the filled cells

    @property
    def span(self) -> Span:
        return self.low, self.high

    def parse(self, cells: pd.Series) -> ParsedCells:
        """New cells of a number column. If it held only 0 and 1, those may be written FALSE and TRUE."""
        parsed = parse_numbers(cells)
        is_yes_no = self.span == (0, 1) and not self.format.fractions
        if is_yes_no and parsed.count(lambda each: each.kind == "word"):
            return parse_numbers(cells.map(lambda cell: TRUTH_VALUES.get(category_key(cell), cell)))
        return parsed

    def codes(self, cells: pd.Series) -> Array:
        """Each cell's place among the categories, or BLANK or UNSEEN."""
        known = Categories(category for category in self.categories if category)
        places, distinct = pd.factorize(cells)  # a NaN gets the place -1, and so the last entry
        codes = known.codes(distinct)
        for at in np.flatnonzero(codes == UNSEEN):
            codes[at] = UNSEEN if cell_key(distinct[at]) else BLANK
        found: Array = np.append(codes, BLANK)[places]
        return found


def describe(name: str, kind: Kind, cells: pd.Series) -> Column:
    if kind == "text":
        return Column(name, kind)
    return _describe_numbers(name, cells) if kind == "number" else _describe_categories(name, cells)


def _describe_numbers(name: str, cells: pd.Series) -> Column:
    values = cells.to_numpy(float)
    values = values[~np.isnan(values)]
    if not len(values):
        return Column(name, "number", 0.0)
    low, high, mean = float(values.min()), float(values.max()), values.mean()
    size = max(-low, high) or 1.0  # squares of numbers such as 1e-200 would vanish
    deviation = (values / size).std() * size
    scale = 1.0 if is_constant(mean, deviation, cells.dtype == np.float32) else float(deviation)
    return Column(name, "number", median(values), low=low, high=high, mean=float(mean), scale=scale)


def median(values: Array) -> float:
    """The median of the values that aren't NaN, or else 0. On short columns it is far faster than NumPy's."""
    known = np.sort(values[~np.isnan(values)])
    return float(known[(len(known) - 1) // 2] + known[len(known) // 2]) / 2 if len(known) else 0.0


def _describe_categories(name: str, cells: pd.Series) -> Column:
    codes, labels = find_categories(cells)
    empty, *counts = np.bincount(codes - BLANK, minlength=len(labels) + 1).tolist()
    count_of = dict(zip(map(tidy, labels), counts, strict=True))
    values = [label for label in count_of if cell_key(label)]
    missing = count_of.keys() - values
    beside_empty_cells = missing == {"NA"} and min(empty, count_of["NA"]) >= MIN_BLANKS  # so it means more
    if "NA" in missing and (beside_empty_cells or na_is_a_code(values, longest=5)):
        values.append("NA")
    values.sort(key=lambda label: -count_of[label])

    commonest = np.array([count_of[label] for label in values[:MAX_SHARES]])
    filled = sum(count_of[label] for label in values)
    categories = [*values, ""] if _enough_blanks(len(cells) - filled, len(cells)) else values
    return Column(name, "category", categories[0], categories, shares=(commonest / filled).tolist())


def blanks_predict(cells: pd.Series, classes: Array | None) -> bool:
    """Are there enough blanks and, if the rows' classes are known, more of them in some than by chance?"""
    blank = np.isnan(cells.to_numpy())
    if blank.all() or not _enough_blanks(int(blank.sum()), len(blank)):
        return False
    if classes is None:
        return True
    sizes = np.bincount(classes)
    blanks = np.bincount(classes[blank], minlength=len(sizes))
    return bool(chi2_contingency([blanks, sizes - blanks], correction=False).pvalue < 0.01)


def _enough_blanks(blanks: int, rows: int) -> bool:
    return blanks >= min(MIN_BLANKS, MIN_BLANK_SHARE * rows)
