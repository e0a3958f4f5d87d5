"""Tries a method on numbers, to see that a trace or a copy really does the same."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from ..common.arrays import FLOAT
from ..common.links import topological_order
from ..nodes import Input, Node
from ..ops import Op, Sum
from ..passes import OnArrays, Plan
from ..rewrites import plan_for
from ..runs.feeds import infer_sizes, leaf_values
from ..shapes import Indices, ShapeError, Sizes, evaluate, evaluate_all, names_in
from .tracing import Template, as_list, is_trusted, scratch_copy, trace

# The first named size, and how far values are from 0. The last two are for ops that need long axes.
_TRIALS = ((2, 1.0), (5, 4.0), (3, 30.0), (7, math.inf), (16, 1.0), (64, 4.0))
_ENOUGH = 4
_MAX_ELEMENTS = 100_000
_passed: set[object] = set()  # the built-in ops' declared formulas, which need only one trial in a process


class Trial(NamedTuple):
    arguments: list[Any]
    sizes: dict[str, int]
    results: list[Any]

    @property
    def is_large(self) -> bool:
        return any(np.abs(each).max() > 30 for each in self.arguments)

    def run(self, plan: Plan, slots: Sequence[Node]) -> list[Any]:
        """The plan's outputs, with the arguments in the `slots`."""
        arrays, sizes = dict(zip(slots, map(np.asarray, self.arguments), strict=True)), Sizes(self.sizes)
        return plan.run(leaf_values(plan, arrays, sizes), None, OnArrays(plan, sizes))

    def agrees(self, others: Sequence[Any]) -> bool:
        """On large values the others may overflow, as a textbook's form does sooner than careful code."""
        for other, result in zip(others, self.results, strict=True):
            if np.shape(other) != result.shape:
                return False
            is_close = np.isclose(other, result, 1e-7, 1e-12, equal_nan=True)
            if not np.all(is_close | (self.is_large & ~np.isfinite(other))):
                return False
        return True


@np.errstate(all="ignore")
def verified_trace(op: Op, method: str, text: str | None = None, dtype: np.dtype[Any] = FLOAT) -> Template:
    """`trace`, which raises TypeError unless the result agrees with the method on numbers."""
    if text is None and is_trusted(op):
        with suppress(Exception):
            return trace(op, method, None, dtype)
    template = _any_trace(op, method, text, dtype)
    is_built_in = is_trusted(op) and type(op).__module__.startswith("tinygraph.")
    key = (type(op), method, text, repr(op.options)) if is_built_in else None
    if key in _passed:
        return template
    small = _miniature(op)
    tried = template if small is op and dtype == FLOAT else _any_trace(small, method, text, FLOAT)
    results = plan_for(tried.results, (), FLOAT)
    for trial in trials(small, method):
        if not (trial.agrees(trial.run(results, tried.slots)) or _sums_out_of_range(tried, trial)):
            raise TypeError("it gives other numbers than the code")
    if key:
        _passed.add(key)
    return template


def _any_trace(op: Op, method: str, text: str | None, dtype: np.dtype[Any]) -> Template:
    try:
        return trace(op, method, text, dtype, stand_ins=True)
    except Exception:  # it may need real numbers from a function that has a stand-in, as a loop does
        return trace(op, method, text, dtype)


def _sums_out_of_range(template: Template, trial: Trial) -> bool:
    """An overflow inside a sum, as in the textbook's softmax, spoils finite results too."""
    sums = [node for node in topological_order(template.results) if isinstance(node, Sum)]
    try:
        with np.errstate(over="raise", under="raise"):
            if sums:
                trial.run(plan_for(sums, (), FLOAT), template.slots)
    except FloatingPointError:
        return trial.is_large
    return False


def _miniature(op: Op) -> Op:
    """The op on smaller inputs, if its own are large and it takes smaller ones."""
    fixed = [[size for size in source.shape if isinstance(size, int)] for source in op.inputs]
    if max(map(math.prod, fixed)) <= _MAX_ELEMENTS:
        return op
    large = sorted({size for shape in fixed for size in shape if size > 8})
    smaller: dict[Any, Any] = {size: 9 + at for at, size in enumerate(large)}
    shapes: list[Any] = [tuple(smaller.get(size, size) for size in source.shape) for source in op.inputs]
    with suppress(ShapeError):
        return op.relinked([Input("x", shape) for shape in shapes], {"shape": op.shape_from(shapes)})
    return op


def trials(op: Op, method: str) -> Iterator[Trial]:
    """Runs of the method at several sizes, on small and on large values of its domain."""
    random, done = np.random.default_rng(0), 0
    shapes = [source.shape for source in op.inputs]
    names = dict.fromkeys(name for shape in shapes for size in shape for name in names_in(size))
    for first_size, reach in _TRIALS:
        sizes = {name: first_size + at for at, name in enumerate(names)}
        try:
            sizes = infer_sizes([op], {Input("x", name): (size,) for name, size in sizes.items()})
            arguments = [_draw(op, at, sizes, reach, random) for at in range(len(shapes))]
        except ValueError:
            continue
        sized = scratch_copy(op).at_sizes(sizes)
        results = [np.asarray(sized.forward(*map(np.array, arguments)), float)]
        if method != "forward":
            arguments = [random.normal(size=results[0].shape), results[0], *arguments]
            result = getattr(sized, method)(*map(np.array, arguments))
            results = [np.asarray(each, float) for each in as_list(result, op, method)]
        yield Trial(arguments, sizes, results)
        done += 1
        if done == _ENOUGH:
            return
    if not done:
        raise TypeError("no sizes were found to try it at")


def _draw(op: Op, position: int, sizes: dict[str, int], reach: float, random: np.random.Generator) -> Any:
    shape = evaluate_all(op.inputs[position].shape, sizes)
    domain = op.domain_of(position)
    if isinstance(domain, Indices):
        return random.integers(evaluate(domain.count, sizes), size=shape)
    if callable(domain):
        return np.asarray(domain(random.uniform(-1, 1, shape) * min(reach, 4)), float)
    low, high = np.clip(domain or (-1000.0, 1000.0), -1e6, 1e6)
    centre = np.clip(0, low, high)
    return random.uniform(max(low, centre - reach), min(high, centre + reach), shape)
