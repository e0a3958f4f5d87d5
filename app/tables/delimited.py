"""A text file as a grid of cells, each as it was written."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any

import chardet
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tinygraph.fast.parallel import map_blocks
from tinygraph.models import name_key

from ..options import ReadOptions
from .header import SAMPLE_ROWS, TOP_ROWS, count_names

SEPARATORS = "\t;,| "  # in a tie the earlier wins: "1,5;2,5" has decimal commas
ONE_COLUMN = "\x1f"  # a separator that never occurs
BLOCK_ROWS = 10_000  # parsed at a time, in threads: that takes less time and memory

# Without the DOS and Mac code pages, which win too often when a Windows file has only a € or a ’.
_ERAS = chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_ISO
_detect = partial(chardet.detect, encoding_era=_ERAS, prefer_superset=True)
_TEXT = pd.StringDtype("pyarrow", na_value=np.nan)


class Delimited:
    """The rows of a CSV or TSV file. `names` are the columns expected; with `lone`, there may be just one."""

    def __init__(self, content: bytes, options: ReadOptions, names: Sequence[str], lone: bool) -> None:
        self._data, self.notes = _to_utf_8(content, options.encoding)
        self.sep = options.sep or _find_separator(self._data, names, lone)
        self._quote, joined = _find_quote(self._data, self.sep)
        self.top = _sample(_csv_rows(self._data, self.sep, self._quote))
        if joined:
            self.notes.append(f"Line breaks inside quoted cells: {joined:,}. Each row counts as one line.")

    def read(self, width: int) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
        """Each row's first `width` cells (NaN if empty), its length, and whether any later cell is filled."""
        if self._quote or self.sep == " ":
            rows = _csv_rows(self._data, self.sep, self._quote)
            lists = iter(lambda: list(islice(rows, BLOCK_ROWS)), [])
            blocks = [pa.array(block, pa.list_(pa.string())) for block in lists]
        else:  # Arrow splits plain lines several times faster than csv
            lines = _lines(self._data)
            blocks = [lines[start : start + BLOCK_ROWS] for start in range(0, len(lines), BLOCK_ROWS)]
        results = map_blocks(partial(_read_block, self.sep, width), blocks)
        columns, lengths, too_long = zip(*results, strict=True)
        texts = [pd.array(pa.chunked_array(parts), _TEXT) for parts in zip(*columns, strict=True)]
        cells = pd.DataFrame(dict(enumerate(texts)), copy=False)
        return cells, np.concatenate(lengths), np.concatenate(too_long)


def _lines(data: bytes) -> Any:
    """An Arrow array of the lines, which shares the data's memory."""
    lengths = np.fromiter(map(len, io.BytesIO(data)), np.int64)
    offsets = np.append(0, lengths.cumsum())
    return pa.LargeStringArray.from_buffers(len(lengths), pa.py_buffer(offsets), pa.py_buffer(data))


def _read_block(sep: str, width: int, rows: Any) -> tuple[list[Any], np.ndarray, np.ndarray]:
    """`Delimited.read` for an Arrow array of lines, or of lists of cells."""
    if rows.type == pa.large_string():
        lines = pc.ascii_rtrim(rows, " \n")
        rows = pc.split_pattern(pc.if_else(pc.equal(lines, ""), None, lines), sep)  # a bare line has no cells
    cells = pc.ascii_trim_whitespace(rows.values).cast(pa.large_string())
    offsets = np.asarray(rows.offsets)
    filled = np.append(np.asarray(pc.binary_length(cells)) > 0, False)
    places = offsets[:-1] + np.arange(width)[:, None]  # (columns, rows)
    present = (places < offsets[1:]) & filled.take(places, mode="clip")
    columns = [cells.take(pa.array(each, mask=~known)) for each, known in zip(places, present, strict=True)]
    lengths = np.diff(offsets)
    counts = np.add.reduceat(filled, offsets[:-1], dtype=int)
    return columns, lengths, (lengths > width) & (counts > present.sum(axis=0))


def _to_utf_8(content: bytes, encoding: str | None) -> tuple[bytes, list[str]]:
    """The text, with every line ending in a line feed, and a note if its encoding is a guess."""
    found = encoding or _detect(content, max_bytes=len(content))["encoding"]
    try:
        text = content.decode(found or "utf-8")
    except (LookupError, UnicodeError) as error:
        problem = f"--encoding {found} doesn't fit it: {error}." if found else "It is not text or a workbook."
        raise ValueError(problem) from None
    notes = []
    if not encoding and not text.isascii() and not str(found).lower().startswith("utf"):
        examples = (match[0] for match in re.finditer(r"[\w ]{0,8}[^\0-\x7f][^\n,;\t]{0,12}", text))
        advice = "If that looks wrong, give --encoding, such as cp1252 or cp1258."
        notes.append(f"Read the text as {found}, as in {next(examples).strip()!r}. {advice}")

    if not (content.isascii() and text.isascii() and len(text) == len(content)):  # or it is UTF-8 already
        content = unicodedata.normalize("NFC", text.removeprefix("\ufeff")).encode()
    data = content.replace(b"\0", b"")
    if b"\r" in data:
        data = data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data if data.endswith(b"\n") else data + b"\n", notes


def _csv_rows(data: bytes, sep: str, quote: str | None, strict: bool = False) -> Iterator[list[str]]:
    csv.field_size_limit(2**31 - 1)  # a cell may hold a whole book
    lines = (line.decode().rstrip(" \n") + "\n" for line in io.BytesIO(data))
    reader = csv.reader(lines, delimiter=sep, quotechar=quote, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for row in reader:
            yield row
            line = reader.line_num + 1
    except csv.Error:
        raise ValueError(
            f'The quotes on line {line} don\'t pair up. Write a quote inside a cell as "".'
        ) from None


def _sample(rows: Iterable[list[str]]) -> list[list[str]]:
    """Rows from the top: enough to judge the layout by. Wide rows needn't be many."""
    sample: list[list[str]] = []
    for row in islice(rows, SAMPLE_ROWS):
        sample.append(list(map(str.strip, row)))
        if len(sample) > 50 and len(sample) * len(row) > 50_000:
            break
    return sample


def _find_separator(data: bytes, names: Sequence[str], lone: bool) -> str:
    """The separator that brings out the most of `names`, or else gives the most lines of equal width."""
    if declared := re.match(rb'"?sep=(.)"?\n', data):  # a first line meant for Excel
        return declared[1].decode()
    keys = set(map(name_key, names))

    def score(sep: str) -> tuple[int, float]:
        if sep == ONE_COLUMN and not lone:
            return 0, 1e-9
        rows = [row for row in _sample(_csv_rows(data, sep, '"')) if any(row)]
        if sep == ONE_COLUMN:  # of sentences, commas and all
            return bool(rows) and name_key(rows[0][0]) in keys, 0.9
        named = max((count_names(row, keys) for row in rows[:TOP_ROWS] if row[1:]), default=0)
        widths = Counter(len(row) for row in rows if row[1:])
        regular = max(widths.values(), default=0) / max(len(rows), 1)
        if sep == " ":  # it is also in names and sentences, so it needs a clear win
            return (named, 0.8 * regular) if regular > 0.8 and not lone else (0, 0.0)
        return named, regular

    present = [sep for sep in SEPARATORS if sep.encode() in data]
    return max([*present, ONE_COLUMN], key=score)


def _find_quote(data: bytes, sep: str) -> tuple[str | None, int]:
    """The quote character, or None if it is an ordinary one, and the number of line breaks in quotes."""
    if b'"' not in data:
        return None, 0
    if not any(line.count(b'"') % 2 for line in io.BytesIO(data)):  # so none can swallow the next rows
        return '"', 0
    literal = np.fromiter(map(len, _csv_rows(data, sep, None)), int)
    width = 1 + np.bincount(literal, minlength=2)[1:].argmax()
    whole = np.flatnonzero((literal == width) & (literal.max() == width))
    try:
        quoted = np.fromiter(map(len, _csv_rows(data, sep, '"', strict=True)), int)
    except ValueError:
        if len(whole) and not next(islice(io.BytesIO(data), whole[0], None)).startswith(b'"'):
            return None, 0
        raise  # since some quotes are real
    # Many programs write TSV without quoting. A cell that "runs over" whole rows shows that.
    if sep == "\t" and len(whole) > np.count_nonzero(quoted == width):
        return None, 0
    return '"', len(literal) - len(quoted)
