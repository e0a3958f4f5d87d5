"""The Hypothesis strategies behind check_op, for properties of your own.

@given(strategies.examples(tg.Softmax, axis=-1))
def test_rows_sum_to_one(example):
    np.testing.assert_allclose(example.op.forward(*example.inputs).sum(-1), 1)
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from hypothesis import reject
from hypothesis import strategies as st
from numpy.typing import NDArray

from ..ops import Op
from ..shapes.domains import Domain, Indices
from . import values
from .declarations import numbers_in
from .example import Example, build, example_of, ordinary_sources
from .options import alternatives, varied
from .shapes import Fitting, Shapes, find_layouts, resized_layouts

__all__ = ["Example", "arrays", "examples", "input_shapes", "options"]

TINY = 1e-8  # where a stray epsilon shows, and a derivative can still be measured


def examples(op: type[Op], /, **fixed: Any) -> st.SearchStrategy[Example]:
    """An op of this class with its options varied, except the `fixed` ones, and arrays to run it on."""
    return Space(op, fixed).examples()


def options(op: type[Op], /, **fixed: Any) -> st.SearchStrategy[dict[str, Any]]:
    """Keywords that the op accepts: the `fixed` options, and other values for some of the rest."""
    return Space(op, fixed).nodes().map(lambda node: node.options)


def input_shapes(op: type[Op], /, **options: Any) -> st.SearchStrategy[Shapes]:
    """A shape for each input, such that the op takes them with these `options`."""
    return Space(op, options).shapes({})


def arrays(shape: Sequence[int], domain: Domain | None = None) -> st.SearchStrategy[NDArray[Any]]:
    """Arrays in a domain: ordinary, tiny and large, with zeros, ties and the domain's ends."""
    if isinstance(domain, Indices):
        return values.indices(tuple(shape), int(domain.count))
    limits = values.limits_of(domain)
    drawn = st.one_of([values.in_style(style, tuple(shape), limits, [0, 1], 3) for style in values.STYLES])
    return drawn.map(domain) if callable(domain) else drawn


class NoShapes(ValueError):
    """An op that refused all the shapes that were tried."""


class Space:
    """All the examples of one op class: its options, then shapes that fit them, then values."""

    def __init__(self, op: type[Op], fixed: Mapping[str, Any]) -> None:
        self.op, self.fixed = op, dict(fixed)
        self.alternatives = alternatives(op, fixed)
        self.numbers = numbers_in(op, fixed)
        self.sizes = [int(number) for number in self.numbers if 1 < number < 2000 and number % 1 == 0]
        self.usual = Fitting(op, self.fixed, {})
        self._fittings = {repr({}): self.usual}  # by the options that are changed
        self.layouts = find_layouts(self.usual, self.sizes)
        if not self.layouts:
            reason = self.usual.refusal
            raise NoShapes(f"no input shapes were found that {op.__name__} takes\n  Mostly, {reason}")

    def shapes(self, changed: dict[str, Any], is_small: bool = False) -> st.SearchStrategy[Shapes]:
        """Shapes that the op takes with these options `changed`."""
        if repr(changed) not in self._fittings:
            self._fittings[repr(changed)] = Fitting(self.op, self.fixed, changed)
        return resized_layouts(self._fittings[repr(changed)], self.layouts, self.sizes, is_small)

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
            floats = [abs(x) for x in node.options.values() if isinstance(x, float) and np.isfinite(x)]
            numbers = sorted({*self.numbers, *floats})
            for position, source in enumerate(node.inputs):
                domain = node.domain_of(position)
                style = draw(styles) if is_mixed else common
                if isinstance(domain, Indices):
                    drawn.append(draw(values.indices(source.shape, int(domain.count))))
                else:
                    limits = values.limits_of(domain)
                    drawn.append(draw(values.in_style(style, source.shape, limits, numbers, 3 + position)))
            return example_of(node, drawn, draw(values.upstream_gradients(node.shape))) or reject()

        return examples()

    def edge_cases(self) -> Iterator[st.SearchStrategy[Example]]:
        """Each input, and then all, filled with each special value. They are not left to chance."""
        node = build(self.op, self.usual.shapes(self.layouts[0]), self.fixed)
        floats = [at for at, source in enumerate(node.inputs) if source.value_type is float]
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
