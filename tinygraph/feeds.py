"""From the arrays that a caller feeds by name to one array for each leaf of a graph."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .arrays import FLOAT, as_numbers, is_sparse
from .nodes import Constant, Input, Node
from .ops import MatMul


class Feeder:
    def __init__(self, order: Sequence[Node]) -> None:
        self._order = order
        self._leaves: list[tuple[Any, Any]] = [
            (node, None if isinstance(node, Constant) else node.name) for node in order if not node.inputs
        ]
        self._names = {name for _, name in self._leaves if name is not None}

    def arrays(self, feeds: Mapping[str, Any]) -> list[Any]:
        """The leaves' arrays, in the graph's order. They aren't floats yet: large ones convert by blocks."""
        if not self._names.issuperset(feeds):
            unknown = next(name for name in feeds if name not in self._names)
            known = ", ".join(f"'{name}'" for name in sorted(self._names)) or "nothing"
            raise ValueError(f"unknown feed '{unknown}': this graph can be fed {known}")
        arrays = []
        for leaf, name in self._leaves:
            if name in feeds:
                array = feeds[name]
                if type(array) is not np.ndarray or array.dtype is not FLOAT or not array.size:
                    array = self._convert(leaf, array)
            elif isinstance(leaf, Input):
                raise ValueError(f"missing feed '{name}': every Input needs an array")
            else:
                array = leaf.value
            arrays.append(array)
        return arrays

    def _convert(self, leaf: Node, value: Any) -> Any:
        what = f"the feed '{leaf.name}'"
        if not (is_sparse(value) and isinstance(leaf, Input) and self._only_multiplies(leaf)):
            return as_numbers(value, what)
        if value.dtype.kind not in "biuf" or 0 in value.shape:
            raise ValueError(
                f"{what} is empty or not real: it has shape {value.shape} and holds {value.dtype}"
            )
        if value.ndim == 1:
            return value.toarray()
        return value if value.format in ("csr", "csc") else value.tocsr()

    def _only_multiplies(self, leaf: Node) -> bool:
        users = [node for node in self._order if leaf in node.inputs]
        return all(isinstance(node, MatMul) and node.inputs[1] is not leaf for node in users)
