"""The `compare` command: every model that suits the data, on the same folds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score

from ..dataset import Dataset
from ..dataset.reading import review
from ..dataset.splitting import split_folds
from ..hints import recording_warnings
from .catalog import CATALOG, build_pipeline, why_unsuited
from .evaluation import classify, score_probabilities


class ModelScore(NamedTuple):
    model: str  # as --model takes it
    estimator: str
    accuracy: float  # the mean over the folds
    spread: float  # its standard deviation
    macro_f1: float
    auc: float | None
    log_loss: float | None


@dataclass(frozen=True)
class Comparison:
    folds: int
    baseline: float  # the share of the commonest class
    standings: list[ModelScore]  # the best first
    unsuited: dict[str, str]  # model -> why
    notes: list[str]

    def summary(self) -> dict[str, Any]:
        """The comparison as plain data, ready for JSON."""
        return vars(self) | {"standings": [standing._asdict() for standing in self.standings]}


def compare(data: Dataset, seed: int = 0, step: Callable[[str], None] = lambda doing: None) -> Comparison:
    """Cross-validate the models. `step` is told as each one's turn comes."""
    folds, fold_notes = split_folds(data.labels, seed, data.originals)
    cells = data.features.cells
    notes = [*data.notes, *review(build_pipeline("logistic", data, seed)[0].fit(cells), cells), *fold_notes]
    standings, unsuited = [], {}
    for name in CATALOG:
        step(f"Trying {name}")
        if found := why_unsuited(name, data):
            unsuited[name] = found[0]
            continue
        try:
            with recording_warnings() as warned:
                standings.append(_cross_validate(name, data, folds, seed))
        except ValueError as error:  # one model's refusal needn't stop the others
            unsuited[name] = str(error)
        notes += [f"{name}: {warning}" for warning in warned[:1]]
    if not standings:
        raise ValueError(f"No model could be fitted. {unsuited['logistic']}")
    standings.sort(key=lambda standing: -standing.accuracy)
    baseline = float(data.labels.value_counts(normalize=True).max())
    return Comparison(len(folds), baseline, standings, unsuited, notes)


def _cross_validate(name: str, data: Dataset, folds: list[np.ndarray], seed: int) -> ModelScore:
    pipeline = build_pipeline(name, data, seed)
    cells = data.features.cells
    actual = data.labels.to_numpy()
    predicted, scores = actual.copy(), []
    for tested in folds:
        pipeline.fit(cells[~tested], actual[~tested])
        predicted[tested], probabilities = classify(pipeline, cells[tested])
        truth = pd.Index(pipeline.classes_).get_indexer(actual[tested])
        scores.append(
            [np.mean(predicted[tested] == actual[tested]), *score_probabilities(truth, probabilities)]
        )
    accuracies, aucs, losses = ([x for x in column if x is not None] for column in zip(*scores, strict=True))
    codes = pd.factorize(np.concatenate([actual, predicted]))[0]
    return ModelScore(
        model=name,
        estimator=type(pipeline[-1]).__name__,
        accuracy=float(np.mean(accuracies)),
        spread=float(np.std(accuracies)),
        macro_f1=float(f1_score(*np.split(codes, 2), average="macro")),
        auc=float(np.mean(aucs)) if aucs else None,
        log_loss=float(np.mean(losses)) if losses else None,
    )
