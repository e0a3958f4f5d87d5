"""What a word is: one spelling for each, however its accents were typed."""

import re
import unicodedata
from itertools import product


def tokenize(text: str, lowercase: bool = True) -> list[str]:
    """The words of `text`, in lower case and in one spelling however their accents were typed.

    `tokenize("Cô y tá ở Ý, Hòa!")` gives `['cô', 'y', 'tá', 'ở', 'ý', 'hoà']`.
    """
    # This is text.translate(_PLAIN_FORMS), which is slow, done only where it is needed.
    text = unicodedata.normalize("NFC", text).encode("utf-8", "replace").translate(_PLAIN_ASCII).decode()
    if text.isascii():
        return (text.lower() if lowercase else text).split()
    plain = _NOT_A_LETTER.sub(_plain_form, text)
    if not unicodedata.is_normalized("NFKC", plain):  # some letter isn't plain either, such as a ligature
        plain = text.translate(_PLAIN_FORMS)
    return normalize(plain, lowercase).split()


def normalize(text: str, lowercase: bool = True) -> str:
    """`text` with its accents composed, and each Vietnamese tone on the same vowel."""
    text = unicodedata.normalize("NFC", text.lower() if lowercase else text)
    return _TONE_ON_FIRST.sub(_tone_moved, text)


def _plain_form(characters: re.Match[str]) -> str:
    return characters[0].translate(_PLAIN_FORMS)


def _tone_moved(vowels: re.Match[str]) -> str:
    return _TONE_MOVED.get(vowels[0], vowels[0])


class _PlainForms(dict[int, str]):
    """A table for `str.translate` that keeps what words are made of, filled in as characters are met."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        category = unicodedata.category(character)
        if category == "Cf" or "VARIATION SELECTOR" in unicodedata.name(character, ""):
            self[code] = ""  # invisible, like the soft hyphen
        elif category[0] in "LN" or category in ("Mn", "Mc"):
            self[code] = unicodedata.normalize("NFKC", character)
        else:
            self[code] = " "
        return self[code]


_PLAIN_FORMS = _PlainForms({ord("_"): "_", ord("\N{ZERO WIDTH SPACE}"): " "})
_PLAIN_ASCII = bytes(ord(_PLAIN_FORMS[byte]) if byte < 128 else byte for byte in range(256))
_NOT_A_LETTER = re.compile(r"[^\x00-\x7f\w][^ ]*")  # from such a character to the end of its word

# A Vietnamese syllable that ends in oa, oe or uy may carry its tone on either vowel: hòa or hoà.
_TONE_MOVED = {
    unicodedata.normalize("NFC", first + tone + second): unicodedata.normalize("NFC", first + second + tone)
    for first, second in [*product("oO", "aAeE"), *product("uU", "yY")]
    for tone in "\u0300\u0301\u0303\u0309\u0323"
}
_TONE_ON_FIRST = re.compile(r"[òóõỏọùúũủụÒÓÕỎỌÙÚŨỦỤ][aeyAEY](?![^\W_])")
