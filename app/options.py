"""What a user can say about a file and its columns, where the guesses won't do. Each field is an option."""

from dataclasses import dataclass
from typing import Annotated, Any

from .arguments import option

_NONE: Any = ()  # the default of an option that may be repeated
_CHARACTERS = {
    "tab": "\t",
    "\\t": "\t",
    "comma": ",",
    "semicolon": ";",
    "space": " ",
    "point": ".",
    "dot": ".",
}
_LINES = {"none": "0", "no": "0", "yes": "1"}


@dataclass
class ReadOptions:
    """None means: work it out."""

    sep: Annotated[str | None, option("CHARACTER", "What separates the cells, such as ';' or tab.")] = None
    decimal: Annotated[str | None, option("MARK", "What starts a fraction: '.' or ','.")] = None
    header: Annotated[str | None, option("LINE", "The line with the column names, from 1, or none.")] = None
    encoding: Annotated[str | None, option("NAME", "Such as utf-8, cp1252 or cp1258.")] = None
    sheet: Annotated[str | None, option("NAME", "The sheet of a workbook.")] = None
    missing: Annotated[list[str], option("CELL", "Count this as blank, such as -999. Repeat it.")] = _NONE

    def __post_init__(self) -> None:
        self.sep = self.sep and _CHARACTERS.get(self.sep.lower(), self.sep)
        if self.sep is not None and (len(self.sep.encode()) != 1 or self.sep in '"\r\n'):
            raise ValueError(f"--sep takes one character, such as ';', or the word tab, not {self.sep!r}.")
        self.decimal = self.decimal and _CHARACTERS.get(self.decimal.lower(), self.decimal)
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"--decimal takes '.' or ',', not {self.decimal!r}.")
        line = "" if self.header is None else _LINES.get(str(self.header).lower(), str(self.header))
        if line and not line.isdecimal():
            raise ValueError(f"--header takes a line number or the word none, not {self.header!r}.")
        self.header_line = int(line) if line else None  # 0 if there is no header


@dataclass
class Overrides:
    """The columns whose kind the user has named. An entry may list several, with commas between."""

    drop: Annotated[list[str], option("COLUMNS", "Leave these out. Repeat it, or use commas.")] = _NONE
    numeric: Annotated[list[str], option("COLUMNS", "Treat these as numbers.")] = _NONE
    categorical: Annotated[list[str], option("COLUMNS", "Treat these as categories.")] = _NONE
    text: Annotated[list[str], option("COLUMNS", "Treat these as free text.")] = _NONE
