"""Columns that predict the label alone: one that looks like mere names, or one filled in afterwards."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, cross_val_predict

from tinygraph.models import BagOfWords, MultinomialNB, tokenize
from tinygraph.models.categories import tidy
from tinygraph.models.features.columns import Kind

SAMPLE = 5000  # the rows looked at to tell what a long column holds
MIN_ERRORS = 8  # of guessing; with fewer, a column could predict well by luck
MAX_ERROR_RATIO = 0.04  # beside guessing
MIN_ROWS = 5  # with a word, for it to teach anything


def words_predict(cells: pd.Series, labels: pd.Series) -> bool:
    """Does naive Bayes on the words that recur in these cells make at most half the errors of guessing?"""
    sample = np.random.default_rng(0).permutation(len(labels))[:SAMPLE]
    codes = pd.factorize(labels.iloc[sample])[0]
    by_guessing = len(codes) - np.bincount(codes).max()
    if by_guessing < MIN_ERRORS:
        return False
    try:
        counts = BagOfWords(min_df=MIN_ROWS).fit_transform(map(tidy, cells.loc[labels.index[sample]]))
    except ValueError:  # no word recurs
        return False
    predicted = cross_val_predict(MultinomialNB(), counts, codes, cv=KFold())
    return bool(np.count_nonzero(predicted != codes) <= by_guessing / 2)


def leak_notes(
    cells: pd.DataFrame, kinds: Mapping[str, Kind], labels: pd.Series, places: np.ndarray
) -> list[str]:
    """A note on the columns that each predict the labels, or nearly, in the rows at these places."""
    sample = np.random.default_rng(0).permutation(places)[:SAMPLE]
    codes, classes = pd.factorize(labels.iloc[sample])
    leaks = []
    for name, column in cells.iloc[sample].items():
        values = _classes_named(column, classes) if kinds[name] == "text" else column.to_numpy()
        if _predicts(values, kinds[name], codes):
            leaks.append(repr(name))
    note = (
        f"{' or '.join(leaks)} alone gives {labels.name!r} away. If it isn't known before the outcome, the "
        f"scores are too good to be true: give --drop {' --drop '.join(leaks)}."
    )
    return [note] if leaks else []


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
