"""Emitscope's own input: a PULL socket that any number of senders push to."""

import zmq

from emitscope.protocol import wire
from emitscope.protocol.access import Access
from emitscope.protocol.sockets import close_socket, milliseconds, open_socket
from emitscope.samples import Chunk, SampleFormat
from emitscope.sources.misreading import FormatCheck
from emitscope.sources.radios.streams import PerStream

RECEIVE_QUEUE = 8
"""For each sender."""
CUT_OFF_BYTES = 2 * wire.MAX_MESSAGE_BYTES
"""ZeroMQ hangs up on a larger part unread, but tells nobody. One that is merely too large is read, to be named."""


class PushSource:
    can_wait = False

    def __init__(self, endpoint: str, access: Access | None = None) -> None:
        options = {zmq.RCVHWM: RECEIVE_QUEUE, zmq.MAXMSGSIZE: CUT_OFF_BYTES}
        self._socket = open_socket(zmq.PULL, endpoint, options, bind=True, access=access)
        self._checks = PerStream[tuple[str, str], FormatCheck](lambda key: FormatCheck(f"stream {key[0]}"))

    def receive(self, timeout_s: float) -> Chunk | None:
        try:
            parts = self._socket.recv_multipart(zmq.DONTWAIT, copy=False)
        except zmq.Again:  # asking first would cost a fast stream as much as the message does
            return self.receive(0) if timeout_s and self._socket.poll(milliseconds(timeout_s)) else None
        return wire.unpack_input([part.buffer for part in parts], self._check)

    def close(self) -> None:
        close_socket(self._socket)

    def _check(self, stream: str, kind: SampleFormat, payload: wire.Buffer) -> None:
        self._checks[stream, kind.name].add(kind, payload)
