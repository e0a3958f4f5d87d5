"""The name by which a graph knows each of its nodes, in feeds, gradients, traces and saved weights."""

from collections import Counter
from collections.abc import Sequence

from .blocks import number_blocks, numbered
from .nodes import Node, Statistic
from .text import printable


def name_nodes(order: Sequence[Node]) -> dict[Node, str]:
    """Each node's own name or, for one that has none, its kind and position, such as "MatMul_2"."""
    given = _given_names(order)
    taken: set[str] = set()
    for name in given.values():
        if name in taken:
            raise ValueError(
                f"two different nodes are named '{printable(name)}'; names are unique within a graph, "
                "or within each call of a function that is marked with @tg.block"
            )
        taken.add(name)
    names = {}
    for position, node in enumerate(order):
        name = given.get(node, f"{type(node).__name__}_{position}")
        if isinstance(node, Statistic):  # weights are saved by name, so its position must not matter
            name = f"{given.get(node.owner, 'BatchNorm')}.{node.role}"
        while node.name is None and name in taken:
            name += "_"
        taken.add(name)
        names[node] = name
    return names


def _given_names(order: Sequence[Node]) -> dict[Node, str]:
    """The names that the user gave. One that is shared gets its node's blocks in front: "cell2.h"."""
    names = {node: node.name for node in order if node.name is not None}
    uses = Counter(names.values())
    numbers = number_blocks(node.made_in for node in order)
    for node, name in names.items():
        if uses[name] > 1:
            blocks = [numbered(each.function_name, numbers[each]) for each in node.made_in]
            names[node] = ".".join([*blocks, name])
    return names
