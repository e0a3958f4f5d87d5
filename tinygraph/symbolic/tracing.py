"""From a method of an op to the nodes that it builds, when it runs on symbols."""

import copy
import inspect
from typing import Any, NamedTuple

import numpy as np

from ..common.arrays import FLOAT
from ..nodes import Node
from ..op import Op
from ..ops.checks import IndexCheck
from ..shapes import Indices, Shape, format_shape
from ..shapes.declarations import own_state
from .stand_ins import StandIns
from .symbols import Symbol, operand_node


class Slot(Node):
    """A placeholder for an argument of a method."""

    def __init__(self, role: str, shape: Shape, value_type: type = float) -> None:
        self.role, self.shape, self.value_type = role, shape, value_type


class Template(NamedTuple):
    """A method as a small graph. There is one result, unless it is the rule for `*xs`."""

    slots: list[Slot]
    results: list[Node]


def slots(op: Op, method: str) -> list[Slot]:
    inputs = []
    for position, source in enumerate(op.inputs):
        name = op.input_name(position)
        is_checked_as_fed = isinstance(op, IndexCheck) and source.value_type is int
        value_type = int if is_checked_as_fed or isinstance(op.domain.get(name), Indices) else float
        if op.is_variadic and name == op.input_names[-1]:
            name = f"{name.removesuffix('s') or name}{position - len(op.input_names) + 2}"  # x1, x2, ...
        inputs.append(Slot(name, source.shape, value_type))
    if not method.startswith("backward"):
        return inputs
    # The space keeps these two apart from an input of the same name.
    return [Slot(" grad", op.shape), Slot(" out", op.shape), *inputs]


def result_shapes(op: Op, method: str) -> list[Shape]:
    if not method.startswith("backward"):
        return [op.shape]
    return [source.shape for at, source in enumerate(op.inputs) if f"backward_{op.input_name(at)}" == method]


def as_list(result: Any, op: Op, method: str) -> Any:
    """A method's results, of which there is one unless it is the rule for `*xs`."""
    return result if op.gives_list(method) else [result]


def scratch_copy(op: Op) -> Op:
    """A copy to try rules on: what they keep on `self` must not reach the real op."""
    other = copy.copy(op)
    if not op.traceable:
        state = {key: value for key, value in own_state(op).items() if not inspect.isroutine(value)}
        vars(other).update(copy.deepcopy(state))
    return other


def is_trusted(op: Op) -> bool:
    """Whether its promise to be `traceable` holds, so that its trace needs no trial."""
    return bool(op.traceable) and not op.is_modified


def trace(
    op: Op, method: str, text: str | None = None, dtype: np.dtype[Any] = FLOAT, stand_ins: bool = False
) -> Template:
    """What the method, or a formula's `text`, does to its slots. Raises if symbols can't follow it."""
    swap = StandIns(dtype).swap if stand_ins else lambda function: function
    other, placeholders = scratch_copy(op), slots(op, method)
    symbols = [Symbol(each, dtype, each.value_type) for each in placeholders]
    other.link_to(())  # the result will serve for ops with other inputs too
    function = getattr(other, method)
    vars(other).update({name: swap(getattr(other, name)) for name in op.method_codes})
    with np.errstate(all="ignore"):
        if text is None:
            result = swap(function)(*symbols)
        else:
            arguments = inspect.signature(function).bind(*symbols).arguments
            names = inspect.unwrap(function).__globals__ | {"np": np, "self": other} | arguments
            result = swap(eval(f"lambda: ({text})", names))()
    results = [operand_node(each) for each in as_list(result, op, method)]
    for node, shape in zip(results, result_shapes(op, method), strict=True):
        if node.shape != shape:
            raise TypeError(f"it has shape {format_shape(node.shape)}, not {format_shape(shape)}")
    return Template(placeholders, results)
