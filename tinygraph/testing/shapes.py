"""Input shapes that an op takes, and that exercise it.

Only the op knows what it takes. So a short random search first finds some shapes that fit. Hypothesis then
starts from one of those and draws each size anew, and the size moves as near to that as the op allows.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, cycle
from random import Random
from typing import Any, NamedTuple

from hypothesis import reject
from hypothesis import strategies as st

from ..ops import Op
from ..shapes import Shape
from ..shapes.signatures import LEADING_AXES, parse_signature
from ..shapes.sizes import NamedSize, evaluate_all, names_in
from .inspection import has_default_shapes

Shapes = tuple[tuple[int, ...], ...]
OutputShape = Callable[[Shapes], tuple[int, ...] | None]  # None where the op refuses the shapes

SIZES = [1, 2, 3, 4, 5, 6, 7]
LONG_SIZES = [17, 33, 70, 130]
MAX_ELEMENTS, MAX_WITH_A_LONG_AXIS = 150, 2500  # in an input or the output


class Layout(NamedTuple):
    """The inputs' shapes in terms of names, and a size for each name."""

    patterns: tuple[Shape, ...]
    sizes: dict[str, int]

    def shapes(self, options: Mapping[str, Any]) -> Shapes:
        given = {name: value for name, value in options.items() if type(value) is int}
        shapes: Shapes = evaluate_all(self.patterns, self.sizes | given)
        return shapes

    def resized(self, names: Sequence[str], size: int) -> "Layout":
        return Layout(self.patterns, self.sizes | dict.fromkeys(names, size))


def find_layouts(
    op: type[Op], options: Mapping[str, Any], output_shape: OutputShape, numbers: Sequence[int]
) -> list[Layout]:
    """Layouts that the op takes, the smallest first. It may need one of the `numbers` as a size."""
    random, found = Random(0), []
    forms = cycle(list(_signature_patterns(op)) or [None])
    for tries in range(5000):
        # A size of 1 comes last, since broadcasting lets it through where it was never meant.
        pool = [2, 3, 4, 4, 6, 6, 8, 12, *numbers]
        if tries > 2000:
            pool += [1, 1, 1, 1]
        pool = random.sample(pool, random.choice([1, 1, 2, 3]))
        patterns = next(forms)
        if patterns is None:
            layout = _guess(op, random, pool)
        else:
            names = [name for shape in patterns for size in shape for name in names_in(size)]
            layout = Layout(patterns, {name: random.choice(pool) for name in names})
        shapes = layout.shapes(options)
        if _elements(shapes) <= MAX_WITH_A_LONG_AXIS and output_shape(shapes) is not None:
            found.append(layout)
        if len(found) == 40 or (found and tries > 1000):
            break
    return sorted(found, key=lambda each: (sum(map(len, each.patterns)), _elements(each.shapes(options))))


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
    draw: st.DrawFn,
    layouts: Sequence[Layout],
    options: Mapping[str, Any],
    output_shape: OutputShape,
    numbers: Sequence[int],
    is_small: bool,
) -> Shapes:
    """Shapes that are square and not, broadcast, with axes of size 1, and now and then a long one."""
    kind = draw(st.integers(0, 9))  # it shrinks to distinct sizes, so that 1/n can't pass for 1/k
    is_distinct, is_long = kind < 2, kind >= 8 and not is_small
    first = draw(st.integers(0, len(layouts) - 1))
    fitting = (
        each
        for each in [*layouts[first:], *layouts[:first]]
        if output_shape(each.shapes(options)) is not None
    )
    layout = next(fitting, None) or reject()

    resizer = _Resizer(options, output_shape, can_tie=any("." in name for name in layout.sizes))
    choices = SIZES[:3] if is_long or is_small else SIZES
    names = list(layout.sizes)
    for name in reversed(names):  # a kernel comes last, and sets the size that its image needs
        size = choices[draw(st.integers(0, len(choices) - 1))]
        taken = [layout.sizes[other] for other in names[names.index(name) + 1 :]]
        while is_distinct and size > 1 and size in taken:
            size += 1
        layout = resizer.nearest(layout, name, resizer.with_room(layout, name, size), MAX_ELEMENTS)
    if is_long and names:
        size = draw(st.sampled_from([*LONG_SIZES, *(number + 1 for number in numbers if number > 8)]))
        layout = resizer.nearest(layout, draw(st.sampled_from(names)), size, MAX_WITH_A_LONG_AXIS)
    return layout.shapes(options)


class _Resizer(NamedTuple):
    options: Mapping[str, Any]
    output_shape: OutputShape
    can_tie: bool  # with no signature, any two axes of equal size may have to stay equal

    def with_room(self, layout: Layout, name: str, size: int) -> int:
        """`size`, or a little more if that lets a kernel slide."""

        def ones(size: int) -> float:
            output = self.output_shape(layout.resized([name], size).shapes(self.options))
            return math.inf if output is None else output.count(1)

        if size == 1 or not ones(layout.sizes[name]) or ones(size + 6) >= ones(layout.sizes[name]):
            return size
        return min(range(size, size + 7), key=ones)

    def nearest(self, layout: Layout, name: str, size: int, most_elements: int) -> Layout:
        """The layout with `name` at `size`, or as near to it as fits."""
        old_size, old_shapes = layout.sizes[name], layout.shapes(self.options)
        old_output = self.output_shape(old_shapes) or ()
        most_elements = max(most_elements, _elements((*old_shapes, old_output)))

        def fits(candidate: Layout) -> bool:
            shapes = candidate.shapes(self.options)
            output = self.output_shape(shapes) if _elements(shapes) <= most_elements else None
            if output is None or math.prod(output) > most_elements:
                return False
            return size == 1 or output.count(1) <= old_output.count(1)  # so that a kernel still slides

        equal = [other for other in layout.sizes if self.can_tie and layout.sizes[other] == old_size]
        groups = [[name], *([name, other] for other in equal if other != name)]
        for each in range(size, old_size, 1 if size < old_size else -1)[:8]:
            for names in [*(groups if each == size else groups[:1]), equal or [name]]:
                if fits(layout.resized(names, each)):
                    return layout.resized(names, each)
        return layout


def _elements(shapes: Shapes) -> int:
    return max(map(math.prod, shapes))
