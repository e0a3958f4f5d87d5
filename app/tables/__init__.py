"""Tables as people save them: from a file to its grid of cells, and from that to the table in it."""

from .reader import Table, read_table

__all__ = ["Table", "read_table"]
