"""The `train` command: split, fit and evaluate."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from tinygraph.models import ThresholdPipeline

from ..dataset import Dataset
from ..dataset.labels import find_label, read_labels, split_rows
from ..options import ReadOptions
from .catalog import build_pipeline, default_model, find_model, objection, warnings_into
from .evaluation import evaluate
from .predicting import model_inputs, read_for
from .result import TrainingResult


def train(
    data: Dataset,
    model: str | None = None,
    *,
    test: Path | None = None,
    options: ReadOptions | None = None,
    positive: str | None = None,
    threshold: float | None = None,
    seed: int = 0,
    step: Callable[[str], None] = lambda doing: None,
) -> TrainingResult:
    """Fit a model on 80% of the rows and evaluate it on the rest, or on all of them and a `test` file.

    `options` say how to read that file, and `step` is told as each stage begins.
    """
    labels, notes = data.labels, list(data.table.notes)
    name = find_model(model) if model else default_model(data)
    if model and (found := objection(name, data)):
        reason, fatal = found
        if fatal:
            raise ValueError(f"{reason} Pick another model, or leave the column out with --drop.")
        notes.append(reason)
    pipeline, label = build_pipeline(name, data, seed), _positive_label(positive, threshold, labels)
    if threshold is not None:
        pipeline = ThresholdPipeline(pipeline.steps, positive=label, threshold=threshold)

    training, held_out = (labels.index, labels.index[:0]) if test else split_rows(labels, seed, notes)
    y_train = labels.loc[training]
    step(f"Training {type(pipeline[-1]).__name__}")
    with warnings_into(notes):
        pipeline.fit(data.cells(training), y_train)

    step("Evaluating")
    X, y = (
        _test_rows(pipeline, test, options, notes) if test else (data.cells(held_out), labels.loc[held_out])
    )
    return TrainingResult(
        source=data.table.name,
        target=data.target,
        rows=len(data.table.cells),
        training_rows=len(training),
        class_counts=labels.value_counts().sort_index().to_dict(),
        kinds=data.features.kinds,
        pipeline=pipeline,
        evaluation=evaluate(pipeline, X, y, y_train, y.index),
        left_out=data.features.left_out,
        notes=notes,
        test_source=test.name if test else None,
        positive=label,
        threshold=threshold,
    )


def _positive_label(positive: str | None, threshold: float | None, labels: pd.Series) -> Any:
    if threshold is not None and not 0 <= threshold <= 1:
        raise ValueError(f"--threshold is a probability from 0 to 1, not {threshold}.")
    if threshold is not None and positive is None:
        raise ValueError("--threshold needs --positive, to say which class it is for.")
    return None if positive is None else find_label(positive, labels)


def _test_rows(
    pipeline: Any, path: Path, options: ReadOptions | None, notes: list[str]
) -> tuple[pd.DataFrame, pd.Series]:
    target = pipeline[0].target
    table = read_for(pipeline, path, options, target)
    y = read_labels(table, table.column(target), pipeline.classes_.tolist())
    X = model_inputs(pipeline, table).iloc[table.places(y.index)]
    if new := set(y.unique().tolist()).difference(pipeline.classes_.tolist()):
        table.notes.append(
            f"Labels never seen in training count as errors: {', '.join(sorted(map(repr, new)))}."
        )
    notes += [f"{table.name}: {note}" for note in table.notes]
    return X, y
