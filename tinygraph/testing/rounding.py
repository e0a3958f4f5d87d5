"""The rounding error of a forward pass, measured from its outputs at points that are very close together."""

from functools import cached_property

import numpy as np

from ..common.arrays import Array, Result
from .case import Case

EPSILON = float(np.finfo(float).eps)
SPREAD = 1e-5  # of the points, relative to x

# Samples this close lie on a cubic, except for their rounding. Even spacing could fall in step with it.
_OFFSETS = np.sqrt([2, 7, 19, 31, 53, 79, 107, 139, 173, 223]) / 15
_CUBICS = np.vander(_OFFSETS, 4)
_RESIDUALS = np.eye(len(_OFFSETS)) - _CUBICS @ np.linalg.pinv(_CUBICS)


class Rounding:
    """The rounding error in each term of upstream·forward(x)."""

    def __init__(self, case: Case) -> None:
        self.case = case

    @cached_property
    def bound(self) -> Array:
        """How large it may be at this x."""
        return self._weighted(3 * np.maximum(_noise(self.case, self.case.x), self._noise_elsewhere))

    @cached_property
    def usual(self) -> Array:
        """How large it is where the function is well conditioned."""
        return self._weighted(self._noise_elsewhere)

    def _weighted(self, noise: Array) -> Result:
        return abs(self.case.upstream.ravel()) * np.maximum(noise, EPSILON * abs(self.case.out))

    @cached_property
    def _noise_elsewhere(self) -> Result:
        """Rounding that need not show at x: log(1 + eˣ) is exactly 0 all around x = −40.

        It is measured at ordinary points, and scaled by the inputs, which may multiply it. An input with no
        rule can hide it too, so it is also measured with those at ordinary values.
        """
        noise, wider = _ordinary_noise(self.case), self.case.with_all_moving()
        if wider.x.size > self.case.x.size:
            noise = np.maximum(noise, _ordinary_noise(wider))
        return noise * np.clip(abs(wider.x).max(), 1, 1000)


def _ordinary_noise(case: Case) -> Result:
    """A function that explodes at ordinary points says nothing there, so points nearer 0 set a limit."""

    def around(distance: float, spread: float = SPREAD) -> Result:
        sides = (_noise(case, case.ordinary(each), spread) for each in (distance, -distance))
        return np.nan_to_num(np.fmax(*sides))

    noise = around(1)
    if (noise > 1e3 * EPSILON).any():  # coarse rounding, or only a jump between two of the samples?
        noise = np.minimum(noise, around(0.8))
        limit = 1e6 * np.maximum(around(0.01, 1e-4), EPSILON)
        noise = np.where(noise > 1e-6, np.minimum(noise, limit), noise)
    return noise


def _noise(case: Case, x: Array, spread: float = SPREAD) -> Result:
    move = case.inward(x, -spread * x * case.fractions)
    samples = np.array([case.output_at(x + offset * move) for offset in _OFFSETS])
    return abs(np.einsum("ij,jk", _RESIDUALS, samples - samples[0])).max(axis=0)
