"""Read a file's labels and cells, with notes on those that were blanked, merged, new or far out."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from tinygraph.models import Column, TableEncoder
from tinygraph.models.categories import BLANK, UNSEEN, Categories, category_key, find_categories, tidy
from tinygraph.models.features.cells import DASHES, NO_LABEL, blank_out, na_is_a_code
from tinygraph.models.features.formats import NumberFormat
from tinygraph.models.features.numbers import ParsedCells
from tinygraph.models.inputs import Array

from ..notes import Notes, listed, suggest
from ..options import ReadOptions

MAX_CLASSES = 1000
_WHOLE = r"(0|-?[1-9][0-9]{0,17})"
MANY_WORDS = 10  # a column with this many words and no number is the wrong column


def read_labels(
    cells: pd.Series, missing: Sequence[str], notes: Notes, known: Sequence[Any] = (), literal: bool = False
) -> pd.Series:
    """The labels of the rows that have one.

    Spellings of one category are one class, spelt as in `known` or else as most often here.
    With `literal`, even NA is a class, and only an empty cell is no label.
    """
    codes, categories = find_categories(cells)
    names = list(map(tidy, categories))
    blanks = set() if literal else _blanks(names, missing)
    classes = {code: name for code, name in enumerate(names) if name not in blanks}
    places = Categories(map(str, known)).codes(names)
    classes |= {code: known[place] for code, place in enumerate(places) if place >= 0}
    if not classes:
        raise ValueError(f"The column {cells.name!r} holds no labels.")
    labels = pd.Series(codes, cells.index, name=cells.name).map(pd.Series(classes, dtype=object))
    labelled = labels.notna()

    column = Column(str(cells.name), "category", categories=list(set(map(str, classes.values()))))
    _note_spellings(column, cells[labelled], notes)
    marks = "".join(f" or {name!r}" for code, name in enumerate(names) if code not in classes)
    advice = f"If that is a class, give --categorical {cells.name!r}." if marks and not known else ""
    notes.add_lines(f"Rows left out because their label is blank{marks}", cells.index[~labelled], advice)
    are_whole = not known and all(re.fullmatch(_WHOLE, label) for label in classes.values())
    return labels[labelled].astype(int if are_whole else object)


def label_values(labels: pd.Series) -> dict[Any, Any]:
    """Each label as pandas would read it, so that a saved model agrees with the user's own DataFrame."""
    names = labels.unique().tolist()
    values = names
    if sorted(str(name).lower() for name in names) == ["false", "true"]:
        values = [name.lower() == "true" for name in names]
    elif all(re.fullmatch(rf"{_WHOLE}(\.0+)?", str(name)) for name in names):
        values = [int(str(name).partition(".")[0]) for name in names]
    return dict(zip(names, values if len(set(values)) == len(names) else names, strict=True))


def _blanks(names: list[str], missing: Sequence[str]) -> set[str]:
    """Those of the labels that mean "no label"."""
    keys = NO_LABEL | {category_key(cell).casefold() for cell in missing}
    blanks = {name for name in names if category_key(name).casefold() in keys}
    others = set(names) - blanks
    if len(others) == len(blanks) == 1:  # nothing else could be the second class
        return set()
    if na_is_a_code(others, longest=2):  # longer ones may be words, such as SPAM and HAM
        blanks.discard("NA")
    return blanks - DASHES if "+" in names else blanks


def check_classes(labels: pd.Series) -> None:
    """Refuse a target that can't be learnt as classes."""
    counts = labels.value_counts()
    if len(counts) == 1:
        raise ValueError(f"{labels.name!r} is always {str(labels.iloc[0])!r}. A model needs two classes.")
    fractions = counts.index.astype(str).str.fullmatch(r"-?\d*[.,]\d*[1-9]\d*").sum()
    if len(counts) > MAX_CLASSES or fractions > 20 or len(counts) > max(20, len(labels) / 3):
        raise ValueError(
            f"{labels.name!r} has {len(counts):,} different values in {len(labels):,} rows, so it looks "
            f"like a measurement or an identifier. Classes repeat, and number at most {MAX_CLASSES:,}."
        )


def find_label(wanted: str, labels: pd.Series) -> Any:
    """The class that a user means."""
    classes = labels.unique().tolist()
    place = Categories(map(str, classes)).code(wanted)
    if place < 0:
        raise ValueError(f"There is no label {wanted!r}. {suggest(wanted, list(map(str, classes)))}")
    return classes[place]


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
    for column in encoder.columns_:
        if column.kind == "number":
            parsed = column.with_truth_values(ParsedCells(values[column.name]))
            values[column.name] = column.format.read(parsed, column.span, options.decimal)
            _note_odd_numbers(parsed, notes)
            if column.format.unit is None:
                units = [f"{unit} in {column.name!r}" for unit in parsed.tally["unit"]]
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
            _note_spellings(column, cells, notes)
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


def _note_spellings(column: Column, cells: pd.Series, notes: Notes) -> None:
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
