"""What a word is: one spelling for each, however its accents were typed."""

import re
import unicodedata
from functools import cache
from itertools import product

# Scripts that put no spaces between words.
CHINESE_AND_JAPANESE = "\u3005\u3041-\u30fa\u30fc\u3400-\u9fff\uf900-\ufaff\uff66-\uff9d\U00020000-\U000323af"
SOUTHEAST_ASIAN = "\u0e01-\u0e4e\u0e81-\u0ecd\u1000-\u103f\u1780-\u17d3"  # Thai, Lao, Burmese and Khmer

_UNSPACED = re.compile(f"[{CHINESE_AND_JAPANESE}{SOUTHEAST_ASIAN}]")
_SMILEYS = {":)": "🙂", ":-)": "🙂", ":(": "🙁", ":-(": "🙁"}
_HOUR = re.compile(r"(\d(?<![\d:]\d)\d?):(?=\d\d)")


def tokenize(text: str, lowercase: bool = True) -> list[str]:
    """The words of `text`, in lower case and in one spelling however their accents were typed.

    `tokenize("Cô y tá ở Ý, Hòa!")` gives `['cô', 'y', 'tá', 'ở', 'ý', 'hoà']`. An emoji or another symbol is
    a word, and so is each character of a script without spaces, such as Chinese.
    """
    if ":" in text:
        text = _HOUR.sub(r" \1h ", text)  # or 8:15 would have the words of 15:08
        for smiley, emoji in _SMILEYS.items():
            text = text.replace(smiley, emoji)
    # This is _as_letter_or_word of each character, which is slow, done only where it is needed.
    text = unicodedata.normalize("NFC", text).encode("utf-8", "replace").translate(_ASCII_WORDS).decode()
    if text.isascii() and "$" not in text:
        return (text.lower() if lowercase else text).split()
    text = _FROM_FIRST_ODD.sub(lambda rest: "".join(map(_as_letter_or_word, rest[0])), text)
    return normalize(text, lowercase).split()


def letter_runs(text: str, lowercase: bool = True) -> list[str]:
    """The words as model files before version 3 have them: only runs of letters, digits and marks."""
    return normalize("".join(map(_as_letter, unicodedata.normalize("NFC", text))), lowercase).split()


def normalize(text: str, lowercase: bool = True) -> str:
    """`text` with its accents composed, and each Vietnamese tone on the same vowel."""
    text = unicodedata.normalize("NFC", text.lower() if lowercase else text)
    return _TONE_ON_FIRST.sub(lambda vowels: _TONE_MOVED.get(vowels[0], vowels[0]), text)


@cache
def _as_letter(character: str) -> str:
    """The plain form of what words are made of, and a space for what separates them."""
    category = unicodedata.category(character)
    if character == "_" or category[0] in "LN" or category in ("Mn", "Mc"):
        is_selector = "VARIATION SELECTOR" in unicodedata.name(character, "")
        return "" if is_selector else unicodedata.normalize("NFKC", character)
    is_invisible = category == "Cf" and character != "\N{ZERO WIDTH SPACE}"  # like the soft hyphen
    return "" if is_invisible else " "


@cache
def _as_letter_or_word(character: str) -> str:
    is_symbol = unicodedata.category(character) in ("So", "Sc", "Sm") and character not in "+<=>|~©®™"
    if is_symbol or _UNSPACED.match(character):
        return f" {unicodedata.normalize('NFKC', character)} "
    return _as_letter(character)


_ASCII_WORDS = re.sub(rb"[^\w$\x80-\xff]", b" ", bytes(range(256)))
_FROM_FIRST_ODD = re.compile(r"[^ 0-9A-Z_a-zÀ-ÖØ-öø-ıƠơƯưẠ-ỹ].*")  # all but the plain Latin letters

# A Vietnamese syllable that ends in oa, oe or uy may carry its tone on either vowel: hòa or hoà.
_TONE_MOVED = {
    unicodedata.normalize("NFC", first + tone + second): unicodedata.normalize("NFC", first + second + tone)
    for first, second in [*product("oO", "aAeE"), *product("uU", "yY")]
    for tone in "\u0300\u0301\u0303\u0309\u0323"
}
_TONE_ON_FIRST = re.compile(r"[òóõỏọùúũủụÒÓÕỎỌÙÚŨỦỤ][aeyAEY](?![^\W_])")
