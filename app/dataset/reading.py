"""Read cells, with notes on those that were blanked, filled or merged, were never seen, or lie far out."""

import numpy as np
import pandas as pd

from tinygraph.models import Column, TableEncoder
from tinygraph.models.categories import BLANK, UNSEEN, tidy
from tinygraph.models.features.cells import blank_out
from tinygraph.models.features.formats import NumberFormat
from tinygraph.models.features.numbers import ParsedCells, column_parser
from tinygraph.models.inputs import Array

from ..notes import Notes, listed
from ..options import ReadOptions

MANY_WORDS = 10  # a column with this many words and no number is the wrong column


def read_training_numbers(parsed: ParsedCells, form: NumberFormat, told: str | None, notes: Notes) -> Array:
    """A training column's values, in the format learnt from it. `told` is the user's decimal mark."""
    values = form.read(parsed)
    _note_odd_numbers(parsed, notes)
    _note_outliers(parsed.cells, values, notes)
    if not told and (marks := parsed.unexplained_marks()):
        row = parsed.where("ambiguous", *marks).argmax()
        example = f"{tidy(parsed.cells.iloc[row])!r} in {parsed.cells.name!r} as {values[row]:.10g}"
        notes.add("Read these and their like", [example], "--decimal overrules this.")
    return values


def read_columns(
    encoder: TableEncoder, cells: pd.DataFrame, options: ReadOptions, notes: Notes
) -> pd.DataFrame:
    """New cells, of a file or of the web form, read as in training unless the options say otherwise."""
    values = {name: blank_out(each, [*encoder.missing, *options.missing]) for name, each in cells.items()}
    parse = column_parser(values)
    for column in encoder.columns_:
        if column.kind == "number":
            parsed = column.with_truth_values(parse(column.name))
            values[column.name] = column.format.read(parsed, column.span, options.decimal)
            _note_odd_numbers(parsed, notes)
            if column.format.unit is None:
                units = [f"{unit} in {column.name!r}" for unit in parsed.tally("unit")]
                notes.add("This older model file doesn't record units. Check that training had these", units)
    inputs = pd.DataFrame(values, cells.index, copy=False)
    review(encoder, inputs, notes)
    return inputs


def review(encoder: TableEncoder, inputs: pd.DataFrame, notes: Notes) -> None:
    """Count and name the cells that the encoder fills or merges, has never seen or finds far out of range."""
    for column in encoder.columns_:
        cells = inputs[column.name]
        blank = pd.isna(cells.array)
        if column.kind == "category":
            codes = column.codes(cells)
            blank = codes == BLANK
            notes.add_cells("New values are ignored", cells, codes == UNSEEN)
            note_spellings(column, cells, notes)
        elif column.kind == "number":
            _note_far_numbers(column, cells, notes)
        elif column.words:  # most texts show a known word at once, which spares tokenizing them twice
            vocabulary = column.words.vocabulary_.keys()
            unknown = ~blank & [vocabulary.isdisjoint(str(cell).split()) for cell in cells]
            if unknown.any():
                unknown[unknown] = np.ravel(column.read(cells[unknown]).sum(axis=1)) == 0
            notes.add_cells("Texts with no known word are ignored", cells, unknown)
        if count := np.count_nonzero(blank):
            notes.add(f"Blank cells {_use_of_blanks(encoder, column)}", [f"{column.name} ({count:,})"])


def note_spellings(column: Column, cells: pd.Series, notes: Notes) -> None:
    """The cells that are read as a category that is spelt otherwise, or as blank."""
    counts, merged = cells.value_counts(sort=False), []
    for cell, code, count in zip(map(tidy, counts.index), column.codes(counts.index), counts, strict=True):
        if cell and code == BLANK:
            merged.append(f"{cell!r} as blank ({count:,})")
        elif code >= 0 and cell != column.categories[code]:
            merged.append(f"{cell!r} as {column.categories[code]!r} ({count:,})")
    if merged:
        notes.add("Spellings merged", [f"in {column.name!r}, {listed(merged, 10)}"])


def _use_of_blanks(encoder: TableEncoder, column: Column) -> str:
    if encoder.encoding == "cells" or column.kind == "text":
        return "ignored"
    if column.blank_indicator:
        return "filled with the median, with being blank as a feature"
    if column.kind == "number" and encoder.encoding != "categories":
        return "filled with the median"
    return "counted as a category" if "" in column.categories or column.kind == "number" else "ignored"


def _note_odd_numbers(parsed: ParsedCells, notes: Notes) -> None:
    """The words among a column's numbers, which count as blank, and the limits such as >200."""
    words = parsed.where("kind", "word")
    if np.count_nonzero(words) >= MANY_WORDS and np.isnan(parsed.values).all():
        parsed.refuse(words, "is a word, but the column should hold numbers")
    notes.add_cells("Where a column holds numbers, words count as blank", parsed.cells, words)
    notes.add_cells("A limit counts as its own number", parsed.cells, parsed.where("censored", True))


def _note_outliers(cells: pd.Series, values: Array, notes: Notes) -> None:
    """A training column's lowest or highest value if it stands far apart, like the code -999."""
    inner = values[(np.fmin.reduce(values) < values) & (values < np.fmax.reduce(values))]
    if len(inner) >= max(20, len(values) / 2) and np.ptp(inner):
        low, high = inner.min(), inner.max()
        far = np.maximum(low - values, values - high) > 4 * (high - low)
        advice = "If one means no value, give it to --missing."
        notes.add_cells("Values far from the others", cells, far, f" beside {low:g} to {high:g}", advice)


def _note_far_numbers(column: Column, cells: pd.Series, notes: Notes) -> None:
    """Those beyond the training range by more than its width, of another sign, or 20 times too small."""
    values, (low, high) = cells.to_numpy(), column.span
    lowest = max(2 * low - high, low / 20) if low >= 0 else 2 * low - high
    far = (values < lowest) | (values > 2 * high - low)
    remark, advice = f" beside {low:g} to {high:g}", "Are they right, and in the same unit?"
    notes.add_cells("Values far outside the training range", cells, far, remark, advice)
