"""A trace's numbers in words: small arrays in full, summaries of large ones, and where trouble starts."""

from typing import Any

import numpy as np

from tinygraph import Trace
from tinygraph.formulas import Derivation, Step

_LARGEST_IN_FULL = (4, 6)  # rows and columns


def describe(array: Any) -> list[str]:
    """One line of text or, for a small matrix, one for each row."""
    if hasattr(array, "tocsr"):
        return [f"sparse, {array.nnz:,} stored", *(describe(array.data) if array.nnz else [])]
    rows = np.atleast_2d(array)
    if not array.ndim:
        return [_number(array)]
    if rows.ndim == 2 and all(np.less_equal(rows.shape, _LARGEST_IN_FULL)):
        return [f"[{', '.join(map(_number, row))}]" for row in rows]
    finite = array[np.isfinite(array)]
    counts = {"NaN": np.isnan(array).sum(), "infinite": np.isinf(array).sum()}
    pieces = [f"{count:,} {what}" for what, count in counts.items() if count]
    if finite.size:
        low, high, mean = finite.min(), finite.max(), (finite / finite.size).sum()
        mean = mean if abs(mean) > 1e-12 * max(-low, high) else 0  # rounding error, as after centring
        spread = f"{_number(low)} to {_number(high)}, mean {_number(mean)}"
        pieces.insert(0, spread if low < high else f"{'others' if pieces else 'all'} {_number(low)}")
    return [", ".join(pieces)]


def _number(value: Any) -> str:
    text = f"{value + 0.0:.0f}" if 999.5 <= abs(value) < 1e6 else f"{value + 0.0:.3g}"
    return text.replace("-", "−").replace("inf", "∞").replace("nan", "NaN")


def first_faults(trace: Trace, derivation: Derivation, backward: bool) -> dict[Step, str]:
    """The steps where a NaN or an infinity comes out of finite numbers, each with what to say there."""
    graph = trace.graph
    step_of = {node: step for step in derivation.steps for node in (*step.ops, step.node)}
    step_of |= {
        x: step for step in derivation.steps for op in step.ops for x in op.inputs if x not in step_of
    }
    faults: dict[Step, str] = {}
    tainted = set()
    for node in graph.order:
        if fault := _fault(trace.values[graph.names[node]]):
            if tainted.isdisjoint(node.inputs):
                where = f", in {type(node).__name__}" if node.inputs else ""
                faults.setdefault(step_of[node], f"{fault} first arises here{where}")
            tainted.add(node)
    for node in reversed(graph.grad_nodes if backward else ()):
        if fault := _fault(trace.grads[graph.names[node]]):
            if node not in tainted and not (faults and _fault(trace.values[graph.names[graph.output]])):
                faults.setdefault(step_of[node], f"{fault} first arises in this gradient")
            tainted.update(node.inputs)
    return faults


def _fault(array: Any) -> str:
    values = array.data if hasattr(array, "tocsr") else array
    return "" if np.isfinite(values).all() else "NaN" if np.isnan(values).any() else "∞"
