"""From text and from a spreadsheet's cells to the matrices that models learn from."""
