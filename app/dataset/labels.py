"""The target column as classes."""

import re
from collections.abc import Sequence
from typing import Any

import pandas as pd

from tinygraph.models import Column
from tinygraph.models.categories import Categories, category_key, find_categories, tidy
from tinygraph.models.features.cells import DASHES, NO_LABEL, na_is_a_code

from ..notes import Notes, suggest
from .reading import note_spellings

MAX_CLASSES = 1000
_WHOLE = r"(0|-?[1-9][0-9]{0,17})"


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
    note_spellings(column, cells[labelled], notes)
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
