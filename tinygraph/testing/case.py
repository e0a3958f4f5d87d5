"""One thing to check: a forward pass and its rules, at one point, with one upstream gradient."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..common.arrays import FLOAT, Array, Integers, Result, as_numbers, is_sparse, read_only
from ..ops import Op
from ..shapes import format_shape

EVERYWHERE = (-np.inf, np.inf)
HAS_STATE = "it draws random numbers, or keeps something between calls; use nothing but the arguments"
IN_PLACE = "an in-place step such as `x *= 2` or `x[i] = 0`; make a new array instead"
WRONG_SIGNATURE = "the op's `signature` or `infer_shape` doesn't describe it; the default is elementwise"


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
    If the rules need not give `subgradients`, a kink decides nothing.
    """

    forward: Callable[..., Any]
    rules: Mapping[str, Callable[..., Any]]
    inputs: Mapping[str, Any]
    upstream: Array
    limits: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    tangents: Mapping[str, Array] = field(default_factory=dict)
    op: Op | None = None
    subgradients: bool = True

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

    def rule_arguments(self, x: Array) -> list[Any]:
        """grad, out and the inputs. As in a graph, the forward pass runs first."""
        out = self.output_at(x).reshape(self.upstream.shape)
        return [read_only(self.upstream.copy()), read_only(out), *self.arguments(x)]

    def gradient_at(self, x: Array) -> Array:
        """What the rules give, laid out like `x`, or NaN if one of them raises."""
        arguments = self.rule_arguments(x)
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


@dataclass
class Failure(Exception):
    """Something wrong with the rule for the input `name`, or with the forward pass if there is no name."""

    case: Case
    name: str | None
    problem: str
    cause: str = ""
    direction: Direction | None = None  # where the numbers differ
    expected: Array | None = None  # the output of a reference

    @property
    def method(self) -> str:
        """Such as "Outer.backward_a"."""
        method = f"backward_{name_of(self.name)}" if self.name else "forward"
        return f"{type(self.case.op).__name__}.{method}"

    def is_like(self, other: "Failure") -> bool:
        """Whether the same method has the same kind of problem."""
        return self.method == other.method and self.problem.split()[0] == other.problem.split()[0]


class Raised(Failure):
    """A method that raises. It may be right to, at a point with no output or no derivative."""


class Inconclusive(ValueError):
    """Why the rules can't be judged: at one point or, if the op takes no shapes, at any."""


def call(case: Case, name: str | None = None) -> Array:
    """The rule's result for the input `name`, or else the output. All but its numbers are checked."""
    method = case.rules[name] if name else case.forward
    shape = case.inputs[name].shape if name else case.upstream.shape
    arguments = case.rule_arguments(case.x.copy()) if name else case.arguments(case.x.copy())
    # Being read-only doesn't stop np.add.at. Small arrays are enough to see that.
    small = [each for each in arguments if isinstance(each, np.ndarray) and each.size < 10**6]
    before = [each.tobytes() for each in small]

    def run() -> Any:
        try:
            return method(*arguments)
        except Exception as error:
            if isinstance(error, ValueError) and "read-only" in str(error):
                raise Failure(case, name, "changes its arguments", IN_PLACE) from None
            raise Raised(case, name, f"raises {describe(error)}") from error

    returned = run()
    if [each.tobytes() for each in small] != before:
        raise Failure(case, name, "changes its arguments", IN_PLACE)
    if returned is None:
        raise Failure(case, name, "returns None", "a missing `return`")
    try:
        result = as_numbers(returned, "the result").astype(FLOAT)
    except ValueError as error:
        raise Failure(case, name, "does not return an array of real numbers", str(error)) from None
    if result.shape != shape:
        problem = f"returns shape {format_shape(result.shape)} but must return {format_shape(shape)}"
        raise Failure(case, name, problem, "" if name else WRONG_SIGNATURE)
    case.output_at(case.ordinary())  # another run in between, as when threads share a graph
    if not (_same(result, returned) and _same(result, run())):
        raise Failure(case, name, "is not repeatable: the same arguments gave two answers", HAS_STATE)
    return result


def _same(first: Array, second: Array) -> bool:
    return np.array_equal(first, second) or np.allclose(first, second, rtol=1e-13, atol=0, equal_nan=True)


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())}"[:300]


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
