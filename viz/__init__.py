"""Diagrams, plots and the step-through page."""

from importlib import import_module
from typing import TYPE_CHECKING

from .diagrams.diagram import Diagram as Diagram
from .diagrams.diagram import draw as draw

if TYPE_CHECKING:
    from .plots import *  # noqa: F403
else:

    def __getattr__(name):
        """The plots load matplotlib, so they are imported when first asked for."""
        if name.startswith("plot_") or name in ("panels", "Plot"):
            return getattr(import_module(".plots", __name__), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        """So that a notebook's Tab key offers the plots."""
        plots = [name for name in dir(import_module(".plots", __name__)) if name.startswith("plot_")]
        return ["Diagram", "Plot", "draw", "panels", *plots]
