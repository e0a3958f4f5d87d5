"""Predictions for cases where missing one class costs more than a false alarm."""

from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from .inputs import Array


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

    def predict(self, X: Any) -> Any:
        """Return a class for each row."""
        return self.decide(self.predict_proba(X))

    def decide(self, probabilities: Array) -> Any:
        """Return the class that each row of probabilities leads to."""
        place = self.classes_.tolist().index(self.positive)
        votes = probabilities.copy()
        votes[:, place] = np.where(votes[:, place] >= self.threshold, np.inf, -np.inf)
        return self.classes_[votes.argmax(axis=1)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy of `predict`."""
        return float(np.average(self.predict(X) == np.asarray(y), weights=sample_weight))
