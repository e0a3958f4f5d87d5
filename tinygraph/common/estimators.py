"""Finds the model inside scikit-learn's Pipelines and searches, without importing scikit-learn."""

from typing import Any


def unwrap(model: Any) -> tuple[list[Any], Any]:
    """The transformers that come before the final estimator, in order, and that estimator."""
    transformers: list[Any] = []
    while hasattr(model, "steps") or hasattr(model, "best_estimator_"):
        if hasattr(model, "steps"):
            *before, model = [step for _, step in model.steps]
            transformers += [step for step in before if step not in (None, "passthrough")]
        else:
            model = model.best_estimator_
    return transformers, model
