"""`Graph.compile()`: graphs whose plans run as generated code instead of through the two loops."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import Any

from ..arrays import ONE, Array
from ..feeds import Sizes
from ..graph import Graph
from ..passes import Values
from ..plan import Plan
from ..sizes import names_in
from . import row_blocks
from .fused import Fused
from .optimizer import fused_stepper
from .straight_line import StraightLine
from .tiles import Tiling, tiling_for


@cache
def has_numba() -> bool:
    """Whether the extra `fast` works. An installed Numba may not, as beside a NumPy that is too new."""
    try:
        import_module("numba")
        import_module("platformdirs")
    except (ImportError, OSError):  # llvmlite raises OSError if its library doesn't load
        return False
    return True


class CompiledGraph(Graph):
    """It runs as straight-line NumPy. If an input is invalid, the plain passes run and raise their error."""

    @property
    def source(self) -> str:
        """The generated code of `value_and_grad`, or of `forward` if the output is not a scalar."""
        return self._shown_plan().kept(StraightLine, False).source

    def evaluate(self, plan: Plan, arrays: Values, sizes: Sizes, upstream: Any) -> tuple[Values, Values]:
        results = plan.kept(StraightLine, upstream is not ONE).run(arrays, sizes, upstream)
        return plan.by_node(results) if results else super().evaluate(plan, arrays, sizes, upstream)

    def _shown_plan(self) -> Plan:
        return self.plan("forward" if self.output.shape else "gradient")


class FusedGraph(CompiledGraph):
    """It runs as Numba kernels, and as NumPy where they can't: on sparse feeds, or with an opaque op."""

    @property
    def source(self) -> str:
        """The program as NumPy, and then its kernels, for the Parameters' sizes and 64 for any other."""
        fused = self._shown_plan().kept(Fused, False)
        sizes = {name: 64 for node in self.order for size in node.shape for name in names_in(size)}
        for node in self.parameters:
            sizes |= {size: n for size, n in zip(node.shape, node.value.shape, strict=True) if size in sizes}
        with suppress(ValueError):  # 64 may not fit
            if fused.is_supported:
                kernels = fused.machine(sizes).listing()
                return f"{super().source}\n\n# It runs as these kernels.\n\n\n{kernels}"
        return super().source

    def run(self, plan: Plan, feeds: Mapping[str, Any]) -> tuple[Values, Values]:
        arrays, sizes = self.feeder.read(feeds, self.seed)
        way = plan.for_sizes(_whole_or_tiles, sizes)
        if results := way.run(arrays, sizes):
            if type(way) is Tiling and way.split.outer:
                return row_blocks.join(way.split, results, super().evaluate, arrays, sizes)
            return plan.by_node(results)
        return self.run_arrays(plan, arrays, sizes, super().evaluate)

    def evaluate(self, plan: Plan, arrays: Values, sizes: Sizes, upstream: Any) -> tuple[Values, Values]:
        results = plan.kept(Fused, True).run(arrays, sizes, upstream)
        return plan.by_node(results) if results else super().evaluate(plan, arrays, sizes, upstream)

    def start_optimizer(self, optimizer: Any, size: int) -> Callable[[Array], Array]:
        return fused_stepper(optimizer, size) or super().start_optimizer(optimizer, size)


def _whole_or_tiles(plan: Plan, sizes: Sizes) -> Fused | Tiling:
    return tiling_for(plan, sizes) or plan.kept(Fused, False)
