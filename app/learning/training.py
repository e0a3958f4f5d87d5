"""The `train` command: split, fit and evaluate."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.utils.class_weight import compute_sample_weight

from tinygraph.models import ThresholdPipeline, WrongVariantWarning

from ..dataset import Dataset
from ..dataset.labels import find_label, label_values, read_labels
from ..dataset.reading import review
from ..dataset.splitting import split_rows
from ..hints import noted, recording_warnings
from ..options import ReadOptions, TrainOptions
from .adapting import with_label_names
from .catalog import build_pipeline, choose_model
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
            "model": type(self.pipeline[-1]).__name__,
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
