"""A bounded, ordered link from one stage to the next.

Over ``inproc://`` a message is only a signal that an item lies ready, so that arrays stay where they are, GPU included.
"""

import threading
from collections import deque

import zmq

from emitscope.analysis.framing import FRAME_SAMPLES
from emitscope.pipeline import codec
from emitscope.pipeline.items import Item, Job
from emitscope.protocol.access import Access
from emitscope.protocol.sockets import close_socket, milliseconds, open_socket

QUEUED_ITEMS = 2
"""At each end. Frames wait at ingest instead, where they are smallest and can be shed."""
QUEUED_SAMPLES = 3 * FRAME_SAMPLES
"""With this many ready or being worked on, a stage takes no more: a transformed frame is 35 bytes a sample."""
LINGER_MS = 2000


class _Ready:
    """The items that have come, and that the stage has not yet taken."""

    def __init__(self) -> None:
        self.items: deque[Item] = deque()
        self._working = 0
        """The samples of the item that was last taken, until the stage has finished with it."""
        self._changed = threading.Condition()

    def jobs(self) -> list[Job]:
        return [item for item in self.items.copy() if isinstance(item, Job)]

    def has_room(self, timeout_s: float = 0.0) -> bool:
        with self._changed:
            return self._changed.wait_for(
                lambda: self._working + sum(map(_sample_count, self.jobs())) < QUEUED_SAMPLES, timeout_s
            )

    def take(self) -> Item | None:
        with self._changed:
            item = self.items.popleft() if self.items else None
            self._working = _sample_count(item) if isinstance(item, Job) else 0
            return item

    def finish(self) -> None:
        with self._changed:
            self._working = 0
            self._changed.notify()


def _sample_count(job: Job) -> int:
    return job.span.stop_sample - job.span.first_sample


_in_process: dict[str, _Ready] = {}


class LinkIn:
    """Binds. Open it before its `LinkOut` when both are in one process."""

    def __init__(self, endpoint: str, access: Access | None = None) -> None:
        self._endpoint, self._local = endpoint, endpoint.startswith("inproc:")
        options = {zmq.RCVHWM: QUEUED_ITEMS, zmq.MAXMSGSIZE: codec.MAX_PART_BYTES}
        self._socket = open_socket(zmq.PULL, endpoint, options, bind=True, access=access)
        self._ready = _Ready()
        if self._local:
            _in_process[endpoint] = self._ready

    def depth(self) -> int:
        return len(self._ready.jobs())

    def receive(self, timeout_s: float) -> Item | None:
        self._ready.finish()
        if self._local:
            if not self._socket.poll(milliseconds(timeout_s)):
                return None
            self._socket.recv()
        else:  # ZeroMQ does not tell its queue's length, so what has arrived is taken out to be counted
            items = self._ready.items
            while (
                len(items) <= QUEUED_ITEMS
                and self._ready.has_room()
                and self._socket.poll(0 if items else milliseconds(timeout_s))
            ):
                items.append(codec.decode([part.buffer for part in self._socket.recv_multipart(copy=False)]))
        return self._ready.take()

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
            if not self._ready.has_room(timeout_s):
                return False
            self._ready.items.append(item)
            self._socket.send(b"")
            return True
        try:
            self._socket.send_multipart(codec.encode(item), zmq.DONTWAIT, copy=False)
        except zmq.Again:  # the next stage went away just now
            return False
        return True

    def close(self) -> None:
        close_socket(self._socket)
