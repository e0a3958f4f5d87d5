"""The functions of single numbers that kernels are written in.

The C library's exp, log and tanh take one number at a time. These have no branches or calls, so LLVM
vectorises the loops that use them. They keep NaN, infinities and subnormal numbers, and are right to 3 ulp.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

_inline: Callable[[Any], Any] = njit(forceinline=True, error_model="numpy")
_FLOAT, _INTEGER = types.float64, types.int64


def _instruction(result: Any, arguments: list[Any], emit: Callable[..., Any]) -> Any:
    """A function for kernels that is one LLVM instruction, `emit(builder, *arguments)`."""

    def typed(*_: Any) -> Any:
        return result(*arguments), lambda context, builder, signature, values: emit(builder, *values)

    by_count: dict[int, Any] = {
        1: lambda context, a: typed(),
        2: lambda context, a, b: typed(),
        3: lambda context, a, b, c: typed(),
    }
    return intrinsic(by_count[len(arguments)])


def _fused_multiply_add(builder: Any, *values: Any) -> Any:
    kind = ir.FunctionType(ir.DoubleType(), [ir.DoubleType()] * 3)
    return builder.call(builder.module.declare_intrinsic("llvm.fmuladd", [ir.DoubleType()], kind), values)


floats = _instruction(
    types.CPointer(_FLOAT), [_INTEGER], lambda b, x: b.inttoptr(x, ir.DoubleType().as_pointer())
)
integers = _instruction(
    types.CPointer(_INTEGER), [_INTEGER], lambda b, x: b.inttoptr(x, ir.IntType(64).as_pointer())
)
from_bits = _instruction(_FLOAT, [_INTEGER], lambda b, x: b.bitcast(x, ir.DoubleType()))
to_bits = _instruction(_INTEGER, [_FLOAT], lambda b, x: b.bitcast(x, ir.IntType(64)))
where = _instruction(_FLOAT, [types.boolean, _FLOAT, _FLOAT], lambda b, *values: b.select(*values))
multiply_add = _instruction(_FLOAT, [_FLOAT] * 3, _fused_multiply_add)
# Only a reduction may be reordered, which lets it use vectors. Other arithmetic stays as it was written.
add = _instruction(_FLOAT, [_FLOAT] * 2, lambda b, x, y: b.fadd(x, y, flags=["reassoc"]))

_ROUNDER = 1.5 * 2.0**52  # adding it rounds to a whole number, which then stands in the lowest bits
_LN2_HIGH = 0.693147180369123816490  # it has 21 trailing zero bits
_LN2_LOW = 1.90821492927058770002e-10
_EXP_SERIES = tuple(1 / math.factorial(n) for n in range(13, 1, -1))
_LOG_SERIES = tuple(2 / n for n in range(21, 1, -2))


@_inline
def maximum(a: float, b: float) -> Any:
    return where((a > b) | (a != a), a, b)


@_inline
def minimum(a: float, b: float) -> Any:
    return where((a < b) | (a != a), a, b)


@_inline
def sign(x: float) -> Any:
    return where(x > 0, 1.0, where(x < 0, -1.0, x))


@_inline
def index_below(x: float, count: int) -> Any:
    """An index that is safe to use even if it is invalid. A check elsewhere then discards the run."""
    return int(where((x >= 0) & (x < count), x, 0.0))


@_inline
def _polynomial(coefficients: tuple[float, ...], x: float) -> Any:
    total = coefficients[0]
    for at in range(1, len(coefficients)):
        total = multiply_add(total, x, coefficients[at])
    return total


@_inline
def _split_exponent(x: float) -> Any:
    """k and eʳ − 1, where x = k·ln 2 + r."""
    k = multiply_add(x, 1 / math.log(2), _ROUNDER) - _ROUNDER
    r = multiply_add(k, -_LN2_LOW, multiply_add(k, -_LN2_HIGH, x))
    return k, multiply_add(r * r, _polynomial(_EXP_SERIES, r), r)


@_inline
def _two_to_the(k: float) -> Any:
    return from_bits(to_bits(k + (_ROUNDER + 1023)) << 52)


@_inline
def exp(x: float) -> Any:
    is_zero = x < -746.0  # an underflow takes some processors a hundred cycles, and masks are full of −∞
    k, minus_one = _split_exponent(where(is_zero, 0.0, where(x > 710.0, 710.0, x)))
    half = multiply_add(k, 0.5, _ROUNDER) - _ROUNDER  # 2ᵏ in two factors, so that neither is out of range
    return where(is_zero, 0.0, (1.0 + minus_one) * _two_to_the(half) * _two_to_the(k - half))


@_inline
def tanh(x: float) -> Any:
    k, minus_one = _split_exponent(2.0 * where(abs(x) > 20.0, 20.0, abs(x)))
    scale = _two_to_the(k)
    grown = multiply_add(scale, minus_one, scale - 1.0)  # exp(2|x|) − 1
    return math.copysign(grown / (grown + 2.0), x)


@_inline
def log(x: float) -> Any:
    """With x = 2ᵏ·m and m near 1, log m = 2·artanh s, where s = (m − 1)/(m + 1)."""
    is_tiny = x < 1e-300
    bits = to_bits(where(is_tiny, x * 2.0**100, x))
    exponent = (bits - to_bits(math.sqrt(0.5))) >> 52
    m = from_bits(bits - (exponent << 52))
    k = from_bits(to_bits(_ROUNDER) + exponent) - _ROUNDER - where(is_tiny, 100.0, 0.0)
    s = (m - 1.0) / (m + 1.0)
    small = multiply_add(s * s * s, _polynomial(_LOG_SERIES, s * s), k * _LN2_LOW)
    result = multiply_add(k, _LN2_HIGH, 2.0 * s + small)
    return where((x > 0) & (x < np.inf), result, where(x == 0, -np.inf, where(x < 0, np.nan, x)))


@_inline
def log1p(x: float) -> Any:
    rounded = 1.0 + x
    lost = (x - (rounded - 1.0)) / rounded
    return log(rounded) + where((rounded > 0) & (rounded < np.inf), lost, 0.0)
