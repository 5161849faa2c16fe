"""The loop that every stage runs: receive, work, send, count, stop."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Protocol

from emitscope.analysis.framing import tile_count
from emitscope.pipeline.items import End, Failure, Item, Job, Status
from emitscope.pipeline.ledger import STAGES, StageCounters
from emitscope.samples import InputError
from emitscope.throttle import throttled_logger
from emitscope_engines.device import CPU, Device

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


class Work:
    """What a stage does to each job. Jobs that are already waiting are started ahead, and all are finished in order."""

    lead_tiles = 0
    """Another frame is started while no more tiles than this are under way. Each takes up to 25 MB."""

    def __init__(self, device: Device = CPU) -> None:
        self.device = device
        self._cpu_clocks: list[int] = []

    def start(self, job: Job) -> Job:
        return job

    def join(self, job: Job, later: Job) -> Job | None:
        """One job for both, if they can be finished as one."""
        return None

    def linger_s(self, job: Job) -> float:
        """How long after it was taken it may wait for a later job to `join`."""
        return 0.0

    def finish(self, job: Job) -> Job:
        return job

    def notice(self, status: Status) -> None:
        """Shown each status that passes through."""

    def idle(self) -> None:
        """Called whenever nothing has come for `POLL_S`."""

    def stop(self) -> None:
        """Drops whatever was started and will not be finished."""

    def note_thread(self) -> None:
        """Each of the stage's threads calls this as it begins."""
        if hasattr(time, "pthread_getcpuclockid"):
            self._cpu_clocks.append(time.pthread_getcpuclockid(threading.get_ident()))

    def cpu_ns(self) -> int:
        with suppress(OSError):  # a thread has ended
            return sum(map(time.clock_gettime_ns, self._cpu_clocks))
        return 0


@dataclass
class Stage:
    name: str
    inbox: Inbox
    work: Work
    outbox: Outbox
    counters: StageCounters
    stop: threading.Event
    alone: bool
    """Its neighbours are other processes, which may come and go while it runs."""
    _running_s = 0.0
    """When it last knew that it had no reason to give up on a neighbour."""
    _started: deque[tuple[Item, float]] = field(default_factory=deque)
    """Each with when it was taken."""
    _tiles = 0
    _sent_s = 0.0

    def run(self) -> None:
        """Returns when the end of the input has passed through."""
        self._running_s = time.monotonic()
        self.work.note_thread()
        try:
            while self._send(item := self._worked(*self._next())):
                if isinstance(item, End) and (self.stop.is_set() or not self.alone or self.name == STAGES[0]):
                    break
                del item  # a frame is large, and the next may be long in coming
        finally:
            self.counters.heartbeat = 0
            self.work.stop()
            self.inbox.close()
            self.outbox.close()

    def _next(self) -> tuple[Item, float, int]:
        """The oldest item, when it was taken, and how many frames it stands for."""
        if not self._started:
            self._start(self._receive())
        self._start_waiting()
        (item, taken_s), frames = self._take_oldest(), 1
        while isinstance(item, Job) and (joined := self._joined(item, taken_s)):
            self._take_oldest()
            item, frames = joined, frames + 1
        return item, taken_s, frames

    def _joined(self, job: Job, taken_s: float) -> Job | None:
        if not self._started and (linger_s := self.work.linger_s(job)):
            self._start_waiting(max(taken_s + linger_s - time.perf_counter(), 0))
        if self._started and isinstance(later := self._started[0][0], Job):
            with suppress(Exception):  # it comes again when that frame is finished
                return self.work.join(job, later)
        return None

    def _start_waiting(self, timeout_s: float = 0.0) -> None:
        started = self._started
        while self._patient() and self._tiles <= self.work.lead_tiles:
            try:
                if (started and isinstance(started[-1][0], End)) or not (
                    item := self.inbox.receive(0 if started else timeout_s)
                ):
                    return
                self._start(item)
            except InputError as error:
                self._report(str(error))

    def _start(self, item: Item) -> None:
        taken_s = time.perf_counter()
        if isinstance(item, Job):
            item = self._tried(self.work.start, item)
        self._started.append((item, taken_s))
        self._tiles += _tile_count(item)

    def _take_oldest(self) -> tuple[Item, float]:
        self._tiles -= _tile_count(self._started[0][0])
        return self._started.popleft()

    def _receive(self) -> Item:
        since_s = time.monotonic()
        while self._patient(since_s):
            try:
                if item := self.inbox.receive(POLL_S):
                    return item
                self.work.idle()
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
            self.counters.samples_passed += item.span.fresh_count
        self._sent_s = time.perf_counter()
        return True

    def _worked(self, item: Item, taken_s: float = 0.0, frames: int = 1) -> Item:
        """Ingest works, and times itself, as each message arrives."""
        if isinstance(item, Status):
            self.work.notice(item)
        if not isinstance(item, Job) or self.name == STAGES[0]:
            return item
        self.counters.frames_taken += frames
        # Frames are worked on side by side, so each is charged with the time since the one before was sent.
        started_s, name = max(taken_s, self._sent_s), f"{self.name}_s"
        worked = self._tried(self.work.finish, item)
        took_s = getattr(worked, name, 0.0) or (time.perf_counter() - started_s) / frames
        self.counters.latency.observe(took_s, frames)
        return worked.changed(**{name: took_s}) if isinstance(worked, Job) else worked

    def _tried(self, step: Callable[[Job], Job], job: Job) -> Job | Failure:
        """One stream's frame must not stop the others. A lost GPU ends the process, which is then restarted."""
        try:
            return step(job)
        except Exception as error:
            text = f"{self.name} failed on samples {job.span.fresh_sample} to {job.span.stop_sample}: {error!r}"
            self._report(f"stream {job.span.stream}: {text}")
            self.work.device.check()
            return Failure(job.key, job.span, text, job.forwarded)

    def _patient(self, waiting_since_s: float = math.inf) -> bool:
        """Asked before each wait, which is also when the stage shows that it has not hung."""
        self.counters.heartbeat += 1
        self.counters.depth = self.inbox.depth()
        now_s = time.monotonic()
        if not (self.alone and self.stop.is_set()):
            self._running_s = now_s
        return now_s - max(waiting_since_s, self._running_s) < PATIENCE_S and now_s - self._running_s < LONGEST_DRAIN_S

    def _report(self, text: str) -> None:
        self.counters.errors += 1
        log.error("%s", text)


def _tile_count(item: Item) -> int:
    return tile_count(item.span.stop_sample - item.span.first_sample) if isinstance(item, Job) else 1
