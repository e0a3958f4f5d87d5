"""Cross-entropy losses, as written on probabilities. Sum or Mean reduces them to one number."""

import numpy as np

from ..arrays import Array
from .base import Op, formula
from .from_scores import SigmoidBCE, SoftmaxCrossEntropy, require_labels, require_probabilities
from .functions import Sigmoid, Softmax


class BCE(Op):
    """out = −y·log p − (1 − y)·log(1 − p), for each element.

    Its slope in p is (1 − y)/(1 − p) − y/p, so ∂L/∂p = g ⊙ (p − y)/(p(1 − p)).
    It is linear in y, so ∂L/∂y = g ⊙ (log(1 − p) − log p).
    """

    signature = "(...),(...)->(...)"
    domain = {"p": (1e-6, 1 - 1e-6), "y": (0.0, 1.0)}

    @formula("-y * np.log(p) - (1 - y) * np.log(1 - p)", symbol="BCE")
    def forward(self, p: Array, y: Array) -> Array:
        require_probabilities(p, self)
        require_labels(y, self)
        with np.errstate(divide="ignore"):
            return -y * _where_weighted(y, np.log(p)) - (1 - y) * _where_weighted(1 - y, np.log1p(-p))

    @formula("grad * (p - y) / (p * (1 - p))")
    def backward_p(self, grad: Array, out: Array, p: Array, y: Array) -> Array:
        with np.errstate(all="ignore"):  # a certain and wrong p has an infinite slope
            return grad * (_where_weighted(1 - y, (1 - y) / (1 - p)) - _where_weighted(y, y / p))

    @formula("grad * (np.log(1 - p) - np.log(p))")
    def backward_y(self, grad: Array, out: Array, p: Array, y: Array) -> Array:
        return grad * (np.log1p(-p) - np.log(p))

    def computed_as(self) -> Op:
        p, y = self.inputs
        # Exact types only: a subclass may compute anything.
        return SigmoidBCE(p.inputs[0], y, name=self.name) if (type(self), type(p)) == (BCE, Sigmoid) else self


class CrossEntropy(Op):
    """out = −Σₖ yₖ·log pₖ, one loss for each row. The labels y are one-hot or soft.

    Each pₖ and yₖ is in one term, so ∂L/∂p = −g ⊙ y/p and ∂L/∂y = −g ⊙ log p, with a row's g for all its k.
    """

    signature = "(...,k),(...,k)->(...)"
    domain = {"p": (1e-6, 1.0), "y": (0.0, 1.0)}

    @formula("-(y * np.log(p)).sum(-1)", symbol="CE")
    def forward(self, p: Array, y: Array) -> Array:
        require_probabilities(p, self)
        require_labels(y, self)
        with np.errstate(divide="ignore"):
            return -(y * _where_weighted(y, np.log(p))).sum(-1)

    @formula("-grad[..., None] * y / p")
    def backward_p(self, grad: Array, out: Array, p: Array, y: Array) -> Array:
        with np.errstate(all="ignore"):
            return -grad[..., None] * _where_weighted(y, y / p)

    def backward_y(self, grad: Array, out: Array, p: Array, y: Array) -> Array:
        return -grad[..., None] * np.log(p)

    def computed_as(self) -> Op:
        p, y = self.inputs
        if type(self) is CrossEntropy and type(p) is Softmax and p.axis in (-1, len(p.shape) - 1):
            return SoftmaxCrossEntropy(p.inputs[0], y, name=self.name)
        return self


def _where_weighted(weight: Array, term: Array) -> Array:
    """`term`, or 0 where its weight is 0: so 0·log 0 is 0."""
    return np.where(weight == 0, 0, term)
