"""The formula of one method of one op: found by running it on symbols, or declared beside it."""

import copy
import inspect
from functools import partial
from typing import Any

import numpy as np

from .. import ops
from ..guards import is_built_in
from ..ops import Op
from . import expressions as ex
from .expressions import Call, Expr
from .symbols import Symbol, as_expr

_LONGEST_INLINE = 12  # a longer forward formula is shown as Name(x), and defined once
_TRIALS = ((2, 1.0), (5, 4.0), (3, 30.0), (7, np.inf))  # the first named size, and how far values are from 0


class Rules:
    """Formulas in terms of `slots`. Ops that are alike share them, so a long chain is read only once."""

    def __init__(self, *, declared: bool) -> None:
        """Without `declared`, a rule's formula is its own arithmetic, with any guards that it has."""
        self._declared = declared
        self._known: dict[object, Expr | None] = {}

    def formula(self, op: Op, method: str) -> Expr | None:
        key = likeness(op, method)
        if key not in self._known:
            self._known[key] = _read(op, method, self._declared)
        return self._known[key]

    def shown(self, op: Op, method: str) -> Expr:
        """Its formula, or else a call: σ(x) for an op with a symbol, and Op.backward_x(…) as a last resort."""
        formula, name = self.formula(op, method), type(op).__name__
        if method != "forward":
            return formula or call(op, method, f"{name}.{method}")
        function = function_of(op, method)
        # A subclass doesn't inherit a symbol, nor does a namesake pass for the built-in op.
        symbol = getattr(function, "symbol", None) if vars(type(op)).get(method) is function else None
        if formula and not symbol and (formula.length <= _LONGEST_INLINE or is_built_in(op, method)):
            return formula
        options = "".join(f", {key}={_brief(value)}" for key, value in op.options.items())
        return call(op, method, symbol or (f"{name}.forward" if name in ops.__all__ else name), options)


def likeness(op: Op, method: str) -> object:
    """Equal for methods that do the same to the same shapes."""
    own = [(key, id(value)) for key, value in _own_state(op).items()]
    return (type(op), method, op.shape, *[each.shape for each in op.inputs], *own)


def _own_state(op: Op) -> dict[str, Any]:
    return {
        key: value for key, value in vars(op).items() if key not in ("inputs", "options", "shape", "_name")
    }


def _stand_in(op: Op) -> Op:
    """A copy to try rules on: what they keep on `self` mustn't reach the real op."""
    stand_in = copy.copy(op)
    vars(stand_in).update(copy.deepcopy(_own_state(op)))
    return stand_in


def slots(op: Op, method: str) -> list[Expr]:
    """A placeholder for each argument of the method."""
    inputs = [Expr("slot", (), x.shape, name) for name, x in zip(op.input_names, op.inputs, strict=True)]
    # The space keeps these two apart from an input of the same name.
    before = [] if method == "forward" else [Expr("slot", (), op.shape, name) for name in (" grad", " out")]
    return before + inputs


def call(op: Op, method: str, label: str, options: str = "") -> Expr:
    return ex.build("call", tuple(slots(op, method)), _shape(op, method), Call(label, op, method, options))


def _shape(op: Op, method: str) -> Any:
    if method == "forward":
        return op.shape
    return op.inputs[op.input_names.index(method.removeprefix("backward_"))].shape


def _brief(option: object) -> str:
    return repr(option) if isinstance(option, int | float | str | tuple | None) else "…"


def function_of(op: Op, method: str) -> Any:
    return getattr(getattr(op, method, None), "__func__", None)


def _read(op: Op, method: str, declared: bool) -> Expr | None:
    for use_declared in (True, False) if declared else (False,):
        try:
            with np.errstate(all="ignore"):
                formula = _run_on_symbols(op, method, use_declared)
                if formula.shape == _shape(op, method) and (
                    is_built_in(op, method) or _agrees(formula, op, method)
                ):
                    return formula
        except Exception:  # a rule may do anything, and whatever a symbol can't do has no formula
            continue
    return None


def _run_on_symbols(op: Op, method: str, use_declared: bool) -> Expr:
    stand_in = _stand_in(op)
    stand_in.inputs = ()  # the formula will serve for ops with other inputs too
    for name in {name for cls in type(op).__mro__[:-3] for name in vars(cls)}:
        is_rule = name == "forward" or name.startswith("backward_")
        function = function_of(op, name)
        if getattr(function, "formula", None) and (use_declared or not is_rule):
            setattr(stand_in, name, partial(_declared_formula, function, stand_in))
    result = getattr(stand_in, method)(*map(Symbol, slots(op, method)))
    return Symbol(as_expr(result)).astype(float).expr


def _declared_formula(function: Any, *arguments: Any) -> Any:
    names = inspect.signature(function).bind(*arguments).arguments
    return eval(function.formula, {**function.__globals__, "np": np, **names})


def _agrees(formula: Expr, op: Op, method: str) -> bool:
    """Whether the formula gives what the method does, at several sizes and on small and large values."""
    random = np.random.default_rng(0)
    op = _stand_in(op)
    named = dict.fromkeys(size for each in op.inputs for size in each.shape if isinstance(size, str))
    compared = 0
    for first_size, reach in _TRIALS:
        sizes: dict[Any, Any] = {name: first_size + at for at, name in enumerate(named)}
        arrays = []
        for name, source in zip(op.input_names, op.inputs, strict=True):
            low, high = np.clip(op.domain.get(name, (-1000.0, 1000.0)), -1e6, 1e6)
            centre = np.clip(0, low, high)
            shape = [sizes.get(size, size) for size in source.shape]
            arrays.append(random.uniform(max(low, centre - reach), min(high, centre + reach), shape))
        actual = np.asarray(op.forward(*map(np.array, arrays)), float)
        sizes |= dict(zip(op.shape, actual.shape, strict=True))
        if method != "forward":
            arrays = [random.normal(size=actual.shape), actual, *arrays]
            actual = np.asarray(getattr(op, method)(*map(np.array, arrays)), float)
        values = {ex.size(name): count for name, count in sizes.items()}
        expected = ex.evaluate(formula, values | dict(zip(slots(op, method), arrays, strict=True)))
        finite = np.isfinite(expected) & np.isfinite(actual)  # the textbook form may overflow sooner
        if expected.shape != actual.shape or not np.allclose(expected[finite], actual[finite], 1e-7, 1e-12):
            return False
        compared += finite.sum()
    return compared > 0
