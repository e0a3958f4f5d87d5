"""The `predict` and `explain` commands: a Pipeline that starts with a TableEncoder meets a new table."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from tinygraph import models
from tinygraph.models import Column, Explanation, TableEncoder, cell_key, match_names, spellings, tidy

from ..dataset.columns import read_columns
from ..hints import did_you_mean
from ..options import ReadOptions
from ..tables import Table, read_table
from .evaluation import classify

# Letters that Windows-1258 can spell and Windows-1252 can't.
_VIETNAMESE = re.compile("[ăđơưĩũĂĐƠƯ\u1ea0-\u1ef9]")


def read_for(model: Any, path: Path, options: ReadOptions | None = None, target: str | None = None) -> Table:
    """Read a file of rows for `model`. One without a header must be laid out like the training file."""
    encoder = model[0]
    labelled = list(encoder.file_columns) or [*encoder.kinds, encoder.target]
    unlabelled = [[name for name in labelled if name != encoder.target], list(encoder.kinds)]
    options = replace(
        options or ReadOptions(), presume_point=encoder.decimal == ".", decimals=encoder.decimals or {}
    )
    if _knows_vietnamese(encoder):  # a few accents can't show the code page, but the model's own words do
        options = replace(options, code_pages=["cp1258"])
    table = read_table(path, options, target, [labelled] if target else [labelled, *unlabelled])
    if not table.has_header and encoder.target in table.cells:
        found = spellings(table.cells[encoder.target].head(1000)).keys() - {""}
        if len(found) > 1 and found.isdisjoint(map(cell_key, model.classes_.tolist())):
            raise ValueError(
                f"{table.name} has no header, and its columns are not in the training file's order."
            )
    return table


def _knows_vietnamese(encoder: TableEncoder) -> bool:
    """Does Vietnamese make up a good share of the accented names, categories and words that it reads?"""
    accented = [name for name in map(str, encoder.get_feature_names_out()) if not name.isascii()]
    return sum(bool(_VIETNAMESE.search(name)) for name in accented) > len(accented) / 5


def model_inputs(model: Any, table: Table) -> pd.DataFrame:
    """The model's columns of the table, under the model's names. Surprises go into the table's notes."""
    encoder = model[0]
    found = match_names(encoder.kinds, table.cells)
    if missing := [name for name in encoder.kinds if name not in found]:
        spare = [name for name in table.cells if name not in (*found.values(), *encoder.file_columns)]
        hint = did_you_mean(missing[0], spare) if found else "If it has no header, give --header none."
        raise ValueError(
            f"{table.name} lacks columns that the model needs: {', '.join(map(repr, missing))}. {hint}"
        )
    inputs = read_columns(table, {found[name]: kind for name, kind in encoder.kinds.items()})
    inputs.columns = list(encoder.kinds)
    for column in encoder.columns_:
        if column.kind == "number" and encoder.file_columns:  # only `train` records true ranges
            _note_other_scale(column, inputs[column.name].dropna(), table.notes)
        if column.kind == "category":
            seen = {"", *map(cell_key, column.categories)}
            if new := [ways[0] for key, ways in spellings(inputs[column.name]).items() if key not in seen]:
                table.notes.append(
                    f"New values of {column.name!r}, which have no say: {len(new):,}, such as {new[0]!r}."
                )
    return inputs


def _note_other_scale(column: Column, values: pd.Series, notes: list[str]) -> None:
    """Another unit or decimal mark than in training would otherwise go unseen."""
    sizes, span = values.abs(), column.high - column.low
    far = (sizes > max(-column.low, column.high) + 3 * span) | (sizes < column.low / 20)
    if far.sum() > len(values) / 2:
        notes.append(
            f"Most of {column.name!r}, such as {values[far].iloc[0]:g}, is far outside the training range of "
            f"{column.low:g} to {column.high:g}. Is it in the same unit?"
        )


def predict_table(model: Any, table: Table) -> pd.DataFrame:
    """A row for each row of the table: `prediction`, then `p_<class>` for each class."""
    predicted, probabilities = classify(model, model_inputs(model, table))
    predictions = pd.DataFrame(
        probabilities, columns=[f"p_{tidy(label)}" for label in model.classes_.tolist()]
    )
    predictions.insert(0, "prediction", predicted)
    return predictions


def to_csv(predictions: pd.DataFrame) -> str:
    """Predictions as CSV text that is safe to open in a spreadsheet."""
    labels = predictions["prediction"]
    quoted = labels.map({label: _csv_cell(tidy(label)) for label in labels.unique()})
    columns = [quoted.tolist(), *(predictions[name].tolist() for name in predictions.columns[1:])]
    line = "%s" + ",%.10g" * (len(columns) - 1) + "\n"  # several times faster than DataFrame.to_csv
    header = ",".join(map(_csv_cell, predictions.columns)) + "\n"
    return header + "".join(map(line.__mod__, zip(*columns, strict=True)))


def _csv_cell(text: str) -> str:
    # An apostrophe stops a formula. It is needed after ";" too, where some locales split the cells.
    if not re.fullmatch(r"[+-]?[0-9.,]*", text):
        text = re.sub(r"(^|;)(?= ?[=+\-@＝＋－＠])", r"\1'", text)
    return '"' + text.replace('"', '""') + '"' if re.search('[,;"]', text) else text


def explain_row(model: Any, table: Table, row: int) -> tuple[dict[str, str], Explanation, Any]:
    """For a row counted from 1: the cells that the model reads, its working, and its prediction."""
    if not 1 <= row <= len(table.cells):
        raise ValueError(
            f"There is no row {row}: the rows of {table.name} go from 1 to {len(table.cells):,}."
        )
    inputs = model_inputs(model, table).iloc[[row - 1]]
    cells = {name: tidy(inputs[name].tolist()[0]) for name in inputs}
    return cells, models.explain(model, inputs), model.predict(inputs).tolist()[0]
