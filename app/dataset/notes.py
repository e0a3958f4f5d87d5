"""Notes on the cells that were blanked, filled or merged, were never seen, or lie far out of range."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from tinygraph.models import (
    BLANK,
    UNSEEN,
    BagOfWords,
    Column,
    ParsedCells,
    TableEncoder,
    quote_cell,
    refuse,
    tidy,
)

from ..hints import listed

MANY_WORDS = 10  # a column with this many words and no number is the wrong column


def number_notes(parsed: ParsedCells) -> list[str]:
    """Name the words among a column's numbers, which count as blank, and the limits such as >200."""
    cells, notes = parsed.cells, []
    if (words := parsed.where(lambda spelling: spelling.kind == "word")).any():
        if words.sum() >= MANY_WORDS and np.isnan(parsed.values).all():
            refuse(cells, words, "is a word, but the column should hold numbers")
        notes.append(f"{cells.name!r} holds numbers, so words count as blank: {_counted(cells, words)}")
    if (limits := parsed.where(lambda spelling: spelling.censored)).any():
        notes.append(f"In {cells.name!r}, a limit counts as its own number: {_counted(cells, limits)}")
    return notes


def outlier_notes(cells: pd.Series, values: np.ndarray) -> Iterator[str]:
    """Name a training column's lowest or highest value if it stands far apart, like the code -999."""
    lowest, highest = np.fmin.reduce(values), np.fmax.reduce(values)
    inner = values[(lowest < values) & (values < highest)]
    if len(inner) < max(20, len(values) / 2):
        return
    low, high = inner.min(), inner.max()
    for value, gap in ((lowest, low - lowest), (highest, highest - high)):
        if gap > 4 * (high - low) > 0:
            cell = tidy(cells.iloc[np.argmax(values == value)])
            yield (
                f"Values of {cells.name!r} far from the others, which go from {low:g} to {high:g}: "
                f"{_counted(cells, values == value)} If that means no value, give --missing {cell!r}."
            )


def review(encoder: TableEncoder, inputs: pd.DataFrame) -> list[str]:
    """Count and name the cells that the encoder fills or merges, has never seen or finds far out of range."""
    notes: list[str] = []
    blanks: dict[str, list[str]] = {}
    by_name = dict(inputs.items())
    for column in encoder.columns_:
        cells = by_name[column.name]
        if column.kind == "category":
            codes = column.codes(cells)
            blank = codes == BLANK
            notes += _category_notes(column, cells, codes)
        elif column.kind == "text":
            blank = cells.isna().to_numpy()
            notes += _unknown_texts(column.words, cells) if column.words else []
        else:
            blank = np.isnan(cells.to_numpy())
            notes += _far_numbers(column, cells)
        if count := np.count_nonzero(blank):
            blanks.setdefault(_use_of_blanks(encoder, column), []).append(f"{column.name} ({count:,})")
    return [*(f"Blank cells {use}: {listed(counts)}." for use, counts in blanks.items()), *notes]


def _use_of_blanks(encoder: TableEncoder, column: Column) -> str:
    if encoder.encoding == "cells" or column.kind == "text":
        return "ignored"
    if column.blank_indicator:
        return "filled with the median, with being blank as a feature"
    if column.kind == "number" and encoder.encoding != "categories":
        return "filled with the median"
    return "counted as a category" if "" in column.categories or column.kind == "number" else "ignored"


def _category_notes(column: Column, cells: pd.Series, codes: np.ndarray) -> Iterator[str]:
    if (unseen := codes == UNSEEN).any():
        yield f"New values of {column.name!r} are ignored: {_counted(cells, unseen)}"
    places, distinct = pd.factorize(cells)
    counts = np.bincount(places + 1)[1:]
    merged = []
    for cell, code, count in zip(map(tidy, distinct), column.codes(pd.Series(distinct)), counts, strict=True):
        if cell and code != UNSEEN and cell != (category := "" if code == BLANK else column.categories[code]):
            merged.append(f"{cell!r} as {repr(category) if category else 'blank'} ({count:,})")
    if merged:
        yield f"In {column.name!r}, counted {listed(merged, 5)}."


def _unknown_texts(words: BagOfWords, cells: pd.Series) -> Iterator[str]:
    # Most texts show a known word at once, which spares tokenizing them twice.
    vocabulary = words.vocabulary_.keys()
    unknown = cells.notna().to_numpy() & [vocabulary.isdisjoint(str(cell).split()) for cell in cells]
    if unknown.any():
        unknown[unknown] = np.ravel(words.transform(list(map(tidy, cells[unknown]))).sum(axis=1)) == 0
    if unknown.any():
        yield f"Texts in {cells.name!r} with no known word are ignored: {_counted(cells, unknown)}"


def _far_numbers(column: Column, cells: pd.Series) -> Iterator[str]:
    """Those beyond the training range by more than its width, of another sign, or 20 times too small."""
    values, span = cells.to_numpy(), column.high - column.low
    lowest = max(column.low - span, column.low / 20) if column.low >= 0 else column.low - span
    if (far := (values < lowest) | (values > column.high + span)).any():
        yield (
            f"Values of {column.name!r} far outside the training range of {column.low:g} to {column.high:g}: "
            f"{_counted(cells, far)} Are they right, and in the same unit?"
        )


def _counted(cells: pd.Series, which: np.ndarray) -> str:
    """How many cells `which` marks, and the first few different ones."""
    places = np.flatnonzero(which)
    firsts = places[:100][~cells.iloc[places[:100]].duplicated()][:3]
    examples = ", ".join(quote_cell(cells, np.arange(len(cells)) == place) for place in firsts)
    if len(cells) == 1:
        return f"{examples}."
    return f"{len(places):,} ({examples}{', …' if len(places) > len(firsts) else ''})."
