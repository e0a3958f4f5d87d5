"""From feeds to results. A much-used graph gets a shortcut: the same steps, as straight-line code.

On small data, looping over the steps and the feeds would cost a third as much again as their arithmetic.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from .arrays import FLOAT, Array
from .feeds import Feeder
from .nodes import Node
from .program import ONE
from .splitting import SplitProgram

Run = Callable[[Mapping[str, Any]], tuple[Any, dict[str, Array]]]
_RUNS_BEFORE_SHORTCUT = 20  # writing it costs about as much as the loops waste in these
_MOST_STEPS = 50_000  # Python's compiler needs much memory for more


class Runner:
    """`run(feeds)` gives the output's value and the gradients by name, all of them the caller's to keep."""

    def __init__(self, order: Sequence[Node], wrt: Mapping[str, Node], feeder: Feeder) -> None:
        self._program, self._feeder, self._names = SplitProgram(order, list(wrt.values())), feeder, list(wrt)
        self._runs = Counter[frozenset[str]]()
        self._shortcuts: dict[frozenset[str], Run] = {}
        self.run: Run = self._run

    def _run(self, feeds: Mapping[str, Any]) -> tuple[Any, dict[str, Array]]:
        value, *grads = self._program.run(self._feeder.arrays(feeds))
        fed = frozenset(feeds)
        self._runs[fed] += 1
        if self._runs[fed] >= _RUNS_BEFORE_SHORTCUT and len(self._program.whole.steps) <= _MOST_STEPS:
            self.run = self._shortcuts.get(fed) or self._shortcuts.setdefault(fed, self._write_shortcut(fed))
        return np.array(value)[()], dict(zip(self._names, map(np.array, grads), strict=True))

    def _write_shortcut(self, fed: frozenset[str]) -> Run:
        """Code for float arrays, by these names, in shapes already checked. All else goes the long way."""
        program = self._program.whole
        scope: dict[str, Any] = {"one": ONE, "array": np.array, "ndarray": np.ndarray, "FLOAT": FLOAT}
        scope |= {"checked": program.owners_by_shapes, "names": self._names, "long_way": self._run}
        lines, usual = ["s0 = one"], [f"len(feeds) == {len(fed)}"]
        for slot, leaf in enumerate(program.leaves, start=1):
            scope[f"leaf{slot}"] = leaf.name if leaf.name in fed else leaf  # users' text never becomes code
            lines.append(
                f"s{slot} = feeds.get(leaf{slot})" if leaf.name in fed else f"s{slot} = leaf{slot}.value"
            )
            usual += [f"type(s{slot}) is ndarray and s{slot}.dtype is FLOAT"] if leaf.name in fed else []
        shapes = "".join(f"s{slot}.shape, " for slot in range(1, len(program.leaves) + 1))
        lines.append(f"owners = {' and '.join(usual)} and checked.get(({shapes}))")
        lines.append("if not owners: return long_way(feeds)")
        for number, (method, reads, writes) in enumerate(program.steps):
            lines.append(f"s{writes} = owners[{number}].{method}({', '.join(f's{slot}' for slot in reads)})")
        value, *grads = program.wanted
        named = ", ".join(f"names[{number}]: array(s{slot})" for number, slot in enumerate(grads))
        lines.append(f"return array(s{value})[()], {{{named}}}")
        exec("\n    ".join(["def run(feeds):", *lines]), scope)
        shortcut: Run = scope["run"]
        return shortcut
