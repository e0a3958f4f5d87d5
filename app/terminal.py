"""Printing through Rich, in such a way that users' text stays text."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.table import Column, Table
from rich.text import Text

from tinygraph.common.text import visible


def plain(value: object, style: str = "") -> Text:
    """A value as text that Rich finds no markup in, with control characters spelt out."""
    return Text(visible(str(value)), style=style)


def say(*parts: object, style: str = "", stderr: bool = False) -> None:
    """Print one line, which is never broken in the middle of a name or a path."""
    line = Text.assemble(*(part if isinstance(part, Text) else plain(part) for part in parts), style=style)
    Console(stderr=stderr).print(line, soft_wrap=True)


def print_heading(title: str) -> None:
    say()
    say(title, style="bold")


def print_notes(notes: Iterable[str], stderr: bool = False) -> None:
    for note in notes:
        say(plain("Note: ", "yellow"), note, stderr=stderr)


def print_table(header: Sequence[object], rows: Iterable[Sequence[object]], left: int = 1) -> None:
    """Print a table. The first `left` columns hold words, and the others numbers."""
    columns = (
        Column(plain(title), justify="left" if at < left else "right", overflow="fold")
        for at, title in enumerate(header)
    )
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, show_header=any(header))
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else plain(cell) for cell in row))
    Console().print(table)


@contextmanager
def progress(first: str, steps: int) -> Iterator[Callable[[str], None]]:
    """Show a bar in the terminal, and yield the function that moves it on to the next step."""
    console = Console(stderr=True)
    console.quiet = not console.is_terminal
    spinner = SpinnerColumn("line")
    doing = TextColumn("{task.description}", markup=False)
    with Progress(spinner, doing, BarColumn(), TimeElapsedColumn(), console=console, transient=True) as bar:
        task = bar.add_task(first, total=steps)
        yield lambda step: bar.update(task, description=step, advance=1, refresh=True)
