"""Gradient descent: one step of forward, loss, gradient and update, and then the loop of such steps."""

import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from ..common.arrays import Array
from ..common.interrupts import InterruptGuard
from ..graph import Graph
from ..nodes import Node, Parameter
from ..op import Op
from ..ops.normalization import Statistic
from ..runs.faults import non_finite, where_gradients_stop, why_not_finite
from ..runs.feeds import checked_seed
from ..runs.weights import Stored
from .batches import Batcher, Feeds
from .history import History
from .optimizers import SGD, Optimizer, squared_norm


class DivergenceWarning(UserWarning):
    """A step was not taken, because the loss, a gradient or a statistic was not finite."""


def train_step(graph: Graph, feeds: Feeds | None, optimizer: Optimizer, *, seed: int | None = 0) -> float:
    """Move the Parameters in the graph's `wrt` by one step, and return the loss before it.

    Dropout is on, with a fresh mask from `seed` at each step, and the running statistics move too. If the
    loss or a gradient is not finite, nothing changes, and a DivergenceWarning says where that arose.
    """
    try:
        with InterruptGuard() as guard:
            return Descent.of(graph).step(feeds or {}, optimizer, checked_seed(seed), guard)[0]
    except DivergenceWarning as cause:
        warnings.warn(f"No step was taken. {cause}", DivergenceWarning, stacklevel=2)
        return math.nan


class Descent:
    """What each step on a graph computes. It holds nothing from any step."""

    def __init__(self, graph: Graph) -> None:
        graph.require_scalar()
        self.graph = graph.in_training()
        self.is_random = self.graph.output is not graph.output
        self.parameters = tuple(node for node in graph.reached if isinstance(node, Parameter))
        if not self.parameters:
            raise ValueError("there is nothing to train: no Parameter in the graph's wrt gets a gradient")
        self._trained = {graph.names[node] for node in self.parameters}
        updates: dict[Statistic, Node] = {}
        for op in (node for node in self.graph.order if isinstance(node, Op)):
            op.move_statistics(updates)
        self.statistics = list(updates)
        self._outputs = (self.graph.output, *updates.values())

    @staticmethod
    def of(graph: Graph) -> "Descent":
        return graph.cache.get(Descent, graph=graph)

    def steps_taken(self) -> int:
        return max([parameter.steps for parameter in self.parameters])

    @np.errstate(all="ignore")  # an overflow is reported once, with its cause
    def step(
        self, feeds: Feeds, optimizer: Optimizer, seed: int, guard: InterruptGuard
    ) -> tuple[float, set[Parameter]]:
        """Take a whole step, or raise DivergenceWarning. Return the loss, and those whose gradient is 0."""
        if not self._trained.isdisjoint(feeds):
            fed = next(self.graph.nodes[name] for name in feeds if name in self._trained)
            raise ValueError(f"{fed} is being trained, so it can't be fed; set its value instead")
        if self.is_random:
            seed = _first_seed(seed) + self.steps_taken() + 1

        loss, *results = self.graph.run(self._outputs, self.parameters, *self.graph.feeder.read(feeds, seed))
        averages = {statistic: results.pop(0) for statistic in self.statistics}
        spoilt = [statistic for statistic, average in averages.items() if non_finite(average)]
        grads, stuck, squares = {}, set(), 0.0
        for parameter in self.parameters:
            grads[parameter] = results.pop(0)  # so that it is freed once it is used
            square = squared_norm(grads[parameter])
            squares += square
            if square == 0:
                stuck.add(parameter)
        if spoilt or not math.isfinite(float(loss) + squares):
            raise DivergenceWarning(why_not_finite(self.graph.in_training(seed), feeds, spoilt))

        guard.hold()
        optimizer.step(self.graph, grads, math.sqrt(squares))
        for statistic, average in averages.items():
            statistic.value = average
        guard.release()
        return float(loss), stuck


@lru_cache(16)
def _first_seed(seed: int) -> int:
    """Far from that of any other seed, so that two runs share no mask."""
    return int(np.random.default_rng(seed).spawn(1)[0].integers(2**62))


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

    history, trained = History(), set(descent.parameters)
    stored: list[Stored] = [*descent.parameters, *descent.statistics]
    last_finite: dict[Stored, Array] = {}
    with InterruptGuard() as guard:
        for epoch in _progress_bar(range(epochs)) if progress else range(epochs):
            if after_epoch:  # which may have changed an op
                descent = Descent.of(graph)
            losses, mean, examples = [], 0.0, 0
            stuck = trained  # those that no gradient has reached
            for batch in _batches(feeds(epoch) if callable(feeds) else feeds, batcher, seed, descent):
                before = {node: node.value for node in stored}
                try:
                    loss, without_gradient = descent.step(batch, optimizer, seed, guard)
                except DivergenceWarning as cause:
                    _give_up(history, str(cause), last_finite, optimizer)
                    return history
                last_finite, history.has_stepped = before, True
                losses.append(loss)
                count = batcher.count(batch)
                examples += count
                mean += (loss - mean) * (count / examples)
                stuck = stuck & without_gradient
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
    if len(history.loss) > 1 and stuck and (stuck != trained or history.diagnosis == "flat"):
        history.cause = where_gradients_stop(descent.graph, batch, stuck)
    return history


def _batches(given: Iterable[object], batcher: Batcher, seed: int, descent: Descent) -> Iterator[Feeds]:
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
