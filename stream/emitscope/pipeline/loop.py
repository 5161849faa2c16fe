"""The loop that every stage runs: receive, work, send, count, stop."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol

from emitscope.pipeline.items import End, Failure, Item, Job, Status
from emitscope.pipeline.ledger import StageBook
from emitscope.samples import InputError
from emitscope.throttle import throttled_logger

POLL_S = 0.05
PATIENCE_S = 3.0
"""How long a stopping stage waits for a neighbour in another process."""
LONGEST_DRAIN_S = 10.0
"""How long it goes on with one that keeps sending."""

log = throttled_logger(__name__)


class Inbox(Protocol):
    def receive(self, timeout_s: float) -> Item | None: ...
    def depth(self) -> int: ...
    def close(self) -> None: ...


class Outbox(Protocol):
    def send(self, item: Item, timeout_s: float) -> bool: ...
    def close(self) -> None: ...


@dataclass
class Stage:
    name: str
    inbox: Inbox
    work: Callable[[Job], Job] | None
    """Gives a job its next content. Ingest has none: it works, and times itself, as each message arrives."""
    outbox: Outbox
    book: StageBook
    stop: threading.Event
    alone: bool
    """Its neighbours are other processes, which may come and go while it runs."""
    idle: Callable[[], None] = lambda: None
    """Called whenever nothing has come for `POLL_S`."""
    notice: Callable[[Status], None] = lambda _: None
    """Shown each status that passes through."""
    _running_s = 0.0
    """When it last knew that it had no reason to give up on a neighbour."""

    def run(self) -> None:
        """Returns when the end of the input has passed through."""
        self._running_s = time.monotonic()
        try:
            while (item := self._receive()) and self._send(self._worked(item)):
                if isinstance(item, End) and (self.stop.is_set() or not self.alone or not self.work):
                    break
                del item  # a frame is large, and the next may be long in coming
        finally:
            self.book.pulse = 0
            self.inbox.close()
            self.outbox.close()

    def _receive(self) -> Item | None:
        since_s = time.monotonic()
        while self._patient(since_s):
            try:
                if item := self.inbox.receive(POLL_S):
                    return item
                self.idle()
            except InputError as error:
                self._report(str(error))
        return End()

    def _send(self, item: Item) -> bool:
        since_s = time.monotonic()
        while not self.outbox.send(item, POLL_S):
            if not self._patient(since_s):
                if isinstance(item, Job):
                    log.warning("%s: the next stage takes nothing; stopping with frames unanalysed", self.name)
                return False
        if isinstance(item, Job):
            self.book.samples_passed += item.span.fresh_count
        return True

    def _worked(self, item: Item) -> Item:
        if isinstance(item, Status):
            self.notice(item)
        if not (self.work and isinstance(item, Job)):
            return item
        self.book.frames_taken += 1
        started_s = time.perf_counter()
        try:
            worked = self.work(item)
            took: dict[str, Any] = {f"{self.name}_s": time.perf_counter() - started_s}
            return replace(worked, **took)
        except Exception as error:  # one stream's frame must not stop the others
            text = f"{self.name} failed on samples {item.span.fresh_sample} to {item.span.stop_sample}: {error!r}"
            self._report(f"stream {item.span.stream}: {text}")
            return Failure(item.ticket, item.span, text, item.forwarded)
        finally:
            self.book.latency.observe(time.perf_counter() - started_s)

    def _patient(self, waiting_since_s: float) -> bool:
        """Asked before each wait, which is also when the stage shows that it has not hung."""
        self.book.pulse += 1
        self.book.depth = self.inbox.depth()
        now_s = time.monotonic()
        if not (self.alone and self.stop.is_set()):
            self._running_s = now_s
        return now_s - max(waiting_since_s, self._running_s) < PATIENCE_S and now_s - self._running_s < LONGEST_DRAIN_S

    def _report(self, text: str) -> None:
        self.book.errors += 1
        log.error("%s", text)
