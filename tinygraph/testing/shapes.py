"""Input shapes that an op takes, and that exercise it.

Only the op knows what it takes. So a short random search first finds some shapes that fit. Hypothesis then
starts from one of those and draws each size anew, and the size moves as near to that as the op allows.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain, cycle
from random import Random
from typing import Any, NamedTuple

import numpy as np
from hypothesis import reject
from hypothesis import strategies as st

from ..ops import Op
from ..shapes import Shape, ShapeError, broadcast, format_shape
from ..shapes.signatures import LEADING_AXES, parse_signature
from ..shapes.sizes import NamedSize, evaluate_all, names_in
from .calls import Inconclusive, describe
from .declarations import default_options, has_default_shapes
from .example import build, mapped, ordinary_sources

Shapes = tuple[tuple[int, ...], ...]

SIZES = [1, 2, 3, 4, 5, 6, 7]
LONG_SIZES = [17, 33, 70, 130]
MAX_ELEMENTS, MAX_WITH_A_LONG_AXIS = 150, 2500  # in an input or the output


class Layout(NamedTuple):
    """The inputs' shapes in terms of names, and a size for each name."""

    patterns: tuple[Shape, ...]
    sizes: dict[str, int]

    def resized(self, names: Sequence[str], size: int) -> "Layout":
        return Layout(self.patterns, self.sizes | dict.fromkeys(names, size))


class Fitting:
    """The shapes that an op takes with the `fixed` and the `changed` options. Only running it tells."""

    def __init__(self, op: type[Op], fixed: dict[str, Any], changed: dict[str, Any]) -> None:
        self.op, self.options = op, fixed | changed
        self.given = {name: x for name, x in (default_options(op) | self.options).items() if type(x) is int}
        # A signature is a promise, so a wrong shape is a failure. An infer_shape may just lack a guard.
        self.is_promised = not changed and op.infer_shape is Op.infer_shape
        self.refusal = ""
        self.output_shape = cache(self._output_shape)

    def shapes(self, layout: Layout) -> Shapes:
        shapes: Shapes = evaluate_all(layout.patterns, layout.sizes | self.given)
        return shapes

    def _output_shape(self, shapes: Shapes) -> tuple[int, ...] | None:
        """None where the op refuses the shapes."""
        try:
            return self._try(shapes)
        except Exception as error:  # a user's infer_shape may well unpack a shape that is too short
            if isinstance(error, TypeError) and "has no option" in str(error):
                raise
            if not self.refusal.startswith("the forward"):
                self.refusal = str(error) if isinstance(error, Inconclusive) else describe(error)
            return None

    @np.errstate(all="ignore")
    def _try(self, shapes: Shapes) -> tuple[int, ...]:
        """The output's shape. Raises if the op refuses the shapes, when it is built or run."""
        node = build(self.op, shapes, self.options)
        floats = [each.shape for each in node.inputs if each.value_type is float]
        if has_default_shapes(self.op) and floats and broadcast(floats) != node.shape:
            raise ShapeError("a mask or labels must not be larger than the other inputs")
        sources = ordinary_sources(node, np.random.default_rng(0))
        inputs = [mapped(node, at, source) for at, source in enumerate(sources)]
        try:
            out = node.forward(*inputs)
        except np.linalg.LinAlgError:  # it refuses these values, and may take others
            return node.shape
        except Exception as error:
            raise Inconclusive(f"the forward pass raises {describe(error)}") from None
        if out is not None and np.shape(out) != node.shape and not self.is_promised:
            raise Inconclusive(
                f"the forward pass returns shape {format_shape(np.shape(out))}, "
                f"but infer_shape gives {format_shape(node.shape)}"
            )
        return node.shape

    def with_room(self, layout: Layout, name: str, size: int) -> int:
        """`size`, or a little more if that lets a kernel slide."""

        def ones(size: int) -> float:
            output = self.output_shape(self.shapes(layout.resized([name], size)))
            return math.inf if output is None else output.count(1)

        if size == 1 or not ones(layout.sizes[name]) or ones(size + 6) >= ones(layout.sizes[name]):
            return size
        return min(range(size, size + 7), key=ones)

    def nearest(self, layout: Layout, name: str, size: int, most_elements: int) -> Layout:
        """The layout with `name` at `size`, or as near to it as fits."""
        old_size, old_shapes = layout.sizes[name], self.shapes(layout)
        old_output = self.output_shape(old_shapes) or ()
        most_elements = max(most_elements, _elements((*old_shapes, old_output)))

        def fits(candidate: Layout) -> bool:
            shapes = self.shapes(candidate)
            output = self.output_shape(shapes) if _elements(shapes) <= most_elements else None
            if output is None or math.prod(output) > most_elements:
                return False
            return size == 1 or output.count(1) <= old_output.count(1)  # so that a kernel still slides

        # With no signature, any two axes of equal size may have to stay equal.
        can_tie = any("." in each for each in layout.sizes)
        equal = [other for other in layout.sizes if can_tie and layout.sizes[other] == old_size]
        groups = [[name], *([name, other] for other in equal if other != name)]
        for each in range(size, old_size, 1 if size < old_size else -1)[:8]:
            for names in [*(groups if each == size else groups[:1]), equal or [name]]:
                if fits(layout.resized(names, each)):
                    return layout.resized(names, each)
        return layout


def find_layouts(fitting: Fitting, numbers: Sequence[int]) -> list[Layout]:
    """Layouts that the op takes, the smallest first. It may need one of the `numbers` as a size."""
    random, found = Random(0), []
    forms = cycle(list(_signature_patterns(fitting.op)) or [None])
    for tries in range(5000):
        # A size of 1 comes last, since broadcasting lets it through where it was never meant.
        pool = [2, 3, 4, 4, 6, 6, 8, 12, *numbers]
        if tries > 2000:
            pool += [1, 1, 1, 1]
        pool = random.sample(pool, random.choice([1, 1, 2, 3]))
        patterns = next(forms)
        if patterns is None:
            layout = _guess(fitting.op, random, pool)
        else:
            names = [name for shape in patterns for size in shape for name in names_in(size)]
            layout = Layout(patterns, {name: random.choice(pool) for name in names})
        shapes = fitting.shapes(layout)
        if _elements(shapes) <= MAX_WITH_A_LONG_AXIS and fitting.output_shape(shapes) is not None:
            found.append(layout)
        if len(found) == 40 or (found and tries > 1000):
            break
    return sorted(found, key=lambda each: (sum(map(len, each.patterns)), _elements(fitting.shapes(each))))


def _signature_patterns(op: type[Op]) -> Iterator[tuple[Shape, ...]]:
    """The inputs of each alternative, with none, one and two axes in place of "..."."""
    if op.signature == "elementwise":
        return
    for form in parse_signature(op.signature):
        for count in range(3 if any(LEADING_AXES in shape for shape in form.inputs) else 1):
            leading = tuple(NamedSize(f"…{at}") for at in range(count))
            yield tuple(leading + shape[1:] if LEADING_AXES in shape else shape for shape in form.inputs)


def _guess(op: type[Op], random: Random, pool: Sequence[int]) -> Layout:
    """Shapes for an op with no signature. Each axis has a name of its own."""

    def shape() -> list[int]:
        return random.choices(pool, k=random.choice([0, 1, 1, 1, 2, 2, 2, 3, 3, 4, 4]))

    count = len(op.input_names) + (random.choice([0, 1, 1, 2]) if op.is_variadic else 0)
    shapes = [shape()] * count
    if random.random() < 0.5:
        if has_default_shapes(op):
            shapes = [each[random.choice([0, 0, 1, len(each)]) :] for each in shapes]
    elif not has_default_shapes(op):
        shapes = [shape() for _ in range(count)]
    patterns = tuple(
        tuple(NamedSize(f"{at}.{axis}") for axis in range(len(each))) for at, each in enumerate(shapes)
    )
    return Layout(patterns, dict(zip(chain(*patterns), chain(*shapes), strict=True)))


@st.composite
def resized_layouts(
    draw: st.DrawFn, fitting: Fitting, layouts: list[Layout], numbers: Sequence[int], is_small: bool
) -> Shapes:
    """Shapes that are square and not, broadcast, with axes of size 1, and now and then a long one."""
    kind = draw(st.integers(0, 9))  # it shrinks to distinct sizes, so that 1/n can't pass for 1/k
    is_distinct, is_long = kind < 2, kind >= 8 and not is_small
    first = draw(st.integers(0, len(layouts) - 1))
    in_turn = layouts[first:] + layouts[:first]
    taken_by_op = (each for each in in_turn if fitting.output_shape(fitting.shapes(each)) is not None)
    layout = next(taken_by_op, None) or reject()

    choices = SIZES[:3] if is_long or is_small else SIZES
    names = list(layout.sizes)
    for name in reversed(names):  # a kernel comes last, and sets the size that its image needs
        size = choices[draw(st.integers(0, len(choices) - 1))]
        taken = [layout.sizes[other] for other in names[names.index(name) + 1 :]]
        while is_distinct and size > 1 and size in taken:
            size += 1
        layout = fitting.nearest(layout, name, fitting.with_room(layout, name, size), MAX_ELEMENTS)
    if is_long and names:
        size = draw(st.sampled_from([*LONG_SIZES, *(number + 1 for number in numbers if number > 8)]))
        layout = fitting.nearest(layout, draw(st.sampled_from(names)), size, MAX_WITH_A_LONG_AXIS)
    return fitting.shapes(layout)


def _elements(shapes: Shapes) -> int:
    return max(map(math.prod, shapes))
