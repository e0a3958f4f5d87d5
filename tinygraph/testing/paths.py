"""Mistakes in the chain rule. Is the rule the gradient of the forward pass with one path mishandled?

A path's share of the slope is what the slope loses when one operand of one step is held constant.
Where the rule has a wrong multiple of a share, the factor is looked for among the sizes and the options.
"""

import math
from collections.abc import Hashable, Mapping
from contextlib import suppress
from functools import partial
from itertools import combinations, islice, product
from typing import Any

from ..shapes import ShapeError
from ..shapes.signatures import match_signature
from .case import Case
from .declarations import numeric_options
from .samples import STEP, Sample, holds
from .steps import Edit, Place, Run, Step


def path_cause(samples: list[Sample], shown: Case) -> str:
    """The first sample is one where the rule is wrong."""
    runs = {each: Run(each.case.forward, each.case.inputs, {}) for each in samples}
    steps = [step for step in runs[samples[0]].first_steps() if not isinstance(step.place, str)]
    repeats = runs[samples[0]].repeats()
    operands = [(step, at) for step in reversed(steps) for at in range(len(step.operands))]
    paths: list[tuple[str, dict[Sample, float]]] = []  # each one's name, and its shares
    for step, at in operands[: repeats // len(samples)]:
        share = {s: s.slope - _slope(s, {step.place: partial(_held, runs[s], at)}) for s in samples}
        if not holds(lambda s, share: s.agree(s.slope, s.slope - share[s]), samples, share):
            paths.append((step.quote(at), share))

    def is_left_out(sample: Sample, *shares: Mapping[Sample, float]) -> bool:
        return sample.gives(sample.slope - sum(each[sample] for each in shares))

    def is_skipped(sample: Sample, last: Step, first: Step, at: int) -> bool:
        return sample.gives(_slope(sample, {last.place: partial(_skipped, runs[sample], first.place, at)}))

    for path, share in paths:
        if holds(is_left_out, samples, share):
            return f"a term is missing: {path} is treated as a constant, so its path is left out"
    for path, share in paths:
        if factor := factor_cause(samples, share, shown):
            return f"in the term that comes from {path}: {factor}"
    for last, (first, at) in islice(product(steps, operands), repeats):
        if holds(is_skipped, samples, last, first, at):
            further = "" if first is last else f", and on up to {last.quote()}"
            return f"a step of the chain rule is missing: the derivative for {first.quote(at)}{further}"
    for (path, share), (other, other_share) in combinations(paths, 2):
        if holds(is_left_out, samples, share, other_share):
            return f"two terms are missing: {path} and {other} are treated as constants"
    return ""


def _slope(sample: Sample, edits: Mapping[Place, Edit]) -> float:
    """The central difference of the forward pass, with `edits`."""
    case, sides = sample.case, []
    for h in (STEP, -STEP):
        moved = case.moved_to(case.step(sample.direction, h))
        sides.append(case.weighted_sum(Run(case.forward, moved.inputs, edits).result.ravel()))
    return (sides[0] - sides[1]) / (2 * STEP)


def _unmoved(original: Run, run: Run, place: Place) -> Step:
    """The latest step at this place, as it was before the input moved."""
    return original.steps[place][len(run.steps[place]) - 1]


def _held(original: Run, position: int, step: Step, run: Run) -> Any:
    return step.result_with(position, _unmoved(original, run, step.place).operands[position])


def _skipped(original: Run, source: Place, position: int, step: Step, run: Run) -> Any:
    """The result of a step whose derivative with respect to an operand at `source` is taken to be 1."""
    move = run.steps[source][-1].operands[position] - _unmoved(original, run, source).operands[position]
    return _unmoved(original, run, step.place).result() + move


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
