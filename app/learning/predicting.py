"""The `predict` and `explain` commands: a saved model meets a new table."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.pipeline import Pipeline

from tinygraph import models
from tinygraph.models import Explanation, TableEncoder, cell_key, match_names, spellings, tidy

from ..dataset.columns import read_columns
from ..hints import did_you_mean
from ..options import ReadOptions
from ..tables import Table, read_table
from .evaluation import classify


def encoder_of(model: Any) -> TableEncoder:
    """The step that knows the model's columns."""
    if isinstance(model, Pipeline) and isinstance(model[0], TableEncoder):
        return model[0]
    raise ValueError(
        "This model doesn't say which columns it reads. Use one that `tinygraph train` saved, "
        "or a Pipeline that starts with a TableEncoder."
    )


def read_for(model: Any, path: Path, options: ReadOptions | None = None, target: str | None = None) -> Table:
    """Read a file of rows for `model`. One without a header must be laid out like the training file."""
    encoder = encoder_of(model)
    labelled = list(encoder.file_columns) or [*encoder.kinds, encoder.target]
    unlabelled = [[name for name in labelled if name != encoder.target], list(encoder.kinds)]
    options = replace(options or ReadOptions(), presume_point=encoder.decimal == ".")
    table = read_table(path, options, target, [labelled] if target else [labelled, *unlabelled])
    if not table.has_header and encoder.target in table.cells:
        found = spellings(table.cells[encoder.target].head(1000)).keys() - {""}
        if len(found) > 1 and found.isdisjoint(map(cell_key, model.classes_.tolist())):
            raise ValueError(
                f"{table.name} has no header, and its columns are not in the training file's order."
            )
    return table


def model_inputs(model: Any, table: Table) -> pd.DataFrame:
    """The model's columns of the table, under the model's names. Surprises go into the table's notes."""
    encoder = encoder_of(model)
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
        if column.kind == "category":
            seen = {"", *map(cell_key, column.categories)}
            if new := [ways[0] for key, ways in spellings(inputs[column.name]).items() if key not in seen]:
                table.notes.append(
                    f"New values of {column.name!r}, which have no say: {len(new):,}, such as {new[0]!r}."
                )
    return inputs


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
