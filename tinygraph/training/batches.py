"""Mini-batches: which size counts the examples, and the one way to cut them."""

from collections.abc import Callable, Iterator, Mapping
from numbers import Integral
from typing import Any

import numpy as np

from ..common.arrays import Integers, is_sparse
from ..common.text import printable
from ..graph import Graph
from ..nodes import Constant, Input, Parameter
from ..shapes.indexing import ALL
from ..shapes.sizes import names_in

Feeds = Mapping[str, Any]


def mini_batches(read: Callable[[Integers], Feeds], examples: Integers, size: int) -> Iterator[Feeds]:
    """The feeds that `read` gives for each `size` of these example numbers. The last may be smaller."""
    for start in range(0, len(examples), size):
        yield read(examples[start : start + size])


def batch_size_names(graph: Graph) -> list[str]:
    """The named sizes that could count the examples.

    Such a size starts an Input. No weight has it, and no Input has it twice, as a mask over time steps does.
    """
    inputs = [node.shape for node in graph.order if isinstance(node, Input)]
    weights = [node.shape for node in graph.order if isinstance(node, Parameter | Constant)]
    firsts = dict.fromkeys(shape[0] for shape in inputs if shape and names_in(shape[0]) == [shape[0]])
    return [
        name
        for name in firsts
        if not any(name in shape for shape in weights) and all(shape.count(name) < 2 for shape in inputs)
    ]


class Batcher:
    """Cuts feeds into shuffled mini-batches of `size` along the named size `over`, if there is a size."""

    def __init__(self, graph: Graph, size: int | None, over: str | None) -> None:
        if size is not None and not (isinstance(size, Integral) and size >= 1):
            raise ValueError(f"batch_size must be a whole number of at least 1, got {size!r}")
        candidates = [over] if over else batch_size_names(graph)
        if size is not None and not candidates:
            raise ValueError(
                'mini-batches need Inputs that name their rows, as in Input("X", ("n", 30)); '
                "or say which size to cut, with batch_over"
            )
        if size is not None and len(candidates) > 1:
            names = " or ".join(f'batch_over="{name}"' for name in candidates)
            raise ValueError(printable(f"it is unclear which size counts the examples: give {names}"))
        self._graph, self.size = graph, size or 0
        self._over = candidates[0] if len(candidates) == 1 else None
        inputs = [node for node in graph.order if isinstance(node, Input)]
        self._axes = {
            graph.names[node]: [axis for axis, each in enumerate(node.shape) if each == self._over]
            for node in inputs
            if self._over in node.shape
        }
        if over or size:
            self._require_cuttable()

    def _require_cuttable(self) -> None:
        if not self._axes:
            raise ValueError(f"batch_over is {self._over!r}, but no Input has that size")
        for leaf in (node for node in self._graph.order if isinstance(node, Input | Parameter)):
            for size in (size for size in leaf.shape if self._over in names_in(size)):
                if size != self._over or isinstance(leaf, Parameter):
                    raise ValueError(
                        f"{self._over!r} can't be cut into batches, since {leaf} has the size {size!r}"
                    )

    def prepare(self, feeds: Feeds) -> Feeds:
        """The feeds as checked arrays."""
        arrays, _ = self._graph.feeder.read(feeds)
        fed = {name: arrays[self._graph.nodes[name]] for name in feeds}
        return {name: array.tocsr() if is_sparse(array) else array for name, array in fed.items()}

    def count(self, feeds: Feeds) -> int:
        """How many examples these feeds hold, or 1 if that is unknown."""
        for name, axes in self._axes.items():
            return int(np.shape(feeds[name])[axes[0]])
        return 1

    def cut(self, feeds: Feeds, seed: tuple[int, int]) -> Iterator[Feeds]:
        feeds = self.prepare(feeds)
        if self.size >= self.count(feeds):
            return iter([feeds])

        def read(examples: Integers) -> Feeds:
            batch = dict(feeds)
            for name, axes in self._axes.items():
                for axis in axes:
                    batch[name] = batch[name][(ALL,) * axis + (examples,)]
            return batch

        return mini_batches(read, np.random.default_rng(seed).permutation(self.count(feeds)), self.size)
