"""Which rows to test on, and what would make the scores too high: copies of a row, or a leaked label."""

import math
import warnings
from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import comb
from sklearn.model_selection import StratifiedKFold, train_test_split

from tinygraph.models import tokenize
from tinygraph.models.features.columns import Kind

from ..notes import Notes
from .kinds import FEW, MIN_ERRORS, SAMPLE

HELD_OUT = 0.2
FOLDS = 5
MAX_ERROR_RATIO = 0.04  # of a column that leaks the label, beside guessing


def hold_out(labels: pd.Series, seed: int, originals: np.ndarray, notes: Notes) -> np.ndarray:
    """Which rows to test on, with each class in proportion. Copies of a row stay together."""
    codes, classes = pd.factorize(labels)
    places = pd.unique(originals)
    places = places[np.bincount(codes[places])[codes[places]] > 1]
    if not len(places):
        raise ValueError("Every class has just one row, so none can be held out. Add rows, or give --test.")
    size = max(math.ceil(HELD_OUT * len(places)), len(np.unique(codes[places])))
    _, chosen = train_test_split(places, test_size=size, stratify=codes[places], random_state=seed)
    untested = classes.delete(np.unique(codes[chosen]))
    notes.add("Too rare to split, so learnt but not tested", [repr(str(label)) for label in untested])
    return np.isin(originals, chosen, kind="table")


def split_folds(labels: pd.Series, seed: int, originals: np.ndarray, notes: Notes) -> list[np.ndarray]:
    """For each fold, which rows it tests on. Copies of a row stay together."""
    places = pd.unique(originals)
    counts = labels.iloc[places].value_counts()
    if counts.iloc[1] < 2:
        raise ValueError("Cross-validation needs two classes with at least two rows each.")
    splitter = StratifiedKFold(min(FOLDS, int(counts.iloc[0])), shuffle=True, random_state=seed)
    rare = counts.index[counts < splitter.n_splits]
    notes.add("Too rare to be tested in every fold", [repr(str(label)) for label in rare])
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of those rare classes
        splits = splitter.split(places, pd.factorize(labels)[0][places])
        return [np.isin(originals, places[tested]) for _, tested in splits]


def find_originals(cells: pd.DataFrame, kinds: Mapping[str, Kind], y: pd.Series, notes: Notes) -> np.ndarray:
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
        by_chance = comb(len(cells), 2)  # pairs of equal rows, if columns were independent
        for name, kind in kinds.items():
            counts = cells[name].value_counts(dropna=False).to_numpy()
            if kind != "category" or len(counts) <= FEW:  # a town and its postcode would count twice
                by_chance *= comb(counts, 2).sum() / comb(len(cells), 2)
        if comb(sizes, 2).sum() <= 3 * (by_chance + math.sqrt(by_chance)):
            return own
    codes, classes = pd.factorize(y)
    _, firsts, places = np.unique(groups * len(classes) + codes, return_index=True, return_inverse=True)
    if copies := len(places) - len(firsts):
        rows = "1 row equals" if copies == 1 else f"{copies:,} rows equal"
        notes.append(f"{rows} another in the columns used. Equal rows stay on one side of a split.")
    return firsts[places]


def note_leaks(
    cells: pd.DataFrame, kinds: Mapping[str, Kind], y: pd.Series, originals: np.ndarray, notes: Notes
) -> None:
    """The columns that each predict the labels, or nearly, as one that was filled in afterwards does."""
    sample = np.random.default_rng(0).permutation(pd.unique(originals))[:SAMPLE]
    codes, classes = pd.factorize(y.iloc[sample])
    leaks = []
    for name, column in cells.iloc[sample].items():
        values = _classes_named(column, classes) if kinds[name] == "text" else column.to_numpy()
        if _predicts(values, kinds[name], codes):
            leaks.append(repr(name))
    if leaks:
        notes.append(
            f"{' or '.join(leaks)} alone gives {y.name!r} away. If it isn't known before the outcome, the "
            f"scores are too good to be true: give --drop {' --drop '.join(leaks)}."
        )


def _classes_named(texts: pd.Series, classes: pd.Index) -> np.ndarray:
    """The words of each text that also occur in a class's name, as in "Approved on Monday"."""
    in_names = {word for label in classes for word in tokenize(str(label))}
    return np.array([" ".join(sorted(in_names.intersection(tokenize(str(text))))) for text in texts], object)


def _predicts(cells: np.ndarray, kind: Kind, codes: np.ndarray) -> bool:
    """Sort the shuffled rows by the column, and see how seldom a row's label differs from the next one's."""
    values = np.where(np.isnan(cells), -np.inf, cells) if kind == "number" else pd.factorize(cells)[0]
    order = np.argsort(values, kind="stable")
    values, codes = values[order], codes[order]
    changes, tied = codes[1:] != codes[:-1], values[1:] == values[:-1]
    shares = np.bincount(codes) / len(codes)
    # Where values repeat, equal values should have equal labels. Numbers may also give each class a range.
    errors = changes[tied].sum() / tied.mean() if tied.mean() > 0.5 else np.inf
    if kind == "number":
        errors = min(errors, changes.sum() - (len(shares) - 1))
    by_guessing = len(changes) * (1 - shares @ shares)
    return bool(by_guessing >= MIN_ERRORS and errors <= MAX_ERROR_RATIO * by_guessing)
