"""Rows held by Dask. Each partition is read as `LocalRows` where it lies, and only results travel."""

from collections.abc import Callable
from functools import partial, reduce
from itertools import accumulate
from typing import Any

import dask.array as da
import numpy as np
from dask.base import compute
from dask.delayed import delayed
from scipy import sparse

from .inputs import Array, Matrix, is_dask
from .labels import as_labels, check_length, check_weights, class_numbers, distinct_labels, sorted_classes
from .rows import Block, LocalRows, Reader, Result, Rows, add, map_rows

MERGED_AT_ONCE = 8  # results meet in a tree, so that no worker has to hold them all


class DaskRows(Rows):
    """Nothing is kept between passes, so the data may exceed the workers' memory, and a worker may die."""

    def __init__(self, X: Any, y: Any, weights: Any, read: Reader, classes: Array | None = None) -> None:
        lengths = _lengths(X)
        self.n_rows, self.n_features = sum(lengths), X.shape[1]
        if not self.n_rows:
            raise ValueError("X has no rows.")
        self.is_sparse, self.is_weighted = sparse.issparse(X._meta), weights is not None
        self._read, self._checked = read, False

        y = y if is_dask(y) else np.asarray(as_labels(y))
        weights = weights if is_dask(weights) else check_weights(weights, self.n_rows)
        columns = _partitions(X), _cut("y", y, lengths), _cut("sample_weight", weights, lengths)
        parts = zip(*columns, accumulate(lengths, initial=0), strict=False)
        self._parts = [part for part, length in zip(parts, lengths, strict=True) if length]

        tallies = compute(*(delayed(_tally)(*part[1:]) for part in self._parts))
        self.classes = sorted_classes([labels for labels, _ in tallies]) if classes is None else classes
        self.class_totals = np.zeros(len(self.classes))
        for labels, totals in tallies:
            self.class_totals[class_numbers(labels, self.classes)] += totals

    def reduce(
        self, work: Callable[[Block], Result], merge: Callable[[Result, Result], Result] = add
    ) -> Result:
        result = self._reduce(self._parts, work, merge)
        self._checked = True
        return result

    def _reduce(
        self, parts: list[Any], work: Callable[[Block], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        read, classes, checked, errors = self._read, self.classes, self._checked, np.geterr()

        def reduce_partition(X: Matrix, y: Array, weights: Array | None, start: int) -> Result:
            rows = LocalRows(_as_matrix(X), y, weights, read, classes, start)
            rows.checked = checked
            with np.errstate(**errors):
                return rows.reduce(work, merge)

        def merge_results(*results: Result) -> Result:
            with np.errstate(**errors):
                return reduce(merge, results)

        tasks = [delayed(reduce_partition)(*part) for part in parts]
        while len(tasks) > 1:
            groups = range(0, len(tasks), MERGED_AT_ONCE)
            tasks = [delayed(merge_results)(*tasks[at : at + MERGED_AT_ONCE]) for at in groups]
        result: Result = tasks[0].compute()
        return result

    def take(self, numbers: Array) -> Block:
        wanted, order = np.unique(numbers, return_inverse=True)

        def pick(block: Block) -> list[Block]:
            first, last = np.searchsorted(wanted, [block.start, block.start + len(block.y)])
            here = wanted[first:last] - block.start
            weights = None if block.weights is None else block.weights[here]
            return [Block(block.X[here], block.y[here], weights, 0)]

        holders = np.unique(np.searchsorted([start for *_, start in self._parts], wanted, side="right") - 1)
        parts = [self._parts[holder] for holder in holders]
        X, y, weights, _ = zip(*self._reduce(parts, pick, list.__add__), strict=True)
        stacked = sparse.vstack(X, format="csr") if sparse.issparse(X[0]) else np.vstack(X)
        ordered = None if weights[0] is None else np.hstack(weights)[order]
        return Block(stacked[order], np.hstack(y)[order], ordered, 0)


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
        return map_rows(work, _as_matrix(X), width, start)
    try:
        return map_rows(work, _as_matrix(X), width)
    except ValueError as error:
        raise ValueError(f"In partition {number}: {error}") from None


def _as_matrix(X: Matrix) -> Matrix:
    return X.tocsr() if sparse.issparse(X) else X


def _partitions(data: Any) -> list[Any]:
    """One delayed object for each run of whole rows."""
    if not isinstance(data, da.Array):
        return list(data.to_delayed())
    return list((data.rechunk({1: -1}) if data.ndim == 2 else data).to_delayed().ravel())


def _lengths(data: Any) -> tuple[int, ...]:
    """The rows in each partition. DataFrames and filtered arrays take a pass to find out."""
    if not isinstance(data, da.Array):
        return tuple(data.map_partitions(len).compute().tolist())
    if np.isnan(data.shape[0]):
        data = data.copy().compute_chunk_sizes()
    return tuple(data.chunks[0])


def _cut(name: str, column: Any, lengths: tuple[int, ...]) -> list[Any]:
    """Cut labels or weights where X is cut."""
    if column is None:
        return [None] * len(lengths)
    if not is_dask(column):
        column = da.from_array(column, chunks=-1, name=False)
    elif not isinstance(column, da.Array):
        column = column.map_partitions(np.asarray, meta=np.asarray(column._meta))
    if np.isnan(column.shape[0]):
        column = column.copy().compute_chunk_sizes()
    check_length(name, len(column), sum(lengths))
    return _partitions(column.rechunk({0: lengths}))


def _tally(y: Array, weights: Array | None, start: int) -> tuple[Array, Array]:
    """The labels in one partition, and the weight of each."""
    places, labels = distinct_labels(as_labels(y), start)
    return labels, np.bincount(places, check_weights(weights, len(y), start))
