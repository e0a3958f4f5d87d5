"""One column of a table: what its training cells showed, and how it reads later ones."""

from dataclasses import dataclass, field
from statistics import mode
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.stats import chi2_contingency

from ..categories import BLANK, TRUTH_VALUES, UNSEEN, Categories, category_key, find_categories, tidy
from ..inputs import Array
from ..moments import is_constant
from .cells import cell_key, na_is_a_code
from .formats import NumberFormat, Span
from .numbers import ParsedCells
from .text import BagOfWords

Kind = Literal["number", "category", "text"]

# Being blank becomes a feature with this many blanks, or this share. Fewer can't be told from chance.
MIN_BLANKS, MIN_BLANK_SHARE = 5, 0.05
MAX_SHARES = 100  # the commonest categories, whose mix stands for an unknown one
MAX_TERMS = 5  # in a typical text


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

    def learn(self, cells: pd.Series) -> Any:
        """Learn the statistics, categories or vocabulary of the training cells, and `read` them."""
        if self.kind == "number":
            values = self._numbers(cells, span=None)
            self._learn_numbers(values)
            return values
        if self.kind == "category":
            self._learn_categories(cells)
        if not self.words:
            return self.read(cells)
        try:
            return self.words.fit_transform(_texts(cells))
        except ValueError as error:
            raise ValueError(f"The column {self.name!r} can't be used as text. {error}") from None

    def read(self, cells: pd.Series) -> Any:
        """The cells as floats, as the codes of categories, or as word counts. With no `words`, as text."""
        if self.kind == "number":
            return self._numbers(cells, self.span)
        if self.kind == "category":
            return self.codes(cells)
        return self.words.transform(_texts(cells)) if self.words else _texts(cells)

    def with_truth_values(self, parsed: ParsedCells) -> ParsedCells:
        """New cells of a number column. If it held only 0 and 1, those may be written FALSE and TRUE."""
        is_yes_no = self.span == (0, 1) and not self.format.fractions
        if is_yes_no and parsed.tally["kind"]["word"]:
            return ParsedCells(parsed.cells.map(lambda cell: TRUTH_VALUES.get(category_key(cell), cell)))
        return parsed

    def codes(self, cells: pd.Series) -> Array:
        """Each cell's place among the categories, or BLANK or UNSEEN."""
        places, distinct = pd.factorize(cells, use_na_sentinel=False)
        codes = Categories(filter(None, self.categories)).codes(distinct)
        for at in np.flatnonzero(codes == UNSEEN):
            codes[at] = UNSEEN if cell_key(distinct[at]) else BLANK
        return np.asarray(codes[places])

    def typical_of(self, values: Any, rows: Array) -> float | str:
        """A made-up cell that is typical of the marked rows, among those that were `read`."""
        if self.kind == "number":
            return _median(values[rows])
        if self.kind == "category":
            known = values[rows & (values >= 0)]
            return self.categories[mode(known)] if len(known) else ""
        if not self.words:
            return ""
        # The terms that are common in these rows and rare in the others.
        inside, outside = np.ravel(values[rows].mean(axis=0)), np.ravel(values[~rows].sum(axis=0)) / len(rows)
        best = self.words.get_feature_names_out()[np.argsort(4 * outside - inside, kind="stable")[:MAX_TERMS]]
        return " ".join(dict.fromkeys(" ".join(best).split()))  # word pairs overlap

    def _numbers(self, cells: pd.Series, span: Span | None) -> Array:
        if cells.dtype.kind in "fiub":  # they are not text, and so are taken as they are
            return np.asarray(cells, np.float32 if cells.dtype == np.float32 else float)
        parsed = self.with_truth_values(ParsedCells(cells))
        parsed.refuse(parsed.where("kind", "word"), "is not a number")
        return self.format.read(parsed, span)

    def _learn_numbers(self, cells: Array) -> None:
        values = cells[~np.isnan(cells)].astype(float, copy=False)
        self.typical = _median(values)
        if len(values):
            self.low, self.high, mean = float(values.min()), float(values.max()), values.mean()
            size = max(-self.low, self.high) or 1.0  # squares of numbers such as 1e-200 would vanish
            deviation = (values / size).std() * size
            self.mean = float(mean)
            self.scale = 1.0 if is_constant(mean, deviation, cells.dtype == np.float32) else float(deviation)

    def _learn_categories(self, cells: pd.Series) -> None:
        codes, labels = find_categories(cells)
        empty, *counts = np.bincount(codes - BLANK, minlength=len(labels) + 1).tolist()
        count_of = dict(zip(map(tidy, labels), counts, strict=True))
        values = [label for label in count_of if cell_key(label)]
        missing = count_of.keys() - values
        beside_empty_cells = missing == {"NA"} and min(empty, count_of["NA"]) >= MIN_BLANKS  # it means more
        if "NA" in missing and (beside_empty_cells or na_is_a_code(values, longest=5)):
            values.append("NA")
        values.sort(key=lambda label: -count_of[label])

        filled = sum(count_of[label] for label in values)
        self.shares = [count_of[label] / filled for label in values[:MAX_SHARES]]
        self.categories = [*values, ""] if _enough_blanks(len(cells) - filled, len(cells)) else values
        self.typical = self.categories[0]


def blanks_predict(blank: Array, classes: Array | None) -> bool:
    """Are there enough blanks and, if the rows' classes are known, more of them in some than by chance?"""
    if blank.all() or not _enough_blanks(int(blank.sum()), len(blank)):
        return False
    if classes is None:
        return True
    sizes, blanks = np.bincount(classes), np.bincount(classes, weights=blank)
    return bool(chi2_contingency([blanks, sizes - blanks], correction=False).pvalue < 0.01)


def _enough_blanks(blanks: int, rows: int) -> bool:
    return blanks >= min(MIN_BLANKS, MIN_BLANK_SHARE * rows)


def _median(values: Array) -> float:
    """The median of the values that aren't NaN, or else 0. On short columns it is far faster than NumPy's."""
    known = np.sort(values[~np.isnan(values)])
    return float(known[(len(known) - 1) // 2] + known[len(known) // 2]) / 2 if len(known) else 0.0


def _texts(cells: pd.Series) -> Array:
    return np.array([cell if isinstance(cell, str) else tidy(cell) for cell in cells.tolist()], object)
