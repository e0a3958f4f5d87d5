"""The quick part of the proof that benchmarks/checker.py runs in full."""

from itertools import islice

import pytest
from checker_cases import built_in_ops
from checker_cases.awkward import AWKWARD
from checker_cases.mutants import changes_the_result, mutants
from checker_cases.wrong import WRONG

from tinygraph.testing import GradientError, check_op, op_check, search


@pytest.fixture
def no_shrinking(monkeypatch):
    monkeypatch.setattr(search, "SHRINK_STEPS", 0)
    monkeypatch.setattr(op_check, "likely_cause", lambda *_: "not looked for")


@pytest.mark.slow
@pytest.mark.parametrize("op", AWKWARD[::3])
def test_an_awkward_right_rule_passes(op):
    check_op(op, examples=20)


@pytest.mark.parametrize("op", WRONG)
def test_a_planted_mistake_is_caught(op, no_shrinking):
    with pytest.raises(GradientError, match=rf"^{op.__name__}.backward_\w+ (?!could be checked)"):
        check_op(op)


@pytest.mark.slow
@pytest.mark.parametrize("op", [op for op in built_in_ops() if any(mutants(op))])
def test_mutants_of_the_built_in_rules_are_caught(op, no_shrinking):
    every = [mutant for _, mutant in mutants(op)]
    changed = list(islice(filter(changes_the_result, every[::7] + every), 2))
    assert changed
    for mutant in changed:
        with pytest.raises(GradientError, match=r"backward_\w+ (?!could be checked)"):
            check_op(mutant)
