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
    steps: list[Step]
    """One step, or all the ops of a closed block."""
    inside: tuple[BlockCall, ...] = ()
    """The open blocks around it."""
    closed: BlockCall | None = None
    is_repeat: bool = False
    """Whether it is a further copy of a shared leaf."""
    tabs: list[Step] = field(default_factory=list)
    """The leaves that it uses and that have no box. Their names are at its foot."""


@dataclass(eq=False)
class Arrow:
    """The values that go from one box to another, and the paths by which their gradients come back."""

    id: str
    start: Box
    end: Box
    uses: list[tuple[Step, Step]] = field(default_factory=list)
    """Each value with the step that uses it."""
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


class Boxes:
    """With `detail`, each leaf has a box and each use an arrow. Without, most leaves are tabs."""

    def __init__(self, derivation: Derivation, opened: set[BlockCall], detail: bool) -> None:
        self._opened, self._detail = opened, detail
        self.all: list[Box] = []
        self.arrows: list[Arrow] = []
        self.box_of: dict[Step, Box] = {}
        self._users: dict[Step, list[Step]] = defaultdict(list)
        self._depths: dict[Step, int] = {}
        closed: dict[BlockCall, Box] = {}
        for step in derivation.steps:
            self._depths[step] = 1 + max((self._depths[source] for source in step.sources), default=0)
            for source in step.sources:
                self._users[source].append(step)
            inside = self._open_blocks(step)
            if step.formula and inside != step.node.made_in:
                call = step.node.made_in[len(inside)]
                if call not in closed:
                    closed[call] = self._add([], inside, call)
                self.box_of[step] = closed[call]
                self.box_of[step].steps.append(step)
            elif step.formula or step is derivation.output:
                self.box_of[step] = self._add([step], inside)
        beside = {leaf: self._place(leaf) for leaf in derivation.steps if leaf not in self.box_of}
        arrows: dict[object, Arrow] = {}
        for step in derivation.steps:
            paths = list(step.paths_out)
            for use, source in enumerate(step.sources):
                end = self.box_of[step]
                start = beside[source].get(end) if source in beside else self.box_of[source]
                if start is None or start is end:
                    continue
                key = (step, use) if detail and not end.closed else (start, end)
                arrow = arrows.setdefault(key, Arrow(str(len(arrows)), start, end))
                arrow.uses.append((source, step))
                if path := next((each for each in paths if each.end is source), None):
                    arrow.paths.append(path)
                    paths.remove(path)
        self.arrows = list(arrows.values())

    def results(self, box: Box) -> list[Step]:
        """The steps of a box that are used outside it."""
        return [
            step
            for step in box.steps
            if not self._users[step] or any(self.box_of[user] is not box for user in self._users[step])
        ]

    def _add(
        self, steps: list[Step], inside: tuple[BlockCall, ...] = (), closed: BlockCall | None = None
    ) -> Box:
        self.all.append(Box(f"n{len(self.all)}", steps, inside, closed))
        return self.all[-1]

    def _open_blocks(self, step: Step) -> tuple[BlockCall, ...]:
        return tuple(call for call in step.node.made_in if call in self._opened)

    def _place(self, leaf: Step) -> dict[Box, Box]:
        """Make the leaf's box, its copies or its tabs. Returns the box from which each user gets it."""
        users = list(dict.fromkeys(self.box_of[user] for user in self._users[leaf]))
        depths = [self._depths[user] for user in self._users[leaf]]
        is_shared = len(users) >= _SHARED and (max(depths) - min(depths) >= _SHARED or not self._detail)
        is_hidden = not self._opened.issuperset(leaf.node.made_in) and all(user.closed for user in users)
        if is_hidden or (not self._detail and (is_shared or not isinstance(leaf.node, Input))):
            for user in users:
                user.tabs.append(leaf)
            return {}
        if not is_shared:
            self.box_of[leaf] = self._add([leaf], self._open_blocks(leaf))
            return dict.fromkeys(users, self.box_of[leaf])
        copies = {user: self._add([leaf], user.inside) for user in users}
        self.box_of[leaf] = copies[users[0]]
        for user in users[1:]:
            copies[user].is_repeat = True
        return copies
