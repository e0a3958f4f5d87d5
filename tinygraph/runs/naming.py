"""The name by which a graph knows each of its nodes, in feeds, gradients, traces and saved weights."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from ..common.blocks import number_blocks, numbered
from ..common.links import topological_order
from ..common.text import printable
from ..nodes import Node
from ..ops.normalization import Statistic

Chosen = Iterable[Node | str] | Node | str  # nodes, or their names


def name_nodes(order: Sequence[Node]) -> dict[Node, str]:
    """Each node's own name or, for one that has none, its kind and position, such as "MatMul_2"."""
    given = _given_names(order)
    for name, count in Counter(given.values()).items():
        if count > 1:
            raise ValueError(
                f"two different nodes are named '{printable(name)}'; names are unique within a graph, "
                "or within each call of a function that is marked with @tg.block"
            )
    taken = set(given.values())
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


def find_nodes(wanted: Chosen, output: Node, what: str, moved: Mapping[Node, Node] = {}) -> tuple[Node, ...]:
    """The nodes behind `output` that are given, or named. `moved` has what a rewrite made of each."""
    listed = [wanted] if isinstance(wanted, Node | str) else list(wanted)
    order = topological_order([output]) if listed else []
    known: dict[Node | str, Node] = {node: node for node in order}
    if any(isinstance(each, str) for each in listed):
        known |= {name: node for node, name in name_nodes(order).items()}
    known |= moved.items()
    for each in listed:
        if each not in known:
            raise ValueError(f"{what} has {each!r}, which the output doesn't depend on")
    return tuple(dict.fromkeys(known[each] for each in listed))
