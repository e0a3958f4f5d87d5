"""Quicker ways to run an optimiser's own `move`: as kernels, or once for many small Parameters."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from typing import Any

import numpy as np

from ..common.arrays import FLOAT, Array
from ..common.links import topological_order
from ..symbolic.symbols import Symbol
from ..symbolic.tracing import Slot
from ..training.optimizers import SGD, Adam, Move, Optimizer
from .kernels.loops import Loop, Read, Write
from .kernels.machine import FIRST_INPUT, RESULTS, Program
from .kernels.views import View

# As they are shipped. A subclass or a replacement may do anything.
_TRACEABLE = {kind: (kind.move, kind.update) for kind in (SGD, Adam)}
_NOT_TRACED = {"learning_rate": 0.0, "state": None}
_NUMBERS = {int, float, np.float64, type(None)}
_LARGEST_JOINED = 30_000  # numbers in all. With more, copying them costs more than the calls that it saves


def move_together(optimizer: Optimizer, moves: Sequence[Move], scale: float) -> list[Array] | None:
    """The new values of small Parameters, which NumPy moves as one vector. None if they aren't alike."""
    kind: Any = type(optimizer)
    values = [move.parameter.value for move in moves]
    ends = list(accumulate([w.size for w in values], initial=0))
    is_one_step = len({move.state.t for move in moves}) == 1
    if ends[-1] > _LARGEST_JOINED or not is_one_step or _TRACEABLE.get(kind) != (kind.move, kind.update):
        return None
    columns = [values, [move.grad for move in moves]]
    columns += [[move.state.moments[name] for move in moves] for name in optimizer.moments]
    w, g, *moments = [np.concatenate(arrays, axis=None) for arrays in columns]
    w, *moments = optimizer.move(w, g, scale, moves[0].rate, moves[0].state.t + 1, *moments)
    named = list(zip(optimizer.moments, moments, strict=True))
    for at, move in enumerate(moves):
        part = slice(ends[at], ends[at + 1])
        values[at] = w[part].reshape(move.state.shape)
        for name, moment in named:
            move.state.moments[name] = moment[part].reshape(move.state.shape)
    return values


def move_parameters(optimizer: Optimizer, moves: Sequence[Move], scale: float) -> list[Array] | None:
    """The new values, from one loop over each Parameter, in place. None if `move` can't be traced."""
    kind: Any = type(optimizer)
    settings = vars(optimizer) | _NOT_TRACED
    are_numbers = _NUMBERS.issuperset(map(type, settings.values()))
    if not (moves and are_numbers and kind in _TRACEABLE and _TRACEABLE[kind] == (kind.move, kind.update)):
        return None
    dtype, names = moves[0].parameter.dtype, optimizer.moments
    program = _program(kind, tuple(settings.items()), dtype, *[move.grad.shape for move in moves])
    if program.obstacle:
        return None
    arrays: list[Array] = []
    numbers: list[float] = []
    for parameter, grad, rate, state in moves:
        shape = grad.shape
        arrays += _in_c_order(parameter.value, shape, dtype), _in_c_order(grad, shape, dtype)
        for name in names:
            arrays.append(moment := _in_c_order(state.moments[name], shape, dtype))
            state.moments[name] = moment
        numbers += [scale, rate, state.t + 1]
    program.execute(np.array(numbers, FLOAT), arrays)
    return arrays[1 :: 2 + len(names)]


def _in_c_order(x: Any, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """x, or else a copy: a writeable array in C order, of this shape and type."""
    fits = type(x) is np.ndarray and x.flags.carray and x.dtype is dtype and x.shape == shape
    return x if fits else np.array(np.broadcast_to(x, shape), dtype, order="C")


@lru_cache(16)
def _program(kind: Any, settings: Any, dtype: np.dtype[Any], *shapes: tuple[int, ...]) -> Program:
    """The scale, the rate and t are float64, as Python has them. In float32, 1 − βᵗ would lose its digits."""
    optimizer = kind()
    vars(optimizer).update(settings)
    w, g, *moments = arrays = [Slot(name, ("size",)) for name in ("w", "g", *optimizer.moments)]
    numbers = [Slot(name, ()) for name in ("scale", "rate", "t")]
    symbols = [Symbol(each, dtype) for each in (w, g, *numbers, *moments)]
    results = [each.node for each in optimizer.move(*symbols)]
    ops = {op: op for op in topological_order(results) if op.inputs}

    all_numbers = View.given((len(shapes), len(numbers)), (len(numbers), 1), RESULTS, FLOAT)
    loops = []
    for at, size in enumerate(map(math.prod, shapes)):
        first = FIRST_INPUT + at * len(arrays)
        views = {x: View.given((size,), (1,), base, dtype) for base, x in enumerate(arrays, first)}
        views |= {x: View(all_numbers.buffer, all_numbers.model[at, k, ...]) for k, x in enumerate(numbers)}
        writes = [Write(views[x], new) for x, new in zip([g, *moments], results, strict=True)]
        loops.append(Loop((size,), (0,), at, {x: Read(view) for x, view in views.items()} | ops, writes))
    return Program(loops, {}, dtype, len(shapes) * len(arrays), may_share=True)
