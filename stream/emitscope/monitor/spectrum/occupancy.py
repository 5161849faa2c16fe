"""When each frequency was occupied, from the detections on it."""

import math
from dataclasses import dataclass, field

import numpy as np

from emitscope.records import Detection
from emitscope.waveforms import AGILE_LABELS
from emitscope_engines.compiled import compiled

THRESHOLD_DB = 0.0
"""In-band SNR. The level in the channel is then 3 dB over the noise, the usual threshold for occupancy."""
CHANNEL_HZ, HF_CHANNEL_HZ, HF_BELOW_HZ = 12.5e3, 500.0, 30e6
"""The narrowest usual channel. A narrower signal is weighed against the noise in one, and a sweep fills one."""
SLOW_SWEEP_S = 0.05
"""A quicker sweep leaves no usable time anywhere in its band, and so occupies all of it."""

Box = tuple[float, float, float, float, float]
"""A start and a stop in seconds, two frequencies, and the fraction of the time between that they are occupied."""


@dataclass
class Boxes:
    """Of one tuning."""

    band_hz: tuple[float, float]
    bins: int
    occupied: list[Box] = field(default_factory=list)
    """Where a slow sweep or a hopper fills the narrowest usual channel."""
    dwelt: list[Box] = field(default_factory=list)
    """Where those fill one bin, so that they can be summed over a wider channel."""

    def add(self, part: Detection, first: Detection, start_s: float, stop_s: float, duty: float) -> None:
        """``first`` is the first part of its emission."""
        low_hz, high_hz = part.freq_low_hz, part.freq_high_hz
        width_hz, sampled_hz = high_hz - low_hz, self.band_hz[1] - self.band_hz[0]
        channel_hz = min(HF_CHANNEL_HZ if abs(low_hz) < HF_BELOW_HZ else CHANNEL_HZ, sampled_hz)
        if part.label not in AGILE_LABELS or width_hz <= channel_hz:
            if 10 ** (min(part.snr_db - THRESHOLD_DB, 300) / 10) * sampled_hz >= max(width_hz, channel_hz):
                self.occupied.append((start_s, stop_s, low_hz, high_hz, duty))
        elif tones_hz := part.params.get("tones_hz"):
            half_hz, duty = max(min(min(tones_hz) - low_hz, width_hz / len(tones_hz) / 2), 0.0), duty / len(tones_hz)
            self.occupied += [(start_s, stop_s, tone_hz - half_hz, tone_hz + half_hz, duty) for tone_hz in tones_hz]
            self.dwelt += [(start_s, stop_s, tone_hz, tone_hz, duty) for tone_hz in tones_hz]
        elif part.label == "hop" or _sweep_s(part, first, stop_s - start_s) > SLOW_SWEEP_S:
            self.occupied.append((start_s, stop_s, low_hz, high_hz, duty * channel_hz / width_hz))
            below, above = (round((hz - self.band_hz[0]) * self.bins / sampled_hz) for hz in (low_hz, high_hz))
            self.dwelt.append((start_s, stop_s, low_hz, high_hz, duty / max(above - below, 1)))
        else:
            self.occupied.append((start_s, stop_s, low_hz, high_hz, duty))


def _sweep_s(part: Detection, first: Detection, length_s: float) -> float:
    """Once packets of chirps come regularly, the timing is the packets'. Only the first still has the chirp's."""
    times_s = [each.params.get(name) for each in (part, first) for name in ("pulse_width_s", "period_s")]
    return min(filter(None, times_s), default=length_s if "sweep_hz" in part.params else 0.0)


def occupied_s(found: list[Box], low_hz: float, high_hz: float, bins: int) -> np.ndarray:
    """For each bin. A box takes the bins whose centres it covers, and at least the one that holds its own."""
    table = np.array(found, float).reshape(-1, 5)
    table[:, 2:4] = np.clip((table[:, 2:4] - low_hz) * (bins / (high_hz - low_hz)), -bins, 2 * bins)
    return _union_s(table[table[:, 0].argsort()], bins)


@compiled
def _union_s(table: np.ndarray, bins: int) -> np.ndarray:
    """The boxes come in order of their starts. Time that two of them share counts once."""
    total_s, until_s = np.zeros(bins), np.full(bins, -1e300)
    for row in range(len(table)):
        start_s, stop_s, low, high, duty = table[row, 0], table[row, 1], table[row, 2], table[row, 3], table[row, 4]
        centre = math.floor((low + high) / 2)
        first, stop = min(math.floor(low + 0.5), centre), max(math.floor(high + 0.5), centre + 1)
        for index in range(max(first, 0), min(stop, bins)):
            total_s[index] += duty * max(stop_s - max(start_s, until_s[index]), 0.0)
            if duty == 1:
                until_s[index] = max(until_s[index], stop_s)
    return total_s
