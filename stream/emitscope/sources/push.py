"""Emitscope's own input: a PULL socket that any number of senders push to."""

import zmq

from emitscope import wire
from emitscope.samples import Chunk
from emitscope.sockets import close_socket, milliseconds, open_socket

QUEUED_MESSAGES = 16
"""For each sender."""


class PushSource:
    can_wait = False

    def __init__(self, endpoint: str) -> None:
        options = {zmq.RCVHWM: QUEUED_MESSAGES, zmq.MAXMSGSIZE: wire.MAX_MESSAGE_BYTES}
        self._socket = open_socket(zmq.PULL, endpoint, options, bind=True)

    def receive(self, timeout_s: float) -> Chunk | None:
        if not self._socket.poll(milliseconds(timeout_s)):
            return None
        return wire.unpack_input([part.buffer for part in self._socket.recv_multipart(copy=False)])

    def close(self) -> None:
        close_socket(self._socket)
