"""Causes that can be undone from outside the rule. One is named if undoing it makes every sample right."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import permutations
from typing import Any

import numpy as np

from ..arrays import Array
from ..shapes import unbroadcast
from .samples import Sample, close, holds

Correction = tuple[str, Callable[[Sample], Any]]  # the cause, and the gradient with it undone

ACTIVATIONS: dict[str, Callable[[Array], Any]] = {
    "tanh": lambda out: 1 - out**2,
    "the sigmoid": lambda out: out * (1 - out),
}


def wrong_axis_or_argument(samples: list[Sample]) -> str:
    first = samples[0]
    return _first_that_works([*_of_reductions(), *_of_result(first.name), *_of_arguments(first)], samples)


def missing_term(samples: list[Sample]) -> str:
    return _first_that_works(_of_terms(samples[0]), samples)


def _first_that_works(corrections: Iterable[Correction], samples: list[Sample]) -> str:
    def works(corrected: Callable[[Sample], Any]) -> bool:
        return holds(lambda sample: sample.is_right(corrected(sample)), samples)

    return next((cause for cause, corrected in corrections if works(corrected)), "")


def _of_reductions() -> Iterator[Correction]:
    yield "a sum or a mean lacks keepdims=True", partial(_reducing, keepdims=True)
    for axis in (0, 1, -1, -2):
        yield f"a sum or a mean is over the wrong axis: axis={axis} is right", partial(_reducing, axis=axis)
    yield "the rule takes a mean for a sum", partial(_reducing, method="sum")
    yield "the rule takes a sum for a mean: a missing 1/n", partial(_reducing, method="mean")
    yield (
        "`grad` lacks the axis that was reduced: a missing keepdims",
        _changing("grad", lambda g: g[..., None]),
    )


def _of_result(name: str) -> Iterator[Correction]:
    yield "this is the transpose", lambda s: s.actual.T
    yield "this is the transpose", lambda s: s.actual.mT
    broadcast = f"{name} was broadcast, so sum over the broadcast axes: tg.unbroadcast(..., {name}.shape)"
    yield broadcast, lambda s: unbroadcast(s.actual, s.x.shape)
    yield (
        "the numbers are right, but a reshape or a keepdims is missing",
        lambda s: s.actual.reshape(s.x.shape),
    )
    yield f"the result must be broadcast over all of {name}", lambda s: np.broadcast_to(s.actual, s.x.shape)
    yield "the padding is not cut off the result", _cropped
    yield "the result is reversed, as when a kernel is not flipped", lambda s: s.actual[..., ::-1]
    yield "the result is reversed, as when a kernel is not flipped", lambda s: s.actual[..., ::-1, ::-1]


def _of_arguments(first: Sample) -> Iterator[Correction]:
    names = [name for name, array in first.arguments.items() if array.dtype.kind == "f"]
    for name in names:
        yield f"a missing or extra transpose of `{name}`", _changing(name, np.matrix_transpose)
        role = "the upstream gradient" if name == "grad" else "the kernel"
        for axes in (-1, (-2, -1)):
            flipped = _changing(name, partial(np.flip, axis=axes))
            yield f"{role} `{name}` is not flipped, or is flipped once too often", flipped
    for used, needed in permutations(names[1:], 2):
        yield f"the rule uses `{used}` where it needs `{needed}`", partial(_replacing, used, needed)
    for name in names[1:]:
        yield f"the rule assumes that `{name}` is symmetric", _changing(name, lambda a: (a + a.mT) / 2)
        yield f"`{name}` must be squared", _changing(name, np.square)
        yield (
            f"the rule uses `{name}` where it needs 1/{name}, or the reverse",
            _changing(name, np.reciprocal),
        )


def _of_terms(first: Sample) -> Iterator[Correction]:
    for name in list(first.arguments)[1:]:
        for power, cause in (
            (1, f"a factor `{name}` is missing"),
            (-1, f"an extra factor `{name}`, or a missing 1/{name}"),
        ):
            yield cause, partial(_times_result, name, power)
            yield cause, partial(_times_upstream, partial(_power, power), name)
    for activation, derivative in ACTIVATIONS.items():
        cause = f"a step of the chain rule is missing: the derivative of {activation}"
        yield cause, partial(_times_upstream, derivative, "out")
    yield "a term is missing: the direct path, which adds `grad` itself", lambda s: s.actual + s.case.upstream
    yield "half of the product rule is missing", _other_half


def _changing(name: str, change: Callable[[Array], Array]) -> Callable[[Sample], Array]:
    return lambda sample: sample.run(**{name: change(sample.arguments[name])})


def _replacing(used: str, needed: str, sample: Sample) -> Array:
    return sample.run(**{used: sample.arguments[needed]})


def _power(power: int, array: Array) -> Any:
    return array.astype(float) ** power


def _times_result(name: str, power: int, sample: Sample) -> Any:
    return sample.actual * _power(power, sample.arguments[name])


def _times_upstream(factor: Callable[[Array], Any], name: str, sample: Sample) -> Array:
    return sample.run(grad=sample.case.upstream * factor(sample.arguments[name]))


def _other_half(sample: Sample) -> Any:
    """For out = x·f(x), the two halves are g·f(x), which is g·out/x, and g·x·f′(x)."""
    first_half = sample.case.upstream * sample.arguments["out"] / sample.x
    if close(sample.actual, first_half):
        return sample.expected.reshape(sample.x.shape)
    return sample.actual + first_half


def _cropped(sample: Sample) -> Array:
    margins = [(got - size) // 2 for got, size in zip(sample.actual.shape, sample.x.shape, strict=True)]
    return sample.actual[tuple(slice(each, -each or None) for each in margins)]


def _reducing(sample: Sample, **changed: Any) -> Array:
    """The rule's result on arrays whose `sum` and `mean` take these settings in place of their own."""

    def reduce(method: str) -> Callable[..., Any]:
        def call(array: Array, axis: Any = None, keepdims: bool = False, **_: Any) -> Any:
            settings = {"method": method, "axis": axis, "keepdims": keepdims} | changed
            return getattr(np.asarray(array), settings.pop("method"))(**settings)

        return call

    subclass: Any = type("Changed", (np.ndarray,), {"sum": reduce("sum"), "mean": reduce("mean")})
    return sample.run(**{name: np.asarray(array).view(subclass) for name, array in sample.arguments.items()})
