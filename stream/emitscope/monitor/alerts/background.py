"""Slow work that an alert causes, done in order on a thread of its own."""

import queue
import threading
from collections.abc import Callable

CLOSING_S = 5.0

Done = Callable[[str | None], None]
"""It is given the reason if the work failed."""


class BackgroundQueue:
    """``what`` names them in an error message, such as "a capture"."""

    def __init__(self, what: str, most_waiting: int, report_error: Callable[[str], None]) -> None:
        self._what, self._most_waiting, self._report_error = what, most_waiting, report_error
        self._waiting: queue.SimpleQueue[tuple[Callable[[], None], Done] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._run, name="background", daemon=True)
        self._thread.start()

    def add(self, work: Callable[[], None], done: Done = lambda error: None) -> None:
        if self._waiting.qsize() < self._most_waiting:
            self._waiting.put((work, done))
        else:
            self._fail("was dropped", f"{self._most_waiting} are already waiting", done)

    def close(self) -> None:
        self._waiting.put(None)
        self._thread.join(CLOSING_S)
        if self._thread.is_alive():
            self._report_error(f"stopped with {self._what} unfinished")

    def _run(self) -> None:
        for work, done in iter(self._waiting.get, None):
            try:
                work()
            except Exception as error:  # the next may succeed
                self._fail("failed", str(error), done)
            else:
                done(None)

    def _fail(self, how: str, reason: str, done: Done) -> None:
        self._report_error(f"{self._what} {how}: {reason}")
        done(reason)
