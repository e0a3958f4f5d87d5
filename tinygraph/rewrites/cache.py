"""Keeps what is made from a graph, such as its plans, for as long as its ops stay as they were."""

import inspect
from collections.abc import Callable, Sequence
from itertools import repeat
from operator import attrgetter, is_
from typing import Any, Generic, TypeVar

from ..nodes import Node
from ..op import Op
from ..shapes.declarations import PROMISES, Declarations

Made = TypeVar("Made")
_code_of, _OR_NONE = attrgetter("__code__"), repeat(None)


class Cache:
    """Only an op that promises something is fused, traced or cut into rows, so only those are watched."""

    def __init__(self, order: Sequence[Node]) -> None:
        self._ops = [node for node in order if isinstance(node, Op)]
        classes = {type(op) for op in self._ops}
        watched = [cls for cls in classes if any(getattr(cls, promise) for promise in PROMISES)]
        self._owners = [cls for cls in watched for _ in cls.member_names]
        self._names = [name for cls in watched for name in cls.member_names]
        self._start_again()

    def _start_again(self) -> None:
        self._made: dict[Any, Any] = {}
        self._members = list(map(getattr, self._owners, self._names, _OR_NONE))
        self._functions = list(filter(inspect.isfunction, self._members))
        self._codes = list(map(_code_of, self._functions))  # %autoreload swaps these
        self._edits_anywhere = Declarations.edits_anywhere
        self._edits = sum(op.edit_count for op in self._ops)

    def get(self, make: Callable[..., Made], /, *args: Any, **options: Any) -> Made:
        """`make(*args, **options)`, once for these `args`, and again after an op is edited."""
        if self._edits_anywhere != Declarations.edits_anywhere:  # some node was edited, perhaps one of ours
            self._edits_anywhere = Declarations.edits_anywhere
            if self._edits != sum(op.edit_count for op in self._ops):
                self._start_again()
        members = map(getattr, self._owners, self._names, _OR_NONE)
        if not all(map(is_, members, self._members)) or self._codes != [*map(_code_of, self._functions)]:
            self._start_again()
        key, made = (make, args), self._made
        result: Made | None = made.get(key)
        if result is None:
            result = made[key] = make(*args, **options)
        return result

    def __reduce__(self) -> tuple[Any, ...]:
        return Cache, (self._ops,)


class cached_property(Generic[Made]):
    """That of functools has a lock in Python 3.11, which a forked process could find held for ever."""

    def __init__(self, compute: Callable[[Any], Made]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, owner: Any, cls: Any = None) -> Made:
        if owner is None:
            return self  # type: ignore[return-value]
        value = vars(owner)[self._compute.__name__] = self._compute(owner)
        return value
