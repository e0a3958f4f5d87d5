"""Read new cells as their columns were read in training. Every command and the web form come here."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd

from tinygraph.models import CellError, Column, TableEncoder, blank_out

from ..options import ReadOptions
from .notes import number_notes
from .threads import map_columns


def read_columns(
    encoder: TableEncoder, cells: pd.DataFrame, options: ReadOptions
) -> tuple[pd.DataFrame, list[str]]:
    """New cells read as in training, unless the options say otherwise, and notes."""
    by_name = dict(cells.items())

    def read(column: Column) -> tuple[Any, list[str]]:
        filled = blank_out(by_name[column.name], [*encoder.missing, *options.missing])
        if column.kind != "number":
            return filled, []
        parsed = column.parse(filled)
        values = column.format.read(parsed, column.span, options.decimal)
        notes = number_notes(parsed)
        if column.format.unit is None and (units := parsed.tally("unit")):
            notes.append(
                f"{column.name!r} is in {min(units)}. This older model file doesn't record its unit, so "
                "check that training had the same."
            )
        return values, notes

    results = map_columns(read, encoder.columns_, len(cells))
    inputs = {column.name: values for column, (values, _) in zip(encoder.columns_, results, strict=True)}
    return pd.DataFrame(inputs, cells.index, copy=False), [note for _, notes in results for note in notes]


@contextmanager
def naming_options(file: str, training: bool) -> Iterator[None]:
    """Add the file's name, and the options that settle it, to an error about a cell."""
    try:
        yield
    except CellError as error:
        if error.ambiguous:
            advice = "Give --decimal . or --decimal , to say which mark starts a fraction."
        elif len(error.cells) > 5:
            advice = "Correct them, or give --missing CELL for each that should count as blank."
        else:
            options = " ".join(f"--missing {cell[:40]!r}" for cell in error.cells)
            advice = f"Correct that, or give {options} to count it as blank."
        if training:
            advice += " Or give --categorical or --drop with the column's name."
        raise ValueError(f"{file}: {error} {advice}") from None
