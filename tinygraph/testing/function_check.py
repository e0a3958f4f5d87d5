"""check_gradient: the same check for plain NumPy functions."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..common.arrays import FLOAT, Array, as_numbers
from .case import Case, Failure, Inconclusive, random_weights
from .causes import likely_cause
from .compare import compare, is_conclusive
from .messages import PASTED, GradientError, gradient_error, source_name


@np.errstate(all="ignore")
def check_gradient(f: Callable[[Array], Any], grad_f: Callable[[Array], Any], x: ArrayLike) -> None:
    """Raise GradientError unless `grad_f(x)` is the gradient of `f` at `x`.

    If `f` gives an array, `grad_f` gives its Jacobian or, for an elementwise `f`, each element's derivative.
    """
    __tracebackhide__ = True
    point = as_numbers(x, "x").astype(FLOAT)
    shape = as_numbers(f(point.copy()), "the result of f").shape
    f_name, grad_name = source_name(f, "f"), source_name(grad_f, "grad_f")

    def rule(grad: Array, out: Array, x: Array) -> Any:
        result = grad_f(x)
        if result is not None and (not shape or np.shape(result) == shape + x.shape):
            return np.tensordot(grad, result, len(shape))
        return grad * result if shape and np.shape(result) == shape == x.shape else result

    # Ones keep a message's numbers the caller's own, but errors in several outputs could cancel under them.
    upstreams: list[Array] = [np.ones(shape)]
    if shape:
        upstreams.append(random_weights(np.random.default_rng(0), shape))
    for upstream in upstreams:
        try:
            outcomes = compare(Case(f, {"x": rule}, {"x": point}, upstream), few=1000)
        except Failure as failure:
            call = f"check_gradient({f_name}, {grad_name}, {point.tolist() if point.size <= PASTED else 'x'})"
            subject = grad_name if failure.name else f_name
            raise gradient_error(failure, subject, call, likely_cause(failure)) from None
        except Inconclusive as reason:
            raise GradientError(f"{grad_name} could not be checked at this x: {reason}") from None
    if not is_conclusive(outcomes["x"]):
        raise GradientError(
            f"{grad_name} could be checked at too few elements of this x: "
            f"the derivative of {f_name} is lost in rounding there, or has no limit"
        )
