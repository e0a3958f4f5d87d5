"""An op with arrays to run it on, and the case that checks its rules there."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..common.arrays import FLOAT, INTEGER, Array
from ..nodes import Input
from ..ops import Op
from ..shapes.domains import Indices
from .case import Case, input_labels
from .values import limits_of, tangents


@dataclass(frozen=True)
class Example:
    """An `op` built on Inputs, an array for each of its `inputs`, and an `upstream` gradient."""

    op: Op
    inputs: tuple[Any, ...]
    upstream: Array
    sources: dict[int, Array] = field(default_factory=dict, repr=False)
    """By position, the arrays that a domain's function made the inputs from."""

    def case(self, positions: Iterable[int], bounded: bool = True) -> Case:
        """The case for the rules at these `positions`. If `bounded`, no step leaves a (low, high) domain."""
        case = Case.of(self.op, self.inputs, self.upstream, positions)
        limits = {}
        directions: dict[str, Array] = {}
        for position, label in enumerate(input_labels(self.op)):
            domain = self.op.domain.get(self.op.input_name(position))
            if label in case.rules and callable(domain):
                # For an array that wasn't drawn, any source will do if the domain is flat, as symmetry is.
                source = np.random.default_rng(0).uniform(0.5, 1.5, self.inputs[position].shape)
                is_discrete = source.size > 1 and not tangents(domain, source).size  # as one-hot rows are
                if not is_discrete:
                    directions[label] = tangents(domain, self.sources.get(position, source))
            elif isinstance(domain, tuple | list | None) and (bounded or label not in case.rules):
                limits[label] = limits_of(domain)
        return replace(case, limits=limits, tangents=directions)


def build(op: type[Op], shapes: Sequence[tuple[int, ...]], options: dict[str, Any]) -> Op:
    """The op, on an Input of each shape."""
    names = [op.input_names[min(at, len(op.input_names) - 1)] for at in range(len(shapes))]
    inputs = [
        Input(f"{name}{at}" if op.is_variadic else name, shape, input_type(op, name))
        for at, (name, shape) in enumerate(zip(names, shapes, strict=True))
    ]
    return op(*inputs, **options)


def input_type(op: type[Op] | Op, name: str) -> np.dtype[Any]:
    return INTEGER if isinstance(op.domain.get(name), Indices) else FLOAT


def positions_with_rules(op: Op) -> list[int]:
    names = map(op.input_name, range(len(op.inputs)))
    return [at for at, name in enumerate(names) if has_rule(type(op), name)]


def has_rule(op: type[Op], name: str) -> bool:
    """Whether a graph would ever call a rule for this input."""
    return hasattr(op, f"backward_{name}") and input_type(op, name) == FLOAT
