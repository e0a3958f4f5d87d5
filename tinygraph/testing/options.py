"""Other values for an op's options. A stride of 1, an alpha of 1 and a rate of 0.5 all hide mistakes.

Each value is of the same kind as the default, since a rule may rightly assume that a rate is below 1.
"""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

from hypothesis import strategies as st

from ..ops import Op
from .declarations import default_options, words_for

RESERVED = {"seed", "examples", "at", "reference", "require"}  # the keywords of check_op
AXES = [0, 1, -1, -2, 2]
PERMUTATIONS = [(1, 0), (1, 2, 0), (0, 2, 1), (2, 0, 1), (0, 2, 3, 1)]
SLICES = [slice(None, -1), slice(None, None, 2), slice(None, None, -1), slice(1, 3)]


def alternatives(op: type[Op], fixed: Mapping[str, Any]) -> dict[str, list[Any]]:
    """For each option that isn't `fixed`, the values to try besides its default."""
    found = {}
    for name, default in default_options(op).items():
        if name not in fixed and name not in RESERVED:
            values = words_for(op, name) if isinstance(default, str) else []
            values += _like(default, name)
            found[name] = [value for at, value in enumerate(values) if value not in (default, *values[:at])]
    return {name: values for name, values in found.items() if values}


@st.composite
def varied(draw: st.DrawFn, choices: Mapping[str, list[Any]]) -> dict[str, Any]:
    """Some of the options, each at one of its `choices`. It shrinks towards the defaults."""
    drawn = {name: (draw(st.booleans()), draw(st.sampled_from(values))) for name, values in choices.items()}
    return {name: value for name, (is_varied, value) in drawn.items() if is_varied}


def _like(default: Any, name: str) -> list[Any]:
    if isinstance(default, bool):
        return [not default]
    if name in ("axis", "dim") and not isinstance(default, tuple):
        return AXES
    if default is None:
        return PERMUTATIONS if name in ("axes", "dims", "perm", "order") else [1, 2, 3]
    if isinstance(default, Integral):
        return _integers_like(int(default))
    if isinstance(default, Real):
        sign = -1 if float(default) < 0 else 1
        return [sign * float(f"{value:.3g}") for value in _floats_like(abs(float(default)))]
    if isinstance(default, slice):
        return SLICES
    if isinstance(default, tuple):
        return _tuples_like(default)
    return ["mean", "sum"] if default in ("mean", "sum") else []


def _integers_like(default: int) -> list[int]:
    if default < 0:
        return [0, 1, default - 1]
    return [1, 2, 3] if default < 3 else [1, 2, default // 2, default + 1]


def _floats_like(default: float) -> list[float]:
    if default == 1:
        return [0.6, 2.5]
    if default > 1:
        return [1 + 0.4 * (default - 1), 1.5 * default]
    if 0 < default < 0.01:  # an epsilon
        return [10 * default, 100 * default]
    return [0.15, 0.3] if default < 0.25 else [0.2, 0.7]


def _tuples_like(default: tuple[Any, ...]) -> list[Any]:
    if not all(isinstance(each, Real) for each in default):
        return []
    if len(default) > 1 and sorted(default) == list(range(len(default))):
        return PERMUTATIONS
    if -1 in default:  # a shape
        return [(2, *default), (*default, 3)]
    return [
        (*default[:at], value, *default[at + 1 :])
        for at, each in enumerate(default)
        for value in _like(each, "")
    ]
