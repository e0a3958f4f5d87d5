"""One training run: what was read and decided, the fitted model, and how well it did."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from ..dataset import Dataset
from .evaluation import Evaluation


@dataclass(frozen=True)
class TrainingResult:
    data: Dataset
    training_rows: int  # of the model that was evaluated
    pipeline: Any  # fitted; `pipeline[-1]` is the estimator
    fitted_on: tuple[pd.DataFrame, pd.Series]  # its rows and their labels
    evaluation: Evaluation
    notes: list[str]  # whatever was skipped, assumed or warned of
    test_source: str | None  # the file evaluated on, if the rows were not split
    positive: Any  # the class that matters most, if the user named one
    threshold: float | None
    refit: bool  # was `pipeline` fitted again, on all rows, after the evaluation?

    @property
    def model_name(self) -> str:
        return type(self.pipeline[-1]).__name__

    def summary(self) -> dict[str, Any]:
        """The run as plain data, ready for JSON. Labels are text, as the file spells them."""
        data, held_out = self.data, self.evaluation
        return {
            "file": data.table.name,
            "rows": len(data.table.cells),
            "target": data.target,
            "features": list(data.features.kinds),
            "kinds": data.features.kinds,
            "left_out": data.features.left_out,
            "classes": [str(label) for label in held_out.classes],
            "model": self.model_name,
            "unlabelled_rows": len(data.table.cells) - len(data.labels),
            "training_rows": self.training_rows,
            "test_rows": len(held_out.rows),
            "refit": self.refit,
            "positive": None if self.positive is None else str(self.positive),
            "threshold": self.threshold,
            "accuracy": held_out.accuracy,
            "auc": held_out.auc,
            "log_loss": held_out.log_loss,
            "baseline": held_out.baseline,
            "per_class": [score._replace(label=str(score.label))._asdict() for score in held_out.scores],
            "confusion": held_out.confusion.tolist(),
            "least_certain": [
                row._replace(actual=str(row.actual), predicted=str(row.predicted))._asdict()
                for row in held_out.least_certain
            ],
            "notes": self.notes,
        }
