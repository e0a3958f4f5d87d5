"""Work on a table's columns side by side."""

from collections.abc import Callable, Sequence

from tinygraph.fast.parallel import Part, Result, map_blocks

LONG_COLUMN = 5000  # rows: threads only help on long columns


def map_columns(work: Callable[[Part], Result], columns: Sequence[Part], rows: int) -> list[Result]:
    """The results in order. The error of the first column that fails is raised."""
    return list(map_blocks(work, columns) if rows > LONG_COLUMN else map(work, columns))
