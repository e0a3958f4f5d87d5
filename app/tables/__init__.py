"""Tables as people save them: file -> text (source) -> cells (delimiters, header) -> numbers -> Table."""

from .numbers import NumberColumn
from .options import ReadOptions
from .reader import Table, read_table

__all__ = ["NumberColumn", "ReadOptions", "Table", "read_table"]
