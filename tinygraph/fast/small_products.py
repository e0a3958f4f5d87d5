"""Finds the runs that are better off with BLAS on one thread.

On a small product its threads gain little. On a busy machine they wait for each other, a hundred times longer
than the product takes.
"""

import math

from ..feeds import Sizes
from ..ops import Op
from ..plan import Plan
from .row_blocks import cell_count

_THREADS_START = 100_000  # multiplications from which BLAS uses threads
_THREADS_HELP = 5_000_000  # and from which they repay their cost


def has_only_small_products(plan: Plan, sizes: Sizes) -> bool:
    """For an (m, k) and a (k, n) input, m·k·n is the root of the product of the three arrays' sizes."""
    pairs = (op for op in plan.order if isinstance(op, Op) and len(op.inputs) == 2)
    largest = 0.0
    for op in (op for op in pairs if op.signature != "elementwise"):
        cells = [cell_count(node, sizes) for node in (op, *op.inputs)]
        largest = max(largest, math.sqrt(math.prod(cells)))
    return _THREADS_START < largest < _THREADS_HELP
