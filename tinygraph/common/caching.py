"""Ways to keep results, which are safe beside threads and `fork`."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


def keep(recent: OrderedDict[Any, Value], key: object, value: Value, limit: int) -> Value:
    """Add an entry, and drop the oldest if that makes more than `limit`."""
    recent[key] = value
    if len(recent) > limit:
        recent.popitem(last=False)
    return value


class cached_property(Generic[Value]):
    """That of functools has a lock in Python 3.11, which a forked process could find held for ever."""

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, owner: Any, cls: Any = None) -> Value:
        if owner is None:
            return self  # type: ignore[return-value]
        value = vars(owner)[self._compute.__name__] = self._compute(owner)
        return value
