"""How a column writes its numbers: decided once from the training cells, then applied to each cell alone.

A cell with a digit in it is read or refused, never blanked.
"""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..inputs import Array
from .cells import quote_cell
from .numbers import CURRENCY, DONG, OTHER_MARK, ParsedCells, parse_number

RARE = 0.05  # a spelling with a smaller share of a column's cells may be a typing mistake
HEADROOM = 3  # a later number may well be this many times the largest in training

_MULTIPLIER = re.compile(r"\W*(?:[kMb]|[mb]n|mil|[mM]io|Mn|tr|triệu|tỷ|tỉ|nghìn|ngàn|‰)|\W+m")
_AMBIGUOUS = "could be a fraction or a number in the thousands"

Span = tuple[float, float]  # a column's lowest and highest value in training


@dataclass(frozen=True)
class NumberFormat:
    """A column's marks and unit."""

    decimal: str = "."
    settled: str = ""  # the marks that training showed how to read in a cell such as 1.234
    fractions: bool = False  # did it have any?
    unit: str | None = ""  # None if it wasn't recorded, as in a version 1 model file
    placeholders: tuple[str, ...] | None = None  # the marks and words in training; None before version 3

    @classmethod
    def learn(cls, parsed: ParsedCells, told: str | None = None, usual: str | None = None) -> Self:
        """The format that the cells show. Where they don't, the `told` or else `usual` decimal mark helps."""
        decimal = _learn_decimal(parsed, told, usual)
        values = parsed.with_thousands(parsed.where("ambiguous", OTHER_MARK[decimal]))
        values = values[abs(values) < 1e15]  # no blanks, and nothing too large to round
        settled = set(parsed.tally["ambiguous"]) | (parsed.tally["thousands"].keys() - {decimal})
        # Beside 12.50 and 980.25, a later 1.250 would be a new spelling. Beside 0.3125 it is not.
        if decimal == told or (values.round(2) != values).any():
            settled.add(decimal)
        fractions = bool((values.round() != values).any())
        placeholders = tuple(sorted(parsed.tally["placeholder"]))
        return cls(decimal, "".join(sorted(settled)), fractions, main_unit(parsed), placeholders)

    def read(self, parsed: ParsedCells, span: Span | None = None, told: str | None = None) -> Array:
        """The cells' values, with NaN for blanks and words.

        There is no `span` for the training cells themselves. `told` is a decimal mark that the user gave.
        """
        unit = main_unit(parsed) if self.unit is None else self.unit
        parsed.refuse(parsed.where("kind", "unreadable"), "is not a number")
        problem = f"is not in the column's unit, {unit}" if unit else "has a unit, but the column has none"
        parsed.refuse(parsed.where("unit", *parsed.tally["unit"].keys() - {unit}), problem)
        if span and self.placeholders is not None:
            unseen = parsed.tally["placeholder"].keys() - self.placeholders
            problem = "could mean 0 or any other value: the column holds numbers, and training never saw it"
            parsed.refuse(parsed.where("placeholder", *unseen), problem)

        scale, other = 100 if unit == "%" else 1, OTHER_MARK[self.decimal]
        thousands = parsed.where("ambiguous", other)
        if span and (parsed.tally["ambiguous"] or parsed.tally["decimal"][other]):
            thousands = self._new_thousands(parsed, span[0] * scale, span[1] * scale, told)
        values = parsed.with_thousands(thousands)
        if not unit or _is_currency(unit):
            return values

        bare = parsed.where("unit", "")
        limit = HEADROOM * np.abs(span or values[~bare] / scale).max(initial=0)
        if unit == "%":  # a bare number must be a fraction
            limit = min(limit, 1)
        elif _MULTIPLIER.fullmatch(unit):  # beside 12k, a bare 12 could mean either of two sizes
            limit = 0
        parsed.refuse(bare & (abs(values) > limit), f"may or may not be in the column's unit, {unit}")
        return np.where(bare, values, values / scale)

    def _new_thousands(self, parsed: ParsedCells, low: float, high: float, told: str | None) -> Array:
        """Which new cells such as 1.234 are thousands: as told, or as in training, or else by their size."""
        size, other = abs(parsed.values), OTHER_MARK[self.decimal]
        too_large = 1000 * size > HEADROOM * max(-low, high)
        only_fraction = too_large & self.fractions  # 7,125 among fractions that go up to 30
        only_thousands = ~too_large & (30 * size < low)  # 45,000 among numbers from 9000 up
        if told:
            thousands = parsed.where("ambiguous", OTHER_MARK[told])
            problem = f"would be far too large with {told!r} as the decimal mark"
            parsed.refuse(thousands & only_fraction & (told == other), problem, ambiguous=True)
            return thousands

        swapped = parsed.where("decimal", other) & (other in self.settled)
        parsed.refuse(swapped, "has the training file's thousands mark in a fraction", ambiguous=True)
        new = parsed.where("ambiguous", *OTHER_MARK.keys() - self.settled)
        parsed.refuse(new & ~only_fraction & ~only_thousands, _AMBIGUOUS, ambiguous=True)
        return np.where(new, only_thousands, parsed.where("ambiguous", other))

    def write(self, value: float) -> str:
        """Text that this format reads as the value, to ten digits."""
        text = f"{value * 100 if self.unit == '%' else value:.10g}".replace(".", self.decimal)
        if parse_number(text)[1].ambiguous and self.decimal not in self.settled:
            text += "0"
        if not self.unit or _is_currency(self.unit):
            return text
        return text + self.unit if self.unit == "%" else f"{text} {self.unit}"


def main_unit(parsed: ParsedCells) -> str:
    """The unit on most of the numbers, or a currency on any."""
    unit, count = (parsed.tally["unit"].most_common(1) or [("", 0)])[0]
    return unit if _is_currency(unit) or count > parsed.tally["kind"]["number"] / 2 else ""


def usual_decimal(columns: Iterable[ParsedCells]) -> str | None:
    """The decimal mark that most columns show."""
    marks = Counter(mark for parsed in columns for mark in _decimals_shown(parsed, RARE))
    return max(marks, key=marks.__getitem__, default=None)


def _learn_decimal(parsed: ParsedCells, told: str | None, usual: str | None) -> str:
    """A training column's decimal mark. If it has cells such as 1.234, all the signs must agree."""
    signs, firm = _decimals_shown(parsed), _decimals_shown(parsed, RARE)
    if not parsed.tally["ambiguous"]:
        return max(signs, key=parsed.tally["decimal"].__getitem__, default=told or ".")
    unexplained = parsed.unexplained_marks()
    if told:
        return firm[0] if len(firm) == 1 and not unexplained else told
    if usual and not firm:
        signs.append(usual)
    for mark in unexplained if signs else ():
        others = parsed.values[~parsed.where("ambiguous", mark)]
        if largest := np.fmax.reduce(abs(others), initial=0):  # 1.250 beside 850, or beside 0,85
            signs.append(OTHER_MARK[mark] if largest >= 100 else mark)

    if len(set(signs)) != 1:
        problem = _AMBIGUOUS
        if marked := [spelling for spelling in parsed.counts if spelling.decimal or spelling.thousands]:
            rarest = parsed.code_of[min(reversed(marked), key=parsed.counts.__getitem__)]
            problem += f", given {quote_cell(parsed.cells, np.argmax(parsed.codes == rarest))}"
        doubtful = unexplained or parsed.tally["ambiguous"]
        parsed.refuse(parsed.where("ambiguous", *doubtful), problem, ambiguous=True)
    return signs[0]


def _decimals_shown(parsed: ParsedCells, share: float = 0.0) -> list[str]:
    """The decimal marks that some cells put beyond doubt. Fractions, easy to mistype, need this share."""
    decimals, thousands = parsed.tally["decimal"], parsed.tally["thousands"]
    least = share * parsed.tally["kind"]["number"]
    return [mark for mark, other in OTHER_MARK.items() if decimals[mark] > least or thousands[other]]


def _is_currency(unit: str) -> bool:
    return unit in DONG or bool(re.fullmatch(CURRENCY, unit, re.IGNORECASE))
