"""What the plots share: axes that need no pyplot, the colours, and users' text in any script."""

import base64
import io
import warnings
from contextlib import ExitStack, suppress
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

from matplotlib import font_manager, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from tinygraph.common.files import replacing

# Okabe and Ito's colours stay apart under colour blindness; markers, dashes and hatching do so in greyscale.
BLUE, RED, GREY = "#0072B2", "#D55E00", "#555555"
_COLOURS = (BLUE, RED, "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#222222", "#8C6D31", "#6A3D9A", "#999999")
_MARKERS = "o^sDvP*"
_DASHES = ("-", "--", "-.", ":")
_HATCHES = ("", "///", "...", "xxx", "|||")
_DPI = 160
_LONGEST_LABEL = 36
_MANY_POINTS = 1000  # past this, points are drawn small, and as pixels even in a vector file


class Plot(Axes):
    """Axes on a figure that pyplot doesn't know of. They show that figure in a notebook, and save it."""

    figure: Figure

    def save(self, path: str | PathLike[str]) -> None:
        """Write the whole figure, in the format that the path's ending names: .png, .svg, .pdf and more."""
        path = Path(path) if Path(path).suffix else Path(f"{path}.png")
        path.parent.mkdir(parents=True, exist_ok=True)
        content = self._render(path.suffix[1:].lower())
        with replacing(path) as draft:
            draft.write_bytes(content)

    def png(self) -> bytes:
        return self._render("png")

    def data_url(self) -> str:
        """The figure for an `<img>`. Where no font here has its letters, the reader's browser draws them."""
        is_svg = _add_fallback_fonts(self.figure)
        kind, content = ("svg+xml", self._render("svg")) if is_svg else ("png", self.png())
        return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"

    def _render(self, format: str) -> bytes:
        missing, file = _add_fallback_fonts(self.figure), io.BytesIO()
        with ExitStack() as settings:
            if missing:
                settings.enter_context(rc_context({"svg.fonttype": "none"}))
                settings.enter_context(warnings.catch_warnings(action="ignore", category=UserWarning))
            self.figure.savefig(file, format=format, dpi=_DPI)
        if missing and format != "svg":
            advice = "Install one, such as Noto Sans, or save as .svg."
            warnings.warn(f"No installed font has {missing[:10]!r}. {advice}", stacklevel=3)
        return file.getvalue()

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        return self.png(), {"width": round(100 * self.figure.get_figwidth())}


def panels(count: int = 1, size: tuple[float, float] = (5.4, 3.9)) -> list[Plot]:
    """Axes side by side on one new figure, each of `size` inches, to give to the plots as `ax`."""
    figure = Figure((count * size[0], size[1]), layout="constrained", facecolor="white")
    axes = list(figure.subplots(1, count, squeeze=False, subplot_kw={"axes_class": Plot})[0])
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
    return axes


def colour(number: int) -> str:
    return _COLOURS[number % len(_COLOURS)]


def line_style(number: int) -> dict[str, Any]:
    return {"color": colour(number), "linestyle": _DASHES[number % len(_DASHES)], "linewidth": 2}


def bar_style(number: int) -> dict[str, Any]:
    hatch = _HATCHES[number % len(_HATCHES)]
    return {"color": colour(number), "hatch": hatch, "edgecolor": "white", "linewidth": 0}


def point_style(number: int, points: int) -> dict[str, Any]:
    """How to scatter class `number`, in a plot of so many points in all."""
    style = {"color": colour(number), "marker": _MARKERS[number % len(_MARKERS)], "edgecolors": "white"}
    if points > _MANY_POINTS:
        return style | {"s": 8, "linewidths": 0, "rasterized": True}
    return style | {"s": 28, "linewidths": 0.4}


def literal(label: object) -> str:
    """A user's label on one short line, which matplotlib won't read as mathematics."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(label))
    if len(text) > _LONGEST_LABEL:  # the middle goes, since long names often differ only at the end
        text = text[: _LONGEST_LABEL // 2] + "…" + text[1 - _LONGEST_LABEL // 2 :]
    return text.replace("$", r"\$")


def entry(label: object) -> str:
    """The label for a legend. The space keeps matplotlib from hiding one such as `_a`."""
    return f" {literal(label)}"


def labelled(ax: Axes, title: str, xlabel: str, ylabel: str, legend: Any = "best") -> Axes:
    """The axes with their words, and at that place a `legend` of whatever has a label."""
    ax.set(title=title, xlabel=xlabel, ylabel=ylabel)
    artists, entries = ax.get_legend_handles_labels()
    if labels := [each.removeprefix(" ") for each in entries]:
        ax.legend(artists, labels, loc=legend, fontsize="small", framealpha=0.85, edgecolor="none")
    return ax


def _add_fallback_fonts(figure: Figure) -> str:
    """Let each text use installed fonts for the letters that its own lack. Returns those that none has."""
    missing: dict[str, None] = {}
    for text in figure.findobj(Text):
        own = font_manager.get_font(font_manager.findfont(text.get_fontproperties()))
        for letter in (x for x in text.get_text() if not (x.isascii() or own.get_char_index(ord(x)))):
            family = next((name for name, codes in _installed_fonts().items() if ord(letter) in codes), None)
            if family is None:
                missing[letter] = None
            elif family not in text.get_fontfamily():
                text.set_fontfamily([*text.get_fontfamily(), family])
    return "".join(missing)


@cache
def _installed_fonts() -> dict[str, set[int]]:
    """The letters of each family, sans-serif ones first."""
    fonts = font_manager.fontManager.ttflist
    families: dict[str, set[int]] = {}
    for font in sorted(fonts, key=lambda font: ("Sans" not in font.name, font.name, font.weight != 400)):
        has_only_boxes = "lastresort" in font.name.lower().replace(" ", "")
        if font.name not in families and font.style == "normal" and not has_only_boxes:
            with suppress(OSError, RuntimeError):  # matplotlib's list of fonts may be out of date
                families[font.name] = set(font_manager.get_font(font.fname).get_charmap())
    return families
