"""Decorators by which an op's code says how `explain` should write it."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from ..common.spelling import Symbolic

Function = TypeVar("Function", bound=Callable[..., Any])


def formula(text: str | None = None, *, symbol: str | None = None) -> Callable[[Function], Function]:
    """Say how `explain` writes a method whose code is more careful than the textbook. It computes nothing.

    `text` is NumPy in the method's own arguments. A `symbol` on `forward` names the function, as in σ(x).
    """

    def declare(method: Function) -> Function:
        vars(method).update(formula=text, symbol=symbol)
        return method

    return declare


def named(label: str, as_ops: Callable[..., Any] | None = None) -> Callable[[Function], Function]:
    """Make `explain` write a rule's helper function as `label`, and define it by its docstring.

    The helper takes arrays by position and everything else by keyword. `as_ops` builds the same from nodes,
    for `tg.grad`: careful code has branches, which would give wrong second derivatives where they meet.
    """

    def decorate(function: Function) -> Function:
        @functools.wraps(function)
        def helper(*arrays: Any, **options: Any) -> Any:
            if isinstance(arrays[0], Symbolic):
                return arrays[0].call(helper, arrays, options)
            return function(*arrays, **options)

        vars(helper).update(label=label, as_ops=as_ops)
        return cast(Function, helper)

    return decorate
