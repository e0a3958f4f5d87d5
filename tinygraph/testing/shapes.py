"""Options and input shapes that an op takes, and that exercise it.

Only running the op tells what it takes. So a short random search first finds some shapes that fit. Hypothesis
then starts from one of those and draws each size anew, and the size moves as near to that as the op allows.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, cycle
from random import Random
from typing import Any, NamedTuple

import numpy as np
from hypothesis import reject
from hypothesis import strategies as st

from ..ops import Op
from ..shapes import NamedSize, Shape, ShapeError, broadcast, evaluate_all, format_shape, names_in
from ..shapes.signatures import LEADING_AXES, parse_signature
from .case import Inconclusive, describe
from .declarations import alternatives, default_options, has_default_shapes, numbers_in
from .example import build, mapped, ordinary_sources

Shapes = tuple[tuple[int, ...], ...]

LONG_SIZES = [17, 33, 70, 130]
MAX_ELEMENTS, MAX_WITH_A_LONG_AXIS = 150, 2500  # in an input or the output


class Layout(NamedTuple):
    """The inputs' shapes in terms of names, a size for each name, and the options that are varied."""

    patterns: tuple[Shape, ...]
    sizes: dict[str, int]
    varied: dict[str, Any] = {}

    def resized(self, names: Sequence[str], size: int) -> "Layout":
        return Layout(self.patterns, self.sizes | dict.fromkeys(names, size), self.varied)


class Space:
    """The nodes that can be built from an op class with some `fixed` options."""

    def __init__(self, op: type[Op], fixed: Mapping[str, Any]) -> None:
        self.op, self.fixed, self.usual = op, dict(fixed), {**default_options(op), **fixed}
        self.alternatives = alternatives(op, fixed)
        self.numbers = numbers_in(op, fixed)
        self.sizes = [int(number) for number in self.numbers if 1 < number < 2000 and number % 1 == 0]
        self._outputs: dict[tuple[str, Shapes], Shape | None] = {}
        self._refusal = ""
        self.layouts = self._find_layouts()

    def shapes(self, layout: Layout) -> Shapes:
        counts = {name: x for name, x in (self.usual | layout.varied).items() if type(x) is int}
        return tuple(evaluate_all(each, layout.sizes | counts) for each in layout.patterns)

    def output(self, layout: Layout, most_elements: float = math.inf) -> Shape | None:
        """The output's shape, or None if the op refuses the layout or an input is too large."""
        shapes = self.shapes(layout)
        if _elements(shapes) > most_elements:
            return None
        key = repr(layout.varied), shapes
        if key not in self._outputs:
            try:
                self._outputs[key] = self._run(shapes, layout.varied)
            except Exception as error:  # a user's infer_shape may well unpack a shape that is too short
                if isinstance(error, TypeError) and "has no option" in str(error):
                    raise
                if not self._refusal.startswith("the forward"):
                    self._refusal = str(error) if isinstance(error, Inconclusive) else describe(error)
        return self._outputs.setdefault(key, None)

    @np.errstate(all="ignore")
    def _run(self, shapes: Shapes, varied: dict[str, Any]) -> Shape:
        node = build(self.op, shapes, self.fixed | varied)
        floats = [each.shape for each in node.inputs if each.value_type is float]
        if has_default_shapes(self.op) and floats and broadcast(floats) != node.shape:
            raise ShapeError("a mask or labels must not be larger than the other inputs")
        inputs = mapped(node, ordinary_sources(node, np.random.default_rng(0)))
        try:
            out = node.forward(*inputs)
        except np.linalg.LinAlgError:  # it refuses these values, and may take others
            return node.shape
        except Exception as error:
            raise Inconclusive(f"the forward pass raises {describe(error)}") from None
        # A signature is a promise, so a wrong shape is a failure. An infer_shape may just lack a guard.
        is_promised = not varied and self.op.infer_shape is Op.infer_shape
        if out is not None and np.shape(out) != node.shape and not is_promised:
            returned, inferred = format_shape(np.shape(out)), format_shape(node.shape)
            raise Inconclusive(f"the forward pass returns shape {returned}, but infer_shape gives {inferred}")
        return node.shape

    def _find_layouts(self) -> list[Layout]:
        """Layouts that the op takes, the smallest first. It may need a number in its code as a size."""
        random, found = Random(0), []
        forms = cycle(list(_signature_patterns(self.op)) or [None])
        for tries in range(5000):
            pool = [2, 3, 4, 4, 6, 6, 8, 12, *self.sizes]
            if tries > 2000:  # a size of 1 comes last: broadcasting lets it through where it was never meant
                pool += [1, 1, 1, 1]
            pool = random.sample(pool, random.choice([1, 1, 2, 3]))
            if patterns := next(forms):
                names = [name for shape in patterns for size in shape for name in names_in(size)]
                layout = Layout(patterns, {name: random.choice(pool) for name in names})
            else:
                layout = _guess(self.op, random, pool)
            if self.output(layout, MAX_WITH_A_LONG_AXIS) is not None:
                found.append(layout)
            if len(found) == 40 or (found and tries > 1000):
                found.sort(key=lambda each: (sum(map(len, each.patterns)), _elements(self.shapes(each))))
                return found
        raise Inconclusive(f"no input shapes were found for {self.op.__name__}\n  Mostly, {self._refusal}")

    def with_room(self, layout: Layout, name: str, size: int) -> int:
        """`size`, or a little more if that lets a kernel slide."""

        def ones(size: int) -> float:
            output = self.output(layout.resized([name], size))
            return math.inf if output is None else output.count(1)

        if size == 1 or not ones(layout.sizes[name]) or ones(size + 6) >= ones(layout.sizes[name]):
            return size
        return min(range(size, size + 7), key=ones)

    def nearest(self, layout: Layout, name: str, size: int, most_elements: int) -> Layout:
        """The layout with `name` at `size`, or as near to it as fits."""
        old_size, old_output = layout.sizes[name], self.output(layout) or ()
        most_elements = max(most_elements, _elements((*self.shapes(layout), old_output)))
        # With no signature, any two axes of equal size may have to stay equal.
        equal = [other for other in layout.sizes if "." in other and layout.sizes[other] == old_size]
        pairs = [[name, other] for other in equal if other != name]
        for each in range(size, old_size, 1 if size < old_size else -1)[:8]:
            for names in [[name], *(pairs if each == size else []), equal or [name]]:
                output = self.output(layout.resized(names, each), most_elements)
                if output is None or math.prod(output) > most_elements:
                    continue
                if size == 1 or output.count(1) <= old_output.count(1):  # so that a kernel still slides
                    return layout.resized(names, each)
        return layout


@st.composite
def nodes(draw: st.DrawFn, space: Space, vary: bool = True, is_small: bool = False) -> Op:
    """The op on shapes that are square and not, broadcast, with axes of 1, and now and then a long one."""
    varied = {}
    for option, values in space.alternatives.items() if vary else ():
        is_varied, value = draw(st.booleans()), draw(st.sampled_from(values))  # it shrinks to the default
        if is_varied:
            varied[option] = value
    kind = draw(st.integers(0, 9))  # it shrinks to distinct sizes, so that 1/n can't pass for 1/k
    is_distinct, is_long = kind < 2, kind >= 8 and not is_small
    first = draw(st.integers(0, len(space.layouts) - 1))
    in_turn = (each._replace(varied=varied) for each in space.layouts[first:] + space.layouts[:first])
    layout = next((each for each in in_turn if space.output(each) is not None), None) or reject()

    names = list(layout.sizes)
    for name in reversed(names):  # a kernel comes last, and sets the size that its image needs
        size = 1 + draw(st.integers(0, 2 if is_long or is_small else 6))
        taken = [layout.sizes[other] for other in names[names.index(name) + 1 :]]
        while is_distinct and size > 1 and size in taken:
            size += 1
        layout = space.nearest(layout, name, space.with_room(layout, name, size), MAX_ELEMENTS)
    if is_long and names:
        size = draw(st.sampled_from([*LONG_SIZES, *(number + 1 for number in space.sizes if number > 8)]))
        layout = space.nearest(layout, draw(st.sampled_from(names)), size, MAX_WITH_A_LONG_AXIS)
    return build(space.op, space.shapes(layout), space.fixed | varied)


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


def _elements(shapes: Shapes) -> int:
    return max(map(math.prod, shapes))
