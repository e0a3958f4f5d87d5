"""The `train` and `compare` commands: split the rows, fit on some, and evaluate on the others."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score
from sklearn.utils.class_weight import compute_sample_weight

from tinygraph.models import ThresholdPipeline, WrongVariantWarning

from ..dataset import Dataset
from ..dataset.labels import find_label, label_values, read_labels
from ..dataset.reading import review
from ..dataset.splitting import split_folds, split_rows
from ..hints import noted, recording_warnings
from ..options import ReadOptions, TrainOptions
from .adapting import with_label_names
from .catalog import CATALOG, build_pipeline, choose_model, why_unsuited
from .evaluation import Evaluation, records
from .predicting import model_inputs, read_for, refuse_misread


@dataclass(frozen=True)
class TrainingResult:
    data: Dataset
    settings: TrainOptions
    pipeline: Any  # fitted; `pipeline[-1]` is the estimator
    fitted_on: tuple[pd.DataFrame, pd.Series]  # its rows and their labels
    evaluation: Evaluation  # with `refit`, of the model before this one
    notes: list[str]  # whatever was skipped, assumed or warned of

    def summary(self) -> dict[str, Any]:
        """The run as plain data, ready for JSON. Labels are text, as the file spells them."""
        data, held_out = self.data, self.evaluation
        return {
            "file": data.table.name,
            "rows": len(data.table.cells),
            "target": data.target,
            "features": list(data.features.kinds),
            "kinds": data.features.kinds,
            "left_out": data.features.left_out,
            "classes": held_out.classes.tolist(),
            "model": held_out.model_name,
            "unlabelled_rows": len(data.table.cells) - len(data.labels),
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
    settings = TrainOptions(model, **given)
    cells, labels, values = data.features.cells, data.labels, label_values(data.labels)
    name, doubts = choose_model(data, settings)
    pipeline = build_pipeline(name, data, settings.seed)
    positive = None if settings.positive is None else find_label(settings.positive, labels)
    if name == "logistic":
        pipeline[-1].set_params(C=settings.C or 1.0, class_weight=settings.class_weight)
    if settings.threshold is not None:
        pipeline = ThresholdPipeline(pipeline.steps, positive=values[positive], threshold=settings.threshold)

    def fit(rows: Any) -> tuple[pd.DataFrame, pd.Series]:
        X, y = cells.loc[rows], labels.loc[rows].map(values)
        by_hand = settings.class_weight and name != "logistic"  # which has the setting itself
        pipeline.fit(X, y, model__sample_weight=compute_sample_weight("balanced", y) if by_hand else None)
        return X, y

    training = labels.index
    if not settings.test:
        training, held_out, split_notes = split_rows(labels, settings.seed, data.originals)
    step(f"Training {type(pipeline[-1]).__name__}")
    with recording_warnings() as warned:
        if doubts:  # the model would say so again, without the column's name
            warnings.simplefilter("ignore", WrongVariantWarning)
        fitted_on = fit(training)
        step("Evaluating")
        notes = [*data.notes, *doubts, *review(pipeline[0], cells)]
        named = with_label_names(pipeline)
        if settings.test:
            X, y, split_notes = _test_rows(named, settings.test, options or ReadOptions())
        else:
            X, y = cells.loc[held_out], labels.loc[held_out].set_axis(data.table.row_numbers[held_out])
        evaluation = Evaluation(named, X, y, labels.loc[training], positive)
        if settings.refit:
            fitted_on = fit(labels.index)
    return TrainingResult(data, settings, pipeline, fitted_on, evaluation, [*notes, *split_notes, *warned])


def _test_rows(model: Any, path: Path, options: ReadOptions) -> tuple[pd.DataFrame, pd.Series, list[str]]:
    """The test file's rows that have a label, those labels by row number, and notes."""
    table = read_for(model, path, options, model[0].target)
    target = table.column(model[0].target)
    table.check_formulas([target])
    y, label_notes = read_labels(table, target, options.missing, model.classes_.tolist())
    # The columns' formats already allow for --decimal.
    inputs, notes = model_inputs(model, table, replace(options, decimal=None))
    new = set(y.unique().tolist()).difference(model.classes_.tolist())
    refuse_misread(model[0], table, new, model.classes_)
    notes += label_notes + noted("Labels never seen in training count as errors", sorted(map(repr, new)))
    notes = [f"{table.name}: {note}" for note in notes]
    return inputs.loc[y.index], y.set_axis(table.row_numbers[y.index]), notes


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
        by_fold.append({"accuracy": fold.accuracy, "auc": fold.auc, "log_loss": fold.log_loss})
    scores = pd.DataFrame(by_fold, dtype=float)
    codes = pd.factorize(np.concatenate([y.astype(str), predicted]))[0]
    return {
        "model": name,
        "estimator": fold.model_name,
        **scores.mean(),
        "spread": scores["accuracy"].std(ddof=0),
        "macro_f1": f1_score(*np.split(codes, 2), average="macro"),
    }
