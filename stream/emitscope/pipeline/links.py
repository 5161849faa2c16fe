"""A bounded, ordered link from one stage to the next.

Over ``inproc://`` a message is only a signal that an item lies ready, so that arrays stay where they are, GPU included.
"""

import threading
from collections import deque
from contextlib import suppress

import zmq

from emitscope.analysis.framing import LEAST_FRAME_SAMPLES, TILE_SAMPLES
from emitscope.pipeline import codec
from emitscope.pipeline.items import Item, Job
from emitscope.protocol.access import Access
from emitscope.protocol.sockets import close_socket, milliseconds, open_socket

QUEUED_ITEMS = 2
"""At each end. Frames wait at ingest instead, where they are smallest and can be shed."""
LINGER_MS = 2000


class _Ready:
    """The items that have come, and that the stage has not yet taken."""

    def __init__(self, room_samples: int) -> None:
        self._items: deque[Item] = deque()
        self._room_samples, self._changed = room_samples, threading.Condition(threading.Lock())
        self.jobs = self._samples = 0
        self._waiting = False

    def __len__(self) -> int:
        return len(self._items)

    def has_room(self) -> bool:
        return self._samples < self._room_samples

    def put(self, item: Item, timeout_s: float = 0.0) -> bool:
        """False if there was no room in time. It can be taken meanwhile, so that a busy stage can get a frame ahead."""
        with self._changed:
            room_samples = self._room_samples + _size(item)
            self._items.append(item)
            self._count(item, 1)
            if not (accepted := self._changed.wait_for(lambda: self._samples < room_samples, timeout_s)):
                self._count(self._items.pop(), -1)
            return accepted

    def must_signal(self) -> bool:
        """Whether the stage is waiting. It is told only once."""
        with self._changed:
            waiting, self._waiting = self._waiting, False
            return waiting

    def must_wait(self) -> bool:
        with self._changed:
            self._waiting = not self._items
            return self._waiting

    def take(self) -> Item | None:
        with self._changed:
            if not self._items:
                return None
            self._count(item := self._items.popleft(), -1)
            self._changed.notify()
            return item

    def _count(self, item: Item, sign: int) -> None:
        self.jobs += sign * isinstance(item, Job)
        self._samples += sign * _size(item)


def _size(item: Item) -> int:
    length = len(item.samples) if isinstance(item, Job) and item.samples is not None else 0
    return max(length, LEAST_FRAME_SAMPLES // 2)


_in_process: dict[str, _Ready] = {}


class LinkIn:
    """Binds. Open it before its `LinkOut` when both are in one process.

    It takes no more once ``room_tiles`` are waiting: with its tiles, a frame is about 26 bytes a sample.
    """

    def __init__(self, endpoint: str, access: Access | None = None, room_tiles: int = 1) -> None:
        self._endpoint, self._local = endpoint, endpoint.startswith("inproc:")
        options = {zmq.RCVHWM: QUEUED_ITEMS, zmq.MAXMSGSIZE: codec.MAX_PART_BYTES}
        self._socket = open_socket(zmq.PULL, endpoint, options, bind=True, access=access)
        self._ready = _Ready(room_tiles * TILE_SAMPLES)
        if self._local:
            _in_process[endpoint] = self._ready

    def depth(self) -> int:
        return self._ready.jobs

    def receive(self, timeout_s: float) -> Item | None:
        if not self._local:  # ZeroMQ does not tell its queue's length, so what has arrived is taken out to be counted
            while self._ready.has_room() and self._socket.poll(0 if len(self._ready) else milliseconds(timeout_s)):
                self._ready.put(codec.decode([part.buffer for part in self._socket.recv_multipart(copy=False)]))
        while self._local and timeout_s and self._ready.must_wait() and self._socket.poll(milliseconds(timeout_s)):
            self._socket.recv()  # which may be left from an item that was taken without it
        return self._ready.take()

    def close(self) -> None:
        _in_process.pop(self._endpoint, None)
        close_socket(self._socket)


class LinkOut:
    def __init__(self, endpoint: str, access: Access | None = None) -> None:
        # ZeroMQ learns late that a queue has emptied, so a signal could be refused with none there to wake the stage.
        queued = 0 if endpoint.startswith("inproc:") else QUEUED_ITEMS
        options = {zmq.SNDHWM: queued, zmq.IMMEDIATE: 1, zmq.LINGER: LINGER_MS}
        self._socket = open_socket(zmq.PUSH, endpoint, options, bind=False, access=access)
        self._ready = _in_process.get(endpoint)

    def send(self, item: Item, timeout_s: float) -> bool:
        """False if the next stage had no room in time."""
        if self._ready is not None:
            if not self._ready.put(item, timeout_s):
                return False
            if self._ready.must_signal():
                with suppress(zmq.Again):  # it has closed
                    self._socket.send(b"", zmq.DONTWAIT)
            return True
        if not self._socket.poll(milliseconds(timeout_s), zmq.POLLOUT):
            return False
        try:
            self._socket.send_multipart(codec.encode(item), zmq.DONTWAIT, copy=False)
        except zmq.Again:  # the next stage went away just now
            return False
        return True

    def close(self) -> None:
        close_socket(self._socket)
