"""How well a model does on rows that it has not seen."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import logit
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support, roc_auc_score

from tinygraph.models import ThresholdPipeline

_LONGEST_TEXT = 300


class ClassScore(NamedTuple):
    """A score that the rows don't define, such as the precision of a class never predicted, is None."""

    label: Any
    precision: float | None
    recall: float | None
    f1: float | None
    rows: int


class UncertainRow(NamedTuple):
    row: int
    actual: Any
    predicted: Any
    probability: float  # of the predicted class
    text: str  # the start of its free text, if it has any


@dataclass(frozen=True)
class Evaluation:
    classes: list[Any]  # the model's, then any that only the held-out rows have
    rows: NDArray[Any]  # the held-out rows' numbers in their file, from 1
    actual: NDArray[Any]
    predicted: NDArray[Any]
    probabilities: NDArray[Any]  # (rows, the model's classes)
    accuracy: float
    auc: float | None
    log_loss: float | None
    majority: Any  # the commonest label among the training rows
    baseline: float  # the accuracy of always answering it
    confusion: NDArray[Any]  # (actual, predicted)
    scores: list[ClassScore]
    least_certain: list[UncertainRow]


def classify(model: Any, X: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    """`predict` and `predict_proba`, in one pass over the rows."""
    probabilities = model.predict_proba(X)
    if isinstance(model, ThresholdPipeline):
        return model.decide(probabilities), probabilities
    return model.classes_[probabilities.argmax(axis=1)], probabilities


def score_probabilities(
    truth: NDArray[Any], probabilities: NDArray[Any]
) -> tuple[float | None, float | None]:
    """The area under the ROC curve, averaged over each class against the rest, and the log loss.

    `truth` holds columns of `probabilities`. Rows of other classes have no probability, and are left out.
    """
    known = (truth >= 0) & (truth < probabilities.shape[1])
    truth, probabilities = truth[known], probabilities[known]
    if not len(truth):
        return None, None
    of_truth = probabilities[np.arange(len(truth)), truth]
    log_loss = float(-np.log(np.maximum(of_truth, np.finfo(float).eps)).mean())
    present = np.unique(truth)
    if len(present) < 2:
        return None, log_loss
    scored = [1] if probabilities.shape[1] == 2 else present
    return float(np.mean([roc_auc_score(truth == at, probabilities[:, at]) for at in scored])), log_loss


def evaluate(model: Any, X: Any, y: ArrayLike, y_train: ArrayLike, rows: ArrayLike) -> Evaluation:
    """Score a fitted model on held-out X and y. `rows` are their row numbers."""
    actual = np.asarray(y)
    rows = np.asarray(rows)
    predicted, probabilities = classify(model, X)
    classes = pd.Index(model.classes_).union(pd.unique(actual), sort=False)
    truth = classes.get_indexer(actual)
    answers = classes.get_indexer(predicted)
    places = range(len(classes))
    labels = classes.tolist()

    *rates, sizes = precision_recall_fscore_support(truth, answers, labels=places, zero_division=np.nan)
    precision, recall, f1 = ([None if np.isnan(x) else x for x in rate.tolist()] for rate in rates)
    majority = pd.Series(y_train).value_counts().index.tolist()[0]
    confidence = probabilities[np.arange(len(answers)), answers]
    if isinstance(model, ThresholdPipeline):
        cut = logit(np.clip(model.threshold, 1e-15, 1 - 1e-15))  # by odds, 0.001 is far from 0.1
        certainty = np.abs(logit(probabilities[:, labels.index(model.positive)]) - cut)
    else:
        certainty = confidence
    auc, log_loss = score_probabilities(truth, probabilities)
    return Evaluation(
        classes=labels,
        rows=rows,
        actual=actual,
        predicted=predicted,
        probabilities=probabilities,
        accuracy=float(np.mean(truth == answers)),
        auc=auc,
        log_loss=log_loss,
        majority=majority,
        baseline=float(np.mean(actual == majority)),
        confusion=confusion_matrix(truth, answers, labels=places),
        scores=list(map(ClassScore, labels, precision, recall, f1, sizes.astype(int).tolist())),
        least_certain=[
            UncertainRow(
                int(rows[at]),
                labels[truth[at]],
                labels[answers[at]],
                float(confidence[at]),
                _text(model, X, at),
            )
            for at in np.argsort(certainty, kind="stable")[:5]
        ],
    )


def _text(model: Any, X: Any, at: int) -> str:
    cells = [X[name].iloc[at] for name, kind in model[0].kinds.items() if kind == "text"]
    text = " | ".join(str(cell) for cell in cells if not pd.isna(cell))
    return text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "…"
