"""The arguments and options that several commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from .options import Overrides, ReadOptions


def option(metavar: str, purpose: str) -> Any:
    return typer.Option(metavar=metavar, help=purpose)


File = Annotated[Path, typer.Argument(metavar="FILE", help="A CSV or TSV file, or a workbook.")]
Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A file that train saved.")]
Target = Annotated[
    str, typer.Option(metavar="COLUMN", help="The column to predict: a name, or a number from 1.")
]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, metavar="N", help="Decides how the rows are split.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object instead of tables.")]

_CHARACTERS = {
    "tab": "\t",
    "\\t": "\t",
    "comma": ",",
    "semicolon": ";",
    "space": " ",
    "point": ".",
    "dot": ".",
}
_LINES = {"none": "0", "no": "0", "yes": "1"}


def read_options(
    sep: Annotated[str | None, option("CHARACTER", "What separates the cells, such as ';' or tab.")] = None,
    decimal: Annotated[str | None, option("MARK", "What starts a fraction: '.' or ','.")] = None,
    header: Annotated[str | None, option("LINE", "The line with the column names, from 1, or none.")] = None,
    encoding: Annotated[str | None, option("NAME", "Such as utf-8, cp1252 or cp1258.")] = None,
    sheet: Annotated[str | None, option("NAME", "The sheet of a workbook.")] = None,
    missing: Annotated[
        list[str] | None, option("CELL", "Count this as blank, such as -999. Repeat it.")
    ] = None,
) -> ReadOptions:
    sep, decimal = (mark and _CHARACTERS.get(mark.lower(), mark) for mark in (sep, decimal))
    line = header and _LINES.get(header.lower(), header)
    if line and not line.isdecimal():
        raise ValueError(f"--header takes a line number or the word none, not {header!r}.")
    return ReadOptions(sep, decimal, int(line) if line else None, encoding, sheet, missing or ())


def column_overrides(
    drop: Annotated[list[str] | None, option("COLUMNS", "Leave these out. Repeat it, or use commas.")] = None,
    numeric: Annotated[list[str] | None, option("COLUMNS", "Treat these as numbers.")] = None,
    categorical: Annotated[list[str] | None, option("COLUMNS", "Treat these as categories.")] = None,
    text: Annotated[list[str] | None, option("COLUMNS", "Treat these as free text.")] = None,
) -> Overrides:
    return Overrides(drop or (), numeric or (), categorical or (), text or ())


def grouped(**groups: Callable[..., object]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command the options of each of these functions, and hand it what they return, by name."""
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def run(**given: Any) -> None:
            for name, group in groups.items():
                given[name] = group(*map(given.pop, members[name]))
            command(**given)

        own = [each for each in inspect.signature(command).parameters.values() if each.name not in groups]
        shown = own + [each for options in members.values() for each in options.values()]
        run.__signature__ = inspect.Signature(shown)  # type: ignore[attr-defined]  # what Typer reads
        return run

    return decorate


def check_outputs(outputs: list[Path | None], inputs: list[Path | None]) -> None:
    """Refuse, before any work is done, to write over another file of the same command or into no folder."""
    taken = [path.resolve() for path in inputs if path]
    for path in filter(None, outputs):
        is_link = path.exists() and any(other.exists() and path.samefile(other) for other in taken)
        if is_link or path.resolve() in taken:
            raise ValueError(f"This command already uses {path}. Give the output another name.")
        if path.is_dir():
            raise ValueError(f"Can't write {path}: it is a folder.")
        if not path.resolve().parent.is_dir():
            raise ValueError(f"Can't write {path}: no such folder.")
        taken.append(path.resolve())
