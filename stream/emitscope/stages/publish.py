"""The last stage: joins frames into emissions, and sends the results to whoever subscribes."""

import time
from dataclasses import dataclass, field, replace
from typing import Any

import zmq

from emitscope import wire
from emitscope.access import Access
from emitscope.analysis.joining import Joiner
from emitscope.records import Detection
from emitscope.sockets import close_socket, open_socket
from emitscope.stages.items import End, Failure, Item, Job, Status, Ticket
from emitscope.stages.ledger import Account, Ledger
from emitscope.stages.links import LINGER_MS

QUEUED_MESSAGES = 10_000
"""For each subscriber. One that falls further behind misses messages, as its ``seq`` shows."""
MAX_SUBSCRIPTION_BYTES = 4096
NO_COUNTS = {"received": 0, "analyzed": 0, "lost": 0, "shed": 0, "errors": 0, "ended": False}


@dataclass
class _Stream:
    name: str
    ticket: Ticket
    account: Account
    ids_used: int
    """By the process that this one replaces."""
    joiner: Joiner = field(default_factory=Joiner)
    counts: dict[str, int] = field(default_factory=NO_COUNTS.copy)
    """As last published."""
    error: str | None = None
    """A frame's failure, which the next status reports."""


class Publisher:
    """`join` is the stage's work, and the rest its `Outbox`."""

    def __init__(self, endpoint: str, ledger: Ledger, access: Access | None = None) -> None:
        options = {zmq.SNDHWM: QUEUED_MESSAGES, zmq.LINGER: LINGER_MS, zmq.MAXMSGSIZE: MAX_SUBSCRIPTION_BYTES}
        self._socket = open_socket(zmq.PUB, ledger.published_at or endpoint, options, bind=True, access=access)
        ledger.published_at = self._socket.getsockopt_string(zmq.LAST_ENDPOINT)
        self._ledger = ledger
        self._streams: dict[int, _Stream] = {}
        """By their rows in the ledger."""

    def join(self, job: Job) -> list[Detection]:
        if not (stream := self._arrived(job)):
            return []
        detections = stream.joiner.add(job.span, job.content)[0]
        if stream.ids_used:
            return [replace(found, emission_id=stream.ids_used + found.emission_id) for found in detections]
        return detections

    def send(self, item: Item, timeout_s: float) -> bool:
        if isinstance(item, End) or not (stream := self._arrived(item)):
            return True
        if isinstance(item, Job):
            self._send_detections(stream, item)
        elif isinstance(item, Failure):
            stream.account.add("dropped", item.span.fresh_count)
            stream.account.add("failures", 1)
            stream.error = item.error
        else:
            self._send_status(stream, item)
        return True

    def close(self) -> None:
        close_socket(self._socket)

    def _arrived(self, item: Job | Status | Failure) -> _Stream | None:
        """Its stream; None if it comes so late that it has been counted as shed."""
        ticket = item.ticket
        if not self._ledger.reconcile(ticket, item.forwarded):
            return None
        stream = self._streams.get(ticket.row)
        if not stream or stream.ticket != ticket:
            name, account = (
                item.stream if isinstance(item, Status) else item.span.stream,
                self._ledger.accounts[ticket.row],
            )
            stream = self._streams[ticket.row] = _Stream(name, ticket, account, account.last_emission_id)
        return stream

    def _send_detections(self, stream: _Stream, job: Job) -> None:
        span, account = job.span, stream.account
        body = {"start_sample": span.fresh_sample, "stop_sample": span.stop_sample, "time_ns": span.time_ns}
        detections = [detection.to_dict() for detection in job.content]
        account.last_emission_id = max([account.last_emission_id, *(found.emission_id for found in job.content)])
        self._ledger.frame_latency.observe(max(time.time_ns() - job.arrived_ns, 0) / 1e9)
        self._send("detections", stream, body | vars(span.tuning) | {"detections": detections}, span.fresh_count)

    def _send_status(self, stream: _Stream, status: Status) -> None:
        """Only if something has changed."""
        analyzed, dropped, failures = map(stream.account.count, ("analyzed", "dropped", "failures"))
        counts = {"received": status.received, "analyzed": analyzed, "lost": status.lost, "shed": status.shed + dropped}
        counts |= {"errors": status.errors + failures, "ended": status.ended}
        if counts != stream.counts:
            error = stream.error or (status.error if counts["errors"] != stream.counts["errors"] else None)
            self._send("status", stream, counts | {"error": error})
            stream.counts, stream.error = counts, None
        if status.ended:
            del self._streams[status.ticket.row]

    def _send(self, kind: str, stream: _Stream, body: dict[str, Any], analyzed: int = 0) -> None:
        """It is booked before it is sent, so that one which a kill takes leaves a gap in ``seq``."""
        sent, index = stream.account.sent, wire.KINDS.index(kind)
        parts = wire.pack_output(kind, stream.name, sent[index], body)
        sent[index] += 1
        stream.account.add("analyzed", analyzed)
        self._socket.send_multipart(parts)
