"""The first stage's input: reads the sources, each in a thread of its own."""

import logging
import math
import threading
import time
from collections.abc import Sequence
from contextlib import closing

from emitscope.analysis.analyzer import Preprocessor
from emitscope.pipeline.backlog import Backlog
from emitscope.pipeline.items import End, Item, Job, Status
from emitscope.pipeline.ledger import MAX_SOURCES, Ledger
from emitscope.pipeline.loop import POLL_S
from emitscope.pipeline.streams import Streams
from emitscope.protocol.wire import MessageError
from emitscope.samples import InputError
from emitscope.sources.source import Source
from emitscope_engines.device import CPU

DRAIN_S, LOSSLESS_DRAIN_S = 1.0, 5.0
"""How long a stopping pipeline goes on reading messages that are already on their way."""
LOSSLESS_DRAIN_MESSAGES = 16
"""It reads this many however long they wait for room: what a socket holds must not be lost to a slow analysis."""
SUBSCRIBE_S = 0.3
"""A source that can wait, and any after a restart, first gives subscribers this long to connect."""

log = logging.getLogger(__name__)


class Ingest:
    """An `Inbox`. Reading begins with the first `receive`."""

    def __init__(
        self,
        sources: Sequence[Source],
        ledger: Ledger,
        stop: threading.Event,
        lossless: bool,
        preprocessor: Preprocessor | None = None,
    ) -> None:
        if len(sources) > MAX_SOURCES:
            raise InputError(f"a pipeline takes at most {MAX_SOURCES} sources")
        preprocessor = preprocessor or Preprocessor(CPU)
        self._device, self.failed = preprocessor.device, False
        """A source ended in an error."""
        self._sources, self._ledger, self._stop, self._lossless = sources, ledger, stop, lossless
        self._backlog, self._lock = Backlog(for_gpu=preprocessor.lead_tiles > 0), threading.Lock()
        self._may_shed = [not (lossless or source.can_wait) for source in sources]
        self._streams = Streams(ledger, self._backlog, self._may_shed, preprocessor.device.empty)
        self._unstarted, self._reading = list(range(len(sources))), len(sources)

    def receive(self, timeout_s: float) -> Item | None:
        while self._unstarted:
            threading.Thread(target=self._read, args=[self._unstarted.pop()], name="source", daemon=True).start()
        item = self._backlog.get(timeout_s)
        if isinstance(item, End) and self.failed:
            self._device.check()  # a source's frames are page-locked, which fails once the GPU is lost
        if isinstance(item, Job | Status):
            total = self._ledger.accounts[item.key.row].total
            item = item.changed(forwarded=total.forwarded - item.key.forwarded_before)
            if isinstance(item, Job):
                total.forwarded += item.span.fresh_count
        return item

    def depth(self) -> int:
        return self._backlog.depth()

    def close(self) -> None:
        self._stop.set()

    def _read(self, index: int) -> None:
        try:
            with closing(self._sources[index]):
                self._resume(index)
                self._read_until_stopped(index)
        except EOFError:
            pass
        except Exception as error:  # the other sources go on
            self.failed = True
            with self._lock:
                cause = error if isinstance(error, InputError | OSError) else repr(error)
                self._streams.fault(f"a source failed: {cause}")
        with self._lock:
            self._streams.end(index)
            self._reading -= 1
            if not self._reading:
                self._backlog.end()
        self._ledger.sources[index].heartbeat = 0

    def _resume(self, index: int) -> None:
        """After a restart, a file goes on from where it was."""
        source, counters = self._sources[index], self._ledger.sources[index]
        self._stop.wait(SUBSCRIBE_S if source.can_wait or self._ledger.restarts else 0)
        if skip := getattr(source, "skip", None):
            for _ in range(counters.chunks):
                if self._stop.is_set():
                    return
                counters.heartbeat += 1
                skip()

    def _read_until_stopped(self, index: int) -> None:
        source, counters = self._sources[index], self._ledger.sources[index]
        swept_s, last_read_s = time.monotonic(), math.inf
        owed = LOSSLESS_DRAIN_MESSAGES if self._lossless else 0
        while time.monotonic() < last_read_s or owed > 0:
            counters.heartbeat += 1
            if stopping := self._stop.is_set():
                if source.can_wait:
                    return
                last_read_s = min(last_read_s, time.monotonic() + (LOSSLESS_DRAIN_S if self._lossless else DRAIN_S))
            if hold := getattr(source, "hold", None):  # a sweep waits between its steps, but its radio must be read
                hold(not self._backlog.wait_for_room(0))
            elif not (self._may_shed[index] or self._wait_for_room(index)):
                continue
            if not self._read_one(index) and stopping:
                return
            owed -= stopping
            if time.monotonic() - swept_s >= POLL_S:
                swept_s = time.monotonic()
                with self._lock:
                    self._streams.flush_paused(index)
        log.warning("stopped as asked; a source goes on sending, and its later samples are not read")

    def _wait_for_room(self, index: int) -> bool:
        if self._backlog.wait_for_room(0):
            return True
        started_s = time.monotonic()
        has_room = self._backlog.wait_for_room(POLL_S)
        with self._lock:
            self._streams.note_unread(index, time.monotonic() - started_s)
        return has_room

    def _read_one(self, index: int) -> bool:
        """False if nothing came."""
        try:
            chunk = self._sources[index].receive(POLL_S)
        except MessageError as error:
            with self._lock:
                self._streams.fault(str(error), error.stream, index)
            return True
        if chunk is not None:
            self._ledger.sources[index].chunks += 1
            with self._lock:
                self._streams.take(chunk, index)
        return chunk is not None
