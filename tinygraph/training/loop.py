"""Training: forward, loss, gradient, update, again and again."""

import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from ..common.arrays import is_sparse
from ..graph import Graph
from ..nodes import Parameter
from ..op import Op
from ..runs.weights import Stored
from .batches import Batcher, Feeds
from .history import History
from .optimizers import SGD, Optimizer


class DivergenceWarning(UserWarning):
    """Training stopped because the loss or a parameter was no longer finite."""


def train(
    graph: Graph,
    feeds: Feeds | Callable[[int], Iterable[Feeds]] | None = None,
    optimizer: Optimizer = SGD(),  # noqa: B008 (it is immutable)
    epochs: int = 100,
    *,
    batch_size: int | None = None,
    batch_over: str | None = None,
    validation: Feeds | None = None,
    seed: int | None = 0,
    after_epoch: Callable[[History], Any] | None = None,
    progress: bool = True,
) -> History:
    """Minimise the graph's output by changing the Parameters in its `wrt`.

    `feeds` are the arrays by name, or a function that gives an epoch's batches from its number. With a
    `batch_size`, each epoch shuffles and cuts the named size `batch_over`. `seed` decides that and
    the dropout. `after_epoch(history)` may read and set the Parameters, and stops training by returning True.
    """
    if epochs < 0:
        raise ValueError(f"epochs must be at least 0, got {epochs}")
    random = np.random.default_rng(seed)
    descent = Descent(graph, optimizer, first_seed=int(random.spawn(1)[0].integers(2**62)))
    batcher = Batcher(graph, batch_size, batch_over, random)
    if not (feeds is None or isinstance(feeds, Mapping) or callable(feeds)):
        raise TypeError(
            f"feeds must be a dict, or a function such as `lambda epoch: batches`, got {type(feeds).__name__}"
        )
    if not callable(feeds):
        feeds = batcher.prepare(feeds or {})
    if validation is not None:
        if not isinstance(validation, Mapping):
            raise TypeError(f"validation must be a dict of arrays by name, got a {type(validation).__name__}")
        validation = batcher.prepare(validation)

    history = History()
    numbers = _progress_bar(range(epochs)) if progress else range(epochs)
    with np.errstate(all="ignore"):  # an overflow is reported once, as divergence
        for epoch in numbers:
            losses, counts = [], []
            for batch in _batches(feeds, epoch, batcher):
                loss = descent.step(batch)
                if loss is None:
                    return _give_up(history, batcher.prepare(batch))
                losses.append(loss)
                counts.append(batcher.count(batch))
            if not losses:
                raise ValueError(
                    f"the feeds function gave no batches for epoch {epoch}; is a generator used up?"
                )
            _record_epoch(history, losses, counts, is_redrawn=callable(feeds) or descent.is_random)
            if validation is not None:
                history.validation_loss.append(float(graph.forward(**validation)))
            if after_epoch and _is_true(after_epoch(history)):
                break
    return history


class Descent:
    """The state of one training run."""

    def __init__(self, graph: Graph, optimizer: Optimizer, first_seed: int) -> None:
        graph.require_scalar()
        self.graph = graph.in_training(first_seed)
        self.is_random = self.graph.output is not graph.output
        self.parameters = [node for node in graph.wrt if isinstance(node, Parameter)]
        if not self.parameters:
            raise ValueError("there is nothing to train: the graph's wrt has no Parameter")
        self._names = {graph.names[node]: node for node in self.parameters}
        ends = list(accumulate((node.value.size for node in self.parameters), initial=0))
        self._slices = [slice(start, stop) for start, stop in pairwise(ends)]
        self._step_for = optimizer.start(ends[-1])
        ops = [node for node in self.graph.order if isinstance(node, Op)]
        updates = {old: new for op in ops for old, new in op.statistic_updates().items()}
        self._statistics, self._outputs = list(updates), (self.graph.output, *updates.values())
        self._stored: list[Stored] = [*self.parameters, *self._statistics]
        self._last_finite = [node.value for node in self._stored]

    def step(self, batch: Feeds) -> float | None:
        """Take one step, and return the loss before it. If training has diverged, go back and return None."""
        if not self._names.keys().isdisjoint(batch):
            fed = next(node for name, node in self._names.items() if name in batch)
            raise ValueError(f"{fed} is being trained, so it can't be fed; set its value instead")
        graph = self.graph
        graph.seed += 1  # a fresh dropout mask

        results = graph.run(self._outputs, tuple(self.parameters), *graph.feeder.read(batch, graph.seed))
        loss = float(results[0])
        change = self._step_for(np.concatenate(results[len(self._outputs) :], axis=None))
        if not (math.isfinite(loss) and np.isfinite(change).all()):
            for node, value in zip(self._stored, self._last_finite, strict=True):
                node.value = value
            return None

        self._last_finite = [node.value for node in self._stored]
        for parameter, part in zip(self.parameters, self._slices, strict=True):  # update
            parameter.value = parameter.value - change[part].reshape(parameter.value.shape)
        for statistic, new in zip(self._statistics, results[1:], strict=False):
            statistic.value = new
        return loss


def _batches(
    feeds: Feeds | Callable[[int], Iterable[Feeds]], epoch: int, batcher: Batcher
) -> Iterator[Feeds]:
    given = feeds(epoch) if callable(feeds) else feeds
    if isinstance(given, Mapping):
        given = [given]
    for each in given:
        if not isinstance(each, Mapping):
            raise TypeError(f"each batch must be a dict of arrays by name, got a {type(each).__name__}")
        yield from batcher.cut(each)


def _record_epoch(history: History, losses: list[float], counts: list[int], is_redrawn: bool) -> None:
    """Add the mean loss over the examples. Where data or dropout `is_redrawn`, that mean is noisy."""
    total = sum(counts)
    history.loss.append(sum(loss * (count / total) for loss, count in zip(losses, counts, strict=True)))
    history.batched |= len(losses) > 1 or is_redrawn
    if len(losses) > 1 and is_redrawn:
        history.noise = float(np.std(losses, ddof=1)) / math.sqrt(len(losses))


def _is_true(answer: Any) -> bool:
    """Only a boolean counts. A callback may well return a loss, or whatever its last call gave."""
    if isinstance(answer, np.generic | np.ndarray) and answer.dtype == bool:
        return bool(answer)
    return answer is True


def _give_up(history: History, feeds: Feeds) -> History:
    for name, array in feeds.items():
        if np.isnan(array.data if is_sparse(array) else array).any():
            raise ValueError(f"the feed {name!r} holds NaN, so the loss can't be minimised")
    history.overflowed = True
    warnings.warn(
        f"Training diverged in epoch {len(history.loss) + 1}, and kept the last finite parameters. "
        + history.advice,
        DivergenceWarning,
        stacklevel=3,
    )
    return history


def _progress_bar(epochs: range) -> Iterable[int]:
    try:
        from tqdm import tqdm
    except ImportError:  # training needs NumPy alone
        return epochs

    bar: Iterable[int] = tqdm(epochs, "training", unit="epoch", delay=2, leave=False)
    return bar
