"""How well a model does on rows that it has not seen."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit
from sklearn.metrics import roc_auc_score

from tinygraph.models import ThresholdPipeline
from tinygraph.models.inputs import Array

_LONGEST_TEXT = 300


class Evaluation:
    """A fitted model's scores on held-out X and y. The index of y has the rows' numbers in their file.

    Labels are kept as text. `positive` is the class that matters most, if there is one. A score that the rows
    don't define, such as the precision of a class that is never predicted, is NaN or None.
    """

    def __init__(self, model: Any, X: Any, y: pd.Series, y_train: pd.Series, positive: Any = None) -> None:
        self.model_name = type(model[-1]).__name__
        self.positive = None if positive is None else str(positive)
        self.threshold = model.threshold if isinstance(model, ThresholdPipeline) else None
        self.rows, self.training_rows = y.index, len(y_train)
        predicted, self.probabilities = classify(model, X)
        labels = pd.Index(model.classes_).union(y.unique(), sort=False)
        truth, answers = labels.get_indexer(y), labels.get_indexer(predicted)
        self.classes = np.array([str(label) for label in labels], object)
        self.model_classes = self.classes[: len(model.classes_)]  # the others are only in the held-out rows
        self.actual, self.predicted = self.classes[truth], self.classes[answers]

        self.accuracy = float(np.mean(truth == answers))
        self.auc, self.log_loss = _score_probabilities(truth, self.probabilities)
        self.majority = str(y_train.value_counts().index[0])
        self.baseline = float(np.mean(self.actual == self.majority))
        self.confusion = np.zeros((len(labels), len(labels)), int)  # (actual, predicted)
        np.add.at(self.confusion, (truth, answers), 1)
        hits = pd.Series(self.confusion.diagonal(), pd.Index(self.classes, name="label"))
        rows, calls = self.confusion.sum(axis=1), self.confusion.sum(axis=0)
        f1 = 2 * hits / (calls + rows)
        self.scores = pd.DataFrame({"precision": hits / calls, "recall": hits / rows, "f1": f1, "rows": rows})

        certainty = confidence = self.probabilities[np.arange(len(answers)), answers]
        if self.threshold is not None:
            cut = logit(np.clip(self.threshold, 1e-15, 1 - 1e-15))  # by odds, 0.001 is far from 0.1
            certainty = np.abs(logit(self.probabilities[:, labels.get_loc(model.positive)]) - cut)
        closest = np.argsort(certainty, kind="stable")[:5]
        columns = {"row": y.index, "actual": self.actual, "predicted": self.predicted}
        table = pd.DataFrame(columns | {"probability": confidence}).iloc[closest].set_index(list(columns))
        self.least_certain = table.assign(text=[_text(model, X, at) for at in closest])


def classify(model: Any, X: Any) -> tuple[Array, Array]:
    """`predict` and `predict_proba`, in one pass over the rows."""
    probabilities = model.predict_proba(X)
    if isinstance(model, ThresholdPipeline):
        return model.decide(probabilities), probabilities
    return model.classes_[probabilities.argmax(axis=1)], probabilities


def records(table: pd.DataFrame) -> Any:
    """A table's rows as plain data, ready for JSON, which has no NaN."""
    return table.reset_index().replace({np.nan: None}).to_dict("records")


def _score_probabilities(truth: Array, shares: Array) -> tuple[float | None, float | None]:
    """The area under the ROC curve, averaged over each class against the rest, and the log loss.

    `truth` holds columns of `shares`. Rows of other classes have no probability, and are left out.
    """
    known = truth < shares.shape[1]
    truth, shares = truth[known], shares[known]
    if not len(truth):
        return None, None
    log_loss = float(-np.log(np.maximum(shares[np.arange(len(truth)), truth], np.finfo(float).eps)).mean())
    present = np.unique(truth)
    if len(present) < 2:
        return None, log_loss
    scored = [1] if shares.shape[1] == 2 else present
    return float(np.mean([roc_auc_score(truth == at, shares[:, at]) for at in scored])), log_loss


def _text(model: Any, X: Any, at: int) -> str:
    """The start of a row's free text, if it has any."""
    cells = [X[name].iloc[at] for name, kind in model[0].kinds.items() if kind == "text"]
    text = " | ".join(str(cell) for cell in cells if not pd.isna(cell))
    return text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "…"
