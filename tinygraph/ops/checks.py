"""The domains that a run enforces beside Indices, and the op that checks an input and converts its type."""

from collections.abc import Container
from typing import Any

import numpy as np

from ..common.arrays import Array
from ..common.links import topological_order
from ..common.text import printable
from ..nodes import Node
from ..op import Op
from ..shapes import Indices
from .arithmetic import Elementwise
from .selection import OneHot


class Labels(tuple[float, float]):
    """Numbers from 0 to 1. The checker draws from this (low, high)."""

    def contains(self, x: Any) -> Any:
        return (x >= 0.0) & (x <= 1.0)

    def describe(self, name: str, op: object) -> str:
        return f"the labels '{name}' of a cross-entropy must be from 0 to 1"


class Probabilities(tuple[float, float]):
    """Numbers from 0 to 1, or NaN, as after divergence. The checker draws from this (low, high) only."""

    def contains(self, x: Any) -> Any:
        return ~((x < 0) | (x > 1))

    def describe(self, name: str, op: object) -> str:
        return f"the probabilities '{name}' of {op} must be from 0 to 1, as Sigmoid or Softmax gives them"


class Unrounded:
    """Numbers between those at which float32 starts to skip whole numbers."""

    def contains(self, x: Any) -> Any:
        return ~((x <= -(2.0**24)) | (x >= 2.0**24))

    def describe(self, name: str, op: object) -> str:
        return f"'{name}' becomes an index by way of float32, so it must be below 2²⁴ or it would be rounded"


_UNROUNDED = Unrounded()


class Check(Elementwise):
    """out = x, the input of `user` that is called `role`. It raises ValueError if x is not `allowed`."""

    user: Any = None
    role = ""
    allowed: Any = None
    count: Any = None  # for indices. It is an option of its own, since it may be a named size

    def forward(self, x: Array) -> Array:
        if self.allowed is not None and np.count_nonzero(is_valid := self.is_valid(x)) < x.size:
            rule = self._domain().describe(printable(self._source_name()), self.user)
            raise ValueError(f"{rule}, but one is {str(x[~is_valid][0]).removesuffix('.0')}")
        return x

    def backward_x(self, grad: Array, out: Array, x: Array) -> Array:
        return grad

    def is_valid(self, x: Array) -> Any:
        return self._domain().contains(x)

    def _domain(self) -> Any:
        return self.allowed if self.count is None else Indices(self.count)

    def _source_name(self) -> str:
        """The input's name. Indices such as ids[:, 0] go by the name of the node that they were cut from."""
        behind = self.inputs if self.count is None else topological_order(self.inputs)
        names = [node.name for node in behind if node.name is not None]
        return names[-1] if names else self.role


class IndexCheck(Check):
    """The same, and it gives whole numbers."""

    value_type = int


def checked_input(op: Op, position: int, may_round: Container[Node] = ()) -> Node:
    """An input of `op`, behind a check if it needs one. Indices come from the nodes in `may_round`."""
    source: Node = op.inputs[position]
    domain = op.domain_of(position)
    is_mask = source.value_type is bool and isinstance(source, Op)
    user = "CrossEntropy" if isinstance(op, OneHot) else op  # the op that the user wrote
    if isinstance(domain, Indices):
        if is_mask and domain.count == 2:
            return IndexCheck(source)
        if source in may_round and (isinstance(domain.count, str) or domain.count > 2**24):
            source = Check(source, role=op.input_name(position), allowed=_UNROUNDED)
        return IndexCheck(source, user=user, role=op.input_name(position), allowed=domain, count=domain.count)
    if isinstance(domain, Labels | Probabilities) and not is_mask:
        return Check(source, user=user, role=op.input_name(position), allowed=domain)
    if source.value_type is float or is_mask or op.value_type is int:
        return source
    return Check(source, allowed=_UNROUNDED) if op in may_round else Check(source)
