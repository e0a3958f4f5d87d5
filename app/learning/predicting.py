"""The `predict` and `explain` commands: a Pipeline that starts with a TableEncoder meets a new table."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tinygraph.models import TableEncoder, tokenize
from tinygraph.models.categories import UNSEEN, Categories, tidy
from tinygraph.models.features.cells import cell_key, match_names

from ..dataset.reading import naming_options, read_columns
from ..hints import did_you_mean
from ..options import ReadOptions
from ..tables import Table, read_table
from ..tables.encoding import find_misread, special_words
from .evaluation import classify

BLOCK_ROWS = 30_000  # encoded at a time, to save memory


def read_for(model: Any, path: Path, options: ReadOptions, target: str | None = None) -> Table:
    """Read a file of rows for `model`. One without a header must be laid out like the training file."""
    encoder = model[0]
    labelled = list(encoder.file_columns) or [*encoder.kinds, encoder.target]
    unlabelled = [[name for name in labelled if name != encoder.target], list(encoder.kinds)]
    table = read_table(path, options, target, [labelled] if target else [labelled, *unlabelled])
    if not table.has_header and encoder.target in table.cells:
        found = set(map(cell_key, table.cells[encoder.target].head(1000))) - {""}
        if len(found) > 1 and (Categories(map(str, model.classes_)).codes(found) < 0).all():
            raise ValueError(
                f"{table.name} has no header, and its columns are not in the training file's order."
            )
    return table


def model_inputs(model: Any, table: Table, options: ReadOptions) -> tuple[pd.DataFrame, list[str]]:
    """The model's columns of the table, under the model's names and read as in training, and notes."""
    encoder = model[0]
    found = match_names(encoder.kinds, table.cells)
    if missing := [name for name in encoder.kinds if name not in found]:
        spare = [name for name in table.cells if name not in (*found.values(), *encoder.file_columns)]
        refuse_misread(encoder, table, spare, missing)
        hint = did_you_mean(missing[0], spare) if found else "If it has no header, give --header none."
        raise ValueError(
            f"{table.name} lacks columns that the model needs: {', '.join(map(repr, missing))}. {hint}"
        )
    table.check_formulas(found.values())
    cells = table.cells[list(found.values())].set_axis(list(found), axis=1)
    with naming_options(table.name, training=False):
        inputs, notes = read_columns(encoder, cells, options)
    for column in encoder.columns_:
        if column.kind == "category":
            values = inputs[column.name].drop_duplicates()
            refuse_misread(encoder, table, values[column.codes(values) == UNSEEN], column.categories)
        elif column.words and (table.guessed_encoding or encoder.guessed_encoding):
            words = special_words(" ".join(map(str, inputs[column.name].dropna())))
            if column.words.vocabulary_.keys().isdisjoint(tokenize(" ".join(words))):  # or it reads them well
                refuse_misread(encoder, table, words, column.words.vocabulary_)
    return inputs, [*table.notes, *notes]


def refuse_misread(
    encoder: TableEncoder, table: Table, unknown: Iterable[Any], trained: Iterable[Any]
) -> None:
    """Refuse a name or value that may be a trained one, read in the wrong code page then or now."""
    if (table.guessed_encoding or encoder.guessed_encoding) and (twins := find_misread(unknown, trained)):
        advice = "give --encoding" if table.guessed_encoding else "train again with --encoding"
        raise ValueError(
            f"{table.name} has {twins[0]!r} where the training file had {twins[1]!r}. The encoding "
            f"{table.guessed_encoding or encoder.guessed_encoding} was a guess, and may be wrong: {advice}."
        )


def predict_file(
    model: Any, path: Path, options: ReadOptions, keep: Sequence[str] = ()
) -> tuple[pd.DataFrame, list[str]]:
    """For each row, the columns to `keep`, `prediction`, and `p_<class>` for each class; and notes."""
    table = read_for(model, path, options)
    kept = table.columns(keep)
    table.check_formulas(kept)
    inputs, notes = model_inputs(model, table, options)
    answers = [classify(model, inputs.iloc[at : at + BLOCK_ROWS]) for at in range(0, len(inputs), BLOCK_ROWS)]
    predicted, probabilities = map(np.concatenate, zip(*answers, strict=True))
    names = [f"p_{tidy(label)}" for label in model.classes_.tolist()]
    predictions = pd.DataFrame(probabilities, inputs.index, names)
    predictions.insert(0, "prediction", pd.Series(predicted, inputs.index, object))
    ids = table.cells[kept].astype(object).map(lambda cell: cell if isinstance(cell, str) else tidy(cell))
    return pd.concat([ids.astype(object), predictions], axis=1), notes


def to_csv(predictions: pd.DataFrame) -> str:
    """Predictions as CSV text that is safe to open in a spreadsheet."""
    escape = cache(_escape_formula)
    safe = predictions.apply(lambda cells: cells if cells.dtype == float else cells.astype(str).map(escape))
    return str(safe.rename(columns=escape).to_csv(index=False, float_format="%.10g", lineterminator="\n"))


def _escape_formula(text: str) -> str:
    """An apostrophe stops a formula. It is needed after ";" too, where some locales split the cells."""
    if re.fullmatch(r"[+-]?[0-9.,]*", text):
        return text
    return re.sub(r"(^|;)(?=\s*[=+\-@＝＋－＠])", r"\1'", text)


def read_row(model: Any, path: Path, options: ReadOptions, row: int) -> tuple[pd.DataFrame, list[str]]:
    """The model's inputs from one row of a file, counted from 1, and notes."""
    table = read_for(model, path, options)
    last = len(table.cells)
    if not 1 <= row <= last:
        raise ValueError(f"There is no row {row}: the rows of {table.name} go from 1 to {last:,}.")
    return model_inputs(model, replace(table, cells=table.cells.iloc[[row - 1]]), options)
