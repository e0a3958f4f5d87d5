"""The arguments and options that several commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer


def option(metavar: str, purpose: str) -> Any:
    return typer.Option(metavar=metavar, help=purpose)


File = Annotated[Path, typer.Argument(metavar="FILE", help="A CSV or TSV file, or a workbook.")]
Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A file that train saved.")]
Target = Annotated[
    str, typer.Option(metavar="COLUMN", help="The column to predict: a name, or a number from 1.")
]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, metavar="N", help="Decides how the rows are split.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object instead of tables.")]


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Show each field of the command's keyword-only dataclasses as an option, and hand it those objects."""
    parameters = inspect.signature(command).parameters.values()
    groups = {each.name: each.annotation for each in parameters if each.kind is each.KEYWORD_ONLY}
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @wraps(command)
    def run(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(*map(given.pop, members[name]))
        command(**given)

    shown = [each for each in parameters if each.name not in groups]
    shown += [each for options in members.values() for each in options.values()]
    run.__signature__ = inspect.Signature(shown)  # type: ignore[attr-defined]  # what Typer reads
    return run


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
