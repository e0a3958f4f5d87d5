"""A trace's numbers in words: small arrays in full, summaries of large ones, and where trouble starts."""

import math
from typing import Any

import numpy as np

from tinygraph import Indices, Node, Op, Trace
from tinygraph.common.arrays import is_sparse
from tinygraph.formulas import Derivation, Path, Step
from tinygraph.runs.faults import Fault, first_faults
from tinygraph.symbolic.tracing import scratch_copy

LARGEST_IN_FULL = (4, 6)  # rows and columns
_MAX_TERMS = 6


def describe(array: Any, largest: tuple[int, int] = LARGEST_IN_FULL) -> list[str]:
    """One line of text or, for a small array, one for each row, with a gap between matrices."""
    if is_sparse(array):
        return [f"sparse, {array.nnz:,} stored", *(describe(array.data) if array.nnz else [])]
    if not array.ndim:
        return [_number(array)]
    if _is_in_full(array, largest):
        if array.ndim > 2:
            return [line for matrix in array for line in ("", *describe(matrix, largest))][1:]
        return [f"[{', '.join(map(_number, row))}]" for row in np.atleast_2d(array)]
    finite = array[np.isfinite(array)]
    counts = {
        "NaN": np.isnan(array).sum(),
        "at ∞": np.isposinf(array).sum(),
        "at −∞": np.isneginf(array).sum(),
    }
    pieces = [f"{count:,} {what}" for what, count in counts.items() if count]
    if finite.size:
        low = finite.min()
        high = finite.max()
        mean = (finite / finite.size).sum()
        mean = mean if abs(mean) > 1e-12 * max(-low, high) else 0  # rounding error, as after centring
        spread = f"{_number(low)} to {_number(high)}, mean {_number(mean)}"
        pieces.insert(0, spread if low < high else f"{'others' if pieces else 'all'} {_number(low)}")
    return [", ".join(pieces)]


def _is_in_full(array: Any, largest: tuple[int, int] = LARGEST_IN_FULL) -> bool:
    *rows, columns = array.shape or (1,)
    return bool(math.prod(rows) <= largest[0] and columns <= largest[1])


def _number(value: Any) -> str:
    text = f"{value + 0.0:.0f}" if 999.5 <= abs(value) < 1e6 else f"{value + 0.0:.3g}"
    return text.replace("-", "−").replace("inf", "∞").replace("nan", "NaN")


class Numbers:
    """What a trace says of each step of its derivation."""

    def __init__(self, trace: Trace, derivation: Derivation) -> None:
        self.sizes, self._trace, self._derivation = trace.sizes, trace, derivation
        nodes = trace.graph.nodes
        self._values = {nodes[name]: array for name, array in trace.values.items()}
        self._grads = {nodes[name]: array for name, array in trace.grads.items()}
        self._shares: dict[Step, dict[object, Any]] = {}

    def value(self, step: Step) -> Any:
        return self._values[step.node]

    def gradient(self, step: Step) -> list[str]:
        """For a shared node with few numbers, it is written as their sum: 14 + 36 = 50."""
        if step.node not in self._grads:
            return []
        total = describe(self._grads[step.node])
        is_short = len(step.paths_in) <= _MAX_TERMS and _is_in_full(self._grads[step.node])
        terms = [self.along(path) for path in step.paths_in if is_short]
        if not terms or any(len(lines) != 1 for lines in terms):
            return total
        first, *others = (lines[0] for lines in terms)
        pieces = [first, *(f"+ {term}".replace("+ −", "− ") for term in others), f"= {total[0]}"]
        return pieces if step.node.shape else [" ".join(pieces)]

    def along(self, path: Path) -> list[str]:
        """What one path sends back to a shared node."""
        step = path.end
        if step not in self._shares:
            self._shares[step] = self._shares_of(step) if len(step.paths_in) > 1 and self._grads else {}
        return describe(self._shares[step][path.use]) if self._shares[step] else []

    def _shares_of(self, step: Step) -> dict[object, Any]:
        """A trace has only the sum, so run the rules again. If they disagree with it, as a random one would,
        or as the plain rules do where a fused op kept the digits, there is nothing true to show."""
        with np.errstate(all="ignore"):
            shares: dict[object, Any] = {
                path.use: self._run_rule(*path.use) for path in step.paths_in if path.use
            }
            margin = 1e-9 * sum(abs(share) for share in shares.values())
            return shares if np.all(abs(sum(shares.values()) - self._grads[step.node]) <= margin) else {}

    def _run_rule(self, op: Op, position: int) -> Any:
        inputs = [self._values[source] for source in op.inputs]
        inputs = [
            x.astype(int if isinstance(op.domain_of(at), Indices) else float) for at, x in enumerate(inputs)
        ]
        method = f"backward_{op.input_name(position)}"
        rule = getattr(scratch_copy(op.at_sizes(self.sizes)), method)
        result = rule(self._grads[op].copy(), self._values[op].copy(), *inputs)
        return np.asarray(result[position - len(op.input_names) + 1] if op.gives_list(method) else result)

    def first_faults(self, backward: bool) -> dict[Step, Fault]:
        """The steps where a NaN or an infinity comes out of finite numbers, with `what` as a sentence."""
        step_of: dict[Node, Step] = {}
        for step in self._derivation.steps:
            for node in (step.node, *(source for op in step.ops for source in op.inputs)):
                step_of.setdefault(node, step)
        faults: dict[Step, Fault] = {}
        for node, (what, is_in_gradient) in first_faults(self._trace).items():
            kind = type(node).__name__
            where = f"here, in {kind}" if node.inputs else "here"
            if is_in_gradient:
                where = "in this gradient" if step_of[node].node is node else f"in {kind}'s gradient"
            if backward or not is_in_gradient:
                faults.setdefault(step_of[node], Fault(f"{what} first arises {where}", is_in_gradient))
        return faults
