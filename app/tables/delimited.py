"""A text file as a grid of cells, each as it was written. Arrow parses it, given its encoding and dialect."""

import io
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import chardet
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from tinygraph.fast.parallel import map_blocks
from tinygraph.models.features.cells import name_key

from ..notes import Notes
from ..options import ReadOptions
from .layout import SAMPLE_ROWS, TOP_ROWS, count_names

SEPARATORS = "\t;,| "  # in a tie the earlier wins: "1,5;2,5" has decimal commas
ONE_COLUMN = "\x1f"  # a separator that never occurs
BARE = "\x1e"  # marks each empty line, which Arrow would not tell from a row of empty cells
MAX_CELLS = 10**8  # in a sheet, or to fill out a text file's shorter rows
MAX_ROW_BYTES = 2**24
SAMPLE_BYTES = 2**20

# Other pages, such as the Central European, Baltic and Hebrew ones, would often be chosen for Western files.
ENCODINGS = [
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1254", "cp1258"),  # Western, Turkish and Vietnamese
    *("cp1251", "cp1253", "cp1256", "cp874"),  # Cyrillic, Greek, Arabic and Thai
    *("gb18030", "big5hkscs", "cp932", "euc_jis_2004", "cp949"),
]
_detect = partial(chardet.detect, include_encodings=ENCODINGS)
MAX_LETTERS = 100  # quoted in a note: any alphabet's, but not all of Chinese

_UNPAIRED = 'The quotes on line {} do not pair up. Write a quote inside a cell as "".'


class Grid(NamedTuple):
    """A file's rows of cells, before anything is known of where its table starts and ends."""

    cells: pd.DataFrame  # as wide as the longest row. An empty cell is missing
    lengths: np.ndarray  # how many cells each row was written with
    sep: str = ""  # a workbook has none
    guessed_encoding: str | None = None


def read_delimited(content: bytes, options: ReadOptions, names: list[str], lone: bool, notes: Notes) -> Grid:
    """The rows of a CSV or TSV file. `names` are the columns expected; with `lone`, there may be just one."""
    data, guessed_encoding = _to_utf_8(content, options.encoding, notes)
    sample = b"".join(io.BytesIO(data).readlines(SAMPLE_BYTES)[:SAMPLE_ROWS])
    sep = options.sep or _find_separator(sample, names, lone)
    width, _ = _commonest_width(sample, sep)
    data = _without_padding(data, sep)
    columns, lengths = _parse_ragged(data, sep, width, _has_quoting(data, sep, width))
    if joined := data.count(b"\n") - len(lengths):
        notes.append(f"Line breaks inside quoted cells: {joined:,}. Each row counts as one line.")
    lengths[np.asarray(pc.equal(columns[0], BARE))] = 0
    empty, missing = pa.array(["", None], pa.large_string())  # Arrow is slow to convert them for each column

    def trim(at: int) -> None:  # in place, to save memory
        column = pc.replace_substring(columns[at], BARE, "") if joined or at == 0 else columns[at]
        column = pc.ascii_trim_whitespace(column)
        columns[at] = pd.arrays.ArrowStringArray(pc.if_else(pc.equal(column, empty), missing, column))

    list(map_blocks(trim, range(len(columns))))
    return Grid(pd.DataFrame(dict(enumerate(columns)), copy=False), lengths, sep, guessed_encoding)


def _to_utf_8(content: bytes, encoding: str | None, notes: Notes) -> tuple[bytes, str | None]:
    """The text, with every line ending in a line feed, and its code page if that is a guess."""
    telling = SAMPLE_BYTES if content.isascii() else len(content)  # the only special letter may come last
    found = encoding or _detect(content, max_bytes=telling)["encoding"]
    try:
        text = content.decode(found or "utf-8")
    except (LookupError, UnicodeError) as error:
        problem = f"--encoding {found} doesn't fit it: {error}." if found else "It is not text or a workbook."
        raise ValueError(problem) from None
    text = unicodedata.normalize("NFC", text.removeprefix("\ufeff"))
    data = (content if found == "ascii" else text.encode()).replace(b"\0", b"")
    if b"\r" in data:
        data = data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    data = data if data.endswith(b"\n") else data + b"\n"
    if encoding or text.isascii() or str(found).lower().startswith("utf"):
        return data, None

    words: list[str] = []  # one for each special letter, since a wrong code page may get all but one right
    for letter in sorted(letter for letter in set(text) if not letter.isascii())[:MAX_LETTERS]:
        if letter not in "".join(words):
            at = text.index(letter)
            words += re.findall(rf"\w*{letter}\w*", text[max(at - 12, 0) : at + 12])[:1]
    advice = "If any looks wrong, give --encoding, such as cp1250, cp1252 or cp1258."
    notes.add(f"Read the text as {found}, as in these words", list(map(repr, words)), advice)
    return data, found


def _parse(data: bytes, sep: str, width: int, quoting: bool) -> tuple[Any, list[Any]]:
    """A table of the rows that have `width` cells, and the others, each with its number, width and text."""
    others = []

    def set_aside(row: Any) -> str:
        others.append(row)
        return "skip"

    names = list(map(str, range(width)))
    quote = '"' if quoting else False
    try:
        table = csv.read_csv(
            pa.BufferReader(data),
            # With threads, Arrow doesn't number the rows.
            csv.ReadOptions(column_names=names, block_size=MAX_ROW_BYTES, use_threads=False),
            csv.ParseOptions(
                delimiter=sep, quote_char=quote, newlines_in_values=True, invalid_row_handler=set_aside
            ),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid:
        raise ValueError(f"A row is longer than the limit of {MAX_ROW_BYTES // 2**20} MB.") from None
    return table, others


def _parse_ragged(data: bytes, sep: str, width: int, quoting: bool) -> tuple[list[Any], np.ndarray]:
    """The columns of all the rows, most of which have `width` cells, and each row's own number of cells."""
    table, others = _parse(data, sep, width, quoting)
    lengths = np.full(len(table) + len(others), width)
    if not others:
        return table.columns, lengths
    lengths[[row.number - 1 for row in others]] = [row.actual_columns for row in others]
    longest = int(lengths.max())
    if (longest - lengths).sum() > MAX_CELLS:
        raise ValueError(f"Line {lengths.argmax() + 1} has {longest:,} cells, far more than most lines.")
    filled_out = "".join(row.text + sep * (longest - row.actual_columns) + "\n" for row in others)
    rest, unclosed = _parse(filled_out.encode(), sep, longest, quoting)
    if unclosed:  # its quote took in the rest of the file
        raise ValueError(_UNPAIRED.format(len(lengths)))
    places = np.argsort(lengths != width, kind="stable")  # in the file, of the two tables' rows
    return pa.concat_tables([table, rest], promote_options="default").take(places.argsort()).columns, lengths


def _without_padding(data: bytes, sep: str) -> bytes:
    """The data without spaces that align columns or hide an opening quote, and with empty lines marked."""
    data = data.lstrip(b" ")
    if sep == " ":
        data = re.sub(rb"  +", b" ", data).replace(b" \n", b"\n").replace(b"\n ", b"\n")
    elif b'"' in data:  # two quotes before a letter are inside a cell
        data = re.sub(rb' (?<=[%b\n] ) *(?="(?!"\w))' % re.escape(sep.encode()), b"", data)
    data = re.sub(rb"\n *(?=\n)", f"\n{BARE}".encode(), data)
    return BARE.encode() + data if data.startswith(b"\n") else data


def _commonest_width(sample: bytes, sep: str) -> tuple[int, float]:
    """The commonest width of the rows that `sep` splits, and the share of all filled rows that have it."""
    whole, split = _parse(_without_padding(sample, sep), sep, 1, quoting=True)
    if not split:
        return 1, 0
    ((width, count),) = Counter(row.actual_columns for row in split).most_common(1)
    return width, count / (len(split) + sum(bool(cell.strip()) for cell in whole[0].to_pylist()))


def _find_separator(sample: bytes, names: Sequence[str], lone: bool) -> str:
    """The separator that brings out the most of `names`, or else gives the most lines of equal width."""
    if declared := re.match(rb'"?sep=(.)"?\n', sample):  # a first line meant for Excel
        return declared[1].decode()
    keys, lines = set(map(name_key, names)), sample.decode().lstrip().split("\n")

    def score(sep: str) -> tuple[int, float]:
        if sep == ONE_COLUMN:  # of sentences, commas and all
            return (count_names([lines[0].strip('" ')], keys), 0.9) if lone else (0, 1e-9)
        top = [line for line in lines if sep in line][:TOP_ROWS]
        named = max(count_names(line.replace('"', "").split(sep), keys) for line in top or [""])
        _, regular = _commonest_width(sample, sep)
        if sep == " ":  # it is also in names and sentences, so it needs a clear win
            return (named, 0.8 * regular) if regular > 0.8 and not lone else (0, 0.0)
        return named, regular

    return max([*(sep for sep in SEPARATORS if sep.encode() in sample), ONE_COLUMN], key=score)


def _has_quoting(data: bytes, sep: str, width: int) -> bool:
    """Do quotes enclose cells, or are they ordinary characters, as in many TSV files?"""
    if b'"' not in data or not any(line.count(b'"') % 2 for line in io.BytesIO(data)):
        return True  # none can swallow the next rows
    whole, others = _parse(data, sep, width, quoting=False)
    splits_well = len(whole) > 0 and all(row.actual_columns < width for row in others)
    quoted_cell = rb'"(?<![^%b\n]")(?:[^"]++|"")*+("(?= *[%b\n]))?' % ((re.escape(sep.encode()),) * 2)
    if unclosed := next((cell for cell in re.finditer(quoted_cell, data) if not cell[1]), None):
        if splits_well and not whole[0][0].as_py().startswith('"'):
            return False
        line = 1 + data.count(b"\n", 0, unclosed.start())
        raise ValueError(_UNPAIRED.format(line))
    # In TSV, quotes that pair up only by chance make a cell that runs over whole rows.
    return not (sep == "\t" and splits_well and len(whole) > len(_parse(data, sep, width, quoting=True)[0]))
