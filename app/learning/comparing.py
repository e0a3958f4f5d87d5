"""The `compare` command: every model that suits the data, on the same folds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score

from ..dataset import Dataset
from ..dataset.reading import review
from ..dataset.splitting import split_folds
from ..hints import recording_warnings
from .catalog import CATALOG, build_pipeline, why_unsuited
from .evaluation import Evaluation, records


@dataclass(frozen=True)
class Comparison:
    folds: int
    baseline: float  # the share of the commonest class
    standings: pd.DataFrame  # each model's scores, the best first
    unsuited: dict[str, str]  # model -> why
    notes: list[str]

    def summary(self) -> dict[str, Any]:
        """The comparison as plain data, ready for JSON."""
        return vars(self) | {"standings": records(self.standings)}


def compare(data: Dataset, seed: int, step: Callable[[str], None]) -> Comparison:
    """Cross-validate the models. `step` is told as each one's turn comes."""
    folds, fold_notes = split_folds(data.labels, seed, data.originals)
    cells = data.features.cells
    notes = [*data.notes, *review(build_pipeline("logistic", data, seed)[0].fit(cells), cells), *fold_notes]
    scores, unsuited = [], {}
    for name in CATALOG:
        step(f"Trying {name}")
        if reason := why_unsuited(name, data)[0]:
            unsuited[name] = reason
            continue
        try:
            with recording_warnings() as warned:
                scores.append(_cross_validate(name, data, folds, seed))
        except ValueError as error:  # one model's refusal needn't stop the others
            unsuited[name] = str(error)
        notes += [f"{name}: {warning}" for warning in warned[:1]]
    if not scores:
        raise ValueError(f"No model could be fitted. {unsuited['logistic']}")
    scores.sort(key=lambda each: -each["accuracy"])
    standings = pd.DataFrame(scores).set_index(["model", "estimator"])
    baseline = float(data.labels.value_counts(normalize=True).max())
    return Comparison(len(folds), baseline, standings, unsuited, notes)


def _cross_validate(name: str, data: Dataset, folds: list[np.ndarray], seed: int) -> dict[str, Any]:
    """The model's mean scores over the folds that define them. `spread` is the accuracy's deviation."""
    pipeline, X, y = build_pipeline(name, data, seed), data.features.cells, data.labels
    predicted, by_fold = np.empty(len(y), object), []
    for tested in folds:
        fold = Evaluation(pipeline.fit(X[~tested], y[~tested]), X[tested], y[tested], y[~tested])
        predicted[tested] = fold.predicted
        by_fold.append([fold.accuracy, fold.auc, fold.log_loss])
    scores = pd.DataFrame(by_fold, columns=["accuracy", "auc", "log_loss"], dtype=float)
    codes = pd.factorize(np.concatenate([y.astype(str), predicted]))[0]
    return {
        "model": name,
        "estimator": type(pipeline[-1]).__name__,
        **scores.mean(),
        "spread": scores["accuracy"].std(ddof=0),
        "macro_f1": f1_score(*np.split(codes, 2), average="macro"),
    }
