"""A file's content as delimited text, whether it is text in some encoding or a workbook."""

import csv
import io
import math
import re
import unicodedata
import warnings
import zipfile
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from ..options import ReadOptions

MAX_BYTES = 2 * 10**9
UNICODE = ["utf_8", "utf_16", "utf_16_le", "utf_16_be"]


def read_text(path: Path, options: ReadOptions, notes: list[str]) -> tuple[str, str | None]:
    """The text, with every line ending in a line feed, and its separator where that is known."""
    _check_size(path.stat().st_size)
    content = path.read_bytes()
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise ValueError("It is an old .xls workbook or has a password. Save it as plain .xlsx or as CSV.")
    sep = options.sep
    if content.startswith(b"PK\x03\x04"):
        text, sep = _sheet_as_text(content, options.sheet, notes), ","
    else:
        text = _decode(content, options, notes)
    text = unicodedata.normalize("NFC", text.removeprefix("\ufeff").replace("\0", ""))
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return text if text.endswith("\n") else text + "\n", sep


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(f"It holds {size / 1e9:.1f} GB, and the limit is {MAX_BYTES / 1e9:.0f} GB.")


def _decode(content: bytes, options: ReadOptions, notes: list[str]) -> str:
    if encoding := options.encoding:
        try:
            return content.decode(encoding)
        except (LookupError, UnicodeError) as error:
            raise ValueError(f"--encoding {encoding} doesn't fit it: {error}.") from None
    matches = from_bytes(
        content,
        cp_isolation=[*UNICODE, *options.code_pages],
        threshold=math.inf,  # a table of numbers and symbols is no language, and still text
        language_threshold=math.inf,  # and its few words are too few to compare letter frequencies
        preemptive_behaviour=False,
    )
    # Valid UTF-8 never comes about by luck.
    match = min(matches, key=lambda match: match.encoding != "utf_8", default=None)
    if match is None:
        raise ValueError("It is not text in UTF-8, UTF-16, cp1252 or cp1258. If it is text, give --encoding.")
    if match.encoding.startswith("cp"):  # a few accents can't tell the two code pages apart
        notes.append(
            f"Read the text as {match.encoding}. If accents look wrong, give --encoding cp1252 or cp1258."
        )
    return str(match)


def _sheet_as_text(content: bytes, wanted: str | None, notes: list[str]) -> str:
    """The named sheet, or else the visible one with the most cells."""
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and other parts that aren't read
            sheets = _read_sheets(content, wanted)
    except ValueError:
        raise
    except Exception as error:  # openpyxl reports damage through whatever its XML and zip readers raise
        raise ValueError(f"It is damaged or is not an .xlsx workbook ({error}).") from None
    name = max(sheets, key=lambda name: sum(cell != "" for row in sheets[name] for cell in row))
    if len(sheets) > 1:
        notes.append(
            f"Read the largest sheet, {name!r}, of {', '.join(map(repr, sheets))}; --sheet picks one."
        )
    width = max(map(len, sheets[name][:1000]), default=0)
    text = io.StringIO()
    csv.writer(text).writerows(row + [""] * (width - len(row)) for row in sheets[name])
    return text.getvalue()


def _read_sheets(content: bytes, wanted: str | None) -> dict[str, list[list[str]]]:
    from openpyxl import load_workbook

    archive = zipfile.ZipFile(io.BytesIO(content))
    _check_size(sum(member.file_size for member in archive.infolist()))
    book = load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    sheets = {}
    for sheet in book.worksheets:
        if sheet.title.casefold() == wanted.casefold() if wanted else sheet.sheet_state == "visible":
            sheet.reset_dimensions()  # some programs record a wrong size, which would cut rows off
            rows = [list(map(_cell_as_text, row)) for row in sheet.iter_rows(values_only=True)]
            while rows and not any(rows[-1]):  # formatted, but never filled
                rows.pop()
            _fill_merged(rows, archive.read(sheet._worksheet_path))
            sheets[sheet.title] = rows
    if not sheets:
        raise ValueError(f"It has no sheet {wanted!r}. Give --sheet one of {', '.join(book.sheetnames)}.")
    return sheets


def _fill_merged(rows: list[list[str]], xml: bytes) -> None:
    """A cell merged down several rows holds its value for each. openpyxl's quick mode doesn't list them."""
    from openpyxl.utils import range_boundaries

    for area in re.findall(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"', xml):
        column, top, last_column, bottom = range_boundaries(area.decode())
        if column == last_column and top <= len(rows) and column <= len(rows[top - 1]):
            for row in rows[top:bottom]:
                row += [""] * (column - len(row))
                row[column - 1] = rows[top - 1][column - 1]


def _cell_as_text(value: Any) -> str:
    text = "" if value is None else str(value)
    # The number 1.234 is written 1.2340, so that nothing can take its point for a thousands mark.
    return text + "0" if isinstance(value, float) and text[-4:-3] == "." and "e" not in text else text
