"""The tables and sentences that the terminal, the pages and the web app have in common."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from tinygraph.models import Explanation

from ..dataset import Dataset

_TITLES = {"label": "class", "f1": "F1", "macro_f1": "macro F1", "auc": "AUC", "probability": "P(predicted)"}
_FORMATS = {"rows": ",", "auc": ".3f", "log_loss": ".3f"}


def written(number: float | None, spec: str = ".1%") -> str:
    """A number as people read it: by default, a share."""
    return "n/a" if pd.isna(number) else format(number, spec)


def tabulate(table: pd.DataFrame, spec: str = ".1%") -> tuple[list[str], list[list[Any]], int]:
    """A table's header, its rows, and how many columns its index takes. `spec` suits most of its numbers."""
    cells = table.reset_index()
    for name in table.select_dtypes("number"):
        cells[name] = [written(value, _FORMATS.get(name, spec)) for value in table[name]]
    header = [_TITLES.get(name, name.replace("_", " ")) for name in cells]
    return header, cells.to_numpy().tolist(), table.index.nlevels


def column_roles(data: Dataset, join: Callable[[list[str]], str] = ", ".join) -> dict[str, str]:
    """What the file's columns were taken for: each role that has any, and their names."""
    counts = [f"{label} ({rows:,})" for label, rows in data.class_counts.items()]
    roles = {"Target": f"{data.target}: {join(counts)}"}
    for wanted, role in (("number", "Numbers"), ("category", "Categories"), ("text", "Free text")):
        roles[role] = join([name for name, kind in data.features.kinds.items() if kind == wanted])
    roles["Left out"] = join([f"{name} ({why})" for name, why in data.features.left_out.items()])
    return {role: names for role, names in roles.items() if names}


def scaling_note(model: Any, explanation: Explanation) -> str:
    """Why the columns' values in an explanation are not the row's own, if they aren't."""
    kinds = {model[0].kinds.get(term.name) for term in explanation.terms}  # a hidden unit has none
    if model[0].encoding == "scaled" and "number" in kinds:
        return "A number's value is in standard deviations from its mean; a blank counts as the median."
    return ""
