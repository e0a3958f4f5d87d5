"""The Hypothesis strategies behind check_op, for properties of your own.

@given(strategies.examples(tg.Softmax, axis=-1))
def test_rows_sum_to_one(example):
    np.testing.assert_allclose(example.op.forward(*example.inputs).sum(-1), 1)
"""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from hypothesis import reject
from hypothesis import strategies as st
from numpy.typing import NDArray

from ..common.arrays import FLOAT, INTEGER, Array
from ..ops import Op
from ..shapes import Domain, Indices, Shape
from .example import Example, Limits, build, example_of, into, limits_of, ordinary_sources
from .shapes import Shapes, Space, nodes

__all__ = ["Example", "arrays", "examples", "input_shapes", "options"]

TINY = 1e-8  # where a stray epsilon shows, and a derivative can still be measured
SMALLEST = 1e-12  # squares and products of smaller numbers underflow
DRAWN = 12  # Hypothesis draws this many elements of an array. At 20 µs each, the rest are made from them.

Floats = st.SearchStrategy[float]

ORDINARY = st.integers(-250, 250).map(lambda hundredths: hundredths / 100)
WEIGHTS = st.sampled_from([sign * tenths / 10 for sign in (1, -1) for tenths in range(20, 4, -1)])
ELEMENTS = {  # of the styles that don't start from ordinary numbers
    "positive": st.integers(1, 250).map(lambda hundredths: hundredths / 100),
    "whole": st.integers(-2, 2).map(float),  # with ties and zeros
    "large": ORDINARY.map(lambda x: 24 * x),  # where sigmoids saturate
}
STYLES = [
    "counting", "counting down", "ordinary", "positive", "whole", "special", "near special", "large",
    "any scale", "positive definite",
]  # fmt: skip


def examples(op: type[Op], /, **fixed: Any) -> st.SearchStrategy[Example]:
    """An op of this class with its options varied, except the `fixed` ones, and arrays to run it on."""
    return examples_in(Space(op, fixed))


def options(op: type[Op], /, **fixed: Any) -> st.SearchStrategy[dict[str, Any]]:
    """Keywords that the op accepts: the `fixed` options, and other values for some of the rest."""
    return nodes(Space(op, fixed)).map(lambda node: node.options)


def input_shapes(op: type[Op], /, **options: Any) -> st.SearchStrategy[Shapes]:
    """A shape for each input, such that the op takes them with these `options`."""
    return nodes(Space(op, options), vary=False).map(lambda node: tuple(x.shape for x in node.inputs))


def arrays(shape: Sequence[int], domain: Domain | None = None) -> st.SearchStrategy[NDArray[Any]]:
    """Arrays in a domain: ordinary, tiny and large, with zeros, ties and the domain's ends."""
    drawn = st.one_of([_in_style(style, tuple(shape), domain, [0, 1], 3) for style in STYLES])
    return drawn.map(domain) if callable(domain) else drawn


@st.composite
def examples_in(draw: st.DrawFn, space: Space, is_small: bool = False) -> Example:
    """Options, then shapes that fit them, then values, in one style or in one for each input."""
    styles = st.sampled_from(STYLES)
    common, is_mixed = draw(styles), draw(st.integers(0, 2)) == 2
    node, drawn = draw(nodes(space, is_small=is_small)), []
    for at, source in enumerate(node.inputs):
        style = draw(styles) if is_mixed else common
        drawn.append(draw(_in_style(style, source.shape, node.domain_of(at), space.numbers, 3 + at)))
    return example_of(node, drawn, draw(_upstream_gradients(node.shape))) or reject()


def edge_cases(space: Space) -> Iterator[st.SearchStrategy[Example]]:
    """Each input, and then all, filled with each special value. They are not left to chance."""
    node = build(space.op, space.shapes(space.layouts[0]), space.fixed)
    floats = [at for at, source in enumerate(node.inputs) if source.value_type is float]
    groups = [[at] for at in floats]
    if len(floats) > 1:
        groups.append(floats)
    for group in groups:
        special = _special_values(limits_of(node.domain_of(group[0])), [*space.numbers, TINY])
        for value in special[: max(3, 60 // len(groups) ** 2)]:
            yield _filled_with(space, value, group)


@st.composite
def _filled_with(draw: st.DrawFn, space: Space, value: float, positions: list[int]) -> Example:
    node = draw(nodes(space, vary=False, is_small=True))
    drawn = ordinary_sources(node, np.random.default_rng(0))
    for at in (at for at in positions if at < len(drawn)):
        drawn[at] = np.full(node.inputs[at].shape, np.clip(value, *limits_of(node.domain_of(at))))
    return example_of(node, drawn, _counting(node.shape, 2)) or reject()


def _special_values(limits: Limits, numbers: Sequence[float]) -> list[float]:
    """The ends of the domain, the `numbers` with both signs, and points between and just past them."""
    low, high = limits
    inner = [value for number in numbers for value in (number, -number) if low < value < high]
    between = [(a + b) / 2 for a, b in pairwise(sorted({low, high, *inner}))]
    past = [1.05 * value for value in inner if low < 1.05 * value < high]
    return list(dict.fromkeys([*inner, low, high, *between, *past]))


@st.composite
def _in_style(
    draw: st.DrawFn, style: str, shape: Shape, domain: Domain | None, numbers: Sequence[float], first: int
) -> NDArray[Any]:
    """An array for a domain. Counting starts at `first`. Indices have repeats and both ends in any style."""
    limits = limits_of(domain)
    if isinstance(domain, Indices):
        count = int(domain.count)
        indices = st.integers(0, count - 1) | st.sampled_from([0, count - 1, count // 2])
        return draw(_filled(shape, indices, is_discrete=True)).astype(INTEGER)
    if style.startswith("counting"):
        return into(limits, _counting(shape, first) * (1 if style == "counting" else -1))
    if style.endswith("special"):
        values = draw(_filled(shape, st.sampled_from(_special_values(limits, numbers)), is_discrete=True))
    else:
        values = draw(_filled(shape, ELEMENTS.get(style, ORDINARY), is_discrete=style == "whole"))
    if style == "near special":
        offsets = draw(_filled(shape, ORDINARY, is_discrete=False)) / 10 ** draw(st.integers(1, 6))
        values = values + np.where(values == 0, 1, values) * offsets
    if style == "any scale":
        largest = math.floor(math.log10(max(map(abs, limits)) or 1))
        values = values * 10.0 ** draw(st.integers(min(-11, largest), largest))
    if style == "positive definite" and len(shape) > 1 and shape[-1] == shape[-2]:
        values = values @ values.mT / shape[-1] + np.eye(shape[-1])
    return into(limits, np.where(abs(values) < SMALLEST, 0, values))


@st.composite
def _upstream_gradients(draw: st.DrawFn, shape: Shape) -> Array:
    """Mostly of both signs; now and then all of one sign, or with zeros."""
    kind = draw(st.integers(0, 7))
    if kind < 2:
        return np.asarray(_counting(shape, 2) * (-1) ** kind)
    return draw(_filled(shape, WEIGHTS | st.just(0.0) if kind == 7 else WEIGHTS, is_discrete=False))


@st.composite
def _filled(draw: st.DrawFn, shape: Shape, elements: Floats, is_discrete: bool) -> Array:
    """The first elements are drawn. The rest repeat them, and are scaled a little unless `is_discrete`."""
    size = math.prod(shape)
    values = np.array([draw(elements) for _ in range(min(size, DRAWN))], FLOAT)
    if size > DRAWN:
        rng = np.random.default_rng(draw(st.integers(0, 255)))
        rest = rng.choice(values, size - DRAWN)
        values = np.concatenate([values, rest if is_discrete else rest * rng.uniform(0.5, 1, rest.size)])
    return values.reshape(shape)


def _counting(shape: Shape, first: int) -> Array:
    return np.arange(first, first + math.prod(shape), dtype=FLOAT).reshape(shape)
