"""Training a graph on mini-batches until its loss settles."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

import tinygraph as tg
from tinygraph.fast.parallel import BLOCK_CELLS
from tinygraph.fast.threads import single_threaded_blas
from tinygraph.training.batches import Feeds, in_batches

from ..base import Classifier
from ..graph_model import require_two_classes, training_feeds
from ..inputs import Array, Matrix, check_choice, check_count, check_number
from ..rows import Block, LocalRows, Rows

SMALL_STEP = 5e6  # rows × weights, below which BLAS's threads gain nothing and may wait for each other
LARGE_DATA, LARGE_JOB = 50_000, 2_000_000  # cells, and cells × epochs, that are worth loading kernels for
MANY_STEPS = 25_000  # which are worth it on any data


@dataclass(eq=False, repr=False, kw_only=True)
class MiniBatchClassifier(Classifier):
    """A subclass builds its loss graph, and passes it to `_train`."""

    batch_size: int | str = "auto"
    max_iter: int = 200
    shuffle: bool = True
    tol: float = 1e-4
    n_iter_no_change: int = 10
    early_stopping: bool = False
    validation_fraction: float = 0.1
    random_state: Any = 0
    verbose: bool = False

    @property
    def loss_(self) -> float:
        """The training loss in the last epoch."""
        return self.loss_curve_[-1] if self.loss_curve_ else np.nan

    def _start(self, rows: Rows) -> Generator:
        """Check the rows and the shared settings, and seed the fit."""
        if not isinstance(rows, LocalRows):
            name = type(self).__name__
            raise ValueError(f"{name} can't train on Dask data. Compute it, or memory-map it, first.")
        require_two_classes(rows.classes, rows.class_totals)
        check_count("max_iter", self.max_iter)
        check_count("n_iter_no_change", self.n_iter_no_change)
        check_number("tol", self.tol)
        check_choice("shuffle", self.shuffle, (True, False))
        check_choice("early_stopping", self.early_stopping, (True, False))
        self.weighted_ = rows.is_weighted
        return np.random.default_rng(check_random_state(self.random_state).randint(2**31))

    def _train(self, loss: tg.Graph, batches: "Batches", optimizer: tg.Optimizer, seed: int = 0) -> None:
        """Change the graph's weights in place. `seed` is for dropout."""
        # This depends on the job alone, so that the same fit gives the same bits, whatever ran before.
        is_large = batches.cells >= LARGE_DATA and batches.cells * self.max_iter >= LARGE_JOB
        kernels = is_large or self.max_iter * batches.n_rows / batches.size >= MANY_STEPS
        loss = loss.compile(kernels=kernels)
        losses: list[float] = []  # on the held-out rows, if there are any
        best_weights: dict[str, Array] = {}
        best, waited = np.inf, 0

        def has_settled(history: tg.History) -> bool:
            nonlocal best, waited
            losses.append(batches.held_out_loss(loss.forward) if self.early_stopping else history.loss[-1])
            if self.early_stopping and losses[-1] < best:
                best_weights.update(loss.weights())
            waited = 0 if losses[-1] < best - self.tol else waited + 1
            best = min(best, losses[-1])
            return waited > self.n_iter_no_change

        is_small = batches.size * sum(parameter.value.size for parameter in loss.parameters) < SMALL_STEP
        epochs, progress = self.max_iter, bool(self.verbose)
        with single_threaded_blas() if is_small or kernels else nullcontext():  # kernels bring threads
            history = tg.train(
                loss, batches.epoch, optimizer, epochs, seed=seed, after_epoch=has_settled, progress=progress
            )
        if best_weights:
            loss.set_weights(best_weights)
        self.loss_curve_: list[float] = history.loss
        self.n_iter_ = len(history.loss)
        self.validation_losses_ = losses if self.early_stopping else None
        if waited <= self.n_iter_no_change and not history.overflowed:
            is_slow = history.diagnosis in ("converging", "flat")
            advice = "Longer or faster training might fit better." if is_slow else history.advice
            message = f"The loss had not settled after max_iter={self.max_iter} epochs. {advice}"
            warnings.warn(message, ConvergenceWarning, stacklevel=4)


class Batches:
    """Training rows as mini-batches, some perhaps held out. `transform` turns their cells into the feed X."""

    def __init__(
        self, model: MiniBatchClassifier, rows: Rows, transform: Callable[[Matrix], Matrix], random: Generator
    ) -> None:
        size = 200 if model.batch_size == "auto" else check_count("batch_size", model.batch_size)
        self._rows, self._transform, self._random, self._shuffle = rows, transform, random, model.shuffle
        self._held_out, self._training = _split(rows, model, random)
        self.n_rows = len(self._training)
        self.cells = rows.n_rows * rows.n_features
        self.size = min(size, self.n_rows)
        self.mean_weight = float(rows.class_totals.sum() / (len(self._held_out) + len(self._training)))
        self._all = self._read(np.arange(rows.n_rows)) if rows.is_compact else None

    def epoch(self, number: int) -> Iterator[Feeds]:
        return self._cut(self._random.permutation(self._training) if self._shuffle else self._training)

    def held_out_loss(self, forward: Callable[..., float]) -> float:
        losses = [forward(**feeds) * feeds["X"].shape[0] for feeds in self._cut(self._held_out)]
        return float(sum(losses) / len(self._held_out))

    def _cut(self, numbers: Array) -> Iterator[Feeds]:
        # Each read of large data has a cost of its own, so one read serves many batches.
        per_read = self.size * max(1, BLOCK_CELLS // (10 * self.size * self._rows.n_features))
        for some in in_batches(numbers, per_read):
            block, places = (self._all, some) if self._all else (self._read(some), np.arange(len(some)))
            yield from map(training_feeds, map(block.take, in_batches(places, self.size)))

    def _read(self, numbers: Array) -> Block:
        X, y, weights, _ = self._rows.take(numbers)
        return Block(self._transform(X), y, None if weights is None else weights / self.mean_weight, 0)


def _split(rows: Rows, model: MiniBatchClassifier, random: Generator) -> tuple[Array, Array]:
    """The numbers of the held-out rows, the same share of each class, and of the rest that have weight."""
    y = np.concatenate(rows.collect(lambda block: np.where(block.row_weights, block.y, -1).astype(np.int32)))
    held = np.zeros(len(y), bool)
    if model.early_stopping:
        share = check_number("validation_fraction", model.validation_fraction, 1e-9, 0.9)
        for members in (np.flatnonzero(y == number) for number in range(len(rows.classes))):
            held[random.permutation(members)[: int(share * len(members))]] = True
        if not held.any():
            raise ValueError(f"There are too few rows to hold out {share:.0%} of a class for early_stopping.")
    return np.flatnonzero(held), np.flatnonzero(~held & (y >= 0))
