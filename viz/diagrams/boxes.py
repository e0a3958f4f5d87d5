"""The boxes and arrows of a diagram: which steps share a box, and which leaves stand beside their uses."""

from collections import defaultdict
from dataclasses import dataclass, field

from tinygraph import Input
from tinygraph.common.blocks import BlockCall
from tinygraph.formulas import Derivation, Path, Step

_SHARED = 3  # a leaf with this many users is drawn beside each, if they are this many layers apart


@dataclass(eq=False)
class Box:
    id: str
    steps: list[Step]  # one step, or all the ops of a closed block
    inside: tuple[BlockCall, ...]  # the open blocks around it
    closed: BlockCall | None = None
    is_repeat: bool = False  # whether it is a further copy of a shared leaf
    tabs: list[Step] = field(default_factory=list)  # its leaves that have no box, which are named at its foot


@dataclass(eq=False)
class Arrow:
    """The values that go from one box to another, and the paths by which their gradients come back."""

    id: str
    start: Box
    end: Box
    users: list[Step] = field(default_factory=list)
    paths: list[Path] = field(default_factory=list)


def first_calls(derivation: Derivation) -> set[BlockCall]:
    """Each block's first call, of those that aren't inside a later call of another."""
    paths = {step.node.made_in for step in derivation.steps}
    first: dict[str, BlockCall] = {}
    for path in sorted(paths, key=lambda path: [call.serial for call in path]):
        for call in path:
            if first.setdefault(call.function_name, call) is not call:
                break
    return set(first.values())


class Network:
    """With `detail`, each leaf has a box and each use an arrow. Without, most leaves are tabs."""

    def __init__(self, derivation: Derivation, opened: set[BlockCall], detail: bool) -> None:
        self.opened, self.detail = opened, detail
        self.boxes: list[Box] = []
        self._box_of: dict[Step, Box] = {}
        self._closed: dict[BlockCall, Box] = {}
        self._users: dict[Step, list[Step]] = defaultdict(list)
        self._depths: dict[Step, int] = {}
        for step in derivation.steps:
            self._depths[step] = 1 + max((self._depths[source] for source in step.sources), default=0)
            for source in step.sources:
                self._users[source].append(step)
            if step.formula or step is derivation.output:
                self._box_of[step] = self._place_op(step)
        beside = {leaf: self._place_leaf(leaf) for leaf in derivation.steps if leaf not in self._box_of}
        arrows: dict[object, Arrow] = {}
        for step in derivation.steps:
            paths = list(step.paths_out)
            for use, source in enumerate(step.sources):
                end = self._box_of[step]
                start = beside[source].get(end) if source in beside else self._box_of[source]
                if start is None or start is end:
                    continue
                key = (step, use) if detail and not end.closed else (start, end)
                arrow = arrows.setdefault(key, Arrow(str(len(arrows)), start, end))
                arrow.users.append(step)
                if path := next((each for each in paths if each.end is source), None):
                    arrow.paths.append(path)
                    paths.remove(path)
        self.arrows = list(arrows.values())
        # The steps that are used only within their own closed block.
        self.inner = {step for step, box in self._box_of.items() if self._boxes_using(step) == [box]}

    def _boxes_using(self, step: Step) -> list[Box]:
        return list(dict.fromkeys(self._box_of[user] for user in self._users[step]))

    def _add(self, step: Step, made_in: tuple[BlockCall, ...], closed: BlockCall | None = None) -> Box:
        inside = tuple(call for call in made_in if call in self.opened)
        self.boxes.append(Box(f"n{len(self.boxes)}", [step], inside, closed))
        return self.boxes[-1]

    def _place_op(self, step: Step) -> Box:
        """It goes in the box of the outermost closed block around it, or else has its own."""
        block = next((call for call in step.node.made_in if call not in self.opened), None)
        if not (block and step.formula):
            return self._add(step, step.node.made_in)
        if block in self._closed:
            self._closed[block].steps.append(step)
        else:
            self._closed[block] = self._add(step, step.node.made_in, block)
        return self._closed[block]

    def _place_leaf(self, leaf: Step) -> dict[Box, Box]:
        """Make the leaf's box, its copies or its tabs. Returns the box from which each user gets it."""
        users, depths = self._boxes_using(leaf), [self._depths[user] for user in self._users[leaf]]
        is_shared = len(users) >= _SHARED and (max(depths) - min(depths) >= _SHARED or not self.detail)
        is_hidden = not self.opened.issuperset(leaf.node.made_in) and all(user.closed for user in users)
        if is_hidden or (not self.detail and (is_shared or not isinstance(leaf.node, Input))):
            for user in users:
                user.tabs.append(leaf)
            return {}
        if not is_shared:
            return dict.fromkeys(users, self._add(leaf, leaf.node.made_in))
        copies = {user: self._add(leaf, user.inside) for user in users}
        for user in users[1:]:
            copies[user].is_repeat = True
        return copies
