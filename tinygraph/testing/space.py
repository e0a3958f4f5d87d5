"""All the examples of one op class: its options, then shapes that fit them, then values."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from hypothesis import assume
from hypothesis import strategies as st

from ..common.arrays import FLOAT, INTEGER, Array
from ..ops import Op
from ..shapes import ShapeError, broadcast, format_shape
from ..shapes.domains import Indices
from . import values
from .calls import describe
from .example import Example, build, input_type
from .inspection import default_options, has_default_shapes, numbers_in
from .options import alternatives, varied
from .shapes import Shapes, find_layouts, resized_layouts

TINY = 1e-8  # where a stray epsilon shows, and a derivative can still be measured


class NoShapes(ValueError):
    """An op that refused all the shapes that were tried."""


class Space:
    def __init__(self, op: type[Op], fixed: Mapping[str, Any]) -> None:
        self.op, self.fixed = op, dict(fixed)
        self.defaults = default_options(op) | self.fixed
        self.alternatives = alternatives(op, fixed)
        self.numbers = numbers_in(op, fixed)
        self.sizes = [int(number) for number in self.numbers if 1 < number < 2000 and number % 1 == 0]
        self._output_shapes: dict[tuple[str, Shapes], tuple[int, ...] | None] = {}
        self._refusal = ""
        self.layouts = find_layouts(op, self.defaults, partial(self._output_shape, {}), self.sizes)
        if not self.layouts:
            raise NoShapes(f"no input shapes were found that {op.__name__} takes\n  Mostly, {self._refusal}")

    def shapes(self, changed: Mapping[str, Any], is_small: bool = False) -> st.SearchStrategy[Shapes]:
        """Shapes that the op takes with these options `changed`."""
        output_shape = partial(self._output_shape, changed)
        return resized_layouts(self.layouts, {**self.defaults, **changed}, output_shape, self.sizes, is_small)

    def nodes(self, vary: bool = True, is_small: bool = False) -> st.SearchStrategy[Op]:
        @st.composite
        def nodes(draw: st.DrawFn) -> Op:
            changed = draw(varied(self.alternatives if vary else {}))
            return build(self.op, draw(self.shapes(changed, is_small)), self.fixed | changed)

        return nodes()

    def examples(self, is_small: bool = False) -> st.SearchStrategy[Example]:
        nodes = self.nodes(is_small=is_small)
        styles = st.sampled_from(values.STYLES)

        @st.composite
        def examples(draw: st.DrawFn) -> Example:
            common, is_mixed = draw(styles), draw(st.integers(0, 2)) == 2
            node, drawn = draw(nodes), []
            numbers = sorted({*self.numbers, *_floats_in(node.options)})
            for position, source in enumerate(node.inputs):
                domain = node.domain_of(position)
                style = draw(styles) if is_mixed else common
                if isinstance(domain, Indices):
                    drawn.append(draw(values.indices(source.shape, int(domain.count))))
                else:
                    limits = values.limits_of(domain)
                    drawn.append(draw(values.in_style(style, source.shape, limits, numbers, 3 + position)))
            example = example_of(node, drawn, draw(values.upstream_gradients(node.shape)))
            assume(example is not None)
            assert example is not None
            return example

        return examples()

    def edge_cases(self) -> Iterator[st.SearchStrategy[Example]]:
        """Each input, and then all, filled with each special value. They are not left to chance."""
        node = build(self.op, self.layouts[0].shapes(self.defaults), self.fixed)
        floats = [at for at in range(len(node.inputs)) if input_type(node, node.input_name(at)) == FLOAT]
        groups = [[at] for at in floats]
        if len(floats) > 1:
            groups.append(floats)
        for group in groups:
            limits = values.limits_of(node.domain_of(group[0]))
            special = values.special_values(limits, [*self.numbers, TINY])
            for value in special[: max(3, 60 // len(groups) ** 2)]:
                yield self._filled_with(value, group)

    def _filled_with(self, value: float, positions: list[int]) -> st.SearchStrategy[Example]:
        def fill(shapes: Shapes) -> Example | None:
            node = build(self.op, shapes, self.fixed)
            rng = np.random.default_rng(0)
            drawn = ordinary_sources(node, rng)
            for at in (at for at in positions if at < len(drawn)):
                drawn[at] = np.full(shapes[at], np.clip(value, *values.limits_of(node.domain_of(at))))
            return example_of(node, drawn, values.counting(node.shape, 2))

        return self.shapes({}, is_small=True).map(fill).filter(bool)  # type: ignore[return-value]

    def _output_shape(self, changed: Mapping[str, Any], shapes: Shapes) -> tuple[int, ...] | None:
        key = repr(changed), shapes
        if key not in self._output_shapes:
            self._output_shapes[key] = None
            try:
                self._output_shapes[key] = self._try(changed, shapes)
            except Exception as error:  # a user's infer_shape may well unpack a shape that is too short
                if isinstance(error, TypeError) and "has no option" in str(error):
                    raise
                if not self._refusal.startswith("the forward"):
                    self._refusal = str(error) if isinstance(error, _Refused) else describe(error)
        return self._output_shapes[key]

    @np.errstate(all="ignore")
    def _try(self, changed: Mapping[str, Any], shapes: Shapes) -> tuple[int, ...]:
        """The output's shape. Raises if the op refuses these options and shapes, when it is built or run."""
        node = build(self.op, shapes, {**self.fixed, **changed})
        if has_default_shapes(self.op):
            floats = [
                shape for at, shape in enumerate(shapes) if input_type(node, node.input_name(at)) == FLOAT
            ]
            if floats and broadcast(floats) != node.shape:
                raise ShapeError("a mask or labels must not be larger than the other inputs")
        sources = ordinary_sources(node, np.random.default_rng(0))
        inputs = [_mapped(node, at, source) for at, source in enumerate(sources)]
        try:
            out = node.forward(*inputs)
        except np.linalg.LinAlgError:  # it refuses these values, and may take others
            return node.shape
        except Exception as error:
            raise _Refused(f"the forward pass raises {describe(error)}") from None
        # A signature is a promise, so a wrong shape is a failure. An infer_shape may just lack a guard.
        is_promised = not changed and self.op.infer_shape is Op.infer_shape
        if out is not None and np.shape(out) != node.shape and not is_promised:
            raise _Refused(
                f"the forward pass returns shape {format_shape(np.shape(out))}, "
                f"but infer_shape gives {format_shape(node.shape)}"
            )
        return node.shape


class _Refused(Exception):
    pass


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
            arrays.append(values.into(values.limits_of(domain), numbers))
    return arrays


def example_of(node: Op, drawn: list[Any], upstream: Array) -> Example | None:
    """None if a domain's function refuses what was drawn."""
    with suppress(Exception), np.errstate(all="ignore"):
        inputs = tuple(_mapped(node, at, source) for at, source in enumerate(drawn))
        sources = {at: source for at, source in enumerate(drawn) if callable(node.domain_of(at))}
        if not any(np.isnan(inputs[at]).any() for at in sources):
            return Example(node, inputs, upstream, sources)
    return None


def _mapped(node: Op, position: int, source: Array) -> Array:
    domain = node.domain_of(position)
    if not callable(domain):
        return source
    array = np.asarray(domain(source.copy()), FLOAT)
    if array.shape != source.shape:
        raise ShapeError(f"the domain's function for {node.input_name(position)} must keep the shape")
    return array


def _floats_in(options: Mapping[str, Any]) -> list[float]:
    return [abs(value) for value in options.values() if isinstance(value, float) and np.isfinite(value)]
