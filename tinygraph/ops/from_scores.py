"""An activation and its loss in one step, from the scores.

A probability rounds to 0 or 1 long before its score is extreme, and its logarithm is then lost. So a graph
computes BCE(Sigmoid(z), y) and CrossEntropy(Softmax(Z), Y) with these two ops, which never form it.

`prepare` is the work that both passes need. A run does it once and hands it on as `prepared`.
"""

import numpy as np

from ..arrays import Array
from .base import Op

Prepared = tuple[Array, ...]
_HALF, _ONE = np.array(0.5), np.array(1.0)  # NumPy takes these quicker than Python's numbers


class SigmoidBCE(Op):
    """out = BCE(σ(z), y) = log(1 + eᶻ) − yz, so ∂L/∂z = g ⊙ (σ(z) − y) and ∂L/∂y = −g ⊙ z.

    With e = exp(−|z|), which can't overflow, and h = 1 where z is positive and 0 elsewhere:
    out = (h − y)z + log(1 + e), and σ(z) − y = (h − y) ∓ e/(1 + e). A confident, right score has h − y = 0
    exactly, so its tiny loss and gradient keep all their digits.
    """

    signature = "(...),(...)->(...)"
    domain = {"y": (0.0, 1.0)}

    def prepare(self, z: Array, y: Array) -> Prepared:
        require_labels(y, self)
        return np.copysign(_HALF, z) + _HALF - y, np.exp(-abs(z))

    def forward(self, z: Array, y: Array, prepared: Prepared = ()) -> Array:
        miss, e = prepared or self.prepare(z, y)
        return miss * z + np.log1p(e)

    def backward_z(self, grad: Array, out: Array, z: Array, y: Array, prepared: Prepared = ()) -> Array:
        miss, e = prepared or self.prepare(z, y)
        return grad * (miss - np.copysign(e / (_ONE + e), z))

    def backward_y(self, grad: Array, out: Array, z: Array, y: Array, prepared: Prepared = ()) -> Array:
        return -grad * z


class SoftmaxCrossEntropy(Op):
    """out = −Σₖ yₖ·log pₖ, where log pₖ = zₖ − log Σⱼ exp(zⱼ).

    So ∂L/∂z = g ⊙ (p·Σy − y), which is g ⊙ (p − y) where a row of y sums to 1, and ∂L/∂y = −g ⊙ log p.
    Scores are measured from their row's largest. Its term, exp(0) = 1, is kept apart from the others, so that
    they aren't rounded away when they are tiny.
    """

    signature = "(...,k),(...,k)->(...)"
    domain = {"y": (0.0, 1.0)}

    def prepare(self, z: Array, y: Array) -> Prepared:
        require_labels(y, self)
        top = z.argmax(-1) + np.arange(0, z.size, z.shape[-1]).reshape(z.shape[:-1])  # flat positions
        with np.errstate(over="ignore"):
            shifted = z - z.take(top)[..., None]
        others = np.exp(shifted)
        others.put(top, 0)
        ones = np.ones(z.shape[-1])  # a product with these sums short rows much quicker than sum does
        rest = others.dot(ones)
        return top, others, rest, ones, shifted - np.log1p(rest)[..., None]

    def forward(self, z: Array, y: Array, prepared: Prepared = ()) -> Array:
        *_, ones, log_p = prepared or self.prepare(z, y)
        # A score of −∞ rules a class out, and 0·log 0 is 0.
        terms = y * (log_p if log_p.item(log_p.argmin()) > -np.inf else np.where(y == 0, 0, log_p))
        return -terms.dot(ones)

    def backward_z(self, grad: Array, out: Array, z: Array, y: Array, prepared: Prepared = ()) -> Array:
        top, others, rest, ones, _ = prepared or self.prepare(z, y)
        slope = others * (y.dot(ones) / (_ONE + rest))[..., None] - y
        slope.put(top, 0)
        slope.put(top, -slope.dot(ones))  # a row's slopes sum to 0, and this way 1 − p is never rounded
        return grad[..., None] * slope

    def backward_y(self, grad: Array, out: Array, z: Array, y: Array, prepared: Prepared = ()) -> Array:
        *_, log_p = prepared or self.prepare(z, y)
        return -grad[..., None] * log_p


def require_labels(y: Array, loss: Op) -> None:
    low, high = y.item(y.argmin()), y.item(y.argmax())  # quicker than min and max, and a NaN wins both
    if not 0 <= low <= high <= 1:
        name, found = loss.inputs[1].name or "y", high if low >= 0 else low
        raise ValueError(f"the labels '{name}' of a cross-entropy must be from 0 to 1, but one is {found}")


def require_probabilities(p: Array, loss: Op) -> None:
    outside = p[(p < 0) | (p > 1)]
    if outside.size:
        name = loss.inputs[0].name or "p"
        raise ValueError(f"the probabilities '{name}' of {loss} must be from 0 to 1, but one is {outside[0]}")
