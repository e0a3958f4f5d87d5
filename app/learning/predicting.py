"""The `predict` and `explain` commands: a Pipeline that starts with a TableEncoder meets a new table."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from tinygraph.models import TableEncoder, tokenize
from tinygraph.models.categories import UNSEEN, Categories, tidy
from tinygraph.models.features.cells import cell_key, match_names

from ..dataset.reading import read_columns, read_labels
from ..notes import Notes, naming_file, suggest
from ..options import ReadOptions
from ..tables.reader import Table, read_table
from .evaluation import classify

BLOCK_ROWS = 30_000  # encoded at a time, to save memory
# With the vowels before them, since Windows-1258 stores a tone apart from its vowel.
_SPECIAL_LETTERS = re.compile(r"(?:[aeiouyAEIOUY]*[^\0-\x7f])+")


def predict_file(
    model: Pipeline, path: Path, options: ReadOptions, keep: Sequence[str] = ()
) -> tuple[pd.DataFrame, list[str]]:
    """For each row, the columns to `keep`, `prediction`, and `p_<class>` for each class; and notes."""
    table = _read_for(model, path, options)
    kept = table.select(table.columns(keep)).astype(object)
    inputs = _model_inputs(model[0], table, options)
    answers = [classify(model, inputs.iloc[at : at + BLOCK_ROWS]) for at in range(0, len(inputs), BLOCK_ROWS)]
    predicted, probabilities = map(np.concatenate, zip(*answers, strict=True))
    names = [f"p_{tidy(label)}" for label in model.classes_.tolist()]
    predictions = pd.DataFrame(probabilities, inputs.index, names)
    predictions.insert(0, "prediction", pd.Series(predicted, inputs.index, object))
    ids = kept.map(lambda cell: cell if isinstance(cell, str) else tidy(cell))
    return pd.concat([ids.astype(object), predictions], axis=1), table.notes


def read_row(model: Pipeline, path: Path, options: ReadOptions, row: int) -> tuple[pd.DataFrame, list[str]]:
    """The model's inputs from one row of a file, counted from 1, and notes."""
    table = _read_for(model, path, options)
    if not 1 <= row <= len(table.cells):
        raise ValueError(f"There is no row {row}: those of {table.name} go from 1 to {len(table.cells):,}.")
    return _model_inputs(model[0], replace(table, cells=table.cells.iloc[[row - 1]]), options), table.notes


def read_test_rows(
    model: Pipeline, path: Path, options: ReadOptions, notes: Notes
) -> tuple[pd.DataFrame, pd.Series]:
    """The model's inputs from the rows of a file that have a label, and those labels by row number."""
    encoder, classes = model[0], model.classes_.tolist()
    table = _read_for(model, path, options, encoder.target)
    inputs = _model_inputs(encoder, table, replace(options, decimal=None))  # the formats allow for --decimal
    cells = table.select([table.column(encoder.target)]).iloc[:, 0]
    with naming_file(table.name):
        y = read_labels(cells, options.missing, table.notes, classes)
        new = set(y.unique().tolist()).difference(classes)
        _refuse_misread(encoder, table, new, classes)
    table.notes.add("Labels never seen in training count as errors", sorted(map(repr, new)))
    notes += [f"{table.name}: {note}" for note in table.notes]
    return inputs.loc[y.index], y.set_axis(table.row_numbers[y.index])


def _read_for(model: Pipeline, path: Path, options: ReadOptions, target: str | None = None) -> Table:
    """Read a file of rows for `model`. One without a header must be laid out like the training file."""
    encoder = model[0]
    labelled = list(encoder.file_columns) or [*encoder.kinds, encoder.target]
    unlabelled = [[name for name in labelled if name != encoder.target], list(encoder.kinds)]
    table = read_table(path, options, target, [labelled] if target else [labelled, *unlabelled])
    if not table.has_header and encoder.target in table.cells:
        found = set(map(cell_key, table.cells[encoder.target].head(1000))) - {""}
        if len(found) > 1 and (Categories(map(str, model.classes_)).codes(found) < 0).all():
            raise ValueError(f"{table.name} has no header, and isn't in the training file's column order.")
    return table


def _model_inputs(encoder: TableEncoder, table: Table, options: ReadOptions) -> pd.DataFrame:
    """The model's columns of the table, under the model's names and read as in training."""
    found = match_names(encoder.kinds, table.cells)
    cells = table.select(found.values()).set_axis(list(found), axis=1)
    with naming_file(table.name):
        if missing := [name for name in encoder.kinds if name not in found]:
            spare = [name for name in table.cells if name not in (*found.values(), *encoder.file_columns)]
            _refuse_misread(encoder, table, spare, missing)
            advice = "Add or rename them." if found else "If it has no header, give --header none."
            names, hint = ", ".join(map(repr, missing)), suggest(missing[0], spare, advice)
            raise ValueError(f"It lacks columns that the model needs: {names}. {hint}")
        inputs = read_columns(encoder, cells, options, table.notes)
        for column in encoder.columns_:
            if column.kind == "category":
                values = inputs[column.name].drop_duplicates()
                _refuse_misread(encoder, table, values[column.codes(values) == UNSEEN], column.categories)
            elif column.words and (table.guessed_encoding or encoder.guessed_encoding):
                words = _special_words(" ".join(map(str, inputs[column.name].dropna())))
                if column.words.vocabulary_.keys().isdisjoint(tokenize(" ".join(words))):  # or it reads well
                    _refuse_misread(encoder, table, words, column.words.vocabulary_)
    return inputs


def _refuse_misread(encoder: TableEncoder, table: Table, new: Iterable[str], trained: Iterable[str]) -> None:
    """Refuse a name or value that may be a trained one, read in the wrong code page then or now."""
    guess = table.guessed_encoding or encoder.guessed_encoding
    if guess and (twins := find_misread(new, trained)):
        advice = "give --encoding" if table.guessed_encoding else "train again with --encoding"
        raise ValueError(
            f"It has {twins[0]!r} where the training file had {twins[1]!r}. The encoding {guess} was a "
            f"guess, and may be wrong: {advice}."
        )


def _special_words(text: str) -> list[str]:
    """The different words with both a plain letter and a special one, which may be misread."""
    words = dict.fromkeys(re.findall(r"[\w\x80-\U0010ffff]+", unicodedata.normalize("NFD", text)))
    return [word for word in words if not word.isascii() and re.search("[A-Za-z]", word)]


def find_misread(unknown: Iterable[object], trained: Iterable[object]) -> tuple[str, str] | None:
    """An unknown name or value and a trained one that differ only outside ASCII, if there are such."""
    by_outline = {outline: tidy(value) for value in trained for outline in _outlines(tidy(value))}
    for value in map(tidy, unknown):
        for outline in _outlines(value) & by_outline.keys():
            return value, by_outline[outline]
    return None


def _outlines(text: str) -> set[str]:
    """The text less its special letters, if it has any. A misread byte may join a letter as its accent."""
    forms = [] if text.isascii() else [text, unicodedata.normalize("NFD", text)]
    return {_SPECIAL_LETTERS.sub("\ufffd", form).lower() for form in forms}


def to_csv(predictions: pd.DataFrame) -> str:
    """Predictions as CSV text that is safe to open in a spreadsheet."""
    escape = cache(_escape_formula)
    # Formatting the floats here is quicker than to_csv's float_format.
    texts = predictions.apply(lambda cells: cells.map("{:.10g}".format if cells.dtype == float else escape))
    return str(texts.rename(columns=escape).to_csv(index=False, lineterminator="\n"))


def _escape_formula(cell: object) -> str:
    """An apostrophe stops a formula. It is needed after ";" too, where some locales split the cells."""
    text = str(cell)
    if re.fullmatch(r"[+-]?[0-9.,]*", text):
        return text
    return re.sub(r"(^|;)(?=\s*[=+\-@＝＋－＠])", r"\1'", text)
