import csv
import io
import re
import unicodedata

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from tinygraph.app.dataset import load_dataset
from tinygraph.app.options import ReadOptions
from tinygraph.app.tables.reader import read_table
from tinygraph.models.categories import tidy

HEADER = ["size", "price", "city", "label"]
ROWS = [
    [f"{i % 7}.5", f"{1200 + 37 * i}.25", ["Köln", "São Paulo"][i % 2], "ab"[i % 3 > 0]] for i in range(40)
]


def written(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n", **dialect).writerows(rows)
    return text.getvalue()


def respelt(change, **dialect):
    return written([HEADER, *([change(row[0]), change(row[1]), *row[2:]] for row in ROWS)], **dialect)


def workbook(**sheets):
    book, content = Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


CLEAN, BODY = written([HEADER, *ROWS]), written(ROWS)
TYPED = [HEADER, *([float(row[0]), float(row[1]), *row[2:]] for row in ROWS)]
SWAP = str.maketrans(".,", ",.")
SAME = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": respelt(lambda cell: cell.replace(".", ",")),
    "thousands commas": respelt(lambda cell: f"{float(cell):,}"),
    "thousands points": respelt(lambda cell: f"{float(cell):,}".translate(SWAP), delimiter=";"),
    "thousands spaces": respelt(lambda cell: f"{float(cell):_}".replace("_", "\u00a0")),
    "units": respelt(lambda cell: cell + " kg"),
    "full width": respelt(lambda cell: "".join(chr(ord(letter) + 0xFEE0) for letter in cell)),
    "aligned with spaces": written([HEADER, *ROWS], delimiter=" ")
    .replace("5 ", "5   ")
    .replace("\n", " \n  "),
    "currency": respelt(lambda cell: "$" + cell),
    "utf-8 with a BOM": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "cp1252": CLEAN.encode("cp1252"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "title": "Sales, by city\n\n" + CLEAN,
    "padded title": "Sales,,,\nlabel,,,\n,,,\n" + CLEAN,
    "remarks": "# Exported: 2020-01-01\nRows:,40\n" + CLEAN,
    "group names": "Item,Item,Sale,Sale\n" + CLEAN,
    "units row": CLEAN.replace("\n", "\ncm,EUR,,\n", 1),
    "dashes": CLEAN.replace("\n", "\n-,-,,---\n", 1),
    "empty rows": CLEAN.replace("a\n", "a\n\n,,,\n  \n"),
    "totals": CLEAN + "Total,76870,,\n",
    "footer": CLEAN + "\nSource: the shop\n",
    "totals and signatures": CLEAN + "Total,76870,,27\n,,,\n,Checked by,,The manager\n",
    "header in two tiers": "In stock,,city,label\nsize,price,,\n" + BODY,
    "survey questions": CLEAN.replace("\n", "\nHow big?,How much?,Where?,Sold?\n", 1),
    "qualtrics": CLEAN.replace("\n", "\nSize,Price,Town,Sold\n" + written([['{"ImportId":"Q"}'] * 4]), 1),
    "column numbers": CLEAN.replace("\n", "\n(1),(2),(3),(4)\n", 1),
    "code fence": f"```csv\n{CLEAN}```\n",
    "header twice": written([HEADER, *ROWS[:9], HEADER, *ROWS[9:]]),
    "padded cells": CLEAN.replace(",", " ,  "),
    "all quoted": written([HEADER, *ROWS], quoting=csv.QUOTE_ALL).replace(",", ", "),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "trailing separator in the header": CLEAN.replace("\n", ",\n", 1),
    "trailing separator in the rows": CLEAN.replace("b\n", "b,\n"),
    "offset": "\n" + "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "line break in quotes": CLEAN.replace("São Paulo", '"São\nPaulo"'),
    "label spellings": CLEAN.replace("a\n", " A \n", 2).replace("b\n", "b.\n", 1),
    "xlsx": workbook(data=TYPED),
    "xlsx with notes first": workbook(notes=[["label", "what was sold"]], data=[["Sales"], [], *TYPED]),
    "xlsx with numbers as text": workbook(data=[HEADER, *ROWS]),
}


@pytest.fixture
def file(tmp_path):
    def write(content):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


def assert_clean(data):
    numbers, cities = data.cells.iloc[:, :2], data.cells.iloc[:, 2]
    assert list(data.encoder.kinds.values()) == ["number", "number", "category"]
    assert numbers.to_numpy().tolist() == [row[:2] for row in TYPED[1:]]
    assert cities.map(tidy).tolist() == [row[2] for row in ROWS]
    assert data.labels.tolist() == [row[3] for row in ROWS]


@pytest.mark.parametrize("target", ["LABEL", "4"])
@pytest.mark.parametrize("form", SAME)
def test_it_reads_like_the_clean_file(form, target, file):
    data = load_dataset(file(SAME[form]), target)
    assert data.encoder.file_columns == HEADER
    assert_clean(data)


@pytest.mark.parametrize("text", [BODY, "Sales\n\n" + BODY, BODY.replace(",", ";").replace(".", ",")])
def test_no_header(text, file):
    assert_clean(load_dataset(file(text), "4"))


@pytest.mark.parametrize("form", ["title", "units row", "empty rows", "totals", "footer", "header twice"])
def test_no_line_is_skipped_in_silence(form, file):
    assert "skipped" in " ".join(read_table(file(SAME[form])).notes).lower()
    assert read_table(file(CLEAN)).notes == []


def test_a_sparse_first_row_is_still_data(file):
    assert len(read_table(file("1.5,,,a\n" + BODY)).cells) == 41


def test_names_that_are_numbers(file):
    rows = "".join(f"{i % 5},{i % 3},{i % 2}\n" for i in range(30, 60))
    assert read_table(file("0,1,2\n" + rows)).has_header
    assert not read_table(file(rows)).has_header


def test_a_first_line_that_could_be_either_asks(file):
    path = file("7,11,Hue,c\n" + BODY)
    with pytest.raises(ValueError, match="--header 1 or --header none"):
        read_table(path)
    assert len(read_table(path, ReadOptions(header=0)).cells) == 41
    assert read_table(path, ReadOptions(header=1)).cells.columns.tolist() == ["7", "11", "Hue", "c"]


def test_the_vietnamese_code_page(file):
    line = "giảng viên dạy rất nhiệt tình,tích cực\n"
    stored = "gia\u0309ng viên da\u0323y râ\u0301t nhiê\u0323t ti\u0300nh,ti\u0301ch cư\u0323c\n"
    table = read_table(file(("text,label\n" + stored * 5).encode("cp1258")))
    assert ",".join(table.cells.iloc[0]) + "\n" == line


def test_odd_symbols_in_utf_8(file):
    assert read_table(file("a,b\n1,\x1b[31m£5 ×÷\x1b[0m\n")).cells["b"].iloc[0] == "\x1b[31m£5 ×÷\x1b[0m"


@pytest.mark.parametrize("cell", ["1.234", "1,234"])
def test_an_ambiguous_number_asks(cell, file):
    path = file("x;label\n" + f"{cell};a\n7;b\n" * 3)
    with pytest.raises(ValueError, match=rf"'x', '{cell}' on line 2.*--decimal"):
        load_dataset(path, "label")
    values = [load_dataset(path, "label", ReadOptions(decimal=mark)).cells["x"].max() for mark in ".,"]
    assert values == ([7, 1234] if "." in cell else [1234, 7])


@pytest.mark.parametrize(
    ("content", "first"),
    [
        ("x,label\n1.234,a\n2.345,b\n", 1.234),
        ("x;y;label\n1.234;0,5;a\n2.345;2;b\n", 1234),
        ("x;label\n" + "1.234;a\n2.345;b\n" * 1000 + "0.5;a\n", 1.234),
        ("x,y,label\n250.000,0.5,a\n1.250.000,1.5,b\n7,2.5,b\n", 250_000),
        ("x,label\n(1.5),a\n2,b\n", -1.5),
        (workbook(data=[["x", "y", "label"], [1.234, "0,5", "a"], [2.345, "1,5", "b"]]), 1.234),
        (workbook(data=[["x", "label"], ["3,750", "a"], ["4,100", "b"]]), 3750),
    ],
    ids=["commas", "another column", "a late row", "its own column", "brackets", "xlsx", "text in xlsx"],
)
def test_other_cells_settle_a_number(content, first, file):
    assert load_dataset(file(content), "label").cells["x"].iloc[0] == first


@pytest.mark.parametrize("blank", ["", "NA", "n/a", "#N/A", "NaN", "null", "?", "-", "None"])
def test_spellings_of_a_missing_number(blank, file):
    data = load_dataset(file(CLEAN.replace("0.5,", f"{blank},", 1)), "label")
    assert np.isnan(data.cells["size"].iloc[0])
    assert data.notes == []


@pytest.mark.parametrize("word", ["oops", "inf", "#DIV/0!"])
def test_a_stray_word_is_a_reported_blank(word, file):
    data = load_dataset(file(CLEAN.replace("0.5,", f"{word},", 1)), "label")
    assert data.encoder.kinds["size"] == "number"
    assert data.cells["size"].isna().tolist() == [True] + [False] * 39
    assert f"'{word}' on line 2" in data.notes[0]


@pytest.mark.parametrize("cell", ["about 3", "5k", "1.2.3", "3-4", "1/2", "½", "10²", "7 lb", "2.5-"])
def test_a_cell_with_a_digit_is_never_a_blank(cell, file):
    path = file(CLEAN.replace("0.5,", f"{cell},", 1))
    with pytest.raises(ValueError, match=f"'size', '{cell}' on line 2.*--missing '{cell}'"):
        load_dataset(path, "label")
    assert load_dataset(path, "label", ReadOptions(missing=[cell])).cells["size"].count() == 39


@pytest.mark.parametrize(
    ("cells", "culprit"),
    [
        (["12%", "15%", "20%", "30"], "30"),
        (["12k", "15k", "20k", "30000"], "30000"),
        (["1.2 Cr", "1.5 Cr", "2.5 Cr", "900000"], "900000"),
        (["$12", "$15", "$20", "€30"], "€30"),
        (["8 GB", "16 GB", "4 GB", "8 Gb"], "8 Gb"),
        (["1.5 m", "1.7 m", "1.6 m", "1.8 M"], "1.8 M"),
        ([f"{100 + n},000" for n in range(30)] + ["13,00"], "13,00"),
        (["1.5", "1.250.000", "2.5", "1.234"], "1.250.000"),
        (["1.025", "1,02", "1.031", "1,04"], "1,02"),
        (["1.025", "1.031", "1,028", "1.02"], "1,028"),
        (["500", "1.200", "35.000", "850"], "1.200"),
    ],
)
def test_a_column_that_mixes_two_meanings_is_refused(cells, culprit, file):
    content = written([["x", "label"], *([cell, "ab"[at % 2]] for at, cell in enumerate(cells))])
    with pytest.raises(ValueError, match=re.escape(f"'{culprit}' on line")):
        load_dataset(file(content), "label")


def test_thousands_far_below_whole_numbers_keep_their_spelling(file):
    path = file("x;label\n" + "500;a\n730;b\n" * 600 + "120.000;a\n")
    assert read_table(path).cells["x"].iloc[-1] == "120.000"


def test_a_code_for_no_value_is_named_and_can_be_made_blank(file):
    path = file(CLEAN.replace("1200.25", "-99999"))
    assert "'-99999' on line 2" in load_dataset(path, "label").notes[0]
    data = load_dataset(path, "label", ReadOptions(missing=["-99999"]))
    assert data.cells["price"].count() == 39 and data.notes == []


def test_a_broken_quote_among_real_ones_is_named(file):
    with pytest.raises(ValueError, match="quotes on line 3"):
        read_table(file('text,label\n"a, b",x\n"6" tall",y\n"c, d",x\n'))


def test_literal_quotes_in_a_tsv_merge_no_rows(file):
    messages = ['"Call me', "plain", 'he is 6"', '"Hi" she said', '"never closed', "last"]
    table = read_table(file("label\ttext\n" + "".join(f"ham\t{message}\n" for message in messages)))
    assert table.cells["text"].tolist() == messages


def test_real_quotes_in_a_tsv(file):
    rows = [["a", "b", "c"], ["x", 'two\nlines, "quoted"', "y"], ["x", "a\ttab", "y"]]
    table = read_table(file(written(rows, delimiter="\t")))
    assert table.cells["b"].tolist() == ['two\nlines, "quoted"', "a\ttab"]


cell = st.text('ab ,;\t"\n', max_size=6)


@given(st.lists(st.tuples(cell, cell), min_size=1, max_size=5), st.sampled_from(",;"), st.booleans())
def test_whatever_a_csv_writer_writes_comes_back(tmp_path_factory, pairs, sep, quote_all):
    rows = [["first", "id", "last"], *([f"{a}x", number, f"{b}x"] for number, (a, b) in enumerate(pairs))]
    path = tmp_path_factory.getbasetemp() / "written.csv"
    path.write_text(written(rows, delimiter=sep, quoting=csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL))
    cells = read_table(path, target="id").cells.to_numpy().tolist()
    assert [[cell.split() for cell in row] for row in cells] == [
        [str(c).split() for c in row] for row in rows[1:]
    ]


def test_an_unclosed_quote_in_a_csv_swallows_nothing(file):
    assert len(read_table(file(CLEAN.replace("Köln", '"Köln', 3))).cells) == 40


@pytest.mark.parametrize(("repeats", "extra"), [(1, ",x"), (30, ",x"), (30, ",x,y,z")])
def test_a_long_line_is_named(repeats, extra, file):
    with pytest.raises(ValueError, match=f"Line {40 * repeats + 2} has more cells"):
        read_table(file(CLEAN + BODY * (repeats - 1) + f"1,2,Köln,a{extra}\n" + BODY))


def test_row_names_without_a_heading_are_named_as_the_cause(file):
    rows = [HEADER, *([number, *row] for number, row in enumerate(ROWS, 1))]
    with pytest.raises(ValueError, match=r"one cell more than the header.*row's name"):
        read_table(file(written(rows, delimiter=" ", quoting=csv.QUOTE_ALL)))


@pytest.mark.parametrize("names_the_label", [True, False])
def test_free_text_that_names_the_label_is_a_leak(names_the_label, file):
    words = {"approved": "good", "not approved": "bad"}
    rows = [["age", "remark", "label"]]
    for number, label in enumerate([*words] * 30):
        word = label.upper() if names_the_label else words[label]
        rows.append([20 + number // 2, f"the case was {word} by the office after {number} days", label])
    notes = " ".join(load_dataset(file(written(rows)), "label").notes)
    assert ("'remark' alone gives 'label' away" in notes) == names_the_label


def test_skipped_rows_are_counted_from_their_first_line(file):
    notes = load_dataset(file(CLEAN + ",,,\n1.5,1300,Köln,\n,,,\n" + BODY), "label").notes
    assert notes[:2] == [
        "Empty rows skipped: 2, from line 42.",
        "Rows left out because their label is blank: 1, from line 43.",
    ]


def test_a_short_line_is_reported(file):
    assert "too few cells: 1, from line 42" in read_table(file(CLEAN + "1,Köln,a\n" + BODY)).notes[0]


def test_repeated_and_blank_names(file):
    table = read_table(file(",x,x,label\n0,1,2,a\n1,5,3,b\n"))
    assert table.cells.columns.tolist() == ["column 1", "x", "x (3)", "label"]


def test_one_column_of_sentences_is_not_split(file):
    table = read_table(file('text\nhi, you\nok, fine\n""\nyes, no\n'), layouts=[["text", "label"], ["text"]])
    assert table.cells["text"].fillna("").tolist() == ["hi, you", "ok, fine", "", "yes, no"]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "empty"),
        ("a,b\n", {}, "no rows"),
        (CLEAN.replace(",", ":"), {}, "--sep"),
        (b"\xd0\xcf\x11\xe0 and so on", {}, ".xls"),
        (b"PK\x03\x04 and so on", {}, "damaged"),
        (bytes(range(256)) * 9 + b"\0", {}, "not text"),
        (CLEAN, {"encoding": "ascii"}, "--encoding ascii"),
        (CLEAN, {"encoding": "klingon"}, "unknown encoding"),
        (CLEAN, {"header": 99}, "--header 99"),
        (workbook(data=TYPED), {"sheet": "other"}, "--sheet one of data"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_an_unreadable_file_says_why(content, options, message, file):
    with pytest.raises(ValueError, match=rf"^table\.csv: .*{re.escape(message)}"):
        read_table(file(content), ReadOptions(**options))


def test_a_file_past_the_limit_is_refused(file, monkeypatch):
    monkeypatch.setattr("tinygraph.app.tables.reader.MAX_BYTES", 100)
    with pytest.raises(ValueError, match="the limit is"):
        read_table(file(CLEAN))


def test_a_very_long_cell(file):
    assert len(read_table(file(f"text,label\n{'word ' * 100_000},a\nshort,b\n")).cells) == 2


def test_a_wide_table(file):
    wide = (
        pd.DataFrame(np.random.default_rng(0).random((4, 1000))).add_prefix("gene").assign(label=list("abab"))
    )
    assert read_table(file(wide.to_csv(index=False))).cells.shape == (4, 1001)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["$(1.50)", "$2.50", "($3.50)"], [-1.5, 2.5, -3.5]),
        (["250.000 ₫", "90.000 ₫", "500 ₫"], [250_000, 90_000, 500]),
        (["VND 250,000", "VND 5,000", "VND 500"], [250_000, 5000, 500]),
        (["$ -", "$2.50", "–$3"], [0, 2.5, -3]),
        (["A$1,200.50", "A$7", "A$ 30"], [1200.5, 7, 30]),
        (["₱250.5", "₱90", "500"], [250.5, 90, 500]),
        (["2 KG", "3 kg", "4"], [2, 3, 4]),
        (["12%", "15%", "20%", "0.5"], [0.12, 0.15, 0.2, 0.5]),
        (["12k", "15K", "20k", "0"], [12, 15, 20, 0]),
        (["85 m²", "60m²", "7,5 m²"], [85, 60, 7.5]),
    ],
)
def test_money_and_units(cells, values, file):
    content = written([["x", "label"], *([cell, "ab"[at % 2]] for at, cell in enumerate(cells))])
    np.testing.assert_array_equal(load_dataset(file(content), "label").cells["x"], values)


@pytest.mark.parametrize("city", ["Málaga", "España", "crème", "não", "Tromsø", "5 €", "don’t know"])
def test_a_western_file_with_few_accents(city, file):
    assert read_table(file(f"x,city\n1,{city}\n2,Bern\n".encode("cp1252"))).cells["city"].iloc[0] == city


@pytest.mark.parametrize(
    ("stored", "encoding"), [("Forlì", "cp1252"), ("£5", "cp1252"), ("Tô\u0301t", "cp1258"), ("Đà", "cp1258")]
)
def test_a_doubtful_code_page_is_shown_and_can_be_overruled(stored, encoding, file):
    path = file(f"x,city\n1,{stored}\n2,Bern\n".encode(encoding))
    guessed = read_table(path)
    assert repr(guessed.cells["city"].iloc[0]) in unicodedata.normalize("NFC", guessed.notes[0])
    assert encoding in guessed.notes[0]
    told = read_table(path, ReadOptions(encoding=encoding))
    assert (told.cells["city"].iloc[0], told.notes) == (unicodedata.normalize("NFC", stored), [])


def test_a_small_file_whose_first_line_is_half_numbers_asks(file):
    with pytest.raises(ValueError, match="--header 1 or --header none"):
        read_table(file("2020,label\n" + "130,a\n673,b\n" * 4), target="2")


def test_a_last_row_that_only_says_total_is_data(file):
    assert len(read_table(file("brand,label\n" + "Shell,a\nEsso,b\n" * 3 + "Total,a\n")).cells) == 7


def test_a_small_file_keeps_its_columns(file):
    content = "city,note,label\nHà Nội,see you at home,a\nHuế,win cash now,b\n,win cash now,b\n,,a\n"
    assert load_dataset(file(content), "label").left_out == {}


def test_empty_lines_and_padding_inside_quotes_come_back(file):
    cell = 'he said, "no"\n\nand left'
    assert read_table(file(written([["a", "b"], [1, cell], [2, "x"]]))).cells["b"].iloc[0] == cell


def test_a_quote_that_takes_in_the_rest_is_named(file):
    with pytest.raises(ValueError, match="quotes on line 42"):
        read_table(file(CLEAN + '5" disk,"open\n' + BODY))


@pytest.mark.parametrize(
    ("limit", "line", "message"),
    [("MAX_CELLS", "," * 30, "Line 42 has 31 cells"), ("MAX_ROW_BYTES", "x" * 3000, "longer than the limit")],
)
def test_a_line_past_a_limit_is_refused(limit, line, message, file, monkeypatch):
    monkeypatch.setattr(f"tinygraph.app.tables.delimited.{limit}", 1000)
    with pytest.raises(ValueError, match=message):
        read_table(file(f"{CLEAN}{line}\n"))


def test_a_survey_with_choices_under_a_question(file):
    top = "id,Age?,Pets?,,Happy?\n,Open-Ended Response,Cat,Dog,Response\n"
    rows = "".join(f"{n},{20 + n},{'Cat' * (n % 2)},{'Dog' * (n % 3 > 0)},Yes\n" for n in range(30))
    cells = read_table(file(top + rows)).cells
    assert (cells.columns.tolist(), len(cells)) == (["id", "Age?", "Cat", "Dog", "Happy?"], 30)


def test_response_may_be_a_value(file):
    rows = "drug,early,late\n" + "A,Response,Response\nB,Relapse,Response\n" * 5
    assert len(read_table(file(rows), target="late").cells) == 10
