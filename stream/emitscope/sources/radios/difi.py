"""The ``difi:`` source, which listens for UDP datagrams."""

import ipaddress
import logging
import select
import socket
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress

from emitscope.protocol.wire import MessageError
from emitscope.samples import InputError, Tuning
from emitscope.sources.radios.address import Address, parse_address
from emitscope.sources.radios.difi_packets import Context, Data, given_context, read_packet
from emitscope.sources.radios.difi_stream import DifiStream, Run
from emitscope.sources.radios.reconnecting import Arrival, Reconnecting
from emitscope.sources.radios.streams import PerStream
from emitscope.sources.source import Overrides

BATCH_DATAGRAMS = 256
MAX_HELD_PACKETS = 4096
"""Waiting for their stream's first context packet, without which they cannot be read."""
BUFFER_BYTES = 2**26

log = logging.getLogger(__name__)


class DifiDecoder:
    def __init__(self, address: Address) -> None:
        self._address = address
        self._streams = PerStream[int, DifiStream](self._new_stream)
        self._held: deque[Data] = deque()

    def decode(self, datagrams: Iterable[bytes]) -> Iterator[Arrival]:
        runs: list[Run] = []
        latest: dict[int, Run] = {}
        for datagram in datagrams:
            try:
                packet = read_packet(datagram)
            except InputError as error:
                yield MessageError(f"{self._address}: {error}")
                continue
            if isinstance(packet, Context) and packet.sample_loss:
                yield MessageError("the sender reports that it lost samples", self._name(packet.stream_id))
            if packet is None:
                continue
            for data in self._adopt(packet) if isinstance(packet, Context) else [packet]:
                try:
                    run = self._add(data, latest.get(data.stream_id))
                except InputError as error:
                    yield MessageError(str(error), self._name(data.stream_id))
                    continue
                if run and run is not latest.get(data.stream_id):
                    runs.append(run)
                    latest[data.stream_id] = run
        yield from (self._streams[run.context.stream_id].chunk(run) for run in runs)

    def _new_stream(self, stream_id: int) -> DifiStream:
        given = self._address.given
        return DifiStream(self._name(stream_id), given_context(stream_id, given), given.format)

    def _name(self, stream_id: int) -> str:
        return self._address.stream(str(stream_id or ""))

    def _add(self, packet: Data, run: Run | None) -> Run | None:
        stream = self._streams[packet.stream_id]
        if stream.context:
            return stream.add(packet, run)
        self._held.append(packet)
        if len(self._held) > MAX_HELD_PACKETS:
            self._held.popleft()
            raise InputError("no context packet has come; if the sender has none, give --rate and a --format like ci12")
        return None

    def _adopt(self, context: Context) -> list[Data]:
        """Returns the packets that were waiting for it."""
        address, stream, stated = self._address, self._streams[context.stream_id], context.tuning
        # A digitiser that knows only its own IF states an RF frequency of zero.
        centre = address.chosen("freq", stated.center_frequency or address.given.center_frequency or 0.0)
        tuning = Tuning(address.chosen("rate", stated.sample_rate), centre)
        first, stream.context = not stream.context, Context(context.stream_id, tuning, context.depth)
        if not first:
            return []
        waiting = [packet for packet in self._held if packet.stream_id == context.stream_id]
        self._held = deque(packet for packet in self._held if packet.stream_id != context.stream_id)
        return waiting


class DifiListener:
    """UDP has no connection to lose: a sender may stop and start as it likes."""

    def __init__(self, address: Address) -> None:
        self._decoder = DifiDecoder(address)
        try:
            family, kind, _, _, place = socket.getaddrinfo(*address.host_and_port(), type=socket.SOCK_DGRAM)[0]
            self._socket = socket.socket(family, kind)
        except (OSError, UnicodeError) as error:
            raise InputError(f"cannot listen on {address}: {error}") from None
        try:
            self._socket.bind(place)
            if ipaddress.ip_address(place[0]).is_multicast:
                members = socket.inet_aton(str(place[0])) + socket.inet_aton(
                    address.options.get("interface", "0.0.0.0")
                )
                self._socket.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, members)
        except OSError as error:
            self.close()
            raise InputError(f"cannot listen on {address}: {error.strerror or error}") from None
        with suppress(OSError):  # Linux caps the size at its limit, where others refuse it
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, BUFFER_BYTES)
        if (granted := self._socket.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF)) < BUFFER_BYTES // 16:
            log.warning("%s: a buffer of %d kB may lose packets; raise net.core.rmem_max", address, granted // 1000)
        self._socket.setblocking(False)

    def read(self, timeout_s: float) -> Iterator[Arrival]:
        datagrams: list[bytes] = []
        if select.select([self._socket], [], [], timeout_s)[0]:
            with suppress(BlockingIOError):
                while len(datagrams) < BATCH_DATAGRAMS:
                    datagrams.append(self._socket.recv(2**16))
        return self._decoder.decode(datagrams)

    def close(self) -> None:
        self._socket.close()


def open_difi(text: str, overrides: Overrides) -> Reconnecting:
    """It listens at once, so that a port in use stops the command."""
    address = parse_address("difi", text, overrides, ["format", "follow", "interface"])
    return Reconnecting(address, lambda: DifiListener(address), connection=DifiListener(address))
