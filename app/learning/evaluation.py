"""How well a model does on rows that it has not seen."""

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


class Evaluation:
    """A fitted model's scores on held-out X and y. `rows` are their numbers in their file, from 1."""

    def __init__(self, model: Any, X: Any, y: ArrayLike, y_train: ArrayLike, rows: ArrayLike) -> None:
        self.rows, self.actual = np.asarray(rows), np.asarray(y)
        self.predicted, self.probabilities = classify(model, X)
        classes = pd.Index(model.classes_).union(pd.unique(self.actual), sort=False)
        self.classes = classes.tolist()  # the model's, then any that only the held-out rows have
        truth, answers = classes.get_indexer(self.actual), classes.get_indexer(self.predicted)
        self.accuracy = float(np.mean(truth == answers))
        self.auc, self.log_loss = score_probabilities(truth, self.probabilities)
        self.majority = pd.Series(y_train).value_counts().index.tolist()[0]
        self.baseline = float(np.mean(self.actual == self.majority))

        places = range(len(classes))
        self.confusion = confusion_matrix(truth, answers, labels=places)  # (actual, predicted)
        *rates, sizes = precision_recall_fscore_support(truth, answers, labels=places, zero_division=np.nan)
        precision, recall, f1 = ([None if np.isnan(x) else x for x in rate.tolist()] for rate in rates)
        self.scores = list(map(ClassScore, self.classes, precision, recall, f1, sizes.astype(int).tolist()))

        certainty = confidence = self.probabilities[np.arange(len(answers)), answers]
        if isinstance(model, ThresholdPipeline):
            cut = logit(np.clip(model.threshold, 1e-15, 1 - 1e-15))  # by odds, 0.001 is far from 0.1
            certainty = np.abs(logit(self.probabilities[:, self.classes.index(model.positive)]) - cut)
        self.least_certain = []
        for at in np.argsort(certainty, kind="stable")[:5]:
            labels = self.classes[truth[at]], self.classes[answers[at]]
            row = UncertainRow(int(self.rows[at]), *labels, float(confidence[at]), _text(model, X, at))
            self.least_certain.append(row)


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


def _text(model: Any, X: Any, at: int) -> str:
    cells = [X[name].iloc[at] for name, kind in model[0].kinds.items() if kind == "text"]
    text = " | ".join(str(cell) for cell in cells if not pd.isna(cell))
    return text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "…"
