"""One step of training: forward, loss, gradient, update."""

import math
import warnings
from functools import lru_cache

import numpy as np

from ..common.arrays import Array
from ..common.interrupts import InterruptGuard
from ..graph import Graph
from ..nodes import Node, Parameter
from ..op import Op
from ..ops.normalization import Statistic
from ..runs import checked_seed
from .batches import Feeds
from .diagnosis import why_not_finite
from .optimizers import Gradients, Optimizer, squared_norm


class DivergenceWarning(UserWarning):
    """A step was not taken, because the loss, a gradient or a statistic was not finite."""


class NotFinite(Exception):
    """The same, with where that arose."""


def train_step(graph: Graph, feeds: Feeds | None, optimizer: Optimizer, *, seed: int | None = 0) -> float:
    """Move the Parameters in the graph's `wrt` by one step, and return the loss before it.

    Dropout is on, with a fresh mask from `seed` at each step, and the running statistics move too. If the
    loss or a gradient is not finite, nothing changes, and a DivergenceWarning says where that arose.
    """
    try:
        with InterruptGuard() as guard:
            return Descent.of(graph).step(feeds or {}, optimizer, checked_seed(seed), guard)[0]
    except NotFinite as cause:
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
            raise ValueError(
                "there is nothing to train: the graph's wrt has no Parameter that gets a gradient"
            )
        self._trained = {graph.names[node] for node in self.parameters}
        updates: dict[Statistic, Node] = {}
        for op in (node for node in self.graph.order if isinstance(node, Op)):
            for old, new in op.statistic_updates().items():  # towers that share one move it in turn
                updates[old] = new.with_inputs([updates.get(old, x) if x is old else x for x in new.inputs])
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
    ) -> tuple[float, list[float]]:
        """Take a whole step or none. Return the loss before it, and each gradient's squared norm."""
        graph, count = self.graph, len(self._outputs)
        if not self._trained.isdisjoint(feeds):
            fed = next(graph.nodes[name] for name in feeds if name in self._trained)
            raise ValueError(f"{fed} is being trained, so it can't be fed; set its value instead")
        if self.is_random:
            seed = _first_seed(seed) + self.steps_taken() + 1

        results = graph.run(self._outputs, self.parameters, *graph.feeder.read(feeds, seed))
        loss, averages = float(results[0]), results[1:count]
        squares = list(map(squared_norm, results[count:]))
        grads = dict(zip(self.parameters, results[count:], strict=True))
        del results  # so that each gradient is freed once it is used
        if not (math.isfinite(loss + sum(squares)) and all(map(_is_finite, averages))):
            spoilt = [old for old, new in zip(self.statistics, averages, strict=True) if not _is_finite(new)]
            raise NotFinite(why_not_finite(graph.in_training(seed), feeds, spoilt))
        guard.finish(self._update, optimizer, grads, math.sqrt(sum(squares)), averages)
        return loss, squares

    def _update(self, optimizer: Optimizer, grads: Gradients, norm: float, averages: list[Array]) -> None:
        optimizer.step(self.graph, grads, norm)
        for at, statistic in enumerate(self.statistics):
            statistic.value = averages[at]


def _is_finite(array: Array) -> bool:
    return bool(np.isfinite(array).all())


@lru_cache(16)
def _first_seed(seed: int) -> int:
    """Far from that of any other seed, so that two runs share no mask."""
    return int(np.random.default_rng(seed).spawn(1)[0].integers(2**62))
