"""Rows held by Dask. Each partition is read as `LocalRows` where it lies, and only results travel."""

from collections.abc import Callable
from copy import copy
from functools import reduce
from itertools import accumulate
from typing import Any

import dask.array as da
import numpy as np
from dask.base import compute
from dask.delayed import delayed
from scipy import sparse
from sklearn.metrics import accuracy_score

from .dask_parts import is_repeatable, labelled_parts, ordered_partitions, partitions
from .inputs import Array, Matrix, as_block
from .labels import as_labels, check_weights, class_numbers, distinct_labels, sorted_classes
from .rows import Block, LocalRows, Merge, Reader, Result, Rows, add, map_rows, quietly, stack

MERGED_AT_ONCE = 8  # results meet in a tree, so that no worker has to hold them all


class DaskRows(Rows):
    """Nothing is kept between passes, so the data may exceed the workers' memory, and a worker may die."""

    def __init__(self, X: Any, y: Any, weights: Any, reader: Reader, classes: Array | None = None) -> None:
        self._parts, self.n_rows = labelled_parts(X, y, weights)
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
    parts = partitions(X) if is_repeatable(X) else ordered_partitions("X", X)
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

    right, total = np.sum(compute(*(delayed(count)(*part) for part in labelled_parts(X, y, weights)[0])), 0)
    return float(right / total)


def _tally(y: Array, weights: Array | None, start: int) -> tuple[Array, Array]:
    """The labels in one partition, and the weight of each."""
    places, labels = distinct_labels(as_labels(y), start)
    return labels, np.bincount(places, check_weights(weights, len(y), start))
