"""Which rows to train on and which to test on. Copies of a row stay together, or scores are too high."""

import math
import warnings
from collections.abc import Mapping

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold, train_test_split

from tinygraph.models.features.columns import Kind

from ..hints import noted
from .kinds import FEW

HELD_OUT = 0.2
FOLDS = 5


def find_originals(cells: pd.DataFrame, kinds: Mapping[str, Kind], labels: pd.Series) -> np.ndarray:
    """For each row, the place of the first row that it is a copy of, or else its own place.

    Among a few ratings or categories, equal rows come about by chance. Those are not copies.
    """
    own = np.arange(len(cells))
    texts = [name for name, kind in kinds.items() if kind == "text"]
    cells = cells.copy(deep=False)
    for name in texts:  # the model sees neither case nor a final stop
        cells[name] = cells[name].astype("string").str.lower().str.rstrip(".!")
    groups = pd.factorize(pd.util.hash_pandas_object(cells, index=False))[0]
    sizes = np.bincount(groups)
    if len(sizes) == len(cells) or len(sizes) <= FEW:
        return own
    if not any(cells[name].count() > len(cells) / 2 for name in texts):
        by_chance = float(math.comb(len(cells), 2))  # pairs of equal rows, if columns were independent
        for name, kind in kinds.items():
            counts = cells[name].value_counts(dropna=False).to_numpy()
            if kind != "category" or len(counts) <= FEW:  # a town and its postcode would count twice
                by_chance *= _equal_pairs(counts) / math.comb(len(cells), 2)
        if _equal_pairs(sizes) <= 3 * (by_chance + math.sqrt(by_chance)):
            return own
    codes, classes = pd.factorize(labels)
    _, firsts, places = np.unique(groups * len(classes) + codes, return_index=True, return_inverse=True)
    return firsts[places]


def _equal_pairs(counts: np.ndarray) -> float:
    return float(counts @ (counts - 1.0) / 2)


def split_rows(
    labels: pd.Series, seed: int, originals: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """The rows to train on and to hold out, by their index, with each class in proportion, and notes."""
    originals = np.arange(len(labels)) if originals is None else originals
    codes, classes = pd.factorize(labels)
    places = np.flatnonzero(originals == np.arange(len(labels)))
    places = places[np.bincount(codes[places])[codes[places]] > 1]
    if not len(places):
        raise ValueError("Every class has just one row, so none can be held out. Add rows, or give --test.")
    size = max(math.ceil(HELD_OUT * len(places)), len(np.unique(codes[places])))
    _, chosen = train_test_split(places, test_size=size, stratify=codes[places], random_state=seed)
    held_out = np.isin(originals, chosen, kind="table")

    untested = [repr(str(label)) for label in classes.delete(np.unique(codes[held_out]))]
    notes = _copies_notes(originals) + noted("Too rare to split, so learnt but not tested", untested)
    return labels.index.to_numpy()[~held_out], labels.index.to_numpy()[held_out], notes


def split_folds(labels: pd.Series, seed: int, originals: np.ndarray) -> tuple[list[np.ndarray], list[str]]:
    """For each fold, which rows it tests on; and notes."""
    places = np.flatnonzero(originals == np.arange(len(labels)))
    counts = labels.iloc[places].value_counts()
    if counts.iloc[1] < 2:
        raise ValueError("Cross-validation needs two classes with at least two rows each.")
    splitter = StratifiedKFold(min(FOLDS, int(counts.iloc[0])), shuffle=True, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of rare classes, as noted below
        splits = list(splitter.split(places, pd.factorize(labels)[0][places]))

    rare = [repr(str(label)) for label in counts.index[counts < splitter.n_splits]]
    notes = _copies_notes(originals) + noted("Too rare to be tested in every fold", rare)
    return [np.isin(originals, places[tested]) for _, tested in splits], notes


def _copies_notes(originals: np.ndarray) -> list[str]:
    copies = np.count_nonzero(originals != np.arange(len(originals)))
    rows = "1 row equals" if copies == 1 else f"{copies:,} rows equal"
    note = f"{rows} another in the columns used. Equal rows stay on one side of the split."
    return [note] if copies else []
