"""The `train` command: split, fit and evaluate."""

import warnings
from collections.abc import Callable
from dataclasses import astuple, dataclass, replace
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
from .catalog import build_pipeline, default_model, find_model, why_unsuited
from .evaluation import Evaluation
from .predicting import model_inputs, read_for, refuse_misread


@dataclass(frozen=True)
class TrainingResult:
    data: Dataset
    training_rows: int  # of the model that was evaluated
    pipeline: Any  # fitted; `pipeline[-1]` is the estimator
    fitted_on: tuple[pd.DataFrame, pd.Series]  # its rows and their labels
    evaluation: Evaluation
    notes: list[str]  # whatever was skipped, assumed or warned of
    test_source: str | None  # the file evaluated on, if the rows were not split
    positive: Any  # the class that matters most, if the user named one
    threshold: float | None
    refit: bool  # was `pipeline` fitted again, on all rows, after the evaluation?

    @property
    def model_name(self) -> str:
        return type(self.pipeline[-1]).__name__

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
            "classes": [str(label) for label in held_out.classes],
            "model": self.model_name,
            "unlabelled_rows": len(data.table.cells) - len(data.labels),
            "training_rows": self.training_rows,
            "test_rows": len(held_out.rows),
            "refit": self.refit,
            "positive": None if self.positive is None else str(self.positive),
            "threshold": self.threshold,
            "accuracy": held_out.accuracy,
            "auc": held_out.auc,
            "log_loss": held_out.log_loss,
            "baseline": held_out.baseline,
            "per_class": [score._replace(label=str(score.label))._asdict() for score in held_out.scores],
            "confusion": held_out.confusion.tolist(),
            "least_certain": [
                row._replace(actual=str(row.actual), predicted=str(row.predicted))._asdict()
                for row in held_out.least_certain
            ],
            "notes": self.notes,
        }


def train(
    data: Dataset,
    model: str | None = None,
    *,
    options: ReadOptions | None = None,
    seed: int = 0,
    step: Callable[[str], None] = lambda doing: None,
    **settings: Any,
) -> TrainingResult:
    """Fit a model on 80% of the rows and evaluate it on the rest, or on all of them and a `test` file.

    `options` say how to read that file. With `refit`, the result holds a second model, fitted on all rows.
    `settings` are the fields of TrainOptions, and `step` is told as each stage begins.
    """
    test, positive, threshold, C, class_weight, refit = astuple(TrainOptions(**settings))
    cells, labels = data.features.cells, data.labels
    values = label_values(data.labels)
    notes = list(data.notes)
    default = default_model(data) if C is None else "logistic"
    name = find_model(model) if model else default
    unsuited = why_unsuited(name, data) if model else None
    if unsuited:
        reason, fatal = unsuited
        if fatal:
            raise ValueError(f"{reason} Pick another model, or leave the column out with --drop.")
        notes.append(f"{reason} `tinygraph compare` shows which models suit the table.")
    if C is not None and name != "logistic":
        raise ValueError(f"--C sets the penalty of --model logistic, and {name} has no such setting.")
    pipeline = build_pipeline(name, data, seed)
    label = None if positive is None else find_label(positive, labels)
    if name == "logistic":
        pipeline[-1].set_params(C=1.0 if C is None else C, class_weight=class_weight)
    if threshold is not None:
        pipeline = ThresholdPipeline(pipeline.steps, positive=values[label], threshold=threshold)

    def fit(rows: Any) -> tuple[pd.DataFrame, pd.Series]:
        X, y = cells.loc[rows], labels.loc[rows].map(values)
        if class_weight and name != "logistic":  # which has the setting itself
            pipeline.fit(X, y, model__sample_weight=compute_sample_weight("balanced", y))
        else:
            pipeline.fit(X, y)
        return X, y

    refit = refit and not test
    training = labels.index
    if not test:
        training, held_out, split_notes = split_rows(labels, seed, data.originals)
    step(f"Training {type(pipeline[-1]).__name__}")
    with recording_warnings() as warned:
        if unsuited:  # the model would say so again, without the column's name
            warnings.simplefilter("ignore", WrongVariantWarning)
        fitted_on = fit(training)
        step("Evaluating")
        notes += review(pipeline[0], cells)
        named = with_label_names(pipeline)
        if test:
            X, y, numbers, split_notes = _test_rows(named, test, options or ReadOptions())
        else:
            X, y, numbers = cells.loc[held_out], labels.loc[held_out], data.table.row_numbers
        evaluation = Evaluation(named, X, y, labels.loc[training], numbers.loc[y.index])
        if refit:
            fitted_on = fit(labels.index)

    notes += [*split_notes, *warned]
    source = test.name if test else None
    return TrainingResult(
        data, len(training), pipeline, fitted_on, evaluation, notes, source, label, threshold, refit
    )


def _test_rows(model: Any, path: Path, options: ReadOptions) -> tuple[Any, Any, Any, list[str]]:
    """The test file's rows that have a label, those labels, its row numbers, and notes."""
    table = read_for(model, path, options, model[0].target)
    target = table.column(model[0].target)
    table.check_formulas([target])
    y, label_notes = read_labels(table, target, options.missing, model.classes_.tolist())
    # The columns' formats already allow for --decimal.
    inputs, notes = model_inputs(model, table, replace(options, decimal=None))
    new = set(y.unique().tolist()).difference(model.classes_.tolist())
    refuse_misread(model[0], table, new, model.classes_)
    notes += label_notes + noted("Labels never seen in training count as errors", sorted(map(repr, new)))
    return inputs.loc[y.index], y, table.row_numbers, [f"{table.name}: {note}" for note in notes]
