"""`train --report`: one offline page about a training run."""

from pathlib import Path
from typing import Any

from tinygraph import viz
from tinygraph.models import BernoulliNB, ComplementNB, GaussianNB, LogisticRegression, MultinomialNB

from ..learning.coefficients import coefficient_table
from ..learning.evaluation import Evaluation
from ..learning.training import TrainingResult
from .pages import write_page

MAX_CLASSES = 30  # in a picture with a part for each class


def write_report(result: TrainingResult, path: Path) -> None:
    write_page(
        path,
        "report.html",
        result=result,
        evaluation=result.evaluation,
        evaluation_plots=evaluation_plots(result.evaluation, result.positive, result.threshold),
        model_plots=_model_plots(result),
        coefficients=coefficient_table(result.pipeline, *result.fitted_on),
        model_classes=result.evaluation.classes[: len(result.pipeline[-1].classes_)],
        graph=getattr(result.pipeline[-1], "graph_", None),
    )


def evaluation_plots(
    evaluation: Evaluation, positive: Any = None, threshold: float | None = None
) -> list[Any]:
    """The plots that these held-out rows allow."""
    actual, probabilities = evaluation.actual, evaluation.probabilities
    commonest = {score.label for score in sorted(evaluation.scores, key=lambda s: -s.rows)[:MAX_CLASSES]}
    # Labels go in as text, since those that only a test file has may be of another type.
    shown = [str(label) for label in evaluation.classes if label in commonest]
    confusion = viz.plot_confusion_matrix(actual.astype(str), evaluation.predicted.astype(str), classes=shown)
    if len(shown) < len(evaluation.classes):
        confusion.set_title(f"Confusion matrix of the {len(shown)} commonest classes")
    plots = [confusion]

    known = evaluation.classes[: probabilities.shape[1]]
    if positive is None and len(known) == 2:
        positive = known[-1]
    wanted = known if positive is None else [positive]
    if any(score.label in wanted and 0 < score.rows < len(actual) for score in evaluation.scores):
        rows = (actual, probabilities)
        which: dict[str, Any] = {"classes": known, "positive": positive}
        if positive is not None:
            cut = 0.5 if threshold is None else threshold
            plots.append(viz.plot_predictions(*rows, **which, threshold=cut, rows=evaluation.rows))
        plots += [viz.plot_roc(*rows, **which), viz.plot_precision_recall(*rows, **which)]
    return plots


def _model_plots(result: TrainingResult) -> list[Any]:
    model, kinds = result.pipeline[-1], set(result.data.features.kinds.values())
    plots = [viz.plot_loss(model)] if hasattr(model, "loss_curve_") else []
    if len(model.classes_) > MAX_CLASSES:
        return plots
    if isinstance(model, LogisticRegression | MultinomialNB | BernoulliNB | ComplementNB):
        telling = viz.plot_telling_words(result.pipeline, top=max(20 // len(model.classes_), 2))
        telling.set_title("Most telling words" if kinds == {"text"} else "Most telling features")
        plots.append(telling)
    elif isinstance(model, GaussianNB) and model.var_.all(axis=0).any():
        plots.append(viz.plot_densities(result.pipeline, None, *result.fitted_on))
    return plots
