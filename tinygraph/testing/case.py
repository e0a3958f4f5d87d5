"""One thing to check: a forward pass and its rules, at one point, with one upstream gradient."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..common.arrays import FLOAT, Array, Integers, Result, is_sparse, read_only
from ..ops import Op

EVERYWHERE = (-np.inf, np.inf)


class Direction(NamedTuple):
    """A way to move: the elements `where` of a case's `x` go `by` so much each, for a step of 1."""

    where: Integers
    by: Array

    @classmethod
    def of(cls, *where: int) -> "Direction":
        return cls(np.array(where), np.ones(len(where)))

    def dot(self, gradient: Array) -> float:
        """The derivative along this direction, according to a gradient."""
        return float(np.add.reduce(gradient[self.where] * self.by))


@dataclass(frozen=True)
class Case:
    """The inputs that have `rules` are laid end to end as one vector, `x`. The others stay as they are.

    An input with `tangents` lies in a structured domain, and is moved only along those rows.
    """

    forward: Callable[..., Any]
    rules: Mapping[str, Callable[..., Any]]
    inputs: Mapping[str, Any]
    upstream: Array
    limits: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    tangents: Mapping[str, Array] = field(default_factory=dict)
    op: Op | None = None

    @cached_property
    def spans(self) -> dict[str, slice]:
        """Where each input is in `x`."""
        spans, start = {}, 0
        for name in self.rules:
            spans[name] = slice(start, start + self.inputs[name].size)
            start = spans[name].stop
        return spans

    def owner(self, index: int) -> str:
        """The input that an element of `x` belongs to."""
        return next(name for name, span in self.spans.items() if index < span.stop)

    @cached_property
    def x(self) -> Array:
        return np.concatenate([[], *(np.ravel(self.inputs[name]) for name in self.rules)])

    @cached_property
    def out(self) -> Array:
        return self.output_at(self.x)

    def arguments(self, x: Array) -> list[Any]:
        """The inputs at the point `x`, read-only as in a graph."""
        x.setflags(write=False)
        return [
            x[self.spans[name]].reshape(value.shape) if name in self.rules else read_only(value)
            for name, value in self.inputs.items()
        ]

    def output_at(self, x: Array) -> Array:
        """The flat output, or NaN where the forward pass refuses the point."""
        try:
            return np.array(self.forward(*self.arguments(x)), FLOAT).reshape(self.upstream.size)
        except Exception:
            return np.full(self.upstream.size, np.nan)

    def gradient_at(self, x: Array) -> Array:
        """What the rules give, laid out like `x`, or NaN if one of them raises."""
        out = read_only(self.output_at(x).reshape(self.upstream.shape))
        arguments = [read_only(self.upstream), out, *self.arguments(x)]
        try:
            parts = [np.array(rule(*arguments), FLOAT).ravel() for rule in self.rules.values()]
            return np.concatenate(parts).reshape(x.shape)
        except Exception:
            return np.full(x.shape, np.nan)

    def weighted_sum(self, outputs: Array) -> float:
        return float(np.add.reduce(self.upstream.ravel() * outputs))  # `@` would wake BLAS's threads

    def step(self, direction: Direction, h: float) -> Array:
        x = self.x.copy()
        x[direction.where] += h * direction.by
        return x

    def moved_to(self, x: Array) -> "Case":
        return replace(self, inputs=dict(zip(self.inputs, self.arguments(x), strict=True)))

    def with_all_moving(self) -> "Case":
        """The same forward pass, with every dense and finite input of floats in `x`. It has no real rules."""
        names = [
            name
            for name, array in self.inputs.items()
            if name in self.rules
            or (not is_sparse(array) and array.dtype == FLOAT and np.isfinite(array).all())
        ]
        return replace(self, rules=dict.fromkeys(names, self.forward))

    @cached_property
    def bounds(self) -> Array:
        """The lowest and the highest value of each element of `x`."""
        ends = np.array([self.limits.get(name, EVERYWHERE) for name in self.rules], FLOAT).reshape(-1, 2)
        return ends.T.repeat([self.inputs[name].size for name in self.rules], axis=1)

    def room(self, direction: Direction) -> tuple[float, float]:
        """The longest steps backward and forward that stay within the bounds."""
        ends = (self.bounds[:, direction.where] - self.x[direction.where]) / direction.by
        return -ends.min(axis=0).max(), ends.max(axis=0).min()

    def inward(self, start: Array, move: Array) -> Array:
        """`move`, reversed for the elements that it would take out of bounds."""
        low, high = self.bounds
        return np.where((low <= start + move) & (start + move <= high), move, -move)

    def ordinary(self, distance: float = 1.0) -> Result:
        """An ordinary point: a fraction of `distance` from 0, or from the nearest bound."""
        low, high = self.bounds
        start = np.clip(0, low, high)
        reach = np.minimum(np.maximum(1, abs(start)), (high - low) / 2)
        return start + self.inward(start, distance * reach * self.fractions)

    @cached_property
    def fractions(self) -> Array:
        """A fraction for each element of `x`, so that elements that are moved together don't stay equal."""
        return np.random.default_rng(0).uniform(0.3, 0.9, self.x.size)


def input_labels(op: Op) -> list[str]:
    """The name of each input. Those of `*xs` are "xs[0]", "xs[1]" and so on."""
    if not op.is_variadic:
        return list(op.input_names)
    *single, many = op.input_names
    return single + [f"{many}[{at}]" for at in range(len(op.inputs) - len(single))]


def name_of(label: str) -> str:
    return label.partition("[")[0]


def random_weights(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """Weights of both signs, none so small that it would hide its element."""
    weights = rng.uniform(-1, 1, shape)
    return np.asarray(weights + np.copysign(0.5, weights))
