"""The functions of single numbers that kernels are written in. Each serves float32 and float64.

The C library's exp, log and tanh take one number at a time. These have no branches or calls, so LLVM
vectorises the loops that use them. They keep NaN, infinities and subnormal numbers, and are right to 3 ulp.
erf is right to 5, and erfc to about 16 + x².
"""

import math
from collections.abc import Callable
from decimal import Context, Decimal
from functools import wraps
from typing import Any, NamedTuple

import numpy as np
from llvmlite import binding, ir
from numba import njit, typeof, types
from numba.core.cgutils import unpack_tuple, voidptr_t
from numba.extending import intrinsic
from numpy.polynomial import chebyshev
from scipy.special import erfcx

_intrinsic: Callable[[Any], Any] = intrinsic
# A call that is left in, even of `min`, might raise. That takes Numba's runtime, so it can't be cached.
inline: Callable[[Any], Any] = njit(forceinline=True, error_model="numpy")
# A float64 would widen the float32 that it meets, and these do no harm to a float64.
ZERO, HALF, ONE, TWO, INF, NAN = np.array([0, 0.5, 1, 2, np.inf, np.nan], np.float32)


class _Format(NamedTuple):
    """The constants that depend on the type of float."""

    digits: int  # the bits after the point
    bias: Any  # of the exponent
    rounder: Any  # adding it rounds to a whole number, which then stands in the lowest bits
    log2_e: Any
    ln2_high: Any  # its last bits are 0, so its product with an exponent is exact
    ln2_low: Any
    sqrt_half: Any
    exp_limit: Any  # beyond this, exp is 0 or ∞
    exp_series: Any
    log_series: Any
    erf_series: Any
    erfc_series: Any  # of (x + 3)·exp(x²)·erfc x, in (x − 3)/(x + 3)


def _format_for(real: Any, exp_degree: int, log_degree: int, erfc_degree: int) -> _Format:
    info, ln2 = np.finfo(real), Decimal(2).ln(Context(40))
    high = round(ln2 * 2 ** (info.nmant - 11)) / 2 ** (info.nmant - 11)
    low, limit = float(ln2 - Decimal(high)), 1 - math.log(info.smallest_subnormal)
    numbers = info.maxexp - 1, 1.5 * 2**info.nmant, 1 / math.log(2), high, low, math.sqrt(0.5), limit
    u = chebyshev.chebpts1(200)
    scaled_erfc = chebyshev.chebfit(u, 6 / (1 - u) * erfcx(3 * (1 + u) / (1 - u)), erfc_degree)
    series: list[Any] = [
        [1 / math.factorial(n) for n in range(exp_degree, 1, -1)],
        [2 / n for n in range(log_degree, 1, -2)],
        [(-1) ** n / math.factorial(n) / (n + 0.5) / math.sqrt(math.pi) for n in range(exp_degree, -1, -1)],
        chebyshev.cheb2poly(scaled_erfc)[::-1],
    ]
    return _Format._make([info.nmant, *map(real, numbers), *(tuple(map(real, each)) for each in series)])


_FORMATS = {
    types.float32: _format_for(np.float32, 7, 9, 10),
    types.float64: _format_for(np.float64, 13, 21, 21),
}


def instruction(signature_for: Callable[..., Any]) -> Callable[[Any], Any]:
    """Decorates `emit(builder, *arguments)`, which writes LLVM's code, so that a kernel can call it.

    `signature_for` gets the arguments' types. The bits of the result are read as the type that it gives.
    """

    def decorate(emit: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            result = emit(builder, *values)
            return result and builder.bitcast(result, context.get_value_type(signature.return_type))

        return intrinsic(wraps(emit)(lambda context, *kinds: (signature_for(*kinds), lower)))

    return decorate


@_intrinsic
def format_of(context: Any, x: Any) -> Any:
    kind = typeof(_FORMATS[x])
    return kind(x), lambda context, builder, *_: context.get_constant_generic(builder, kind, _FORMATS[x])


@instruction(lambda address, kind: types.CPointer(kind.instance_type)(types.int64, kind))
def pointer(builder: Any, address: Any, kind: Any) -> Any:
    return builder.inttoptr(address, voidptr_t)


@instruction(lambda x: types.Integer.from_bitwidth(x.bitwidth)(x))
def to_bits(builder: Any, x: Any) -> Any:
    return x


@instruction(lambda bits, like: like(types.Integer.from_bitwidth(like.bitwidth), like))
def from_bits(builder: Any, bits: Any, like: Any) -> Any:
    return bits


@instruction(lambda mask, a, b: max(a, b)(types.boolean, max(a, b), max(a, b)))  # the wider float
def where(builder: Any, mask: Any, a: Any, b: Any) -> Any:
    return builder.select(mask, a, b)


@instruction(lambda coefficients, x: x(coefficients, x))
def polynomial(builder: Any, coefficients: Any, x: Any) -> Any:
    """Horner's rule, written out, since a loop that LLVM doesn't unroll would stop the vectors."""
    total, *others = unpack_tuple(builder, coefficients)
    for each in others:
        total = builder.fadd(builder.fmul(total, x, flags=["contract"]), each, flags=["contract"])
    return total


@instruction(lambda a, b: max(a, b)(max(a, b), max(a, b)))
def add(builder: Any, total: Any, x: Any) -> Any:
    """Only a reduction may be reordered, which lets it use vectors. Other arithmetic stays as written."""
    return builder.fadd(total, x, flags=["reassoc"])


def _extreme(name: str) -> Any:
    """LLVM's own maximum or minimum, which it can reduce with vectors. It keeps NaN."""

    def emit(builder: Any, total: Any, x: Any) -> Any:
        function = builder.module.declare_intrinsic(name, [x.type], ir.FunctionType(x.type, [x.type] * 2))
        return builder.call(function, [total, x], fastmath=["nsz"])

    return instruction(lambda total, x: total(total, total))(emit)


@inline
def integers(address: int) -> Any:
    return pointer(address, np.int64)


@inline
def multiply_add(a: Any, b: Any, c: Any) -> Any:
    return polynomial((a, c), b)


@inline
def maximum(a: float, b: float) -> Any:
    return where((a > b) | (a != a), a, b)


@inline
def minimum(a: float, b: float) -> Any:
    return where((a < b) | (a != a), a, b)


# For a reduction. An older LLVM has no code for its own on x86.
_is_recent = binding.llvm_version_info >= (17,)
larger, smaller = (_extreme("llvm.maximum"), _extreme("llvm.minimum")) if _is_recent else (maximum, minimum)


@inline
def sign(x: float) -> Any:
    return where(x > 0, ONE, where(x < 0, -ONE, x))


@inline
def index_below(x: float, count: int) -> Any:
    """An index that is safe to use even if it is invalid. A check elsewhere then discards the run."""
    return int(where((x >= 0) & (x < count), x, ZERO))


@inline
def _split_exponent(x: float) -> Any:
    """k and eʳ − 1, where x = k·ln 2 + r."""
    f = format_of(x)
    k = multiply_add(x, f.log2_e, f.rounder) - f.rounder
    r = multiply_add(k, -f.ln2_low, multiply_add(k, -f.ln2_high, x))
    return k, multiply_add(r * r, polynomial(f.exp_series, r), r)


@inline
def _two_to_the(k: float) -> Any:
    f = format_of(k)
    return from_bits(to_bits(k + (f.rounder + f.bias)) << f.digits, k)


@inline
def exp(x: float) -> Any:
    f = format_of(x)
    is_zero = x < -f.exp_limit  # an underflow takes some processors 100 cycles, and masks are full of −∞
    k, minus_one = _split_exponent(where(is_zero, ZERO, where(x > f.exp_limit, f.exp_limit, x)))
    half = (k * HALF + f.rounder) - f.rounder  # 2ᵏ in two factors, so that neither is out of range
    return where(is_zero, ZERO, (ONE + minus_one) * _two_to_the(half) * _two_to_the(k - half))


@inline
def tanh(x: Any) -> Any:
    k, minus_one = _split_exponent(TWO * where(abs(x) > 20, np.float32(20), abs(x)))
    scale = _two_to_the(k)
    grown = multiply_add(scale, minus_one, scale - ONE)  # exp(2|x|) − 1
    return math.copysign(grown / (grown + TWO), x)


@inline
def log(x: Any) -> Any:
    """With x = 2ᵏ·m and m near 1, log m = 2·artanh s, where s = (m − 1)/(m + 1)."""
    f = format_of(x)
    is_tiny = x < 2.0**-100
    bits = to_bits(where(is_tiny, x * np.float32(2.0**64), x))
    exponent = to_bits(from_bits(bits - to_bits(f.sqrt_half), x)) >> f.digits  # in x's width, for vectors
    m = from_bits(bits - (exponent << f.digits), x)
    k = from_bits(to_bits(f.rounder) + exponent, x) - f.rounder - where(is_tiny, np.float32(64), ZERO)
    s = (m - ONE) / (m + ONE)
    small = multiply_add(s * s * s, polynomial(f.log_series, s * s), k * f.ln2_low)
    result = multiply_add(k, f.ln2_high, TWO * s + small)
    return where((x > 0) & (x < INF), result, where(x == 0, -INF, where(x < 0, NAN, x)))


@inline
def log1p(x: Any) -> Any:
    rounded = ONE + x
    lost = (x - (rounded - ONE)) / rounded
    return log(rounded) + where((rounded > 0) & (rounded < INF), lost, ZERO)


@inline
def logaddexp(a: Any, b: Any) -> Any:
    return maximum(a, b) + log1p(exp(where(a == b, ZERO, -abs(a - b))))  # ∞ − ∞ would be NaN


@inline
def erfc(x: Any) -> Any:
    three = ONE + TWO
    share = ONE / (abs(x) + three)
    tail = exp(-x * x) * share * polynomial(format_of(x).erfc_series, ONE - TWO * three * share)
    return where(x < 0, TWO - tail, tail)


@inline
def erf(x: Any) -> Any:
    near_zero = x * polynomial(format_of(x).erf_series, x * x)
    return where(abs(x) < 0.625, near_zero, math.copysign(ONE - erfc(abs(x)), x))
