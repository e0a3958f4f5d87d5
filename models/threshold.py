"""Predictions for cases where missing one class costs more than a false alarm."""

from typing import Any

import numpy as np
from sklearn.metrics import accuracy_score
from sklearn.pipeline import Pipeline

from .inputs import Array, check_choice, check_number
from .labels import as_labels, check_weights


class ThresholdPipeline(Pipeline):  # type: ignore[misc]
    """Predicts `positive` once its probability reaches `threshold`, and else the likeliest other class."""

    def __init__(
        self,
        steps: list[tuple[str, Any]],
        *,
        positive: Any = None,
        threshold: float = 0.5,
        memory: Any = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(steps, memory=memory, verbose=verbose)
        self.positive = positive
        self.threshold = threshold

    def __getitem__(self, index: Any) -> Any:
        """A step, or a slice of the steps. A slice keeps the threshold."""
        part = super().__getitem__(index)
        if isinstance(index, slice):
            part.positive, part.threshold = self.positive, self.threshold
        return part

    def predict(self, X: Any) -> Any:
        """Return a class for each row."""
        return self.decide(self.predict_proba(X))

    def decide(self, probabilities: Array) -> Any:
        """Return the class that each row of probabilities leads to."""
        check_choice("positive", self.positive, self.classes_.tolist())
        check_number("threshold", self.threshold, 0, 1)
        place = self.classes_.tolist().index(self.positive)
        votes = np.array(probabilities)
        votes[:, place] = np.where(votes[:, place] >= self.threshold, np.inf, -np.inf)
        return self.classes_[votes.argmax(axis=1)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy of `predict`."""
        labels = as_labels(y)
        weights = check_weights(sample_weight, len(labels))
        return float(accuracy_score(labels, self.predict(X), sample_weight=weights))
