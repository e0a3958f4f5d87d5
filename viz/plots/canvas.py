"""What the plots share: axes that need no pyplot, the colours, and users' text kept as text."""

import base64
import io
import warnings
from collections.abc import Iterable
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import Any, cast

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tinygraph.common.files import replacing

from .fonts import add_fallback_fonts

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
        is_svg = add_fallback_fonts(cast(Figure, self.figure))
        kind, content = ("svg+xml", self._render("svg")) if is_svg else ("png", self.png())
        return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"

    def _render(self, format: str) -> bytes:
        figure, file = cast(Figure, self.figure), io.BytesIO()
        missing = add_fallback_fonts(figure)
        with ExitStack() as settings:
            if missing:
                settings.enter_context(rc_context({"svg.fonttype": "none"}))
                settings.enter_context(warnings.catch_warnings(action="ignore", category=UserWarning))
            figure.savefig(file, format=format, dpi=_DPI)
        if missing and format != "svg":
            message = (
                f"No installed font has {missing[:10]!r}. Install one, such as Noto Sans, or save as .svg."
            )
            warnings.warn(message, stacklevel=3)
        return file.getvalue()

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        return self.png(), {"width": round(100 * cast(Figure, self.figure).get_figwidth())}


def panels(count: int = 1, size: tuple[float, float] = (5.4, 3.9)) -> list[Plot]:
    """Axes side by side on one new figure, each of `size` inches, to give to the plots as `ax`."""
    figure = Figure((count * size[0], size[1]), layout="constrained", facecolor="white")
    axes = [cast(Plot, figure.add_subplot(1, count, place + 1, axes_class=Plot)) for place in range(count)]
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
    crowded = points > _MANY_POINTS
    return {
        "color": colour(number),
        "marker": _MARKERS[number % len(_MARKERS)],
        "s": 8 if crowded else 28,
        "edgecolors": "white",
        "linewidths": 0 if crowded else 0.4,
        "rasterized": crowded,
    }


def literal(label: object) -> str:
    """A user's label on one short line, which matplotlib won't read as mathematics."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(label))
    if len(text) > _LONGEST_LABEL:  # the middle goes, since long names often differ only at the end
        text = text[: _LONGEST_LABEL // 2] + "…" + text[1 - _LONGEST_LABEL // 2 :]
    return text.replace("$", r"\$")


def legend(ax: Axes, entries: Iterable[tuple[Any, str]], place: Any = "best") -> None:
    """A legend of (artist, label) pairs. Left to itself, matplotlib would hide a label such as `_a`."""
    artists, labels = zip(*entries, strict=True)
    ax.legend(artists, labels, loc=place, fontsize="small", framealpha=0.85, edgecolor="none")
