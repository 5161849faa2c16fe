"""Ingest's streams: cuts each one's chunks into frames, and counts every sample."""

import time
from collections import OrderedDict, deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from emitscope.analysis.dropouts import Dropouts
from emitscope.analysis.framing import Allocator, Frame, Framer
from emitscope.pipeline.backlog import Backlog
from emitscope.pipeline.items import AccountKey, Job, Status
from emitscope.pipeline.ledger import MAX_STREAMS, Account, Ledger
from emitscope.protocol.wire import MessageError, stream_name, troubles
from emitscope.samples import Chunk
from emitscope.throttle import throttled_logger

LONGEST_WAIT_S = 0.5
"""Of signal, before a slow stream's frame is cut short."""
PAUSE_S = 0.3
"""Of silence on the wire, before a partial frame is flushed."""
STATUS_INTERVAL_S = 1.0
FORGOTTEN_S = 10.0
"""A stream this long silent gives up its slot, if a new one needs it."""
LATEST_S, REMEMBERED_GAPS = 10.0, 256
"""A message from further back in its stream than this is not late: the index has been reset."""
NO_SOURCE = -1
RESTARTED = "the pipeline restarted; the samples that it held count as shed"

log = throttled_logger(__name__)


@dataclass
class _Stream:
    name: str
    key: AccountKey
    account: Account
    framer: Framer
    dropouts: Dropouts = field(default_factory=Dropouts)
    heard_s: float = field(default_factory=time.monotonic)
    arrived_ns: int = 0
    busy_s: float = 0.0
    """Spent on its messages since its last frame."""
    left_off: int | None = None
    """Where its index last went back from. A jump to there follows a repeated message, and is no loss."""
    gaps: deque[range] = field(default_factory=lambda: deque(maxlen=REMEMBERED_GAPS))
    """The latest samples that were counted as lost."""
    error: str | None = None
    ended: bool = False
    reported: Status | None = None
    reported_s: float = -STATUS_INTERVAL_S
    troubled: bool = False
    """Its last status had a new error."""

    def is_late(self, chunk: Chunk) -> bool:
        """Its samples have already been counted as lost. A count that has been published cannot be taken back."""
        first, stop = chunk.first_sample, chunk.first_sample + len(chunk.samples)
        recent = self.account.next_sample - first <= LATEST_S * chunk.tuning.sample_rate
        return recent and any(gap.start <= first and stop <= gap.stop for gap in self.gaps)

    def usable_frames(self, frame: Frame) -> list[Frame]:
        """Counts them as received, and the dropouts between them as lost."""
        usable = list(self.dropouts.usable_frames(frame))
        received = sum(each.span.fresh_count for each in usable)
        self.account.add("received", received)
        self.account.add("blank", frame.span.fresh_count - received)
        return usable

    def taken_ns(self, frame: Frame, message: Chunk | None) -> int:
        """The latest time at which its last sample can have been taken."""
        if message is None:
            return self.arrived_ns
        count = len(message.samples)
        later = min(max(message.first_sample + count - frame.span.stop_sample, 0), count)
        return self.arrived_ns - round(min(later * 1e9 / message.tuning.sample_rate, self.arrived_ns))

    def status(self) -> Status:
        received, shed, errors = map(self.account.count, ("received", "shed", "errors"))
        return Status(self.key, self.name, received, self.account.lost, shed, errors, self.error, self.ended)


class Streams:
    """Not for two threads at once. A source is known by its index in ``may_shed``."""

    def __init__(self, ledger: Ledger, backlog: Backlog, may_shed: Sequence[bool], empty: Allocator = np.empty) -> None:
        self._empty = empty
        self._ledger, self._counters, self._backlog, self._may_shed = ledger, ledger.stage("ingest"), backlog, may_shed
        if not ledger.accounts[0].opened_ns:
            ledger.accounts[0].open("", NO_SOURCE)
        self._nameless = self._load(0)
        self._named: OrderedDict[str, _Stream] = OrderedDict()
        """The one longest silent comes first."""
        self._free_rows = []
        for row in range(MAX_STREAMS, 0, -1):
            if ledger.accounts[row].opened_ns:  # by the process that this one replaces
                stream = self._load(row)
                self._named[stream.name], stream.error = stream, RESTARTED
                stream.account.add("errors", 1)
                stream.reported = stream.status()  # the supervisor has logged it, once for all streams
            else:
                self._free_rows.append(row)

    def take(self, chunk: Chunk, source: int) -> None:
        started_s = time.perf_counter()
        if not (count := len(chunk.samples)):
            return
        try:
            stream = self._find(chunk.stream, source)
        except MessageError as refusal:
            for name in "arrived", "received", "shed":
                self._nameless.account.add(name, count)
            self.fault(str(refusal))
            return
        if (jump := chunk.first_sample - stream.account.next_sample) < 0 and stream.is_late(chunk):
            text = f"samples from {chunk.first_sample} came after later ones, too late to be used; they count as lost"
            self.fault(text, stream.name, source)
            return
        if jump:
            self._jump_to(stream, chunk, jump)
        stream.account.add("arrived", count)
        stream.heard_s, stream.arrived_ns = time.monotonic(), time.time_ns()
        stream.account.heard_ns = stream.arrived_ns
        self._named.move_to_end(stream.name)
        frames = list(stream.framer.push(chunk))
        stream.busy_s += time.perf_counter() - started_s + chunk.decoding_s
        self._queue(stream, frames, chunk)

    def fault(self, text: str, name: str = "", source: int = NO_SOURCE) -> None:
        """The first is reported at once; those that follow it within a second are counted."""
        stream = self._nameless
        # Names that have brought only errors must not take all the slots.
        if name in self._named or len(self._free_rows) > MAX_STREAMS // 2:
            with suppress(MessageError):
                stream = self._find(name, source)
        if name != stream.name:
            text = f"stream {name!r}: {text}"
        self._counters.errors += 1
        stream.account.add("errors", 1)
        stream.error = text
        if not stream.troubled or time.monotonic() - stream.reported_s >= STATUS_INTERVAL_S:
            self._report(stream)

    def note_unread(self, source: int, unread_s: float) -> None:
        """That source was not read for so long. Its messages may be waiting, so the time is no pause of its streams."""
        for stream in self._named.values():
            if stream.account.source == source:
                stream.heard_s += unread_s

    def flush_paused(self, source: int) -> None:
        """Flush that source's streams that have paused, and send every status that is due."""
        now_s = time.monotonic()
        for stream in self._nameless, *self._named.values():
            if now_s - stream.heard_s >= PAUSE_S and stream.account.source == source:
                self._queue(stream, stream.framer.flush())
            if now_s - stream.reported_s >= STATUS_INTERVAL_S and not stream.ended:
                self._report(stream)

    def end(self, source: int) -> None:
        self._report(self._nameless)
        for stream in self._named.values():
            if stream.account.source == source:
                self._end(stream)

    def _new_framer(self) -> Framer:
        """Its epochs differ from those of any earlier run, which a stage in another process may remember."""
        return Framer(LONGEST_WAIT_S, time.time_ns(), self._empty)

    def _load(self, row: int) -> _Stream:
        account = self._ledger.accounts[row]
        stream = _Stream(account.name.decode(), self._ledger.key(row), account, self._new_framer())
        stream.reported = stream.status()
        return stream

    def _find(self, name: str, source: int) -> _Stream:
        """Opens it if it is new. Raises `MessageError` if it cannot."""
        if stream := self._named.get(name):
            if stream.account.source != source:
                raise MessageError(f"refused stream {name!r}: another source already has a stream of that name")
            return stream
        stream_name(name)
        if not self._free_rows:
            oldest = next(iter(self._named.values()))
            if time.monotonic() - oldest.heard_s < FORGOTTEN_S or oldest.account.waiting:
                raise MessageError(f"refused stream {name!r}: the limit is {MAX_STREAMS} streams at once")
            self._end(self._named.pop(oldest.name))
            self._free_rows.append(oldest.key.row)
        row = self._free_rows.pop()
        self._ledger.accounts[row].open(name, source)
        stream = self._named[name] = self._load(row)
        return stream

    def _jump_to(self, stream: _Stream, chunk: Chunk, jump: int) -> None:
        """To a chunk that does not begin where the last one stopped."""
        account, first_sample = stream.account, chunk.first_sample
        if jump > 0 and account.count("arrived"):
            repeated_to = stream.left_off if stream.left_off and stream.left_off <= first_sample else 0
            gap = range(max(first_sample - jump, repeated_to), first_sample - chunk.settling_samples)
            account.add("skipped", len(gap))
            stream.gaps.append(gap)
        # After a restart, a source that numbers its own samples begins again, and that is no new fault.
        elif jump < 0 and stream.framer.next_sample is not None:
            text = f"first_sample went back from {first_sample - jump} to {first_sample}; starting afresh"
            self.fault(text, stream.name, account.source)
            stream.gaps.clear()
        elif jump < 0 and self._may_shed[account.source]:  # only the time tells what a radio sent meanwhile
            passed = (time.time_ns() - account.heard_ns) / 1e9 * chunk.tuning.sample_rate
            account.add("skipped", max(round(passed) - len(chunk.samples), 0))
        stream.left_off = max(first_sample - jump, stream.left_off or 0) if jump < 0 else None
        account.origin += first_sample - account.next_sample

    def _queue(self, stream: _Stream, frames: Iterable[Frame], message: Chunk | None = None) -> None:
        """``message`` is the one that has just completed them."""
        usable = [each for frame in frames for each in stream.usable_frames(frame)]
        if not usable:
            return
        took_s, key, arrived_ns = stream.busy_s / len(usable), stream.key, stream.arrived_ns
        jobs = [
            Job(key, each.span, arrived_ns, each.samples, ingest_s=took_s, taken_ns=stream.taken_ns(each, message))
            for each in usable
        ]
        for _ in jobs:
            self._counters.latency.observe(took_s)
        stream.busy_s = 0.0
        self._counters.frames_taken += len(jobs)
        for job in self._backlog.put_frames(jobs, self._may_shed[stream.account.source]):
            self._ledger.accounts[job.key.row].add("shed", job.span.fresh_count)

    def _report(self, stream: _Stream) -> None:
        status = stream.status()
        before = stream.reported or status
        stream.troubled = status.errors > before.errors
        for trouble in troubles(vars(status), vars(before)):
            log.warning("%s", trouble)
        self._backlog.put_status(status)
        stream.reported, stream.reported_s = status, time.monotonic()

    def _end(self, stream: _Stream) -> None:
        """It keeps its account, which a restart may yet have to settle."""
        if not stream.ended:
            self._queue(stream, stream.framer.flush())
            stream.ended, stream.framer = True, self._new_framer()
            self._report(stream)
