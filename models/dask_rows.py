"""Rows held by Dask. Each partition is read as `LocalRows` where it lies, and only results travel.

Each row of X must stay beside its own label and weight. Dask puts the rows of a merge, sort or shuffle in a
new order each time that it computes one, and `persist()` hides that there was one. So the order is trusted
only where Dask itself shows it.
"""

from collections.abc import Callable
from copy import copy
from functools import partial, reduce
from itertools import accumulate, pairwise
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
from dask.base import compute
from dask.core import get_dependencies
from dask.dataframe.api import are_co_aligned
from dask.dataframe.dask_expr import Concat, FrameBase, Repartition
from dask.delayed import delayed
from scipy import sparse
from sklearn.metrics import accuracy_score

from .inputs import Array, Matrix, as_block, is_dask
from .labels import as_labels, check_length, check_weights, class_numbers, distinct_labels, sorted_classes
from .rows import Block, LocalRows, Merge, Reader, Result, Rows, add, map_rows, quietly, stack

MERGED_AT_ONCE = 8  # results meet in a tree, so that no worker has to hold them all


class DaskRows(Rows):
    """Nothing is kept between passes, so the data may exceed the workers' memory, and a worker may die."""

    def __init__(self, X: Any, y: Any, weights: Any, reader: Reader, classes: Array | None = None) -> None:
        self._parts, self.n_rows = _labelled_parts(X, y, weights)
        self.n_features = X.shape[1]
        self.is_sparse = sparse.issparse(X._meta)
        self.is_weighted = weights is not None
        self._reader, self._checked = reader, False
        tallies = compute(*(delayed(_tally)(part.y, part.weights, part.start) for part in self._parts))
        self.classes = sorted_classes([labels for labels, _ in tallies]) if classes is None else classes
        self.class_totals = np.zeros(len(self.classes))
        for labels, totals in tallies:
            self.class_totals[class_numbers(labels, self.classes)] += totals

    def reduce(self, work: Callable[[Block], Result], merge: Merge[Result] = add) -> Result:
        reader, classes, checked = self._reader, self.classes, self._checked

        def reduce_partition(X: Matrix, y: Array, weights: Array | None, start: int) -> Result:
            rows = LocalRows(as_block(X), y, weights, reader, classes, start)
            rows.checked = checked
            return rows.reduce(work, merge)

        tasks = [delayed(quietly)(reduce_partition, *part) for part in self._parts]
        while len(tasks) > 1:
            groups = range(0, len(tasks), MERGED_AT_ONCE)
            tasks = [delayed(quietly)(reduce, merge, tasks[at : at + MERGED_AT_ONCE]) for at in groups]
        result: Result = tasks[0].compute()
        self._checked = True
        return result

    def take(self, numbers: Array) -> Block:
        def pick(block: Block) -> Block:
            first, last = np.searchsorted(numbers, [block.start, block.start + len(block.y)])
            return block.take(numbers[first:last] - block.start)

        places = np.searchsorted([part.start for part in self._parts], numbers, side="right") - 1
        holders = copy(self)  # only the partitions that hold these rows are read
        holders._parts = [self._parts[place] for place in np.unique(places)]
        return stack(holders.collect(pick))


def map_lazily(work: Callable[[Matrix, int], Array], X: Any, width: int, like: Array) -> Any:
    """`map_rows` as a Dask array, which computes nothing until asked. `like` is the result for no rows."""

    def map_partition(cells: Matrix, number: int, start: int) -> Array:
        if not cells.shape[0]:
            return like
        if not np.isnan(start):
            return map_rows(work, as_block(cells), width, start)
        try:
            return map_rows(work, as_block(cells), width)
        except ValueError as error:
            raise ValueError(f"In partition {number}: {error}") from None

    lengths = X.chunks[0] if isinstance(X, da.Array) else [np.nan] * X.npartitions
    parts = _partitions(X) if _is_repeatable(X) else _ordered_partitions("X", X)
    tasks = map(delayed(map_partition), parts, range(len(parts)), accumulate(lengths, initial=0))
    shapes = [(length, *like.shape[1:]) for length in lengths]
    return da.concatenate([da.from_delayed(*each, meta=like) for each in zip(tasks, shapes, strict=True)])


def accuracy(predict: Callable[[Matrix, int], Array], X: Any, y: Any, weights: Any, width: int) -> float:
    """The weighted share of rows whose label is `predict(cells, first row's number)`."""

    def count(X: Matrix, y: Any, weights: Any, start: int) -> tuple[float, float]:
        predicted = map_rows(predict, as_block(X), width, start)
        weights = check_weights(1 if weights is None else weights, len(predicted), start)
        total = np.sum(weights)
        return (accuracy_score(as_labels(y), predicted, sample_weight=weights) * total if total else 0), total

    right, total = np.sum(compute(*(delayed(count)(*part) for part in _labelled_parts(X, y, weights)[0])), 0)
    return float(right / total)


def _tally(y: Array, weights: Array | None, start: int) -> tuple[Array, Array]:
    """The labels in one partition, and the weight of each."""
    places, labels = distinct_labels(as_labels(y), start)
    return labels, np.bincount(places, check_weights(weights, len(y), start))


def _labelled_parts(X: Any, y: Any, weights: Any) -> tuple[list[Block], int]:
    """Return the partitions that have rows, delayed, and the number of rows. It may take a pass to count."""
    given = {"X": X, "y": y, "sample_weight": weights}
    aligned = all(_are_aligned(X, column) for column in (y, weights) if hasattr(column, "__len__"))
    parts = {
        name: _partitions(data) if aligned else _ordered_partitions(name, data)
        for name, data in given.items()
        if is_dask(data)
    }
    (lengths,) = compute({name: _lengths(given[name], each) for name, each in parts.items()})
    starts = list(accumulate(lengths["X"], initial=0))
    n_rows = starts[-1]
    if not n_rows:
        raise ValueError("X has no rows.")

    def cut_like_X(name: str, check: Callable[[Any], Any]) -> list[Any]:
        if name in parts:
            check_length(name, sum(lengths[name]), n_rows)
            if lengths[name] == lengths["X"]:
                return parts[name]
            return _recut(parts[name], lengths[name], starts)
        column = check(given[name])
        if column is None:
            return [None] * len(parts["X"])
        check_length(name, len(column), n_rows)
        return [column[start:stop] for start, stop in pairwise(starts)]

    labels = cut_like_X("y", as_labels)
    weights = cut_like_X("sample_weight", partial(check_weights, n_rows=n_rows))
    every = map(Block, parts["X"], labels, weights, starts)
    return [part for part, length in zip(every, lengths["X"], strict=True) if length], n_rows


def _lengths(data: Any, parts: list[Any]) -> list[Any]:
    """The rows in each partition: delayed, for DataFrames and filtered arrays."""
    if isinstance(data, da.Array) and not np.isnan(data.shape[0]):
        return list(data.chunks[0])
    return [part.shape[0] for part in parts]


def _recut(parts: list[Any], lengths: list[int], starts: list[int]) -> list[Any]:
    """Cut a column's partitions again, so that they begin at `starts`."""
    own_starts = np.cumsum([0, *lengths]).tolist()
    result = []
    for start, stop in pairwise(starts):
        first = np.searchsorted(own_starts, start, side="right") - 1
        last = np.searchsorted(own_starts, stop)
        result.append(delayed(_join)(start - own_starts[first], stop - start, *parts[first:last]))
    return result


def _join(skip: int, length: int, *parts: Any) -> Any:
    arrays = [np.asanyarray(part) for part in parts if len(part)]
    joined = arrays[0] if len(arrays) == 1 else np.ma.concatenate(arrays)  # type: ignore[no-untyped-call]
    return joined[skip : skip + length]


def _partitions(data: Any) -> list[Any]:
    """One delayed object for each run of whole rows. Dask's optimiser would give X and y a shuffle each."""
    if isinstance(data, FrameBase):
        return list(data.to_delayed(optimize_graph=False))
    return list(data.rechunk(dict.fromkeys(range(1, data.ndim), -1)).to_delayed(optimize_graph=False).ravel())


def _are_aligned(X: Any, column: Any) -> bool:
    """Whether both are taken from one frame or array, so that one computation gives them one order."""
    if isinstance(X, FrameBase) and isinstance(column, FrameBase):
        return bool(are_co_aligned(X.expr, column.expr))
    if isinstance(X, da.Array) and isinstance(column, da.Array):
        share_a_layer = not X.dask.layers.keys().isdisjoint(column.dask.layers)
        return share_a_layer and _mixing_layers(X) == _mixing_layers(column)
    return False


def _is_repeatable(data: Any) -> bool:
    """Whether every computation gives the rows in the order in which they are stored."""
    if isinstance(data, da.Array):
        return not _mixing_layers(data)
    steps = (step for step in data.expr.walk() if not isinstance(step, Concat | Repartition))
    return all(are_co_aligned(step, *step.dependencies()) for step in steps)


def _ordered_partitions(name: str, data: Any) -> list[Any]:
    """The partitions of an array of known length, or of a frame whose index gives each row its place."""
    if isinstance(data, FrameBase) and data.known_divisions:
        return [delayed(_in_index_order)(name, part) for part in _partitions(data)]
    if isinstance(data, da.Array) and _is_repeatable(data) and not np.isnan(data.shape[0]):
        return _partitions(data)
    raise _unknown_order(name)


def compute_in_order(name: str, column: Any) -> Any:
    """A column in memory, to stand beside rows that were computed apart from it."""
    parts = compute(*_ordered_partitions(name, column))
    return pd.concat(parts) if isinstance(column, FrameBase) else np.ma.concatenate(parts)  # type: ignore[no-untyped-call]


def _in_index_order(name: str, part: pd.DataFrame | pd.Series) -> pd.DataFrame | pd.Series:
    """Known divisions are not enough: rows that share an index may come in any order."""
    if not (part.index.is_monotonic_increasing and part.index.is_unique):
        raise _unknown_order(name)
    return part


def _mixing_layers(array: da.Array) -> set[str]:
    """An array made from a frame starts with a layer of its tasks. One with several inputs may shuffle."""
    graph: Any = array.dask
    first_layers = {name: layer for name, layer in graph.layers.items() if not graph.dependencies[name]}
    return {
        name
        for name, layer in first_layers.items()
        if any(len(get_dependencies(layer, key)) > 1 for key in layer)
    }


def _unknown_order(name: str) -> ValueError:
    return ValueError(
        f"Dask doesn't show the order of the rows of {name}, so they can't be paired with others: even the "
        "same shuffle (a merge, sort or set_index) orders them anew each time. First persist the frame, "
        "d = d.persist(), and then take its columns, as in fit(d[features], d[label]). To use it with data "
        "in memory, or in a Pipeline whose first step computes X, call d = d.compute() instead."
    )
