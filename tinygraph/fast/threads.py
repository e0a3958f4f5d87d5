"""Threads for blocks of rows. While they run, BLAS is held to one thread, so that the two don't compete."""

import os
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import cache
from types import SimpleNamespace
from typing import Any

_limit_lock = threading.Lock()  # held by the one thread that has limited BLAS
_allowed_threads = 1  # what that thread found

# Held while kernels load or compile. A fork waits for it, or the child would find LLVM's locks held.
compiling = threading.RLock()


@contextmanager
def single_threaded_blas() -> Iterator[int]:
    """Hold BLAS to one thread, and yield the number of threads that the caller may use.

    The limit is process-wide, but only the thread that set it can lift it. So the first thread to come sets
    and lifts it, and those that overlap with it leave it alone.
    """
    global _allowed_threads
    if not _limit_lock.acquire(blocking=False):
        yield _allowed_threads
        return
    try:
        counts = [library.num_threads for library in loaded_blas().lib_controllers]
        _allowed_threads = min(counts) if counts else _cores()
        with loaded_blas().limit(limits=1) if max(counts, default=1) > 1 else nullcontext():
            yield _allowed_threads
    finally:
        _limit_lock.release()


@cache
def thread_pool(threads: int) -> ThreadPoolExecutor:
    """Pools are kept, since starting threads costs as much as a block. A forked process gets its own."""
    return ThreadPoolExecutor(threads, "tinygraph")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=compiling.acquire, after_in_parent=compiling.release)
    os.register_at_fork(after_in_child=compiling.release)
    os.register_at_fork(after_in_child=thread_pool.cache_clear)


@cache
def loaded_blas() -> Any:
    """The BLAS libraries that were loaded when it was first asked. Only those can be limited."""
    try:
        from threadpoolctl import ThreadpoolController
    except ImportError:  # graphs need NumPy alone
        return SimpleNamespace(lib_controllers=[])
    return ThreadpoolController().select(user_api="blas")


def _cores() -> int:
    """The number of threads to use where threadpoolctl sees no BLAS, as with Apple's Accelerate."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, int(asked)) if asked.isdecimal() else os.cpu_count() or 1
