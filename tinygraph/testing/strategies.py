"""The Hypothesis strategies behind check_op, for properties of your own.

@given(strategies.examples(tg.Softmax, axis=-1))
def test_rows_sum_to_one(example):
    np.testing.assert_allclose(example.op.forward(*example.inputs).sum(-1), 1)
"""

from collections.abc import Sequence
from typing import Any

from hypothesis import strategies as st
from numpy.typing import NDArray

from ..ops import Op
from ..shapes.domains import Domain, Indices
from . import values
from .example import Example
from .shapes import Shapes
from .space import Space

__all__ = ["Example", "arrays", "examples", "input_shapes", "options"]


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
