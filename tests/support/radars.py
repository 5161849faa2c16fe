"""Planted pulse trains, among them the FCC's DFS test radars. Times are in seconds."""

from typing import NamedTuple

import numpy as np

from emitscope.analysis.framing import OVERLAP_SAMPLES, Frame, Span, frame_samples
from emitscope.analysis.measure.meter import Meter
from emitscope.samples import Tuning
from emitscope.tracking.follower import Follower
from support.signals import noise

RATE_HZ = 20e6
_SHORT_PULSE_TYPES = {
    0: ((1, 1), (1428, 1428), (18, 18)),
    1: ((1, 1), (518, 3066), None),
    2: ((1, 5), (150, 230), (23, 29)),
    3: ((6, 10), (200, 500), (16, 18)),
    4: ((11, 20), (200, 500), (12, 16)),
}
"""The ranges of the width and the interval, in microseconds, and of the count."""


class Radar(NamedTuple):
    starts_s: np.ndarray
    width_s: float | np.ndarray
    amplitude: float | np.ndarray = 10.0
    """Over noise of power 1."""
    carrier_hz: float = 2e6
    chirp_hz: float = 0.0

    def at_in_band_snr(self, snr_db, rate_hz=RATE_HZ):
        band_hz = self.chirp_hz or 2 / np.mean(self.width_s)
        return self._replace(amplitude=(10 ** (snr_db / 10) * band_hz / rate_hz) ** 0.5)


def starts(intervals_s, stop_s, first_s=3e-4):
    """The intervals are repeated in turn."""
    times = first_s + np.cumsum([0, *np.resize(intervals_s, int(stop_s / np.mean(intervals_s)) + 8)])
    return times[times < stop_s - 2e-4]


def dfs_radar(kind, rng, long_pulse_bursts=None):
    """Type 5 has 8 to 20 bursts in 12 s, of which ``long_pulse_bursts`` keeps the first."""
    if kind == 5:
        count, times, widths = rng.integers(8, 21), [], []
        for burst in range(long_pulse_bursts or count):
            offsets = np.cumsum(rng.uniform(1e-3, 2e-3, rng.integers(1, 4)))
            times += list((burst + rng.uniform(0, 0.99)) * 12 / count + offsets)
            widths += [rng.uniform(50e-6, 100e-6)] * len(offsets)
        return Radar(np.array(times), np.array(widths), carrier_hz=0.0, chirp_hz=rng.integers(5, 21) * 1e6)
    widths_us, intervals_us, counts = _SHORT_PULSE_TYPES[kind]
    interval_us = rng.integers(intervals_us[0], intervals_us[1] + 1)
    count = rng.integers(counts[0], counts[1] + 1) if counts else int(np.ceil(19e6 / 360 / interval_us))
    times = rng.uniform(1e-4, 2e-3) + np.arange(count) * interval_us * 1e-6
    return Radar(times, round(rng.uniform(*widths_us), 1) * 1e-6, carrier_hz=rng.uniform(-6e6, 6e6))


def received(radars, duration_s, rate_hz=RATE_HZ, seed=0, first_s=0.0):
    samples, rng = noise(round(duration_s * rate_hz), seed), np.random.default_rng(seed)
    for radar in radars:
        for start_s, width_s, amplitude in np.broadcast(radar.starts_s - first_s, radar.width_s, radar.amplitude):
            first = round(start_s * rate_hz)
            at = np.arange(max(first, 0), min(first + round(width_s * rate_hz), len(samples)))
            since_s = at / rate_hz - start_s - width_s / 2
            cycles = radar.carrier_hz * since_s + radar.chirp_hz / width_s * since_s**2 / 2 + rng.random()
            samples[at] += amplitude * np.exp(2j * np.pi * cycles)
    return samples


def followed(analyzer, radar, rate_hz=RATE_HZ, seed=0):
    """Its emissions. Frames of noise alone are followed as empty ones, which saves analysing seconds of them."""
    follower, found, length = Follower(analyzer.namer), [], frame_samples(rate_hz)
    step = length - OVERLAP_SAMPLES
    for first in range(0, round(radar.starts_s[-1] * rate_hz) + step, step):
        stop, proposals, meter = first + length, [], None
        span = Span("", Tuning(rate_hz, 0), False, 1, first, first + OVERLAP_SAMPLES * bool(first), stop, None)
        if ((radar.starts_s + radar.width_s > first / rate_hz) & (radar.starts_s < stop / rate_hz)).any():
            samples = received([radar], length / rate_hz, rate_hz, seed + first, first / rate_hz)
            resolved = analyzer.begin(Frame(span, samples)).resolved()
            proposals, meter = resolved.proposals, Meter(span, resolved.transformed, resolved.proposals)
        found += follower.add(span, proposals, meter)[1]
    return found + follower.finish()


def is_measured(radar, detections):
    """As one emission, with its width within 10% and its interval within 1%. Type 5's lie within its own ranges."""
    if len(detections) != 1:
        return False
    params, intervals_s = detections[0].params, np.diff(radar.starts_s)
    within_s = intervals_s[intervals_s < 4e-3]
    width_is_right = 0.9 * np.min(radar.width_s) < params.get("pulse_width_s", 0) < 1.1 * np.max(radar.width_s)
    return width_is_right and (
        not len(within_s) or 0.99 * within_s.min() < params.get("period_s", 0) < 1.01 * within_s.max()
    )
