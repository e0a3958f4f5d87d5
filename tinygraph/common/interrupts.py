"""Work that Ctrl+C must not leave half done."""

import signal
import threading
from typing import Any, Self


class InterruptGuard:
    """Inside its `with` block Ctrl+C acts as usual, except that after `hold` it waits for `release`."""

    _handler: Any = None
    _held: list[Any] | None = None

    def __enter__(self) -> Self:
        is_main_thread = threading.current_thread() is threading.main_thread()  # no other is interrupted
        if is_main_thread and callable(signal.getsignal(signal.SIGINT)):
            self._handler = signal.signal(signal.SIGINT, self._on_interrupt)
        return self

    def __exit__(self, *error: object) -> None:
        if self._handler:
            signal.signal(signal.SIGINT, self._handler)
        self.release()

    def hold(self) -> None:
        self._held = []

    def release(self) -> None:
        held, self._held = self._held, None
        if held:
            self._handler(*held[0])

    def _on_interrupt(self, *arguments: Any) -> None:
        if self._held is None:
            self._handler(*arguments)
        else:
            self._held.append(arguments)
