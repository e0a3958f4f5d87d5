"""An elementwise op beside the derivative that its own backward rule gives."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from tinygraph import Graph, Input, Node, ShapeError

from .canvas import GREY, legend, line_style, literal, panels

_REACH = 6.0  # far enough for a sigmoid to flatten


def plot_op(
    op: Callable[..., Node],
    /,
    *,
    limits: tuple[float, float] | None = None,
    ax: Axes | None = None,
    **fixed: Any,
) -> Axes:
    """Plot an op's class, or a function that builds a node from nodes, over the one input that is left free.

    Keywords fix the other inputs and set options: `plot_op(tg.Sigmoid)`, `plot_op(tg.BCE, y=1)`.
    """
    title = getattr(op, "__name__", "f").replace("<lambda>", "f")
    parameters = () if isinstance(op, type) else inspect.signature(op).parameters.values()
    names = getattr(op, "input_names", [each.name for each in parameters if each.default is each.empty])
    free = [name for name in names if name not in fixed]
    if len(free) != 1:
        raise ValueError(f"{title} takes ({', '.join(names)}); give a number, by keyword, to all but one")
    x = Input(free[0])
    options = {name: value for name, value in fixed.items() if name not in names}
    try:
        graph = Graph(op(*(fixed.get(name, x) for name in names), **options), wrt=x)
    except ShapeError as error:
        raise ValueError(f"only an elementwise op has a curve, and {error}") from None

    points = np.linspace(*(limits or _window(getattr(op, "domain", {}).get(free[0]))), 400)
    with np.errstate(all="ignore"):  # where it is undefined, the curve has a gap
        runs = [graph.value_and_grad(**{free[0]: point}) for point in points]
    curves = np.ma.masked_invalid([[value, grads[free[0]]] for value, grads in runs]).T

    ax = ax or panels()[0]
    lines = [ax.plot(points, curve, **line_style(number))[0] for number, curve in enumerate(curves)]
    ax.axhline(0, color=GREY, linewidth=0.6, zorder=0)
    if curves.count():  # a pole would flatten all the rest, so its tip is cut off
        low, high = np.quantile(curves.compressed(), [0.04, 0.96])
        room = 0.6 * (high - low) or 1
        ax.set_ylim(max(ax.get_ylim()[0], low - room), min(ax.get_ylim()[1], high + room))
    arguments = [f"{name}={fixed[name]}" if name in fixed else name for name in (*names, *options)]
    call = literal(f"{title}({', '.join(arguments)})")
    legend(ax, zip(lines, [call, f"∂/∂{literal(free[0])}, from the backward pass"], strict=True))
    ax.set(xlabel=literal(free[0]), title=f"{literal(title)} and its derivative")
    ax.grid(alpha=0.25)
    return ax


def _window(domain: tuple[float, float] | None) -> tuple[float, float]:
    """The part of an op's domain that is nearest to 0."""
    low, high = domain or (-_REACH, _REACH)
    middle = min(max(0.0, low), high)
    return max(low, middle - _REACH), min(high, middle + _REACH)
