"""A clean signal as the identifier receives it: through a receiver, its band roughly measured, and decimated."""

from typing import NamedTuple

import numpy as np
import scipy.fft

from emitscope.dsp.signature import FEWEST_SAMPLES, MOST_SAMPLES
from emitscope_tools.simulator import channel
from emitscope_tools.simulator.draws import Draw
from emitscope_tools.simulator.single_signals.clean import CleanSignal

FILTER_FLAT, MASK_EDGE = 0.55, 0.75
"""In units of the measured band, either side of its centre."""
WIDE_PROBABILITY = 0.13
"""Of emissions, which are too wide to be decimated."""
SQUEEZED_PROBABILITY = 0.5
SURVEY_BINS = 192


class CutOut(NamedTuple):
    sequence: np.ndarray
    fill: float
    snr_db: float


def cut_out(draw: Draw, clean: CleanSignal, snr_db: float | None = None) -> CutOut:
    """``snr_db`` is the power while on over the noise in its band."""
    if snr_db is None:
        snr_db = draw.weighted({draw.uniform(8, 26): 5, draw.uniform(20, 42): 3, draw.uniform(1, 12): 1.3, 55.0: 0.5})
        snr_db = snr_db if snr_db > clean.least_snr_db else clean.least_snr_db + draw.uniform(0, 12)
    samples = _received(draw, clean.samples, snr_db)
    size = scipy.fft.next_fast_len(len(samples) + (len(samples) // 16 + 24) * clean.whole, real=True)
    spectrum = scipy.fft.fft(samples, size)
    low, high, density = _measured_band(draw, clean, spectrum, snr_db, _duty(samples) * len(samples) / size)

    roughly = draw.chance(0.3)
    width = (high - low) * (draw.log_uniform(0.75, 1.6) if roughly else draw.log_uniform(0.92, 1.2))
    width = max(width * (draw.uniform(1.3, 2.5) if draw.chance(0.04) else 1), clean.least_width * size, 5)
    centre = round((low + high) / 2 + width * draw.rng.normal(0, 0.09 if roughly else 0.025))
    wide = draw.chance(WIDE_PROBABILITY)
    count = scipy.fft.next_fast_len(
        int(max(width / (draw.uniform(0.5, 1) if wide else draw.log_uniform(0.25, 0.52)), FEWEST_SAMPLES)) + 1
    )
    fill = min(width / count, 1.0)

    reach = min(int(MASK_EDGE * width) + 1, count // 2)
    bins = np.arange(1 - reach, reach)
    offset = (bins / width).astype("f4")
    kept = spectrum.take(bins + centre, mode="wrap") * (np.abs(bins + centre) <= size // 2)
    if wide and draw.chance(0.4):  # what lies beyond the band's edge aliases into it
        beyond = bins + centre - count * np.sign(bins)
        kept += spectrum.take(beyond, mode="wrap") * (np.abs(beyond) <= size // 2) * np.float32(draw.uniform(0.1, 1))
    floor = np.full(len(bins), density, np.float32)
    if draw.chance(0.12):  # a neighbour's skirt
        skirt = np.clip((draw.sign() * offset - draw.uniform(0.42, 0.65)) / draw.uniform(0.03, 0.2), 0, 1)
        floor += skirt**2 * (density * 10 ** ((snr_db + draw.uniform(-20, 6)) / 10))
    kept += channel.gaussian(draw, len(bins)) * np.sqrt(floor)
    decimated = np.zeros(count, np.complex64)
    decimated[bins] = (
        kept * np.sin(np.pi / 2 * np.clip((MASK_EDGE - np.abs(offset)) / (MASK_EDGE - FILTER_FLAT), 0, 1)) ** 2
    )
    sequence = scipy.fft.ifft(decimated, overwrite_x=True)

    active = len(samples) * count // size
    if clean.whole:
        margin = min(draw.integer(0, 12), (count - active) // 2)
        sequence = np.roll(sequence, margin)[: active + 2 * margin]
    else:  # the ends, where the transform wraps round, are left off
        trim = min(6, active // 12)
        sequence = sequence[trim : active - trim - draw.integer(0, active // 20)]
    if draw.chance(SQUEEZED_PROBABILITY):
        sequence = _squeezed(draw, sequence)
    return CutOut(_disturbed(draw, sequence[:MOST_SAMPLES], fill, wide), fill, snr_db)


def _squeezed(draw: Draw, sequence: np.ndarray) -> np.ndarray:
    """Without the middle of each long silence, be it a gap, a pause or a fade."""
    step = draw.pick([4, 8, 16])
    power = (np.abs(sequence[: len(sequence) // step * step]) ** 2).reshape(-1, step).mean(axis=1)
    if len(power) < 16:
        return sequence
    on = power > draw.log_uniform(0.01, 0.15) * np.dot(power, power) / (power.sum() + 1e-20)
    edges = np.flatnonzero(np.diff(on, prepend=False, append=False))
    if len(edges) < 4:
        return sequence
    margin = max(int(np.median(np.diff(edges)[::2]) / 2), 1)
    marks = np.bincount(np.maximum(edges[::2] - margin, 0), minlength=len(on) + 1)
    marks -= np.bincount(np.minimum(edges[1::2] + margin, len(on)), minlength=len(on) + 1)
    return sequence[: len(on) * step][np.repeat(np.cumsum(marks)[:-1] > 0, step)]


def _duty(samples: np.ndarray) -> float:
    power = np.abs(samples[:: 1 + len(samples) // 2000]) ** 2
    return max(float(np.mean(power > 0.03 * np.dot(power, power) / (power.sum() + 1e-20))), 0.01)


def _received(draw: Draw, samples: np.ndarray, snr_db: float) -> np.ndarray:
    """At a peak of 1, perhaps through automatic gain control or onto a converter's rails."""
    samples = (samples / (np.abs(samples).max() + 1e-20)).astype(np.complex64)
    if draw.chance(0.07):
        steps = np.tanh(draw.log_uniform(1, 50) * channel.wander(draw, len(samples), draw.uniform(0.5, 3)))
        samples *= 10 ** (steps * draw.uniform(1, 5) / 20)
    if snr_db > 18 and draw.chance(0.12):
        carrier, rail = draw.uniform(-0.5, 0.5), draw.log_uniform(0.12, 0.9)
        if draw.chance(0.5):  # sampled much faster, the distortion falls outside the band and leaves only limiting
            return samples / np.maximum(np.abs(samples), rail)
        clipped = np.clip(channel.shifted(samples, 1, carrier).view(np.float32), -rail, rail)
        return channel.shifted(clipped.view(np.complex64), 1, -carrier)
    return samples


def _measured_band(
    draw: Draw, clean: CleanSignal, spectrum: np.ndarray, snr_db: float, duty: float
) -> tuple[float, float, float]:
    """Its edges in signed bins, and the noise's power in a bin."""
    size = len(spectrum)
    power = scipy.fft.fftshift(np.abs(spectrum) ** 2)
    sums = np.cumsum(power, dtype=float)
    tail = draw.pick([0.005, 0.005, 0.005, 0.002, 0.02])
    low, high = np.searchsorted(sums, [tail * sums[-1], (1 - tail) * sums[-1]]) + np.array([-0.5, 0.5]) - size // 2
    if clean.band:
        low, high = clean.band[0] * size, clean.band[1] * size
    density = sums[-1] / duty / max(high - low, clean.least_width * size) / 10 ** (snr_db / 10)
    if not clean.band and draw.chance(0.6):
        step = max(size // SURVEY_BINS, 1)
        above = np.flatnonzero(np.diff(sums[::step]) > step * density * duty * draw.log_uniform(0.5, 3))
        if len(above):
            spare = (high - low) * draw.pick([0, 0, 0.3])
            low, high = np.clip(np.array([above[0], above[-1] + 1]) * step - size // 2, low - spare, high + spare)
            # The level is then that within the narrower band.
            density = max(
                density,
                sums[-1] / duty / max(high - low, clean.least_width * size, 1) / 10 ** ((snr_db + 3) / 10),
            )
    return float(low), float(high), float(density)


def _disturbed(draw: Draw, sequence: np.ndarray, fill: float, wide: bool) -> np.ndarray:
    """Now and then with a spur, a neighbour, static, a slip of phase, a foreign burst or coarse quantisation."""
    count, level = len(sequence), float(np.linalg.norm(sequence)) / len(sequence) ** 0.5
    if draw.chance(0.12):
        for _ in range(draw.pick([1, 1, 3])):
            spur = np.full(count, level * draw.amplitude(-32, -13), np.complex64)
            sequence += channel.shifted(spur, 1, fill * draw.uniform(-0.6, 0.6))
    if draw.chance(0.06):
        neighbour = np.full(count, level * draw.amplitude(-25, -6), np.complex64)
        neighbour = channel.with_phase_noise(draw, neighbour, 1, fill * draw.log_uniform(1e-4, 0.02))
        sequence += channel.shifted(neighbour, 1, fill * draw.sign() * draw.uniform(0.52, 0.68))
    if count > 300 and draw.chance(0.06):
        crashes = round(draw.log_uniform(1, count / 200))
        places = draw.rng.integers(0, count - 17, (crashes, 1)) + np.arange(17)
        ringing = np.sinc(1.3 * fill * np.arange(-8, 9)) * np.hanning(17)
        sequence[places] += level * draw.uniform(1, 5) * channel.gaussian(draw, crashes)[:, None] * ringing
    if count > 600 and draw.chance(0.08):
        for _ in range(draw.integer(1, 4)):
            sequence[draw.integer(0, count) :] *= draw.amplitude(-1, 1)
    if count > 300 and draw.chance(0.05):
        length = int(count * draw.log_uniform(0.005, 0.1)) + 2
        first, strength = draw.integer(0, count - length), level * min((0.2 * count / length) ** 0.5, 4)
        burst = channel.with_phase_noise(draw, np.ones(length, np.complex64), 1, fill * draw.log_uniform(1e-3, 0.3))
        sequence[first : first + length] += (
            strength * draw.uniform(0.3, 1) * channel.shifted(burst, 1, fill * draw.uniform(-0.5, 0.5))
        )
    if wide and draw.chance(0.15):
        step = level * draw.log_uniform(0.05, 0.8) + 1e-20
        sequence = (np.rint(sequence.view(np.float32) / step) * step).view(np.complex64)
    return sequence
