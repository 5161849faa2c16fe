"""The last stage: joins frames into emissions, and sends the results to whoever subscribes."""

import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from typing import Any

import zmq

from emitscope import wire
from emitscope.analysis.joining import Joiner
from emitscope.records import Detection
from emitscope.sockets import close_socket, open_socket
from emitscope.stages.items import Failure, Item, Job, Status
from emitscope.stages.links import LINGER_MS
from emitscope.stages.metrics import Metrics

QUEUED_MESSAGES = 10_000
"""For each subscriber. One that falls further behind misses messages, as its ``seq`` shows."""


@dataclass
class _Stream:
    joiner: Joiner = field(default_factory=Joiner)
    sent: Counter[str] = field(default_factory=Counter)
    at_ingest: Status = field(default_factory=lambda: Status(""))
    analyzed: int = 0
    dropped: int = 0
    """Samples that left ingest and were never analysed."""
    failures: int = 0
    accounted: int | None = None


class Publisher:
    """`join` is the stage's work, and the rest its `Outbox`."""

    def __init__(self, endpoint: str, metrics: Metrics) -> None:
        self._socket = open_socket(zmq.PUB, endpoint, {zmq.SNDHWM: QUEUED_MESSAGES, zmq.LINGER: LINGER_MS}, bind=True)
        self.endpoint = self._socket.getsockopt_string(zmq.LAST_ENDPOINT)
        self._metrics = metrics
        self._streams: defaultdict[str, _Stream] = defaultdict(_Stream)

    def join(self, job: Job) -> list[Detection]:
        return self._streams[job.span.stream].joiner.add(job.span, job.content)[0]

    def send(self, item: Item, timeout_s: float) -> bool:
        if isinstance(item, Job):
            self._account(item.span.stream, item.forwarded, item.span.fresh_count)
            self._send_detections(item)
        elif isinstance(item, Status):
            self._account(item.stream, item.forwarded).at_ingest = item
            self._send_status(item)
        elif isinstance(item, Failure):
            self._account(item.span.stream, item.forwarded)
            stream = self._account(item.span.stream, item.forwarded + item.span.fresh_count)
            stream.failures += 1
            self._send_status(replace(stream.at_ingest, stream=item.span.stream, error=item.error))
        return True

    def close(self) -> None:
        close_socket(self._socket)

    def _account(self, name: str, forwarded: int, analyzed: int = 0) -> _Stream:
        """What left ingest and has not come by now failed on the way, or was in a stage that died."""
        stream = self._streams[name]
        if stream.accounted is None or forwarded < stream.accounted:  # this stage, or ingest, has restarted
            stream.accounted, stream.analyzed, stream.dropped = forwarded, forwarded, 0
        self._metrics.samples["shed"].inc(forwarded - stream.accounted)
        self._metrics.samples["analyzed"].inc(analyzed)
        stream.dropped += forwarded - stream.accounted
        stream.analyzed += analyzed
        stream.accounted = forwarded + analyzed
        return stream

    def _send_detections(self, job: Job) -> None:
        span = job.span
        self._metrics.frame_latency.observe(max(time.time_ns() - job.arrived_ns, 0) / 1e9)
        body = {"start_sample": span.fresh_sample, "stop_sample": span.stop_sample, "time_ns": span.time_ns}
        detections = [detection.to_dict() for detection in job.content]
        self._send("detections", span.stream, body | vars(span.tuning) | {"detections": detections})

    def _send_status(self, status: Status) -> None:
        stream = self._streams[status.stream]
        counts = {
            "received": status.received,
            "analyzed": stream.analyzed,
            "lost": status.lost,
            "shed": status.shed + stream.dropped,
        }
        health = {"errors": status.errors + stream.failures, "error": status.error, "ended": status.ended}
        self._send("status", status.stream, counts | health)
        if status.ended:
            del self._streams[status.stream]

    def _send(self, kind: str, name: str, body: dict[str, Any]) -> None:
        sent = self._streams[name].sent
        self._socket.send_multipart(wire.pack_output(kind, name, sent[kind], body))
        sent[kind] += 1
