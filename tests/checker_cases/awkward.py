"""Right rules that tempt a checker into a false alarm."""

import numpy as np
from numpy import cos, exp, log, log1p, sign, sin, sqrt, tanh, where
from numpy.linalg import inv, norm, slogdet, solve
from scipy.special import digamma, erf, expit, gammaln, logsumexp, softmax, xlogy

from . import binary, unary


def share(chosen):
    return chosen / chosen.sum()


def unit(x):
    return x / norm(x) if x.any() else 0 * x


def layer_norm(x):
    return (x - x.mean(-1, keepdims=True)) / sqrt(x.var(-1, keepdims=True) + 1e-5)


def layer_norm_rule(g, out, x):
    centred = g - g.mean(-1, keepdims=True) - out * (g * out).mean(-1, keepdims=True)
    return centred / sqrt(x.var(-1, keepdims=True) + 1e-5)


def median_rule(g, out, x):
    middle = np.argsort(x)[[(x.size - 1) // 2, x.size // 2]]
    return g * np.bincount(middle, minlength=x.size) / 2


def gelu_slope(x):
    return (1 + erf(x / sqrt(2))) / 2 + x * exp(-x * x / 2) / sqrt(2 * np.pi)


def gelu(x):
    return x * (1 + erf(x / sqrt(2))) / 2


def single(x):
    return x.astype(np.float32)


KINKED = [
    unary("Abs", abs, lambda g, out, x: g * sign(x)),
    unary("AbsRightAtZero", abs, lambda g, out, x: g * where(x >= 0, 1, -1)),
    unary("ReLUHalfAtZero", lambda x: np.maximum(x, 0), lambda g, out, x: g * np.heaviside(x, 0.5)),
    unary("ReLUFromZero", lambda x: np.maximum(x, 0), lambda g, out, x: g * (x > 0), x=(0, 5)),
    unary("LeakyReLU", lambda x: where(x > 0, x, 0.01 * x), lambda g, out, x: g * where(x > 0, 1, 0.01)),
    unary("ELU", lambda x: where(x > 0, x, exp(x) - 1), lambda g, out, x: g * where(x > 0, 1, out + 1)),
    unary("Clip", lambda x: x.clip(-1, 2.5), lambda g, out, x: g * (x >= -1) * (x <= 2.5)),
    unary("NarrowClip", lambda x: x.clip(-1e-6, 1e-6), lambda g, out, x: g * (abs(x) < 1e-6)),
    unary("Huber", lambda x: where(abs(x) < 1, x * x / 2, abs(x) - 0.5), lambda g, out, x: g * x.clip(-1, 1)),
    unary("Hinge", lambda x: np.maximum(1 - x, 0).sum(), lambda g, out, x: -g * (x < 1), "(n)->()"),
    unary("MaxShared", np.max, lambda g, out, x: g * share(x == out), "(n,m)->()"),
    unary("MinFirst", np.min, lambda g, out, x: g * (np.arange(x.size) == x.argmin()), "(n)->()"),
    unary("Range", np.ptp, lambda g, out, x: g * (share(x == x.max()) - share(x == x.min())), "(n)->()"),
    unary("Sort", np.sort, lambda g, out, x: g[x.argsort().argsort()], "(n)->(n)"),
    unary("Median", np.median, median_rule, "(n)->()"),
    unary("Norm", norm, lambda g, out, x: g * unit(x), "(n)->()"),
    unary("Deviation", np.std, lambda g, out, x: g * unit(x - x.mean()) / sqrt(x.size), "(n)->()"),
    binary("Maximum", np.maximum, lambda g, out, a, b: g * (a >= b), lambda g, out, a, b: g * (a < b)),
    binary(
        "Distance",
        lambda a, b: abs(a - b),
        lambda g, o, a, b: g * sign(a - b),
        lambda g, o, a, b: g * sign(b - a),
    ),
]

STEEP = [
    unary("Sin", sin, lambda g, out, x: g * cos(x)),
    unary("Sin50", lambda x: sin(50 * x), lambda g, out, x: 50 * g * cos(50 * x)),
    unary("SinOfSquare", lambda x: sin(x * x), lambda g, out, x: 2 * g * x * cos(x * x)),
    unary("SinOfInverse", lambda x: sin(1 / x), lambda g, out, x: -g * cos(1 / x) / x**2),
    unary("Tan", np.tan, lambda g, out, x: g * (1 + out**2)),
    unary("SharpSigmoid", lambda x: expit(1e4 * x), lambda g, out, x: 1e4 * g * out * (1 - out)),
    unary("Reciprocal", lambda x: 1 / x, lambda g, out, x: -g * out**2),
    unary("SmoothAbs", lambda x: sqrt(x * x + 1e-12), lambda g, out, x: g * x / out),
    unary("Creeping", lambda x: abs(x) ** 1.1, lambda g, out, x: 1.1 * g * sign(x) * abs(x) ** 0.1),
    unary("CubeRoot", np.cbrt, lambda g, out, x: g / (3 * out**2)),
    unary("Normalise", lambda x: x / norm(x), lambda g, out, x: (g - out * (g @ out)) / norm(x), "(n)->(n)"),
    binary(
        "Angle",
        np.arctan2,
        lambda g, o, a, b: g * b / (a * a + b * b),
        lambda g, o, a, b: -g * a / (a * a + b * b),
    ),
]

FLAT = [
    unary("Constant", lambda x: 0 * x + 5, lambda g, out, x: 0 * g),
    unary("Round", np.round, lambda g, out, x: 0 * g),
    unary("RoundFinely", lambda x: x.round(3), lambda g, out, x: 0 * g),
    unary("Sign", sign, lambda g, out, x: 0 * g),
    unary("Sawtooth", lambda x: x % 1, lambda g, out, x: g),
    unary("Cube", lambda x: x**3, lambda g, out, x: 3 * g * x**2),
    unary("Bell", lambda x: exp(-x * x), lambda g, out, x: -2 * g * x * out),
    unary("Minute", lambda x: 1e-30 * x * x, lambda g, out, x: 2e-30 * g * x),
    unary("Softplus", lambda x: np.logaddexp(0, x), lambda g, out, x: g * (1 - exp(-out))),
    unary("GELU", gelu, lambda g, out, x: g * gelu_slope(x)),
    unary("LogSumExp", logsumexp, lambda g, out, x: g * exp(x - out), "(n)->()"),
    unary("LogSoftmax", lambda x: x - logsumexp(x), lambda g, out, x: g - softmax(x) * g.sum(), "(n)->(n)"),
    unary("LayerNorm", layer_norm, layer_norm_rule, "(...,k)->(...,k)"),
]

ROUNDED = [
    unary("Offset", lambda x: x * x + 1e9, lambda g, out, x: 2 * g * x),
    unary("OffsetWave", lambda x: sin(x) + 1e9, lambda g, out, x: g * cos(x)),
    unary("FarOut", lambda x: x, lambda g, out, x: g, x=(1e9, 1e12)),
    unary("Cancelled", lambda x: (x + 1e9) - 1e9, lambda g, out, x: g),
    unary("NaiveSoftplus", lambda x: 1e6 * log(1 + exp(x)), lambda g, out, x: 1e6 * g * expit(x)),
    unary("Versine", lambda x: 1 - cos(x), lambda g, out, x: g * sin(x)),
    unary(
        "NaiveVariance",
        lambda x: (x * x).mean() - x.mean() ** 2,
        lambda g, o, x: 2 * g * (x - x.mean()) / x.size,
        "(n)->()",
    ),
    unary("Float32Forward", lambda x: tanh(single(x)), lambda g, out, x: g * (1 - out**2)),
    unary("Float32Rule", lambda x: x * x, lambda g, out, x: single(2 * g * x)),
    unary("Cumsum", np.cumsum, lambda g, out, x: g[::-1].cumsum()[::-1], "(n)->(n)"),
    binary(
        "Gated",
        lambda a, b: a * gelu(b),
        lambda g, o, a, b: g * gelu(b),
        lambda g, o, a, b: g * a * gelu_slope(b),
    ),
    binary(
        "Drowned",
        lambda a, b: exp(a) + sin(b),
        lambda g, o, a, b: g * exp(a),
        lambda g, o, a, b: g * cos(b),
        a=(-50, 50),
    ),
]

LIMITED = [
    unary("Sqrt", sqrt, lambda g, out, x: g / (2 * out), x=(0, np.inf)),
    unary("LogWithNoDomain", log, lambda g, out, x: g / x),
    unary("Logit", lambda x: log(x) - log1p(-x), lambda g, out, x: g / (x * (1 - x)), x=(0, 1)),
    unary("Arcsin", np.arcsin, lambda g, out, x: g / sqrt((1 - x) * (1 + x)), x=(-1, 1)),
    unary("Entropy", lambda x: -xlogy(x, x), lambda g, out, x: -g * (log(x) + 1), x=(0, 1)),
    unary("LogGamma", gammaln, lambda g, out, x: g * digamma(x)),
    unary("Inverse", inv, lambda g, out, x: -out.T @ g @ out.T, "(n,n)->(n,n)"),
    unary("LogDet", lambda x: slogdet(x)[1], lambda g, out, x: g * inv(x).T, "(n,n)->()"),
    binary(
        "Solve",
        solve,
        lambda g, o, a, b: -np.outer(solve(a.T, g), o),
        lambda g, o, a, b: solve(a.T, g),
        "(n,n),(n)->(n)",
    ),
    binary(
        "Lookup",
        lambda a, b: a[b.astype(int)],
        lambda g, o, a, b: np.bincount(b.astype(int), g, a.size),
        None,
        "(n),(m)->(m)",
        b=(0, 3),
    ),
]

AWKWARD = KINKED + STEEP + FLAT + ROUNDED + LIMITED
