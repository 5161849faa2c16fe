"""The ``rtl_tcp:`` source. The server states nothing of its samples, so we set its tuning on every connection."""

import fcntl
import logging
import socket
import struct
import sys
import termios
import time
from collections.abc import Iterator, Sequence
from functools import partial

from emitscope.protocol.wire import MessageError
from emitscope.samples import InputError, Tuning, sample_format
from emitscope.sources.misreading import FormatCheck
from emitscope.sources.radios.address import UNCHECKED_HINT, Address, parse_address
from emitscope.sources.radios.delivery import DeliveryCheck
from emitscope.sources.radios.reconnecting import CONNECT_S, RADIO_SILENT_S, RETRY_S, Arrival, Reconnecting
from emitscope.sources.radios.sweep import Sweep
from emitscope.sources.radios.timeline import Timeline
from emitscope.sources.source import Overrides

USUAL_RATE_HZ = 2.048e6
SETTLING_SAMPLES = 2**18
"""The server streams from the moment that we connect, so its first two buffers may be of its earlier tuning."""
TUNERS_MHZ: dict[int, tuple[str, list[tuple[float, float]]]] = {
    1: ("E4000", [(52, 1100), (1250, 2200)]),
    2: ("FC0012", [(22, 948.6)]),
    3: ("FC0013", [(22, 1100)]),
    4: ("FC2580", [(146, 308), (438, 924)]),
    5: ("R820T", [(24, 1766)]),
    6: ("R828D", [(0.5, 1766)]),  # the RTL-SDR Blog V4's, which has an upconverter
}
"""By the number in the greeting."""
R828D_LOWEST_HZ = 24e6
"""That tuner's own limit."""
_FREQUENCY, _RATE, _MANUAL_GAIN, _GAIN, _PPM = 1, 2, 3, 4, 5
_GREETING_BYTES, _READ_BYTES = 12, 2**19
_CU8 = sample_format("cu8")

log = logging.getLogger(__name__)


def open_rtl_tcp(text: str, overrides: Overrides) -> Reconnecting:
    address = parse_address("rtl_tcp", text, overrides, ["gain", "ppm", "follow", "sweep"])
    rate, sweep_hz = round(address.given.sample_rate or USUAL_RATE_HZ), address.given.sweep_hz
    centre = None if sweep_hz else address.given.center_frequency
    timeline = Timeline(address.stream())
    timeline.tune(Tuning.checked(rate, round(centre or 0)))
    connect = partial(_Connection, address, address.host_and_port(), _commands(address, rate, centre), timeline, rate)
    if address.follows and not (225_000 < rate <= 300_000 or 900_000 < rate <= 3_200_000):
        raise InputError(
            f"{address}: an RTL-SDR's rate is 225,001 to 300,000 or 900,001 to 3,200,000, not {rate:,}; "
            + UNCHECKED_HINT
        )
    if sweep_hz:
        return Sweep(address, connect, RETRY_S)
    if centre is None:
        log.warning("%s: without --freq, frequencies are offsets from wherever the server is tuned", address)
    return Reconnecting(address, connect)


def _commands(address: Address, rate: int, centre: float | None) -> bytes:
    gain_db, ppm = address.number("gain"), address.number("ppm")
    commands = [(_RATE, "I", rate), (_PPM, "i", ppm), (_FREQUENCY, "I", centre)]
    if gain_db is not None:
        commands += [(_MANUAL_GAIN, "I", 1), (_GAIN, "i", gain_db * 10)]
    return _packed(address, commands)


def _packed(address: Address, commands: Sequence[tuple[int, str, float | None]]) -> bytes:
    try:
        return b"".join(
            struct.pack(f">B{form}", code, round(value)) for code, form, value in commands if value is not None
        )
    except (struct.error, OverflowError):
        raise InputError(f"{address}: a setting is out of range; rate and frequency go from 0 to 4.29 GHz") from None


def _checked_ranges_hz(address: Address, tuner: int) -> list[tuple[float, float]]:
    """Where that tuner tunes, which must include the frequency given."""
    name, ranges_mhz = TUNERS_MHZ.get(tuner, ("", []))
    ranges_hz = [(low * 1e6, high * 1e6) for low, high in ranges_mhz]
    sweep_hz, centre_hz = address.given.sweep_hz, address.given.center_frequency
    if not sweep_hz and centre_hz is not None:
        address.require_tunable([centre_hz], ranges_hz, f"its {name}")
    lowest_hz = sweep_hz[0] if sweep_hz else centre_hz
    if name == "R828D" and address.follows and lowest_hz is not None and lowest_hz < R828D_LOWEST_HZ:
        log.warning("%s: below 24 MHz, the frequencies are right only if the dongle is an RTL-SDR Blog V4", address)
    return ranges_hz


class _Connection:
    """A `Radio`."""

    buffered_samples = SETTLING_SAMPLES

    def __init__(
        self, address: Address, server: tuple[str, int], commands: bytes, timeline: Timeline, rate: int
    ) -> None:
        self._socket = socket.create_connection(server, CONNECT_S)
        try:
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            self.ranges_hz: Sequence[tuple[float, float]] = _checked_ranges_hz(address, self._read_greeting())
            self._socket.sendall(commands)
        except (OSError, InputError):
            self.close()
            raise
        self._address, self._timeline, self.sample_rate, self._spare = address, timeline, float(rate), b""
        self._heard_s = time.monotonic()
        self._delivery, self._unsettled_bytes = DeliveryCheck(), SETTLING_SAMPLES * _CU8.sample_bytes
        self._check = FormatCheck(str(address))
        timeline.interrupt()

    def retune(self, centre_hz: float) -> None:
        self._socket.sendall(_packed(self._address, [(_FREQUENCY, "I", centre_hz)]))
        self._timeline.tune(Tuning(self.sample_rate, float(round(centre_hz))))

    def has_command(self) -> bool:
        """The server answers no command, but its host acknowledges the bytes. Only Linux tells us of that."""
        return sys.platform != "linux" or not any(fcntl.ioctl(self._socket, termios.TIOCOUTQ, bytes(4)))

    def drain(self) -> bool:
        return False

    def read(self, timeout_s: float) -> Iterator[Arrival]:
        self._socket.settimeout(max(timeout_s, 1e-3))
        try:
            data = self._receive(_READ_BYTES)
        except TimeoutError:
            if time.monotonic() - self._heard_s > RADIO_SILENT_S:
                raise TimeoutError(f"nothing has come for {RADIO_SILENT_S:g} s") from None
            return
        self._heard_s, data = time.monotonic(), self._spare + data
        whole = len(data) // 2 * 2
        self._spare = data[whole:]
        payload = memoryview(data)[self._unsettled_bytes : whole]
        self._unsettled_bytes = max(self._unsettled_bytes - whole, 0)
        if payload:
            self._check.add(_CU8, payload)
            yield self._timeline.chunk(_CU8.decode(payload))
        if text := self._delivery.shortfall(whole // 2, self.sample_rate):
            yield MessageError(f"{text}; rtl_tcp drops the rest, and does not say where", self._timeline.stream)

    def close(self) -> None:
        self._socket.close()

    def _read_greeting(self) -> int:
        """Returns the tuner's number."""
        greeting = b""
        while len(greeting) < _GREETING_BYTES:
            greeting += self._receive(_GREETING_BYTES - len(greeting))
        if not greeting.startswith(b"RTL0"):
            raise ConnectionError("what listens there is not rtl_tcp")
        return int.from_bytes(greeting[4:8])

    def _receive(self, most_bytes: int) -> bytes:
        if not (data := self._socket.recv(most_bytes)):
            raise ConnectionError("the server closed the connection")
        return data
