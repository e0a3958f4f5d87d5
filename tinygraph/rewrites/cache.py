"""Keeps what is made from a graph, such as its plans, for as long as its ops stay as they were."""

import inspect
from collections.abc import Callable, Sequence
from itertools import repeat
from operator import attrgetter, is_
from typing import Any, TypeVar

from ..nodes import Node
from ..op import Op
from ..shapes.declarations import PROMISES, Declarations

Made = TypeVar("Made")
_code_of = attrgetter("__code__")


class Cache:
    """Only an op that promises something is fused, traced or cut into rows, so only those are watched."""

    def __init__(self, order: Sequence[Node]) -> None:
        self._order = order
        classes = [cls for cls in dict.fromkeys(map(type, order)) if issubclass(cls, Op)]
        self._classes = [cls for cls in classes if any(getattr(cls, promise) for promise in PROMISES)]
        members = [(cls, name) for cls in self._classes for name in (*cls.method_codes, *cls.option_names())]
        self._owners, self._names = [cls for cls, _ in members], [name for _, name in members]
        self._start_again()

    def get(self, make: Callable[..., Made], /, *args: Any, **options: Any) -> Made:
        """`make(*args, **options)`, once for these `args`, and again after an op is edited."""
        if self._is_out_of_date():
            self._start_again()
        key, made = (make, *args), self._made
        result: Made | None = made.get(key)
        if result is None:
            result = made[key] = make(*args, **options)
        return result

    def _start_again(self) -> None:
        self._made: dict[Any, Any] = {}
        self._members = list(map(getattr, self._owners, self._names, repeat(None)))
        self._functions = [each for each in self._members if inspect.isfunction(each)]
        self._codes = list(map(_code_of, self._functions))  # %autoreload swaps these
        self._edits_anywhere, self._edits = Declarations.edits_anywhere, self._count_edits()

    def _is_out_of_date(self) -> bool:
        if self._edits_anywhere != Declarations.edits_anywhere:  # some node was edited, perhaps one of ours
            if self._edits != self._count_edits():
                return True
            self._edits_anywhere = Declarations.edits_anywhere
        members = map(getattr, self._owners, self._names, repeat(None))
        codes = map(_code_of, self._functions)
        return not (all(map(is_, members, self._members)) and all(map(is_, codes, self._codes)))

    def _count_edits(self) -> int:
        return sum(node.edit_count for node in self._order if isinstance(node, Op))

    def __reduce__(self) -> tuple[Any, ...]:
        return Cache, (self._order,)
