"""What lies between a modulator and a receiver: unsteady oscillators, fading and echoes. Arrays are complex64."""

import numpy as np
import scipy.fft

from emitscope_tools.simulator.draws import Draw
from emitscope_tools.simulator.waveforms import phasor

KNOTS_A_CYCLE = 12


def gaussian(draw: Draw, count: int) -> np.ndarray:
    """Complex white noise of power 1."""
    return (draw.rng.standard_normal(2 * count, np.float32) * np.float32(0.5**0.5)).view(np.complex64)


def wander(draw: Draw, count: int, cycles: float) -> np.ndarray:
    """A smooth Gaussian curve of deviation 1, whose fastest part makes ``cycles`` over the ``count`` values."""
    tones = scipy.fft.next_fast_len(int(cycles) + 4, real=True)
    knots = scipy.fft.irfft(gaussian(draw, tones), KNOTS_A_CYCLE * tones) * (KNOTS_A_CYCLE * (tones / 2) ** 0.5)
    return np.interp(np.arange(count) * (KNOTS_A_CYCLE * cycles / count), np.arange(len(knots)), knots).astype("f4")


def faded(draw: Draw, samples: np.ndarray, rate_hz: float, doppler_hz: float, scatter: float) -> np.ndarray:
    """Rician fading. ``scatter`` is the scattered paths' amplitude over the direct one's."""
    paths = wander(draw, 2 * len(samples), 2 * doppler_hz * len(samples) / rate_hz).reshape(2, -1)
    return samples * ((1 + scatter * 0.5**0.5 * (paths[0] + 1j * paths[1])) / (1 + scatter**2) ** 0.5)


def echoed(draw: Draw, samples: np.ndarray, rate_hz: float, spread_s: float, level_db: float) -> np.ndarray:
    """With one to three echoes, up to that late and that strong: frequency-selective fading."""
    heard = samples.copy()
    for _ in range(draw.integer(1, 3)):
        delay = min(max(round(draw.uniform(0.1, 1) * spread_s * rate_hz), 1), len(samples) - 1)
        heard[delay:] += np.complex64(draw.amplitude(level_db - 10, level_db)) * samples[:-delay]
    return heard


def with_phase_noise(draw: Draw, samples: np.ndarray, rate_hz: float, line_width_hz: float) -> np.ndarray:
    """A free-running oscillator's random walk, which gives a carrier that half-power width."""
    steps = draw.rng.standard_normal(len(samples), np.float32) * (line_width_hz / (2 * np.pi * rate_hz)) ** 0.5
    return samples * phasor(np.cumsum(steps))


def shifted(samples: np.ndarray, rate_hz: float, offset_hz: float) -> np.ndarray:
    return samples * phasor(np.arange(len(samples)) * (offset_hz / rate_hz))


def gate(count: int, rate_hz: float, bursts_s: np.ndarray, ramp_s: float) -> np.ndarray:
    """1 within the (start, stop) times and 0 outside, with smooth edges that lie inside them."""
    ramps_s = np.minimum(max(ramp_s, 1 / rate_hz), np.diff(bursts_s)[:, 0] / 2.1)
    knots_s = np.column_stack([bursts_s[:, 0], bursts_s[:, 0] + ramps_s, bursts_s[:, 1] - ramps_s, bursts_s[:, 1]])
    level = np.interp(np.arange(count) / rate_hz, knots_s.ravel(), np.tile([0, 1, 1, 0], len(bursts_s))).astype("f4")
    return level * level * (3 - 2 * level)
