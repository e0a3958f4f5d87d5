"""A file and a target column, made ready to learn from."""

from dataclasses import astuple, dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from tinygraph.models import TableEncoder
from tinygraph.models.features.cells import blank_out
from tinygraph.models.features.formats import NumberFormat, usual_decimal
from tinygraph.models.features.numbers import ParsedCells

from ..notes import Notes, naming_file
from ..options import Overrides, ReadOptions
from ..tables.reader import Table, read_table
from .kinds import sort_columns
from .reading import check_classes, label_values, read_labels, read_training_numbers
from .splitting import find_originals, note_leaks


@dataclass(frozen=True)
class Dataset:
    """The rows of a file that have a label, indexed by line."""

    name: str
    encoder: TableEncoder  # not yet fitted: it says what the columns hold, and how the file writes them
    cells: pd.DataFrame  # of the columns to learn from. Numbers are floats
    left_out: dict[str, str]  # each other column -> why
    labels: pd.Series
    row_numbers: pd.Series  # of the rows without a label too
    originals: np.ndarray  # for each row, the place of the first row that it is a copy of
    notes: Notes


def load_dataset(
    path: Path, target: str, options: ReadOptions | None = None, overrides: Overrides | None = None
) -> Dataset:
    """Read a file, and decide, once and for all later files, what its columns and labels are."""
    options = options or ReadOptions()
    table = read_table(path, options, target)
    target, notes = table.column(target), table.notes
    given_roles = _given_roles(table, overrides or Overrides())
    if given_roles.get(target, "category") != "category":
        raise ValueError(f"{target!r} is the target, so it can't be dropped or used as a feature.")
    written = table.select(name for name in table.cells if given_roles.get(name) != "drop")
    labels = read_labels(written[target], options.missing, notes, literal=target in given_roles)
    check_classes(labels)

    columns = {name: blank_out(table.cells[name], options.missing) for name in table.cells if name != target}
    parse = cache(lambda name: ParsedCells(columns[name]))
    kinds, left_out = sort_columns(columns, given_roles, parse, labels, table.has_header)
    numbers = {name: parse(name) for name, kind in kinds.items() if kind == "number"}
    # A comma-separated file or a workbook has a decimal point by custom.
    usual = usual_decimal(numbers.values()) or ("." if table.sep in (",", "") else None)
    formats = {}
    with naming_file(table.name, "Or give --categorical or --drop with the column's name."):
        for name, parsed in numbers.items():
            formats[name] = NumberFormat.learn(parsed, options.decimal, usual)
            columns[name] = read_training_numbers(parsed, formats[name], options.decimal, notes)
    cells = pd.DataFrame({name: columns[name] for name in kinds}, written.index, copy=False)
    cells = cells.reindex(labels.index)

    originals = find_originals(cells, kinds, labels, notes)
    note_leaks(cells, kinds, labels, originals, notes)
    encoder = TableEncoder(
        kinds,
        target=target,
        file_columns=table.cells.columns.tolist(),
        formats=formats,
        missing=list(options.missing),
        label_names={value: label for label, value in label_values(labels).items() if value != label},
        guessed_encoding=table.guessed_encoding,
    )
    return Dataset(table.name, encoder, cells, left_out, labels, table.row_numbers, originals, notes)


def _given_roles(table: Table, overrides: Overrides) -> dict[str, str]:
    given_roles: dict[str, str] = {}
    for role, entries in zip(["drop", "number", "category", "text"], astuple(overrides), strict=True):
        for name in table.columns(entries):
            if given_roles.setdefault(name, role) != role:
                raise ValueError(f"The column {name!r} is given as both {given_roles[name]} and {role}.")
    return given_roles
