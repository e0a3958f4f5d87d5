"""A method that symbols can't follow, as one op that calls it."""

import math
from collections.abc import Container, Mapping
from functools import partial
from itertools import accumulate
from typing import Any, Self

import numpy as np

from ..common.arrays import FLOAT, Array
from ..common.spelling import build
from ..nodes import Node
from ..op import Op, Rule
from ..shapes import Indices, Shape, evaluate_all
from ..shapes.fitting import checked, one_for_each
from .tracing import Template, result_shapes, slots


class MethodCall(Op):
    """out = what the `method` of `op` gives. The gradients for `*xs` lie end to end, in one vector."""

    op: Any = None
    method = "forward"
    shape: Shape = ()
    dtype = FLOAT

    @property
    def label(self) -> str:
        return f"{type(self.op).__name__}.{self.method}"

    def infer_shape(self, *shapes: Shape) -> Shape:
        return self.shape

    def domain_of(self, position: int) -> Indices | None:
        at = position if self.method == "forward" else position - 2
        domain = self.op.domain_of(at) if at >= 0 else None
        return domain if isinstance(domain, Indices) else None

    def options_with_sizes(self) -> list[str]:
        return ["shape", "op"]

    def at_sizes(self, sizes: Mapping[str, int]) -> Self:
        op, shape = self.op.at_sizes(sizes), evaluate_all(self.shape, sizes)
        return self.with_inputs(self.inputs, op=op, shape=shape)

    def forward(self, *arguments: Array) -> Any:
        op, method = self.op, self.method
        result = getattr(op, method)(*arguments)
        if not op.gives_list(method):
            return checked(result, self.shape, self.dtype, op, method)
        xs = arguments[1 + len(op.input_names) :]
        parts = [  # None will do for a gradient that is not needed
            np.zeros(x.shape, self.dtype) if part is None else checked(part, x.shape, self.dtype, op, method)
            for x, part in one_for_each(result, xs, op, method)
        ]
        return np.concatenate(parts, axis=None)

    def rules(self, needed: Container[Node]) -> list[Rule]:
        raise ValueError(
            f"{self.label} has no formula, so its gradient can't be differentiated again. "
            "Write the rule in NumPy's arithmetic, with no branch on values or sizes"
        )


def as_call(op: Op, method: str, dtype: np.dtype[Any]) -> Template:
    """The method as one opaque call, from which each of its results is cut."""
    arguments, shapes = slots(op, method), result_shapes(op, method)
    call = partial(MethodCall, *arguments, op=op, method=method, dtype=dtype)
    if not op.gives_list(method):
        return Template(arguments, [call(shape=shapes[0])])
    *ends, length = accumulate(map(math.prod, shapes))
    parts = build(np.split, call(shape=(length,)), ends)
    return Template(arguments, [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)])
