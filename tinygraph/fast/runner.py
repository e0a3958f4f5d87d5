"""One plan, as generated code: fused kernels where they can run it, and otherwise straight-line NumPy."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..nodes import Node
from ..passes import OnArrays, Values
from ..rewrites import cached_property, plan_for
from ..runs import leaf_values
from ..shapes import Sizes
from ..symbolic.calls import MethodCall
from ..symbolic.primitives import FlatGraph
from ..symbolic.trials import verified_trace
from .fused import Fused
from .kernels.lowering import is_supported
from .kernels.support import why_unavailable
from .straight_line import StraightLine


class Runner:
    """It gives the values of the `outputs`, and then the first one's gradients for `wrt`."""

    def __init__(
        self,
        outputs: Sequence[Node],
        wrt: Sequence[Node],
        dtype: np.dtype[Any],
        kernels: bool,
        has_upstream: bool = False,
    ) -> None:
        self.outputs, self.wrt, self.dtype, self.kernels = outputs, wrt, dtype, kernels
        self._plan = plan_for(outputs, wrt, dtype)
        self.flat = FlatGraph(self._plan, has_upstream)
        can_fuse = kernels and all(map(is_supported, self.flat.ops)) and not why_unavailable()
        self.fused = Fused(self.flat) if can_fuse else None

    @cached_property
    def straight_line(self) -> StraightLine:
        return StraightLine(self.flat)

    def obstacle(self) -> str:
        """Why it has no kernels."""
        reasons = dict.fromkeys(_why_not_fused(op) for op in self.flat.ops if not is_supported(op))
        return "; ".join(reasons) or why_unavailable()

    def leaf_arrays(self, arrays: Values, sizes: Sizes) -> list[Any]:
        return [arrays[leaf] if leaf in arrays else leaf.value_at(sizes) for leaf in self.flat.leaves]

    def run(self, arrays: Values, sizes: Sizes, upstream: Any = None, kernels: bool = True) -> list[Any]:
        """On whole arrays. If an input is invalid, the plain passes run, and raise their error."""
        inputs = self.leaf_arrays(arrays, sizes)
        if upstream is not None:
            inputs.append(upstream)
        results = self.fused.run(inputs, sizes) if kernels and self.fused else None
        if results := results or self.straight_line.run(inputs, sizes):
            return results
        upstream = np.ones((), self.dtype) if upstream is None else upstream
        return self._plan.run(leaf_values(self._plan, arrays, sizes), upstream, OnArrays(self._plan, sizes))


def _why_not_fused(op: Any) -> str:
    if type(op) is not MethodCall:
        return f"{getattr(op, 'function', type(op)).__name__} has no kernel"
    if not op.op.traceable:
        return f"{type(op.op).__name__} doesn't declare traceable = True"
    try:
        verified_trace(op.op, op.method, dtype=op.dtype)
    except Exception as error:
        return f"{op.label} can't be traced ({error})"
    return f"{type(op.op).__name__} has a method that was replaced"
