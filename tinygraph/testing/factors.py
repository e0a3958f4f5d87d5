"""For a rule that gives a multiple of the right gradient: which size, option or constant the factor is."""

import math
from collections.abc import Hashable
from contextlib import suppress
from numbers import Real
from typing import NamedTuple

import numpy as np

from ..shapes import ShapeError
from ..signatures import match_signature
from .case import Case
from .inspection import default_options
from .samples import Sample, close, holds


class Factor(NamedTuple):
    """A rule that makes this `mistake` gives `value` times the right gradient."""

    value: float
    mistake: str


def factor_cause(wrong: list[Sample], shown: Case) -> str:
    """A factor that fits every sample, described with its value in the `shown` case."""
    if not holds(lambda s: s.expected.any() and s.is_right(s.actual / _ratio(s)), wrong):
        return ""
    ratios, prefix = np.array([_ratio(each) for each in wrong]), ""
    if close(ratios, -np.ones(len(wrong))):
        return "the sign is flipped"
    if (ratios < 0).all():
        ratios, prefix = -ratios, "the sign is flipped, and it is "
    candidates = [_factors(each.case, each.name) for each in wrong]
    for key, factor in _factors(shown, wrong[0].name).items():
        if np.allclose([each[key].value if key in each else np.nan for each in candidates], ratios, 1e-5, 0):
            return f"{prefix}{_times(factor.value)}, and {factor.mistake}?"
    if close(ratios, np.full(len(wrong), ratios[0])):
        mistake = "an inexact constant" if abs(ratios[0] - 1) < 0.05 else "a missing or extra factor"
        return f"{prefix}{_times(ratios[0])}: {mistake}?"
    return ""


def varying_factor(wrong: list[Sample]) -> str:
    if holds(lambda s: np.count_nonzero(s.expected) > 2 and s.is_right(s.actual / _ratio(s)), wrong):
        return "all elements are off by one factor, which depends on the inputs: a missing or extra factor"
    return ""


def _ratio(sample: Sample) -> float:
    largest = abs(sample.expected).argmax()
    return float((sample.directions @ sample.actual.ravel())[largest] / sample.expected[largest])


def _times(ratio: float) -> str:
    way = "large" if ratio > 1 else "small"
    if abs(ratio - 1) < 0.05:
        return f"{100 * abs(ratio - 1):.2g}% too {way}"
    return f"{max(ratio, 1 / ratio):.4g} times too {way}"


def _factors(case: Case, name: str) -> dict[Hashable, Factor]:
    """Each has a key that means the same in every case."""
    factors: dict[Hashable, Factor] = {}

    def add(key: Hashable, symbol: str, value: float, extra: str = "") -> None:
        if value > 0:
            known = f"{symbol} = {value:.4g}"
            factors[key, symbol, 1] = Factor(value, f"{known}: a missing 1/{symbol}")
            factors[key, symbol, -1] = Factor(
                1 / value, f"{known}: an extra 1/{symbol}, {extra or f'or a missing factor {symbol}'}"
            )

    options = default_options(type(case.op)) if case.op else {}
    for option in options:
        value = getattr(case.op, option)
        if isinstance(value, Real) and not isinstance(value, bool) and option not in ("axis", "dim"):
            value = float(value)
            add(option, option, value)
            add(option, f"{option}²", value**2)
            add(option, f"(1 − {option})", 1 - value)
            if 0 < value < 1:
                for power in (1, -1):
                    mistake = f"{option} = {value:.4g}: {option} in place of 1 − {option}, or the reverse"
                    factors[option, power] = Factor((value / (1 - value)) ** power, mistake)
    sizes = _sizes(case, name)
    for key, (symbol, size) in sizes.items():
        add(key, symbol, size, "or a mean for a sum")
    for key, (symbol, size) in sizes.items():
        add(key, f"√{symbol}", math.sqrt(size))
        if size > 1:
            for power, wrong, right in [(1, f"{symbol} − 1", symbol), (-1, symbol, f"{symbol} − 1")]:
                mistake = f"{symbol} = {size}: a division by {wrong} in place of {right}"
                factors[key, power] = Factor((size / (size - 1)) ** power, mistake)
    return factors


def _sizes(case: Case, name: str) -> dict[Hashable, tuple[str, int]]:
    """The counts that a rule might have to divide by, under the signature's names if it has any."""
    shapes, named = [each.shape for each in case.inputs.values()], {}
    if case.op and case.op.signature != "elementwise":
        with suppress(ShapeError):  # its infer_shape may take more than its signature shows
            named = match_signature(case.op.signature, shapes)[1]
    sizes: dict[Hashable, tuple[str, int]] = {n: (n, size) for n, size in named.items() if n.isidentifier()}
    inputs, outputs = case.inputs[name].size, case.upstream.size
    others: dict[Hashable, int] = dict(enumerate([inputs, inputs // outputs, outputs // inputs, outputs]))
    for position, shape in enumerate(shapes):
        others |= {(position, axis): shape[axis] for axis in range(-len(shape), len(shape))}
    symbol = "N" if "n" in named else "n"
    return sizes | {key: (symbol, size) for key, size in others.items()}
