"""A file and a target column, made ready to learn from."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tinygraph.models.categories import tidy
from tinygraph.models.features.cells import blank_out
from tinygraph.models.features.columns import Kind
from tinygraph.models.features.formats import NumberFormat, usual_decimal
from tinygraph.models.features.numbers import ParsedCells

from ..options import Overrides, ReadOptions
from ..tables import Table, read_table
from .kinds import sort_columns
from .labels import check_classes, read_labels
from .leaks import leak_notes
from .reading import by_kind, naming_options, odd_numbers, outliers
from .splitting import find_originals


@dataclass(frozen=True)
class Features:
    """The columns to learn from, and what became of the others."""

    cells: pd.DataFrame  # of the rows that have a label. Numbers are floats
    kinds: dict[str, Kind]
    formats: dict[str, NumberFormat]
    missing: Sequence[str]  # the cells that count as blank
    left_out: dict[str, str]  # column -> why


@dataclass(frozen=True)
class Dataset:
    table: Table
    features: Features
    labels: pd.Series  # named after the target, and indexed by line, as the cells are
    originals: np.ndarray  # for each label's row, the place of the first row that it is a copy of
    notes: Sequence[str]  # the table's, then the labels' and the columns'

    @property
    def target(self) -> str:
        return str(self.labels.name)

    @property
    def class_counts(self) -> dict[Any, int]:
        return dict(self.labels.value_counts().sort_index().items())


def load_dataset(
    path: Path, target: str, options: ReadOptions | None = None, overrides: Overrides | None = None
) -> Dataset:
    """Read a file, and decide what its columns and labels are."""
    options, overrides = options or ReadOptions(), overrides or Overrides()
    table = read_table(path, options, target)
    target = table.column(target)
    given_roles = _given_roles(table, overrides)
    if given_roles.get(target, "category") != "category":
        raise ValueError(f"{target!r} is the target, so it can't be dropped or used as a feature.")
    table.check_formulas(name for name in table.cells if given_roles.get(name) != "drop")
    labels, label_notes = read_labels(table, target, options.missing, literal=target in given_roles)
    check_classes(labels)
    features, feature_notes = _read_features(table, labels, given_roles, options)
    # The numbers' text takes twice the memory of their values, and is no longer needed.
    others = table.cells.drop(columns=list(features.kinds))
    table = replace(table, cells=pd.concat([others, features.cells], axis=1)[table.cells.columns])

    originals = find_originals(features.cells, features.kinds, labels)
    distinct = np.flatnonzero(originals == np.arange(len(labels)))
    leaks = leak_notes(features.cells, features.kinds, labels, distinct)
    return Dataset(table, features, labels, originals, [*table.notes, *label_notes, *feature_notes, *leaks])


def _read_features(
    table: Table, labels: pd.Series, given_roles: Mapping[str, str], options: ReadOptions
) -> tuple[Features, list[str]]:
    """Decide, once and for all later files, what each column holds and how it writes its numbers."""
    columns = {
        name: blank_out(cells, options.missing) for name, cells in table.cells.items() if name != labels.name
    }
    parse = cache(lambda name: ParsedCells(columns[name]))
    kinds, left_out = sort_columns(columns, given_roles, parse, labels, table.has_header)
    numbers = {name: parse(name) for name, kind in kinds.items() if kind == "number"}
    # A comma-separated file or a workbook has a decimal point by custom.
    usual = usual_decimal(numbers.values()) or ("." if table.sep in (",", "") else None)

    formats, findings = {}, []
    for name, parsed in numbers.items():
        with naming_options(table.name, training=True):
            formats[name] = NumberFormat.learn(parsed, options.decimal, usual)
            columns[name] = formats[name].read(parsed)
            findings += [*odd_numbers(parsed), *outliers(parsed.cells, columns[name])]
        if not options.decimal and (marks := parsed.unexplained_marks()):
            row = parsed.where("ambiguous", *marks).argmax()
            detail = f"{tidy(parsed.cells.iloc[row])!r} in {name!r} as {columns[name][row]:.10g}"
            findings.append(("Read these and their like: {}. --decimal overrules this.", detail))
    cells = pd.DataFrame({name: columns[name] for name in kinds}, table.cells.index, copy=False)
    return Features(cells.reindex(labels.index), kinds, formats, options.missing, left_out), by_kind(findings)


def _given_roles(table: Table, overrides: Overrides) -> dict[str, str]:
    given_roles: dict[str, str] = {}
    for role, entries in zip(["drop", "number", "category", "text"], astuple(overrides), strict=True):
        for name in table.columns(entries):
            if given_roles.setdefault(name, role) != role:
                raise ValueError(f"The column {name!r} is given as both {given_roles[name]} and {role}.")
    return given_roles
