"""`Graph.compile()`: graphs that run as generated code instead of through the two loops."""

import math
from contextlib import suppress
from functools import cache, cached_property
from importlib import import_module
from typing import Any

import numpy as np

from ..common.arrays import is_sparse
from ..graph import Graph
from ..nodes import Node
from ..passes import Values
from ..runs.feeds import SIZES_KEPT
from ..shapes import Sizes, names_in
from .parallel import BLOCK_CELLS
from .row_blocks import TILED_CYCLES, Cut, RowBlocks
from .runner import Runner
from .splitting import find_split


@cache
def has_numba() -> bool:
    """Whether the extra `fast` works. An installed Numba may not, as beside a NumPy that is too new."""
    try:
        import_module("numba")
        import_module("platformdirs")
    except (ImportError, OSError):  # llvmlite raises OSError if its library doesn't load
        return False
    return True


def compile_graph(graph: Graph, kernels: bool) -> Graph:
    compiled = (FusedGraph if kernels and has_numba() else CompiledGraph)(graph.output, graph.wrt)
    compiled.seed = graph.seed
    return compiled


class CompiledGraph(Graph):
    """It runs as straight-line NumPy."""

    kernels = False

    @property
    def source(self) -> str:
        """The generated code of `value_and_grad`, or of `forward` if the output is not a scalar.

        Any kernels follow it. They are for the Parameters' sizes, and 64 for any other.
        """
        runner = self._routes((self.output,), () if self.output.shape else self.reached, False).whole
        sizes = {name: 64 for node in self.order for size in node.shape for name in names_in(size)}
        for node in self.parameters:
            sizes |= {size: n for size, n in zip(node.shape, node.value.shape, strict=True) if size in sizes}
        source = runner.straight_line.source
        with suppress(ValueError):  # 64 may not fit
            if runner.fused:
                source += (
                    f"\n\n# It runs as these kernels.\n\n\n{runner.fused.machine(Sizes(sizes)).listing()}"
                )
        return source

    def run(
        self,
        outputs: tuple[Node, ...],
        wrt: tuple[Node, ...],
        arrays: Values,
        sizes: Sizes,
        upstream: Any = None,
    ) -> list[Any]:
        return self._routes(outputs, wrt, upstream is not None).run(arrays, sizes, upstream)

    def _routes(self, outputs: tuple[Node, ...], wrt: tuple[Node, ...], has_upstream: bool) -> "Routes":
        return self.cache.get(Routes, outputs, wrt, self.feeder.dtype, self.kernels, has_upstream)


class FusedGraph(CompiledGraph):
    """It runs as Numba kernels, and as NumPy where they can't: on sparse feeds, or with an opaque op."""

    kernels = True


class Routes:
    """Runs a plan whole or in blocks of rows, as the size of the data suggests."""

    def __init__(
        self,
        outputs: tuple[Node, ...],
        wrt: tuple[Node, ...],
        dtype: np.dtype[Any],
        kernels: bool,
        has_upstream: bool,
    ) -> None:
        self.whole = Runner(outputs, wrt, dtype, kernels, has_upstream)
        self._is_large: dict[tuple[int, ...], bool] = {}
        self._cuts: dict[object, Cut | None] = {}

    def run(self, arrays: Values, sizes: Sizes, upstream: Any) -> list[Any]:
        if upstream is None and (cut := self._cut(arrays, sizes)):
            assert self._row_blocks is not None
            return self._row_blocks.run(cut, arrays, sizes)
        return self.whole.run(arrays, sizes, upstream)

    @cached_property
    def _row_blocks(self) -> RowBlocks | None:
        split = find_split(self.whole.outputs, self.whole.wrt)
        return split and RowBlocks(self.whole, split)

    def _cut(self, arrays: Values, sizes: Sizes) -> Cut | None:
        key = tuple(sizes.values())
        if key not in self._is_large:
            if len(self._is_large) >= SIZES_KEPT:
                self._is_large, self._cuts = {}, {}
            self._is_large[key] = self._is_worth_cutting(sizes)
        if not self._is_large.get(key) or self._row_blocks is None:
            return None
        kinds = (key, *[x.nnz if is_sparse(x) else x.dtype for x in arrays.values()])
        cuts = self._cuts
        if kinds not in cuts:
            cuts[kinds] = self._row_blocks.cut(arrays, sizes)
        return cuts[kinds]

    def _is_worth_cutting(self, sizes: Sizes) -> bool:
        flat = self.whole.flat
        shapes = {node.shape for node in (*flat.leaves, *flat.ops)}
        if max((math.prod(sizes.of(shape)) for shape in shapes), default=0) >= 2 * BLOCK_CELLS:
            return True
        return self.whole.fused is not None and self.whole.fused.machine(sizes).cycles >= TILED_CYCLES
