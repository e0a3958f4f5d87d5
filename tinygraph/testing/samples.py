"""Small cases on which a wrong rule fails, with their Jacobians. A cause must explain every one of them."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from random import Random
from typing import Any

import numpy as np

from ..arrays import FLOAT, Array, read_only
from ..ops import Op
from . import search
from .case import Case, Direction, input_labels, random_weights
from .example import positions_with_rules
from .space import NoShapes, Space, example_of, ordinary_sources

MAX_ELEMENTS = 150
OTHER_SHAPES = 5


class Sample:
    """The rule for the input `name`, at one case."""

    def __init__(self, case: Case, name: str) -> None:
        self.case, self.name, self.x = case, name, case.inputs[name]
        self.arguments = {"grad": case.upstream, "out": case.out.reshape(case.upstream.shape), **case.inputs}

    @cached_property
    def directions(self) -> Array:
        return self.case.tangents.get(self.name, np.eye(self.x.size))

    def run(self, **changed: Any) -> Array:
        """The rule's result, with some arguments `changed`. It is NaN if the rule raises."""
        arguments = map(read_only, (self.arguments | changed).values())
        try:
            return np.array(self.case.rules[self.name](*arguments), FLOAT)
        except Exception:
            return np.array(np.nan)

    @cached_property
    def actual(self) -> Array:
        return self.run()

    @cached_property
    def jacobian(self) -> Array:
        """By central differences, with a row for each output."""
        case, span, columns = self.case, self.case.spans[self.name], []
        h = 1e-6 * (abs(self.x).max() or 1)
        for by in self.directions:
            direction = Direction(np.arange(span.start, span.stop), by)
            change = case.output_at(case.step(direction, h)) - case.output_at(case.step(direction, -h))
            columns.append(change / (2 * h))
        return _without_noise(np.transpose(columns))

    @cached_property
    def rule_jacobian(self) -> Array:
        """The Jacobian that the rule implies: its result for each one-hot upstream gradient."""
        one_hots = np.eye(self.case.out.size).reshape(-1, *self.case.upstream.shape)
        rows = [self.directions @ self.run(grad=each).reshape(self.x.size) for each in one_hots]
        return _without_noise(np.array(rows))

    @cached_property
    def expected(self) -> Array:
        return self.case.upstream.ravel() @ self.jacobian

    def is_right(self, gradient: Any) -> bool:
        if np.shape(gradient) != self.x.shape:
            return False
        return close(self.directions @ np.ravel(gradient), self.expected)

    def for_input(self, name: str) -> "Sample":
        return Sample(self.case, name)


def close(a: Any, b: Any) -> bool:
    """Equal to six digits of the largest element."""
    return np.shape(a) == np.shape(b) and bool(np.all(abs(a - b) <= 1e-6 * np.max(np.abs(b), initial=1e-300)))


def holds(test: Callable[[Sample], Any], samples: list[Sample]) -> bool:
    """Whether the test is true of every sample. It is false where it makes no sense for the shapes."""
    with suppress(Exception):
        return bool(samples) and all(map(test, samples))
    return False


def samples_in_same_shapes(case: Case, name: str) -> list[Sample]:
    """The rule on ordinary numbers, in this case's shapes."""
    if case.tangents:  # ordinary numbers are not in a structured domain
        return []
    rng, centre, cases = np.random.default_rng(0), case.ordinary(0), []
    for _ in range(12 if case.x.size < 30 else 3):
        move = 2 * (case.ordinary() - centre) * rng.uniform(-1, 1, centre.size)
        moved = case.moved_to(np.clip(centre + case.inward(centre, move), *case.bounds))
        cases.append(replace(moved, upstream=random_weights(rng, case.upstream.shape)))
    return samples_of(cases, name)


def samples_in_other_shapes(op: type[Op], name: str, options: Mapping[str, Any], vary: bool) -> list[Sample]:
    """The rule on ordinary numbers, in shapes with few short axes, since those hide mistakes."""
    try:
        strategy = Space(op, options).nodes(vary)
    except NoShapes:
        return []
    random, rng, cases = Random(vary), np.random.default_rng(int(vary)), []
    nodes = [each.value for each in search.draws(strategy, random, 24)]
    nodes = [node for node in nodes if name in input_labels(node) and _is_small(node)]
    for node in sorted(nodes, key=_short_axes)[:OTHER_SHAPES]:
        sources = ordinary_sources(node, rng, signed=True)
        if example := example_of(node, sources, random_weights(rng, node.shape)):
            cases.append(example.case(positions_with_rules(node)))
    return samples_of(cases, name)


def samples_of(cases: list[Case], name: str) -> list[Sample]:
    small = [each for each in cases if max(each.inputs[name].size, each.upstream.size) <= MAX_ELEMENTS]
    samples = [Sample(each, name) for each in small]
    return [each for each in samples if each.directions.size and np.isfinite(each.jacobian).all()]


def wrong_among(samples: list[Sample]) -> list[Sample]:
    return [each for each in samples if not each.is_right(each.actual)]


def _is_small(node: Op) -> bool:
    return all(np.prod(each.shape) <= MAX_ELEMENTS for each in (node, *node.inputs))


def _short_axes(node: Op) -> tuple[int, int]:
    shapes = [each.shape or (1,) for each in (node, *node.inputs)]
    return sum(shape.count(1) for shape in shapes), sum(shape.count(2) + (shape[-1] < 4) for shape in shapes)


def _without_noise(jacobian: Array) -> Array:
    return np.where(abs(jacobian) < 1e-8 * abs(jacobian).max(), 0, jacobian)
