"""An op: a node that is computed from other nodes. A user's op is made as the built-in ones in `ops/` are."""

from collections.abc import Container, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .common.arrays import Array
from .nodes import Constant, Node
from .shapes import NamedSize, Size, as_size, evaluate, evaluate_all
from .shapes.declarations import Declarations

Rule = tuple[str, list[Node | None]]  # a method, and the inputs it gives gradients for (None: not needed)


class Op(Declarations, Node):
    """A node that is computed from other nodes.

    Write `forward(self, a, b)`, and for each input a rule `backward_a(self, grad, out, a, b)`. The rule turns
    `grad`, which is ∂L/∂out, into ∂L/∂a. An input with no rule is not differentiable. For
    `forward(self, *xs)`, the one rule `backward_xs` returns a list.

    Options are class attributes, set by keyword: `Sum(x, axis=0)`. So are its declarations, such as the
    `signature` of an op that is not elementwise.
    """

    def __init__(self, *inputs: Node | ArrayLike, name: str | None = None, **options: Any) -> None:
        if name is not None:
            self.named(name)
        self.link_to([as_node(each) for each in self.checked_arguments(inputs, options)])
        vars(self).update(options, options=options)
        vars(self)["shape"] = self.shape_from([each.shape for each in self.inputs])

    def rules(self, needed: Container[Node]) -> list[Rule]:
        """The backward rules that lead to the `needed` nodes."""
        rules = []
        for name, sources in self.differentiable_inputs().items():
            rule, wanted = f"backward_{name}", [x for x in sources if x in needed]
            if wanted and not hasattr(self, rule):
                cause = f"it has no {rule} rule, so no gradient reaches {wanted[0]}"
                raise ValueError(f"{self} is not differentiable in {name!r}: {cause}")
            if wanted:
                rules.append((rule, [x if x in needed else None for x in sources]))
        return rules

    # Before a run, the graph is rewritten. These say what an op becomes.

    def computed_as(self) -> "Op":
        """A fused op that may do the arithmetic of this op and of those before it. By default, itself."""
        return self

    def in_training(self) -> "Op":
        """The op that takes this one's place in `Graph.in_training`. By default, itself."""
        return self

    def with_inputs(self, inputs: Sequence[Node], **options: Any) -> Self:
        """The same op on other inputs of the same shapes or, with `options`, a copy in which they differ."""
        return self.relinked(inputs, {**options, "options": self.options | options} if options else {})

    def at_sizes(self, sizes: Mapping[str, int]) -> Self:
        """The op as it runs: a copy with numbers for the named sizes in its options, if there are any."""
        numbers = {name: evaluate_all(self.options[name], sizes) for name in self.options_with_sizes()}
        return self.with_inputs(self.inputs, **numbers) if numbers else self


class SizeValue(Node):
    """A named size used as a number, as in `tg.Sum(x) / X.shape[0]`."""

    shape = ()

    def __init__(self, size: Size) -> None:
        self.size = as_size(size)

    def value_at(self, sizes: Mapping[str, int], seed: tuple[int, ...] = ()) -> Array:
        return np.array(evaluate(self.size, sizes), float)


def as_node(value: Any) -> Node:
    if isinstance(value, Node):
        return value
    return SizeValue(value) if isinstance(value, NamedSize) else Constant(value)
