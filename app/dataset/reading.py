"""Read cells, with notes on those that were blanked, filled or merged, were never seen, or lie far out.

Each column gives its findings, and `by_kind` makes one note of each kind.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np
import pandas as pd

from tinygraph.models import BagOfWords, Column, TableEncoder
from tinygraph.models.categories import BLANK, UNSEEN, tidy
from tinygraph.models.features.cells import CellError, blank_out, quote_cell
from tinygraph.models.features.numbers import ParsedCells

from ..hints import listed
from ..options import ReadOptions

MANY_WORDS = 10  # a column with this many words and no number is the wrong column

Finding = tuple[str, str]  # a note with {} for its list of columns, and one column's entry in that list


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
                note = "This older model file doesn't record units, so check that training had these: {}."
                findings.append((note, f"{min(units)} in {column.name!r}"))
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
    entries: dict[str, list[str]] = {}
    for note, entry in findings:
        entries.setdefault(note, []).append(entry)
    return [note.format(listed(entries[note])) for note in entries]


def odd_numbers(parsed: ParsedCells) -> Iterator[Finding]:
    """The words among a column's numbers, which count as blank, and the limits such as >200."""
    words = parsed.where("kind", "word")
    if np.count_nonzero(words) >= MANY_WORDS and np.isnan(parsed.values).all():
        parsed.refuse(words, "is a word, but the column should hold numbers")
    yield from _found("Where a column holds numbers, words count as blank: {}.", parsed.cells, words)
    yield from _found("A limit counts as its own number: {}.", parsed.cells, parsed.where("censored", True))


def outliers(cells: pd.Series, values: np.ndarray) -> Iterator[Finding]:
    """A training column's lowest or highest value if it stands far apart, like the code -999."""
    lowest, highest = np.fmin.reduce(values), np.fmax.reduce(values)
    inner = values[(lowest < values) & (values < highest)]
    if len(inner) < max(20, len(values) / 2):
        return
    low, high = inner.min(), inner.max()
    for value, gap in ((lowest, low - lowest), (highest, highest - high)):
        if gap > 4 * (high - low) > 0:
            note = "Values far from the others: {}. If one means no value, give it to --missing."
            yield from _found(note, cells, values == value, f" beside {low:g} to {high:g}")


def review(encoder: TableEncoder, inputs: pd.DataFrame) -> list[str]:
    """Count and name the cells that the encoder fills or merges, has never seen or finds far out of range."""
    findings: list[Finding] = []
    for column in encoder.columns_:
        cells = inputs[column.name]
        blank = pd.isna(cells.array)
        if column.kind == "category":
            codes = column.codes(cells)
            blank = codes == BLANK
            findings += _found("New values are ignored: {}.", cells, codes == UNSEEN)
            findings += _merged_spellings(column, cells)
        elif column.kind == "number":
            findings += _far_numbers(column, cells)
        elif column.words:
            findings += _unknown_texts(column.words, cells)
        if count := np.count_nonzero(blank):
            note = f"Blank cells {_use_of_blanks(encoder, column)}: {{}}."
            findings.append((note, f"{column.name} ({count:,})"))
    return by_kind(findings)


def _use_of_blanks(encoder: TableEncoder, column: Column) -> str:
    if encoder.encoding == "cells" or column.kind == "text":
        return "ignored"
    if column.blank_indicator:
        return "filled with the median, with being blank as a feature"
    if column.kind == "number" and encoder.encoding != "categories":
        return "filled with the median"
    return "counted as a category" if "" in column.categories or column.kind == "number" else "ignored"


def _merged_spellings(column: Column, cells: pd.Series) -> Iterator[Finding]:
    counts, merged = cells.value_counts(sort=False), []
    for cell, code, count in zip(map(tidy, counts.index), column.codes(counts.index), counts, strict=True):
        if cell and code == BLANK:
            merged.append(f"{cell!r} as blank ({count:,})")
        elif code >= 0 and cell != column.categories[code]:
            merged.append(f"{cell!r} as {column.categories[code]!r} ({count:,})")
    if merged:
        yield "Spellings merged: {}.", f"in {column.name!r}, {listed(merged, 5)}"


def _unknown_texts(words: BagOfWords, cells: pd.Series) -> Iterator[Finding]:
    # Most texts show a known word at once, which spares tokenizing them twice.
    vocabulary = words.vocabulary_.keys()
    unknown = cells.notna().to_numpy() & [vocabulary.isdisjoint(str(cell).split()) for cell in cells]
    if unknown.any():
        unknown[unknown] = np.ravel(words.transform(list(map(tidy, cells[unknown]))).sum(axis=1)) == 0
    return _found("Texts with no known word are ignored: {}.", cells, unknown)


def _far_numbers(column: Column, cells: pd.Series) -> Iterator[Finding]:
    """Those beyond the training range by more than its width, of another sign, or 20 times too small."""
    values, (low, high) = cells.to_numpy(), column.span
    lowest = max(2 * low - high, low / 20) if low >= 0 else 2 * low - high
    note = "Values far outside the training range: {}. Are they right, and in the same unit?"
    return _found(note, cells, (values < lowest) | (values > 2 * high - low), f" beside {low:g} to {high:g}")


def _found(note: str, cells: pd.Series, which: np.ndarray, remark: str = "") -> Iterator[Finding]:
    """A finding if `which` marks any cells: how many, and the first few different ones."""
    if not len(places := np.flatnonzero(which)):
        return
    firsts = places[:100][~cells.iloc[places[:100]].duplicated()][:3]
    examples = ", ".join(quote_cell(cells, place) for place in firsts)
    if len(cells) == 1:
        yield note, f"{examples} in {cells.name!r}{remark}"
    else:
        more = ", …" if len(places) > len(firsts) else ""
        yield note, f"{len(places):,} in {cells.name!r} ({examples}{more}){remark}"
