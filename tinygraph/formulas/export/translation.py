"""One method of one op, for exported source: in line where a formula says it all, or else as a function."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from ...guards import is_built_in
from ...ops import BCE, CrossEntropy, Op
from ...ops.from_scores import SigmoidBCE, SoftmaxCrossEntropy
from .. import expressions as ex
from ..expressions import Expr
from ..rules import call, function_of, read
from ..trials import Trial, trials
from . import standalone
from .copying import Module, NotCopyable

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


def translate(op: Op, method: str, module: Module) -> Expr:
    """A formula in the method's slots. Declared formulas are no use here: they leave out a rule's guards."""
    function, whole = function_of(op, method), call(op, method)
    if function in _STANDALONE:
        return _standalone(_STANDALONE[function], whole, module)
    formula, what = read(op, method), f"{type(op).__name__}.{method}"
    if formula and any(part.kind == "call" for part in ex.parts(formula)):
        formula = None  # it needs another library, which a copy imports
    if formula and not (function and "errstate" in function.__code__.co_names):
        return formula
    try:
        name = module.refer_to(getattr(op, method), what.removesuffix(".forward").lower())
        if is_built_in(op, method):
            return _call_to(name, whole.args, whole)
        _check_copy(op, method, module.source(f"copy = {name}"))
        return ex.build("source", (_call_to(name, whole.args, whole),), whole.shape, "np.asarray(%s, float)")
    except NotCopyable as reason:
        if formula:
            return formula
        raise ValueError(
            f"{what} can't be exported: it has no formula, and can't be copied because {reason}"
        ) from None


def _standalone(function: Callable[..., Any], whole: Expr, module: Module) -> Expr:
    args = tuple(slot for slot in whole.args if slot.detail in inspect.signature(function).parameters)
    result = _call_to(module.refer_to(function, function.__name__), args, whole)
    if whole.detail.method == "forward":
        return result
    grad = whole.args[0]
    return ex.apply("multiply", ex.expanded(grad, tuple(range(len(grad.shape), len(result.shape)))), result)


def _call_to(name: str, args: tuple[Expr, ...], whole: Expr) -> Expr:
    places = ("%s" if each.shape else "np.asarray(%s, float)" for each in args)  # a plain 1 has no .shape
    return ex.build("source", args, whole.shape, f"{name}({', '.join(places)})")


def _check_copy(op: Op, method: str, source: str) -> None:
    """A copy would freeze whatever the op remembers of its last run."""
    runs: list[Trial] = []
    namespace: dict[str, Any] = {}
    with np.errstate(all="ignore"):
        with suppress(Exception):  # it may take only special inputs, such as whole numbers
            runs += trials(op, method)
        with suppress(Exception):
            exec(source, namespace)
            if all(run.agrees(namespace["copy"](*run.arguments)) for run in runs):
                return
    raise NotCopyable("a copy gives other results: it is random, or depends on more than its arguments")
