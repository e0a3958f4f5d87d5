"""check_op: every rule of an op, from its class alone."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from random import Random
from statistics import mode
from typing import Any, NamedTuple, TypeGuard

import numpy as np

from ..common.arrays import FLOAT, as_numbers
from ..ops import Op
from ..shapes import Indices
from .case import Failure, Inconclusive, describe, name_of
from .causes import likely_cause
from .compare import compare, compare_forward, is_conclusive
from .declarations import default_options, has_rule, input_type, numbers_in, problems
from .example import Example, build
from .messages import GradientError, check_op_call, gradient_error, point_of
from .search import check_draws
from .shapes import Space
from .slopes import Outcome
from .strategies import edge_cases, examples_in

EXAMPLES = 100


class Report(NamedTuple):
    """How many examples were tried, and how many of them confirmed the rule for each input."""

    examples: int
    judged: dict[str, int]


@np.errstate(all="ignore")
def check_op(
    op: type[Op],
    /,
    *,
    seed: int = 0,
    examples: int | None = None,
    at: Mapping[str, Any] | None = None,
    reference: type[Op] | Callable[..., Any] | None = None,
    require: Iterable[str] = (),
    **options: Any,
) -> Report:
    """Check every backward rule of an op class, and raise GradientError on the smallest failing case.

    `options` are fixed, and the op's others are varied. There are 100 `examples` by default.
    `at` checks one point instead: each input by name, and the upstream gradient as "grad".
    The forward pass must agree with a `reference` op or function, and each input in `require` needs a rule.
    """
    __tracebackhide__ = True
    if not _is_op_class(op):
        raise TypeError(f"check_op takes an op's class, such as check_op(tg.Sum, axis=0), not {op!r}")
    if examples is not None and examples < 1:
        raise ValueError(f"examples must be at least 1, got {examples}")
    if reference is not None and not callable(reference):
        raise TypeError(f"reference must be an op's class or a function, got {reference!r}")
    required_options = default_options(reference) if _is_op_class(reference) else {}
    for problem in problems(op, [require] if isinstance(require, str) else list(require), required_options):
        raise GradientError(problem)
    check = _OpCheck(op, options, reference)
    try:
        if at is None:
            check.explore(seed, examples or EXAMPLES)
        else:
            check.run(_example_at(op, options, at), is_given=True)
    except Inconclusive as error:
        advice = "Give it a `signature`, or check one point with `at`."
        raise GradientError(f"{op.__name__} could not be checked: {error}\n  {advice}") from None
    except Failure as failure:
        settings = {"seed": seed, "examples": examples or EXAMPLES} if at is None else {"at": "at"}
        # A drawn point alone doesn't tell in which directions a structured domain lets it move.
        again = "" if failure.case.tangents and at is None else call_at_point(failure, reference)
        again = again or check_op_call(op, options, reference, **settings)
        cause = likely_cause(failure, options) or check.option_cause(failure, seed)
        raise gradient_error(failure, failure.method, again, cause) from None
    return check.report()


class _OpCheck:
    """Runs examples, and counts those that confirm each rule."""

    def __init__(self, op: type[Op], fixed: dict[str, Any], reference: Any) -> None:
        self.op, self.fixed, self.reference = op, fixed, reference
        self.tried = 0
        self.confirmed: Counter[str] = Counter()
        self.skipped: list[str] = []  # the reasons

    def explore(self, seed: int, count: int) -> None:
        """Raise the simplest Failure, among drawn examples and then the edge cases."""
        # Homework is tried on the reference's shapes and domain, since its own could leave out the hard part.
        space = Space(self.reference if _is_op_class(self.reference) else self.op, self.fixed)
        space.numbers = sorted({*space.numbers, *numbers_in(self.op, self.fixed)})
        random = Random(seed)
        # Small examples come first, since they are quick to check and to shrink.
        check_draws(examples_in(space, is_small=True), self.run, random, count // 4)
        check_draws(examples_in(space), self.run, random, count - count // 4)
        for strategy in edge_cases(space):  # they are no fair sample, so they aren't counted here
            check_draws(strategy, _OpCheck(self.op, self.fixed, self.reference).run, random, 1)

    def run(self, example: Example, is_given: bool = False) -> None:
        """Raise a Failure, or count the example. One that the caller gave gets more time."""
        self.tried += 1
        try:
            example = self._against_reference(example) if self.reference else example
            outcomes = compare(example.case(bounded=not is_given), few=200 if is_given else 8)
        except Inconclusive as reason:
            self.skipped.append(str(reason))
            return
        conclusive = [label for label, each in outcomes.items() if is_conclusive(each)]
        if is_given:
            self.confirmed.update(set(map(name_of, conclusive)))
        elif example.upstream.all():  # an example with nothing to show confirms nothing
            self.confirmed.update({name_of(x) for x in conclusive if outcomes[x][Outcome.MATCH]})

    def _against_reference(self, example: Example) -> Example:
        """Compare the forward passes, and return the example with the op under test."""
        forward = self.reference
        if _is_op_class(self.reference):
            shapes, options = [each.shape for each in example.inputs], example.op.options
            solution = build(self.reference, shapes, options)
            try:
                node = build(self.op, shapes, options)
            except Exception as error:
                refusal = f"{self.op.__name__} refuses inputs that the reference takes"
                raise GradientError(f"{refusal}\n  {describe(error)}") from None
            names = {node.input_name(at): solution.input_name(at) for at in range(len(shapes))}
            vars(node)["domain"] = {own: solution.domain.get(name) for own, name in names.items()}
            example = replace(example, op=node, upstream=np.resize(example.upstream, node.shape))
            forward = solution.forward
        compare_forward(example.case([]), forward)
        return example

    def option_cause(self, failure: Failure, seed: int) -> str:
        """An option at whose default the op passes a whole check."""
        assert failure.case.op is not None
        options = failure.case.op.options
        for name, default in default_options(self.op).items():
            if name in options and not np.array_equal(options[name], default):
                with suppress(Failure, GradientError, Inconclusive):
                    check = _OpCheck(self.op, options | {name: default}, self.reference)
                    check.explore(seed, EXAMPLES)
                    check.report()
                    values = f"right for {default!r}, wrong for {options[name]!r}"
                    return f"the option `{name}` is ignored or misused: {values}"
        return ""

    def report(self) -> Report:
        names = [name for name in self.op.input_names if has_rule(self.op, name)]
        for name in names:
            if self.confirmed[name] < max(1, self.tried / 10):
                reason = mode(self.skipped or ["its derivative is lost in rounding, or has no limit"])
                raise GradientError(
                    f"{self.op.__name__}.backward_{name} could be checked at too few points: "
                    f"{self.confirmed[name]} of {self.tried}\n  Mostly, {reason}.\n"
                    "  Set `domain` and `signature` to where the op is finite and smooth."
                )
        return Report(self.tried, {name: self.confirmed[name] for name in names})


def call_at_point(failure: Failure, reference: Any = None) -> str:
    """A call of check_op at the failure's own point, if that can be pasted and fails in the same way."""
    node, point = failure.case.op, point_of(failure.case)
    if node is None or not point:
        return ""
    op = type(node)
    try:
        _OpCheck(op, node.options, reference).run(_example_at(op, node.options, point), is_given=True)
    except Exception as again:
        if isinstance(again, Failure) and again.is_like(failure):
            return check_op_call(op, node.options, reference, at=point)
    return ""


def _is_op_class(thing: object) -> TypeGuard[type[Op]]:
    return isinstance(thing, type) and issubclass(thing, Op)


def _example_at(op: type[Op], options: dict[str, Any], at: Mapping[str, Any]) -> Example:
    if set(at) != {*op.input_names, "grad"}:
        raise ValueError(f"`at` needs {', '.join(op.input_names)} and grad, but has {', '.join(at)}")
    given = [(name, at[name]) for name in op.input_names]
    if op.is_variadic:
        name, arrays = given.pop()
        given += [(name, each) for each in arrays]
    inputs = [as_numbers(value, f"at[{name!r}]") for name, value in given]
    node = build(op, [each.shape for each in inputs], options)
    for position, (name, _) in enumerate(given):
        domain = node.domain_of(position)
        if isinstance(domain, Indices) and not domain.contains(inputs[position]).all():
            raise ValueError(f"in `at`, {domain.describe(name, node)}")
        inputs[position] = inputs[position].astype(input_type(op, name))
    upstream = as_numbers(at["grad"], "at['grad']").astype(FLOAT)
    if upstream.shape != node.shape:
        raise ValueError(f"at['grad'] must have the output's shape, {node.shape}, not {upstream.shape}")
    return Example(node, tuple(inputs), upstream)
