"""The ``soapy:`` source: one receive channel of any radio that SoapySDR drives."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from emitscope.protocol.wire import whole_number
from emitscope.samples import Chunk, InputError, Tuning
from emitscope.sources.radios.address import Address, parse_address
from emitscope.sources.radios.reconnecting import RADIO_SILENT_S, Arrival, Reconnecting
from emitscope.sources.radios.sweep import Sweep
from emitscope.sources.radios.timeline import Timeline
from emitscope.sources.source import Overrides, finite

RADIO_READ_SAMPLES = 2**16
TUNING_CHECK_S = 0.1
REOPEN_S = 2.0
LONGEST_FLUSH_S = 0.5
"""Enough to empty any driver's queue. Some drivers wait for more samples and never say that it is empty."""
REMOTE_BUFFERED_SAMPLES = 2**18
"""SoapyRemote does not tell its driver's buffer size. This is twice the largest of the common ones."""
REMOTE_STREAM = {"remote:prot": "tcp", "remote:mtu": str(2**16 + 72)}
"""SoapyRemote's datagrams hold 714 samples, and a busy interpreter cannot read each. Its headers take 72 bytes."""
TUNING_TOLERANCE = 1e-3
"""Of the frequency. A synthesiser's steps are finer."""

log = logging.getLogger(__name__)


def open_soapy(text: str, overrides: Overrides) -> Reconnecting:
    address = parse_address("soapy", text, overrides, ["gain", "antenna", "channel", "follow", "sweep"], pairs=True)
    channel, gain_db = whole_number("channel", address.number("channel") or 0), address.number("gain")
    try:
        import SoapySDR
    except ImportError as error:
        raise InputError(
            f"soapy: needs SoapySDR's Python bindings ({error}). They are not on PyPI: install Debian's "
            "python3-soapysdr and make the virtual environment with --system-site-packages, or conda-forge's soapysdr"
        ) from None
    timeline = Timeline(address.stream(str(channel or "")))
    connect = partial(_Connection, SoapySDR, address, channel, gain_db, timeline)
    return Sweep(address, connect, REOPEN_S) if address.given.sweep_hz else Reconnecting(address, connect, REOPEN_S)


@contextmanager
def _driver_errors() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, InputError) as error:  # a radio that is unplugged may also state a rate of zero
        raise ConnectionError(str(error)) from None


def _device(soapy: Any, place: str) -> Any:
    try:
        return soapy.Device(place)
    except RuntimeError as error:
        if "no match" not in str(error):
            raise
        modules = ", ".join(Path(path).stem.removeprefix("lib") for path in soapy.listModules()) or "none"
        raise ConnectionError(
            f"no such radio is found. Is it plugged in, and its module installed (Debian's soapysdr-module-*)? "
            f"Installed: {modules}"
        ) from None


def _continues(chunk: Chunk, earlier: Chunk) -> bool:
    return chunk.first_sample == earlier.first_sample + len(earlier.samples) and chunk.tuning == earlier.tuning


class _Connection:
    """A `Radio`."""

    def __init__(self, soapy: Any, address: Address, channel: int, gain_db: float | None, timeline: Timeline) -> None:
        self._soapy, self._timeline, self._channel = soapy, timeline, (soapy.SOAPY_SDR_RX, channel)
        with _driver_errors(), ExitStack() as opened:
            self._device = _device(soapy, address.place)
            opened.callback(self._device.close)
            self._set_up(address, gain_db)
            arguments = {} if "remote:prot" in address.place else REMOTE_STREAM  # other drivers ignore them
            self._stream = self._device.setupStream(soapy.SOAPY_SDR_RX, soapy.SOAPY_SDR_CF32, [channel], arguments)
            opened.callback(self._device.closeStream, self._stream)
            if failure := self._device.activateStream(self._stream):
                raise ConnectionError(f"the radio does not start: {soapy.errToStr(failure)}")
            opened.callback(self._device.deactivateStream, self._stream)
            tuning, self._is_remote = self._read_tuning(), "remote" in address.place
            self.sample_rate = tuning.sample_rate
            self.buffered_samples = (
                REMOTE_BUFFERED_SAMPLES if self._is_remote else self._device.getStreamMTU(self._stream)
            )
            self.ranges_hz: Sequence[tuple[float, float]] = [
                (each.minimum(), each.maximum()) for each in self._device.getFrequencyRange(*self._channel)
            ]
            self._opened = opened.pop_all()
        tuned_hz, asked_hz = tuning.center_frequency, None if address.given.sweep_hz else address.given.center_frequency
        if asked_hz is not None and abs(tuned_hz - asked_hz) > TUNING_TOLERANCE * abs(asked_hz):
            log.warning("%s: the radio tuned to %.10g Hz, not to %.10g Hz", address, tuned_hz, asked_hz)
        self._heard_s = time.monotonic()
        timeline.interrupt()

    def read(self, timeout_s: float) -> Iterator[Arrival]:
        """Short reads are gathered, since every chunk has a cost further on."""
        buffer, deadline_s = np.empty(2 * RADIO_READ_SAMPLES, np.complex64), time.monotonic() + timeout_s
        gathered: list[Chunk] = []
        filled = 0
        try:
            while filled < RADIO_READ_SAMPLES and (
                chunk := self._read_into(buffer[filled:][:RADIO_READ_SAMPLES], timeout_s)
            ):
                filled += len(chunk.samples)
                if gathered and _continues(chunk, last := gathered[-1]):
                    count = len(last.samples) + len(chunk.samples)
                    gathered[-1] = replace(last, samples=buffer[filled - count : filled])
                else:
                    gathered.append(chunk)
                if (timeout_s := deadline_s - time.monotonic()) <= 0:
                    break
        except OSError:
            yield from map(finite, gathered)
            raise
        yield from map(finite, gathered)

    def retune(self, centre_hz: float) -> None:
        with _driver_errors():
            self._device.setFrequency(*self._channel, float(centre_hz))
            self._read_tuning()

    def has_command(self) -> bool:
        return True

    def drain(self) -> bool:
        if self._is_remote:
            return False
        buffer, deadline_s = np.empty(RADIO_READ_SAMPLES, np.complex64), time.monotonic() + LONGEST_FLUSH_S
        self._is_empty = False
        while not self._is_empty and time.monotonic() < deadline_s:
            self._read_into(buffer, 0)
        return True

    def close(self) -> None:
        with suppress(RuntimeError):  # it may be gone
            self._opened.close()

    def _read_into(self, samples: np.ndarray, timeout_s: float) -> Chunk | None:
        soapy = self._soapy
        with _driver_errors():
            result = self._device.readStream(self._stream, [samples], len(samples), timeoutUs=round(timeout_s * 1e6))
            if time.monotonic() - self._tuned_s >= TUNING_CHECK_S:
                self._read_tuning()
        self._is_empty = result.ret == soapy.SOAPY_SDR_TIMEOUT
        if result.ret > 0:
            self._heard_s = time.monotonic()
            if result.flags & soapy.SOAPY_SDR_HAS_TIME:
                self._timeline.stamp(result.timeNs)
            chunk = self._timeline.chunk(samples[: result.ret])
            if result.flags & soapy.SOAPY_SDR_END_ABRUPT:
                self._timeline.interrupt()
            return chunk
        if result.ret in (soapy.SOAPY_SDR_OVERFLOW, soapy.SOAPY_SDR_CORRUPTION):
            self._heard_s = time.monotonic()
            self._timeline.interrupt()
        elif time.monotonic() - self._heard_s > RADIO_SILENT_S:
            raise TimeoutError(f"nothing has come for {RADIO_SILENT_S:g} s")
        elif result.ret not in (0, soapy.SOAPY_SDR_TIMEOUT):
            raise ConnectionError(f"the radio failed with {soapy.errToStr(result.ret)}")
        return None

    def _set_up(self, address: Address, gain_db: float | None) -> None:
        settings = [
            ("setSampleRate", address.given.sample_rate),
            ("setFrequency", address.given.center_frequency),
            ("setAntenna", address.options.get("antenna")),
            ("setGainMode", None if gain_db is None else False),
            ("setGain", gain_db),
        ]
        for setter, value in settings:
            if value is not None:
                getattr(self._device, setter)(*self._channel, value)

    def _read_tuning(self) -> Tuning:
        """A radio rounds what it is asked for, and another program may retune it."""
        rate, centre = self._device.getSampleRate(*self._channel), self._device.getFrequency(*self._channel)
        self._timeline.tune(tuning := Tuning.checked(rate, centre))
        self._tuned_s = time.monotonic()
        return tuning
