"""The ``gnuradio:`` and ``gnuradio-push:`` sources, which connect to a flowgraph's ZMQ PUB or PUSH sink."""

import logging
from collections.abc import Iterator
from functools import partial

import zmq
from zmq.utils.monitor import recv_monitor_message

from emitscope.protocol.sockets import attach, close_socket, milliseconds, new_socket
from emitscope.protocol.wire import MessageError
from emitscope.samples import sample_format
from emitscope.sources.radios.address import Address, parse_address
from emitscope.sources.radios.gnuradio_stream import GnuRadioStream
from emitscope.sources.radios.reconnecting import CONNECT_S, Arrival, Reconnecting
from emitscope.sources.radios.streams import PerStream
from emitscope.sources.source import Overrides

MAX_SINK_MESSAGE_BYTES = 2**26
_OPTIONS = {
    zmq.RCVHWM: 16,
    zmq.MAXMSGSIZE: MAX_SINK_MESSAGE_BYTES,
    # Left to reconnect by itself, ZeroMQ would hide where a gap lies, and would give up after an oversize message.
    # Turning that off, with -1, would drop the messages still queued when the flowgraph ends.
    zmq.RECONNECT_IVL: 2**29,
    # These notice a cut link. ZeroMQ's own heartbeats would also cut a sound one that we are slow to read.
    zmq.TCP_KEEPALIVE: 1,
    zmq.TCP_KEEPALIVE_IDLE: 4,
    zmq.TCP_KEEPALIVE_INTVL: 2,
    zmq.TCP_KEEPALIVE_CNT: 3,
}

log = logging.getLogger(__name__)


def open_gnuradio(text: str, overrides: Overrides, *, push: bool = False) -> Reconnecting:
    address = parse_address("gnuradio-push" if push else "gnuradio", text, overrides, ["format", "follow"])
    kind = sample_format(address.given.format or "cf32_le")
    if not address.given.format:
        log.info("%s: reading complex floats; for another type of item give --format", address)
    streams = PerStream[str, GnuRadioStream](lambda key: GnuRadioStream(address, address.stream(key), kind))
    return Reconnecting(address, partial(_Connection, zmq.PULL if push else zmq.SUB, _endpoint(address), streams))


def _endpoint(address: Address) -> str:
    if address.place.startswith("ipc://"):
        return address.place
    host, port = address.host_and_port()
    return f"tcp://[{host}]:{port}" if ":" in host else f"tcp://{host}:{port}"


class _Connection:
    def __init__(self, kind: int, endpoint: str, streams: PerStream[str, GnuRadioStream]) -> None:
        self._streams, self._socket = streams, new_socket(kind, endpoint, _OPTIONS)
        if kind == zmq.SUB:
            self._socket.subscribe(b"")
        self._monitor = self._socket.get_monitor_socket(
            zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED | zmq.EVENT_CLOSED
        )
        try:
            self._connect(endpoint, "PUB" if kind == zmq.SUB else "PUSH")
        except BaseException:
            self.close()
            raise
        for stream in streams:
            stream.reconnected()

    def read(self, timeout_s: float) -> Iterator[Arrival]:
        ended = self._monitor.poll(0)  # asked first, so that everything sent before the end is read
        if not self._socket.poll(milliseconds(timeout_s)):
            if ended:
                raise ConnectionError(
                    f"the flowgraph went away, or sent a message over the limit of {MAX_SINK_MESSAGE_BYTES >> 20} MiB"
                )
            return
        *keys, message = self._socket.recv_multipart(copy=False)
        if len(keys) > 1:
            yield MessageError(f"a message has {len(keys) + 1} parts; a GNU Radio sink sends one, or two with a key")
        else:
            yield from self._streams[_printable(keys[0].buffer) if keys else ""].read(message.buffer)

    def close(self) -> None:
        self._socket.disable_monitor()
        self._monitor.close(0)
        close_socket(self._socket)

    def _connect(self, endpoint: str, sink: str) -> None:
        attach(self._socket, endpoint, bind=False, access=None)
        event = recv_monitor_message(self._monitor)["event"] if self._monitor.poll(milliseconds(CONNECT_S)) else None
        if event == zmq.EVENT_DISCONNECTED:
            raise ConnectionError(f"what listens there is not a ZMQ {sink} sink")
        if event != zmq.EVENT_HANDSHAKE_SUCCEEDED:
            raise ConnectionError("no flowgraph is listening")


def _printable(key: memoryview) -> str:
    text = str(key[:64], errors="replace")
    return text if text.isprintable() else key[:32].hex()
