"""Ways to turn gradients into steps. An optimiser remembers its moments for each Parameter."""

import copy
import math
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from ..common.arrays import Array
from ..common.interrupts import InterruptGuard
from ..graph import Graph
from ..nodes import Parameter
from ..runs.weights import State
from ..shapes.fitting import as_shaped

Gradients = dict[Parameter, Array]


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
        own: Gradients = {}
        total = 0.0
        for name, given in grads.items():
            if name not in graph.nodes:
                raise ValueError(f"there is a gradient for {name!r}, but the graph has no node of that name")
            parameter = graph.nodes[name]
            if not isinstance(parameter, Parameter):  # `wrt` may hold Inputs too
                continue
            what = f"the gradient for {parameter}"
            own[parameter] = as_shaped(given, parameter.value.shape, what).astype(parameter.dtype)
            with np.errstate(all="ignore"):
                total += squared_norm(own[parameter])
            if not math.isfinite(total):
                raise ValueError(f"{what} is not finite, or its norm isn't, so no step was taken")
        with InterruptGuard() as guard:
            guard.hold()
            self.step(graph, own, math.sqrt(total))

    def step(self, graph: Graph, grads: Gradients, norm: float) -> None:
        """Move each Parameter, and use up `grads`. They are finite, of this `norm`, and nobody else's."""
        scale = 1.0 if self.clip_norm is None else min(1.0, self.clip_norm / (norm or 1))
        names = self.moments
        groups: dict[int, Gradients] = {}  # by the number of steps that they have taken
        for parameter, grad in grads.items():
            state = self.state.get(parameter)
            if state is None or state.shape != grad.shape or len(state.moments) != len(names):
                zeros = [np.zeros(grad.shape, parameter.dtype) for _ in names]
                state = self.state[parameter] = State(state.t if state else 0, zeros, grad.shape)
            groups.setdefault(state.t, {})[parameter] = grad
        grads.clear()
        move_all = getattr(graph, "move_all", Optimizer.move_all)  # a compiled graph has a quicker way
        for t, rate in [(t, self.rate_at(t)) for t in groups]:  # a schedule may fail, so it goes first
            move_all(self, groups[t], scale, rate, t + 1)

    def move_all(self, grads: Gradients, scale: float, rate: float, t: int) -> None:
        """Take step number `t`, one Parameter at a time, so that each gradient is freed before the next."""
        while grads:
            parameter, grad = grads.popitem()
            state = self.state[parameter]
            value, *state.moments = self.move(parameter.value, grad, scale, rate, t, *state.moments)
            parameter.step_to(value)
            state.t = t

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


def squared_norm(grad: Array) -> float:
    flat = grad.ravel("K")
    return float(flat.dot(flat))


@dataclass(eq=False)
class SGD(Optimizer):
    """Gradient descent: v ← momentum·v + g, then w ← w − learning_rate·v."""

    learning_rate: float | Callable[[int], float] = 0.1
    momentum: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= self.momentum < 1:
            raise ValueError(f"momentum must be at least 0 and below 1, got {self.momentum}")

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
        for name, beta in ("beta1", self.beta1), ("beta2", self.beta2):
            if not 0 <= beta < 1:
                raise ValueError(f"{name} must be at least 0 and below 1, got {beta}")

    def update(self, g: Array, rate: float, t: int, m: Array, v: Array) -> tuple[Array, ...]:
        m = self.beta1 * m + (1 - self.beta1) * g
        v = self.beta2 * v + (1 - self.beta2) * g**2
        m_hat = m / (1 - self.beta1**t)  # both start at 0, and this corrects that bias
        v_hat = v / (1 - self.beta2**t)
        return rate * m_hat / (np.sqrt(v_hat) + self.epsilon), m, v
