"""What the commands show in the terminal."""

from typing import Any

import pandas as pd

from tinygraph.models import explain
from tinygraph.models.categories import tidy

from ..dataset import Dataset
from ..hints import listed
from ..learning.evaluation import Evaluation
from ..learning.training import Comparison, TrainingResult
from ..terminal import plain, print_heading, print_notes, print_table, say
from .content import column_roles, scaling_note, tabulate, written

MAX_MATRIX = 12  # with more classes than this, the commonest mistakes stand in for the confusion matrix


def print_result(result: TrainingResult) -> None:
    """What was read and decided, then how well the model does."""
    evaluation, test = result.evaluation, result.settings.test
    _print_data(result.data, result.notes)
    tested = f"{len(evaluation.rows):,} " + (f"rows of {test.name}" if test else "held-out rows")
    name = plain(evaluation.model_name, "bold")
    say()
    say(name, f", trained on {evaluation.training_rows:,} rows and tested on {tested}")
    if (threshold := evaluation.threshold) is not None:
        say(f"It predicts {evaluation.positive} when that has a probability of {threshold:g} or more.")
    print_evaluation(evaluation)
    if result.settings.refit:
        say()
        say(f"Then it was trained again on all {len(result.data.labels):,} rows.")


def print_evaluation(evaluation: Evaluation) -> None:
    """Accuracy beside the baseline, the scores of each class, the confusion matrix and the closest calls."""
    baseline = f"majority baseline {evaluation.baseline:.1%}: always answering {evaluation.majority}"
    say(plain(f"Accuracy {evaluation.accuracy:.1%}", "bold green"), f"  ({baseline})")
    say(f"AUC {written(evaluation.auc, '.3f')}, log loss {written(evaluation.log_loss, '.3f')}")
    if (label := evaluation.positive) is not None:
        is_it, is_called = evaluation.actual == label, evaluation.predicted == label
        missed, alarms = (is_it & ~is_called).sum(), (is_called & ~is_it).sum()
        say(f"For {label}: false negatives {missed:,} of {is_it.sum():,}, false positives {alarms:,}")
    say()
    print_table(*tabulate(evaluation.scores))
    _print_confusion(evaluation)
    print_heading("Least certain rows")
    print_table(*tabulate(evaluation.least_certain[["probability"]]))


def print_comparison(data: Dataset, comparison: Comparison) -> None:
    _print_data(data, comparison.notes)
    print_heading(f"{comparison.folds}-fold cross-validation (majority baseline {comparison.baseline:.1%})")
    scores = comparison.standings.rename_axis(["--model", "estimator"])
    scores["accuracy"] = scores["accuracy"].map(written) + " ± " + scores["spread"].map(written)
    print_table(*tabulate(scores[["accuracy", "macro_f1", "auc", "log_loss"]]))
    if comparison.unsuited:
        print_heading("Not tried")
        for reason in comparison.unsuited.values():
            say(" ", reason)


def print_explanation(model: Any, row: int, inputs: pd.DataFrame, notes: list[str]) -> None:
    """The cells of one row, and the working of its prediction."""
    explanation, prediction = explain(model, inputs), model.predict(inputs)[0]
    print_notes(notes, stderr=True)
    say(f"Row {row}", style="bold")
    say(listed([f"{name} = {tidy(cells.item()) or '(blank)'}" for name, cells in inputs.items()]))
    say()
    say(explanation.formula)
    if note := scaling_note(model, explanation):
        say(note)
    print_table(explanation.header, explanation.rows)
    overruled = f"Prediction: {prediction}, by the threshold; {explanation.prediction} is likeliest"
    print_heading(explanation.verdict if prediction == explanation.prediction else overruled)


def _print_data(data: Dataset, notes: list[str]) -> None:
    say(plain(data.table.name, "bold"), ": {:,} rows, {:,} columns".format(*data.table.cells.shape))
    roles = column_roles(data, listed)
    print_table(["", ""], ([plain(role, "cyan"), names] for role, names in roles.items()), left=2)
    print_notes(notes)


def _print_confusion(evaluation: Evaluation) -> None:
    classes, counts = evaluation.classes, evaluation.confusion.tolist()
    if len(classes) <= MAX_MATRIX:
        print_heading("Confusion matrix")
        rows = ([label, *(f"{n:,}" for n in row)] for label, row in zip(classes, counts, strict=True))
        print_table(["actual \\ predicted", *classes], rows)
        return
    print_heading("Commonest mistakes (--json gives the whole confusion matrix)")
    mistakes = [(n, a, p) for a, row in enumerate(counts) for p, n in enumerate(row) if n and a != p]
    commonest = [[classes[a], classes[p], n] for n, a, p in sorted(mistakes, reverse=True)[:MAX_MATRIX]]
    print_table(["actual", "predicted", "rows"], commonest, left=2)
