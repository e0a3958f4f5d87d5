"""Dask collections as delayed partitions, in which each row of X stays beside its own label and weight.

Dask would optimise X and y separately, and then shuffle or fuse each in its own way. So nothing here is
optimised: what they have in common keeps the same keys, and is one task in every computation.
"""

import re
from collections.abc import Callable
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask.base import compute
from dask.delayed import delayed
from scipy import sparse
from sklearn.metrics import accuracy_score

from .inputs import Array, Matrix, is_dask
from .labels import as_labels, check_length, check_weights
from .rows import map_rows

# The tasks whose rows come out in the order in which they happened to arrive.
_UNORDERED_SHUFFLE = re.compile(r"(diskshuffle|p2pshuffle|hashjoinp2p)-\w+")


class Part(NamedTuple):
    """One partition. The first three are delayed, or in memory already."""

    X: Any
    y: Any
    weights: Any
    start: int  # the first row's number


def labelled_parts(X: Any, y: Any, weights: Any) -> tuple[list[Part], int]:
    """Return the partitions that have rows, and the number of rows. It may take a pass to count them."""
    given = {"X": X, "y": y, "sample_weight": weights}
    parts = {name: _partitions(data) for name, data in given.items() if is_dask(data)}
    _check_order(given, parts)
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


def _partitions(data: Any) -> list[Any]:
    """One delayed object for each run of whole rows."""
    if not isinstance(data, da.Array):
        return list(data.to_delayed(optimize_graph=False))
    return list(data.rechunk(dict.fromkeys(range(1, data.ndim), -1)).to_delayed(optimize_graph=False).ravel())


def _lengths(data: Any, parts: list[Any]) -> list[Any]:
    """The rows in each partition: delayed, for DataFrames and filtered arrays."""
    if isinstance(data, da.Array) and not np.isnan(data.shape[0]):
        return list(data.chunks[0])
    return [delayed(_length)(part) for part in parts]


def _length(part: Any) -> int:
    return int(part.shape[0])


def check_order_in_memory(y: Any, weights: Any) -> None:
    """For an X in memory, as after a Pipeline's first step: it was computed apart from y and the weights."""
    given = {"y": y, "sample_weight": weights}
    _check_order(given, {name: _partitions(data) for name, data in given.items() if is_dask(data)})


def _check_order(given: dict[str, Any], parts: dict[str, list[Any]]) -> None:
    """Rows are paired by position, which after a shuffle means something only within that one shuffle."""
    shuffles = {name: _shuffles(each[0]) for name, each in parts.items()}
    for name, data in given.items():
        has_rows = hasattr(data, "__len__")
        if has_rows and shuffles.get(name, set()) != shuffles.get("X", set()):
            raise ValueError(
                f"X and {name} don't come from the same shuffle (a merge, sort or set_index), and Dask "
                "orders the rows anew in each, so they can't be paired. Pass columns of one Dask DataFrame, "
                "as in fit(d[features], d[label]), or persist() it first."
            )


def _shuffles(part: Any) -> set[str]:
    names = {key[0] for key in part.dask if isinstance(key, tuple)}
    return set(filter(_UNORDERED_SHUFFLE.fullmatch, names))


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


def as_matrix(X: Matrix) -> Matrix:
    """A partition as a block of cells. A masked cell is missing."""
    if np.ma.isMaskedArray(X):
        return np.where(np.ma.getmaskarray(X), np.nan, X.data)
    return X.tocsr() if sparse.issparse(X) else X


def map_lazily(work: Callable[[Matrix, int], Array], X: Any, width: int, like: Array) -> Any:
    """`map_rows` as a Dask array, which computes nothing until asked. `like` is the result for no rows."""
    lengths = X.chunks[0] if isinstance(X, da.Array) else [np.nan] * X.npartitions
    task = delayed(partial(_map_partition, work, width, like))
    parts = zip(_partitions(X), accumulate(lengths, initial=0), lengths, strict=False)
    return da.concatenate(
        [
            da.from_delayed(task(cells, number, start), (length, *like.shape[1:]), meta=like)
            for number, (cells, start, length) in enumerate(parts)
        ]
    )


def _map_partition(
    work: Callable[[Matrix, int], Array], width: int, like: Array, X: Matrix, number: int, start: int
) -> Array:
    if not X.shape[0]:
        return like
    if not np.isnan(start):
        return map_rows(work, as_matrix(X), width, start)
    try:
        return map_rows(work, as_matrix(X), width)
    except ValueError as error:
        raise ValueError(f"In partition {number}: {error}") from None


def accuracy(predict: Callable[[Matrix, int], Array], X: Any, y: Any, weights: Any, width: int) -> float:
    """The weighted share of rows whose label is `predict(cells, first row's number)`."""

    def count(X: Matrix, y: Any, weights: Any, start: int) -> tuple[float, float]:
        predicted = map_rows(predict, as_matrix(X), width, start)
        weights = check_weights(1 if weights is None else weights, len(predicted), start)
        total = np.sum(weights)
        return (accuracy_score(as_labels(y), predicted, sample_weight=weights) * total if total else 0), total

    right, total = np.sum(compute(*(delayed(count)(*part) for part in labelled_parts(X, y, weights)[0])), 0)
    return float(right / total)
