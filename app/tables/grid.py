"""A file's rows of cells, before anything is known of where its table starts and ends."""

from typing import NamedTuple

import numpy as np
import pandas as pd

MAX_CELLS = 10**8  # in a sheet, or to fill out a text file's shorter rows


class Grid(NamedTuple):
    cells: pd.DataFrame  # as wide as the longest row. An empty cell is missing
    lengths: np.ndarray  # how many cells each row was written with
    notes: list[str]
    sep: str = ""  # a workbook has none
    guessed_encoding: str | None = None
