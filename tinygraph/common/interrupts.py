"""Work that Ctrl+C must not leave half done."""

import signal
import threading
from typing import Any


class Uninterrupted:
    """A `with` block that holds Ctrl+C back until its end."""

    def __enter__(self) -> None:
        self._held: list[Any] = []
        self._handler = None
        # No other thread is ever interrupted, and a handler that isn't Python's couldn't be put back.
        if (
            threading.current_thread() is threading.main_thread()
            and signal.getsignal(signal.SIGINT) is not None
        ):
            self._handler = signal.signal(signal.SIGINT, lambda *arguments: self._held.append(arguments))

    def __exit__(self, *error: object) -> None:
        if self._handler is not None:
            signal.signal(signal.SIGINT, self._handler)
        if self._held:
            signal.raise_signal(signal.SIGINT)
