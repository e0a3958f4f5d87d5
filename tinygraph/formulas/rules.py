"""The formula to show for each method of an op: its declared one, its trace, or else just its name."""

import warnings
from contextlib import suppress
from typing import Any

from .. import ops
from ..nodes import Node
from ..ops import Op
from ..shapes.declarations import op_key
from ..symbolic import tracing
from ..symbolic.calls import MethodCall
from ..symbolic.symbols import Helper
from ..symbolic.trials import verified_trace
from . import expressions as ex
from .expressions import Expr
from .paper import on_paper

_LONGEST = 150  # parts in a formula that is still worth reading, for each input
_LONGEST_INLINE = 12  # a forward formula with more parts is shown as Name(x), and defined once


class Rules:
    """Formulas in terms of `slots`. Ops that are alike share them, so a long chain is traced only once."""

    def __init__(self) -> None:
        self._formulas: dict[object, list[Expr] | None] = {}
        self._forward: dict[Op, Expr] = {}

    def formulas(self, op: Op, method: str) -> list[Expr] | None:
        key = (op_key(op), method)
        if key not in self._formulas:
            self._formulas[key] = self._declared(op, method) or self._traced(op, method)
        return self._formulas[key]

    def definition(self, op: Op) -> Expr | None:
        formulas = self.formulas(op, "forward")
        return formulas[0] if formulas else None

    def forward(self, op: Op) -> Expr:
        """Its formula if that is short, or else a call, such as σ(x) for an op with a symbol."""
        if op not in self._forward:
            formula = self.definition(op)
            symbol = _symbol(op)
            longest = _LONGEST_INLINE + (len(op.inputs) if op.is_variadic else 0)
            if formula and formula.length <= longest and not symbol:
                self._forward[op] = formula
            else:
                self._forward[op] = _forward_call(op, symbol, formula)
        return self._forward[op]

    def backward(self, op: Op, position: int) -> Expr:
        """The rule for the input at `position`, or Op.backward_x(…) as a last resort."""
        method = f"backward_{op.input_name(position)}"
        exprs = self.formulas(op, method) or as_call(op, method, f"{type(op).__name__}.{method}")
        return exprs[max(0, position - len(op.input_names) + 1)]

    def _written(self, node: Node) -> Expr:
        return on_paper(node, lambda op, args: applied(self.forward(op), op, "forward", args))

    def _declared(self, op: Op, method: str) -> list[Expr] | None:
        text = getattr(getattr(op, method, None), "formula", None)
        if text is None:
            return None
        try:
            return [self._written(each) for each in verified_trace(op, method, text).results]
        except Exception as reason:
            message = f"The formula {text!r} of {type(op).__name__}.{method} is not shown: {reason}"
            warnings.warn(message, stacklevel=1)
            return None

    def _traced(self, op: Op, method: str) -> list[Expr] | None:
        with suppress(Exception):  # whatever a symbol can't do has no formula
            results = verified_trace(op, method).results
            if (
                method == "forward"
                and isinstance(results[0], Helper)
                and results[0].function.label == _symbol(op)
            ):
                results = [results[0].inputs[0]]  # σ(x) is not defined as σ(x)
            formulas = [self._written(each) for each in results]
            if all(each.length <= _LONGEST * len(op.inputs) for each in formulas):
                return formulas
        return None


def slots(op: Op, method: str) -> list[Expr]:
    """A placeholder for each argument of the method."""
    return [Expr("slot", (), each.shape, each.role) for each in tracing.slots(op, method)]


def applied(formula: Expr, op: Op, method: str, arguments: list[Expr]) -> Expr:
    return ex.substitute(formula, dict(zip(slots(op, method), arguments, strict=True)))


def as_call(op: Op, method: str, label: str, options: str = "") -> list[Expr]:
    """The method as one opaque call."""
    shapes, detail = tracing.result_shapes(op, method), ex.Call(label, op, method, options)
    if not op.gives_list(method):
        return [ex.build("call", slots(op, method), shapes[0], detail)]
    call = ex.build("call", slots(op, method), (), detail)
    return [ex.build("item", [call], shape, (position,)) for position, shape in enumerate(shapes)]


def _symbol(op: Op) -> str | None:
    """A subclass doesn't inherit a symbol."""
    function: Any = getattr(op.forward, "__func__", None)
    return getattr(function, "symbol", None) if vars(type(op)).get("forward") is function else None


def _forward_call(op: Op, symbol: str | None, definition: Expr | None) -> Expr:
    """It leaves out the inputs that the definition ignores, and the mode, which the definition shows."""
    if isinstance(op, MethodCall):
        return as_call(op, "forward", op.label)[0]
    name = type(op).__name__
    is_namesake = getattr(ops, name, type(op)) is not type(op)  # it must not pass for the built-in op
    shown = {key: value for key, value in op.options.items() if not (definition and key == "training")}
    options = "".join(f", {key}={_brief(value)}" for key, value in shown.items())
    (call,) = as_call(op, "forward", symbol or (f"{name}.forward" if is_namesake else name), options)
    read = set(ex.parts(definition or call))
    return ex.with_args(call, [each for each in call.args if each in read] or call.args)


def _brief(option: object) -> str:
    return repr(option) if isinstance(option, int | float | str | tuple | None) else "…"
