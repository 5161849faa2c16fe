"""What is kept of a signal's noisy envelope, from which its peak is estimated."""

import math
from typing import NamedTuple

import numpy as np

from emitscope.analysis.measure.peak_power import SLOW_SAMPLES, crest_factors
from emitscope.dsp.baseband import Subband
from emitscope_engines.compiled import compiled_brief

RINGING_SAMPLES = 1.5
"""Independent ones. The channel filter rings for this long inside each edge of a burst."""
KEPT_MAXIMA = 32
"""The highest local maxima. Lower ones say more of the envelope's bulk than of its peak."""
MAXIMA_A_SAMPLE = 2.5
"""By Rice's formula, a high level is passed this many times as often as an independent sample lies above it."""
LEAST_SNR = 1.0
"""In the channel filter. An envelope under this is the noise's."""


class Envelope(NamedTuple):
    power: float
    """The mean, less the noise."""
    square: float
    """The mean of the power's square, less what the noise adds."""
    noise: float
    independent: float
    """The number of independent samples."""
    trials: float
    """How often a level is passed, over the fraction of the time that is spent above it."""
    maxima: np.ndarray
    """The powers at the highest local maxima, with their noise, from the highest down."""

    def scaled(self, power: float) -> "Envelope":
        gain = power / self.power
        return Envelope(
            power, self.square * gain**2, self.noise * gain, self.independent, self.trials, self.maxima * gain
        )

    def joined(self, other: "Envelope") -> "Envelope":
        independent = self.independent + other.independent
        weight = other.independent / independent
        return Envelope(
            self.power + (other.power - self.power) * weight,
            self.square + (other.square - self.square) * weight,
            self.noise + (other.noise - self.noise) * weight,
            independent,
            self.trials + other.trials,
            np.sort(np.concatenate([self.maxima, other.maxima]))[: -KEPT_MAXIMA - 1 : -1],
        )


def read_envelope(own: Subband, bursts: np.ndarray, noise: float) -> tuple[Envelope | None, float]:
    """Within ``bursts``, and the peak of its slow changes over its mean. ``noise`` is the power in one sample."""
    fill, cut = own.noise_width * own.step, own.step > 1
    block = math.ceil(SLOW_SAMPLES / fill)
    count, power, square, maxima, means = _read(own.samples, (bursts - own.start) / own.step, fill, cut, block)
    if power - noise <= LEAST_SNR * noise:
        return None, 1.0
    if (slow_crest := crest_factors(means, noise / 2, fill * block)[1]) > 1:  # the mean includes its ripple's power
        slow_crest = max(slow_crest * (float(means @ means) / len(means) - noise / 2) / (power - noise), 1.0)
    trials = count * (MAXIMA_A_SAMPLE * fill if cut else min(MAXIMA_A_SAMPLE * fill, 1.0))
    square += 2 * noise**2 - 4 * noise * power
    return Envelope(power - noise, square, noise, count * fill, trials, maxima), slow_crest


@compiled_brief
def _read(
    samples: np.ndarray, bursts: np.ndarray, fill: float, interpolated: bool, block: int
) -> tuple[int, float, float, np.ndarray, np.ndarray]:
    """``bursts`` are in indices. A decimated band's maxima lie between its samples, so they are ``interpolated``."""
    powers, count, maxima = np.empty(len(samples), np.float32), 0, np.zeros(KEPT_MAXIMA)
    for start, stop in bursts:
        first = max(int(start + RINGING_SAMPLES / fill + 1), 0)
        last = min(int(stop - RINGING_SAMPLES / fill), len(samples), first + len(samples) - count)
        settled, burst = samples[first : max(last, first)], powers[count : count + max(last - first, 0)]
        for at in range(len(burst)):
            burst[at] = settled[at].real ** 2 + settled[at].imag ** 2
        _keep_maxima(burst, interpolated, maxima)
        count += len(burst)
    total, squares, means = 0.0, 0.0, np.empty(count // block, np.float32)
    for at in range(count):
        total, squares = total + powers[at], squares + np.float64(powers[at]) ** 2
    for index in range(len(means)):
        amplitudes, stretch = np.float32(0), powers[index * block : (index + 1) * block]
        for at in range(block):
            amplitudes += math.sqrt(stretch[at])
        means[index] = amplitudes / block
    return count, total / max(count, 1), squares / max(count, 1), maxima[: np.count_nonzero(maxima)], means


@compiled_brief
def _keep_maxima(powers: np.ndarray, interpolated: bool, maxima: np.ndarray) -> None:
    least = maxima[-1]
    for at in range(len(powers)):
        if powers[at] <= least:
            continue
        before, top, after = powers[max(at - 1, 0)], np.float64(powers[at]), powers[min(at + 1, len(powers) - 1)]
        if top < before or top < after:
            continue
        if interpolated and 0 < at < len(powers) - 1 and 2 * top > before + after:
            top += (after - before) ** 2 / (8 * (2 * top - before - after))
        place = len(maxima) - 1
        while place and maxima[place - 1] < top:
            maxima[place], place = maxima[place - 1], place - 1
        maxima[place] = top
        least = maxima[-1]
