"""Dask collections as delayed partitions, in which each row of X stays beside its own label and weight."""

from collections.abc import Callable
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask.base import compute
from dask.delayed import delayed

from .dask_order import are_aligned, is_repeatable, ordered_partitions, partitions
from .inputs import Array, Matrix, as_block, is_dask
from .labels import as_labels, check_length, check_weights
from .rows import map_rows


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
    return [delayed(_length)(part) for part in parts]


def _length(part: Any) -> int:
    return int(part.shape[0])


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


def map_lazily(work: Callable[[Matrix, int], Array], X: Any, width: int, like: Array) -> Any:
    """`map_rows` as a Dask array, which computes nothing until asked. `like` is the result for no rows."""
    lengths = X.chunks[0] if isinstance(X, da.Array) else [np.nan] * X.npartitions
    task = delayed(partial(_map_partition, work, width, like))
    parts = partitions(X) if is_repeatable(X) else ordered_partitions("X", X)
    places = zip(parts, accumulate(lengths, initial=0), lengths, strict=False)
    return da.concatenate(
        [
            da.from_delayed(task(cells, number, start), (length, *like.shape[1:]), meta=like)
            for number, (cells, start, length) in enumerate(places)
        ]
    )


def _map_partition(
    work: Callable[[Matrix, int], Array], width: int, like: Array, X: Matrix, number: int, start: int
) -> Array:
    if not X.shape[0]:
        return like
    if not np.isnan(start):
        return map_rows(work, as_block(X), width, start)
    try:
        return map_rows(work, as_block(X), width)
    except ValueError as error:
        raise ValueError(f"In partition {number}: {error}") from None
