"""Checks what an op's class declares, before anything is run."""

import difflib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ..common.arrays import FLOAT
from ..ops import Op
from ..shapes.domains import Indices
from .example import has_rule, input_type
from .inspection import names_used
from .messages import GradientError


def check_declarations(op: type[Op], required: list[str]) -> None:
    """Raise GradientError if the class lacks a forward pass or rules, or has a malformed domain."""
    title, names = op.__name__, op.input_names
    if not names:
        raise GradientError(f"{title} needs a forward method that names its inputs: forward(self, x)")
    for name, domain in op.domain.items():
        if name not in names or not _is_domain(domain):
            raise GradientError(
                f"{title}.domain has {name!r}: {domain!r}, but it must give (low, high), tg.Indices "
                f"or a function for some of the inputs {', '.join(names)}"
            )
    floats = [name for name in names if input_type(op, name) == FLOAT]
    missing = [f"backward_{name}" for name in floats if not has_rule(op, name)]
    rules = [f"backward_{name}" for name in names]
    known = {*rules, *names_used(op)}  # a method that the code calls is a helper
    others = [
        each for each in dir(op) if each not in known and each[0] != "_" and callable(getattr(op, each))
    ]
    for rule in missing:
        for stray in difflib.get_close_matches(rule, others, 1, 0.7):
            raise GradientError(
                f"{title}.{stray} is never called: a rule is named after an input of forward. "
                f"Did you mean {rule}?"
            )
    for name in required:
        if name not in floats:
            raise GradientError(
                f"{title}.backward_{name} is required, but {name!r} is not among its differentiable inputs: "
                f"{', '.join(floats)}"
            )
        if not has_rule(op, name):
            raise GradientError(f"{title}.backward_{name} is missing, and it is required")
    if floats and len(missing) == len(floats):
        raise GradientError(f"{title} has no rule to check: write {' and '.join(missing)}")


def check_options(op: type[Op], required: Mapping[str, Any]) -> None:
    """Raise GradientError if the class lacks one of a reference's options."""
    for name, default in required.items():
        if not hasattr(op, name):
            raise GradientError(
                f"{op.__name__} lacks the reference's option `{name}`: give the class `{name} = {default!r}`"
            )


def _is_domain(domain: Any) -> bool:
    if isinstance(domain, Indices) or callable(domain):
        return True
    with suppress(TypeError, ValueError):
        return len(domain) == 2 and bool(domain[0] <= domain[1])
    return False
