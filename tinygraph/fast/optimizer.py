"""Quicker ways to run an optimiser's own `move`: as kernels, or once for many small Parameters."""

from functools import lru_cache
from itertools import accumulate
from typing import Any

import numpy as np

from ..common.arrays import FLOAT, Array
from ..common.links import topological_order
from ..symbolic.symbols import Symbol
from ..symbolic.tracing import Slot
from ..training.optimizers import SGD, Adam, Gradients, Optimizer
from .kernels.loops import Loop, Read, Write
from .kernels.program import Program
from .kernels.support import why_unavailable
from .kernels.views import FIRST_INPUT, RESULTS, DType, View

# As they are shipped. A subclass or a replacement may do anything.
_ELEMENTWISE: dict[type, object] = {kind: (kind.move, kind.update) for kind in (SGD, Adam)}
_NOT_TRACED = {"learning_rate": 0.0, "state": None}
_NUMBERS = {int, float, np.float64, type(None)}
_LARGEST_JOINED = 30_000  # numbers in all. With more, copying them costs more than the calls that it saves


def move_joined(optimizer: Optimizer, grads: Gradients, scale: float, rate: float, t: int) -> None:
    """`optimizer.move_all`, where NumPy moves small Parameters as one vector."""
    ends = list(accumulate([grad.size for grad in grads.values()], initial=0))
    if ends[-1] > _LARGEST_JOINED or not _is_elementwise(optimizer):
        return optimizer.move_all(grads, scale, rate, t)
    groups = [(x.value, grad, *optimizer.state[x].moments) for x, grad in grads.items()]
    w, g, *moments = [np.concatenate(arrays, axis=None) for arrays in zip(*groups, strict=True)]
    moved = optimizer.move(w, g, scale, rate, t, *moments)
    for at, parameter in enumerate(grads):
        state, part = optimizer.state[parameter], slice(ends[at], ends[at + 1])
        value, *state.moments = [array[part].reshape(state.shape) for array in moved]
        parameter.step_to(value)
        state.t = t


def move_by_kernels(optimizer: Optimizer, grads: Gradients, scale: float, rate: float, t: int) -> None:
    """`optimizer.move_all`, as one loop over each Parameter. Its new value takes the gradient's memory."""
    settings = vars(optimizer) | _NOT_TRACED
    if not (_is_elementwise(optimizer) and _NUMBERS.issuperset(map(type, settings.values()))):
        return optimizer.move_all(grads, scale, rate, t)
    dtype, states = next(iter(grads)).dtype, [optimizer.state[parameter] for parameter in grads]
    arrays: list[Array] = []
    for state, (parameter, grad) in zip(states, grads.items(), strict=True):
        arrays += [parameter.value, grad if grad.flags.writeable else np.array(grad), *state.moments]
    arrays = [np.asarray(array, dtype, "C") for array in arrays]
    kind: Any = type(optimizer)
    program = _program(kind, tuple(settings.items()), dtype, *[array.size for array in arrays])
    if why_unavailable() or program.obstacle:
        return move_joined(optimizer, grads, scale, rate, t)
    program.execute(np.array([scale, rate, t], FLOAT), arrays)
    width = len(arrays) // len(states)
    for at, (parameter, state) in enumerate(zip(grads, states, strict=True)):
        _, value, *state.moments = arrays[at * width : (at + 1) * width]
        parameter.step_to(value)
        state.t = t


def _is_elementwise(optimizer: Optimizer) -> bool:
    kind = type(optimizer)
    return _ELEMENTWISE.get(kind) == (kind.move, kind.update)


@lru_cache(16)
def _program(kind: Any, settings: Any, dtype: DType, *sizes: int) -> Program:
    """The scale, the rate and t are float64, as Python has them. In float32, 1 − βᵗ would lose its digits."""
    optimizer = kind()
    vars(optimizer).update(settings)
    w, g, *moments = arrays = [Slot(name, ("size",)) for name in ("w", "g", *optimizer.moments)]
    numbers = [Slot(name, ()) for name in ("scale", "rate", "t")]
    symbols = [Symbol(each, dtype) for each in (w, g, *numbers, *moments)]
    results = [each.node for each in optimizer.move(*symbols)]
    ops = {op: op for op in topological_order(results) if op.inputs}

    given = View.given((len(numbers),), [FLOAT.itemsize], RESULTS, FLOAT)
    reads = {x: Read(View(given.buffer, given.model[at, ...])) for at, x in enumerate(numbers)}
    loops: list[Loop] = []
    for first in range(0, len(sizes), len(arrays)):
        size, *others = set(sizes[first : first + len(arrays)])
        if others:
            raise ValueError("the optimiser's moments don't fit their Parameter")
        bases = enumerate(arrays, FIRST_INPUT + first)
        views = {x: View.given([size], [dtype.itemsize], base, dtype) for base, x in bases}
        body = {x: Read(view) for x, view in views.items()} | reads | ops
        writes = [Write(views[x], new) for x, new in zip([g, *moments], results, strict=True)]
        loops.append(Loop((size,), (0,), len(loops), body, writes))
    return Program(loops, {}, dtype, may_share=True)
