"""A bounded, ordered link from one stage to the next.

Over ``inproc://`` a message is only a signal that an item lies ready, so that arrays stay where they are, GPU included.
"""

from collections import deque

import zmq

from emitscope.access import Access
from emitscope.sockets import close_socket, milliseconds, open_socket
from emitscope.stages import codec
from emitscope.stages.items import Item, Job

QUEUED_ITEMS = 2
"""At each end. Frames wait at ingest instead, where they are smallest and can be shed."""
LINGER_MS = 2000

_in_process: dict[str, deque[Item]] = {}


class LinkIn:
    """Binds. Open it before its `LinkOut` when both are in one process."""

    def __init__(self, endpoint: str, access: Access | None = None) -> None:
        self._endpoint, self._local = endpoint, endpoint.startswith("inproc:")
        options = {zmq.RCVHWM: QUEUED_ITEMS, zmq.MAXMSGSIZE: codec.MAX_PART_BYTES}
        self._socket = open_socket(zmq.PULL, endpoint, options, bind=True, access=access)
        self._ready: deque[Item] = deque()
        if self._local:
            _in_process[endpoint] = self._ready

    def depth(self) -> int:
        return sum(isinstance(item, Job) for item in self._ready.copy())

    def receive(self, timeout_s: float) -> Item | None:
        if self._local:
            if not self._socket.poll(milliseconds(timeout_s)):
                return None
            self._socket.recv()
        else:  # ZeroMQ does not tell its queue's length, so what has arrived is taken out to be counted
            while len(self._ready) <= QUEUED_ITEMS and self._socket.poll(0 if self._ready else milliseconds(timeout_s)):
                self._ready.append(codec.decode([part.buffer for part in self._socket.recv_multipart(copy=False)]))
        return self._ready.popleft() if self._ready else None

    def close(self) -> None:
        _in_process.pop(self._endpoint, None)
        close_socket(self._socket)


class LinkOut:
    def __init__(self, endpoint: str, access: Access | None = None) -> None:
        options = {zmq.SNDHWM: QUEUED_ITEMS, zmq.IMMEDIATE: 1, zmq.LINGER: LINGER_MS}
        self._socket = open_socket(zmq.PUSH, endpoint, options, bind=False, access=access)
        self._ready = _in_process.get(endpoint)

    def send(self, item: Item, timeout_s: float) -> bool:
        """False if the next stage had no room in time."""
        if not self._socket.poll(milliseconds(timeout_s), zmq.POLLOUT):
            return False
        if self._ready is not None:
            self._ready.append(item)
            self._socket.send(b"")
            return True
        try:
            self._socket.send_multipart(codec.encode(item), zmq.DONTWAIT, copy=False)
        except zmq.Again:  # the next stage went away just now
            return False
        return True

    def close(self) -> None:
        close_socket(self._socket)
