"""Planted mistakes, most of which are right on the first input that one would try."""

import numpy as np
from numpy import cos, exp, log, sign, sin, sqrt, tanh, where
from numpy.linalg import inv, norm
from scipy.special import expit, softmax

import tinygraph as tg

from . import binary, unary
from .awkward import layer_norm, layer_norm_rule


def square(name, rule):
    return unary(name, lambda x: x * x, rule)


def relu(name, slope):
    return unary(name, lambda x: np.maximum(x, 0), lambda g, out, x: g * slope(x))


def row_sums(name, factor):
    return unary(
        name, lambda x: x.sum(1), lambda g, out, x: g[:, None] * factor(*x.shape) + 0 * x, "(n,m)->(n)"
    )


EVERYWHERE = [
    unary("FlippedSigmoid", expit, lambda g, out, x: g * out * (out - 1)),
    unary("ZeroSoftmax", softmax, lambda g, out, x: 0 * x, "(n)->(n)"),
    unary("DiagonalSoftmax", softmax, lambda g, out, x: g * out * (1 - out), "(n)->(n)"),
    unary("MeanWithoutN", np.mean, lambda g, out, x: g * np.ones(x.shape), "(n)->()"),
    unary(
        "VarianceOverNMinus1", np.var, lambda g, o, x: 2 * g * (x - x.mean()) / max(1, x.size - 1), "(n)->()"
    ),
    unary("Untransposed", np.transpose, lambda g, out, x: g, "(n,n)->(n,n)"),
    unary("InverseUntransposed", inv, lambda g, out, x: -out @ g @ out, "(n,n)->(n,n)"),
    unary("CumsumForwards", np.cumsum, lambda g, out, x: g.cumsum(), "(n)->(n)"),
    unary("SortTwice", np.sort, lambda g, out, x: g[x.argsort()], "(n)->(n)"),
    unary("StraightThrough", np.round, lambda g, out, x: g),
    square("SlightlyOff", lambda g, out, x: 2.0002 * g * x),
    square("Float16", lambda g, out, x: 2 * g * x.astype(np.float16)),
    unary("SlightlyOffAndHuge", lambda x: x * x + 1e9, lambda g, out, x: 2.0002 * g * x),
    unary("SlightlyOffAndMinute", lambda x: 1e-30 * x * x, lambda g, out, x: 2.0002e-30 * g * x),
    unary("SlightlyOffAndSteep", lambda x: sin(50 * x), lambda g, out, x: 50.005 * g * cos(50 * x)),
    unary("SlightlyOffLayerNorm", layer_norm, lambda g, o, x: 1.0001 * layer_norm_rule(g, o, x), "(n)->(n)"),
]

UPSTREAM = [
    square("IgnoresUpstream", lambda g, out, x: 2 * x),
    square("AbsoluteUpstream", lambda g, out, x: 2 * abs(g) * x),
    square("MeanUpstream", lambda g, out, x: 2 * g.mean() * x),
    square("ClippedUpstream", lambda g, out, x: 2 * g.clip(-1e4, 1e4) * x),
    square("ClippedResult", lambda g, out, x: np.clip(2 * g * x, -1e5, 1e5)),
    square("DropsTinyUpstream", lambda g, out, x: 2 * where(abs(g) < 1e-8, 0, g) * x),
    square("OneForZeroUpstream", lambda g, out, x: 2 * where(g == 0, 1, g) * x),
]

REGION = [
    square("WrongIfNegative", lambda g, out, x: 2 * g * abs(x)),
    square("WrongIfLarge", lambda g, out, x: 2 * g * x.clip(-900, 900)),
    square("WrongIfTiny", lambda g, out, x: 2 * g * x * (abs(x) > 1e-8)),
    square("WrongAtZero", lambda g, out, x: g * where(x == 0, 1e-3, 2 * x)),
    square("WrongInABand", lambda g, out, x: 2 * g * x * ~((x > 41.5) & (x < 41.6))),
    square("WrongNearAPoint", lambda g, out, x: 2 * g * x * (abs(x + 3.7) > 0.001)),
    unary("WrongAtTheEnd", lambda x: x * x, lambda g, out, x: 2 * g * x * (x < 7), x=(1, 7)),
    unary("WrongIfSaturated", expit, lambda g, out, x: g * np.maximum(out * (1 - out), 1e-10)),
    unary("TanhCutOff", tanh, lambda g, out, x: g * (1 - out**2) * (abs(x) < 10)),
    unary("LogWithEpsilon", log, lambda g, out, x: g / (x + 1e-12), x=tg.Log.domain["x"]),
    unary("NormWithEpsilon", norm, lambda g, out, x: g * x / (out + 1e-12), "(n)->()"),
    unary("ClipOneSided", lambda x: x.clip(0, 6), lambda g, out, x: g * (x > 0)),
    unary("SigmoidOfClipped", expit, lambda g, out, x: g * expit(x.clip(-30, 30)) * expit(-x.clip(-30, 30))),
    unary("IgnoresDeadZone", lambda x: where(abs(x) < 1e-6, 0, x), lambda g, out, x: g),
    unary("WrongWhereOutIsOne", exp, lambda g, out, x: g * out * (out != 1), x=(-1, 1)),
    relu("LateReLU", lambda x: x > 1e-7),
    binary(
        "DivWithEpsilon", np.divide, lambda g, o, a, b: g / b, lambda g, o, a, b: -g * a / (b * b + 1e-12)
    ),
]

SHAPE = [
    row_sums("WrongForOneRow", lambda n, m: 1 + (n == 1)),
    row_sums("WrongIfSquare", lambda n, m: 1 + (n == m > 1)),
    row_sums("WrongIfWide", lambda n, m: 1 + (m > n > 1)),
    row_sums("WrongPastABlock", lambda n, m: np.arange(n)[:, None] < 64),
    unary("WrongAxis", lambda x: x.sum(1), lambda g, out, x: g + 0 * x, "(n,m)->(n)"),
    unary("Squeezed", lambda x: 2 * x, lambda g, out, x: np.squeeze(2 * g)),
    binary("MeanOverBroadcast", np.add, lambda g, o, a, b: g, lambda g, o, a, b: g * b.size / g.size),
]

NOT_FINITE = [
    unary("OverflowingSigmoid", expit, lambda g, out, x: g * exp(-x) / (1 + exp(-x)) ** 2),
    unary("CubeOverX", lambda x: x**3, lambda g, out, x: 3 * g * out / x),
    unary("ProductOverX", np.prod, lambda g, out, x: g * out / x, "(n)->()"),
    unary("NormOverZero", norm, lambda g, out, x: g * x / out, "(n)->()"),
    unary("RootOfSquare", abs, lambda g, out, x: g * x / sqrt(x * x)),
]

KINK = [
    relu("TwoAtTheKink", lambda x: np.heaviside(x, 2)),
    relu("NegativeAtTheKink", lambda x: np.heaviside(x, -0.1)),
    unary(
        "ZeroAtALeakyKink", lambda x: np.maximum(x, x / 10), lambda g, out, x: g * ((x > 0) + (x < 0) / 10)
    ),
    unary("OffCentreKink", lambda x: abs(x - 0.37), lambda g, out, x: g * (sign(x - 0.37) + 3 * (x == 0.37))),
    unary("MaxToAllTies", np.max, lambda g, out, x: g * (x == out), "(n)->()"),
    binary("MaximumToNeither", np.maximum, lambda g, o, a, b: g * (a > b), lambda g, o, a, b: g * (a < b)),
]

WRONG = EVERYWHERE + UPSTREAM + REGION + SHAPE + NOT_FINITE + KINK
