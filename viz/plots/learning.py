"""What a graph computes and how it trains: an op's curve, the loss curve and the loss surface."""

import inspect
import textwrap
from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from tinygraph import SGD, Graph, History, Input, Node, Optimizer, Parameter, ShapeError
from tinygraph.common.arrays import Array
from tinygraph.common.estimators import unwrap

from .canvas import BLUE, GREY, RED, entry, labelled, line_style, literal, panels

Interval = tuple[float, float]

_REACH = 6.0  # far enough for a sigmoid to flatten
_POLE = 15  # times the height of most of the curve


def plot_op(
    op: Callable[..., Node], /, *, limits: Interval | None = None, ax: Axes | None = None, **fixed: Any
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
    arguments = [f"{name}={fixed[name]}" if name in fixed else name for name in (*names, *options)]
    ax.plot(points, curves[0], label=entry(f"{title}({', '.join(arguments)})"), **line_style(0))
    ax.plot(points, curves[1], label=f"∂/∂{literal(free[0])}, from the backward pass", **line_style(1))
    ax.axhline(0, color=GREY, linewidth=0.6, zorder=0)
    if curves.count():
        ax.set_ylim(_without_poles(curves.compressed()))
    ax.grid(alpha=0.25)
    return labelled(ax, f"{literal(title)} and its derivative", literal(free[0]), "")


def _without_poles(values: Array) -> Interval:
    """The heights to show. A peak stays whole, but a pole would flatten all the rest and is cut off."""
    low, high = np.quantile(values, [0.08, 0.92])
    span = high - low
    bottom, top = min(values.min(), 0), max(values.max(), 0)
    if span and top - bottom > _POLE * span:
        bottom, top = max(bottom, low - 0.4 * span), min(top, high + 0.4 * span)
    room = 0.05 * (top - bottom) or 1
    return bottom - room, top + room


def _window(domain: object) -> Interval:
    """The part of an op's domain that is nearest to 0."""
    low, high = domain if isinstance(domain, tuple | list) else (-_REACH, _REACH)
    middle = min(max(0.0, low), high)
    return max(low, middle - _REACH), min(high, middle + _REACH)


def plot_loss(history: Any, *, ax: Axes | None = None) -> Axes:
    """The loss curve with its diagnosis, from a History, a list of losses, or a fitted model or Pipeline.

    If there is a validation loss, it is drawn too, with its lowest point marked.
    """
    _, source = unwrap(history)
    history = _as_history(source)
    by_newton = hasattr(source, "coef_") and source.solver != "gd"  # it has no learning rate to diagnose
    ax = ax or panels()[0]
    loss = np.ma.masked_invalid(history.loss)
    shade = BLUE if by_newton or history.diagnosis == "converging" else RED
    thickness = 2 if len(loss) < 1000 else 1
    marker = "o" if len(loss) <= 30 else ""
    (training,) = ax.plot(loss, color=shade, linewidth=thickness, marker=marker, ms=4)
    if history.validation_loss:  # its curve starts at 1, since it follows each epoch
        held_out = np.ma.masked_invalid(history.validation_loss)
        epochs, lowest = np.arange(1, len(held_out) + 1), int(held_out.argmin())
        label = f"validation (lowest: {held_out.data[lowest]:.4g}, after epoch {lowest + 1})"
        ax.plot(epochs, held_out, "--D", color=GREY, linewidth=2, markevery=[lowest], label=label)
        training.set_label("training")
    both = np.ma.masked_invalid([*history.loss, *history.validation_loss])
    if loss.count():
        first, last = loss.compressed()[[0, -1]]
        ax.set_title(f"{first:.4g} → {last:.4g}", loc="right", fontsize="medium", color=GREY)
        if both.min() > 0 and both.max() / 1000 > first:  # a blow-up would hide all that came before it
            ax.set_yscale("log")
        elif both.min() >= 0:  # from 0, so that a flat curve looks flat
            ax.set_ylim(0, 1.08 * both.max() or 1)
    ax.set_title("Loss" if by_newton else f"Loss: {history.diagnosis}", loc="left")
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    ax.grid(alpha=0.25)
    xlabel = "Newton step" if by_newton else f"epoch\n{textwrap.fill(history.advice, 60)}"
    return labelled(ax, "", xlabel, "loss")


def _as_history(source: Any) -> History:
    if isinstance(source, History):
        return source
    if isinstance(source, Graph):
        raise TypeError("a Graph keeps no losses: plot the History that train returns")
    if hasattr(source, "fit") and not hasattr(source, "loss_curve_"):
        raise ValueError(f"{type(source).__name__} has no loss_curve_: it isn't fitted, or minimises no loss")
    losses = [float(loss) for loss in getattr(source, "loss_curve_", source)]
    validation = [float(loss) for loss in getattr(source, "validation_losses_", None) or []]
    return History(losses, batched=hasattr(source, "batch_size"), validation_loss=validation)


def plot_loss_surface(
    graph: Graph,
    feeds: Mapping[str, Any] | None = None,
    optimizer: Optimizer | None = None,
    epochs: int = 50,
    *,
    over: Sequence[Any] | None = None,
    start: tuple[float, float] | None = None,
    limits: tuple[Interval, Interval] | None = None,
    resolution: int = 41,
    ax: Axes | None = None,
) -> Axes:
    """The loss over two of the Parameters' numbers, and the path that `optimizer` takes when only they move.

    `over` names the two, as in `["b", ("w", 0)]` or `[("W", 0, 1), ("W", 1, 1)]`; by default they are the
    first two. The path begins at `start`, or else at their present values. The graph is left as it was.
    """
    plane = _Plane(graph, feeds or {}, over)
    with np.errstate(all="ignore"):  # what overflows is left blank
        path, losses = plane.descend(start, (optimizer or SGD()).fresh(), epochs)
        limits = limits or _square_around(path[losses <= losses[0] + 10 * abs(losses[0])])
        across, up = (np.linspace(*ends, resolution) for ends in limits)
        heights = np.ma.masked_invalid([[plane.graph.forward(**plane.at(a, b)) for a in across] for b in up])

    ax = ax or panels(size=(5.4, 4.3))[0]
    # Levels crowd towards the bottom, so that a valley's floor shows beside its steep walls.
    levels = np.unique(np.quantile(heights.compressed(), np.linspace(0, 1, 13) ** 1.5))
    if len(levels) > 1:
        shades = [(BLUE, opacity) for opacity in np.linspace(0, 0.5, len(levels) - 1)]
        filled = ax.contourf(across, up, heights, levels, colors=shades)
        ax.contour(across, up, heights, levels[1:-1], colors=BLUE, linewidths=0.5, linestyles="-")
        ax.figure.colorbar(filled, cax=ax.inset_axes((1.03, 0, 0.04, 1)), label="loss", format="%.3g")
    ax.plot(*path.T, color=RED, marker="o", markersize=3, linewidth=1)
    first, last = f"start: {losses[0]:.3g}", f"after {len(path) - 1} steps: {losses[-1]:.3g}"
    ax.plot(*path[0], "o", color="white", markeredgecolor=RED, markeredgewidth=2, markersize=8, label=first)
    ax.plot(*path[-1], "*", color=RED, markeredgecolor="white", markersize=15, label=last)
    xlabel, ylabel = (literal(name) + (str(list(index)) if index else "") for name, index in plane.axes)
    ax.set(xlim=limits[0], ylim=limits[1], box_aspect=1)
    return labelled(ax, "Descent on the loss surface", xlabel, ylabel)


class _Plane:
    """A graph's output as a function of two numbers, with every other one held still."""

    def __init__(self, graph: Graph, feeds: Mapping[str, Any], over: Sequence[Any] | None) -> None:
        values = {graph.names[node]: node.value for node in graph.parameters}
        values |= {name: feeds[name] for name in values.keys() & feeds.keys()}
        if over is None:
            every = ((name, *index) for name in values for index in np.ndindex(np.shape(values[name])))
            over = list(islice(every, 2))
        self.axes = [_coordinate(each, values) for each in over]
        if len(self.axes) != 2 or self.axes[0] == self.axes[1]:
            raise ValueError(f"a loss surface is drawn over two different numbers, not over {list(over)}")
        self.graph = Graph(graph.output, wrt=[name for name, _ in self.axes])
        self.feeds = {**feeds, **{name: np.array(values[name], float) for name, _ in self.axes}}

    def at(self, *point: float) -> dict[str, Any]:
        """The feeds, with the two numbers moved to this point."""
        for (name, index), value in zip(self.axes, point, strict=True):
            self.feeds[name][index] = value
        return self.feeds

    def descend(self, start: Any, optimizer: Optimizer, epochs: int) -> tuple[Array, Array]:
        """The points passed and the loss at each, for as long as it is finite."""
        here = [self.feeds[name][index] for name, index in self.axes]
        point = Parameter("point", here if start is None else start)
        moving = Graph(point)
        path, losses = [], []
        for _ in range(epochs + 1):
            loss, grads = self.graph.value_and_grad(**self.at(*point.value))
            if not np.isfinite([loss, *point.value]).all():
                break
            path.append(point.value)
            losses.append(loss)
            gradient = [grads[name][index] for name, index in self.axes]
            if not np.isfinite(np.linalg.norm(gradient)):
                break
            optimizer.apply(moving, {"point": gradient})
        if not path:
            raise ValueError(f"the loss is not finite at the start, {point.value.tolist()}")
        return np.array(path), np.array(losses)


def _coordinate(wanted: Any, values: Mapping[str, Array]) -> tuple[str, tuple[int, ...]]:
    name, index = (wanted, ()) if isinstance(wanted, str) else (wanted[0], tuple(wanted[1:]))
    if name not in values:
        raise ValueError(f"the graph has no Parameter {name!r}; it has {', '.join(values) or 'none'}")
    shape = np.shape(values[name])
    if len(index) != len(shape) or not all(0 <= at < size for at, size in zip(index, shape, strict=True)):
        example = (name, *[0] * len(shape))
        raise ValueError(f"{wanted!r} is not one number of '{name}', whose shape is {shape}; {example} is")
    return name, index


def _square_around(points: Array) -> tuple[Interval, Interval]:
    """A window with one scale on both axes, in which a gradient step crosses the contours squarely."""
    x, y = (points.min(axis=0) + points.max(axis=0)) / 2
    reach = 0.85 * np.ptp(points, axis=0).max()
    if reach < 1e-6 * max(abs(x), abs(y), 1e-6):  # the path stands still, as it does after training
        reach = max(abs(x), abs(y), 1)
    return (x - reach, x + reach), (y - reach, y + reach)
