"""What runs return: arrays by name, traces and Jacobians."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn, Self

import numpy as np

from ..common.arrays import Array, is_sparse
from ..nodes import Node
from .feeds import infer_sizes
from .table import as_html, as_text, trace_rows

LARGEST_JACOBIAN = 10**9  # elements


class ByName(dict[str, Array]):
    """Arrays by the names of their nodes."""

    def __missing__(self, key: object) -> NoReturn:
        if isinstance(key, Node):
            raise KeyError(f"results go by name, not by node: write [{key.name or 'its name'!r}]")
        raise KeyError(key)


@dataclass(frozen=True, repr=False)
class Trace:
    """One run in full: every node's value, and the gradient of every node between `wrt` and the output."""

    graph: Any
    values: dict[str, Array]
    grads: dict[str, Array]

    @classmethod
    def of(cls, graph: Any, values: Sequence[Any], grads: Sequence[Array]) -> Self:
        """A trace with copies of the `values` of `graph.order`, and of the `grads` of its `grad_nodes`."""
        copies = (x.copy() if is_sparse(x) else np.array(x) for x in values)
        named = (graph.names[node] for node in graph.grad_nodes)
        return cls(
            graph,
            ByName(zip(graph.nodes, copies, strict=True)),
            ByName(zip(named, map(np.array, grads), strict=True)),
        )

    @property
    def sizes(self) -> dict[str, int]:
        """The number behind each named size, such as {"n": 455}."""
        leaves = {node: self.values[name].shape for node, name in self.graph.names.items() if not node.inputs}
        return {str(name): size for name, size in infer_sizes(self.graph.order, leaves).items()}

    def __str__(self) -> str:
        """A table of the nodes: shape, range, share of zeros, the gradient's norm, and the first NaN."""
        return as_text(trace_rows(self))

    def _repr_html_(self) -> str:
        return as_html(trace_rows(self))

    def __repr__(self) -> str:
        return f"<Trace of {len(self.values)} values and {len(self.grads)} gradients>"


def jacobian(
    vjp: Callable[[Array], Mapping[str, Array]],
    shape: tuple[int, ...],
    wrt_shapes: Mapping[str, tuple[int, ...]],
    dtype: np.dtype[Any],
) -> dict[str, Array]:
    """Each row comes from an upstream gradient that is 1 at one element of an output of this `shape`."""
    count = math.prod(shape) * sum(map(math.prod, wrt_shapes.values()))
    if count > LARGEST_JACOBIAN:
        raise ValueError(
            f"this Jacobian has {count:,} elements, over the limit of {LARGEST_JACOBIAN:,}; use vjp"
        )
    jacobians = ByName({name: np.empty(shape + each, dtype) for name, each in wrt_shapes.items()})
    for element in np.ndindex(shape):
        upstream = np.zeros(shape, dtype)
        upstream[element] = 1
        upstream.setflags(write=False)
        for name, grad in vjp(upstream).items():
            jacobians[name][element] = grad
    return jacobians
