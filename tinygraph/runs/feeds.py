"""From the arrays that are fed by name to a run's leaves and sizes, and from its gradients back to names."""

import math
import os
from collections.abc import Mapping, Sequence
from functools import lru_cache
from numbers import Integral
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from ..common.arrays import FLOAT, INTEGER, Array, as_numbers, is_sparse, read_only
from ..common.text import printable
from ..nodes import Constant, Input, Node, Parameter
from ..op import Op, SizeValue
from ..ops import Index
from ..passes import Plan, Values
from ..rewrites import cached_property
from ..shapes import Shape, ShapeError, Sizes, bind_sizes, evaluate, evaluate_all, format_shape
from ..shapes.declarations import op_key
from ..shapes.indexing import basic_index
from ..shapes.sizes import has_named_size

if TYPE_CHECKING:
    from ..graph import Graph

SIZES_KEPT = 256  # how many sets of sizes a graph remembers its checks for
# The cells in one feed, and in any array that grows with the feeds, past which a run goes in blocks of rows.
LARGEST_WHOLE_FEED, LARGEST_WHOLE_ARRAY = 1_000_000, 16_000_000


class Feeder:
    def __init__(self, names: Mapping[Node, str], dtype: np.dtype[Any] | None = None) -> None:
        self._names = names
        by_type = {node.dtype: node for node in names if isinstance(node, Parameter)}
        if len(by_type) > 1:
            listed = " and ".join(f"{parameter} is {each}" for each, parameter in by_type.items())
            raise TypeError(f"a graph computes in one type, but {listed}. Give them all the same dtype")
        self.dtype = dtype or next(iter(by_type), FLOAT)
        self.one = read_only(np.ones((), self.dtype))  # ∂L/∂L
        self._fed = {name: node for node, name in names.items() if isinstance(node, Input | Parameter)}
        self._types = {x: self.dtype if x.value_type is float else INTEGER for x in self._fed.values()}
        self.derived = [x for x in names if not x.inputs and not isinstance(x, Input | Parameter | Constant)]
        self._sizes_for = lru_cache(SIZES_KEPT)(self._new_sizes)

    def read(self, feeds: Mapping[str, Any], seed: int = 0, unnamed: object = ()) -> tuple[Values, Sizes]:
        """The leaves' arrays and the sizes. Arrays keep their type, so that large ones convert by blocks."""
        if unnamed:
            raise TypeError("feeds go by name, as in graph.forward(X=...) or graph.forward(**feeds)")
        for name in feeds:
            if name not in self._fed:
                known = ", ".join(f"'{each}'" for each in sorted(self._fed)) or "nothing"
                raise ValueError(printable(f"unknown feed '{name}': this graph can be fed {known}"))
        arrays: Values = {}
        shapes = []
        for name, leaf in self._fed.items():
            if name in feeds:
                array = feeds[name]
                if type(array) is not np.ndarray or array.dtype is not self._types[leaf] or not array.size:
                    array = self.convert(leaf, array)
            elif isinstance(leaf, Parameter):
                array = leaf.value
            else:
                raise ValueError(f"missing feed '{printable(name)}': every Input needs an array")
            arrays[leaf] = array
            shapes.append(array.shape)
        sizes = self._sizes_for(tuple(shapes))
        for position, node in enumerate(self.derived):
            arrays[node] = node.value_at(sizes, (seed, position))
        return arrays, sizes

    def convert(self, leaf: Node, value: Any) -> Any:
        """A feed as an array, or as a sparse matrix where every op that uses it takes one."""
        what = f"the feed {self._names[leaf]!r}"
        if leaf.value_type is not float:
            return _as_integers(as_numbers(value, what), what)
        if not (is_sparse(value) and isinstance(leaf, Input) and self._may_be_sparse(leaf)):
            return as_numbers(value, what)
        if value.dtype.kind not in "biuf" or 0 in value.shape:
            raise ValueError(f"{what} is empty or not real: it holds {value.dtype}, in shape {value.shape}")
        if value.ndim == 1:
            return value.toarray()
        return value if value.format in ("csr", "csc") else value.tocsr()

    def _may_be_sparse(self, node: Node) -> bool:
        uses: list[Any] = [(op, at) for op in self._names for at, x in enumerate(op.inputs) if x is node]
        return bool(uses) and all(
            op.input_name(at) in op.sparse_inputs and (not op.keeps_sparse or self._may_be_sparse(op))
            for op, at in uses
        )

    @cached_property
    def _sized(self) -> list[Node]:
        """One of each kind of node whose shape must be checked again with numbers. A long chain has few."""
        first_of_kind: dict[object, Node] = {}
        for node in self._names:
            first_of_kind.setdefault(op_key(node) if isinstance(node, Op) else node, node)
        return list(filter(_depends_on_sizes, first_of_kind.values()))

    def _new_sizes(self, shapes: tuple[Shape, ...]) -> Sizes:
        fed = dict(zip(self._fed.values(), shapes, strict=True))
        sizes = Sizes(infer_sizes(self._sized, fed))
        feeds = [shape for leaf, shape in fed.items() if isinstance(leaf, Input)]
        others = [sizes.of(node.shape) for node in self._sized if has_named_size(node.shape)]
        has_large_feed = any(math.prod(shape) > LARGEST_WHOLE_FEED for shape in feeds)
        has_large_array = any(math.prod(shape) > LARGEST_WHOLE_ARRAY for shape in others)
        sizes.are_too_large_to_run_whole = bool(sizes) and (has_large_feed or has_large_array)
        return sizes

    def __reduce__(self) -> tuple[Any, ...]:
        return Feeder, (self._names,)


def leaf_values(plan: Plan, arrays: Values, sizes: Sizes) -> Values:
    """A read-only array for each of the plan's leaves, in the type that it computes in."""
    values = {}
    for leaf in plan.leaves:
        array = arrays[leaf] if leaf in arrays else leaf.value_at(sizes)
        dtype = plan.dtype if leaf.value_type is float else INTEGER
        values[leaf] = read_only(array if array.dtype is dtype else array.astype(dtype))
    return values


class ByName(dict[str, Array]):
    """Arrays by the names of their nodes."""

    def __missing__(self, key: object) -> NoReturn:
        if isinstance(key, Node):
            raise KeyError(f"results go by name, not by node: write [{key.name or 'its name'!r}]")
        raise KeyError(key)


def by_name(graph: "Graph", results: list[Any], sizes: Sizes) -> tuple[Any, dict[str, Array]]:
    """A run's value and its gradients by name, in arrays of their own. Any that was not reached is 0."""
    grads, dtype = ByName(), graph.feeder.dtype
    if len(graph.reached) < len(graph.wrt):
        grads.update({graph.names[node]: np.zeros(sizes.of(node.shape), dtype) for node in graph.wrt})
    for at, node in enumerate(graph.reached, 1):
        grad = results[at]
        grads[graph.names[node]] = grad if grad.flags.writeable else np.array(grad)  # it may share memory
    return np.array(results[0], dtype)[()], grads


def checked_seed(seed: int | None) -> int:
    if seed is not None and not (isinstance(seed, Integral) and seed >= 0):
        raise ValueError(f"seed must be None or a whole number of at least 0, got {seed!r}")
    return int.from_bytes(os.urandom(8)) if seed is None else seed


def _as_integers(array: Any, what: str) -> Any:
    with np.errstate(invalid="ignore"):
        integers = array.astype(INTEGER, copy=False)
    if not np.can_cast(array.dtype, INTEGER) and (changed := array[integers != array]).size:
        raise ValueError(f"{what} must hold whole numbers, since its dtype is int, but one is {changed[0]}")
    return integers


def infer_sizes(order: Sequence[Node], leaf_shapes: Mapping[Any, Shape]) -> dict[str, int]:
    """The number behind each named size. Raises ShapeError if a leaf or an op doesn't fit those numbers."""
    sizes = bind_sizes((leaf, leaf.shape, shape) for leaf, shape in leaf_shapes.items())
    waiting = list(filter(_depends_on_sizes, order))
    while waiting:
        unknown: dict[Node, KeyError] = {}
        for node in waiting:
            try:
                if isinstance(node, Op):
                    _check_shape(node, sizes)
                else:
                    node.value_at(sizes)
            except KeyError as error:  # in the graph of a gradient, a later op may make that size up
                unknown[node] = error
        if len(unknown) == len(waiting):
            first = waiting[0]
            raise ShapeError(f"{first} uses the size {unknown[first]}, which no Input of this graph has")
        waiting = list(unknown)
    return sizes


def _depends_on_sizes(node: Node) -> bool:
    if isinstance(node, Op):
        return has_named_size((*node.options.values(), *(each.shape for each in node.inputs)))
    return isinstance(node, SizeValue)


def _check_shape(op: Op, sizes: dict[str, int]) -> None:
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
        cause = _slice_past_the_end(op, sizes) or f"its inputs give {format_shape(shape)}"
        raise ShapeError(f"{op} must give {format_shape(expected)}, but in this run {cause}")


def _slice_past_the_end(op: Op, sizes: Mapping[str, int]) -> str:
    """How long the axis is, if the op is a slice that reaches past the end of a named size."""
    x = op.inputs[0]
    index = basic_index(op.at_sizes(sizes).index, len(x.shape)) if isinstance(op, Index) else ()
    for axis, entry in enumerate(each for each in index if each is not None):
        length = evaluate(x.shape[axis], sizes)
        reach = max(abs(entry.start or 0), abs(entry.stop or 0)) if isinstance(entry, slice) else 0
        if isinstance(x.shape[axis], str) and reach > length:
            return f"{x} has only {length} " + (f"along axis {axis}" if axis else "rows")
    return ""
