"""Tables as people save them: from a file to its grid of cells, and from that to the table in it."""
