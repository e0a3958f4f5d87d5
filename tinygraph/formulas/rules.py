"""The formula of one method of one op: found by running it on symbols, or declared beside it."""

from contextlib import suppress
from typing import Any

import numpy as np

from .. import ops
from ..guards import is_built_in
from ..ops import Op
from ..shapes import Shape
from . import expressions as ex
from .expressions import Call, Expr
from .symbols import Symbol, as_expr
from .trials import Trial, own_state, stand_in, trials

_LONGEST_INLINE = 12  # a user's forward formula with more parts is shown as Name(x), and defined once


class Rules:
    """Formulas in terms of `slots`. Ops that are alike share them, so a long chain is read only once."""

    def __init__(self) -> None:
        self._known: dict[object, Expr | None] = {}
        self._shown: dict[tuple[Op, str], Expr] = {}

    def formula(self, op: Op, method: str) -> Expr | None:
        key = likeness(op, method)
        if key not in self._known:
            declared = getattr(function_of(op, method), "formula", None)
            self._known[key] = (read(op, method, declared) if declared else None) or read(op, method)
        return self._known[key]

    def shown(self, op: Op, method: str) -> Expr:
        """Its formula, or else a call: σ(x) for an op with a symbol, Op.backward_x(…) as a last resort."""
        if (op, method) not in self._shown:
            self._shown[op, method] = _shown(op, method, self.formula(op, method))
        return self._shown[op, method]


def _shown(op: Op, method: str, formula: Expr | None) -> Expr:
    name = type(op).__name__
    if method != "forward":
        return formula or call(op, method, f"{name}.{method}")
    function = function_of(op, method)
    # A subclass doesn't inherit a symbol, nor does a namesake pass for the built-in op.
    symbol = getattr(function, "symbol", None) if vars(type(op)).get(method) is function else None
    if formula and not symbol and formula.length <= _LONGEST_INLINE:
        return formula
    options = "".join(f", {key}={_brief(value)}" for key, value in op.options.items())
    return call(op, method, symbol or (f"{name}.forward" if name in ops.__all__ else name), options)


def _brief(option: object) -> str:
    return repr(option) if isinstance(option, int | float | str | tuple | None) else "…"


def likeness(op: Op, method: str) -> object:
    """Equal for methods that do the same to the same shapes."""
    own = [(key, id(value)) for key, value in own_state(op).items()]
    return (type(op), method, op.shape, *[each.shape for each in op.inputs], *own)


def function_of(op: Op, method: str) -> Any:
    return getattr(getattr(op, method, None), "__func__", None)


def slots(op: Op, method: str) -> list[Expr]:
    """A placeholder for each argument of the method."""
    inputs = [Expr("slot", (), x.shape, name) for name, x in zip(op.input_names, op.inputs, strict=True)]
    # The space keeps these two apart from an input of the same name.
    before = [] if method == "forward" else [Expr("slot", (), op.shape, name) for name in (" grad", " out")]
    return before + inputs


def call(op: Op, method: str, label: str = "", options: str = "") -> Expr:
    return ex.build("call", tuple(slots(op, method)), _shape(op, method), Call(label, op, method, options))


def _shape(op: Op, method: str) -> Shape:
    if method == "forward":
        return op.shape
    return op.inputs[op.input_names.index(method.removeprefix("backward_"))].shape


def read(op: Op, method: str, declared: str | None = None) -> Expr | None:
    """What the method, or the text `declared` for it, does to symbols. A user's is then tried on numbers."""
    with suppress(Exception), np.errstate(all="ignore"):  # whatever a symbol can't do has no formula
        other, symbols = stand_in(op), [Symbol(each) for each in slots(op, method)]
        other.inputs = ()  # the formula will serve for ops with other inputs too
        if declared:
            function = function_of(op, method)
            arguments = dict(zip(function.__code__.co_varnames, [other, *symbols], strict=False))
            result = eval(declared, function.__globals__ | {"np": np} | arguments)
        else:
            result = getattr(other, method)(*symbols)
        formula = Symbol(as_expr(result)).astype(float).expr
        if formula.shape == _shape(op, method) and (
            is_built_in(op, method) or all(_holds(formula, op, method, each) for each in trials(op, method))
        ):
            return formula
    return None


def _holds(formula: Expr, op: Op, method: str, trial: Trial) -> bool:
    values = dict(zip(slots(op, method), trial.arguments, strict=True))
    return trial.agrees(ex.evaluate(formula, values | {ex.size(name): n for name, n in trial.sizes.items()}))
