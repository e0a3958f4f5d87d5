"""Mini-batches: which size counts the examples, and the one way to cut them."""

from collections.abc import Iterator, Mapping
from numbers import Integral
from typing import Any

import numpy as np

from ..common.arrays import Integers, is_sparse
from ..common.text import printable
from ..graph import Graph
from ..nodes import Constant, Input, Parameter
from ..shapes import Shape, names_in
from ..shapes.indexing import ALL

Feeds = Mapping[str, Any]


def in_batches(examples: Integers, size: int) -> Iterator[Integers]:
    """These example numbers, `size` at a time. The last batch may be smaller."""
    for start in range(0, len(examples), size):
        yield examples[start : start + size]


def _size_of_examples(inputs: list[Shape], weights: list[Shape], is_needed: bool) -> str | None:
    """The named size that counts the examples, if only one could.

    Such a size starts an Input. No weight has it, and no Input has it twice, as a mask over time steps does.
    """
    firsts = dict.fromkeys(shape[0] for shape in inputs if shape and names_in(shape[0]) == [shape[0]])
    unshared = [name for name in firsts if not any(name in shape for shape in weights)]
    names: list[str] = [name for name in unshared if all(shape.count(name) < 2 for shape in inputs)]
    if is_needed and not names:
        raise ValueError(
            'mini-batches need Inputs that name their rows, as in Input("X", ("n", 30)); '
            "or say which size to cut, with batch_over"
        )
    if is_needed and len(names) > 1:
        choices = " or ".join(f'batch_over="{name}"' for name in names)
        raise ValueError(printable(f"it is unclear which size counts the examples: give {choices}"))
    return names[0] if len(names) == 1 else None


class Batcher:
    """Cuts feeds into shuffled mini-batches of `size` along the named size `over`, if there is a size."""

    def __init__(self, graph: Graph, size: int | None, over: str | None) -> None:
        if size is not None and not (isinstance(size, Integral) and size >= 1):
            raise ValueError(f"batch_size must be a whole number of at least 1, got {size!r}")
        self._graph, self.size = graph, size or 0
        inputs = {name: node.shape for name, node in graph.nodes.items() if isinstance(node, Input)}
        weights = [node.shape for node in graph.order if isinstance(node, Parameter | Constant)]
        rows = over or _size_of_examples(list(inputs.values()), weights, is_needed=size is not None)
        self._axes = [(name, at) for name in inputs for at, each in enumerate(inputs[name]) if each == rows]
        if over and not self._axes:
            raise ValueError(f"batch_over is {over!r}, but no Input has that size")
        for leaf in (x for x in graph.order if (over or size) and isinstance(x, Input | Parameter)):
            for each in leaf.shape:
                if rows in names_in(each) and (each != rows or isinstance(leaf, Parameter)):
                    raise ValueError(f"{rows!r} can't be cut into batches: {leaf} has the size {each!r}")

    def prepare(self, feeds: Feeds) -> Feeds:
        """The feeds as checked arrays."""
        arrays, _ = self._graph.feeder.read(feeds)
        fed = {name: arrays[self._graph.nodes[name]] for name in feeds}
        return {name: array.tocsr() if is_sparse(array) else array for name, array in fed.items()}

    def count(self, feeds: Feeds) -> int:
        """How many examples these feeds hold, or 1 if that is unknown."""
        for name, axis in self._axes:
            return int(np.shape(feeds[name])[axis])
        return 1

    def cut(self, feeds: Feeds, seed: tuple[int, int]) -> Iterator[Feeds]:
        feeds = self.prepare(feeds)
        if self.size >= self.count(feeds):
            yield feeds
            return
        for examples in in_batches(np.random.default_rng(seed).permutation(self.count(feeds)), self.size):
            batch = dict(feeds)
            for name, axis in self._axes:
                batch[name] = batch[name][(ALL,) * axis + (examples,)]
            yield batch
