"""The dashboard's connection to one pipeline."""

import asyncio
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import msgpack
import zmq
import zmq.asyncio
from zmq.utils.monitor import parse_monitor_message

from emitscope.dashboard.streams import PipelineView, Record
from emitscope.dashboard.view import DashboardView
from emitscope.monitor import questions
from emitscope.monitor.history import store
from emitscope.protocol import wire
from emitscope.protocol.access import Access
from emitscope.protocol.requests import AboutCapture, AboutEmitter, EmitterEdit, Question, pack_request
from emitscope.protocol.sockets import attach, close_socket, new_socket
from emitscope.samples import InputError
from emitscope.throttle import throttled_logger

SUBSCRIBED_KINDS = ("emitters", "status", "waterfall")
"""Not the detections, of which there may be thousands a second."""
RECONNECT_S, REFUSED_S = 0.2, 3.0
ANSWER_S, SLOW_ANSWER_S = 5.0, 30.0
"""The second is for a month of spectra, or a piece of a capture over a slow link."""
_OPTIONS = {
    zmq.HEARTBEAT_IVL: 1000,
    zmq.HEARTBEAT_TIMEOUT: 4000,
    zmq.CONNECT_TIMEOUT: 2000,
    zmq.RCVHWM: 10_000,
    zmq.MAXMSGSIZE: 2**26,
}
_REFUSALS = zmq.EVENT_HANDSHAKE_FAILED_AUTH | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL | zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL

log = throttled_logger(__name__)


class Subscription(NamedTuple):
    name: str
    endpoint: str
    access: Access = Access()
    history: Path | None = None
    """Its history file, if that is on this host. Reading it here costs the pipeline nothing, and outlasts it."""
    temporary: bool = False
    """That file will be deleted."""


class Feed:
    def __init__(self, view: DashboardView, pipeline: PipelineView, subscription: Subscription) -> None:
        self.pipeline, self.subscription, self._view = pipeline, subscription, view
        self._socket: zmq.asyncio.Socket | None = None
        self._next_seq: dict[str, int] = {}
        self._reply_to, self._question_numbers = secrets.token_hex(8), count()
        self._waiting: dict[asyncio.Future[Record | None], tuple[str, int]] = {}
        """Each with the kind of what it waits for, and that one's number."""

    async def run(self) -> None:
        """For ever. Each connection has a new socket, since ZeroMQ gives up on one that was refused or cut short."""
        while True:
            with self._connecting() as (socket, events):
                await self._listen(socket, events)
            await asyncio.sleep(REFUSED_S if self.pipeline.state == "refused" else RECONNECT_S)

    async def edit(self, emitter_id: int, changes: EmitterEdit) -> bool:
        """False if the pipeline is away."""
        request = pack_request("edit", emitter_id=emitter_id, changes=changes)
        return await self._reply(request, ("changed", emitter_id), ANSWER_S) is not None

    async def question(self, question: Question) -> Record:
        """The history's answer, or an ``error``."""
        if self.subscription.history and not isinstance(question, AboutCapture):
            return await asyncio.to_thread(_answer_from, self.subscription.history, question)
        seq = next(self._question_numbers)
        request = pack_request("ask", reply_to=self._reply_to, seq=seq, question=question)
        timeout_s = ANSWER_S if isinstance(question, AboutEmitter) else SLOW_ANSWER_S
        answer = await self._reply(request, ("answer", seq), timeout_s)
        return answer or {"error": f"its pipeline {'has ended' if self.pipeline.has_ended else 'does not answer'}"}

    async def _reply(self, request: bytes, awaited: tuple[str, int], timeout_s: float) -> Record | None:
        if not self._socket:
            return None
        future: asyncio.Future[Record | None] = asyncio.get_running_loop().create_future()
        self._waiting[future] = awaited
        try:
            await self._socket.send(request)
            return await asyncio.wait_for(future, timeout_s)
        except TimeoutError:
            return None
        finally:
            del self._waiting[future]

    def _hand_over(self, arrived: tuple[str, Any] | None, reply: Record | None) -> None:
        """To those who wait for it. With None, all give up."""
        for future, awaited in self._waiting.items():
            if arrived in (None, awaited) and not future.done():
                future.set_result(reply)

    @contextmanager
    def _connecting(self) -> Iterator[tuple[zmq.asyncio.Socket, zmq.asyncio.Socket]]:
        plain = new_socket(zmq.XSUB, self.pipeline.endpoint, _OPTIONS)
        monitor = plain.get_monitor_socket(zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED | _REFUSALS)
        socket, events = zmq.asyncio.Socket(plain), zmq.asyncio.Socket(monitor)
        try:
            attach(plain, self.pipeline.endpoint, bind=False, access=self.subscription.access)
            yield socket, events
        finally:
            self._socket = None
            self._hand_over(None, None)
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
        for topic in (*(f"{kind}." for kind in SUBSCRIBED_KINDS), f"answer.{self._reply_to}"):
            await socket.send(f"\1{topic}".encode())
        self._socket = socket
        await self._call_roll(socket)
        self._set_state("connected", "is connected again" if self.pipeline.state != "connecting" else "")
        reading = asyncio.create_task(self._read(socket))
        try:
            await events.recv_multipart()
            while await socket.poll(0) and not reading.done():  # its last messages tell whether it has ended
                await asyncio.sleep(0)
            await asyncio.sleep(0)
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
        self._view.begin_roll_call(self.pipeline)
        await socket.send(pack_request("roll_call"))

    def _take(self, kind: bytes, message: Record) -> bool:
        """False if events were missed before it."""
        if message["version"] != wire.VERSION:
            raise ValueError(f"its version is {message['version']}, not {wire.VERSION}")
        name, seq = message["stream"], message["seq"]
        self._view.set_history(self.pipeline, message.get("history_id", self.pipeline.history_id))
        if kind == b"answer":
            self._hand_over(("answer", seq), message)
        elif kind == b"waterfall":
            self._view.add_strip(self.pipeline, message)
        elif kind == b"status":
            self.pipeline.stream(name).add_status(message)
        else:
            for event in message["events"]:
                self._view.add_event(self.pipeline, event)
                self._hand_over((event["event"], event.get("emitter", {}).get("id")), event)
            expected, self._next_seq[name] = self._next_seq.get(name, seq), seq + 1
            return seq <= expected
        return True

    def _set_state(self, state: str, news: str) -> None:
        if news and state != self.pipeline.state:
            log.warning("pipeline %s at %s %s", self.pipeline.name, self.pipeline.endpoint, news)
        self.pipeline.state = state


def _answer_from(path: Path, question: Question) -> Record:
    try:
        with store.opened_to_read(path) as database:
            return questions.answer(question, Path(), database) if database else {}
    except InputError as error:
        return {"error": str(error)}
