"""What the commands show in the terminal."""

from collections.abc import Mapping
from typing import Any

from tinygraph.models import Explanation

from ..dataset import Dataset
from ..hints import listed
from ..learning.comparing import Comparison
from ..learning.evaluation import Evaluation
from ..learning.training import TrainingResult
from ..terminal import plain, print_heading, print_notes, print_table, say

MAX_MATRIX = 12  # with more classes than this, the commonest mistakes stand in for the confusion matrix


def print_result(result: TrainingResult) -> None:
    """What was read and decided, then how well the model does."""
    _print_data(result.data)
    print_notes(result.notes)
    tested = f"rows of {result.test_source}" if result.test_source else "held-out rows"
    say()
    say(
        plain(result.model_name, "bold"),
        f", trained on {result.training_rows:,} rows and tested on {len(result.evaluation.rows):,} {tested}",
    )
    if result.threshold is not None:
        say(f"It predicts {result.positive} when that has a probability of {result.threshold:g} or more.")
    print_evaluation(result.evaluation, result.positive)
    if result.refit:
        say()
        say(f"Then it was trained again on all {len(result.fitted_on[1]):,} rows.")


def print_evaluation(evaluation: Evaluation, positive: Any = None) -> None:
    """Accuracy beside the baseline, the scores of each class, the confusion matrix and the closest calls."""
    say(
        plain(f"Accuracy {evaluation.accuracy:.1%}", "bold green"),
        f"  (majority baseline {evaluation.baseline:.1%}: always answering {evaluation.majority})",
    )
    say(f"AUC {_decimals(evaluation.auc)}, log loss {_decimals(evaluation.log_loss)}")
    if positive is not None:
        at = evaluation.classes.index(positive)
        counts = evaluation.confusion
        missed = counts[at].sum() - counts[at, at]
        alarms = counts[:, at].sum() - counts[at, at]
        say(f"For {positive}: false negatives {missed:,} of {counts[at].sum():,}, false positives {alarms:,}")
    say()
    print_table(
        ["class", "precision", "recall", "F1", "rows"],
        ([s.label, *map(percent, (s.precision, s.recall, s.f1)), f"{s.rows:,}"] for s in evaluation.scores),
    )
    _print_confusion(evaluation)
    print_heading("Least certain rows")
    print_table(
        ["row", "actual", "predicted", "P(predicted)"],
        ([*row[:3], percent(row.probability)] for row in evaluation.least_certain),
        left=3,
    )


def print_comparison(data: Dataset, comparison: Comparison) -> None:
    _print_data(data)
    print_notes(comparison.notes)
    print_heading(f"{comparison.folds}-fold cross-validation (majority baseline {comparison.baseline:.1%})")
    print_table(
        ["--model", "estimator", "accuracy", "macro F1", "AUC", "log loss"],
        (
            [
                s.model,
                s.estimator,
                f"{s.accuracy:.1%} ± {s.spread:.1%}",
                percent(s.macro_f1),
                _decimals(s.auc),
                _decimals(s.log_loss),
            ]
            for s in comparison.standings
        ),
        left=2,
    )
    if comparison.unsuited:
        print_heading("Not tried")
        for reason in comparison.unsuited.values():
            say(" ", reason)


def print_explanation(
    model: Any, row: int, cells: Mapping[str, str], explanation: Explanation, prediction: Any
) -> None:
    say(f"Row {row}", style="bold")
    say(listed([f"{name} = {cell or '(blank)'}" for name, cell in cells.items()]))
    say()
    say(explanation.formula)
    if note := scaling_note(model, explanation):
        say(note)
    print_table(explanation.header, explanation.rows)
    say()
    verdict = explanation.verdict
    if prediction != explanation.prediction:
        verdict = f"Prediction: {prediction}, by the threshold; {explanation.prediction} is likeliest"
    say(verdict, style="bold")


def scaling_note(model: Any, explanation: Explanation) -> str:
    """Why the columns' values in an explanation are not the row's own, if they aren't."""
    kinds = {model[0].kinds.get(term.name) for term in explanation.terms}  # a hidden unit has none
    if model[0].encoding == "scaled" and "number" in kinds:
        return "A number's value is in standard deviations from its mean; a blank counts as the median."
    return ""


def _print_data(data: Dataset) -> None:
    kinds, left_out = data.features.kinds, data.features.left_out
    say(plain(data.table.name, "bold"), ": {:,} rows, {:,} columns".format(*data.table.cells.shape))
    counts = [f"{label} ({rows:,})" for label, rows in data.class_counts.items()]
    lines = {"Target": f"{data.target}: {listed(counts)}"}
    for kind, title in (("number", "Numbers"), ("category", "Categories"), ("text", "Free text")):
        lines[title] = listed([name for name in kinds if kinds[name] == kind])
    lines["Left out"] = listed([f"{name} ({why})" for name, why in left_out.items()])
    print_table(["", ""], ([plain(title, "cyan"), line] for title, line in lines.items() if line), left=2)


def _print_confusion(evaluation: Evaluation) -> None:
    classes, counts = evaluation.classes, evaluation.confusion.tolist()
    if len(classes) <= MAX_MATRIX:
        print_heading("Confusion matrix")
        rows = ([label, *(f"{n:,}" for n in row)] for label, row in zip(classes, counts, strict=True))
        print_table(["actual \\ predicted", *classes], rows)
        return
    print_heading("Commonest mistakes (--json gives the whole confusion matrix)")
    mistakes = [(n, a, p) for a, row in enumerate(counts) for p, n in enumerate(row) if n and a != p]
    commonest = sorted(mistakes, reverse=True)[:MAX_MATRIX]
    print_table(
        ["actual", "predicted", "rows"], ([classes[a], classes[p], n] for n, a, p in commonest), left=2
    )


def _decimals(score: float | None) -> str:
    return "n/a" if score is None else f"{score:.3f}"


def percent(share: float | None) -> str:
    return "n/a" if share is None else f"{share:.1%}"
