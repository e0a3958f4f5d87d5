"""Mistakes in the chain rule. Is the rule the gradient of the forward pass with one path mishandled?

A path's share of the slope is what the slope loses when one operand of one step is held constant.
"""

from collections.abc import Mapping
from functools import partial
from itertools import combinations, islice, product
from typing import Any

from .case import Case
from .factors import factor_cause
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
