"""One emission's clean samples, and what the families share."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import scipy.fft

from emitscope_tools.simulator.channel import gate
from emitscope_tools.simulator.draws import Draw
from emitscope_tools.simulator.families import FAMILIES
from emitscope_tools.simulator.waveforms import phasor

BAND = 0.4
"""The fraction of its rate that a clean signal fills, unless it has sidelobes to keep."""
MAX_TIME_BANDWIDTH = 13_000
"""As many as the longest sequence holds."""
MAX_CLEAN_SAMPLES = 60_000


@dataclass(frozen=True)
class CleanSignal:
    """Frequencies are in cycles per sample."""

    samples: np.ndarray
    whole: bool = False
    """It starts and stops in view, and is no stretch of something longer."""
    least_width: float = 0.0
    """A narrower band would leave out what gives it its label, such as weak sidebands."""
    least_snr_db: float = 3.0
    band: tuple[float, float] | None = None
    """Given where the band is not measured from the samples."""


Kind = Callable[[Draw, float], CleanSignal]


def sample_count(time_bandwidth: float, band: float = BAND) -> int:
    return scipy.fft.next_fast_len(int(min(max(time_bandwidth / band, 32), MAX_CLEAN_SAMPLES)), real=True)


def in_packets(draw: Draw, samples: np.ndarray, shortest: float) -> np.ndarray:
    """Bursts of ``shortest`` samples or more, each at a phase and perhaps a level of its own, if two fit."""
    count = len(samples)
    if count < 3 * shortest:
        return samples
    length = draw.log_uniform(max(shortest, count / 60), count / 3)
    spans = np.tile([length * draw.log_uniform(0.03, 1.5), length], (int(count / length) + 2, 1))
    if draw.chance(0.5):
        spans *= draw.rng.uniform([0.2, 1], [1.5, 3], spans.shape)
    edges = (np.cumsum(spans) - spans[0, 0]).reshape(-1, 2)
    edges = np.minimum(edges[edges[:, 0] < count - shortest / 2], count)
    levels = 10 ** (draw.rng.uniform(-1, 0, len(edges)) * draw.pick([0, 0, 6, 20]) / 20)
    gains = (levels * phasor(draw.rng.random(len(edges)))).astype(np.complex64)
    owned = np.diff(np.ceil(edges[:, 0]).astype(int), append=count)
    keyed = samples * np.repeat(gains, owned) * gate(count, 1, edges, draw.log_uniform(1, shortest / 6))
    return keyed[: int(edges[-1, 1]) + 1]


def from_scenes(draw: Draw, label: str, time_bandwidth: float, band: float) -> CleanSignal:
    """A member of the family that the detector is trained on, slowed or sped up to fill ``band`` of the rate."""
    while True:
        duration = min(max(time_bandwidth / draw.log_uniform(0.01, 0.5), 600), 250_000)
        emitter = FAMILIES[label](draw, 1, duration)
        low, high = emitter.band()
        if (high - low) * duration < min(4 * time_bandwidth + 200, MAX_CLEAN_SAMPLES * band):
            break
    stretch = (high - low) / band
    emitter = replace(emitter, bursts=emitter.bursts * stretch, stretch=stretch, ramp=draw.log_uniform(1, 4) / stretch)
    samples = emitter.render(0, MAX_CLEAN_SAMPLES)[1]
    return CleanSignal(samples, whole=True, least_snr_db=6)
