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
from ..runs.faults import where_gradients_stop
from ..runs.weights import Stored
from .batches import Batcher, Feeds
from .history import History
from .optimizers import SGD, Optimizer
from .step import Descent, DivergenceWarning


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
    if not callable(feeds):
        rule = "feeds must be a dict, or a function such as `lambda epoch: batches`"
        feeds = batcher.prepare(_as_feeds({} if feeds is None else feeds, rule))
    if validation is not None:
        validation = batcher.prepare(_as_feeds(validation, "validation must be a dict of arrays by name"))

    history = History()
    stored: list[Stored] = [*descent.parameters, *descent.statistics]
    last_finite: dict[Stored, Array] = {}
    with InterruptGuard() as guard:
        for epoch in _progress_bar(range(epochs)) if progress else range(epochs):
            if after_epoch:  # which may have changed an op
                descent = Descent.of(graph)
            losses, mean, examples = [], 0.0, 0
            stuck: Sequence[int] = range(len(descent.parameters))  # those that no gradient has reached
            for batch in _batches(feeds(epoch) if callable(feeds) else feeds, batcher, seed, descent):
                before = {node: node.value for node in stored}
                try:
                    loss, squares = descent.step(batch, optimizer, seed, guard)
                except DivergenceWarning as cause:
                    _give_up(history, str(cause), last_finite, optimizer)
                    return history
                last_finite, history.has_stepped = before, True
                losses.append(loss)
                count = batcher.count(batch)
                examples += count
                mean += (loss - mean) * (count / examples)
                stuck = stuck and [at for at in stuck if not squares[at]]
            if not losses:
                raise ValueError(f"the feeds gave no batches for epoch {epoch}; is a generator used up?")
            is_redrawn = callable(feeds) or descent.is_random  # so the mean is noisy
            history.loss.append(mean)
            history.batched |= is_redrawn or len(losses) > 1
            if is_redrawn and len(losses) > 1:
                history.noise = float(np.std(losses, ddof=1)) / math.sqrt(len(losses))
            if validation is not None:
                with np.errstate(all="ignore"):
                    history.validation_loss.append(float(graph.forward(**validation)))
            if after_epoch and _is_true(after_epoch(history)):
                break
    # After one step, a layer that started at 0 has held back those before it. At a minimum, none moves.
    if len(history.loss) > 1 and stuck and (len(stuck) < len(squares) or history.diagnosis == "flat"):
        history.cause = where_gradients_stop(descent.graph, batch, [descent.parameters[at] for at in stuck])
    return history


def _batches(
    given: Feeds | Iterable[Feeds], batcher: Batcher, seed: int, descent: Descent
) -> Iterator[Feeds]:
    for each in [given] if isinstance(given, Mapping) else given:
        feeds = _as_feeds(each, "each batch must be a dict of arrays by name")
        yield from batcher.cut(feeds, (seed, descent.steps_taken())) if batcher.size else [feeds]


def _as_feeds(given: object, rule: str) -> Feeds:
    if not isinstance(given, Mapping):
        raise TypeError(f"{rule}, got {type(given).__name__}")
    return given


def _is_true(answer: Any) -> bool:
    """Only a boolean counts. A callback may well return a loss, or whatever its last call gave."""
    if isinstance(answer, np.generic | np.ndarray) and answer.dtype == bool:
        return bool(answer)
    return answer is True


def _give_up(history: History, cause: str, last_finite: dict[Stored, Array], optimizer: Optimizer) -> None:
    """Undo the last step, and warn. The optimiser's moments have led astray, so it starts afresh."""
    for node, value in last_finite.items():
        node.value = value
        if isinstance(node, Parameter):
            optimizer.state.pop(node, None)
    history.overflowed, history.cause = True, cause
    note = f"Training diverged in epoch {len(history.loss) + 1}, and kept the last finite parameters."
    warnings.warn(f"{note} {history.advice}", DivergenceWarning, stacklevel=3)


def _progress_bar(epochs: range) -> Iterable[int]:
    try:
        from tqdm import tqdm
    except ImportError:  # training needs NumPy alone
        return epochs

    bar: Iterable[int] = tqdm(epochs, "training", unit="epoch", delay=2, leave=False)
    return bar
