"""From the arrays that a caller feeds by name to an array for each leaf, and a number for each named size."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from numbers import Integral
from typing import Any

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

SIZES_KEPT = 256  # how many sets of sizes a graph remembers its checks for
# The cells in one feed, and in any array that grows with the feeds, past which a run goes in blocks of rows.
LARGEST_WHOLE_FEED, LARGEST_WHOLE_ARRAY = 1_000_000, 16_000_000


class Feeder:
    def __init__(self, names: Mapping[Node, str], dtype: np.dtype[Any] | None = None) -> None:
        self._name_of = names
        self.dtype = dtype or _common_type([node for node in names if isinstance(node, Parameter)])
        self.one = read_only(np.ones((), self.dtype))  # ∂L/∂L
        self._fed = {name: node for node, name in names.items() if isinstance(node, Input | Parameter)}
        self._types = {name: self._type_of(leaf) for name, leaf in self._fed.items()}
        leaves = [node for node in names if not node.inputs]
        self.derived = [node for node in leaves if not isinstance(node, Input | Parameter | Constant)]
        self._sizes_for = lru_cache(SIZES_KEPT)(self._new_sizes)

    def read(
        self, feeds: Mapping[str, Any], seed: int = 0, unnamed: Sequence[Any] = ()
    ) -> tuple[Values, Sizes]:
        """The leaves' arrays and the sizes. Arrays keep their type, so that large ones convert by blocks."""
        if unnamed:
            raise TypeError(
                "feeds go by name: write graph.forward(X=...), or graph.forward(**feeds) for a dict"
            )
        if not feeds.keys() <= self._fed.keys():
            unknown = next(name for name in feeds if name not in self._fed)
            known = ", ".join(f"'{name}'" for name in sorted(self._fed)) or "nothing"
            raise ValueError(printable(f"unknown feed '{unknown}': this graph can be fed {known}"))
        arrays: Values = {}
        for name, leaf in self._fed.items():
            if name in feeds:
                array = feeds[name]
                if type(array) is not np.ndarray or array.dtype is not self._types[name] or not array.size:
                    array = self.convert(leaf, array)
            elif isinstance(leaf, Input):
                raise ValueError(f"missing feed '{printable(name)}': every Input needs an array")
            else:
                array = leaf.value
            arrays[leaf] = array
        sizes = self._sizes_for(*[array.shape for array in arrays.values()])
        for position, node in enumerate(self.derived):
            arrays[node] = node.value_at(sizes, (seed, position))
        return arrays, sizes

    def upstream(self, given: Any, sizes: Sizes) -> Array:
        """∂L/∂output, as a caller gives it."""
        output = next(reversed(self._name_of.keys()))  # type: ignore[call-overload]
        grad: Array = read_only(as_numbers(given, "the upstream gradient").astype(self.dtype, copy=False))
        if grad.shape != sizes.of(output.shape):
            raise ShapeError(
                f"the upstream gradient has shape {format_shape(grad.shape)}, "
                f"but {output} has {format_shape(sizes.of(output.shape))}"
            )
        return grad

    def convert(self, leaf: Node, value: Any) -> Any:
        """A feed as an array, or as a sparse matrix where every op that uses it takes one."""
        what = f"the feed {self._name_of[leaf]!r}"
        if leaf.value_type is not float:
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

    def _type_of(self, leaf: Node) -> np.dtype[Any]:
        return self.dtype if leaf.value_type is float else INTEGER

    def _may_be_sparse(self, node: Node) -> bool:
        uses = [(op, at) for op in self._ops for at, source in enumerate(op.inputs) if source is node]
        return all(
            op.input_name(at) in op.sparse_inputs and (not op.keeps_sparse or self._may_be_sparse(op))
            for op, at in uses
        ) and bool(uses)

    @cached_property
    def _ops(self) -> list[Op]:
        return [node for node in self._name_of if isinstance(node, Op)]

    @cached_property
    def _sized(self) -> list[Node]:
        """One of each kind of node whose shape must be checked again with numbers. A long chain has few."""
        alike = {
            op_key(node) if isinstance(node, Op) else node: node for node in reversed(list(self._name_of))
        }
        kept = set(alike.values())
        return [node for node in self._name_of if node in kept and _depends_on_sizes(node)]

    def _new_sizes(self, *shapes: Shape) -> Sizes:
        fed = dict(zip(self._fed.values(), shapes, strict=True))
        sizes = Sizes(infer_sizes(self._sized, fed))
        feeds = [math.prod(shape) for leaf, shape in fed.items() if isinstance(leaf, Input)]
        others = [math.prod(sizes.of(node.shape)) for node in self._sized if has_named_size(node.shape)]
        if sizes and (
            max(feeds, default=0) > LARGEST_WHOLE_FEED or max(others, default=0) > LARGEST_WHOLE_ARRAY
        ):
            sizes.are_too_large_to_run_whole = True
        return sizes

    def __reduce__(self) -> tuple[Any, ...]:
        return Feeder, (self._name_of,)


def leaf_values(plan: Plan, arrays: Values, sizes: Sizes) -> Values:
    """A read-only array for each of the plan's leaves, in the type that it computes in."""
    values = {}
    for leaf in plan.leaves:
        array = arrays[leaf] if leaf in arrays else leaf.value_at(sizes)
        dtype = plan.dtype if leaf.value_type is float else INTEGER
        values[leaf] = read_only(array if array.dtype is dtype else array.astype(dtype))
    return values


def checked_seed(seed: int | None) -> int:
    if seed is not None and not (isinstance(seed, Integral) and seed >= 0):
        raise ValueError(f"seed must be None or a whole number of at least 0, got {seed!r}")
    return int.from_bytes(os.urandom(8)) if seed is None else seed


def _common_type(parameters: Iterable[Parameter]) -> np.dtype[Any]:
    by_type = {parameter.dtype: parameter for parameter in parameters}
    if len(by_type) > 1:
        listed = " and ".join(f"{parameter} is {dtype}" for dtype, parameter in by_type.items())
        raise TypeError(f"a graph computes in one type, but {listed}. Give them all the same dtype")
    return next(iter(by_type), FLOAT)


def _as_integers(array: Any, what: str) -> Any:
    with np.errstate(invalid="ignore"):
        integers = array.astype(INTEGER, copy=False)
    if not np.can_cast(array.dtype, INTEGER) and (changed := array[integers != array]).size:
        raise ValueError(f"{what} must hold whole numbers, since its dtype is int, but one is {changed[0]}")
    return integers


def infer_sizes(order: Sequence[Node], leaf_shapes: Mapping[Any, Shape]) -> dict[str, int]:
    """The number behind each named size. Raises ShapeError if a leaf or an op doesn't fit those numbers."""
    sizes = bind_sizes((leaf, leaf.shape, shape) for leaf, shape in leaf_shapes.items())
    for node in filter(_depends_on_sizes, order):
        try:
            if isinstance(node, SizeValue):
                evaluate(node.size, sizes)
            elif isinstance(node, Op):
                _check_shape(node, sizes)
        except KeyError as error:
            raise ShapeError(f"{node} uses the size {error}, which no Input of this graph has") from None
    return sizes


def _depends_on_sizes(node: Node) -> bool:
    if isinstance(node, Op):
        return has_named_size((*node.options.values(), *(each.shape for each in node.inputs)))
    return isinstance(node, SizeValue)


def _check_shape(op: Op, sizes: dict[str, int]) -> None:
    """Infer the op's shape again, from numbers: whether a window or a slice fits is known only now."""
    given = [evaluate_all(each.shape, sizes) for each in op.inputs]
    shape = op.at_sizes(sizes).shape_from(given)
    if has_named_size(shape):
        raise ShapeError(f"{op}: given numbers, infer_shape must give numbers, got {format_shape(shape)}")
    for size, number in zip(op.shape, shape, strict=False):
        try:
            evaluate(size, sizes)
        except KeyError:  # a name that the op made up
            sizes[size] = number
    expected = evaluate_all(op.shape, sizes)
    if expected == shape:
        return
    cause = f"its inputs give {format_shape(shape)}"
    for axis, (size, number) in enumerate(zip(op.inputs[0].shape, given[0], strict=True)):
        if isinstance(size, str) and isinstance(op, Index) and _is_cut_short(op, axis, number, sizes):
            cause = f"{op.inputs[0]} has only {number} " + (f"along axis {axis}" if axis else "rows")
    raise ShapeError(f"{op} must give {format_shape(expected)}, but in this run {cause}")


def _is_cut_short(op: Index, axis: int, length: int, sizes: Mapping[str, int]) -> bool:
    """Whether a slice reaches past the end of this axis."""
    entries = [
        each for each in basic_index(op.at_sizes(sizes).index, len(op.inputs[0].shape)) if each is not None
    ]
    entry = entries[axis]
    return isinstance(entry, slice) and max(abs(entry.start or 0), abs(entry.stop or 0)) > length
