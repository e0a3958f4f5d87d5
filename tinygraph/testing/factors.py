"""For a rule that has the wrong multiple of a term: which size, option or constant the factor is."""

import math
from collections.abc import Hashable, Mapping
from contextlib import suppress

from ..shapes import ShapeError
from ..shapes.signatures import match_signature
from .case import Case
from .inspection import numeric_options
from .samples import Sample, holds


def factor_cause(samples: list[Sample], shares: Mapping[Sample, float], shown: Case) -> str:
    """The factor on these `shares` of the slopes that fits every sample, as it is in the `shown` case."""

    def fits(sample: Sample, factor: float) -> bool:
        return sample.gives(sample.slope + (factor - 1) * shares[sample])

    first = samples[0]
    if not shares[first]:
        return ""
    if holds(fits, samples, -1):
        return "the sign is flipped"
    ratio = 1 + (first.along(first.actual) - first.slope) / shares[first]
    sign, prefix = (-1, "the sign is flipped, and it is ") if ratio < 0 else (1, "")
    for key, (value, mistake) in _factors(shown, first.name).items():
        if holds(lambda s, key: fits(s, sign * _factors(s.case, s.name)[key][0]), samples, key):
            return f"{prefix}{_times(value)}, and {mistake}?"
    if abs(ratio) > 1e-6 and holds(fits, samples, ratio):
        return f"{prefix}{_times(abs(ratio))}: a missing or wrong constant"
    return ""


def _times(ratio: float) -> str:
    way = "large" if ratio > 1 else "small"
    if abs(ratio - 1) < 0.05:
        return f"{100 * abs(ratio - 1):.2g}% too {way}"
    return f"{max(ratio, 1 / ratio):.4g} times too {way}"


def _factors(case: Case, name: str) -> dict[Hashable, tuple[float, str]]:
    """Each factor with the mistake that makes it, under a key that means the same in every case."""
    terms: dict[Hashable, tuple[str, float]] = {}
    for option, value in numeric_options(case.op).items():
        forms = {option: value, f"{option}²": value**2, f"(1 − {option})": 1 - value}
        terms |= {symbol: (symbol, each) for symbol, each in forms.items()}
    sizes = _sizes(case, name)
    terms |= sizes | {(key, "√"): (f"√{symbol}", math.sqrt(size)) for key, (symbol, size) in sizes.items()}
    factors: dict[Hashable, tuple[float, str]] = {}
    for key, (symbol, value) in terms.items():
        if value > 0:
            known = f"{symbol} = {value:.4g}"
            factors[key, 1] = value, f"{known}: a missing 1/{symbol}"
            factors[key, -1] = 1 / value, f"{known}: an extra 1/{symbol}, or a missing factor {symbol}"
    for key, (n, size) in sizes.items():
        if size > 1:
            factors[key, "n − 1"] = size / (size - 1), f"{n} = {size}: a division by {n} − 1 in place of {n}"
            factors[key, "n"] = (size - 1) / size, f"{n} = {size}: a division by {n} in place of {n} − 1"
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
