"""`block`: a function whose calls each make one named part of a graph, such as a layer or a cell."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import wraps
from itertools import count
from typing import ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")


@dataclass(frozen=True, eq=False)
class BlockCall:
    """One call of a function that is marked with `block`."""

    function_name: str
    serial: int = field(default_factory=count().__next__)  # only its order matters


open_blocks: ContextVar[tuple[BlockCall, ...]] = ContextVar("open_blocks", default=())
"""The calls that this thread is inside, outermost first. A new node records them."""


def block(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Make each call of `function` one box in a diagram, and keep the names that it gives apart.

    Where several nodes of a graph share a name, those made in a block get its name and the number of the call
    in front: "cell1.h", "cell2.h". Feeds, gradients, traces and saved weights go by those names.
    """
    if not callable(function):
        raise TypeError(f"block takes a function, as in @tg.block above a def, got {function!r}")
    name = getattr(function, "__name__", type(function).__name__)

    @wraps(function)
    def call(*args: Arguments.args, **options: Arguments.kwargs) -> Returned:
        token = open_blocks.set((*open_blocks.get(), BlockCall(name)))
        try:
            return function(*args, **options)
        finally:
            open_blocks.reset(token)

    return call


def number_blocks(paths: Iterable[tuple[BlockCall, ...]]) -> dict[BlockCall, str]:
    """Each block's number among the calls of its function in the same outer block. An only call gets ""."""
    calls: dict[object, dict[BlockCall, None]] = defaultdict(dict)
    for path in dict.fromkeys(paths):
        for depth, each in enumerate(path):
            calls[path[:depth], each.function_name][each] = None
    return {
        each: str(number) if len(group) > 1 else ""
        for group in calls.values()
        for number, each in enumerate(sorted(group, key=lambda each: each.serial), 1)
    }


def numbered(name: str, number: str) -> str:
    """cell2, or conv3_2 after a digit."""
    return f"{name}_{number}" if number and name[-1:].isdigit() else name + number
