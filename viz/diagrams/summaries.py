"""A trace's numbers in words: small arrays in full, summaries of large ones, and where trouble starts."""

import math
from typing import Any

import numpy as np

from tinygraph import Constant, Indices, Node, Op, Trace
from tinygraph.common.arrays import is_sparse
from tinygraph.formulas import Derivation, Path, Step
from tinygraph.runs.faults import Fault, first_faults
from tinygraph.symbolic.tracing import scratch_copy

_LARGEST_IN_FULL, _LARGEST_ON_PAPER = (4, 6), (16, 10)  # rows and columns
_MAX_TERMS = 6


def describe(array: Any, largest: tuple[int, int] = _LARGEST_IN_FULL) -> list[str]:
    """One line of text or, for a small array, one for each row, with a gap between matrices."""
    if is_sparse(array):
        return [f"sparse, {array.nnz:,} stored", *(describe(array.data) if array.nnz else [])]
    if not array.ndim:
        return [_number(array)]
    if math.prod(array.shape[:-1]) <= largest[0] and array.shape[-1] <= largest[1]:
        if array.ndim > 2:
            return [line for matrix in array for line in ("", *describe(matrix, largest))][1:]
        return [f"[{', '.join(map(_number, row))}]" for row in np.atleast_2d(array)]
    odd = {"NaN": np.isnan(array), "at ∞": np.isposinf(array), "at −∞": np.isneginf(array)}
    pieces = [f"{mask.sum():,} {what}" for what, mask in odd.items() if mask.any()]
    finite = array[np.isfinite(array)]
    if finite.size:
        low, high, mean = finite.min(), finite.max(), (finite / finite.size).sum()
        mean = mean if abs(mean) > 1e-12 * max(-low, high) else 0  # rounding error, as after centring
        spread = f"{_number(low)} to {_number(high)}, mean {_number(mean)}"
        pieces.insert(0, spread if low < high else f"{'others' if pieces else 'all'} {_number(low)}")
    return [", ".join(pieces)]


def _number(value: Any) -> str:
    text = f"{value + 0.0:.0f}" if 999.5 <= abs(value) < 1e6 else f"{value + 0.0:.3g}"
    return text.replace("-", "−").replace("inf", "∞").replace("nan", "NaN")


class Numbers:
    """What a trace says of each step of its derivation. A graph alone knows only its constants."""

    def __init__(self, derivation: Derivation, for_worksheet: bool) -> None:
        self.derivation, self.for_worksheet = derivation, for_worksheet
        graph, trace = derivation.graph, derivation.trace
        self._values: dict[Node, Any] = {x: x.value for x in graph.order if isinstance(x, Constant)}
        self._grads: dict[Node, Any] = {}
        self._shares: dict[Step, dict[object, list[str]]] = {}
        self.sizes, self.faults = {}, {}
        if trace:
            self._values = {graph.nodes[name]: array for name, array in trace.values.items()}
            self._grads = {graph.nodes[name]: array for name, array in trace.grads.items()}
            self.sizes, self.faults = trace.sizes, _faulty_steps(trace, derivation.steps)

    def value(self, step: Step) -> list[str]:
        largest = _LARGEST_ON_PAPER if self.for_worksheet else _LARGEST_IN_FULL
        return describe(self._values[step.node], largest) if step.node in self._values else []

    def gradient(self, step: Step) -> list[str]:
        """For a shared node with one row of numbers, it is written as their sum: 14 + 36 = 50."""
        total = describe(self._grads[step.node]) if step.node in self._grads else []
        is_one_row = len(total) == 1 and (total[0].startswith("[") or not step.node.shape)
        if not (is_one_row and 1 < len(step.paths_in) <= _MAX_TERMS and self.along(step.paths_in[0])):
            return total
        first, *others = (self.along(path)[0] for path in step.paths_in)
        pieces = [first, *(f"+ {term}".replace("+ −", "− ") for term in others), f"= {total[0]}"]
        return pieces if step.node.shape else [" ".join(pieces)]

    def along(self, path: Path) -> list[str]:
        """What one path sends back to a shared node.

        A trace has only the sum, so the rules run again. If they disagree with it, as a random one would,
        or as the plain rules do where a fused op kept the digits, there is nothing true to show.
        """
        step = path.end
        if step not in self._shares and step.node in self._grads and len(step.paths_in) > 1:
            with np.errstate(all="ignore"):
                shares = {each.use: self._run_rule(*each.use) for each in step.paths_in if each.use}
                margin = 1e-9 * sum(abs(share) for share in shares.values())
                agree = np.all(abs(sum(shares.values()) - self._grads[step.node]) <= margin)
            self._shares[step] = {use: describe(share) for use, share in shares.items() if agree}
        return self._shares.get(step, {}).get(path.use, [])

    def _run_rule(self, op: Op, position: int) -> Any:
        types = [int if isinstance(op.domain_of(at), Indices) else float for at in range(len(op.inputs))]
        inputs = [self._values[x].astype(dtype) for x, dtype in zip(op.inputs, types, strict=True)]
        method = f"backward_{op.input_name(position)}"
        rule = getattr(scratch_copy(op.at_sizes(self.sizes)), method)
        result = rule(self._grads[op].copy(), self._values[op].copy(), *inputs)
        return np.asarray(result[position - len(op.input_names) + 1] if op.gives_list(method) else result)


def _faulty_steps(trace: Trace, steps: list[Step]) -> dict[Step, Fault]:
    """The steps where a NaN or an infinity comes out of finite numbers, with `what` as a sentence."""
    step_of: dict[Node, Step] = {}
    for step in steps:
        for node in (step.node, *(source for op in step.ops for source in op.inputs)):
            step_of.setdefault(node, step)
    faults: dict[Step, Fault] = {}
    for node, (what, is_in_gradient) in first_faults(trace).items():
        kind = type(node).__name__
        where = f"here, in {kind}" if node.inputs else "here"
        if is_in_gradient:
            where = "in this gradient" if step_of[node].node is node else f"in {kind}'s gradient"
        faults.setdefault(step_of[node], Fault(f"{what} first arises {where}", is_in_gradient))
    return faults
