"""A wrong rule on fresh, ordinary inputs. A cause must explain every one of them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from random import Random
from typing import Any

import numpy as np

from ..common.arrays import FLOAT, Array, read_only
from .case import Case, Direction, Inconclusive, input_labels, random_weights
from .compare import UPSTREAM_SCALES
from .differences import central_difference
from .example import example_of, ordinary_sources
from .search import draws
from .shapes import MAX_ELEMENTS, Space, nodes
from .steps import Place, Run

SAMPLES = 5  # of each kind
STEP = 1e-6


class Sample:
    """The rule for the input `name` at one case, compared with the `slope` along one random `direction`."""

    def __init__(self, case: Case, name: str) -> None:
        self.case, self.name = case, name
        self.x, self.rule = case.inputs[name], case.rules[name]
        self.arguments = {"grad": case.upstream, "out": case.out.reshape(case.upstream.shape), **case.inputs}
        rng, span = np.random.default_rng(self.x.size), case.spans[name]
        by = random_weights(rng, (self.x.size,))
        if name in case.tangents:
            by = random_weights(rng, (len(case.tangents[name]),)) @ case.tangents[name]
        self.direction = Direction(np.arange(span.start, span.stop), by)
        self.slope = central_difference(case, self.direction, STEP)
        self.actual = self.result(case.upstream)

    def result(self, upstream: Array) -> Array:
        """What the rule gives, or NaN if it raises."""
        try:
            arguments = map(read_only, (self.arguments | {"grad": upstream}).values())
            return np.array(self.rule(*arguments), FLOAT)
        except Exception:
            return np.array(np.nan)

    def along(self, gradient: Array) -> float:
        """The slope according to a gradient, or NaN if it has the wrong shape."""
        return np.sum(gradient.ravel() * self.direction.by) if gradient.shape == self.x.shape else np.nan

    def agree(self, first: float, second: float) -> bool:
        rounding = 1e-9 * abs(self.case.upstream.ravel() * self.case.out).sum()
        return bool(abs(first - second) <= 1e-6 * (abs(self.slope) + abs(second)) + rounding < np.inf)

    def is_right(self, gradient: Array) -> bool:
        return self.agree(self.along(gradient), self.slope)

    def gives(self, slope: float) -> bool:
        """Whether the rule, as it is, gives this slope."""
        return self.agree(self.along(self.actual), slope)

    def scales_as(self, power: int) -> bool:
        """Whether the rule's result is proportional to this power of the upstream gradient."""
        scales = (*UPSTREAM_SCALES, 0)
        return all(are_close(self.result(self.case.upstream * k), self.actual * k**power) for k in scales)

    def is_swapped_with(self, name: str) -> bool:
        other = Sample(self.case, name)
        return self.is_right(other.actual) and other.is_right(self.actual)

    @cached_property
    def forward_run(self) -> Run:
        return Run(self.case.forward, self.case.inputs, {})

    def slope_change(self, place: Place, edit: Callable[..., Any], *arguments: Any) -> float:
        """What an edit of the forward pass adds to the slope. It is `Run.held` or `Run.skipped`."""
        case, edits = self.case, {place: partial(edit, self.forward_run, *arguments)}
        sides = (case.moved_to(case.step(self.direction, h)).inputs for h in (STEP, -STEP))
        after, before = (case.weighted_sum(Run(case.forward, x, edits).result.ravel()) for x in sides)
        return (after - before) / (2 * STEP) - self.slope

    @cached_property
    def jacobian(self) -> Array:
        """By central differences, with a row for each output."""
        case, moves = self.case, map(Direction.of, self.direction.where)
        changes = [case.output_at(case.step(by, STEP)) - case.output_at(case.step(by, -STEP)) for by in moves]
        return np.transpose(changes) / (2 * STEP)

    @cached_property
    def rule_jacobian(self) -> Array:
        """The Jacobian that the rule implies: its result for each one-hot upstream gradient."""
        one_hots = np.eye(self.case.out.size).reshape(-1, *self.case.upstream.shape)
        return np.array([self.result(each).reshape(self.x.size) for each in one_hots])

    def drops_uses(self) -> bool:
        """Whether each element that is used keeps some of its uses, or one share of a repeated index."""
        true, kept = self.jacobian, self.rule_jacobian
        shares = np.where(kept != 0, np.round(true / kept).clip(1, self.most_repeats()), 0)
        return are_close(true * kept.any(axis=0), true) and are_close(kept * shares, true * (kept != 0))

    def most_repeats(self) -> int:
        indices = [each for each in self.case.inputs.values() if each.dtype.kind == "i"]
        return max((int(np.unique_counts(each).counts.max()) for each in indices), default=1)


def are_close(a: Array, b: Array) -> bool:
    """Equal to six digits of the largest element."""
    return a.shape == b.shape and bool(np.all(abs(a - b) <= 1e-6 * np.max(abs(b), initial=0)))


def are_off_by(samples: list[Sample], errors: Iterable[float]) -> bool:
    """Whether the rule gives each sample's slope with this error added."""
    return holds(lambda s, error: s.gives(s.slope + error), samples, errors)


def holds(test: Callable[..., Any], samples: list[Sample], *more: Iterable[Any]) -> bool:
    """Whether `test` is true of each sample and its item of `more`. It is false if it makes no sense."""
    with suppress(Exception):
        return bool(samples) and all(map(test, samples, *more))
    return False


def samples_for(case: Case, name: str, fixed: Mapping[str, Any]) -> list[Sample]:
    """Samples in other shapes, with this case's options and with others, and then in its own shapes."""
    cases: list[Case] = []
    if case.op:
        with suppress(Inconclusive):
            cases += _in_other_shapes(Space(type(case.op), case.op.options), name, vary=False)
            cases += _in_other_shapes(Space(type(case.op), fixed), name, vary=True)
    rng, centre = np.random.default_rng(0), case.ordinary(0)
    for scale in () if case.tangents else (2, 2, 2, 2, 4):  # a structured domain has no ordinary numbers
        move = scale * (case.ordinary() - centre) * rng.uniform(-1, 1, centre.size)
        moved = case.moved_to(np.clip(centre + case.inward(centre, move), *case.bounds))
        cases.append(replace(moved, upstream=random_weights(rng, case.upstream.shape)))
    samples = [Sample(each, name) for each in cases if len(each.tangents.get(name, [1]))]
    return [s for s in samples if s.agree(s.slope, central_difference(s.case, s.direction, 5 * STEP))]


def _in_other_shapes(space: Space, name: str, vary: bool) -> Iterator[Case]:
    """They are small, and have few short axes, since those hide mistakes."""
    rng, short_axes = np.random.default_rng(int(vary)), {}
    for node, _ in draws(nodes(space, vary), Random(vary), 24):
        shapes = [each.shape or (1,) for each in (node, *node.inputs)]
        if name in input_labels(node) and max(map(np.prod, shapes)) <= MAX_ELEMENTS:
            ones = sum(shape.count(1) for shape in shapes)
            short_axes[node] = ones, sum(shape.count(2) + (shape[-1] < 4) for shape in shapes)
    for node in sorted(short_axes, key=short_axes.__getitem__)[:SAMPLES]:
        sources = ordinary_sources(node, rng, reach=8 if vary else 2)
        if example := example_of(node, sources, random_weights(rng, node.shape)):
            yield example.case()
