"""`Graph.compile()`: graphs that run as generated code instead of through the two loops."""

import math
from collections import Counter, OrderedDict
from contextlib import suppress
from typing import Any

import numpy as np

from ..common.text import printable
from ..graph import Graph, Nodes
from ..passes import Values
from ..rewrites import Cache, ExactForm, cached_property
from ..runs.feeds import SIZES_KEPT
from ..shapes import Sizes, names_in
from ..symbolic.listing import tidied
from .kernels.views import DType
from .optimizer import move_by_kernels, move_joined
from .runner import Runner, keep
from .splitting import Cut, RowBlocks, find_split

# A layout takes as long as this many runs of straight-line NumPy on tiny arrays,
RUNS_FOR_LAYOUT = 100
_CELLS_FOR_CALL = 4000  # and this many cells take as long as a call of NumPy's.
_LAYOUTS_KEPT = 64


class CompiledGraph(Graph):
    """It runs as straight-line NumPy."""

    kernels = False
    move_all = staticmethod(move_joined)

    def __init__(self, *args: Any, seed: int = 0, **options: Any) -> None:
        super().__init__(*args, **options)
        self.seed = seed
        # The code holds the rules of fused ops too, such as SigmoidBCE's, so those are watched as well.
        self.cache = Cache([*self.order, *ExactForm([self.output], ()).written])

    @property
    def source(self) -> str:
        """The generated code of `value_and_grad`, or of `forward` if the output is not a scalar.

        Its kernels follow, for the Parameters' sizes and 64 for any other, or else why it has none.
        """
        runner = self._routes((self.output,), () if self.output.shape else self.reached, False).whole
        sizes = {name: 64 for node in self.order for size in node.shape for name in names_in(size)}
        for node in self.parameters:
            sizes |= {size: n for size, n in zip(node.shape, node.value.shape, strict=True) if size in sizes}
        source = tidied(runner.straight_line.source) + "\n"
        obstacle = runner.obstacle() if self.kernels else ""
        if runner.fuses:
            with suppress(ValueError):  # 64 may not fit
                machine = runner.machine(Sizes(sizes))
                if not machine.is_too_large:
                    return f"{source}\n\n# It runs as these kernels.\n\n\n{machine.listing()}"
                obstacle = machine.obstacle
        return f"{source}\n\n# It runs without kernels: {printable(obstacle)}.\n" if obstacle else source

    def run(
        self, outputs: Nodes, wrt: Nodes, arrays: Values, sizes: Sizes, upstream: Any = None
    ) -> list[Any]:
        return self._routes(outputs, wrt, upstream is not None).run(arrays, sizes, upstream)

    def _routes(self, outputs: Nodes, wrt: Nodes, has_upstream: bool) -> "Routes":
        return self.cache.get(Routes, outputs, wrt, self.feeder.dtype, self.kernels, has_upstream)


class FusedGraph(CompiledGraph):
    """It runs as Numba kernels, and as NumPy where they can't: on sparse feeds, or with an opaque op."""

    kernels = True
    move_all = staticmethod(move_by_kernels)


class Routes:
    """Runs a plan whole or in blocks of rows, as the size of the data suggests.

    Kernels are laid out for each kind of feeds: their sizes and strides. Straight-line NumPy needs no layout,
    so it runs every kind but the first until that has come often enough to repay one.
    """

    def __init__(self, outputs: Nodes, wrt: Nodes, dtype: DType, kernels: bool, has_upstream: bool) -> None:
        self.whole = Runner(outputs, wrt, dtype, kernels, has_upstream)
        self._shapes = Counter(node.shape for node in (*self.whole.flat.leaves, *self.whole.flat.ops))
        self._cuts: OrderedDict[object, Cut | None] = OrderedDict()  # for the kinds that are laid out
        self._runs: OrderedDict[object, int] = OrderedDict()  # how often each of the others has come

    def run(self, arrays: Values, sizes: Sizes, upstream: Any) -> list[Any]:
        kind = (*sizes.values(), *[x.strides if type(x) is np.ndarray else x.size for x in arrays.values()])
        cut: Any = self._cuts.get(kind, False)
        if cut is False:
            runs = self._runs.pop(kind, 0)
            if runs < self._runs_to_repay(sizes):
                keep(self._runs, kind, runs + 1, SIZES_KEPT)
                return self.whole.run(arrays, sizes, upstream, kernels=False)
            cut = self._row_blocks.cut(arrays, sizes) if upstream is None and self._row_blocks else None
            keep(self._cuts, kind, cut, _LAYOUTS_KEPT)
        if cut and self._row_blocks:
            return self._row_blocks.run(cut, arrays, sizes)
        return self.whole.run(arrays, sizes, upstream)

    @cached_property
    def _row_blocks(self) -> RowBlocks | None:
        split = find_split(self.whole.outputs, self.whole.wrt)
        return split and RowBlocks(self.whole, split)

    def _runs_to_repay(self, sizes: Sizes) -> int:
        if not (self.whole.fuses and self._cuts) or sizes.are_too_large_to_run_whole:
            return 0
        cells = sum(count * math.prod(sizes.of(shape)) for shape, count in self._shapes.items())
        return int(RUNS_FOR_LAYOUT / (1 + cells / self._shapes.total() / _CELLS_FOR_CALL))
