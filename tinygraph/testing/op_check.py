"""check_op: Hypothesis searches an op's shapes and values for a fault, and then for its smallest form."""

import difflib
import tempfile
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from random import Random
from typing import Any, NamedTuple

import hypothesis
import numpy as np
from hypothesis import configuration
from hypothesis import strategies as st
from numpy.typing import ArrayLike

from ..arrays import FLOAT, as_numbers
from ..nodes import Input
from ..ops import Op
from .case import Case, Domain
from .conduct import Fault, Unjudged, describe
from .judge import Verdict, is_judged, judge
from .messages import GradientError, check_op_call, gradient_error, literal, method_name
from .shapes import Shapes, fitting_shapes
from .values import STYLES, Filler, landmarks_of, simpler, upstream_gradient

DEFAULT_END = 1000.0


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
    examples: int = 150,
    at: Mapping[str, ArrayLike] | None = None,
    **options: Any,
) -> Report:
    """Check every backward rule of an op class, and raise GradientError on the smallest failing case.

    `options` go to the op. `at` checks one point instead: each input by name, and the upstream as "grad".
    """
    __tracebackhide__ = True
    if not (isinstance(op, type) and issubclass(op, Op)):
        raise TypeError(f"check_op takes an op's class, such as check_op(tg.Sum, axis=0), not {op!r}")
    if examples < 1:
        raise ValueError(f"examples must be at least 1, not {examples}")
    search = _Search(op, options, seed)
    fault = search.explore(examples) if at is None else search.visit(at)
    if fault:
        assert fault.case.op
        point = literal(fault.case.inputs | {"grad": fault.case.upstream})
        settings = {"at": point or "at"} if point or at else {"seed": str(seed), "examples": str(examples)}
        raise gradient_error(fault, method_name(fault), check_op_call(fault.case.op, **settings))
    for name in search.names:
        if search.judged[name] < search.tried / 10:
            reasons = search.excuses.most_common(1) or [("its slope is lost in rounding, or has no limit", 0)]
            raise GradientError(
                f"{op.__name__}.backward_{name} could be judged at too few points: "
                f"{search.judged[name]} of {search.tried}\n  Mostly, {reasons[0][0]}.\n"
                "  Set `domain` and `signature` to where the op is finite and smooth."
            )
    return Report(search.tried, {name: search.judged[name] for name in search.names})


class _Search:
    def __init__(self, op: type[Op], options: dict[str, Any], seed: int) -> None:
        self.op, self.options, self.seed = op, options, seed
        self.names, self.domain = _inputs_with_rules(op), _domain(op)
        self.tried = 0
        self.judged: Counter[str] = Counter()
        self.excuses: Counter[str] = Counter()

    def build(self, shapes: Shapes) -> Op:
        inputs = map(Input, self.op.input_names, shapes)
        return self.op(*inputs, **self.options)

    def fault_in(self, case: Case, lenient: bool = False) -> Fault | None:
        """Judge a case and keep count. Unless `lenient`, a slope that is lost in rounding confirms nothing."""
        self.tried += 1
        try:
            verdicts = judge(case)
        except Unjudged as reason:
            self.excuses[str(reason)] += 1
        except Fault as fault:
            return fault
        else:
            self.judged.update(
                name
                for name, each in verdicts.items()
                if is_judged(each) and (each[Verdict.RIGHT] or lenient)
            )
        return None

    def visit(self, at: Mapping[str, ArrayLike]) -> Fault | None:
        if set(at) != {*self.op.input_names, "grad"}:
            raise ValueError(f"`at` needs {', '.join(self.op.input_names)} and grad, but has {', '.join(at)}")
        *arrays, upstream = (
            as_numbers(at[n], f"at[{n!r}]").astype(FLOAT) for n in (*self.op.input_names, "grad")
        )
        op = self.build(tuple(each.shape for each in arrays))
        if upstream.shape != op.shape:
            raise ValueError(f"at['grad'] must have the output's shape, {op.shape}, not {upstream.shape}")
        return self.fault_in(Case.of(op, arrays, upstream, self.names, {}), lenient=True)

    def explore(self, examples: int) -> Fault | None:
        landmarks = landmarks_of(self.op, self.options)
        try:
            fitting = fitting_shapes(self.op, self.build, landmarks, self.seed)
        except TypeError:
            raise
        except Exception as error:
            raise GradientError(
                f"{self.op.__name__} could not be judged: no input shapes were found that it takes\n"
                f"  {describe(error)}\n  Give it a `signature`, or check one point with `at`."
            ) from None

        @st.composite
        def cases(draw: st.DrawFn) -> Case:
            op = self.build(draw(st.sampled_from(fitting)))
            styles = st.sampled_from(STYLES)
            # Each example gets fresh numbers, even when Hypothesis repeats a part of an earlier one.
            rng = np.random.default_rng([draw(st.integers(0, 2**32)), self.tried])
            common, positive = draw(styles), rng.random() < 0.3
            arrays = [
                Filler(rng, _shape(source), *self.domain[name], landmarks).fill(
                    common if rng.random() < 0.6 else STYLES[rng.integers(len(STYLES))], positive
                )
                for name, source in zip(op.input_names, op.inputs, strict=True)
            ]
            return Case.of(op, arrays, upstream_gradient(rng, _shape(op)), self.names, self.domain)

        fault = _find(cases(), self.fault_in, examples, self.seed, shrink=False)
        smaller = list(dict.fromkeys(fitting))
        if fault:
            fault = self.shrink(fault, smaller[: smaller.index(_shapes(fault)) + 1]) or fault
            # Shrinking can stall where only some shapes fail, such as square ones. So search again below it.
            while better := self.shrink(fault, smaller[: smaller.index(_shapes(fault))]):
                fault = better
        return fault

    def shrink(self, fault: Fault, smaller: list[Shapes]) -> Fault | None:
        """Search the `smaller` shapes, filled with plainer forms of the fault's numbers."""
        found = fault.case
        start = (
            fault.direction.where[0] - found.spans[fault.name].start if fault.name and fault.direction else 0
        )

        @st.composite
        def cases(draw: st.DrawFn) -> Case:
            op = self.build(draw(st.sampled_from(smaller)))
            arrays = []
            for first, (name, source) in enumerate(zip(op.input_names, op.inputs, strict=True), 2):
                low, high = self.domain[name]
                plain = simpler(found.inputs[name], start, _shape(source), first + 1)
                arrays.append(draw(st.sampled_from([x for x in plain if low <= x.min() and x.max() <= high])))
            upstream = draw(st.sampled_from(simpler(found.upstream, start, _shape(op), 2)))
            return Case.of(op, arrays, upstream, self.names, self.domain)

        return _find(cases(), self.fault_in, 60, self.seed, shrink=True) if smaller else None


def _shapes(fault: Fault) -> Shapes:
    return tuple(each.shape for each in fault.case.inputs.values())


def _shape(node: Any) -> tuple[int, ...]:
    return tuple(map(int, node.shape))


def _find(
    cases: st.SearchStrategy[Case],
    fault_in: Callable[[Case], Fault | None],
    examples: int,
    seed: int,
    shrink: bool,
) -> Fault | None:
    """The fault of the last failing case that Hypothesis tries, which is the smallest if it shrinks."""
    faults: list[Fault] = []

    def fails(case: Case) -> bool:
        if faults and not shrink:
            return True
        fault = fault_in(case)
        faults.extend([fault] if fault else [])
        return fault is not None

    settings = hypothesis.settings(
        max_examples=examples,
        phases=[hypothesis.Phase.generate] + [hypothesis.Phase.shrink] * shrink,
        database=None,
        deadline=None,
        verbosity=hypothesis.Verbosity.quiet,
    )
    # Even with no database, Hypothesis keeps a cache, by default in the working folder.
    home = configuration.storage_directory(intent_to_write=False)
    with tempfile.TemporaryDirectory() as folder:
        configuration.set_hypothesis_home_dir(folder)
        try:
            with suppress(hypothesis.errors.NoSuchExample, hypothesis.errors.Flaky):
                hypothesis.find(cases, fails, settings=settings, random=Random(seed))
        finally:
            configuration.set_hypothesis_home_dir(getattr(home, "path", home))
    return faults[-1] if faults else None


def _inputs_with_rules(op: type[Op]) -> list[str]:
    if not op.input_names:
        raise GradientError(f"{op.__name__} needs a forward method that names its inputs: forward(self, x)")
    rules = {name: f"backward_{name}" for name in op.input_names}
    others = [each for each in dir(op) if each not in rules.values() and callable(getattr(op, each))]
    missing = [rule for rule in rules.values() if not hasattr(op, rule)]
    for rule in missing:
        for stray in difflib.get_close_matches(rule, others, 1, 0.7):
            raise GradientError(
                f"{op.__name__}.{stray} is never called: a rule is named after an input of forward. "
                f"Did you mean {rule}?"
            )
    if len(missing) == len(rules):
        raise GradientError(f"{op.__name__} has no rule to check: write {' and '.join(missing)}")
    return [name for name, rule in rules.items() if rule not in missing]


def _domain(op: type[Op]) -> Domain:
    """Finite ends for every input."""
    domain = dict.fromkeys(op.input_names, (-DEFAULT_END, DEFAULT_END))
    for name, ends in op.domain.items():
        if name not in domain or np.shape(ends) != (2,) or not ends[0] <= ends[1]:
            raise GradientError(
                f"{op.__name__}.domain has {name!r}: {ends!r}, but it must give (low, high) "
                f"for some of the inputs {', '.join(op.input_names)}"
            )
        reach = DEFAULT_END * max([1, *(abs(end) for end in ends if np.isfinite(end))])
        low, high = np.nan_to_num(np.array(ends, FLOAT), neginf=-reach, posinf=reach)
        domain[name] = (low, high)
    return domain
