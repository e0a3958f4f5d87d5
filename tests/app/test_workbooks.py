import io
import zipfile

import pytest
from openpyxl import Workbook
from openpyxl.styles import Font

from tinygraph.app.dataset import load_dataset
from tinygraph.app.options import Overrides
from tinygraph.app.tables.reader import read_table

ROWS = [["x", "y", "label"], *([n / 8, n % 5, "ab"[n % 2]] for n in range(20))]


def sheet_of(rows):
    sheet = Workbook().active
    for row in rows:
        sheet.append(row)
    return sheet


@pytest.fixture
def saved(tmp_path):
    def save(sheet, old=b"", new=b""):
        """The workbook's file, with a change to its XML that openpyxl can't make."""
        sheet.parent.save(content := io.BytesIO())
        with zipfile.ZipFile(content) as source, zipfile.ZipFile(tmp_path / "t.xlsx", "w") as copy:
            for name in source.namelist():
                copy.writestr(name, source.read(name).replace(old, new))
        return tmp_path / "t.xlsx"

    return save


def test_a_far_formatted_cell_changes_nothing_and_a_far_value_is_refused(saved):
    sheet = sheet_of(ROWS + ROWS[1:] * 350)
    plain = read_table(saved(sheet)).cells
    sheet["XFD1"].font = Font(bold=True)
    assert read_table(saved(sheet)).cells.equals(plain)
    sheet["XFD1"] = "stray"
    with pytest.raises(ValueError, match="column 16,384, and the limit"):
        read_table(saved(sheet))


def test_an_escaped_carriage_return_is_a_line_break(saved):
    sheet = sheet_of([*ROWS, [1, 1, "aBREAK"]])
    assert set(load_dataset(saved(sheet, b"BREAK", b"_x000D_"), "label").labels) == {"a", "b"}


@pytest.mark.parametrize(
    ("value", "is_saved"), [(b"<v />", False), (b"<v>0</v>", False), (b"<v>4</v>", True)]
)
def test_a_formula_needs_its_saved_value(value, is_saved, saved):
    path = saved(sheet_of([*ROWS, [1, "=2+2", "a"]]), b"</f><v />", b"</f>" + value)
    assert list(load_dataset(path, "label", overrides=Overrides(drop=["y"])).encoder.kinds) == ["x"]
    if is_saved:
        assert load_dataset(path, "label").cells["y"].iloc[-1] == 4
    else:
        with pytest.raises(ValueError, match="'y', the cell on line 22 is a formula"):
            load_dataset(path, "label")


def test_a_merged_cell_holds_its_value_for_each_of_its_rows(tmp_path):
    book = Workbook()
    for row in [["Report"], ["group", "Marks", None, "label"], [None, "maths", "art"]]:
        book.active.append(row)
    for i in range(6):
        book.active.append(["AB"[i // 3], i, 9 - i, "xy"[i % 2]])
    for area in ["A1:D1", "A2:A3", "B2:C2", "D2:D3", "A4:A6", "A7:A9"]:
        book.active.merge_cells(area)
    book.save(tmp_path / "marks.xlsx")
    cells = read_table(tmp_path / "marks.xlsx", target="label").cells
    assert cells.columns.tolist() == ["group", "maths", "art", "label"]
    assert "".join(cells["group"]) == "AAABBB"
