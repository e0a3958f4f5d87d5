"""From the arrays that a caller feeds by name to an array for each leaf, and a number for each named size."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .arrays import FLOAT, INTEGER, as_numbers, is_sparse
from .nodes import Constant, Derived, Input, Node, Parameter, SizeValue
from .ops import Op
from .plan import SIZES_KEPT
from .shapes import Shape, ShapeError, bind_sizes, format_shape
from .sizes import evaluate, evaluate_all, has_named_size
from .text import printable

Sizes = dict[str, int]


class Feeder:
    def __init__(self, names: Mapping[Node, str]) -> None:
        self._name_of = names
        self._order = order = tuple(names)
        self._named: list[tuple[Any, Any, np.dtype[Any]]] = [
            (node, names[node], node.dtype if isinstance(node, Input) else FLOAT)
            for node in order
            if isinstance(node, Input | Parameter)
        ]
        self._names = {name for _, name, _ in self._named}
        self._constants: dict[Node, Any] = {node: node.value for node in order if isinstance(node, Constant)}
        self._derived = [node for node in order if isinstance(node, Derived)]
        self._sizes: dict[tuple[Shape, ...], Sizes] = {}

    def read(self, feeds: Mapping[str, Any], seed: int = 0) -> tuple[dict[Node, Any], Sizes]:
        """The leaves' arrays and the sizes. Arrays keep their type, so that large ones convert by blocks."""
        if not self._names.issuperset(feeds):
            unknown = next(name for name in feeds if name not in self._names)
            known = ", ".join(f"'{name}'" for name in sorted(self._names)) or "nothing"
            raise ValueError(printable(f"unknown feed '{unknown}': this graph can be fed {known}"))
        arrays: dict[Node, Any] = self._constants.copy()
        shapes = []
        for leaf, name, dtype in self._named:
            if name in feeds:
                array = feeds[name]
                if type(array) is not np.ndarray or array.dtype is not dtype or not array.size:
                    array = self.convert(leaf, array)
            elif isinstance(leaf, Input):
                raise ValueError(f"missing feed '{printable(name)}': every Input needs an array")
            else:
                array = leaf.value
            arrays[leaf] = array
            shapes.append(array.shape)
        sizes = self._sizes.get(key := tuple(shapes))
        if sizes is None:
            if len(self._sizes) >= SIZES_KEPT:
                self._sizes.clear()
            sizes = self._sizes[key] = infer_sizes(self._order, {leaf: x.shape for leaf, x in arrays.items()})
        for position, leaf in enumerate(self._derived):
            arrays[leaf] = leaf.value_at(sizes, (seed, position))
        return arrays, sizes

    def convert(self, leaf: Node, value: Any) -> Any:
        """A feed as an array, or as a sparse matrix where every op that uses it takes one."""
        what = printable(f"the feed '{self._name_of[leaf]}'")
        if isinstance(leaf, Input) and leaf.dtype == INTEGER:
            return _as_integers(as_numbers(value, what), what)
        if not (is_sparse(value) and isinstance(leaf, Input) and self._may_be_sparse(leaf)):
            return as_numbers(value, what)
        if value.dtype.kind not in "biuf" or 0 in value.shape:
            raise ValueError(
                f"{what} is empty or not real: it has shape {value.shape} and holds {value.dtype}"
            )
        if value.ndim == 1:
            return value.toarray()
        return value if value.format in ("csr", "csc") else value.tocsr()

    def _may_be_sparse(self, leaf: Node) -> bool:
        return all(
            op.input_name(position) in op.sparse_inputs
            for op in self._order
            if isinstance(op, Op)
            for position, source in enumerate(op.inputs)
            if source is leaf
        )


def _as_integers(array: Any, what: str) -> Any:
    with np.errstate(invalid="ignore"):
        integers = array.astype(INTEGER, copy=False)
    if not np.can_cast(array.dtype, INTEGER) and (changed := array[integers != array]).size:
        raise ValueError(f"{what} must hold whole numbers, since its dtype is int, but one is {changed[0]}")
    return integers


def infer_sizes(order: Sequence[Node], leaf_shapes: Mapping[Node, Shape]) -> Sizes:
    """The number behind each named size. Raises ShapeError if a leaf or an op doesn't fit those numbers."""
    sizes = bind_sizes((str(leaf), leaf.shape, leaf_shapes[leaf]) for leaf in order if leaf in leaf_shapes)
    for node in order:
        try:
            if isinstance(node, SizeValue):
                evaluate(node.size, sizes)
            elif isinstance(node, Op) and _depends_on_sizes(node):
                _check_shape(node, sizes)
        except KeyError as error:
            raise ShapeError(f"{node} uses the size {error}, which no Input of this graph has") from None
    return sizes


def _depends_on_sizes(op: Op) -> bool:
    return has_named_size((*op.options.values(), *(each.shape for each in op.inputs)))


def _check_shape(op: Op, sizes: Sizes) -> None:
    """Infer the op's shape again, from numbers: whether a window or a slice fits is known only now."""
    shape = op.at_sizes(sizes).shape_from([evaluate_all(each.shape, sizes) for each in op.inputs])
    if has_named_size(shape):
        raise ShapeError(f"{op}: given numbers, infer_shape must give numbers, got {format_shape(shape)}")
    for size, number in zip(op.shape, shape, strict=False):
        try:
            evaluate(size, sizes)
        except KeyError:  # a name that the op made up
            sizes[size] = number
    expected = evaluate_all(op.shape, sizes)
    if expected != shape:
        raise ShapeError(
            f"{op} must give {format_shape(op.shape)}, which is {format_shape(expected)} in this run, "
            f"but its inputs give {format_shape(shape)}"
        )
