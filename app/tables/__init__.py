"""Tables as people save them.

`reader` takes a file through the others: encoding and delimited, or workbook (its grid of cells), header and
names (where the table starts, and what its columns are called) and trimming (where it ends).
"""

from .reader import Table, read_table

__all__ = ["Table", "read_table"]
