"""A trace: one tuning's spectrum and occupancy over a stretch of time. It is what the history stores."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

MEAN, MAXIMUM, FLOOR, OCCUPANCY, CALIBRATION, DWELL = CURVES = range(6)
"""The rows of `Trace.curves`: three powers in each bin with 1 for 0 dBFS, the fraction of the time that the bin was
occupied, the milliwatts of 0 dBFS there (0 without a calibration), and the fraction of the time that a slow sweep or a
hopper was at that very frequency."""
_KEPT_BITS = np.array([7, 4, 7, 7, 7, 7], np.uint32)[:, None]
"""Of each curve's mantissa. Four hold a level to 0.13 dB; what is averaged again and again needs more."""
_MANTISSA_BITS = 23


@dataclass(frozen=True)
class Trace:
    stream: str
    freq_low_hz: float
    freq_high_hz: float
    start_s: float
    stop_s: float
    observed_s: float
    """How much of that time was analysed at this tuning."""
    measured_s: float
    """How much of that had a spectrum."""
    clipped_s: float
    curves: np.ndarray
    """``(len(CURVES), bins)``, float32."""

    @property
    def bin_hz(self) -> float:
        return (self.freq_high_hz - self.freq_low_hz) / self.curves.shape[1]

    def within(self, low_hz: float, high_hz: float) -> "Trace":
        """Cut to the nearest bins."""
        first, stop = (round((edge_hz - self.freq_low_hz) / self.bin_hz) for edge_hz in (low_hz, high_hz))
        low_hz, high_hz = (self.freq_low_hz + index * self.bin_hz for index in (first, stop))
        return replace(self, freq_low_hz=low_hz, freq_high_hz=high_hz, curves=self.curves[:, first:stop].copy())


def merged(traces: Iterable[Trace]) -> list[Trace]:
    """One for each stream and tuning. Each trace counts by its time."""
    sums: dict[tuple[str, float, float, int], Trace] = {}
    for trace in traces:
        key = trace.stream, trace.freq_low_hz, trace.freq_high_hz, trace.curves.shape[1]
        curves = trace.curves * _weights_s(trace)
        if known := sums.get(key):
            maximum = np.maximum(known.curves[MAXIMUM], curves[MAXIMUM])
            calibration = np.where(curves[CALIBRATION] > 0, curves[CALIBRATION], known.curves[CALIBRATION])
            curves += known.curves
            curves[MAXIMUM], curves[CALIBRATION] = maximum, calibration
            times_s = min(known.start_s, trace.start_s), max(known.stop_s, trace.stop_s)
            totals_s = known.observed_s + trace.observed_s, known.measured_s + trace.measured_s
            sums[key] = Trace(*key[:3], *times_s, *totals_s, known.clipped_s + trace.clipped_s, curves)
        else:
            sums[key] = replace(trace, curves=curves)
    return [replace(total, curves=total.curves / _weights_s(total)) for total in sums.values()]


def _weights_s(trace: Trace) -> np.ndarray:
    measured_s = trace.measured_s or 1e-30
    return np.array([[measured_s], [1], [measured_s], [trace.observed_s], [1], [trace.observed_s]], np.float32)


def packed(curves: np.ndarray) -> bytes:
    """Each value's leading 16 bits, rounded. The high bytes come before the low ones, which packs better."""
    dropped = _MANTISSA_BITS - _KEPT_BITS
    rounded = (curves.view(np.uint32) + (np.uint32(1) << (dropped - 1))) >> dropped << dropped
    return zlib.compress(np.stack([rounded >> 24, rounded >> 16]).astype(np.uint8).tobytes(), 1)


def unpacked(blob: bytes, bins: int) -> np.ndarray:
    """A curve that was not stored is zero."""
    high, low = np.frombuffer(zlib.decompress(blob), np.uint8).reshape(2, -1, bins).astype(np.uint32)
    curves = np.zeros((len(CURVES), bins), np.float32)
    curves[: len(high)] = (high << 24 | low << 16).view(np.float32)
    return curves
