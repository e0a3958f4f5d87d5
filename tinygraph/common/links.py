"""Objects that are linked to their inputs, in chains of any length: their order, copies and pickles."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import attrgetter
from typing import Any, Self, TypeVar
from weakref import WeakValueDictionary

Item = TypeVar("Item", bound="Linked")


class Linked:
    # The links are kept apart from the other attributes, so that two objects can share those.
    __slots__ = ("__dict__", "__weakref__", "inputs")
    inputs: tuple[Any, ...]

    def __new__(cls) -> Self:
        item = super().__new__(cls)
        item.link_to(())
        return item

    def link_to(self, inputs: Iterable["Linked"]) -> None:
        object.__setattr__(self, "inputs", tuple(inputs))

    def relinked(self, inputs: Iterable["Linked"], changes: Mapping[str, Any]) -> Self:
        """A twin on other inputs. What is set on one shows on both, unless there are `changes` to a copy."""
        twin = object.__new__(type(self))
        twin.link_to(inputs)
        object.__setattr__(twin, "__dict__", {**vars(self), **changes} if changes else vars(self))
        return twin

    def __copy__(self) -> Self:
        return self.relinked(self.inputs, vars(self))

    def __getstate__(self) -> tuple[Any, ...]:
        """What lies behind it goes first, in order, so that pickle never recurses down a chain."""
        behind = _Listing()
        if id(self) not in _listed:
            behind += topological_order(self.inputs, lambda item: () if id(item) in _listed else item.inputs)
            _listed.update((id(item), behind) for item in (*behind, self))
        return behind, self.inputs, vars(self)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _, inputs, attributes = state
        self.link_to(inputs)
        object.__setattr__(self, "__dict__", attributes)


class _Listing(list[Linked]):
    """A list that can be referred to weakly. It lives as long as the pickler that has met it."""


_listed: WeakValueDictionary[int, _Listing] = WeakValueDictionary()


def topological_order(
    outputs: Iterable[Item], inputs_of: Callable[[Item], Sequence[Item]] = attrgetter("inputs")
) -> list[Item]:
    """Everything that the `outputs` depend on, each after its inputs."""
    order, seen = [], set()
    # Our own stack, since a graph can be deeper than Python's.
    stack = [(item, False) for item in reversed(list(outputs))]
    while stack:
        item, inputs_done = stack.pop()
        if inputs_done:
            order.append(item)
        elif item not in seen:
            seen.add(item)
            stack.append((item, True))
            stack += [(source, False) for source in reversed(inputs_of(item))]
    return order
