"""check_gradient and check_graph: checks at the caller's values, where check_op draws its own."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import ops
from ..common.arrays import FLOAT, Array, as_numbers, is_sparse
from ..common.links import topological_order
from ..graph import Graph
from ..nodes import Input, Node, Parameter
from ..ops import Op, StopGradient
from ..ops.masks import Prefer
from ..passes import gradient_nodes, gradient_sources
from ..rewrites.plans import rewritten, running_op
from ..runs.feeds import Feeder
from ..shapes import ShapeError
from .case import Case, Failure, Inconclusive, call, input_labels, random_weights
from .causes import likely_cause
from .compare import compare, is_conclusive
from .declarations import input_type
from .example import Example
from .messages import PASTED, GradientError, gradient_error, source_name
from .op_check import call_at_point
from .slopes import Outcome

AGAIN = "check_graph(graph, **feeds)"


@np.errstate(all="ignore")
def check_gradient(f: Callable[[Array], Any], grad_f: Callable[[Array], Any], x: ArrayLike) -> None:
    """Raise GradientError unless `grad_f(x)` is the gradient of `f` at `x`.

    If `f` gives an array, `grad_f` gives its Jacobian or, for an elementwise `f`, each element's derivative.
    """
    __tracebackhide__ = True
    point = as_numbers(x, "x").astype(FLOAT)
    shape = as_numbers(f(point.copy()), "the result of f").shape
    f_name, grad_name = source_name(f, "f"), source_name(grad_f, "grad_f")

    def rule(grad: Array, out: Array, x: Array) -> Any:
        result = grad_f(x)
        if result is not None and (not shape or np.shape(result) == shape + x.shape):
            return np.tensordot(grad, result, len(shape))
        return grad * result if shape and np.shape(result) == shape == x.shape else result

    # Ones keep a message's numbers the caller's own, but errors in several outputs could cancel under them.
    upstreams: list[Array] = [np.ones(shape)]
    if shape:
        upstreams.append(random_weights(np.random.default_rng(0), shape))
    for upstream in upstreams:
        try:
            outcomes = compare(Case(f, {"x": rule}, {"x": point}, upstream), few=1000)
        except Failure as failure:
            call = f"check_gradient({f_name}, {grad_name}, {point.tolist() if point.size <= PASTED else 'x'})"
            subject = grad_name if failure.name else f_name
            raise gradient_error(failure, subject, call, likely_cause(failure)) from None
        except Inconclusive as reason:
            raise GradientError(f"{grad_name} could not be checked at this x: {reason}") from None
    if not is_conclusive(outcomes["x"]):
        raise GradientError(
            f"{grad_name} could be checked at too few elements of this x: "
            f"the derivative of {f_name} is lost in rounding there, or has no limit"
        )


@np.errstate(all="ignore")
def check_graph(graph: Graph, /, **feeds: Any) -> None:
    """Raise GradientError, naming the op and the input, if a rule behind the graph's gradients is wrong.

    Each op is checked at the values that it really gets, and then the whole chain.
    A graph with no `wrt` is checked for its Inputs.
    """
    __tracebackhide__ = True
    if not isinstance(graph, Graph):
        raise TypeError(f"check_graph takes a Graph, such as tg.Graph(loss), not {graph!r}")
    with suppress(ShapeError):  # a method's wrong shape is reported below, with its likely cause
        Graph.forward(graph, **feeds)  # refuses inputs outside the ops' domains
    values, sizes = graph.feeder.read(feeds, graph.seed)
    wrt = graph.wrt or [node for node in values if isinstance(node, Input) and node.dtype == FLOAT]
    varying = set(gradient_nodes(graph.output, [node for node in wrt if not is_sparse(values.get(node))]))
    rng = np.random.default_rng(0)
    conclusive: dict[str, bool] = {}
    for node in graph.order:
        name = graph.names[node]
        running = running_op(node, graph.names) if isinstance(node, Op) else node
        # A fused op as it runs, after any new nodes that it is built on, and then the op as it was written.
        parts = topological_order([running], lambda part: () if part in values else part.inputs)
        for op in (part for part in dict.fromkeys([*parts, node]) if part not in values):
            if not isinstance(op, Op):
                values[op] = op.value_at(sizes)
                continue
            inputs = tuple(
                values[source].astype(input_type(op, op.input_name(position)), copy=False)
                for position, source in enumerate(op.inputs)
            )
            example = Example(op.at_sizes(sizes), inputs, random_weights(rng, sizes.of(op.shape)))
            if node in varying and not varying.isdisjoint(gradient_sources(op)):
                varying.add(op)
            positions = _positions_to_check(op, varying, graph, name) if op in varying else []
            try:
                if op in parts:
                    stays_sparse = is_sparse(inputs[0]) and op.keeps_sparse
                    values[op] = op.forward(*inputs) if stays_sparse else call(example.case([]))
                if positions:
                    conclusive[f"{type(op).__name__} at '{name}'"] = _check(example, positions)
            except Failure as failure:
                raise _error(failure, op, name, graph) from None
        values[node] = values[running]
    if not conclusive:
        raise GradientError("this graph has no rule to check: no op with a rule depends on its `wrt`")
    if not np.isfinite(values[graph.output]).all():
        raise GradientError(f"{graph.output} could be checked at too few points: it is not finite here")
    # An op that can't be checked alone, such as one that adds a mask of −∞, is still part of the whole.
    if not _check_whole(graph, feeds, values) and not all(conclusive.values()):
        raise GradientError(
            f"{min(conclusive, key=conclusive.__getitem__)} could be checked at too few points: "
            "its output is not finite, or its derivative is lost in rounding or has no limit"
        )


def _positions_to_check(op: Op, varying: set[Node], graph: Graph, name: str) -> list[int]:
    if isinstance(op, Prefer):  # its inputs are one number, so neither can be moved alone
        return []
    positions = []
    for position, source in enumerate(op.inputs):
        if source not in varying or not op.is_differentiable_in(op.input_name(position)):
            continue
        rule = f"backward_{op.input_name(position)}"
        if hasattr(op, rule):
            positions.append(position)
        elif graph.wrt:
            missing = f"{type(op).__name__}.{rule} is missing at '{name}'"
            raise GradientError(f"{missing}, and the graph's gradients need it")
    return positions


def _check(example: Example, positions: list[int]) -> bool:
    """Whether the op's rules could be checked. Raises a Failure if they are wrong.

    Real values can hide a mistake: saturated derivatives are all 0, and at 0, σ·σ equals σ·(1 − σ).
    So unless they are varied and moderate, ordinary values are tried as well.
    """
    case = example.case(positions, bounded=False)
    passed = _passes(case)
    arrays = (case.inputs[name] for name in case.rules)
    are_ordinary = (np.std(x) > 1e-3 and np.mean(abs(x)) < 10 for x in arrays)
    if case.tangents or (passed and all(are_ordinary)):
        return passed
    bounded = example.case(positions)
    return _passes(bounded.moved_to(bounded.ordinary())) or passed


def _passes(case: Case) -> bool:
    with suppress(Inconclusive):
        return all(map(is_conclusive, compare(case).values()))
    return False


def _check_whole(graph: Graph, feeds: Mapping[str, Any], values: dict[Node, Any]) -> bool:
    """Whether the graph's own gradient could be checked. Right rules can still chain into 0·∞."""
    leaves = [x for x in graph.wrt if isinstance(x, Input | Parameter) and not is_sparse(values[x])]
    if graph.output.shape or not leaves:
        return False

    def holding(node: Node) -> Node:
        """A stopped value is a constant, so it must stay as it is while the differences are taken."""
        state = {"forward": lambda x: values[node]}
        return node.relinked(node.inputs, state) if isinstance(node, StopGradient) else node

    plain, held = Graph(graph.output, leaves), Graph(rewritten([graph.output], holding)[graph.output])
    for each in plain, held:
        each.seed, each.feeder = graph.seed, Feeder(each.names, FLOAT)  # differences need float64's digits
    ends = np.cumsum([values[leaf].size for leaf in leaves])

    def fed(x: Array) -> dict[str, Any]:
        parts = zip(leaves, np.split(x, ends[:-1]), strict=True)
        return {**feeds, **{graph.names[leaf]: part.reshape(values[leaf].shape) for leaf, part in parts}}

    def rule(grad: Array, out: Array, x: Array) -> Any:
        return grad * np.concatenate([each.ravel() for each in plain.value_and_grad(**fed(x))[1].values()])

    start = np.concatenate([values[leaf].ravel() for leaf in leaves], dtype=FLOAT)
    case = Case(lambda x: held.forward(**fed(x)), {"wrt": rule}, {"wrt": start}, np.ones(()))
    try:
        outcomes = compare(replace(case, subgradients=False))["wrt"]  # a chain of them need not be one
    except Failure as failure:
        leaf = leaves[ends.searchsorted(failure.direction.where[0], "right") if failure.direction else 0]
        subject = f"Each rule passes alone, but the gradient for {leaf}"
        raise gradient_error(failure, subject, AGAIN, likely_cause(failure)) from None
    return outcomes[Outcome.UNKNOWN] < outcomes.total()


def _error(failure: Failure, op: Op, name: str, graph: Graph) -> GradientError:
    subject = f"{failure.method} at '{name}'"
    if failure.name:
        source = op.inputs[input_labels(op).index(failure.name)]
        subject += f", the rule for its input '{graph.names.get(source, source)}',"
    is_hidden = type(op).__module__.startswith(ops.__name__) and type(op).__name__ not in ops.__all__
    again = "" if is_hidden else call_at_point(failure)
    cause = likely_cause(failure, (failure.case.op or op).options)
    return gradient_error(failure, subject, again or AGAIN, cause)
