"""A workbook's sheet as a grid of typed cells."""

import io
import re
import zipfile
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from ..notes import Notes
from .delimited import MAX_CELLS, Grid

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # xlsx, which is a zip archive, and xls
MAX_XML_BYTES = 2 * 10**9
UNSAVED = "(a formula with no saved value)"

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>')
_FORMULA = re.compile(
    rb'<(?:\w+:)?c (?=[^>]*?\br="([A-Z]+)(\d+)")([^>]*)>\s*'
    rb"<(?:\w+:)?f\b[^>]*?(?:/>|>[^<]*</(?:\w+:)?f>)\s*(?:<(?:\w+:)?v>([^<]*))?"
)


def read_sheet(content: bytes, wanted: str | None, notes: Notes) -> Grid:
    """The named sheet, or else the visible one with the most cells. A cell is a number or text."""
    try:
        sources, recalculated = _sheet_xml(content)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        if wanted:
            names = [name for name in book.sheet_names if name.casefold() == wanted.casefold()]
        grids = {name: _grid(book, name, sources.get(name, b""), recalculated) for name in names}
    except (CalamineError, zipfile.BadZipFile, ElementTree.ParseError, KeyError) as error:
        raise ValueError(f"It is damaged, locked or no workbook ({error}). Save as .xlsx or CSV.") from None
    if not grids:
        raise ValueError(f"It has no sheet {wanted!r}. Give --sheet one of {', '.join(book.sheet_names)}.")
    name = max(grids, key=lambda name: np.count_nonzero(grids[name] != ""))
    others = [repr(other) for other in grids if other != name]
    notes.add(f"Read the largest sheet, {name!r}, and skipped", others, "--sheet picks another.")
    cells = pd.DataFrame(np.frompyfunc(_number_or_text, 1, 1)(grids[name]), dtype=object)
    return Grid(cells, np.full(len(cells), cells.shape[1]))


def _number_or_text(cell: Any) -> float | str:
    return float(cell) if type(cell) in (int, float) else str(cell).strip() or np.nan


def _grid(book: CalamineWorkbook, name: str, xml: bytes, recalculated: bool) -> np.ndarray:
    _check_area(name, xml)
    sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    rows = np.array(sheet.to_python(skip_empty_area=False), object, ndmin=2)
    unsaved = _unsaved_formulas(xml, recalculated)
    grid = np.full(np.max([rows.shape, *np.add(unsaved, 1), (1, 1)], axis=0), "", object)
    grid[: len(rows), : rows.shape[1]] = rows
    for place in unsaved:
        grid[place] = UNSAVED
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        if left == right and top < len(grid) and left < grid.shape[1]:  # its value stands for each row
            grid[top : bottom + 1, left] = grid[top, left]
    return grid


def _sheet_xml(content: bytes) -> tuple[dict[str, bytes], bool]:
    """An xlsx file's XML by sheet, for what calamine omits, and whether it asks to be recalculated."""
    if not content.startswith(b"PK"):
        return {}, False
    archive = zipfile.ZipFile(io.BytesIO(content))
    if sum(member.file_size for member in archive.infolist()) > MAX_XML_BYTES:
        raise ValueError(f"It unpacks to more than the limit of {MAX_XML_BYTES / 1e9:.0f} GB.")
    book = archive.read("xl/workbook.xml")
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    paths = {link.get("Id"): "xl/" + link.attrib["Target"].removeprefix("/xl/") for link in links}
    sources = {}
    for sheet in ElementTree.fromstring(book).iterfind(".//{*}sheet"):
        link = next(value for key, value in sheet.attrib.items() if key.endswith("}id"))
        sources[sheet.attrib["name"]] = archive.read(paths[link]) if link in paths else b""
    return sources, b'fullCalcOnLoad="1"' in book


def _unsaved_formulas(xml: bytes, recalculated: bool) -> list[tuple[int, int]]:
    """Programs that write formulas without computing them leave no value, or 0 for every one."""
    formulas = _FORMULA.findall(xml) if re.search(rb"[<:]f[ >]", xml) else []
    all_zero = recalculated and all(value == b"0" for *_, value in formulas)
    return [
        _place(column, row)
        for column, row, attributes, value in formulas
        if all_zero or not (value or b't="str"' in attributes)  # text may well be empty
    ]


def _check_area(name: str, xml: bytes) -> None:
    """The grid is dense, so one stray value in a far corner could take all memory."""
    declared = re.search(rb'dimension ref="\w+:([A-Z]+)(\d+)"', xml)
    if declared and np.prod(_place(*declared.groups())) > MAX_CELLS:
        rows, columns = np.max([(0, 0), *(_place(*cell) for cell in _FILLED_CELL.findall(xml))], axis=0) + 1
        if rows * columns > MAX_CELLS:
            raise ValueError(
                f"The sheet {name!r} has values as far as row {rows:,} and column {columns:,}, and the limit "
                f"is {MAX_CELLS:,} cells. Delete the stray ones, or give --sheet."
            )


def _place(letters: bytes, digits: bytes) -> tuple[int, int]:
    """The row and column of a cell such as AB12, from 0."""
    column = 0
    for letter in letters:
        column = 26 * column + letter - ord("A") + 1
    return int(digits) - 1, column - 1
