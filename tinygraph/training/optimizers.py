"""Ways to turn gradients into steps. An optimiser remembers its moments for each Parameter."""

import copy
import math
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from ..common.arrays import Array, as_numbers
from ..common.interrupts import InterruptGuard
from ..graph import Graph
from ..nodes import Parameter
from ..runs.weights import State
from ..shapes import ShapeError, format_shape


class Move(NamedTuple):
    """One Parameter's part in a step. Its `state` is from before the step."""

    parameter: Parameter
    grad: Array
    rate: float
    state: State


@dataclass(eq=False)
class Optimizer:
    """What SGD and Adam share. One of your own names its `moments`, and writes `update`.

    `learning_rate` is a number, or a schedule: a function of the number of steps taken so far. `weight_decay`
    shrinks each weight by that share of the rate, as in AdamW. `clip_norm` limits the norm of all gradients.
    """

    learning_rate: float | Callable[[int], float]
    _: KW_ONLY
    weight_decay: float = 0.0
    clip_norm: float | None = None
    state: dict[Parameter, State] = field(default_factory=dict, init=False, repr=False)

    update: ClassVar[Callable[..., tuple[Array, ...]]]
    """update(g, rate, t, *moments) gives the step to subtract, and then the new moments. t counts from 1."""

    def __init_subclass__(cls) -> None:
        if hasattr(cls, "start"):
            raise TypeError(f"{cls.__name__}.start is never called: write update(self, g, rate, t, *moments)")

    def __post_init__(self) -> None:
        if not callable(self.learning_rate):
            self.rate_at(0)
        if not 0 <= self.weight_decay < math.inf:
            raise ValueError(f"weight_decay must be finite and at least 0, got {self.weight_decay}")
        if self.clip_norm is not None and not self.clip_norm > 0:
            raise ValueError(f"clip_norm must be None or above 0, got {self.clip_norm}")

    @property
    def moments(self) -> tuple[str, ...]:
        """The names of the arrays that `update` carries from step to step. They start at 0."""
        return ()

    def move(
        self, w: Array, g: Array, scale: float, rate: float, t: int, *moments: Array
    ) -> tuple[Array, ...]:
        """One Parameter's new value, and then its new moments. `scale` clips the gradient."""
        if self.clip_norm is not None:
            g = scale * g
        if self.weight_decay:
            w = (1 - rate * self.weight_decay) * w
        step, *moved = self.update(g, rate, t, *moments)
        return w - step, *moved

    def apply(self, graph: Graph, grads: Mapping[str, ArrayLike]) -> None:
        """Take one step with these gradients, by name. A Parameter that has none stays as it is."""
        own = {}
        for name, grad in grads.items():
            if name not in graph.nodes:
                raise ValueError(f"there is a gradient for {name!r}, but the graph has no node of that name")
            parameter = graph.nodes[name]
            if isinstance(parameter, Parameter):  # `wrt` may hold Inputs too
                own[parameter] = as_numbers(grad, f"the gradient for {parameter}").astype(parameter.dtype)
                if own[parameter].shape != parameter.value.shape:
                    shapes = (
                        f"{format_shape(own[parameter].shape)}, not {format_shape(parameter.value.shape)}"
                    )
                    raise ShapeError(f"the gradient for {parameter} has shape {shapes}")
        with np.errstate(all="ignore"):
            squares = squared_norms(own)
        if not math.isfinite(sum(squares)):
            worst, _ = max(zip(own, squares, strict=True), key=lambda each: (math.isnan(each[1]), each[1]))
            raise ValueError(
                f"the gradient for {worst} is not finite, or its norm isn't, so no step was taken"
            )
        with InterruptGuard() as guard:
            guard.finish(self.step, graph, own, math.sqrt(sum(squares)))

    def step(self, graph: Graph, grads: dict[Parameter, Array], norm: float) -> None:
        """Move each Parameter, and use up `grads`. They are finite, of this `norm`, and nobody else's.

        A compiled graph may offer `move_parameters(optimizer, moves, scale)`, which does `move` for each.
        It changes the moments and returns the new values, or does nothing and returns None.
        It may write to a gradient that is writeable, but never to a Parameter's old value.
        """
        scale = 1.0 if self.clip_norm is None else min(1.0, self.clip_norm / (norm or 1))
        names, rates, moves = self.moments, dict[int, float](), []
        for parameter in list(grads):
            grad, state = grads.pop(parameter), self.state.get(parameter)
            if state is None or state.shape != grad.shape or len(state.moments) != len(names):
                zeros = {name: np.zeros(grad.shape, parameter.dtype) for name in names}
                state = self.state[parameter] = State(state.t if state else 0, zeros, grad.shape)
            if state.t not in rates:
                rates[state.t] = self.rate_at(state.t)
            moves.append(Move(parameter, grad, rates[state.t], state))
        fused = getattr(graph, "move_parameters", None)
        values = fused and fused(self, moves, scale)
        while moves:  # one at a time, so that each gradient's memory is free for the next
            parameter, grad, rate, state = moves.pop()
            if values:
                value = values.pop()
            else:
                old = [state.moments[name] for name in names]
                value, *new = self.move(parameter.value, grad, scale, rate, state.t + 1, *old)
                state.moments.update(zip(names, map(np.asarray, new), strict=True))
            parameter.step_to(value)
            state.t += 1

    def rate_at(self, step: int) -> float:
        rate = self.learning_rate(step) if callable(self.learning_rate) else self.learning_rate
        if rate is None or not 0 <= rate < math.inf:
            when = f" at step {step}" if callable(self.learning_rate) else ""
            raise ValueError(f"learning_rate must be finite and at least 0, got {rate}{when}")
        return float(rate)

    def fresh(self) -> Self:
        """An optimiser with the same settings, which remembers nothing."""
        other = copy.copy(self)
        other.state = {}
        return other


def squared_norms(grads: Mapping[Parameter, Array]) -> list[float]:
    return [float((flat := grad.ravel("K")).dot(flat)) for grad in grads.values()]


@dataclass(eq=False)
class SGD(Optimizer):
    """Gradient descent: v ← momentum·v + g, then w ← w − learning_rate·v."""

    learning_rate: float | Callable[[int], float] = 0.1
    momentum: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        _require_shares(momentum=self.momentum)

    @property
    def moments(self) -> tuple[str, ...]:
        return ("v",) if self.momentum else ()

    def update(self, g: Array, rate: float, t: int, v: Array | None = None) -> tuple[Array, ...]:
        if v is None:
            return (rate * g,)
        v = self.momentum * v + g
        return rate * v, v


@dataclass(eq=False)
class Adam(Optimizer):
    """Steps of learning_rate·m/(√v + epsilon), where m and v are running means of g and g²."""

    learning_rate: float | Callable[[int], float] = 0.001
    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8

    moments = ("m", "v")

    def __post_init__(self) -> None:
        super().__post_init__()
        _require_shares(beta1=self.beta1, beta2=self.beta2)

    def update(self, g: Array, rate: float, t: int, m: Array, v: Array) -> tuple[Array, ...]:
        m = self.beta1 * m + (1 - self.beta1) * g
        v = self.beta2 * v + (1 - self.beta2) * g**2
        m_hat = m / (1 - self.beta1**t)  # both start at 0, and this corrects that bias
        v_hat = v / (1 - self.beta2**t)
        return rate * m_hat / (np.sqrt(v_hat) + self.epsilon), m, v


def _require_shares(**settings: float) -> None:
    for name, value in settings.items():
        if not 0 <= value < 1:
            raise ValueError(f"{name} must be at least 0 and below 1, got {value}")
