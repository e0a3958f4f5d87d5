"""Runs Hypothesis, as a fuzzer does: it turns our random bytes into examples, and shrinks one that fails.

Left to draw by itself, Hypothesis mixes in the constants of every local module, so an unrelated import
could change a verdict. `fuzz_one_input` draws from the bytes alone.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from random import Random
from threading import RLock
from typing import Any, TypeVar

from hypothesis import HealthCheck, Phase, Verbosity, given, settings
from hypothesis.database import InMemoryExampleDatabase
from hypothesis.strategies import SearchStrategy

from .case import Failure

T = TypeVar("T")
Check = Callable[[T], None]

BYTES = 4096  # for one example
SHRINK_STEPS = 250

_one_at_a_time = RLock()  # Hypothesis seeds `random` and `np.random` for each example, and then restores them


class _OutOfSteps(BaseException):
    """Ends the shrinking. Hypothesis would take an Exception for one more failure."""


def draws(strategy: SearchStrategy[T], random: Random, count: int) -> Iterator[tuple[T, bytes]]:
    """`count` values, each with its bytes, or fewer if the strategy rejects nearly every attempt."""
    values: list[T] = []
    fuzz = _as_test(strategy, values.append).hypothesis.fuzz_one_input
    for _ in range(20 * count):
        source = random.randbytes(BYTES)
        with _one_at_a_time:
            is_drawn = fuzz(source) is not None
        if is_drawn:
            yield values[-1], source
        if len(values) == count:
            return


def check_draws(strategy: SearchStrategy[T], check: Check[T], random: Random, count: int) -> None:
    """`check` so many values. If one raises a Failure, raise the simplest like it that is found."""
    for value, source in draws(strategy, random, count):
        try:
            check(value)
        except Failure as failure:
            raise _shrunk(failure, strategy, source, check) from None


def _shrunk(simplest: Failure, strategy: SearchStrategy[T], source: bytes, check: Check[T]) -> Failure:
    steps = 0

    def fails_alike(value: T) -> None:
        nonlocal simplest, steps
        steps += 1
        if steps > SHRINK_STEPS:
            raise _OutOfSteps
        try:
            check(value)
        except Failure as failure:
            if failure.is_like(simplest):
                simplest = failure
                raise AssertionError from None

    test = _as_test(strategy, fails_alike)
    with _one_at_a_time, suppress(_OutOfSteps):
        with suppress(Exception):
            test.hypothesis.fuzz_one_input(source)  # saves the failure in the test's database
        with suppress(Exception):
            test()  # finds it there, and shrinks it
    return simplest


def _as_test(strategy: SearchStrategy[T], check: Check[T]) -> Any:
    """A Hypothesis test that prints nothing and saves no file, whatever profile the caller has loaded."""

    @settings(
        settings.get_profile("default"),
        database=InMemoryExampleDatabase(),
        deadline=None,
        phases=[Phase.reuse, Phase.shrink],
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    def test(value: T) -> None:
        check(value)

    with ThreadPoolExecutor(1) as outside:  # `given` refuses to be called inside the caller's own @given
        return outside.submit(lambda: given(strategy)(test)).result()
