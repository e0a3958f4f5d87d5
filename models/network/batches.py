"""Training rows as mini-batches of feeds, some of them perhaps held out."""

from collections.abc import Callable, Iterator

import numpy as np

from tinygraph.fast.parallel import BLOCK_CELLS
from tinygraph.training.batches import Feeds, mini_batches

from ..graph_model import training_feeds
from ..inputs import Array, Matrix
from ..rows import Block, Rows


class Batches:
    """`transform` turns a block's cells into the feed X."""

    def __init__(
        self,
        rows: Rows,
        transform: Callable[[Matrix], Matrix],
        size: int,
        held_out_share: float,
        random: np.random.Generator,
    ) -> None:
        self._rows, self._transform, self._random = rows, transform, random
        self._held_out, self._training = _split(rows, held_out_share, random)
        self.n_rows = len(self._training)
        self.cells = rows.n_rows * rows.n_features
        self.size = min(size, self.n_rows)
        self.mean_weight = float(rows.class_totals.sum() / (len(self._held_out) + len(self._training)))
        self._all = self._read(np.arange(rows.n_rows)) if rows.is_compact else None

    def epoch(self, shuffle: bool) -> Iterator[Feeds]:
        return self._cut(self._random.permutation(self._training) if shuffle else self._training)

    def held_out_loss(self, forward: Callable[..., float]) -> float:
        losses = [forward(**feeds) * feeds["X"].shape[0] for feeds in self._cut(self._held_out)]
        return float(sum(losses) / len(self._held_out))

    def _cut(self, numbers: Array) -> Iterator[Feeds]:
        if self._all:
            yield from _batches_of(self._all, numbers, self.size)
            return
        # Each read of large data has a cost of its own, so one read serves many batches.
        per_read = self.size * max(1, BLOCK_CELLS // (10 * self.size * self._rows.n_features))
        for start in range(0, len(numbers), per_read):
            block = self._read(numbers[start : start + per_read])
            yield from _batches_of(block, np.arange(len(block.y)), self.size)

    def _read(self, numbers: Array) -> Block:
        X, y, weights, _ = self._rows.take(numbers)
        return Block(self._transform(X), y, None if weights is None else weights / self.mean_weight, 0)


def _batches_of(block: Block, numbers: Array, size: int) -> Iterator[Feeds]:
    return mini_batches(lambda some: training_feeds(block.take(some)), numbers, size)


def _split(rows: Rows, share: float, random: np.random.Generator) -> tuple[Array, Array]:
    """The numbers of the held-out rows, the same share of each class, and of the rest that have weight."""
    y = np.concatenate(rows.collect(lambda block: np.where(block.row_weights, block.y, -1).astype(np.int32)))
    held = np.zeros(len(y), bool)
    if share:
        for members in (np.flatnonzero(y == number) for number in range(len(rows.classes))):
            held[random.permutation(members)[: int(share * len(members))]] = True
        if not held.any():
            raise ValueError(f"There are too few rows to hold out {share:.0%} of a class for early_stopping.")
    return np.flatnonzero(held), np.flatnonzero(~held & (y >= 0))
