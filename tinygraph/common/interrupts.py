"""Work that Ctrl+C must not leave half done."""

import signal
import threading
from collections.abc import Callable
from typing import Any, Self


class InterruptGuard:
    """Inside its `with` block Ctrl+C acts as usual, except that it waits for what `finish` is given."""

    _handler: Any = None
    _held: list[Any] | None = None

    def __enter__(self) -> Self:
        # No other thread is ever interrupted.
        if threading.current_thread() is threading.main_thread() and callable(
            signal.getsignal(signal.SIGINT)
        ):
            self._handler = signal.signal(signal.SIGINT, self._on_interrupt)
        return self

    def __exit__(self, *error: object) -> None:
        if self._handler:
            signal.signal(signal.SIGINT, self._handler)

    def finish(self, work: Callable[..., None], *arguments: Any) -> None:
        held = self._held = []
        try:
            work(*arguments)
        finally:
            self._held = None
            if held:
                self._handler(*held[0])

    def _on_interrupt(self, *arguments: Any) -> None:
        if self._held is None:
            self._handler(*arguments)
        else:
            self._held.append(arguments)
