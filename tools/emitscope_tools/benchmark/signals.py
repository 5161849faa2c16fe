"""The benchmark's input."""

import math
from dataclasses import replace
from functools import cache

import numpy as np
import scipy.fft
import scipy.ndimage

from emitscope.analysis.framing import OVERLAP_SAMPLES, TILE_SAMPLES
from emitscope.samples import Tuning
from emitscope_tools.playback.output import scene_chunks
from emitscope_tools.simulator.draws import Draw
from emitscope_tools.simulator.emitter import Emitter
from emitscope_tools.simulator.families import FAMILIES
from emitscope_tools.simulator.radar import RADAR_LABELS, periodic
from emitscope_tools.simulator.scene import Scene

MESSAGE_SAMPLES = TILE_SAMPLES - OVERLAP_SAMPLES
"""Each message then completes one tile of a frame."""
MESSAGES_A_SCENE = 4
SNR_DB = -10.0
BENCHMARK_STREAM = 3
LOOP_MESSAGES, SYMBOL_SAMPLES = 16, 8
"""Of `lasting_band`, whose symbols are that many samples of their own channel."""


@cache
def messages(real: bool = False) -> list[np.ndarray]:
    """Scenes of one, two and three emitters, in turn."""
    found, length = [], MESSAGES_A_SCENE * MESSAGE_SAMPLES
    for index in range(6):
        draw = Draw(BENCHMARK_STREAM, index)
        emitters = [
            periodic(draw, str(label), length, draw.uniform(18_000, 22_000), draw.uniform(0.025, 0.2))
            for label in draw.rng.permutation(RADAR_LABELS)[: index % 3 + 1]
        ]
        emitters = [replace(emitter, carrier=draw.uniform(-0.35, 0.35), snr_db=SNR_DB) for emitter in emitters]
        scene = Scene([each.as_real_if() if real else each for each in emitters], length, draw.seed(), real)
        found += [chunk.samples for chunk in scene_chunks(scene, "", Tuning(1, 0), MESSAGE_SAMPLES, length)]
    return found


def stream(count: int, real: bool = False) -> np.ndarray:
    return np.resize(np.concatenate(messages(real)[: -(-count // MESSAGE_SAMPLES)]), count)


@cache
def lasting_band(emitter_count: int, real: bool = False) -> np.ndarray:
    """FSK, QPSK and bare carriers side by side, about 20 dB over the noise in their bands. It loops without a seam."""
    rng, length = Draw(BENCHMARK_STREAM, emitter_count, 1).rng, LOOP_MESSAGES * MESSAGE_SAMPLES
    means, spacing = np.zeros(length, np.complex64), (0.45 if real else 0.9) / emitter_count
    count = length // 2 ** math.ceil(math.log2(max(1 / spacing, 16)))
    bins = scipy.fft.fftfreq(count, 1 / count).astype(int)
    for index in range(emitter_count):
        symbols = np.repeat(rng.integers(4, size=count // SYMBOL_SAMPLES), SYMBOL_SAMPLES)
        if index % 3 == 0:
            tones = scipy.ndimage.uniform_filter1d(symbols % 2 - 0.5, SYMBOL_SAMPLES // 2, mode="wrap") / SYMBOL_SAMPLES
            own = scipy.fft.fft(np.exp(2j * np.pi * np.cumsum(tones - tones.mean())))
        elif index % 3 == 1:
            pulses = 1j**symbols * (np.arange(count) % SYMBOL_SAMPLES == 0)
            own = scipy.fft.fft(pulses) * np.sqrt(np.clip((0.675 - np.abs(bins) * SYMBOL_SAMPLES / count) / 0.35, 0, 1))
        else:
            own = bins == 0
        centre = (index + rng.uniform(0.35, 0.65)) * spacing + (0.025 if real else -0.45)
        power = 10 ** rng.uniform(1.7, 2.3) * 1.5 * count / length / SYMBOL_SAMPLES
        means[round(centre * length) + bins] += own * (power**0.5 / np.linalg.norm(own))
    samples = (
        scipy.fft.ifft(means, norm="forward")
        + rng.standard_normal(2 * length, np.float32).view(np.complex64) * 0.5**0.5
    )
    return np.ascontiguousarray(samples.real if real else samples) / np.float32(6 * samples.std())


def bursty_frame(burst_count: int) -> np.ndarray:
    """Packets of FSK at any times and frequencies, about 20 dB over the noise in their bands."""
    rng = Draw(BENCHMARK_STREAM, burst_count, 2).rng
    samples = rng.standard_normal(2 * TILE_SAMPLES, np.float32).view(np.complex64) * np.float32(0.5**0.5)
    for _ in range(burst_count):
        tones = np.repeat(rng.choice([-0.004, 0.004], rng.integers(16, 32)), 100) + rng.uniform(-0.45, 0.45)
        first = rng.integers(TILE_SAMPLES - len(tones))
        samples[first : first + len(tones)] += rng.uniform(1, 2) * np.exp(2j * np.pi * np.cumsum(tones))
    return samples


def crowded_frame(emitter_count: int) -> np.ndarray:
    """Narrow emitters of several kinds, side by side."""
    draw, emitters, fraction = Draw(BENCHMARK_STREAM, emitter_count), list[Emitter](), 0.9 / emitter_count
    while len(emitters) < emitter_count:
        start = draw.uniform(0, TILE_SAMPLES / 2)
        emitter = FAMILIES[draw.pick(["cw", "pulse", "am", "bpsk", "fsk2"])](draw, start, start + TILE_SAMPLES / 2)
        if np.ptp(emitter.band()) < fraction / 2:
            emitters.append(
                replace(emitter, carrier=(len(emitters) + draw.uniform(0.3, 0.7)) * fraction - 0.45, snr_db=-5)
            )
    return Scene(emitters, TILE_SAMPLES, draw.seed()).render()
