"""From a method of an op to its expressions: one for `forward` or a rule, and several for `backward_xs`."""

import copy
import inspect
from typing import Any

import numpy as np

from ..domains import Indices
from ..ops import Op
from ..shapes import Shape, format_shape
from . import expressions as ex
from .expressions import Expr
from .symbols import Symbol, as_expr

_PLACE_IN_GRAPH = ("inputs", "options", "shape", "made_in", "_name")


def slots(op: Op, method: str) -> list[Expr]:
    """A placeholder for each argument of the method."""
    inputs = []
    for position, source in enumerate(op.inputs):
        name = op.input_name(position)
        dtype = int if isinstance(op.domain.get(name), Indices) else float
        if op.is_variadic and name == op.input_names[-1]:
            name = f"{name.removesuffix('s') or name}{position - len(op.input_names) + 2}"  # x1, x2, ...
        inputs.append(Expr("slot", (), source.shape, name, dtype=dtype))
    # The space keeps these two apart from an input of the same name.
    before = [] if method == "forward" else [Expr("slot", (), op.shape, name) for name in (" grad", " out")]
    return before + inputs


def result_shapes(op: Op, method: str) -> list[Shape]:
    if method == "forward":
        return [op.shape]
    return [source.shape for at, source in enumerate(op.inputs) if f"backward_{op.input_name(at)}" == method]


def gives_list(op: Op, method: str) -> bool:
    return op.is_variadic and method == f"backward_{op.input_names[-1]}"


def as_list(result: Any, op: Op, method: str) -> Any:
    """A method's results, of which there is one unless it is the rule for `*xs`."""
    return result if gives_list(op, method) else [result]


def own_state(op: Op) -> dict[str, Any]:
    """Its options and whatever else it holds, apart from its place in a graph."""
    return {key: value for key, value in vars(op).items() if key not in _PLACE_IN_GRAPH}


def method_key(op: Op, method: str) -> object:
    """A key that is equal for methods that do the same to the same shapes."""
    own = [(key, id(value)) for key, value in own_state(op).items()]
    return (type(op), method, op.shape, *[each.shape for each in op.inputs], *own)


def scratch_copy(op: Op) -> Op:
    """A copy to try rules on: what they keep on `self` must not reach the real op."""
    other = copy.copy(op)
    state = {key: value for key, value in own_state(op).items() if not inspect.isroutine(value)}
    vars(other).update(copy.deepcopy(state))
    return other


def trace(op: Op, method: str, text: str | None = None) -> list[Expr]:
    """What the method, or a formula's `text`, does to its slots. Raises if symbols can't follow it."""
    other = scratch_copy(op)
    symbols = [Symbol(each) for each in slots(op, method)]
    vars(other)["inputs"] = ()  # the result will serve for ops with other inputs too
    function = getattr(other, method)
    with np.errstate(all="ignore"):
        if text is None:
            result = function(*symbols)
        else:
            arguments = inspect.signature(function).bind(*symbols).arguments
            result = eval(text, inspect.unwrap(function).__globals__ | {"np": np, "self": other} | arguments)
    exprs = [Symbol(as_expr(x)).astype(float).expr for x in as_list(result, op, method)]
    for expr, shape in zip(exprs, result_shapes(op, method), strict=True):
        if expr.shape != shape:
            raise TypeError(f"it has shape {format_shape(expr.shape)}, not {format_shape(shape)}")
    return exprs


def exact_trace(op: Op, method: str) -> list[Expr] | None:
    """The trace of an op that promises to be `traceable`. None means that the method must be called."""
    if not op.traceable or op.is_modified:
        return None
    try:
        return trace(op, method)
    except Exception:
        return None


def as_call(op: Op, method: str, label: str = "", options: str = "") -> list[Expr]:
    """The method as one opaque call."""
    shapes = result_shapes(op, method)
    detail = ex.Call(label, op, method, options)
    if not gives_list(op, method):
        return [ex.build("call", slots(op, method), shapes[0], detail)]
    call = ex.build("call", slots(op, method), (), detail)
    return [ex.build("item", [call], shape, (position,)) for position, shape in enumerate(shapes)]
