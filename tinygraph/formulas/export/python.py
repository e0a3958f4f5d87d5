"""Formulas as NumPy source."""

import ast
from collections.abc import Mapping

from .. import expressions as ex
from ..expressions import ONE, Expr
from .copying import literal

_OPERATORS = {"multiply": "*", "divide": "/", "power": "**", "matmul": "@", "greater": ">", "less": "<",
              "greater_equal": ">=", "less_equal": "<=", "equal": "==", "not_equal": "!="}  # fmt: skip


def python(expr: Expr, variables: Mapping[Expr, str]) -> str:
    """Besides the usual kinds there is "source", whose detail is a template for its args."""
    return ast.unparse(ast.parse(_bracketed(expr, variables)))  # which drops the needless brackets


def _bracketed(expr: Expr, variables: Mapping[Expr, str]) -> str:
    kind, detail = expr.kind, expr.detail
    if kind == "expand_dims" and expr.args[0].kind in ex.REDUCTIONS and expr.args[0].detail == detail:
        return _bracketed(expr.args[0], variables).removesuffix(")") + ", keepdims=True)"
    args = [_bracketed(each, variables) for each in expr.args]
    match kind:
        case "name" | "size":
            return variables[expr]
        case "number":
            return literal(detail).removesuffix(".0")
        case "source":
            return str(detail % tuple(args))
        case "add":
            terms = zip(args[1:], expr.args[1:], strict=True)
            signed = (f" - {text[2:-1]}" if term.kind == "negative" else f" + {text}" for text, term in terms)
            return f"({args[0]}{''.join(signed)})"
        case "negative":
            return f"(-{args[0]})"
        case "transpose":
            return f"{args[0]}.T"
        case "ones":
            return f"np.ones(({', '.join(args)}))"
        case "reshape":
            return f"np.reshape({args[0]}, ({''.join(f'{each}, ' for each in args[1:])}))"
        case _ if kind in _OPERATORS:
            return f"({args[0]} {_OPERATORS[kind]} {args[1]})"
    if detail is not None and expr.shape:
        args.append(f"axis={detail[0] if len(detail) == 1 else detail}")
    return f"np.{kind}({', '.join(args)})"


def lighten(expr: Expr) -> Expr:
    """Drop factors of 1 and needless arrays of ones. Unlike `simplify`, it never reorders or cancels."""
    if not expr.args or expr.kind == "ones":
        return expr
    args = [lighten(each) for each in expr.args]
    if expr.kind == "power" and args[1] == ONE and not ex.is_boolean(args[0]):
        return args[0]
    if expr.kind == "expand_dims" and not _unstretched(args[0]).shape:
        return ex.stretched(_unstretched(args[0]), expr.shape)
    if expr.kind in ("multiply", "divide", "negative"):
        return ex.stretched(_arithmetic(expr.kind, *map(_unstretched, args)), expr.shape)
    return ex.with_args(expr, args) if expr.kind == "source" else ex.folded(ex.with_args(expr, args))


def _unstretched(expr: Expr) -> Expr:
    if expr.kind == "multiply" and expr.args[1].kind == "ones" and not ex.is_boolean(expr.args[0]):
        return expr.args[0]
    return ONE if expr.kind == "ones" else expr


def _arithmetic(kind: str, *args: Expr) -> Expr:
    first, last = args[0], args[-1]
    if kind == "multiply" and ONE in args and not any(map(ex.is_boolean, args)):
        return last if first == ONE else first
    if kind == "multiply" and first.kind == "divide" and first.args[0] == ONE:
        return ex.apply("divide", last, first.args[1])
    return ex.folded(ex.apply(kind, *args))
