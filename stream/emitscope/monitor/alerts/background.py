"""Slow work that an alert causes, done in order on a thread of its own."""

import queue
import threading
from collections.abc import Callable

CLOSING_S = 5.0


class BackgroundQueue:
    """``what`` names them in a complaint, such as "a capture"."""

    def __init__(self, what: str, most_waiting: int, complain: Callable[[str], None]) -> None:
        self._what, self._most_waiting, self._complain = what, most_waiting, complain
        self._waiting: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._run, name="errands", daemon=True)
        self._thread.start()

    def add(self, errand: Callable[[], None]) -> None:
        if self._waiting.qsize() < self._most_waiting:
            self._waiting.put(errand)
        else:
            self._complain(f"{self._what} was dropped: {self._most_waiting} are already waiting")

    def close(self) -> None:
        self._waiting.put(None)
        self._thread.join(CLOSING_S)
        if self._thread.is_alive():
            self._complain(f"stopped with {self._what} unfinished")

    def _run(self) -> None:
        while errand := self._waiting.get():
            try:
                errand()
            except Exception as error:  # the next may succeed
                self._complain(f"{self._what} failed: {error}")
