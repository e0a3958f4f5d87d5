"""Assignments as NumPy source."""

import ast
from collections import Counter
from collections.abc import Callable, Container, Iterable, Mapping
from typing import Any

from ..indexing import format_index
from ..sizes import NamedSize, Quotient, terms_of
from . import expressions as ex
from .copying import literal
from .expressions import Expr
from .primitives import REDUCTIONS, as_index, primitive

_LONGEST_INLINE = 16  # parts in an expression that is written where it is used


def inlined(assignments: Mapping[Expr, Expr], kept: Container[Expr]) -> dict[Expr, Expr]:
    """Fewer and longer assignments: a short value with one use is written there, unless it is `kept`."""
    uses = Counter(arg for expr in assignments.values() for arg in expr.args)
    pending: dict[Expr, Expr] = {}
    result = {}
    for variable, expr in assignments.items():
        expr = ex.with_args(expr, [pending.pop(arg, arg) for arg in expr.args])
        is_short = expr.length <= _LONGEST_INLINE and expr.kind not in ("call", "require")
        if uses[variable] == 1 and is_short and variable not in kept:
            pending[variable] = expr
        else:
            result[variable] = expr
    return result


class Writer:
    """Writes expressions, given the text for each variable and size, and a way to refer to a function."""

    def __init__(self, names: Mapping[Any, str], refer_to: Callable[[Any, str], str]) -> None:
        self.names, self.refer_to = names, refer_to

    def write(self, expr: Expr) -> str:
        return ast.unparse(ast.parse(self.bracketed(expr)))  # which drops the needless brackets

    def bracketed(self, expr: Expr) -> str:
        kind, args = expr.kind, expr.args
        if expr in self.names:
            return self.names[expr]
        if kind == "number":
            return literal(expr.detail).removesuffix(".0")
        if kind == "size":
            return self.option(expr.detail)
        if kind == "item":
            return f"{self.bracketed(args[0])}[{expr.detail[0]}]"
        if kind == "call":
            return self.call(expr)
        if kind == "expand_dims" and args[0].kind in REDUCTIONS and args[0].detail == expr.detail:
            return self.primitive(args[0], keepdims=True)
        return self.primitive(expr)

    def call(self, expr: Expr) -> str:
        raise NotImplementedError

    def primitive(self, expr: Expr, keepdims: bool = False, template: str | None = None) -> str:
        row, detail = primitive(expr.kind), expr.detail
        template = template or row.source
        args = [self.bracketed(each) for each in expr.args]
        fields = {"args": ", ".join(args), "T": "T" if len(expr.shape) == 2 else "mT"}
        if detail:
            fields["detail"] = self.option(detail)
            fields["options"] = ", ".join(map(self.option, detail))
            axis = f", axis={self.option(detail if len(detail) > 1 else detail[0])}" if expr.shape else ""
            fields["axis"] = axis + (", keepdims=True" if keepdims else "")
            fields["new_axes"] = ", ".join("None" if at in detail else ":" for at in range(len(expr.shape)))
        if "{index}" in template:
            fields["index"] = format_index(as_index(detail), self.option)
        if "{function}" in template:
            fields["function"] = self.refer_to(row.function, expr.kind)
        return template.format(*args, **{"detail": "()"} | fields)

    def option(self, value: Any) -> str:
        """A number, a size or a tuple of them."""
        if type(value) is tuple:
            return f"({''.join(f'{self.option(each)}, ' for each in value)})"
        if not isinstance(value, str):
            return repr(value)
        if value in self.names:
            return self.names[value]
        if isinstance(value, Quotient):
            return f"({self.option(value.top)} // {self.option(value.bottom)})"
        terms = []
        for monomial, factor in terms_of(value).items():
            factors = [self._factor(name) for name in monomial]
            if abs(factor) != 1 or not factors:
                factors.insert(0, str(abs(factor)))
            terms.append(f"{'-' if factor < 0 else '+'} {' * '.join(factors)}")
        return f"({' '.join(terms).removeprefix('+ ')})"

    def _factor(self, name: str) -> str:
        return self.option(name) if isinstance(name, Quotient) else self.names[name]


def sizes_used(exprs: Iterable[Expr]) -> list[NamedSize]:
    """The named sizes that these expressions read."""

    def found(detail: Any) -> list[NamedSize]:
        if type(detail) is tuple:
            return [size for each in detail for size in found(each)]
        return [detail] if isinstance(detail, NamedSize) else []

    details = tuple(part.detail for expr in exprs for part in ex.parts(expr))
    return list(dict.fromkeys(found(details)))
