"""Fonts for the letters that matplotlib's own font lacks, such as Chinese ones."""

from contextlib import suppress
from functools import cache

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text


def add_fallback_fonts(figure: Figure) -> str:
    """Let each text use installed fonts for the letters that its own lack. Returns those that none has."""
    missing: dict[str, None] = {}
    for text in figure.findobj(Text):
        letters = [letter for letter in dict.fromkeys(text.get_text()) if not letter.isascii()]
        own = font_manager.get_font(font_manager.findfont(text.get_fontproperties()))
        families = {x: _family_with(x) for x in letters if not own.get_char_index(ord(x))}
        text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *filter(None, families.values())])))
        missing |= {letter: None for letter, family in families.items() if not family}
    return "".join(missing)


def _family_with(letter: str) -> str:
    return next((family for family, letters in _installed().items() if ord(letter) in letters), "")


@cache
def _installed() -> dict[str, set[int]]:
    """The letters of each family, sans-serif ones first."""
    fonts = font_manager.fontManager.ttflist
    families: dict[str, set[int]] = {}
    for font in sorted(fonts, key=lambda font: ("Sans" not in font.name, font.name, font.weight != 400)):
        has_only_boxes = "lastresort" in font.name.lower().replace(" ", "")
        if font.name not in families and font.style == "normal" and not has_only_boxes:
            with suppress(OSError, RuntimeError):  # matplotlib's list of fonts may be out of date
                families[font.name] = set(font_manager.get_font(font.fname).get_charmap())
    return families
