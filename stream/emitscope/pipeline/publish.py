"""The last stage: sorts detections into emitters, and sends the results to subscribers."""

import time
from collections import deque
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import zmq

from emitscope.analysis.framing import Span
from emitscope.analysis.offline import overflow_text
from emitscope.monitor.monitor import Monitor
from emitscope.pipeline.items import AccountKey, End, Failure, Item, Job, Status
from emitscope.pipeline.ledger import STAGES, Account, Ledger
from emitscope.pipeline.links import LINGER_MS
from emitscope.pipeline.loop import Work
from emitscope.protocol import wire
from emitscope.protocol.access import Access
from emitscope.protocol.requests import unpack_request
from emitscope.protocol.sockets import close_socket, open_socket
from emitscope.records import PULSE_COLUMNS, Detection
from emitscope.samples import InputError
from emitscope.throttle import throttled_logger

SUBSCRIBER_QUEUE = 10_000
"""For each subscriber. One that falls further behind misses messages, as its ``seq`` shows."""
MAX_SUBSCRIPTION_BYTES = 4096
REQUESTS_AT_ONCE = 64
MOST_WITHHELD = 4096
"""Emissions of one stream: twice as many as a frame can hold."""
NO_COUNTS = {"received": 0, "analyzed": 0, "lost": 0, "shed": 0, "errors": 0, "ended": False}

log = throttled_logger(__name__)


@dataclass
class _Stream:
    name: str
    key: AccountKey
    account: Account
    numbering: int | None = None
    ids_used: int = 0
    """Before that numbering began, or by the process that this one replaces."""
    counts: dict[str, int] = field(default_factory=NO_COUNTS.copy)
    """As last published."""
    error: str | None = None
    """A frame's failure or overflow, which the next status reports."""
    asked: bool = False
    """A dashboard has just connected, and needs the next status even if nothing has changed."""
    latencies_s: deque[list[float]] = field(default_factory=lambda: deque(maxlen=1000))
    """Of the frames since the last status: each stage's work, then its whole time in the pipeline."""
    withheld: dict[int, None] = field(default_factory=dict)
    """The emissions whose latest parts were not published, oldest first. A last pulse may come after its last part."""

    def note_withheld(self, found: list[Detection], published: list[Detection]) -> None:
        shown = {part.emission_id for part in published}
        for part in found:
            self.withheld.pop(part.emission_id, None)
            if part.emission_id not in shown:
                self.withheld[part.emission_id] = None
        while len(self.withheld) > MOST_WITHHELD:
            del self.withheld[next(iter(self.withheld))]


class Publisher(Work):
    """It is also the stage's `Outbox`."""

    def __init__(self, endpoint: str, ledger: Ledger, monitor: Monitor, access: Access | None = None) -> None:
        super().__init__()
        options = {zmq.SNDHWM: SUBSCRIBER_QUEUE, zmq.LINGER: LINGER_MS, zmq.MAXMSGSIZE: MAX_SUBSCRIPTION_BYTES}
        self._socket = open_socket(zmq.XPUB, ledger.published_at or endpoint, options, bind=True, access=access)
        ledger.published_at = self._socket.getsockopt_string(zmq.LAST_ENDPOINT)
        self._ledger, self._monitor = ledger, monitor
        self._streams: dict[int, _Stream] = {}
        """By their rows in the ledger."""

    def finish(self, job: Job) -> Job:
        if not (stream := self._arrived(job)):
            return job
        if job.numbering != stream.numbering:
            stream.numbering, stream.ids_used = job.numbering, stream.account.last_emission_id
        detections = job.detections
        if stream.ids_used:
            detections = [found.changed(emission_id=stream.ids_used + found.emission_id) for found in detections]
        taken_s = None if job.taken_ns is None else job.taken_ns / 1e9
        tracked = self._monitor.add(
            job.span, job.arrived_ns / 1e9, detections, job.pictures, job.samples, taken_s, job.spectrum
        )
        if stream.withheld or len(tracked) < len(detections):
            stream.note_withheld(detections, tracked)
        account, spectrum = stream.account, job.spectrum
        if spectrum:
            account.noise_power, account.dc_power = spectrum.noise_power, spectrum.dc_power
            account.clipping = spectrum.clipped
        account.clipped_samples += job.span.fresh_count * account.clipping
        return job.changed(detections=tracked)

    def send(self, item: Item, timeout_s: float) -> bool:
        if isinstance(item, End) or not (stream := self._arrived(item)):
            return True
        if isinstance(item, Job):
            self._send_detections(stream, item)
            if item.pulses is not None and len(item.pulses):
                self._send_pulses(stream, item.span, item.pulses)
            if item.overflow > 0:
                self._report_overflow(stream, item.overflow)
        elif isinstance(item, Failure):
            stream.account.add("dropped", item.span.fresh_count)
            stream.account.add("failures", 1)
            stream.error = item.error
        else:
            self._send_status(stream, item)
        self.idle()
        return True

    def idle(self) -> None:
        """Attends to dashboards' requests, and to what the monitor has to say."""
        for _ in range(REQUESTS_AT_ONCE):
            if not self._socket.poll(0):
                break
            try:
                self._answer(unpack_request(self._socket.recv()))
            except InputError as error:
                self._monitor.errors.append(str(error))
        for message in self._monitor.messages():
            self._socket.send_multipart(wire.pack_output(*message))
        while self._monitor.errors:
            self._report_error(self._monitor.errors.popleft())

    def close(self) -> None:
        self._monitor.close()
        self.idle()
        close_socket(self._socket)

    def _answer(self, request: dict[str, Any] | None) -> None:
        if request:
            self._monitor.answer(request)
        if request and request["request"] == "roll_call":
            for stream in self._streams.values():
                stream.asked = stream.counts != NO_COUNTS

    def _report_error(self, text: str) -> None:
        """It goes out with the nameless stream's next status."""
        log.error("%s", text)
        self._ledger.stage("publish").errors += 1
        self._ledger.accounts[0].add("failures", 1)
        if nameless := self._streams.get(0):
            nameless.error = text

    def _report_overflow(self, stream: _Stream, count: int) -> None:
        if not stream.error:  # once for each status
            stream.error = overflow_text(count)
            log.warning("stream %s: %s", stream.name, stream.error)
        self._ledger.overflow += count
        stream.account.add("failures", 1)

    def _arrived(self, item: Job | Status | Failure) -> _Stream | None:
        """Its stream; None if it comes so late that it has been counted as shed."""
        key = item.key
        if not self._ledger.reconcile(key, item.forwarded):
            return None
        stream = self._streams.get(key.row)
        if not stream or stream.key != key:
            name, account = (
                item.stream if isinstance(item, Status) else item.span.stream,
                self._ledger.accounts[key.row],
            )
            stream = self._streams[key.row] = _Stream(name, key, account)
            account.published_name = name[: wire.MAX_STREAM_NAME].encode()
        return stream

    def _send_detections(self, stream: _Stream, job: Job) -> None:
        span, account = job.span, stream.account
        body = {"start_sample": span.fresh_sample, "stop_sample": span.stop_sample, "time_ns": span.time_ns}
        detections = [detection.to_dict() for detection in job.detections]
        account.last_emission_id = max([account.last_emission_id, *(found.emission_id for found in job.detections)])
        latency_s = max(time.time_ns() - job.arrived_ns, 0) / 1e9
        self._ledger.frame_latency.observe(latency_s)
        stream.latencies_s.append([job.ingest_s, job.preprocess_s, job.infer_s, job.publish_s, latency_s])
        self._send("detections", stream, body | vars(span.tuning) | {"detections": detections}, span.fresh_count)

    def _send_pulses(self, stream: _Stream, span: Span, pulses: np.ndarray) -> None:
        ids = stream.ids_used + pulses[:, PULSE_COLUMNS.index("emission_id")].astype(int)
        if not (shown := ~np.isin(ids, list(stream.withheld))).any():
            return
        columns = dict(zip(PULSE_COLUMNS, pulses[shown].T.tolist(), strict=True))
        columns["emission_id"] = ids[shown].tolist()
        body = {"start_sample": span.fresh_sample, "time_ns": span.time_ns, "sample_rate": span.tuning.sample_rate}
        self._send("pulses", stream, body | columns)

    def _send_status(self, stream: _Stream, status: Status) -> None:
        """Only if something has changed."""
        if status.ended:  # so that its last status is its last message
            self._monitor.end(stream.name)
            self.idle()
        analyzed, dropped, failures = map(stream.account.count, ("analyzed", "dropped", "failures"))
        counts = {"received": status.received, "analyzed": analyzed, "lost": status.lost, "shed": status.shed + dropped}
        counts |= {"errors": status.errors + failures, "ended": status.ended}
        if counts != stream.counts or stream.asked:
            error = stream.error or (status.error if counts["errors"] != stream.counts["errors"] else None)
            means_s = [sum(column) / len(column) for column in zip(*stream.latencies_s, strict=True)]
            latency_s = dict(zip((*STAGES, "frame"), means_s, strict=False))
            self._send("status", stream, counts | {"error": error, "latency_s": latency_s})
            stream.counts, stream.error, stream.asked = counts, None, False
            stream.latencies_s.clear()
        if status.ended:
            stream.account.noise_power = 0.0
            del self._streams[status.key.row]

    def _send(self, kind: str, stream: _Stream, body: dict[str, Any], analyzed: int = 0) -> None:
        """It is counted before it is sent, so that one which a kill takes leaves a gap in ``seq``."""
        sent, index = stream.account.sent, wire.KINDS.index(kind)
        parts = wire.pack_output(kind, stream.name, sent[index], body)
        sent[index] += 1
        stream.account.add("analyzed", analyzed)
        self._socket.send_multipart(parts)
