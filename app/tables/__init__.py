"""Tables as people save them.

`reader` takes a file through the others: source (its text), delimiters (its cells), header and names (where
the table starts, and what its columns are called), trimming (where it ends) and numbers.
"""

from .numbers import NumberColumn
from .reader import Table, read_table

__all__ = ["NumberColumn", "Table", "read_table"]
