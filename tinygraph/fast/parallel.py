"""Large data: split the rows into blocks, compute a small result per block, merge the results.

The blocks depend on the data alone and come back in order, so no result depends on the number of threads.
"""

from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from contextvars import ContextVar, copy_context
from queue import SimpleQueue
from typing import Any, TypeVar

from .threads import single_threaded_blas, thread_pool

Part = TypeVar("Part")
Result = TypeVar("Result")
Outcome = SimpleQueue[tuple[Any, BaseException | None]]  # of one block. It is much lighter than a Future

BLOCK_CELLS = 500_000  # 4 MB of floats, which stay in cache between the forward and the backward pass
_in_block = ContextVar("in_block", default=False)


def row_slices(rows: int, cells: int, at_least: int = 0) -> list[slice]:
    """Cut `rows` rows, which hold `cells` numbers in all, into even blocks of BLOCK_CELLS or `at_least`."""
    count = max(1, min(rows, cells // max(BLOCK_CELLS, at_least)))
    return [slice(rows * i // count, rows * (i + 1) // count) for i in range(count)]


def map_blocks(work: Callable[[Part], Result], blocks: Sequence[Part]) -> Generator[Result, None, None]:
    """Yield `work(block)` for each block, in order, on as many threads as BLAS was allowed."""
    if len(blocks) <= 1 or _in_block.get():  # the threads are busy with the outer blocks
        yield from map(work, blocks)
        return
    context = copy_context()  # carries the caller's np.errstate into the threads
    context.run(_in_block.set, True)
    outcomes: list[Outcome] = [SimpleQueue() for _ in blocks]
    unclaimed = deque(zip(blocks, outcomes, strict=True))

    def work_until(wanted: Outcome) -> None:
        with suppress(IndexError):  # every block is claimed
            while wanted.empty():
                block, outcome = unclaimed.popleft()
                try:
                    outcome.put((context.copy().run(work, block), None))
                except BaseException as error:
                    unclaimed.clear()
                    outcome.put((None, error))

    with single_threaded_blas() as threads:
        for _ in range(min(threads, len(blocks)) - 1):
            thread_pool(threads - 1).submit(work_until, outcomes[-1])
        try:
            for outcome in outcomes:
                work_until(outcome)  # so it never waits for a thread that a busy machine hasn't started yet
                result, error = outcome.get()
                if error:
                    raise error
                yield result
        finally:
            unclaimed.clear()


def run_together(work: Callable[[int, int], None], most_threads: int) -> None:
    """Call `work(thread, threads)` on each thread. Number 0 must get all done even if the others are late."""
    with single_threaded_blas() as allowed:
        threads = 1 if _in_block.get() else min(allowed, most_threads)
        try:
            for thread in range(1, threads):
                thread_pool(allowed - 1).submit(work, thread, threads)
        finally:  # even after Ctrl+C, or the others would wait for ever
            work(0, threads)
