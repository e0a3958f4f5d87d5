"""The numbers in an op's inputs, and in the upstream gradient."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from hypothesis import strategies as st
from numpy.typing import NDArray

from ..common.arrays import FLOAT, INTEGER, Array
from ..shapes.domains import Domain, Indices

DEFAULT_LIMITS = (-1000.0, 1000.0)
SOURCE_LIMITS = (-5.0, 5.0)  # of the arrays that a function maps into its domain
SMALLEST = 1e-12  # squares and products of smaller numbers underflow
DRAWN = 12  # Hypothesis draws this many elements of an array. At 20 µs each, the rest are made from them.

Limits = tuple[float, float]
Floats = st.SearchStrategy[float]

ORDINARY = st.integers(-250, 250).map(lambda hundredths: hundredths / 100)
WEIGHTS = st.sampled_from([sign * tenths / 10 for sign in (1, -1) for tenths in range(20, 4, -1)])
STYLES = [
    "counting", "counting down", "ordinary", "positive", "whole", "special", "near special", "large",
    "one scale", "all scales", "any", "positive definite",
]  # fmt: skip


def limits_of(domain: Domain | None) -> Limits:
    """Finite ends for the numbers that are drawn."""
    if isinstance(domain, Indices):
        return 0, int(domain.count) - 1
    if domain is None or callable(domain):
        return SOURCE_LIMITS if domain else DEFAULT_LIMITS
    reach = DEFAULT_LIMITS[1] * max([1, *(abs(end) for end in domain if math.isfinite(end))])
    return max(float(domain[0]), -reach), min(float(domain[1]), reach)


def special_values(limits: Limits, numbers: Sequence[float]) -> list[float]:
    """The ends of the domain, the `numbers` with both signs, and points between and just past them."""
    low, high = limits
    inner = [value for number in numbers for value in (number, -number) if low < value < high]
    between = [(a + b) / 2 for a, b in pairwise(sorted({low, high, *inner}))]
    past = [1.05 * value for value in inner if low < 1.05 * value < high]
    return list(dict.fromkeys([*inner, low, high, *between, *past]))


@st.composite
def in_style(
    draw: st.DrawFn, style: str, shape: tuple[int, ...], limits: Limits, numbers: Sequence[float], first: int
) -> Array:
    """An array within the `limits`. Counting starts at `first`."""
    if style.startswith("counting"):
        return into(limits, counting(shape, first) * (1 if style == "counting" else -1))
    elements = _elements(style, limits, numbers)
    is_discrete = style in ("whole", "special", "near special")
    values = draw(_filled(shape, elements, is_discrete))
    if style == "one scale":
        values = values * draw(_scales(limits))
    if style == "positive definite" and len(shape) > 1 and shape[-1] == shape[-2]:
        values = values @ values.mT / shape[-1] + np.eye(shape[-1])
    return into(limits, np.where(abs(values) < SMALLEST, 0, values))


def _elements(style: str, limits: Limits, numbers: Sequence[float]) -> Floats:
    match style:
        case "positive":
            return st.integers(1, 250).map(lambda hundredths: hundredths / 100)
        case "whole":  # with ties and zeros
            return st.integers(-2, 2).map(float)
        case "special":
            return st.sampled_from(special_values(limits, numbers))
        case "near special":
            centres = st.sampled_from(special_values(limits, numbers))
            return st.tuples(centres, ORDINARY, st.integers(1, 6)).map(_near)
        case "large":  # where sigmoids saturate
            return _between(-60, 60)
        case "all scales":
            return st.tuples(WEIGHTS, _scales(limits)).map(math.prod)
        case "any":
            return _between(*limits)
    return ORDINARY


def _between(low: float, high: float) -> Floats:
    """Evenly spread. From random bytes, `st.floats` would give little but tiny numbers and the two ends."""
    return st.integers(0, 2**32).map(lambda part: low + (high - low) * part / 2**32)


def _near(drawn: tuple[float, float, int]) -> float:
    centre, offset, digits = drawn
    return centre + (centre or 1) * offset * 10.0**-digits


def _scales(limits: Limits) -> Floats:
    largest = math.floor(math.log10(max(map(abs, limits)) or 1))
    return st.integers(min(-11, largest), largest).map(lambda exponent: 10.0**exponent)


def indices(shape: tuple[int, ...], count: int) -> st.SearchStrategy[NDArray[Any]]:
    """Whole numbers below `count`, with repeats and both ends however large it is."""
    elements = st.integers(0, count - 1) | st.sampled_from([0, count - 1, count // 2])
    return _filled(shape, elements, is_discrete=True).map(lambda values: values.astype(INTEGER))


@st.composite
def upstream_gradients(draw: st.DrawFn, shape: tuple[int, ...]) -> Array:
    """Mostly of both signs; now and then all of one sign, or with zeros."""
    kind = draw(st.integers(0, 7))
    if kind < 2:
        return np.asarray(counting(shape, 2) * (-1) ** kind)
    return draw(_filled(shape, WEIGHTS | st.just(0.0) if kind == 7 else WEIGHTS, is_discrete=False))


@st.composite
def _filled(draw: st.DrawFn, shape: tuple[int, ...], elements: Floats, is_discrete: bool) -> Array:
    """The first elements are drawn. The rest repeat them, and are scaled a little unless `is_discrete`."""
    size = math.prod(shape)
    values = np.array([draw(elements) for _ in range(min(size, DRAWN))], FLOAT)
    if size > DRAWN:
        rng = np.random.default_rng(draw(st.integers(0, 255)))
        rest = rng.choice(values, size - DRAWN)
        values = np.concatenate([values, rest if is_discrete else rest * rng.uniform(0.5, 1, rest.size)])
    return values.reshape(shape)


def counting(shape: tuple[int, ...], first: int) -> Array:
    return np.arange(first, first + math.prod(shape), dtype=FLOAT).reshape(shape)


def into(limits: Limits, values: Any) -> Array:
    """`values`, with those outside the `limits` negated or, failing that, wrapped around."""
    low, high = limits
    is_inside = (low <= values) & (values <= high)
    if not is_inside.all():
        decimals = 4 - math.floor(math.log10(high - low or 1))
        wrapped = np.round(low + (high - low) * (abs(values) / 10 % 1), decimals).clip(low, high)
        values = np.where(is_inside, values, np.where((low <= -values) & (-values <= high), -values, wrapped))
    return np.asarray(values, FLOAT)


def tangents(function: Callable[[Array], Any], source: Array, most: int = 8) -> Array:
    """Directions, as rows, in which `function(source)` can move without leaving the function's domain."""
    if source.size <= most:
        moves = np.eye(source.size)
    else:
        moves = np.random.default_rng(0).normal(size=(4, source.size))
    h, rows = 1e-5 * max(1, abs(source).max()), []
    for move in moves.reshape(-1, *source.shape):
        change = np.ravel(np.subtract(function(source + h * move), function(source - h * move), dtype=FLOAT))
        largest = abs(change).max()
        if largest > 1e-7 * abs(np.asarray(function(source), FLOAT)).max():  # not just rounding
            rows.append(change / largest)
    return np.array(rows)
