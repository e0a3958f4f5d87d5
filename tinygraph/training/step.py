"""One step of training: forward, loss, gradient, update."""

import math
import warnings
from functools import lru_cache

import numpy as np

from ..common.interrupts import InterruptGuard
from ..graph import Graph
from ..nodes import Node, Parameter
from ..op import Op
from ..ops.normalization import Statistic
from ..runs import checked_seed
from ..runs.faults import non_finite, why_not_finite
from .batches import Feeds
from .optimizers import Optimizer, squared_norm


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
        """Take a whole step or raise DivergenceWarning. Return the loss, and each gradient's squared norm."""
        if not self._trained.isdisjoint(feeds):
            fed = next(self.graph.nodes[name] for name in feeds if name in self._trained)
            raise ValueError(f"{fed} is being trained, so it can't be fed; set its value instead")
        if self.is_random:
            seed = _first_seed(seed) + self.steps_taken() + 1

        loss, *results = self.graph.run(self._outputs, self.parameters, *self.graph.feeder.read(feeds, seed))
        averages, spoilt = {}, []
        for statistic in self.statistics:
            averages[statistic] = results.pop(0)
            if non_finite(averages[statistic]):
                spoilt.append(statistic)
        grads, squares = {}, []
        for parameter in self.parameters:
            grads[parameter] = results.pop(0)  # so that it is freed once it is used
            squares.append(squared_norm(grads[parameter]))
        loss, norm = float(loss), math.sqrt(sum(squares))
        if spoilt or not math.isfinite(loss + norm):
            raise DivergenceWarning(why_not_finite(self.graph.in_training(seed), feeds, spoilt))

        guard.hold()
        optimizer.step(self.graph, grads, norm)
        for statistic, average in averages.items():
            statistic.value = average
        guard.release()
        return loss, squares


@lru_cache(16)
def _first_seed(seed: int) -> int:
    """Far from that of any other seed, so that two runs share no mask."""
    return int(np.random.default_rng(seed).spawn(1)[0].integers(2**62))
