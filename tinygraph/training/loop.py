"""Training: one step after another, over epochs and batches."""

import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..common.arrays import Array
from ..common.interrupts import InterruptGuard
from ..graph import Graph
from ..nodes import Parameter
from ..runs import checked_seed
from ..runs.weights import Stored
from .batches import Batcher, Feeds
from .diagnosis import where_gradients_stop
from .history import History
from .optimizers import SGD, Optimizer
from .step import Descent, DivergenceWarning, NotFinite


def train(
    graph: Graph,
    feeds: Feeds | Callable[[int], Iterable[Feeds]] | None = None,
    optimizer: Optimizer | None = None,
    epochs: int = 100,
    *,
    batch_size: int | None = None,
    batch_over: str | None = None,
    validation: Feeds | None = None,
    seed: int | None = 0,
    after_epoch: Callable[[History], Any] | None = None,
    progress: bool = True,
) -> History:
    """Minimise the graph's output by changing the Parameters in its `wrt`, with `SGD()` by default.

    `feeds` are the arrays by name, or a function that gives an epoch's batches from its number. With a
    `batch_size`, each epoch shuffles and cuts the named size `batch_over`. `seed` decides that and
    the dropout. `after_epoch(history)` may read and set the Parameters, and stops training by returning True.
    """
    if epochs < 0:
        raise ValueError(f"epochs must be at least 0, got {epochs}")
    optimizer, seed, descent = optimizer or SGD(), checked_seed(seed), Descent.of(graph)
    batcher = Batcher(graph, batch_size, batch_over)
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
    stored: list[Stored] = [*descent.parameters, *descent.statistics]
    last_finite: list[Array] = []
    with InterruptGuard() as guard:
        for epoch in _progress_bar(range(epochs)) if progress else range(epochs):
            if after_epoch:  # which may have changed an op
                descent = Descent.of(graph)
            losses, counts = [], []
            stuck: Sequence[int] = range(len(descent.parameters))  # those that no gradient has reached
            for batch in _batches(feeds, epoch, batcher, seed, descent):
                before = [node.value for node in stored]
                try:
                    loss, squares = descent.step(batch, optimizer, seed, guard)
                except NotFinite as cause:
                    if history.has_stepped:
                        _go_back(stored, last_finite, optimizer)
                    return _give_up(history, str(cause))
                last_finite, history.has_stepped = before, True
                losses.append(loss)
                counts.append(batcher.count(batch))
                stuck = stuck and [at for at in stuck if not squares[at]]
            if not losses:
                raise ValueError(
                    f"the feeds function gave no batches for epoch {epoch}; is a generator used up?"
                )
            _record_epoch(history, losses, counts, is_redrawn=callable(feeds) or descent.is_random)
            if validation is not None:
                with np.errstate(all="ignore"):
                    history.validation_loss.append(float(graph.forward(**validation)))
            if after_epoch and _is_true(after_epoch(history)):
                break
    # After one step, a layer that started at 0 has held back those before it. At a minimum, none moves.
    if len(history.loss) > 1 and stuck and (len(stuck) < len(squares) or history.diagnosis == "flat"):
        names = [graph.names[descent.parameters[at]] for at in stuck]
        history.cause = where_gradients_stop(descent.graph, batch, names)
    return history


def _batches(
    feeds: Feeds | Callable[[int], Iterable[Feeds]], epoch: int, batcher: Batcher, seed: int, descent: Descent
) -> Iterator[Feeds]:
    given = feeds(epoch) if callable(feeds) else feeds
    if isinstance(given, Mapping):
        given = [given]
    for each in given:
        if not isinstance(each, Mapping):
            raise TypeError(f"each batch must be a dict of arrays by name, got a {type(each).__name__}")
        yield from batcher.cut(each, (seed, descent.steps_taken())) if batcher.size else [each]


def _record_epoch(history: History, losses: list[float], counts: list[int], is_redrawn: bool) -> None:
    """Add the mean loss over the examples. Where data or dropout `is_redrawn`, that mean is noisy."""
    history.batched |= len(losses) > 1 or is_redrawn
    if len(losses) == 1:
        history.loss += losses
        return
    total = sum(counts)
    history.loss.append(sum(loss * (count / total) for loss, count in zip(losses, counts, strict=True)))
    if is_redrawn:
        history.noise = float(np.std(losses, ddof=1)) / math.sqrt(len(losses))


def _is_true(answer: Any) -> bool:
    """Only a boolean counts. A callback may well return a loss, or whatever its last call gave."""
    if isinstance(answer, np.generic | np.ndarray) and answer.dtype == bool:
        return bool(answer)
    return answer is True


def _go_back(stored: list[Stored], values: list[Array], optimizer: Optimizer) -> None:
    """Undo one step. The optimiser's moments have led astray, so it starts afresh."""
    for node, value in zip(stored, values, strict=True):
        node.value = value
        if isinstance(node, Parameter):
            optimizer.state.pop(node, None)


def _give_up(history: History, cause: str) -> History:
    history.overflowed, history.cause = True, cause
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
