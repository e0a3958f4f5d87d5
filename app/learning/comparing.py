"""The `compare` command: every model that suits the data, on the same folds."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score
from sklearn.model_selection import StratifiedKFold

from ..dataset import Dataset
from .catalog import CATALOG, build_pipeline, objection, warnings_into

FOLDS = 5


class Standing(NamedTuple):
    model: str  # as --model takes it
    estimator: str
    accuracy: float  # the mean over the folds
    spread: float  # its standard deviation
    macro_f1: float


@dataclass(frozen=True)
class Comparison:
    folds: int
    baseline: float  # the share of the commonest class
    standings: list[Standing]  # the best first
    unsuited: dict[str, str]  # model -> why
    notes: list[str]

    def summary(self) -> dict[str, Any]:
        """The comparison as plain data, ready for JSON."""
        return vars(self) | {"standings": [standing._asdict() for standing in self.standings]}


def compare(data: Dataset, seed: int = 0, step: Callable[[str], None] = lambda doing: None) -> Comparison:
    """Cross-validate the models. `step` is told as each one's turn comes."""
    notes, counts = list(data.table.notes), data.labels.value_counts()
    folds = _folds(data.labels, seed, notes)
    standings, unsuited = [], {}
    for name in CATALOG:
        step(f"Trying {name}")
        if found := objection(name, data):
            unsuited[name] = found[0]
            continue
        warned: list[str] = []
        try:
            with warnings_into(warned):
                standings.append(_cross_validate(name, data, folds, seed))
        except ValueError as error:  # one model's refusal needn't stop the others
            unsuited[name] = str(error)
        notes += [f"{name}: {warning}" for warning in warned[:1]]
    if not standings:
        raise ValueError(f"No model could be fitted. {unsuited['logistic']}")
    standings.sort(key=lambda standing: -standing.accuracy)
    return Comparison(len(folds), float(counts.max() / counts.sum()), standings, unsuited, notes)


def _folds(labels: pd.Series, seed: int, notes: list[str]) -> list[tuple[pd.Series, pd.Series]]:
    """The training and test labels of each fold."""
    counts = labels.value_counts()
    if counts.iloc[1] < 2:
        raise ValueError("Cross-validation needs two classes with at least two rows each.")
    splitter = StratifiedKFold(min(FOLDS, int(counts.iloc[0])), shuffle=True, random_state=seed)
    if rare := [repr(str(label)) for label in counts.index[counts < splitter.n_splits]]:
        notes.append(f"Too rare to be tested in every fold: {', '.join(rare)}.")
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # scikit-learn's form of that note
        return [(labels.iloc[a], labels.iloc[b]) for a, b in splitter.split(labels, pd.factorize(labels)[0])]


def _cross_validate(
    name: str, data: Dataset, folds: list[tuple[pd.Series, pd.Series]], seed: int
) -> Standing:
    pipeline = build_pipeline(name, data, seed)
    predicted = [pipeline.fit(data.cells(a.index), a).predict(data.cells(b.index)) for a, b in folds]
    actual = [test.to_numpy() for _, test in folds]
    accuracies = [np.mean(truth == answers) for truth, answers in zip(actual, predicted, strict=True)]
    codes = pd.factorize(np.concatenate(actual + predicted))[0]
    macro_f1 = f1_score(*np.split(codes, 2), average="macro")
    estimator = type(pipeline[-1]).__name__
    return Standing(name, estimator, float(np.mean(accuracies)), float(np.std(accuracies)), float(macro_f1))
