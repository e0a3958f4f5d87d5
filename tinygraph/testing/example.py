"""An op with arrays to run it on, and the case that checks its rules there."""

from collections.abc import Callable, Container, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..common.arrays import FLOAT, INTEGER, Array
from ..nodes import Input
from ..ops import Op
from ..shapes.domains import Indices
from ..shapes.fitting import ShapeError, one_for_each
from .case import Case, input_labels
from .declarations import has_rule, input_type
from .values import into, limits_of, tangents


@dataclass(frozen=True)
class Example:
    """An `op` built on Inputs, an array for each of its `inputs`, and an `upstream` gradient."""

    op: Op
    inputs: tuple[Any, ...]
    upstream: Array
    sources: dict[int, Array] = field(default_factory=dict, repr=False)
    """By position, the arrays that a domain's function made the inputs from."""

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
                is_discrete = source.size > 1 and not tangents(domain, source).size  # as one-hot rows are
                if not is_discrete:
                    directions[label] = tangents(domain, self.sources.get(position, source))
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


def build(op: type[Op], shapes: Sequence[tuple[int, ...]], options: dict[str, Any]) -> Op:
    """The op, on an Input of each shape."""
    names = [op.input_names[min(at, len(op.input_names) - 1)] for at in range(len(shapes))]
    inputs = [
        Input(f"{name}{at}" if op.is_variadic else name, shape, input_type(op, name))
        for at, (name, shape) in enumerate(zip(names, shapes, strict=True))
    ]
    return op(*inputs, **options)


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
        inputs = tuple(mapped(node, at, source) for at, source in enumerate(drawn))
        sources = {at: source for at, source in enumerate(drawn) if callable(node.domain_of(at))}
        if not any(np.isnan(inputs[at]).any() for at in sources):
            return Example(node, inputs, upstream, sources)
    return None


def mapped(node: Op, position: int, source: Array) -> Array:
    """The input that the domain's function, if there is one, makes from `source`."""
    domain = node.domain_of(position)
    if not callable(domain):
        return source
    array = np.asarray(domain(source.copy()), FLOAT)
    if array.shape != source.shape:
        raise ShapeError(f"the domain's function for {node.input_name(position)} must keep the shape")
    return array
