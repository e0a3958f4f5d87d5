"""More mistakes that the searches for causes were developed on. Each comes with words that describe it."""

import numpy as np
from numpy import exp, log, sqrt, tanh

import tinygraph as tg

from . import binary, unary
from .layers import sigmoid
from .mistakes import edited, swapped


class Gather(tg.Op):
    signature = "(n,k),(n,m)->(n,m)"
    domain = {"ids": tg.Indices("k")}

    def forward(self, x, ids):
        return np.take_along_axis(x, ids, 1)

    def backward_x(self, grad, out, x, ids):
        d = np.zeros_like(x)
        np.put_along_axis(d, ids, grad, 1)
        return d


class Unfold(tg.Op):
    signature = "(t)->(t-2,3)"

    def forward(self, x):
        return np.lib.stride_tricks.sliding_window_view(x, 3)

    def backward_x(self, grad, out, x):
        d = np.zeros_like(x)
        for i, row in enumerate(grad):
            d[i : i + 3] = row
        return d


class Permute(tg.Op):
    axes = (1, 2, 0)

    def infer_shape(self, x):
        return tuple(x[axis] for axis in self.axes)

    def forward(self, x):
        return x.transpose(self.axes)

    def backward_x(self, grad, out, x):
        return grad.transpose(self.axes)


def log_softmax(z):
    return z - z.max() - log(exp(z - z.max()).sum())


def upsample(x):
    return x.repeat(2)


MISTAKES = [
    ("repeated indices", Gather),
    ("overlapping windows", Unfold),
    ("inverse", Permute),
    ("`x` where it needs `out`", unary("Sigmoid", sigmoid, lambda g, out, x: g * x * (1 - x), x=(-9, 9))),
    ("`out` where it needs `x`", unary("Tanh", tanh, lambda g, out, x: g * (1 - tanh(out) ** 2))),
    ("square|exponent", unary("Tanh", tanh, lambda g, out, x: g * (1 - out))),
    ("mask is missing", unary("ReLU", lambda x: np.maximum(x, 0), lambda g, out, x: g * (out >= 0))),
    ("mask", unary("ReLU", lambda x: np.maximum(x, 0), lambda g, out, x: g * (g > 0))),
    ("factor `x`|factor `out`", unary("ReLU", lambda x: np.maximum(x, 0), lambda g, out, x: g * out)),
    ("2 times too large", unary("Sqrt", sqrt, lambda g, out, x: g / out, x=(0.01, 100))),
    (
        "`out` where it needs `x`",
        unary("Softplus", lambda x: np.logaddexp(0, x), lambda g, out, x: g * sigmoid(out)),
    ),
    ("diagonal", unary("LogSoftmax", log_softmax, lambda g, out, x: g * (1 - exp(out)), "(n)->(n)")),
    (
        "constants",
        unary("Normalize", lambda x: x / sqrt(x @ x), lambda g, out, x: g / sqrt(x @ x), "(n)->(n)"),
    ),
    (
        "n − 1",
        unary(
            "Variance", lambda x: x.var(ddof=1), lambda g, o, x: 2 * g * (x - x.mean()) / x.size, "(n)->()"
        ),
    ),
    ("summed|sum over", unary("Upsample", upsample, lambda g, out, x: g[::2], "(n)->(2*n)")),
    ("wrong slice", unary("Pad", lambda x: np.pad(x, 1), lambda g, out, x: g[: len(x)], "(n)->(n+2)")),
    ("order", unary("Flatten", np.ravel, lambda g, out, x: g.reshape(x.shape, order="F"), "(n,m)->(n*m)")),
    (
        "inverse|transpose",
        unary("Roll", lambda x: np.roll(x, 1), lambda g, out, x: np.roll(g, 1), "(n)->(n)"),
    ),
    ("direct path", unary("Residual", lambda x: x + tanh(x), lambda g, out, x: g * (1 - tanh(x) ** 2))),
    (
        "ties",
        unary("RowMax", lambda x: x.max(1), lambda g, o, x: g[:, None] * (x == o[:, None]), "(n,k)->(n)"),
    ),
    (
        "a missing 1/",
        unary(
            "GlobalPool", lambda x: x.mean((1, 2)), lambda g, o, x: g[:, None, None] + 0 * x, "(c,h,w)->(c)"
        ),
    ),
    (
        "keepdims|axis",
        unary("RowSum", lambda x: x.sum(1), lambda g, out, x: g * np.ones_like(x), "(n,k)->(n)"),
    ),
    ("sign", binary("Div", np.divide, lambda g, o, a, b: g / b, lambda g, o, a, b: g * a / b**2)),
    ("swapped", binary("Mul", np.multiply, lambda g, o, a, b: g * a, lambda g, o, a, b: g * b)),
    (
        "swapped|reversed",
        binary("Maximum", np.maximum, lambda g, o, a, b: g * (a < b), lambda g, o, a, b: g * (a >= b)),
    ),
    ("transpose", edited("Linear", "backward_w", "x.T @ grad", "grad.T @ x")),
    ("mean for a sum|an extra 1/n", edited("Linear", "backward_b", "sum(0)", "mean(0)")),
    ("an extra 1/n", edited("Linear", "backward_w", "x.T @ grad", "x.T @ grad / len(x)")),
    ("`slope`|negative", edited("LeakyReLU", "backward_x", "self.slope", "0.01")),
    ("temperature", edited("Softmax", "backward_z", " / self.temperature", "")),
    ("upstream gradient is ignored", edited("SoftmaxLoss", "backward_z", "grad * ", "")),
    ("label|one-hot", edited("SoftmaxLoss", "backward_z", "-= 1", "-= 0")),
    ("label|one-hot", edited("HingeLoss", "backward_z", "-active.sum(1)", "-1")),
    (
        "`reduction`|an extra 1/",
        edited("SquaredError", "backward_a", ' if self.reduction == "mean" else 1', ""),
    ),
    ("`delta`", edited("Huber", "backward_a", "-self.delta, self.delta", "-1, 1")),
    ("constant", edited("Cosine", "backward_a", " - out * a / (a @ a)", "")),
    ("mask", edited("Dropout", "backward_x", " * mask", "")),
    ("`eps`", edited("BatchNorm", "backward_x", " + self.eps", "")),
    ("`x` where|x̂|normalised", edited("BatchNorm", "backward_gain", "self.standardize(x)", "x")),
    ("wrong axis", edited("LayerNorm", "backward_x", "mean(-1,", "mean(0,")),
    ("sum for a mean", edited("RMSNorm", "backward_x", ".mean(1,", ".sum(1,")),
    (
        "flipped|reversed",
        edited("Conv2d", "backward_x", "grad[:, :, i, j], k)", "grad[:, :, i, j], k[..., ::-1, ::-1])"),
    ),
    (
        "`pad`|wrong slice",
        edited("Conv2d", "backward_x", "self.cropped(d, x)", "d[..., : x.shape[2], : x.shape[3]]"),
    ),
    ("a missing 1/size", edited("AveragePool", "backward_x", " / self.size", "")),
    ("wrong index|wrong places", edited("MaxPool", "backward_x", "window.start + ", "")),
    ("activation|tanh|chain", edited("RNNStep", "backward_u", "(grad * (1 - out**2))", "grad")),
    (
        "wrong places|order|slice",
        edited("LSTMGates", "backward_z", "np.hstack(", "(lambda p: np.hstack([p[1], p[0], *p[2:]]))("),
    ),
    ("transpose", edited("CausalAttention", "backward_v", ".T @ grad", " @ grad")),
    ("swapped", swapped("KLDivergence", "p", "q")),
    ("`out` where|factor", unary("Log", log, lambda g, out, x: g * x, x=(0.01, 100))),
]
