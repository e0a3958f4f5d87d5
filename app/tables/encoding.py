"""From a file's bytes to its text, and what a wrong guess at its code page looks like."""

import re
import unicodedata
from collections.abc import Iterable
from functools import partial

import chardet

from tinygraph.models.categories import tidy

from ..notes import Notes

# Other pages, such as the Central European, Baltic and Hebrew ones, would often be chosen for Western files.
ENCODINGS = [
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1254", "cp1258"),  # Western, Turkish and Vietnamese
    *("cp1251", "cp1253", "cp1256", "cp874"),  # Cyrillic, Greek, Arabic and Thai
    *("gb18030", "big5hkscs", "cp932", "euc_jis_2004", "cp949"),
]
_detect = partial(chardet.detect, include_encodings=ENCODINGS)
MAX_LETTERS = 100  # quoted in a note: any alphabet's, but not all of Chinese

# With the vowels before them, since Windows-1258 stores a tone apart from its vowel.
_SPECIAL_LETTERS = re.compile(r"(?:[aeiouyAEIOUY]*[^\0-\x7f])+")


def to_utf_8(content: bytes, encoding: str | None, notes: Notes) -> tuple[bytes, str | None]:
    """The text, with every line ending in a line feed, and its code page if that is a guess."""
    found = encoding or _detect(content, max_bytes=max(len(content), 1))["encoding"]
    try:
        text = content.decode(found or "utf-8")
    except (LookupError, UnicodeError) as error:
        problem = f"--encoding {found} doesn't fit it: {error}." if found else "It is not text or a workbook."
        raise ValueError(problem) from None
    text = unicodedata.normalize("NFC", text.removeprefix("\ufeff"))
    data = text.encode().replace(b"\0", b"")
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


def special_words(text: str) -> list[str]:
    """The different words with both a plain letter and a special one, which may be misread."""
    words = dict.fromkeys(re.findall(r"[\w\x80-\U0010ffff]+", unicodedata.normalize("NFD", text)))
    return [word for word in words if not word.isascii() and re.search("[A-Za-z]", word)]


def find_misread(unknown: Iterable[object], trained: Iterable[object]) -> tuple[str, str] | None:
    """An unknown name or value and a trained one that differ only outside ASCII, if there are such."""
    by_outline = {outline: tidy(value) for value in trained for outline in _outlines(tidy(value))}
    for value in map(tidy, unknown):
        for outline in _outlines(value) & by_outline.keys():
            return value, by_outline[outline]
    return None


def _outlines(text: str) -> set[str]:
    """The text less its special letters, if it has any. A misread byte may join a letter as its accent."""
    forms = [] if text.isascii() else [text, unicodedata.normalize("NFD", text)]
    return {_SPECIAL_LETTERS.sub("\ufffd", form).lower() for form in forms}
