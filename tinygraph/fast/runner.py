"""One plan, as generated code: fused kernels where they can run it, and otherwise straight-line NumPy."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ..nodes import Node
from ..passes import OnArrays, Values
from ..rewrites import plan_for
from ..runs import leaf_values
from ..shapes import Sizes
from ..symbolic.primitives import FlatGraph
from .fused import Fused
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
        self.fused = Fused(self.flat) if kernels and Fused.can_run(self.flat) else None

    @cached_property
    def straight_line(self) -> StraightLine:
        return StraightLine(self.flat)

    def leaf_arrays(self, arrays: Values, sizes: Sizes) -> list[Any]:
        return [arrays[leaf] if leaf in arrays else leaf.value_at(sizes) for leaf in self.flat.leaves]

    def run(self, arrays: Values, sizes: Sizes, upstream: Any = None) -> list[Any]:
        """On whole arrays. If an input is invalid, the plain passes run, and raise their error."""
        inputs = self.leaf_arrays(arrays, sizes)
        if upstream is not None:
            inputs.append(upstream)
        results = (self.fused and self.fused.run(inputs, sizes)) or self.straight_line.run(inputs, sizes)
        if results:
            return results
        upstream = np.ones((), self.dtype) if upstream is None else upstream
        return self._plan.run(leaf_values(self._plan, arrays, sizes), upstream, OnArrays(self._plan, sizes))
