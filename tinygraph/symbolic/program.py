"""The two passes, run on symbols. They leave one list of assignments, in which repeated work is done once."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..arrays import INTEGER, Symbolic
from ..domains import Labels
from ..input_checks import InputCheck
from ..nodes import Constant, Input, Node
from ..ops import Op
from ..passes import run_passes
from ..plan import Plan, Step
from . import expressions as ex
from .expressions import ONE, Expr
from .primitives import primitive
from .rules import as_call, exact_trace, gives_list, method_key, slots
from .symbols import Symbol

Tracer = Callable[[Op, str], list[Expr] | None]


class Assignments:
    """A growing list of `variable = primitive(variables and numbers)`."""

    def __init__(self) -> None:
        self.definitions: dict[Expr, Expr] = {}
        self._variables: dict[Expr, Expr] = {}
        self._count = 0

    def variable(self, shape: tuple[Any, ...], dtype: type = float) -> Expr:
        self._count += 1
        return Expr("variable", (), shape, self._count, dtype=dtype)

    def add(self, expr: Expr, known: dict[Any, Expr]) -> Expr:
        """Assign each part of `expr`, and return what stands for it. `known` has the value of each slot."""
        if not expr.args:
            return known.get(expr, expr)
        if id(expr) not in known:
            if expr.kind == "named":  # a helper is computed as its body
                known[id(expr)] = self.add(expr.args[0], known)
            else:
                args = [self.add(each, known) for each in expr.args]
                known[id(expr)] = self._assign(ex.with_args(expr, args))
        return known[id(expr)]

    def _assign(self, expr: Expr) -> Expr:
        expr = self._simplified(expr)
        if not expr.args or ex.as_number(expr) is not None:
            return expr
        if expr not in self._variables:
            self._variables[expr] = self.variable(expr.shape, expr.dtype)
            self.definitions[self._variables[expr]] = expr
        return self._variables[expr]

    def _simplified(self, expr: Expr) -> Expr:
        """Remove work that changes no number. Unlike `explain`, it never reorders or cancels."""
        kind, args = expr.kind, expr.args
        if kind in ("call", "item", "require") or not args:
            return expr
        inner = self.definitions.get(args[0], args[0])
        if kind == "transpose" and inner.kind == "transpose":
            return inner.args[0]
        if kind == "permute" and inner.kind == "permute":
            return Symbol(inner.args[0]).transpose([inner.detail[axis] for axis in expr.detail]).expr
        if kind in ("expand_dims", "reshape", "broadcast_to") and not self._unbroadcast(args[0]).shape:
            return ex.broadcast_to(self._unbroadcast(args[0]), expr.shape)
        if not primitive(kind).is_elementwise:
            return expr
        smaller = tuple(map(self._unbroadcast, args))
        if smaller != args:  # broadcast the result instead, if that is still needed
            return ex.broadcast_to(self._assign(ex.apply(kind, *smaller)), expr.shape)
        if kind == "where" and ex.as_number(args[0]) is not None:
            return ex.broadcast_to(args[1] if ex.as_number(args[0]) else args[2], expr.shape)
        if kind == "multiply" and args[0] == ONE and args[1].dtype is float:
            return args[1]
        if kind in ("multiply", "divide", "power") and args[1] == ONE and args[0].dtype is float:
            return args[0]
        return expr if expr.dtype is int else ex.folded(expr)

    def _unbroadcast(self, operand: Expr) -> Expr:
        definition = self.definitions.get(operand, operand)
        is_repeated = definition.kind == "broadcast_to" and definition.args[0].dtype is float
        return definition.args[0] if is_repeated else operand

    def needed_for(self, results: list[Expr]) -> dict[Expr, Expr]:
        """The assignments that the results need, and those that may raise an error."""
        needed = set(results)
        for variable, expr in reversed(self.definitions.items()):
            if variable in needed or expr.kind in ("require", "call"):
                needed.update((variable, *expr.args))
        return {variable: expr for variable, expr in self.definitions.items() if variable in needed}


class Program:
    """What a plan computes. `inputs` has the variable for each leaf, and `values` and `grads` the results.

    `tracer` gives a method's expressions, or None to make it one call. With `upstream`, ∂L/∂output is a
    variable too; otherwise it is 1. `checks` keeps the tests of the ops' inputs.
    """

    def __init__(
        self, plan: Plan, tracer: Tracer = exact_trace, upstream: bool = False, checks: bool = True
    ) -> None:
        self._tracer, self._checks = tracer, checks
        self._traces: dict[object, list[Expr] | None] = {}
        self._list = Assignments()
        self.forward: set[Expr] = set()
        """The variables of the forward pass."""

        leaves = {leaf: self._leaf(leaf) for leaf in plan.leaves}
        self.inputs = {leaf: expr for leaf, expr in leaves.items() if expr.kind == "variable"}
        self.upstream = self._list.variable(plan.values[0].shape) if upstream else ONE
        schedule = plan.schedule.map(self._on_symbols)
        values, grads = run_passes(
            schedule,
            {leaf: _Variable(self._list, x) for leaf, x in leaves.items()},
            _Variable(self._list, self.upstream),
        )
        self.values = {node: value.expr for node, value in values.items()}
        self.grads = {node: grad.expr for node, grad in grads.items()}
        self.results = [self.values[node] for node in plan.values] + [self.grads[node] for node in plan.grads]
        self.assignments = self._list.needed_for(self.results)

    def _leaf(self, leaf: Node) -> Expr:
        if isinstance(leaf, Constant) and not (leaf.shape or leaf.name or np.isnan(leaf.value)):
            return ex.number(float(leaf.value))
        is_integer = isinstance(leaf, Input) and leaf.dtype == INTEGER
        return self._list.variable(leaf.shape, int if is_integer else float)

    def _on_symbols(self, step: Step) -> Step:
        """The same step, by an op whose methods add assignments. Every variable is kept, to be named."""
        return replace(step, op=_OpOnSymbols(partial(self._call, step.op)), last_uses=(), is_result=True)

    def _call(self, op: Op | InputCheck, method: str, *variables: "_Variable") -> Any:
        arguments = [each.expr for each in variables]
        if isinstance(op, InputCheck):
            exprs, known = [self._check(op, arguments[0])], {}
        else:
            if (key := method_key(op, method)) not in self._traces:
                self._traces[key] = self._tracer(op, method)
            exprs = self._traces[key] or as_call(op, method)
            known = dict(zip(slots(op, method), arguments, strict=True))
        before = len(self._list.definitions)
        results = [_Variable(self._list, self._list.add(expr, known)) for expr in exprs]
        if method == "forward":
            newest = reversed(self._list.definitions)
            self.forward.update(next(newest) for _ in range(len(self._list.definitions) - before))
        return results if isinstance(op, Op) and gives_list(op, method) else results[0]

    def _check(self, check: InputCheck, x: Expr) -> Expr:
        is_one_hot = isinstance(check.domain, Labels) and self._list.definitions.get(x, x).kind == "one_hot"
        if self._checks and check.domain is not None and not is_one_hot:
            is_valid = self._list.add(check.domain.contains(Symbol(x)).expr, {})
            if is_valid != ONE:
                self._list.add(ex.build("require", [is_valid], ()), {})
        if check.dtype == INTEGER:
            return x if x.dtype is int else ex.apply("as_integer", x)
        return x if x.dtype is float else ex.apply("as_float", x)


class _OpOnSymbols:
    def __init__(self, call: Callable[..., Any]) -> None:
        self._call = call

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return partial(self._call, method)


class _Variable(Symbolic):
    """What the passes hold in place of an array. All that they do with one is to add up gradients."""

    def __init__(self, assignments: Assignments, expr: Expr) -> None:
        self._assignments, self.expr = assignments, expr

    def __add__(self, other: "_Variable") -> "_Variable":
        total = ex.apply("add", self.expr, other.expr)
        return _Variable(self._assignments, self._assignments.add(total, {}))
