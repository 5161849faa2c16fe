"""A source that outlives its connections."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from queue import Empty, SimpleQueue
from threading import Event, Thread
from typing import Protocol

from emitscope.protocol.wire import MessageError
from emitscope.samples import Chunk
from emitscope.sources.radios.address import Address

CONNECT_S, RETRY_S = 3.0, 0.2
RADIO_SILENT_S = 10.0
"""A receiver that should never pause is taken for gone after this long."""

Arrival = Chunk | MessageError

log = logging.getLogger(__name__)


class Connection(Protocol):
    def read(self, timeout_s: float) -> Iterable[Arrival]:
        """What has come, which may be nothing. Raises `OSError` once no more can."""

    def close(self) -> None: ...


class Reconnecting:
    """A `Source`. ``connect`` raises `OSError` if it cannot; it runs in a thread, since some radios take a minute."""

    can_wait = False

    def __init__(
        self,
        address: Address,
        connect: Callable[[], Connection],
        retry_s: float = RETRY_S,
        connection: Connection | None = None,
    ) -> None:
        self._address, self._connect, self._retry_s, self._connection = address, connect, retry_s, connection
        self._arrivals: Iterator[Arrival] = iter(())
        self._made: SimpleQueue[Connection | Exception] = SimpleQueue()
        self._connecting: Thread | None = None
        self._closed, self._broken = Event(), False

    def receive(self, timeout_s: float) -> Chunk | None:
        deadline_s, left_s = time.monotonic() + timeout_s, timeout_s
        try:
            while (arrival := next(self._arrivals, None)) is None and left_s >= 0:
                if connection := self._connection or self._new_connection(left_s):
                    self._arrivals = iter(connection.read(max(deadline_s - time.monotonic(), 0)))
                left_s = deadline_s - time.monotonic()
        except OSError as error:
            self._disconnect()
            raise MessageError(f"{self._address}: {error.strerror or error}; connecting again") from None
        if isinstance(arrival, MessageError):
            raise arrival
        return arrival

    def close(self) -> None:
        self._closed.set()
        if self._connecting:
            self._connecting.join(1.0)
            if not self._made.empty() and not isinstance(made := self._made.get(), Exception):
                self._connection = made
        self._disconnect()

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection, self._arrivals, self._broken = None, iter(()), True

    def _new_connection(self, timeout_s: float) -> Connection | None:
        if not self._connecting:
            self._connecting = Thread(target=self._keep_trying, name="connect", daemon=True)
            self._connecting.start()
        try:
            made = self._made.get(timeout=timeout_s)
        except Empty:
            return None
        self._connecting = None
        if isinstance(made, Exception):
            raise made
        self._connection = made
        return made

    def _keep_trying(self) -> None:
        reason = ""
        while not self._closed.wait(self._retry_s if reason or self._broken else 0):
            try:
                self._made.put(self._connect())
            except OSError as error:
                said, reason = reason, error.strerror or str(error)
                if reason != said:
                    log.warning("cannot reach %s: %s; trying until it answers", self._address, reason)
                continue
            except Exception as error:  # trying again would not help, so the reader must hear of it
                self._made.put(error)
            else:
                log.log(logging.INFO if reason else logging.DEBUG, "connected to %s", self._address)
            return
