"""Read cells, with notes on those that were blanked, filled or merged, were never seen, or lie far out.

Each column gives its findings, and `by_kind` makes one note of each kind.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import pandas as pd

from tinygraph.models import BagOfWords, Column, TableEncoder
from tinygraph.models.categories import BLANK, UNSEEN, tidy
from tinygraph.models.features.cells import CellError, blank_out, quote_cell, refuse
from tinygraph.models.features.numbers import ParsedCells

from ..hints import listed, noted
from ..options import ReadOptions

MANY_WORDS = 10  # a column with this many words and no number is the wrong column


class Finding(NamedTuple):
    kind: str
    detail: str  # the column, and its cells
    advice: str = ""


def read_columns(
    encoder: TableEncoder, cells: pd.DataFrame, options: ReadOptions
) -> tuple[pd.DataFrame, list[str]]:
    """New cells read as in training, unless the options say otherwise, and notes. The web form's too."""
    values = {name: blank_out(each, [*encoder.missing, *options.missing]) for name, each in cells.items()}
    findings: list[Finding] = []
    for column in encoder.columns_:
        if column.kind == "number":
            parsed = column.parse(values[column.name])
            values[column.name] = column.format.read(parsed, column.span, options.decimal)
            findings += odd_numbers(parsed)
            if column.format.unit is None and (units := parsed.tally("unit")):
                kind = "This older model file doesn't record units, so check that training had these"
                findings.append(Finding(kind, f"{min(units)} in {column.name!r}"))
    inputs = pd.DataFrame(values, cells.index, copy=False)
    return inputs, by_kind(findings) + review(encoder, inputs)


@contextmanager
def naming_options(file: str, training: bool) -> Iterator[None]:
    """Add the file's name, and the options that settle it, to an error about a cell."""
    try:
        yield
    except CellError as error:
        if error.ambiguous:
            advice = "Give --decimal . or --decimal , to say which mark starts a fraction."
        elif len(error.cells) > 5:
            advice = "Correct them, or give --missing CELL for each that should count as blank."
        else:
            options = " ".join(f"--missing {cell[:40]!r}" for cell in error.cells)
            advice = f"Correct that, or give {options} to count it as blank."
        if training:
            advice += " Or give --categorical or --drop with the column's name."
        raise ValueError(f"{file}: {error} {advice}") from None


def by_kind(findings: Iterable[Finding]) -> list[str]:
    """One note for each kind of finding, which lists its columns."""
    details: dict[tuple[str, str], list[str]] = {}
    for kind, detail, advice in findings:
        details.setdefault((kind, advice), []).append(detail)
    return [note for (kind, advice), items in details.items() for note in noted(kind, items, advice)]


def odd_numbers(parsed: ParsedCells) -> Iterator[Finding]:
    """The words among a column's numbers, which count as blank, and the limits such as >200."""
    cells = parsed.cells
    if (words := parsed.where(lambda spelling: spelling.kind == "word")).any():
        if words.sum() >= MANY_WORDS and np.isnan(parsed.values).all():
            refuse(cells, words, "is a word, but the column should hold numbers")
        yield Finding("Where a column holds numbers, words count as blank", _counted(cells, words))
    if (limits := parsed.where(lambda spelling: spelling.censored)).any():
        yield Finding("A limit counts as its own number", _counted(cells, limits))


def outliers(cells: pd.Series, values: np.ndarray) -> Iterator[Finding]:
    """A training column's lowest or highest value if it stands far apart, like the code -999."""
    lowest, highest = np.fmin.reduce(values), np.fmax.reduce(values)
    inner = values[(lowest < values) & (values < highest)]
    if len(inner) < max(20, len(values) / 2):
        return
    low, high = inner.min(), inner.max()
    for value, gap in ((lowest, low - lowest), (highest, highest - high)):
        if gap > 4 * (high - low) > 0:
            detail = f"{_counted(cells, values == value)} beside {low:g} to {high:g}"
            yield Finding(
                "Values far from the others", detail, "If one means no value, give it to --missing."
            )


def review(encoder: TableEncoder, inputs: pd.DataFrame) -> list[str]:
    """Count and name the cells that the encoder fills or merges, has never seen or finds far out of range."""
    findings: list[Finding] = []
    by_name = dict(inputs.items())
    for column in encoder.columns_:
        cells = by_name[column.name]
        blank = cells.isna().to_numpy()
        if column.kind == "category":
            codes = column.codes(cells)
            blank = codes == BLANK
            findings += _odd_categories(column, cells, codes)
        elif column.kind == "number":
            findings += _far_numbers(column, cells)
        elif column.words:
            findings += _unknown_texts(column.words, cells)
        if count := np.count_nonzero(blank):
            findings.append(
                Finding(f"Blank cells {_use_of_blanks(encoder, column)}", f"{column.name} ({count:,})")
            )
    return by_kind(findings)


def _use_of_blanks(encoder: TableEncoder, column: Column) -> str:
    if encoder.encoding == "cells" or column.kind == "text":
        return "ignored"
    if column.blank_indicator:
        return "filled with the median, with being blank as a feature"
    if column.kind == "number" and encoder.encoding != "categories":
        return "filled with the median"
    return "counted as a category" if "" in column.categories or column.kind == "number" else "ignored"


def _odd_categories(column: Column, cells: pd.Series, codes: np.ndarray) -> Iterator[Finding]:
    if (unseen := codes == UNSEEN).any():
        yield Finding("New values are ignored", _counted(cells, unseen))
    places, distinct = pd.factorize(cells)
    counts = np.bincount(places + 1)[1:]
    merged = []
    for cell, code, count in zip(map(tidy, distinct), column.codes(pd.Series(distinct)), counts, strict=True):
        if cell and code != UNSEEN and cell != (category := "" if code == BLANK else column.categories[code]):
            merged.append(f"{cell!r} as {repr(category) if category else 'blank'} ({count:,})")
    if merged:
        yield Finding("Spellings merged", f"in {column.name!r}, {listed(merged, 5)}")


def _unknown_texts(words: BagOfWords, cells: pd.Series) -> Iterator[Finding]:
    # Most texts show a known word at once, which spares tokenizing them twice.
    vocabulary = words.vocabulary_.keys()
    unknown = cells.notna().to_numpy() & [vocabulary.isdisjoint(str(cell).split()) for cell in cells]
    if unknown.any():
        unknown[unknown] = np.ravel(words.transform(list(map(tidy, cells[unknown]))).sum(axis=1)) == 0
    if unknown.any():
        yield Finding("Texts with no known word are ignored", _counted(cells, unknown))


def _far_numbers(column: Column, cells: pd.Series) -> Iterator[Finding]:
    """Those beyond the training range by more than its width, of another sign, or 20 times too small."""
    values, span = cells.to_numpy(), column.high - column.low
    lowest = max(column.low - span, column.low / 20) if column.low >= 0 else column.low - span
    if (far := (values < lowest) | (values > column.high + span)).any():
        detail = f"{_counted(cells, far)} beside {column.low:g} to {column.high:g}"
        yield Finding(
            "Values far outside the training range", detail, "Are they right, and in the same unit?"
        )


def _counted(cells: pd.Series, which: np.ndarray) -> str:
    """How many cells `which` marks, and the first few different ones."""
    places = np.flatnonzero(which)
    firsts = places[:100][~cells.iloc[places[:100]].duplicated()][:3]
    examples = ", ".join(quote_cell(cells, np.arange(len(cells)) == place) for place in firsts)
    if len(cells) == 1:
        return f"{examples} in {cells.name!r}"
    return f"{len(places):,} in {cells.name!r} ({examples}{', …' if len(places) > len(firsts) else ''})"
