"""An elementwise op beside the derivative that its own backward rule gives."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from tinygraph import Graph, Input, Node, ShapeError
from tinygraph.common.arrays import Array

from .canvas import GREY, legend, line_style, literal, panels

_REACH = 6.0  # far enough for a sigmoid to flatten
_POLE = 15  # times the height of most of the curve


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
    if isinstance(op, Node):
        raise TypeError(f"plot_op takes an op's class, such as Sigmoid, and not the node {op}")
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
    if curves.count():
        ax.set_ylim(_without_poles(curves.compressed()))
    arguments = [f"{name}={fixed[name]}" if name in fixed else name for name in (*names, *options)]
    call = literal(f"{title}({', '.join(arguments)})")
    legend(ax, zip(lines, [call, f"∂/∂{literal(free[0])}, from the backward pass"], strict=True))
    ax.set(xlabel=literal(free[0]), title=f"{literal(title)} and its derivative")
    ax.grid(alpha=0.25)
    return ax


def _without_poles(values: Array) -> tuple[float, float]:
    """The heights to show. A peak stays whole, but a pole would flatten all the rest and is cut off."""
    low, high = np.quantile(values, [0.08, 0.92])
    span = high - low
    bottom, top = min(values.min(), 0), max(values.max(), 0)
    if span and top - bottom > _POLE * span:
        bottom, top = max(bottom, low - 0.4 * span), min(top, high + 0.4 * span)
    room = 0.05 * (top - bottom) or 1
    return bottom - room, top + room


def _window(domain: object) -> tuple[float, float]:
    """The part of an op's domain that is nearest to 0."""
    low, high = domain if isinstance(domain, tuple | list) else (-_REACH, _REACH)
    middle = min(max(0.0, low), high)
    return max(low, middle - _REACH), min(high, middle + _REACH)
