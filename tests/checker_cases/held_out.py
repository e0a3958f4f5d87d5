"""A second set of mistakes that the searches for causes were developed on, in the form of fresh.py."""

import numpy as np
from numpy import exp, log, sqrt, where

import tinygraph as tg

from . import binary, unary
from .layers import sigmoid, softmax
from .mistakes import edited, swapped


class SegmentMean(tg.Op):
    signature = "(v,d),(t)->(d)"
    domain = {"ids": tg.Indices("v")}

    def forward(self, table, ids):
        return table[ids].mean(0)

    def backward_table(self, grad, out, table, ids):
        d = np.zeros_like(table)
        d[ids] = grad / len(ids)
        return d


class StridedConv(tg.Op):
    signature = "(t),(k)->((t-k)//stride+1)"
    stride = 1

    def forward(self, x, w):
        return np.correlate(x, w, "valid")[:: self.stride] if len(x) >= len(w) else None

    def backward_w(self, grad, out, x, w):
        return sum(g * x[i : i + len(w)] for i, g in enumerate(grad))


class Power(tg.Op):
    domain = {"x": (0.1, 10.0)}
    p = 2

    def forward(self, x):
        return x**self.p

    def backward_x(self, grad, out, x):
        return grad * self.p * x


class MaskedFill(tg.Op):
    domain = {"mask": tg.Indices(2)}

    def forward(self, x, mask):
        return where(mask == 1, -5.0, x)

    def backward_x(self, grad, out, x, mask):
        return grad * mask


class Stack(tg.Stack):
    def backward_xs(self, grad, out, *xs):
        return list(grad)


class Sum(tg.Op):
    signature = "(n),(n),(n)->(n)"

    def forward(self, a, b, c):
        return a * b + c

    def backward_a(self, grad, out, a, b, c):
        return grad * c


def group_norm(x):
    return (x - x.mean()) / sqrt(x.var() + 1e-3)


def logsumexp(x):
    return x.max() + log(exp(x - x.max()).sum())


MISTAKES = [
    ("repeated indices", SegmentMean),
    ("`stride`", StridedConv),
    ("`p`", Power),
    ("mask is reversed", MaskedFill),
    ("`axis`", Stack),
    ("`c` where it needs `b`", Sum),
    ("constants", unary("GroupNorm", group_norm, lambda g, out, x: g / sqrt(x.var() + 1e-3), "(n,c)->(n,c)")),
    ("constant|diagonal", unary("Centre", lambda x: x - x.mean(0), lambda g, out, x: g, "(n,d)->(n,d)")),
    ("diagonal", unary("Cumsum", np.cumsum, lambda g, out, x: g, "(n)->(n)")),
    ("mask is missing", unary("HardTanh", lambda x: x.clip(-1, 1), lambda g, out, x: g * (abs(out) <= 1))),
    ("sign", unary("Reciprocal", lambda x: 1 / x, lambda g, out, x: g / x**2)),
    ("sign|negative", unary("L1", lambda x: abs(x).sum(), lambda g, out, x: g + 0 * x, "(n)->()")),
    ("`x` where it needs `out`", unary("Exp", exp, lambda g, out, x: g * x, x=(-9, 9))),
    ("factor `out`", unary("Sigmoid", sigmoid, lambda g, out, x: g * (1 - out), x=(-9, 9))),
    (
        "normalis|divid|softmax",
        unary("LogSumExp", logsumexp, lambda g, o, x: g * exp(x - x.max()), "(n)->()"),
    ),
    ("share", unary("Softmax", softmax, lambda g, out, x: out * (g - g.sum()), "(n)->(n)")),
    ("ties", unary("Min", np.min, lambda g, out, x: g * (x == out), "(n,m)->()")),
    ("mask is missing", unary("Max", np.max, lambda g, out, x: g + 0 * x, "(n)->()")),
    ("flipped|reversed", unary("Reverse", lambda x: x[::-1], lambda g, out, x: g, "(n)->(n)")),
    ("sum over", unary("Tile", lambda x: np.stack([x, x, x]), lambda g, out, x: g[0], "(n)->(3,n)")),
    ("wrong slice", unary("Crop", lambda x: x[1:], lambda g, out, x: np.append(g, 0), "(n)->(n-1)")),
    ("2 times too small", unary("Energy", lambda x: x @ x, lambda g, out, x: g * x, "(n)->()")),
    (
        "symmetr|transpose",
        binary("Quadratic", lambda a, b: a @ b @ a, lambda g, o, a, b: 2 * g * b @ a, None, "(n),(n,n)->()"),
    ),
    (
        "transpose",
        binary("Outer", np.outer, lambda g, o, a, b: g @ b, lambda g, o, a, b: g @ a, "(n),(m)->(n,m)"),
    ),
    ("swapped|sign", binary("Sub", np.subtract, lambda g, o, a, b: -g, lambda g, o, a, b: g)),
    ("sum over|broadcast", edited("Linear", "backward_b", ".sum(0)", "")),
    ("sum over", edited("Linear", "backward_b", ".sum(0)", "[0]")),
    ("sign", edited("SquaredError", "backward_b", "-self", "self")),
    ("1/k|1/n", edited("SoftmaxLoss", "backward_z", "/ len(y)", "/ z.size")),
    ("1 − rate", edited("Dropout", "backward_x", "(1 - self.rate)", "self.rate")),
    ("`beta`", edited("Swish", "backward_x", "self.beta * out", "out")),
    (
        "product rule",
        edited("GELU", "backward_x", " + x * (1 - t**2) * sqrt(2 / np.pi) * (1 + 0.134145 * x**2)", ""),
    ),
    ("`gain`", edited("BatchNorm", "backward_x", "grad * gain", "grad")),
    (
        "variance is treated",
        edited("LayerNorm", "backward_x", " - x_hat * (g * x_hat).mean(-1, keepdims=True)", ""),
    ),
    ("share|sign", edited("LayerNorm", "backward_x", " - x_hat", " + x_hat")),
    ("flipped|reversed", edited("Conv1d", "backward_w", "correlate", "convolve")),
    (
        "sum over|overlapping|summed",
        edited("Conv2d", "backward_k", "return sum(", "return (lambda parts: list(parts)[-1])("),
    ),
    ("swapped", swapped("RNNStep", "u", "w")),
    (
        "softmax|chain",
        edited("CausalAttention", "d_scores", "a * (da - (da * a).sum(1, keepdims=True))", "da"),
    ),
    ("forget|factor", edited("LSTMGates", "backward_c", " * f", "")),
]
