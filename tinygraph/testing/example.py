"""An op with arrays to run it on, and the case that checks its rules there."""

import math
from collections.abc import Callable, Container, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..common.arrays import FLOAT, INTEGER, Array
from ..nodes import Input
from ..ops import Op
from ..shapes import Domain, Indices
from ..shapes.fitting import ShapeError, one_for_each
from .case import Case, input_labels
from .declarations import has_rule, input_type

DEFAULT_LIMITS = (-1000.0, 1000.0)
SOURCE_LIMITS = (-5.0, 5.0)  # of the arrays that a function maps into its domain

Limits = tuple[float, float]


@dataclass(frozen=True)
class Example:
    """An `op` built on Inputs, an array for each of its `inputs`, and an `upstream` gradient."""

    op: Op
    inputs: tuple[Any, ...]
    upstream: Array
    sources: Sequence[Array] = field(default=(), repr=False)
    """The inputs as they were drawn, before any domain's function was applied."""

    def case(self, positions: Container[int] | None = None, bounded: bool = True) -> Case:
        """The case for the rules at these `positions`, or all. If `bounded`, no step leaves a (low, high)."""
        op, labels = self.op, input_labels(self.op)
        rules, limits, directions = {}, {}, {}
        for position, label in enumerate(labels):
            name = op.input_name(position)
            if has_rule(type(op), name) if positions is None else position in positions:
                rules[label] = _rule(op, position)
            domain = op.domain.get(name)
            if label in rules and callable(domain):
                # For an array that wasn't drawn, any source will do if the domain is flat, as symmetry is.
                source = np.random.default_rng(0).uniform(0.5, 1.5, self.inputs[position].shape)
                is_discrete = source.size > 1 and not _tangents(domain, source).size  # as one-hot rows are
                if not is_discrete:
                    directions[label] = _tangents(domain, self.sources[position] if self.sources else source)
            elif isinstance(domain, tuple | list | None) and (bounded or label not in rules):
                limits[label] = limits_of(domain)
        inputs = dict(zip(labels, self.inputs, strict=True))
        return Case(op.forward, rules, inputs, self.upstream, limits, directions, op)


def _rule(op: Op, position: int) -> Callable[..., Any]:
    """The rule for one input. That of `*xs` gives a list, with this input's gradient in it."""
    method, first = f"backward_{op.input_name(position)}", len(op.input_names) - 1
    rule: Callable[..., Any] = getattr(op, method)
    if not op.gives_list(method):
        return rule
    return lambda *given: one_for_each(rule(*given), op.inputs[first:], op, method)[position - first][1]


def _tangents(function: Callable[[Array], Any], source: Array) -> Array:
    """Directions, as rows, in which `function(source)` can move without leaving the function's domain."""
    size, h, rows = source.size, 1e-5 * max(1, abs(source).max()), []
    moves = np.eye(size) if size <= 8 else np.random.default_rng(0).normal(size=(4, size))
    for move in h * moves.reshape(-1, *source.shape):
        change = np.ravel(np.subtract(function(source + move), function(source - move), dtype=FLOAT))
        if abs(change).max() > 1e-7 * abs(np.asarray(function(source), FLOAT)).max():  # not just rounding
            rows.append(change / abs(change).max())
    return np.array(rows)


def build(op: type[Op], shapes: Sequence[tuple[int, ...]], options: dict[str, Any]) -> Op:
    """The op, on an Input of each shape."""
    inputs = []
    for at, shape in enumerate(shapes):
        name = op.input_names[min(at, len(op.input_names) - 1)]
        inputs.append(Input(f"{name}{at}" if op.is_variadic else name, shape, input_type(op, name)))
    return op(*inputs, **options)


def limits_of(domain: Domain | None) -> Limits:
    """Finite ends for the numbers that are drawn."""
    if isinstance(domain, Indices):
        return 0, int(domain.count) - 1
    if domain is None or callable(domain):
        return SOURCE_LIMITS if domain else DEFAULT_LIMITS
    reach = DEFAULT_LIMITS[1] * max([1, *(abs(end) for end in domain if math.isfinite(end))])
    return max(float(domain[0]), -reach), min(float(domain[1]), reach)


def into(limits: Limits, values: Any) -> Array:
    """`values`, with those outside the `limits` negated or, failing that, wrapped around."""
    low, high = limits
    is_inside = (low <= values) & (values <= high)
    if not is_inside.all():
        decimals = 4 - math.floor(math.log10(high - low or 1))
        wrapped = np.round(low + (high - low) * (abs(values) / 10 % 1), decimals).clip(low, high)
        values = np.where(is_inside, values, np.where((low <= -values) & (-values <= high), -values, wrapped))
    return np.asarray(values, FLOAT)


def ordinary_sources(node: Op, rng: np.random.Generator, reach: float = 0) -> list[Any]:
    """An array for each input with nothing special about it, before any domain's function is applied.

    With a `reach`, the numbers lie on both sides of 0 within it, and never tie.
    """
    arrays: list[Any] = []
    for position, source in enumerate(node.inputs):
        domain = node.domain_of(position)
        if isinstance(domain, Indices):
            arrays.append(rng.integers(int(domain.count), size=source.shape, dtype=INTEGER))
        else:
            numbers = rng.uniform(0.1, 0.9, source.shape)
            numbers = numbers * rng.choice([-reach, reach], source.shape) if reach else numbers.round(2)
            arrays.append(into(limits_of(domain), numbers))
    return arrays


def example_of(node: Op, drawn: list[Any], upstream: Array) -> Example | None:
    """None if a domain's function refuses what was drawn."""
    with suppress(Exception), np.errstate(all="ignore"):
        inputs = mapped(node, drawn)
        if not any(np.isnan(each).any() for each in inputs):
            return Example(node, inputs, upstream, drawn)
    return None


def mapped(node: Op, sources: list[Array]) -> tuple[Array, ...]:
    """The inputs that the domains' functions, where there are any, make from the `sources`."""
    inputs = []
    for position, source in enumerate(sources):
        domain = node.domain_of(position)
        inputs.append(np.asarray(domain(source.copy()), FLOAT) if callable(domain) else source)
        if inputs[-1].shape != source.shape:
            raise ShapeError(f"the domain's function for {node.input_name(position)} must keep the shape")
    return tuple(inputs)
