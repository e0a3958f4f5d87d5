"""A graph's two passes as a NumPy function that stands alone, made from the calls that the engine runs."""

from collections import Counter

from ...calls import Call, calls_behind, note_passes
from ...nodes import Constant, Node
from ...shapes import ShapeError, format_shape
from .. import expressions as ex
from ..derivation import Derivation
from ..expressions import Expr
from ..rules import likeness, slots
from .copying import Module, literal
from .python import lighten, python
from .standalone import as_floats
from .translation import translate

_LONGEST_INLINE = 16
_FUNCTION = '''def value_and_grad(**arrays):
    """The output and its gradients, given every Input and Parameter by name."""
    # Forward{forward}

    # Backward{backward}
    grads = {{{grads}}}
    return float({value}), {{name: np.array(grad, float) for name, grad in grads.items()}}
'''


class _Listing:
    """One assignment for each call and for each named size. `results` has what stands for each call's."""

    def __init__(self, leaves: dict[Node, Call], one: Call, calls: list[Call]) -> None:
        self.module = Module("arrays", "grads", "value_and_grad")
        self._as_floats = self.module.refer_to(as_floats, "as_floats")
        self.assignments: dict[Expr, Expr] = {}
        self._translations: dict[object, Expr] = {}
        self.results = {one: ex.ONE} | {call: self._leaf(node) for node, call in leaves.items()}
        self.forward = set(self.assignments)
        for call in (each for each in calls if each.method != "prepare"):
            arguments = [self.results[each] for each in call.arguments if each.method != "prepare"]
            self.results[call] = self._assign(self._arithmetic(call, arguments))
            if call.method == "forward":
                self.forward |= {self.results[call], *map(ex.size, self.results[call].shape)}

    def _leaf(self, node: Node) -> Expr:
        if not isinstance(node, Constant):
            text = f"{self._as_floats}(arrays[{node.name!r}])"
        elif node.name or node.shape:
            text = literal(node.value)
        else:
            return ex.number(float(node.value))
        return self._assign(Expr("source", (), node.shape, text.replace("%", "%%")))

    def _arithmetic(self, call: Call, arguments: list[Expr]) -> Expr:
        if call.method == "add":
            return ex.apply("add", *arguments)
        op, method = call.owner, call.method
        if (key := likeness(op, method)) not in self._translations:
            self._translations[key] = translate(op, method, self.module)
        return ex.substitute(self._translations[key], dict(zip(slots(op, method), arguments, strict=True)))

    def _assign(self, expr: Expr) -> Expr:
        variable = Expr("name", (), expr.shape, len(self.assignments))
        self.assignments[variable] = expr
        for axis, size in enumerate(expr.shape):
            if isinstance(size, str):
                self.assignments.setdefault(
                    ex.size(size), ex.build("source", (variable,), (), f"%s.shape[{axis}]")
                )
        return variable


def numpy_source(derivation: Derivation) -> str:
    graph = derivation.graph
    if graph.output.shape:
        raise ShapeError(f"value_and_grad needs a scalar output, not {format_shape(graph.output.shape)}")
    leaves, one = {node: Call() for node in graph.order if not node.inputs}, Call()
    values, grads = note_passes(graph.order, leaves, one)
    wanted = [values[graph.output], *(grads[node] for node in graph.wrt)]
    listing = _Listing(leaves, one, calls_behind(wanted))

    names = {
        listing.results[calls[step.node]]: prefix + step.name
        for prefix, calls in (("", values), ("d", grads))
        for step in derivation.steps
        if calls.get(step.node) in listing.results
    }
    results = [listing.results[each] for each in wanted]
    assignments = _tidy(listing.assignments, names, results)
    spare = {x: x.detail if x.kind == "size" else "t" if x in listing.forward else "g" for x in assignments}
    in_order = sorted(assignments, key=lambda each: each not in names)  # the user's names have first pick
    variables = {each: listing.module.identifier(names.get(each) or spare[each]) for each in in_order}

    lines = {
        each: f"\n    {variables[each]} = {python(expr, variables)}" for each, expr in assignments.items()
    }
    value, *gradients = (python(each, variables) for each in results)
    main = _FUNCTION.format(
        forward="".join(line for each, line in lines.items() if each in listing.forward),
        backward="".join(line for each, line in lines.items() if each not in listing.forward),
        grads=", ".join(f"{graph.names[x]!r}: {grad}" for x, grad in zip(graph.wrt, gradients, strict=True)),
        value=value,
    )
    return listing.module.source(main)


def _tidy(assignments: dict[Expr, Expr], names: dict[Expr, str], results: list[Expr]) -> dict[Expr, Expr]:
    """Write a short, nameless value where it is used, and drop whatever no result needs."""
    uses = _uses(assignments, results)
    inlined: dict[Expr, Expr] = {}
    kept = {}
    for variable in (each for each in assignments if uses[each]):
        expr = lighten(ex.substitute(assignments[variable], inlined))
        is_brief = expr.length <= _LONGEST_INLINE if uses[variable] == 1 else expr.kind in ("name", "number")
        if is_brief and variable not in names and variable.kind != "size":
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
