"""Dask collections as delayed partitions, in which each row of X stays beside its own label and weight.

Dask puts the rows of a merge, sort or shuffle in a new order each time that it computes one, and `persist()`
hides that there was one. So the order is trusted only where Dask itself shows it.
"""

from collections.abc import Callable
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
import pandas as pd
from dask.base import compute
from dask.core import get_dependencies
from dask.dataframe.api import are_co_aligned
from dask.dataframe.dask_expr import Concat, FrameBase, Repartition
from dask.delayed import delayed

from .inputs import is_dask
from .labels import as_labels, check_length, check_weights


class Part(NamedTuple):
    """One partition. The first three are delayed, or in memory already."""

    X: Any
    y: Any
    weights: Any
    start: int  # the first row's number


def labelled_parts(X: Any, y: Any, weights: Any) -> tuple[list[Part], int]:
    """Return the partitions that have rows, and the number of rows. It may take a pass to count them."""
    given = {"X": X, "y": y, "sample_weight": weights}
    aligned = all(are_aligned(X, column) for column in (y, weights) if hasattr(column, "__len__"))
    parts = {
        name: partitions(data) if aligned else ordered_partitions(name, data)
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
    every = map(Part, parts["X"], labels, weights, starts)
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


def partitions(data: Any) -> list[Any]:
    """One delayed object for each run of whole rows. Dask's optimiser would give X and y a shuffle each."""
    if isinstance(data, FrameBase):
        return list(data.to_delayed(optimize_graph=False))
    return list(data.rechunk(dict.fromkeys(range(1, data.ndim), -1)).to_delayed(optimize_graph=False).ravel())


def are_aligned(X: Any, column: Any) -> bool:
    """Whether both are taken from one frame or array, so that one computation gives them one order."""
    if isinstance(X, FrameBase) and isinstance(column, FrameBase):
        return bool(are_co_aligned(X.expr, column.expr))
    if isinstance(X, da.Array) and isinstance(column, da.Array):
        share_a_layer = not X.dask.layers.keys().isdisjoint(column.dask.layers)
        return share_a_layer and _mixing_layers(X) == _mixing_layers(column)
    return False


def is_repeatable(data: Any) -> bool:
    """Whether every computation gives the rows in the order in which they are stored."""
    if isinstance(data, da.Array):
        return not _mixing_layers(data)
    steps = (step for step in data.expr.walk() if not isinstance(step, Concat | Repartition))
    return all(are_co_aligned(step, *step.dependencies()) for step in steps)


def ordered_partitions(name: str, data: Any) -> list[Any]:
    """The partitions of an array of known length, or of a frame whose index gives each row its place."""
    if isinstance(data, FrameBase) and data.known_divisions:
        return [delayed(_in_index_order)(name, part) for part in partitions(data)]
    if isinstance(data, da.Array) and is_repeatable(data) and not np.isnan(data.shape[0]):
        return partitions(data)
    raise _unknown_order(name)


def compute_in_order(name: str, column: Any) -> Any:
    """A column in memory, to stand beside rows that were computed apart from it."""
    parts = compute(*ordered_partitions(name, column))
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
