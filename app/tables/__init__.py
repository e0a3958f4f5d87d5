"""Tables as people save them: file -> text (source) -> cells (delimiters, header) -> numbers -> Table."""

from .numbers import NumberColumn
from .reader import Table, read_table

__all__ = ["NumberColumn", "Table", "read_table"]
