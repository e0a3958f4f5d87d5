"""A plan's program as one Python function of NumPy calls."""

from collections.abc import Callable
from itertools import count
from typing import Any

import numpy as np

from ..arrays import read_only
from ..feeds import Sizes
from ..graph import as_leaf_type
from ..ops import Op
from ..passes import Values, checked, one_for_each
from ..plan import Plan
from ..sizes import evaluate_all
from ..symbolic import expressions as ex
from ..symbolic.copying import Module
from ..symbolic.expressions import Expr
from ..symbolic.program import Program
from ..symbolic.rules import gives_list, result_shapes
from ..symbolic.source import Writer, inlined, sizes_used
from .substitutes import substitute_for


class _InvalidInput(Exception):
    """An input is outside its op's domain."""


def require(is_valid: Any) -> None:
    if np.count_nonzero(is_valid) < np.size(is_valid):
        raise _InvalidInput


class StraightLine(Writer):
    names: dict[Any, str]

    def __init__(self, plan: Plan, has_upstream: bool) -> None:
        program = Program(plan, upstream=has_upstream)
        self._leaves = list(program.inputs)
        self._identifier = Module("run", "sizes", "upstream", "require").identifier
        self._scope: dict[str, Any] = {"np": np, "require": require}
        self._referred: dict[int, str] = {}
        super().__init__({program.upstream: "upstream"} if has_upstream else {}, self._refer_to)

        assignments = inlined(program.assignments, set(program.results))
        named = {expr: f"d{node.name}" for node, expr in program.grads.items() if node.name}
        named |= {expr: node.name for node, expr in program.values.items() if node.name}
        spare = (f"t{number}" for number in count(1))
        for variable in (*program.inputs.values(), *assignments):
            self.names[variable] = self._identifier(named.get(variable) or next(spare))

        lines = [self._read_size(size) for size in sizes_used([*assignments.values(), *program.results])]
        lines += self._statements(assignments, program.results)
        lines.append(f"return {''.join(f'{self.write(each)}, ' for each in program.results).rstrip()}")
        parameters = ", ".join(["sizes", "upstream", *(self.names[each] for each in program.inputs.values())])
        self.source = "\n    ".join([f"def run({parameters}):", *lines]) + "\n"
        exec(compile(self.source, "<compiled graph>", "exec"), self._scope)
        self._function = np.errstate(all="ignore")(self._scope["run"])

    def run(self, arrays: Values, sizes: Sizes, upstream: Any) -> list[Any] | None:
        """The plan's values and then its gradients, or None if an input is invalid."""
        inputs = [as_leaf_type(arrays[leaf], leaf) for leaf in self._leaves]
        try:
            results = self._function(sizes, upstream, *inputs)
        except _InvalidInput:
            return None
        return [np.array(result, float) for result in results]  # one may be an input, or a view of another

    def _read_size(self, size: str) -> str:
        self.names[size] = self._identifier(size)
        evaluate = self._refer_to(evaluate_all, "evaluate")
        key = self._refer_to(size, f"size_{size}")
        return f"{self.names[size]} = {evaluate}({key}, sizes)"

    def _statements(self, assignments: dict[Expr, Expr], results: list[Expr]) -> list[str]:
        """Each assignment, followed by the deletion of the arrays that it was the last to use."""
        last_user = {
            part: variable
            for variable, expr in assignments.items()
            for part in ex.parts(expr)
            if not part.args
        }
        lines = []
        for variable, expr in assignments.items():
            if expr.kind == "require":
                lines.append(f"require({self.write(expr.args[0])})")
            else:
                lines.append(f"{self.names[variable]} = {self.write(expr)}")
            used = dict.fromkeys(part for part in ex.parts(expr) if part in assignments and part.shape)
            done = [self.names[x] for x in used if last_user[x] == variable and x not in results]
            if done:
                lines.append(f"del {', '.join(done)}")
        return lines

    def _refer_to(self, value: Any, wanted: str) -> str:
        if id(value) not in self._referred:
            self._referred[id(value)] = self._identifier(wanted)
            self._scope[self._referred[id(value)]] = value
        return self._referred[id(value)]

    def primitive(self, expr: Expr, keepdims: bool = False, template: str | None = None) -> str:
        function = substitute_for(expr)
        if function is None:
            return super().primitive(expr, keepdims)
        name = self._refer_to(function, function.__name__)
        text = super().primitive(expr, template=f"{name}({{args}}{', {options}' if expr.detail else ''})")
        if keepdims:
            return self.primitive(ex.expanded(Expr("source", (), expr.shape, text), expr.detail))
        return text

    def bracketed(self, expr: Expr) -> str:
        return str(expr.detail) if expr.kind == "source" else super().bracketed(expr)

    def call(self, expr: Expr) -> str:
        op, method = expr.detail.owner, expr.detail.method
        if not isinstance(op, Op):  # another library's ufunc
            return f"{self._refer_to(op, expr.detail.label)}({', '.join(map(self.bracketed, expr.args))})"
        name = self._refer_to(_as_written(op, method, expr.args), f"{type(op).__name__}_{method}")
        return f"{name}(sizes, {', '.join(map(self.bracketed, expr.args))})"


def _as_written(op: Op, method: str, args: tuple[Expr, ...]) -> Callable[..., Any]:
    """The method, with the read-only arguments and the checked result that the plain passes give it."""
    shapes = tuple(result_shapes(op, method))

    def call(sizes: Sizes, *arrays: Any) -> Any:
        typed: Any = (
            x if arg.shape else np.asarray(x, arg.dtype) for x, arg in zip(arrays, args, strict=True)
        )
        result = getattr(op.at_sizes(sizes), method)(*map(read_only, typed))
        if not gives_list(op, method):
            return checked(result, evaluate_all(shapes[0], sizes), op, method)
        parts = zip(one_for_each(result, len(shapes), op, method), evaluate_all(shapes, sizes), strict=True)
        return [None if part is None else checked(part, shape, op, method) for part, shape in parts]

    return call
