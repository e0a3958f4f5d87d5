"""The `train` and `compare` commands: split the rows, fit on some, and evaluate on the others."""

import warnings
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score
from sklearn.pipeline import Pipeline
from sklearn.utils.class_weight import compute_sample_weight

from tinygraph.models import ThresholdPipeline, WrongVariantWarning

from ..dataset import Dataset
from ..dataset.reading import find_label, label_values, review
from ..dataset.splitting import hold_out, split_folds
from ..options import ReadOptions, TrainOptions
from .adapting import with_label_names
from .catalog import CATALOG, build_pipeline, choose_model, why_unsuited
from .evaluation import Evaluation, records
from .predicting import read_test_rows


@dataclass(frozen=True)
class TrainingResult:
    data: Dataset
    settings: TrainOptions
    pipeline: Pipeline  # fitted; `pipeline[-1]` is the estimator
    fitted_on: tuple[pd.DataFrame, pd.Series]  # its rows and their labels
    evaluation: Evaluation  # with `refit`, of the model before this one
    notes: list[str]  # whatever was skipped, assumed or warned of

    def summary(self) -> dict[str, Any]:
        """The run as plain data, ready for JSON. Labels are text, as the file spells them."""
        data, held_out = self.data, self.evaluation
        return {
            "file": data.name,
            "rows": len(data.row_numbers),
            "target": data.encoder.target,
            "features": list(data.encoder.kinds),
            "kinds": data.encoder.kinds,
            "left_out": data.left_out,
            "classes": held_out.classes.tolist(),
            "model": held_out.model_name,
            "unlabelled_rows": len(data.row_numbers) - len(data.labels),
            "training_rows": held_out.training_rows,
            "test_rows": len(held_out.rows),
            "refit": self.settings.refit,
            "positive": held_out.positive,
            "threshold": held_out.threshold,
            "accuracy": held_out.accuracy,
            "auc": held_out.auc,
            "log_loss": held_out.log_loss,
            "baseline": held_out.baseline,
            "per_class": records(held_out.scores),
            "confusion": held_out.confusion.tolist(),
            "least_certain": records(held_out.least_certain),
            "notes": self.notes,
        }


def train(
    data: Dataset,
    model: str | None = None,
    options: ReadOptions | None = None,
    step: Callable[[str], None] = lambda doing: None,
    **given: Any,
) -> TrainingResult:
    """Fit a model on 80% of the rows and evaluate it on the rest, or on all of them and a `test` file.

    `options` say how to read that file, and `step` is told as each stage begins. The other keywords are the
    fields of TrainOptions. With `refit`, the result holds a second model, fitted on all rows.
    """
    settings, notes = TrainOptions(model, **given), deepcopy(data.notes)
    cells, labels, values = data.cells, data.labels, label_values(data.labels)
    name = choose_model(data, settings)
    doubt, is_fatal = why_unsuited(name, data)
    if is_fatal:
        raise ValueError(f"{doubt} Pick another model, or leave the column out with --drop.")
    pipeline = build_pipeline(name, data, settings)
    positive = None if settings.positive is None else find_label(settings.positive, labels)
    if settings.threshold is not None:
        pipeline = ThresholdPipeline(pipeline.steps, positive=values[positive], threshold=settings.threshold)

    def fit(rows: pd.Index) -> tuple[pd.DataFrame, pd.Series]:
        X, y = cells.loc[rows], labels.loc[rows].map(values)
        by_hand = settings.class_weight and name != "logistic"  # which has the setting itself
        pipeline.fit(X, y, model__sample_weight=compute_sample_weight("balanced", y) if by_hand else None)
        return X, y

    tested = np.zeros(len(labels), bool)
    if not settings.test:
        tested = hold_out(labels, settings.seed, data.originals, notes)
    step(f"Training {type(pipeline[-1]).__name__}")
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as warned:
        if doubt:
            notes.append(f"{doubt} `tinygraph compare` shows which models suit the table.")
            warnings.simplefilter("ignore", WrongVariantWarning)  # it would say so again, without the column
        fitted_on = fit(labels.index[~tested])
        step("Evaluating")
        review(pipeline[0], cells, notes)
        named = with_label_names(pipeline)
        if settings.test:
            X, y = read_test_rows(named, settings.test, options or ReadOptions(), notes)
        else:
            X, y = cells[tested], labels[tested].set_axis(data.row_numbers[labels.index[tested]])
        evaluation = Evaluation(named, X, y, labels[~tested], positive)
        if settings.refit:
            fitted_on = fit(labels.index)
    notes.extend(dict.fromkeys(str(warning.message) for warning in warned))
    return TrainingResult(data, settings, pipeline, fitted_on, evaluation, notes)


@dataclass(frozen=True)
class Comparison:
    folds: int
    baseline: float  # the share of the commonest class
    standings: pd.DataFrame  # each model's scores, the best first
    unsuited: dict[str, str]  # model -> why
    notes: list[str]


def compare(data: Dataset, seed: int, step: Callable[[str], None]) -> Comparison:
    """Cross-validate the models. `step` is told as each one's turn comes."""
    settings, notes = TrainOptions(seed=seed), deepcopy(data.notes)
    folds = split_folds(data.labels, seed, data.originals, notes)
    review(build_pipeline("logistic", data, settings)[0].fit(data.cells), data.cells, notes)
    scores, unsuited = {}, {}
    for name in CATALOG:
        step(f"Trying {name}")
        if reason := why_unsuited(name, data)[0]:
            unsuited[name] = reason
            continue
        try:
            with warnings.catch_warnings(record=True, action="always", category=UserWarning) as warned:
                scores[name] = _cross_validate(build_pipeline(name, data, settings), data, folds)
        except ValueError as error:  # one model's refusal needn't stop the others
            unsuited[name] = str(error)
        notes += [f"{name}: {warning.message}" for warning in warned[:1]]
    if not scores:
        raise ValueError(f"No model could be fitted. {unsuited['logistic']}")
    table = pd.DataFrame(scores.values(), pd.Index(scores, name="model")).set_index("estimator", append=True)
    standings = table.sort_values("accuracy", ascending=False, kind="stable")
    baseline = float(data.labels.value_counts(normalize=True).max())
    return Comparison(len(folds), baseline, standings, unsuited, notes)


def _cross_validate(pipeline: Pipeline, data: Dataset, folds: list[np.ndarray]) -> dict[str, Any]:
    """The model's mean scores over the folds that define them. `spread` is the accuracy's deviation."""
    X, y = data.cells, data.labels
    predicted, by_fold = np.empty(len(y), object), []
    for tested in folds:
        fold = Evaluation(pipeline.fit(X[~tested], y[~tested]), X[tested], y[tested], y[~tested])
        predicted[tested] = fold.predicted
        by_fold.append({"accuracy": fold.accuracy, "auc": fold.auc, "log_loss": fold.log_loss})
    scores = pd.DataFrame(by_fold, dtype=float)
    codes = pd.factorize(np.concatenate([y.astype(str), predicted]))[0]
    macro_f1, spread = f1_score(*np.split(codes, 2), average="macro"), scores["accuracy"].std(ddof=0)
    return {"estimator": fold.model_name, **scores.mean(), "spread": spread, "macro_f1": macro_f1}
