"""A training run's loss curve, and what it says."""

from dataclasses import dataclass, field

import numpy as np

_ADVICE = {
    "converging": "The loss is falling or has settled.",
    "oscillating": "The loss jumps up and down: the learning rate is too high.",
    "flat": "The loss hardly moves: the learning rate is too low, or a gradient is wrong.",
    "diverged": "The loss blew up: lower the learning rate, scale the data, or check the gradients' signs.",
}


@dataclass(repr=False)
class History:
    """`loss` has one number an epoch: the loss before its update, or the mean over its mini-batches.

    `validation_loss` has the loss on the validation feeds after each epoch, if there are any.
    """

    loss: list[float] = field(default_factory=list)
    batched: bool = False
    overflowed: bool = False
    validation_loss: list[float] = field(default_factory=list)
    noise: float = 0.0  # the standard error of an epoch's loss, where dropout or fresh data make it random
    cause: str = ""  # where the first NaN arose, or which Parameters got no gradient in the last epoch
    has_stepped: bool = False

    @property
    def diagnosis(self) -> str:
        """One of "converging", "oscillating", "flat" and "diverged"."""
        loss = np.array(self.loss)
        if self.overflowed or not np.isfinite(loss).all():
            return "diverged"
        if len(loss) < 2:
            return "flat"
        scale = abs(loss).max() or 1
        loss = loss / scale
        first, middle = loss[0], (len(loss) - 1) // 2
        fall, late_changes = first - loss[-1], np.diff(loss[middle:])
        settled = not self.cause and fall > 1e-9 and np.ptp(loss[middle:]) < 0.1 * fall
        if np.ptp(loss) <= 0.03 * abs(first) and not settled:
            return "flat"
        growing = (late_changes > 0).all() or loss[-1] - first > 100 * np.ptp(loss[: middle + 1]) > 0
        if fall < 0 and growing:
            return "diverged"
        # Mini-batches always add some noise, and momentum a few ripples.
        noise = (0.02 if self.batched else 0.003) * (first - loss.min()) + min(self.noise / scale, 0.1 * fall)
        return "oscillating" if fall < 0 or late_changes.clip(0).mean() > noise else "converging"

    @property
    def advice(self) -> str:
        """The diagnosis as a sentence, with its cause if that is known."""
        diagnosis = self.diagnosis
        # A smaller or a larger rate can't mend what fails before any step, or what gets no gradient.
        if self.cause and (diagnosis == "flat" or (diagnosis == "diverged" and not self.has_stepped)):
            return self.cause
        return f"{_ADVICE[diagnosis]} {self.cause}".strip()

    def __repr__(self) -> str:
        curve = f", loss {self.loss[0]:.4g} → {self.loss[-1]:.4g}" if self.loss else ""
        cause = f". {self.cause}" if self.cause else ""
        return f"<History of {len(self.loss)} epochs{curve}: {self.diagnosis}{cause}>"
