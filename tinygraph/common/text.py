"""Users' names, made safe to print."""

import re

# Control characters, lone surrogates, line separators and marks that change the direction of text.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    r"""`text`, with each character that a terminal would act on shown as its code, such as \x1b."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def visible(text: str) -> str:
    """Like `printable`, but for data: invisible characters, by which two labels may differ, show too."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)
