"""Ways to turn a gradient into a step. An optimiser holds only settings, so it can be used again."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..common.arrays import Array

Stepper = Callable[[Array], Array]


@dataclass(frozen=True)
class Optimizer:
    """What SGD and Adam share. One of your own overrides `start`.

    `learning_rate` is a number, or a schedule: a function of the number of steps taken so far.
    """

    learning_rate: float | Callable[[int], float]

    state_count: ClassVar[int] = 0  # how many arrays `update` carries from step to step

    def __post_init__(self) -> None:
        if not callable(self.learning_rate):
            self.rate_at(0)
        for setting in ("momentum", "beta1", "beta2"):
            if not 0 <= getattr(self, setting, 0) < 1:
                raise ValueError(f"{setting} must be at least 0 and below 1, got {getattr(self, setting)}")

    def rate_at(self, step: int) -> float:
        rate = self.learning_rate(step) if callable(self.learning_rate) else self.learning_rate
        if rate is None or not 0 <= rate < math.inf:
            when = f" at step {step}" if callable(self.learning_rate) else ""
            raise ValueError(f"learning_rate must be finite and at least 0, got {rate}{when}")
        return float(rate)

    def start(self, size: int) -> Stepper:
        """A function for one run, from the gradient of `size` weights to the step that is subtracted.

        It may modify the gradient.
        """
        return self.stepper(self.update, size)

    def stepper(self, update: Callable[..., Sequence[Array]], size: int) -> Stepper:
        t = 0
        state: list[Array] = [np.zeros(size) for _ in range(self.state_count)]

        def step(grad: Array) -> Array:
            nonlocal t, state
            t += 1
            change, *state = update(grad, self.rate_at(t - 1), t, *state)
            return change

        return step

    update: ClassVar[Callable[..., tuple[Array, ...]]]


@dataclass(frozen=True)
class SGD(Optimizer):
    """Gradient descent: v ← momentum·v + g, then w ← w − learning_rate·v."""

    learning_rate: float | Callable[[int], float] = 0.1
    momentum: float = 0.0

    state_count = 1

    def update(self, g: Array, rate: float, t: int, v: Array) -> tuple[Array, Array]:
        v = self.momentum * v + g
        return rate * v, v


@dataclass(frozen=True)
class Adam(Optimizer):
    """Steps of learning_rate·m/(√v + epsilon), where m and v are running means of g and g²."""

    learning_rate: float | Callable[[int], float] = 0.001
    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8

    state_count = 2

    def update(self, g: Array, rate: float, t: int, m: Array, v: Array) -> tuple[Array, Array, Array]:
        m = self.beta1 * m + (1 - self.beta1) * g
        v = self.beta2 * v + (1 - self.beta2) * g**2
        m_hat = m / (1 - self.beta1**t)  # both start at 0, and this corrects that bias
        v_hat = v / (1 - self.beta2**t)
        return rate * m_hat / (np.sqrt(v_hat) + self.epsilon), m, v
