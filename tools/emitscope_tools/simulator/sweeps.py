"""Sweeps, hops and pulse trains whose repeats need not be exact: ``count`` complex64 samples at ``rate_hz``."""

from collections.abc import Callable

import numpy as np

from emitscope_tools.simulator.analogue import frequency_modulated
from emitscope_tools.simulator.draws import Draw
from emitscope_tools.simulator.waveforms import phasor

Shape = Callable[[np.ndarray], np.ndarray]
"""From the fraction of a period that has passed to a frequency between -1/2 and 1/2."""


def sawtooth(flyback: float = 0.0, bend: float = 0.0) -> Shape:
    """``flyback`` is the fraction of a period spent returning, and ``bend`` the sweep's departure from a line."""

    def shape(fraction: np.ndarray) -> np.ndarray:
        rise = np.minimum(fraction / (1 - flyback), (1 - fraction) / (flyback + 1e-9))
        return rise + 4 * bend * rise * (1 - rise) - 0.5

    return shape


def triangle(fraction: np.ndarray) -> np.ndarray:
    return 0.5 - 2 * np.abs(fraction - 0.5)


def sine(fraction: np.ndarray) -> np.ndarray:
    return -phasor(fraction).real / 2


def periods_passed(draw: Draw, count: int, rate_hz: float, period_s: float, jitter: float = 0.0) -> np.ndarray:
    """At each sample, from 0. Every period is longer or shorter by up to the fraction ``jitter``."""
    if not jitter:
        return np.arange(count) / (rate_hz * period_s)
    lengths = (
        rate_hz
        * period_s
        * (1 + draw.rng.uniform(-jitter, jitter, int(count / (rate_hz * period_s * (1 - jitter))) + 2))
    )
    return np.interp(np.arange(count), np.cumsum(lengths) - lengths[0], np.arange(len(lengths)))


def swept(periods: np.ndarray, rate_hz: float, shape: Shape, span_hz: float) -> np.ndarray:
    """``periods`` is from `periods_passed`. A negative span sweeps down."""
    return frequency_modulated(span_hz * shape(periods - np.floor(periods)), rate_hz)


def hopped(draw: Draw, dwells: np.ndarray, rate_hz: float, tones_hz: np.ndarray, continuous: bool) -> np.ndarray:
    """``dwells`` is from `periods_passed`, and ``tones_hz`` gives each one's frequency, repeated if too few."""
    dwell = dwells.astype(int)
    samples = frequency_modulated(tones_hz[dwell % len(tones_hz)], rate_hz)
    return samples if continuous else samples * phasor(draw.rng.random(dwell[-1] + 1))[dwell]


def pulse_times(draw: Draw, count: int, intervals_s: list[float], width_s: float, jitter: float = 0.0) -> np.ndarray:
    """(count, 2) starts and stops from time 0. Several intervals make a stagger."""
    steps_s = np.resize(intervals_s, count) * (1 + draw.rng.uniform(-jitter, jitter, count))
    starts_s = np.cumsum(np.maximum(steps_s, 1.05 * width_s))
    return (starts_s - starts_s[0])[:, None] + np.array([0, width_s])


def morse_times(draw: Draw, duration_s: float, dot_s: float) -> np.ndarray:
    """(marks, 2) starts and stops of random characters, keyed unevenly. There are at least three."""
    count = int(duration_s / (2 * dot_s)) + 3
    units = np.column_stack([draw.rng.choice([1, 1, 1, 3, 3, 7], count), draw.rng.choice([1, 3], count)])
    units = units * (1 + draw.pick([0, 0.15]) * draw.rng.uniform(-1, 1, units.shape))
    edges_s = dot_s * (np.cumsum(units) - units[0, 0]).reshape(-1, 2)
    return edges_s[: max(int(np.searchsorted(edges_s[:, 1], duration_s)), 3)]
