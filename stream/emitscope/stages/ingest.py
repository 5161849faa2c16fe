"""The first stage's input: reads the sources, cuts frames, and counts every sample."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from emitscope.analysis.framing import Frame, Framer
from emitscope.samples import Chunk, InputError
from emitscope.sources.source import Source
from emitscope.stages.backlog import Backlog
from emitscope.stages.items import End, Item, Job, Status
from emitscope.stages.loop import POLL_S
from emitscope.stages.metrics import Metrics
from emitscope.wire import MAX_SAMPLE_INDEX, MessageError, troubles

LONGEST_WAIT_S = 0.5
"""Of signal, before a slow stream's frame is cut short."""
PAUSE_S = 0.3
"""Of silence on the wire, before a partial frame is flushed."""
STATUS_INTERVAL_S = 1.0
DRAIN_S, LOSSLESS_DRAIN_S = 1.0, 5.0
"""How long a stopping pipeline goes on reading messages that are already on their way."""
SUBSCRIBE_S = 0.3
"""A source that can wait first gives subscribers this long to connect."""
MAX_STREAMS = 256
FORGOTTEN_S = 60.0
"""A stream this long silent gives up its place, if a new one needs it."""

log = logging.getLogger(__name__)


@dataclass
class _Stream:
    source: Source | None
    """None for the nameless stream, which holds the errors that belong to no other."""
    status: Status
    framer: Framer = field(default_factory=lambda: Framer(LONGEST_WAIT_S, epoch=time.time_ns()))
    """Its epochs differ from those of any earlier run, which a stage in another process may remember."""
    heard_s: float = field(default_factory=time.monotonic)
    arrived_ns: int = 0
    busy_s: float = 0.0
    """Spent on its messages since its last frame."""
    reported: Status | None = None
    reported_s: float = -STATUS_INTERVAL_S

    def count(self, metrics: Metrics, state: str, samples: int) -> None:
        metrics.samples[state].inc(samples)
        self.status = replace(self.status, **{state: getattr(self.status, state) + samples})


class Ingest:
    """An `Inbox`. Each source is read by a thread of its own, from the first `receive` on."""

    def __init__(self, sources: Sequence[Source], metrics: Metrics, stop: threading.Event, lossless: bool) -> None:
        self.failed = False
        """A source ended in an error."""
        self._metrics, self._stop, self._lossless = metrics, stop, lossless
        self._backlog, self._lock = Backlog(), threading.Lock()
        self._streams = {"": _Stream(None, Status(""), reported=Status(""))}
        self._forwarded: Counter[str] = Counter()
        self._unstarted, self._reading = list(sources), len(sources)

    def receive(self, timeout_s: float) -> Item | None:
        while self._unstarted:
            threading.Thread(target=self._read, args=[self._unstarted.pop()], name="source", daemon=True).start()
        item = self._backlog.get(timeout_s)
        if isinstance(item, Job):
            item = replace(item, forwarded=self._forwarded[item.span.stream])
            self._forwarded[item.span.stream] += item.span.fresh_count
        elif isinstance(item, Status):
            item = replace(item, forwarded=self._forwarded[item.stream])
            if item.ended:
                self._forwarded.pop(item.stream, 0)
        return item

    def depth(self) -> int:
        return self._backlog.depth()

    def close(self) -> None:
        self._stop.set()

    def _read(self, source: Source) -> None:
        try:
            self._read_until_stopped(source)
        except EOFError:
            pass
        except Exception as error:  # the other sources go on
            self.failed = True
            with self._lock:
                self._fault(f"a source failed: {error if isinstance(error, InputError | OSError) else repr(error)}")
        source.close()
        with self._lock:
            self._reading -= 1
            self._report(self._streams[""])
            for name in [name for name, stream in self._streams.items() if stream.source is source]:
                self._end(name)
            if not self._reading:
                self._backlog.put(End())

    def _read_until_stopped(self, source: Source) -> None:
        self._stop.wait(SUBSCRIBE_S if source.can_wait else 0)
        swept_s = running_s = time.monotonic()
        while time.monotonic() - running_s < (LOSSLESS_DRAIN_S if self._lossless else DRAIN_S):
            if not (stopping := self._stop.is_set()):
                running_s = time.monotonic()
            elif source.can_wait:
                return
            if self._waits(source) and not self._backlog.wait_for_room(POLL_S):
                continue
            if not self._read_one(source) and stopping:
                return
            if time.monotonic() - swept_s >= POLL_S:
                swept_s = time.monotonic()
                with self._lock:
                    self._sweep(source)
        log.warning("stopped reading while samples were still arriving")

    def _read_one(self, source: Source) -> bool:
        """False if nothing came."""
        try:
            chunk = source.receive(POLL_S)
        except MessageError as error:
            with self._lock:
                self._fault(str(error), error.stream, source)
            return True
        if chunk is not None:
            with self._lock:
                self._take(chunk, source)
        return chunk is not None

    def _waits(self, source: Source | None) -> bool:
        return self._lossless or source is None or source.can_wait

    def _take(self, chunk: Chunk, source: Source) -> None:
        started_s = time.perf_counter()
        if not len(chunk.samples) or not (stream := self._stream(chunk.stream, source)):
            return
        expected = stream.framer.next_sample
        if expected is not None and chunk.first_sample > expected:
            stream.count(
                self._metrics, "lost", min(chunk.first_sample - expected, MAX_SAMPLE_INDEX - stream.status.lost)
            )
        elif expected is not None and chunk.first_sample < expected:
            self._fault(
                f"first_sample went back from {expected} to {chunk.first_sample}; starting afresh", chunk.stream, source
            )
        stream.count(self._metrics, "received", len(chunk.samples))
        stream.heard_s, stream.arrived_ns = time.monotonic(), time.time_ns()
        frames = list(stream.framer.push(chunk))
        stream.busy_s += time.perf_counter() - started_s + chunk.decoding_s
        self._queue(stream, frames)
        if frames:
            self._shed()

    def _stream(self, name: str, source: Source) -> _Stream | None:
        if name not in self._streams:
            if len(self._streams) > MAX_STREAMS:
                heard_s, oldest = min((stream.heard_s, known) for known, stream in self._streams.items() if known)
                if time.monotonic() - heard_s < FORGOTTEN_S:
                    self._fault(f"refused stream {name!r}: the limit is {MAX_STREAMS} streams at once")
                    return None
                self._end(oldest)
            self._streams[name] = _Stream(source, Status(name))
        if self._streams[name].source is not source:
            self._fault(f"refused stream {name!r}: another source already has a stream of that name")
            return None
        return self._streams[name]

    def _shed(self) -> None:
        may_lose = {name for name, stream in self._streams.items() if not self._waits(stream.source)}
        for job in self._backlog.shed(may_lose):
            self._streams[job.span.stream].count(self._metrics, "shed", job.span.fresh_count)

    def _queue(self, stream: _Stream, frames: Iterable[Frame]) -> None:
        frames = list(frames)
        for _ in frames:
            self._metrics.stage_latency.labels("ingest").observe(stream.busy_s / len(frames))
        if frames:
            self._backlog.put(*(Job(frame.span, stream.arrived_ns, frame.samples) for frame in frames))
            stream.busy_s, stream.status = 0.0, replace(stream.status, frames=stream.status.frames + len(frames))

    def _sweep(self, source: Source) -> None:
        now_s = time.monotonic()
        self._shed()
        for stream in self._streams.values():
            if stream.source is source and now_s - stream.heard_s >= PAUSE_S:
                self._queue(stream, stream.framer.flush())
            if now_s - stream.reported_s >= STATUS_INTERVAL_S:
                self._report(stream)

    def _fault(self, text: str, name: str = "", source: Source | None = None) -> None:
        """The first is reported at once; those that follow it within a second are counted."""
        stream = (self._stream(name, source) if name and source else None) or self._streams[""]
        self._metrics.errors.labels("ingest").inc()
        stream.status = replace(stream.status, errors=stream.status.errors + 1, error=text)
        if not (stream.reported and stream.reported.error) or time.monotonic() - stream.reported_s >= STATUS_INTERVAL_S:
            self._report(stream)

    def _report(self, stream: _Stream) -> None:
        status = stream.status
        if stream.reported and status == replace(stream.reported, error=None):
            return
        for trouble in troubles(vars(status), vars(stream.reported or Status(""))):
            log.warning("%s", trouble)
        self._backlog.put(status)
        stream.reported, stream.reported_s, stream.status = status, time.monotonic(), replace(status, error=None)

    def _end(self, name: str) -> None:
        stream = self._streams[name]
        self._queue(stream, stream.framer.flush())
        stream.status = replace(stream.status, ended=True)
        self._report(self._streams.pop(name))
