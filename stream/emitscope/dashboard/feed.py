"""The dashboard's connection to one pipeline."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgpack
import zmq
import zmq.asyncio
from zmq.utils.monitor import parse_monitor_message

from emitscope.dashboard.view import PipelineView, Record, View
from emitscope.protocol import wire
from emitscope.protocol.access import Access
from emitscope.protocol.requests import pack_request
from emitscope.protocol.sockets import attach, close_socket, new_socket
from emitscope.throttle import throttled_logger

KINDS = ("emitters", "status", "waterfall")
"""Not the detections, of which there may be thousands a second."""
RECONNECT_S, REFUSED_S = 0.2, 3.0
ANSWER_S = 5.0
_OPTIONS = {
    zmq.HEARTBEAT_IVL: 1000,
    zmq.HEARTBEAT_TIMEOUT: 4000,
    zmq.CONNECT_TIMEOUT: 2000,
    zmq.RCVHWM: 10_000,
    zmq.MAXMSGSIZE: 2**26,
}
_REFUSALS = zmq.EVENT_HANDSHAKE_FAILED_AUTH | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL | zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL

log = throttled_logger(__name__)


class Feed:
    def __init__(self, view: View, pipeline: PipelineView, access: Access) -> None:
        self.pipeline, self._view, self._access = pipeline, view, access
        self._socket: zmq.asyncio.Socket | None = None
        self._next_seq: dict[str, int] = {}
        self._waiting: dict[asyncio.Future[Record], tuple[str, int]] = {}

    async def run(self) -> None:
        """For ever. Each connection has a new socket, since ZeroMQ gives up on one that was refused or cut short."""
        while True:
            with self._connecting() as (socket, events):
                await self._listen(socket, events)
            await asyncio.sleep(REFUSED_S if self.pipeline.state == "refused" else RECONNECT_S)

    async def ask(self, kind: str, emitter_id: int, answer: str, **fields: Any) -> Record | None:
        """The emitter's next event of the kind ``answer``; None if the pipeline is away."""
        if not self._socket:
            return None
        future: asyncio.Future[Record] = asyncio.get_running_loop().create_future()
        self._waiting[future] = answer, emitter_id
        try:
            await self._socket.send(pack_request(kind, emitter_id=emitter_id, **fields))
            return await asyncio.wait_for(future, ANSWER_S)
        except TimeoutError:
            return None
        finally:
            del self._waiting[future]

    @contextmanager
    def _connecting(self) -> Iterator[tuple[zmq.asyncio.Socket, zmq.asyncio.Socket]]:
        plain = new_socket(zmq.XSUB, self.pipeline.endpoint, _OPTIONS)
        monitor = plain.get_monitor_socket(zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED | _REFUSALS)
        socket, events = zmq.asyncio.Socket(plain), zmq.asyncio.Socket(monitor)
        try:
            attach(plain, self.pipeline.endpoint, bind=False, access=self._access)
            yield socket, events
        finally:
            self._socket = None
            plain.disable_monitor()
            events.close(0)
            socket.close(0)
            monitor.close()
            close_socket(plain)

    async def _listen(self, socket: zmq.asyncio.Socket, events: zmq.asyncio.Socket) -> None:
        """Until the connection ends."""
        event = parse_monitor_message(await events.recv_multipart())["event"]
        if event != zmq.EVENT_HANDSHAKE_SUCCEEDED:
            if event & _REFUSALS:
                self._set_state("refused", "refuses the connection; check the keys at both ends")
            return
        for kind in KINDS:
            await socket.send(f"\1{kind}.".encode())
        self._socket = socket
        await self._call_roll(socket)
        self._set_state("connected", "is connected again" if self.pipeline.state != "connecting" else "")
        reading = asyncio.create_task(self._read(socket))
        try:
            await events.recv_multipart()
        finally:
            reading.cancel()
            await asyncio.wait([reading])
        self._set_state("reconnecting", "")

    async def _read(self, socket: zmq.asyncio.Socket) -> None:
        while True:
            parts = await socket.recv_multipart()
            try:
                if not self._take(parts[0].partition(b".")[0], msgpack.unpackb(parts[1])):
                    await self._call_roll(socket)
            except (ValueError, TypeError, LookupError, msgpack.UnpackException) as error:
                log.warning("pipeline %s sent a message that cannot be read: %r", self.pipeline.name, error)
            await asyncio.sleep(0)  # a message that is already there does not let the page's requests in

    async def _call_roll(self, socket: zmq.asyncio.Socket) -> None:
        self._next_seq.clear()
        self._view.clear(self.pipeline)
        await socket.send(pack_request("roll_call"))

    def _take(self, kind: bytes, message: Record) -> bool:
        """False if events were missed before it."""
        if message["version"] != wire.VERSION:
            raise ValueError(f"its version is {message['version']}, not {wire.VERSION}")
        name, seq = message["stream"], message["seq"]
        if kind == b"waterfall":
            self._view.add_strip(self.pipeline, message)
        elif kind == b"status":
            self.pipeline.stream(name).add_status(message)
        else:
            for event in message["events"]:
                self._view.add_event(self.pipeline, event)
                for future, awaited in self._waiting.items():
                    if awaited == (event["event"], event.get("emitter", {}).get("id")) and not future.done():
                        future.set_result(event)
            expected, self._next_seq[name] = self._next_seq.get(name, seq), seq + 1
            return seq <= expected
        return True

    def _set_state(self, state: str, news: str) -> None:
        if news and state != self.pipeline.state:
            log.warning("pipeline %s at %s %s", self.pipeline.name, self.pipeline.endpoint, news)
        self.pipeline.state = state
