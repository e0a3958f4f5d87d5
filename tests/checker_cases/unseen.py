"""Mistakes written after the searches for causes were final. Each comes with what is wrong, in words."""

import numpy as np
from numpy import cos, exp, log, log1p, sign, sin, sqrt, tanh, where
from numpy.linalg import det, inv, norm, solve
from scipy.special import erf, expit, logsumexp, softmax

import tinygraph as tg

from . import binary, unary
from .mistakes import edited


class Focal(tg.Op):
    domain = {"p": (0.05, 0.95)}
    gamma = 2.0

    def forward(self, p):
        return -((1 - p) ** self.gamma) * log(p)

    def backward_p(self, grad, out, p):
        return -grad * (1 - p) ** self.gamma / p


class WeightNorm(tg.Op):
    signature = "(m,d),(m)->(m,d)"

    def forward(self, v, gain):
        return gain[:, None] * v / norm(v, axis=1, keepdims=True)

    def backward_v(self, grad, out, v, gain):
        length = norm(v, axis=1, keepdims=True)
        return gain[:, None] * (grad / length - v * (grad * v).sum(1, keepdims=True) / length**2)


class GRUBlend(tg.Op):
    signature = "(n),(n),(n)->(n)"

    def forward(self, a, h, c):
        z = expit(a)
        return z * h + (1 - z) * c

    def backward_a(self, grad, out, a, h, c):
        return grad * h * expit(a) * (1 - expit(a))


class Reparameterize(tg.Op):
    signature = "(n),(n),(n)->(n)"
    domain = {"log_var": (-5.0, 5.0)}

    def forward(self, mean, log_var, noise):
        return mean + exp(0.5 * log_var) * noise

    def backward_log_var(self, grad, out, mean, log_var, noise):
        return grad * 0.5 * exp(log_var) * noise


class Rotary(tg.Op):
    signature = "(n,2),(n)->(n,2)"

    def forward(self, x, angle):
        a, b = x[:, 0], x[:, 1]
        return np.stack([a * cos(angle) - b * sin(angle), a * sin(angle) + b * cos(angle)], axis=1)

    def backward_x(self, grad, out, x, angle):
        return self.forward(grad, angle)


class WeightedLoss(tg.Op):
    signature = "(n,k),(n),(k)->()"
    domain = {"y": tg.Indices("k"), "w": (0.1, 5.0)}

    def forward(self, z, y, w):
        losses = logsumexp(z, axis=1) - z[np.arange(len(y)), y]
        return (w[y] * losses).sum() / w[y].sum()

    def backward_z(self, grad, out, z, y, w):
        return grad * w[y][:, None] * (softmax(z, axis=1) - np.eye(z.shape[1])[y]) / len(y)


class MaskedMean(tg.Op):
    signature = "(n,t),(n,t)->(n)"
    domain = {"mask": tg.Indices(2)}

    def forward(self, x, mask):
        return (x * mask).sum(1) / (mask.sum(1) + 1)

    def backward_x(self, grad, out, x, mask):
        return grad[:, None] * mask / x.shape[1]


class Recurrence(tg.Op):
    signature = "(t)->(t)"
    decay = 0.9

    def forward(self, x):
        states, h = [], 0.0
        for t in range(len(x)):
            h = self.decay * h + x[t]
            states.append(h)
        return np.array(states)

    def backward_x(self, grad, out, x):
        d, carry = np.zeros(len(x)), 0.0
        for t in reversed(range(len(x))):
            d[t] = carry = grad[t] + carry
        return d


class SoftCap(tg.Op):
    cap = 3.0

    def forward(self, x):
        return self.cap * tanh(x / self.cap)

    def backward_x(self, grad, out, x):
        return grad * (1 - out**2)


class Pinball(tg.Op):
    tau = 0.5

    def forward(self, x):
        return np.maximum(self.tau * x, (self.tau - 1) * x)

    def backward_x(self, grad, out, x):
        return grad * where(x > 0, self.tau, -self.tau)


class Messages(tg.Op):
    signature = "(v,d),(e),(e)->(v,d)"
    domain = {"source": tg.Indices("v"), "target": tg.Indices("v")}

    def forward(self, h, source, target):
        out = np.zeros(h.shape)
        np.add.at(out, target, h[source])
        return out

    def backward_h(self, grad, out, h, source, target):
        d = np.zeros(h.shape)
        np.add.at(d, target, grad[source])
        return d


class TiedScores(tg.Op):
    signature = "(n,d)->(n,n)"

    def forward(self, x):
        return np.einsum("id,jd->ij", x, x)

    def backward_x(self, grad, out, x):
        return np.einsum("ij,jd->id", grad, x)


def softplus(x):
    return np.logaddexp(0, x)


def dice(p, y):
    return 2 * (p * y).sum() / (p.sum() + y.sum())


def squash(x):
    return x * norm(x) / (1 + x @ x)


def distances(a, b):
    return ((a[:, None] - b[None]) ** 2).sum(-1)


def entropy(z):
    p = exp(z - z.max()) / exp(z - z.max()).sum()
    return -(p * log(p)).sum()


VECTOR, SQUARE, SMALL, POSITIVE = "(n)->(n)", "(n,n)->(n,n)", (-5.0, 5.0), (0.1, 9.0)

MISTAKES = [
    ("the weight (1 − p)^γ is treated as a constant", Focal),
    ("the norm is squared, not cubed", WeightNorm),
    ("the path through 1 − z is left out", GRUBlend),
    ("the variance in place of the deviation", Reparameterize),
    ("it rotates forward again", Rotary),
    ("it divides by n, not by the sum of the weights", WeightedLoss),
    ("it divides by the length, not by the count", MaskedMean),
    ("the carry lacks the decay", Recurrence),
    ("out is not divided by the cap", SoftCap),
    ("−tau in place of tau − 1", Pinball),
    ("source and target are swapped", Messages),
    ("x is used twice, and one use is left out", TiedScores),
    (
        "the inner derivative, of softplus, is missing",
        unary(
            "Mish",
            lambda x: x * tanh(softplus(x)),
            lambda g, o, x: g * (tanh(softplus(x)) + x * (1 - tanh(softplus(x)) ** 2)),
        ),
    ),
    (
        "the denominator is not squared",
        unary("Softsign", lambda x: x / (1 + abs(x)), lambda g, o, x: g / (1 + abs(x))),
    ),
    (
        "sin² has lost its cosine",
        unary("Snake", lambda x: x + sin(x) ** 2, lambda g, o, x: g * (1 + 2 * sin(x))),
    ),
    ("σ(x) in place of σ(−x)", unary("LogSigmoid", lambda x: -softplus(-x), lambda g, o, x: g * expit(x))),
    (
        "the density lacks its 1/√(2π)",
        unary(
            "GELU",
            lambda x: x * (1 + erf(x / sqrt(2))) / 2,
            lambda g, o, x: g * ((1 + erf(x / sqrt(2))) / 2 + x * exp(-x * x / 2)),
        ),
    ),
    (
        "the middle branch is used everywhere",
        unary("HardSwish", lambda x: x * np.clip(x + 3, 0, 6) / 6, lambda g, o, x: g * (2 * x + 3) / 6),
    ),
    ("the 1 of 1 + x is missing", unary("Log1p", lambda x: log1p(x), lambda g, o, x: g / x, x=POSITIVE)),
    (
        "the exponent is not lowered",
        unary("Rsqrt", lambda x: x**-0.5, lambda g, o, x: -0.5 * g * x**-0.5, x=POSITIVE),
    ),
    (
        "a sign under the root",
        unary("Arcsinh", lambda x: np.arcsinh(x), lambda g, o, x: g / sqrt(1 - x * x), x=(-0.9, 0.9)),
    ),
    (
        "a sign in the quotient rule",
        unary("Sinc", lambda x: sin(x) / x, lambda g, o, x: g * (x * cos(x) + sin(x)) / x**2, x=POSITIVE),
    ),
    (
        "the sign of x is missing",
        unary("SymLog", lambda x: sign(x) * log1p(abs(x)), lambda g, o, x: g / (1 + x)),
    ),
    (
        "both norms are treated as constants",
        unary("Squash", squash, lambda g, o, x: g * norm(x) / (1 + x @ x), VECTOR),
    ),
    (
        "the maximum is treated as a constant",
        unary("ByLargest", lambda x: x / abs(x).max(), lambda g, o, x: g / abs(x).max(), VECTOR),
    ),
    (
        "the gradient for p is returned, with no step through the softmax",
        unary("Entropy", entropy, lambda g, o, x: -g * (log(softmax(x)) + 1), "(n)->()", x=SMALL),
    ),
    (
        "exp(out) is missing from the shared term",
        unary("LogSoftmax", lambda x: x - logsumexp(x), lambda g, o, x: g - o * g.sum(), VECTOR, x=SMALL),
    ),
    (
        "the inverse is not transposed",
        unary("Det", lambda x: det(x), lambda g, o, x: g * o * inv(x), "(n,n)->()", x=SMALL),
    ),
    (
        "A·A is treated as if it commuted",
        unary("Squared", lambda x: x @ x, lambda g, o, x: 2 * g @ x.T, SQUARE),
    ),
    ("the wrong triangle", unary("Lower", lambda x: np.tril(x), lambda g, o, x: np.triu(g), SQUARE)),
    (
        "the two ends have each other's sign",
        unary(
            "Diff", lambda x: x[1:] - x[:-1], lambda g, o, x: np.append(g, 0) - np.append(0, g), "(n)->(n-1)"
        ),
    ),
    (
        "tiled and repeated are confused",
        unary("Repeat", lambda x: np.repeat(x, 3), lambda g, o, x: g.reshape(3, -1).sum(0), "(n)->(3*n)"),
    ),
    (
        "the sum over later outputs is not reversed",
        unary("Cumprod", lambda x: np.cumprod(x), lambda g, o, x: np.cumsum(g * o) / x, VECTOR, x=(0.5, 2.0)),
    ),
    (
        "the denominator is treated as a constant",
        binary(
            "Dice",
            dice,
            lambda g, o, a, b: 2 * g * b / (a.sum() + b.sum()),
            None,
            "(n),(n)->()",
            a=(0.1, 1),
            b=(0.1, 1),
        ),
    ),
    (
        "the matrix is not transposed",
        binary("Solve", lambda a, b: solve(b, a), lambda g, o, a, b: solve(b, g), None, "(n),(n,n)->(n)"),
    ),
    (
        "the square's factor of 2 is missing",
        binary(
            "Distances",
            distances,
            lambda g, o, a, b: g.sum(1)[:, None] * a - g @ b,
            None,
            "(n,d),(m,d)->(n,m)",
        ),
    ),
    (
        "the logarithm of the base is missing",
        binary("Power", lambda a, b: b**a, lambda g, o, a, b: g * o, None, a=SMALL, b=POSITIVE),
    ),
    ("the cell's tanh has no derivative", edited("LSTMGates", "backward_z", " * (1 - t**2)", "")),
    (
        "the candidate gets a sigmoid's derivative",
        edited("LSTMGates", "backward_z", "(1 - g**2)", "g * (1 - g)"),
    ),
    ("the scores' gradient is not transposed", edited("CausalAttention", "backward_k", ").T @ q", ") @ q")),
]
