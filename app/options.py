"""The arguments and options that are declared once for several commands, or for a command and its function.

Each field of a dataclass is an option.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

_NONE: Any = ()  # the default of an option that may be repeated
_MARKS = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": " ", "point": ".", "dot": "."}
_MODELS = "logistic, mlp, gaussian, multinomial, complement, bernoulli, categorical or mixed."
_LINES = {"none": "0", "no": "0", "yes": "1"}


def option(metavar: str, purpose: str, *names: str, **limits: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=purpose, **limits)


File = Annotated[Path, typer.Argument(metavar="FILE", help="A CSV or TSV file, or a workbook.")]
Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A file that train saved.")]
Target = Annotated[str, option("COLUMN", "The column to predict: a name, or a number from 1.")]
Seed = Annotated[int, option("N", "Decides how the rows are split.", min=0, max=2**32 - 1)]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object instead of tables.")]


@dataclass
class ReadOptions:
    """What a user can say about a file, where the guesses won't do. None means: work it out."""

    sep: Annotated[str | None, option("CHARACTER", "What separates the cells, such as ';' or tab.")] = None
    decimal: Annotated[str | None, option("MARK", "What starts a fraction: '.' or ','.")] = None
    header: Annotated[str | None, option("LINE", "The line with the column names, from 1, or none.")] = None
    encoding: Annotated[str | None, option("NAME", "Such as utf-8, cp1252 or cp1258.")] = None
    sheet: Annotated[str | None, option("NAME", "The sheet of a workbook.")] = None
    missing: Annotated[list[str], option("CELL", "Count this as blank, such as -999. Repeat it.")] = _NONE

    def __post_init__(self) -> None:
        self.sep = self.sep and _MARKS.get(self.sep.lower(), self.sep)
        if self.sep is not None and (len(self.sep.encode()) != 1 or self.sep in '"\r\n'):
            raise ValueError(f"--sep takes one character, such as ';', or the word tab, not {self.sep!r}.")
        self.decimal = self.decimal and _MARKS.get(self.decimal.lower(), self.decimal)
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"--decimal takes '.' or ',', not {self.decimal!r}.")
        line = "" if self.header is None else _LINES.get(str(self.header).lower(), str(self.header))
        if line and not line.isdecimal():
            raise ValueError(f"--header takes a line number or the word none, not {self.header!r}.")
        self.header_line = int(line) if line else None  # 0 if there is no header


@dataclass
class Overrides:
    """The columns whose kind the user has named. An entry may list several, with commas between."""

    drop: Annotated[list[str], option("COLUMNS", "Leave these out. Repeat it, or use commas.")] = _NONE
    numeric: Annotated[list[str], option("COLUMNS", "Treat these as numbers.")] = _NONE
    categorical: Annotated[list[str], option("COLUMNS", "Treat these as categories.")] = _NONE
    text: Annotated[list[str], option("COLUMNS", "Treat these as free text.")] = _NONE


@dataclass
class TrainOptions:
    """Which model is fitted, how it is fitted and tested, and how it decides."""

    model: Annotated[str | None, option("NAME", _MODELS)] = None
    test: Annotated[Path | None, option("FILE", "Train on every row, and evaluate on this file.")] = None
    positive: Annotated[str | None, option("LABEL", "The class that costs most to miss.")] = None
    threshold: Annotated[float | None, option("P", "Predict --positive from this probability up.")] = None
    C: Annotated[
        float | None, option("C", "For logistic: a smaller C is a stronger penalty; inf is none.", "--C")
    ] = None
    class_weight: Annotated[str | None, option("balanced", "Make each class count equally.")] = None
    refit: Annotated[bool, typer.Option("--refit", help="After evaluating, train again on all rows.")] = False
    seed: Seed = 0

    def __post_init__(self) -> None:
        if self.C is not None and not self.C > 0:
            raise ValueError(f"--C must be above 0, or inf for no penalty, got {self.C:g}.")
        if self.class_weight not in (None, "balanced"):
            raise ValueError(f"--class-weight must be balanced, got {self.class_weight!r}.")
        if self.threshold is not None and not 0 <= self.threshold <= 1:
            raise ValueError(f"--threshold is a probability from 0 to 1, not {self.threshold}.")
        if self.threshold is not None and self.positive is None:
            raise ValueError("--threshold needs --positive, to say which class it is for.")
        self.refit = self.refit and not self.test  # which trains on all rows in any case


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Show each field of the command's dataclasses as an option, and hand it those objects."""
    groups: dict[str, Any] = {}
    shown: list[inspect.Parameter] = []
    for name, each in inspect.signature(command).parameters.items():
        if is_dataclass(each.annotation):
            groups[name] = each.annotation
        shown += inspect.signature(each.annotation).parameters.values() if name in groups else [each]

    @wraps(command)
    def run(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(*map(given.pop, inspect.signature(group).parameters))
        command(**given)

    shown = [each.replace(kind=each.KEYWORD_ONLY) for each in shown]
    run.__signature__ = inspect.Signature(shown)  # type: ignore[attr-defined]  # what Typer reads
    return run
