"""Results as tables and sentences: what the commands print, and the parts that pages have too."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from tinygraph.models import Explanation, explain
from tinygraph.models.categories import tidy

from ..dataset import Dataset
from ..learning.evaluation import Evaluation
from ..learning.training import Comparison, TrainingResult
from ..notes import listed
from ..terminal import plain, print_heading, print_notes, print_table, say

MAX_MATRIX = 12  # with more classes than this, the commonest mistakes stand in for the confusion matrix
_TITLES = {"label": "class", "f1": "F1", "macro_f1": "macro F1", "auc": "AUC", "probability": "P(predicted)"}
_FORMATS = {"rows": ",", "auc": ".3f", "log_loss": ".3f"}


def written(number: float | None, spec: str = ".1%") -> str:
    """A number as people read it: by default, a share."""
    return "n/a" if pd.isna(number) else format(number, spec)


def tabulate(table: pd.DataFrame, spec: str = ".1%") -> tuple[list[str], list[list[Any]], int]:
    """A table's header, its rows, and how many columns its index takes. `spec` suits most of its numbers."""
    cells = table.reset_index()
    for name in table.select_dtypes("number"):
        cells[name] = [written(value, _FORMATS.get(name, spec)) for value in table[name]]
    header = [_TITLES.get(name, name.replace("_", " ")) for name in cells]
    return header, cells.to_numpy().tolist(), table.index.nlevels


def column_roles(data: Dataset, join: Callable[[list[str]], str] = ", ".join) -> dict[str, str]:
    """What the file's columns were taken for: each role that has any, and their names."""
    counts = [f"{label} ({rows:,})" for label, rows in data.labels.value_counts().sort_index().items()]
    roles = {"Target": f"{data.encoder.target}: {join(counts)}"}
    for wanted, role in (("number", "Numbers"), ("category", "Categories"), ("text", "Free text")):
        roles[role] = join([name for name, kind in data.encoder.kinds.items() if kind == wanted])
    roles["Left out"] = join([f"{name} ({why})" for name, why in data.left_out.items()])
    return {role: names for role, names in roles.items() if names}


def scaling_note(model: Any, explanation: Explanation) -> str:
    """Why the columns' values in an explanation are not the row's own, if they aren't."""
    kinds = {model[0].kinds.get(term.name) for term in explanation.terms}  # a hidden unit has none
    if model[0].encoding == "scaled" and "number" in kinds:
        return "A number's value is in standard deviations from its mean; a blank counts as the median."
    return ""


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
    rows, columns = len(data.row_numbers), len(data.encoder.file_columns)
    say(plain(data.name, "bold"), f": {rows:,} rows, {columns:,} columns")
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
