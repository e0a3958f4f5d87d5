"""A file and a target column, made ready to learn from."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ..options import Overrides, ReadOptions
from ..tables import Table, read_table
from .columns import Features, Ruling, sort_columns
from .labels import check_classes, read_labels


@dataclass(frozen=True)
class Dataset:
    table: Table  # its notes gather everything that was skipped, assumed or mended
    features: Features
    labels: pd.Series  # named after the target, and indexed by row number from 1

    @property
    def target(self) -> str:
        return str(self.labels.name)

    def cells(self, rows: Sequence[int] | pd.Index) -> pd.DataFrame:
        """The feature columns of the rows with these numbers."""
        return self.features.cells.iloc[self.table.places(rows)]


def load_dataset(
    path: Path, target: str, options: ReadOptions | None = None, overrides: Overrides | None = None
) -> Dataset:
    """Read a file, and decide what its columns and labels are."""
    table = read_table(path, options, target)
    target = table.column(target)
    rulings = _rulings(table, overrides or Overrides())
    if rulings.get(target, "category") != "category":
        raise ValueError(f"{target!r} is the target, so it can't be dropped or used as a feature.")
    labels = read_labels(table, target, literal=target in rulings)
    check_classes(labels)
    return Dataset(table, sort_columns(table, target, rulings), labels)


def _rulings(table: Table, overrides: Overrides) -> dict[str, Ruling]:
    asked: dict[Ruling, Sequence[str]] = {
        "drop": overrides.drop,
        "number": overrides.numeric,
        "category": overrides.categorical,
        "text": overrides.text,
    }
    rulings: dict[str, Ruling] = {}
    for ruling, entries in asked.items():
        for entry in entries:
            for name in map(table.column, [entry] if entry in table.cells else entry.split(",")):
                if rulings.setdefault(name, ruling) != ruling:
                    raise ValueError(f"The column {name!r} is given as both {rulings[name]} and {ruling}.")
    return rulings
