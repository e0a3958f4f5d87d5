"""Read new cells as their columns were read in training. Every command and the web form come here."""

from collections.abc import Iterator
from contextlib import contextmanager

import pandas as pd

from tinygraph.models import TableEncoder
from tinygraph.models.features.cells import CellError, blank_out

from ..options import ReadOptions
from .notes import Finding, by_kind, odd_numbers, review


def read_columns(
    encoder: TableEncoder, cells: pd.DataFrame, options: ReadOptions
) -> tuple[pd.DataFrame, list[str]]:
    """New cells read as in training, unless the options say otherwise, and notes."""
    values = {name: blank_out(each, [*encoder.missing, *options.missing]) for name, each in cells.items()}
    findings: list[Finding] = []
    for column in encoder.columns_:
        if column.kind == "number":
            parsed = column.parse(values[column.name])
            values[column.name] = column.format.read(parsed, column.span, options.decimal)
            findings += odd_numbers(parsed)
            if column.format.unit is None and (units := parsed.tally("unit")):
                kind = "This older model file doesn't record units, so check that training had these"
                findings.append(Finding(kind, f"{min(units)} in {column.name!r}"))
    inputs = pd.DataFrame(values, cells.index, copy=False)
    return inputs, by_kind(findings) + review(encoder, inputs)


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
