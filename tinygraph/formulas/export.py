"""A graph's two passes as a NumPy function that stands alone. It does the engine's arithmetic, not algebra's."""

import inspect
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..nodes import Constant, Node
from ..ops import BCE, CrossEntropy, Op
from ..ops.from_scores import SigmoidBCE, SoftmaxCrossEntropy
from ..passes import backward_pass, forward_pass
from ..shapes import ShapeError, format_shape
from . import expressions as ex
from . import standalone
from .copying import Module, NotCopyable, literal
from .derivation import Derivation
from .expressions import Expr
from .python import lighten, python
from .rules import Rules, call, function_of, is_built_in, likeness, slots

_LONGEST_INLINE = 16
# For a backward rule, the function gives the slope that multiplies the arriving gradient.
_STANDALONE: dict[object, Callable[..., Any]] = {
    BCE.forward: standalone.bce,
    CrossEntropy.forward: standalone.cross_entropy,
    SigmoidBCE.forward: standalone.bce_of_sigmoid,
    SigmoidBCE.backward_z: standalone.sigmoid_minus_y,
    SoftmaxCrossEntropy.forward: standalone.cross_entropy_of_softmax,
    SoftmaxCrossEntropy.backward_z: standalone.softmax_minus_y,
    SoftmaxCrossEntropy.backward_y: standalone.minus_log_softmax,
}


@dataclass
class _Value:
    """What the passes hand around in place of an array."""

    listing: "_Listing"
    expr: Expr

    def __add__(self, other: "_Value") -> "_Value":
        return self.listing.assign(ex.apply("add", self.expr, other.expr))


class _Listing:
    """The engine's own passes, run with one assignment noted down for each call."""

    def __init__(self, derivation: Derivation) -> None:
        graph = derivation.graph
        self.module = Module("arrays", "grads", "value_and_grad")
        self.assignments: dict[Expr, Expr] = {}
        self._rules, self._has_gradient = Rules(declared=False), set(graph.grad_nodes)
        self._formulas: dict[object, Expr] = {}

        self.values = {node: self._leaf(node) for node in graph.order if not node.inputs}
        steps = [(node, node.computed_as()) for node in graph.order if isinstance(node, Op)]
        forward_pass(steps, self.values, self._note)
        self.forward = set(self.assignments)
        self.grads: dict[Node, _Value] = {graph.output: _Value(self, ex.ONE)}
        backward_pass(steps, self.values, self.grads, self._note)
        for loss in (node for node, op in steps if op is not node and node.inputs[0] in graph.wrt):
            p, y = loss.inputs  # the gradient went around p, which is asked for all the same
            part = self._note(loss, "backward_p", [self.grads[loss], *map(self.values.get, (loss, p, y))], p)
            self.grads[p] = self.grads[p] + part if p in self.grads else part

    def assign(self, expr: Expr) -> _Value:
        variable = Expr("name", (), expr.shape, len(self.assignments))
        self.assignments[variable] = expr
        for axis, size in enumerate(expr.shape):
            if isinstance(size, str):
                self.assignments.setdefault(ex.size(size), _source(f"%s.shape[{axis}]", variable))
        return _Value(self, variable)

    def _leaf(self, node: Node) -> _Value:
        if not isinstance(node, Constant):
            text = f"{self.module.refer_to(standalone.as_floats, 'as_floats')}(arrays[{node.name!r}])"
        elif node.name or node.shape:
            text = literal(node.value)
        else:
            return _Value(self, ex.number(float(node.value)))
        return self.assign(_source(text.replace("%", "%%"))._replace(shape=node.shape))

    def _note(self, op: Op, method: str, arguments: list[Any], node: Node) -> _Value:
        if method != "forward" and node not in self._has_gradient:
            return _Value(self, ex.number(0))  # nothing reads it
        if (key := likeness(op, method)) not in self._formulas:
            self._formulas[key] = self._formula(op, method)
        given = {slot: each.expr for slot, each in zip(slots(op, method), arguments, strict=True)}
        return self.assign(ex.substitute(self._formulas[key], given))

    def _formula(self, op: Op, method: str) -> Expr:
        """The method's arithmetic in line where a formula says it all, and otherwise a call to a copy of it."""
        what, whole = f"{type(op).__name__}.{method}", call(op, method, "")
        if not hasattr(op, method):
            raise ValueError(f"{op} is not differentiable there: it has no {method} rule")
        function = function_of(op, method)
        if function in _STANDALONE:
            return self._standalone(_STANDALONE[function], whole)
        formula = self._rules.formula(op, method)
        if formula and not (function and "errstate" in function.__code__.co_names):
            return formula
        try:
            name = self.module.refer_to(getattr(op, method), what.removesuffix(".forward").lower())
        except NotCopyable as reason:
            if formula:
                return formula
            raise ValueError(
                f"{what} can't be exported: it has no formula, and can't be copied because {reason}"
            ) from None
        text = _call_to(name, whole.args)
        text = text if is_built_in(op, method) else f"np.asarray({text}, float)"
        return ex.build("source", whole.args, whole.shape, text)

    def _standalone(self, function: Callable[..., Any], whole: Expr) -> Expr:
        args = tuple(slot for slot in whole.args if slot.detail in inspect.signature(function).parameters)
        name = self.module.refer_to(function, function.__name__)
        result = ex.build("source", args, whole.shape, _call_to(name, args))
        if whole.detail.method == "forward":
            return result
        grad = whole.args[0]
        return ex.apply(
            "multiply", ex.expanded(grad, tuple(range(len(grad.shape), len(result.shape)))), result
        )


def _source(template: str, *args: Expr) -> Expr:
    return ex.build("source", args, (), template)


def _call_to(name: str, args: tuple[Expr, ...]) -> str:
    return f"{name}({', '.join('%s' if each.shape else 'np.asarray(%s, float)' for each in args)})"


def numpy_source(derivation: Derivation) -> str:
    graph = derivation.graph
    if graph.output.shape:
        raise ShapeError(f"value_and_grad needs a scalar output, not {format_shape(graph.output.shape)}")
    listing = _Listing(derivation)
    wanted = {listing.values[step.node].expr: step.name for step in derivation.steps}
    wanted |= {listing.grads[s.node].expr: f"d{s.name}" for s in derivation.steps if s.node in listing.grads}
    results = [listing.values[graph.output].expr, *(listing.grads[node].expr for node in graph.wrt)]
    assignments = _tidy(listing.assignments, wanted, results)

    variables = {}
    for variable in sorted(assignments, key=lambda each: each not in wanted):  # the user's names come first
        fallback = variable.detail if variable.kind == "size" else "t" if variable in listing.forward else "g"
        variables[variable] = listing.module.identifier(wanted.get(variable, fallback))
    blocks: tuple[list[str], list[str]] = (["# Forward"], ["", "# Backward"])
    for variable, expr in assignments.items():
        blocks[variable not in listing.forward].append(f"{variables[variable]} = {python(expr, variables)}")
    value, *grads = (python(each, variables) for each in results)
    entries = ", ".join(f"{graph.names[node]!r}: {grad}" for node, grad in zip(graph.wrt, grads, strict=True))
    body = [
        '"""The output and its gradients, given every Input and Parameter by name."""',
        *blocks[0],
        *blocks[1],
        f"grads = {{{entries}}}",
        f"return float({value}), {{name: np.array(grad, float) for name, grad in grads.items()}}",
    ]
    main = "def value_and_grad(**arrays):\n" + "".join(f"    {line}\n" if line else "\n" for line in body)
    return listing.module.source(main)


def _tidy(assignments: dict[Expr, Expr], named: dict[Expr, str], results: list[Expr]) -> dict[Expr, Expr]:
    """Write a short, nameless value where it is used, and drop whatever no result needs."""
    uses = _uses(assignments, results)
    inlined: dict[Expr, Expr] = {}
    kept = {}
    for variable in (each for each in assignments if uses[each]):
        expr = lighten(ex.substitute(assignments[variable], inlined))
        is_brief = expr.length <= _LONGEST_INLINE if uses[variable] == 1 else expr.kind in ("name", "number")
        if is_brief and variable not in named and variable.kind != "size":
            inlined[variable] = expr
        else:
            kept[variable] = expr
    uses = _uses(kept, results)
    return {variable: expr for variable, expr in kept.items() if uses[variable]}


def _uses(assignments: dict[Expr, Expr], results: list[Expr]) -> Counter[Expr]:
    uses = Counter(results)
    for variable, expr in reversed(assignments.items()):
        if uses[variable]:
            uses.update(part for part in ex.parts(expr) if not part.args)
    return uses
