"""The target column as classes, and the split into training and held-out rows."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.model_selection import train_test_split

from tinygraph.models import MISSING, cell_key, spellings, tidy

from ..hints import suggest
from ..tables import Table

MAX_CLASSES = 1000
HELD_OUT = 0.2
DASHES = frozenset("-–—")
NO_LABEL = MISSING | DASHES | {"#value!", "#div/0!", "#ref!", "#name?", "#num!"}


def read_labels(table: Table, target: str, known: Sequence[Any] = (), literal: bool = False) -> pd.Series:
    """The labels of the rows that have one, indexed by row number from 1.

    Labels that differ only in case or spaces are one class, spelt as in `known` or else as most often here.
    With `literal`, even NA is a class, and only an empty cell is no label.
    """
    cells = table.cells[target]
    ways = spellings(cells, _key)
    blanks = {""} if literal else _blanks(ways).difference(map(_key, known))
    class_of: dict[str, Any] = {key: spelt[0] for key, spelt in ways.items() if key not in blanks}
    if not class_of:
        raise ValueError(f"{table.name}: the column {target!r} holds no labels.")
    class_of |= {_key(label): label for label in known}
    for key, label in class_of.items():
        if others := [way for way in dict.fromkeys(ways.get(key, [])) if way != str(label)]:
            table.notes.append(f"Counted {', '.join(map(repr, others[:5]))} as the label {str(label)!r}.")

    # Whole numbers stay numbers, so that a saved model agrees with the user's own DataFrame.
    whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", str(label)) for label in class_of.values())
    classes = np.array(list(class_of.values()), dtype=object).astype(int if whole and not known else object)
    place_of = {key: place for place, key in enumerate(class_of)}
    codes, distinct = pd.factorize(cells)  # a NaN gets the code -1, and so the last entry
    places = np.array([place_of.get(_key(cell), -1) for cell in [*distinct, ""]])[codes]
    if unlabelled := int((places < 0).sum()):
        marks = "".join(f" or {ways[key][0]!r}" for key in sorted(blanks) if ways.get(key, [""])[0])
        hint = f" If that is a class, give --categorical {target!r}." if marks and not known else ""
        table.notes.append(f"Rows left out because their label is blank{marks}: {unlabelled:,}.{hint}")
    rows = np.flatnonzero(places >= 0)
    return pd.Series(classes[places[rows]], table.row_numbers[rows], classes.dtype, target)


def _key(label: Any) -> str:
    """As `cell_key`, but keeping the spellings of a missing cell apart, since one may be a class."""
    return cell_key(label) or tidy(label).casefold()


def _blanks(ways: dict[str, list[str]]) -> frozenset[str]:
    """The keys that mean "no label" among these labels."""
    others = [spelt[0] for key, spelt in ways.items() if key not in NO_LABEL]
    if len(others) == 1 and len(ways.keys() - {""}) == 2:  # nothing else could be the second class
        return frozenset([""])
    codes = all(re.fullmatch("[A-Z]{2}", label) for label in others)  # as in EU, AS and NA
    return NO_LABEL - (DASHES if "+" in ways else set()) - ({"na"} if others and codes else set())


def check_classes(labels: pd.Series) -> None:
    """Refuse a target that can't be learnt as classes."""
    counts = labels.value_counts()
    if len(counts) == 1:
        raise ValueError(
            f"Every row's {labels.name!r} is {str(counts.index[0])!r}. A model needs two classes."
        )
    fractions = counts.index.astype(str).str.fullmatch(r"-?\d*[.,]\d*[1-9]\d*").sum()
    if len(counts) > MAX_CLASSES or fractions > 20 or len(counts) > max(20, len(labels) / 3):
        raise ValueError(
            f"{labels.name!r} has {len(counts):,} different values in {len(labels):,} rows, so it looks "
            f"like a measurement or an identifier. Classes repeat, and number at most {MAX_CLASSES:,}."
        )


def find_label(wanted: str, labels: pd.Series) -> Any:
    """The class that a user means."""
    classes = {_key(label): label for label in labels.unique().tolist()}
    if _key(wanted) not in classes:
        raise ValueError(f"There is no label {wanted!r}. {suggest(wanted, list(map(str, classes.values())))}")
    return classes[_key(wanted)]


def split_rows(labels: pd.Series, seed: int, notes: list[str]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The row numbers to train on and to hold out, with each class in proportion."""
    codes, classes = pd.factorize(labels)
    splittable = np.bincount(codes)[codes] > 1
    if not splittable.any():
        raise ValueError("Every class has just one row, so none can be held out. Add rows, or give --test.")
    size = max(math.ceil(HELD_OUT * splittable.sum()), len(np.unique(codes[splittable])))
    places = np.flatnonzero(splittable)
    held_out = np.zeros(len(labels), bool)
    held_out[train_test_split(places, test_size=size, stratify=codes[places], random_state=seed)[1]] = True
    if untested := [repr(str(label)) for label in classes.delete(np.unique(codes[held_out]))]:
        notes.append(f"Too rare to split, so learnt but not tested: {', '.join(untested)}.")
    return labels.index.to_numpy()[~held_out], labels.index.to_numpy()[held_out]
