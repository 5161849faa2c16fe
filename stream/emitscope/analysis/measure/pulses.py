"""Each pulse's start, width, power and frequency: what radar engineers call its descriptor word.

Pulses are the rows of one array. Times count complex samples, and frequencies run from 0 to 1 across the sampled band.
"""

import cmath
import math

import numpy as np

from emitscope.dsp.baseband import Subband, squared
from emitscope_engines.compiled import compiled

START, WIDTH, POWER, FREQUENCY = range(4)
NO_PULSES = np.empty((0, 4))
AREA_RATIOS = (0.72, 1.6)
"""No filter changes an unmodulated pulse's amplitude times its width. A fit must keep that within these ratios."""
LEAST_PULSE_ENERGY = 10.0
"""Of a fitted pulse, over the noise's density. Noise alone gives less."""
PARTING_SNR, DIP_FRACTION, RISE_FRACTION = 25.0, 0.06, 0.3
"""In a burst this far over the noise, a dip to that fraction of its mean power and a rise to this one are a gap."""
SHORT_PULSES_FRACTION = 0.2
"""Of a train's pulses: its short ones, without the few that the frame's ends or the noise have cut."""
TOP_FRACTION = 0.8
"""Of a fitted pulse's width. Its amplitude is read over this much, which leaves out its edges."""
SEARCH_TIME_BANDWIDTH = 1.5
"""Reciprocal bandwidths: how far from where its band's envelope puts them an unmodulated pulse's edges are sought."""


def parted(own: Subband, bursts: np.ndarray, noise_density: float) -> np.ndarray:
    """A keyed carrier's bursts, cut at the deep dips within them. A gap under two pulses long is read as a fade."""
    least = PARTING_SNR * noise_density * own.noise_width
    return own.start + own.step * _parted(squared(own.samples), (bursts - own.start) / own.step, least)


def pulses_in_band(own: Subband, bursts: np.ndarray, noise_density: float) -> np.ndarray:
    """With the bursts' own edges, and the mean power and frequency between them."""
    pulses = np.empty((len(bursts), 4))
    pulses[:, START], pulses[:, WIDTH] = bursts[:, 0], bursts[:, 1] - bursts[:, 0]
    _add_means(pulses, own.samples, own.start, own.step, own.centre, noise_density * own.noise_width)
    return pulses


def fit_unmodulated(pulses: np.ndarray, wide: Subband, width: float, noise_density: float) -> bool:
    """Measures again, in place, each pulse that is a bare carrier. Returns whether most are.

    A short pulse's own band, of that ``width``, rounds its edges and leaves out a tenth of its power. So a gated
    carrier is fitted to it in the ``wide`` one.
    """
    noise, reach = noise_density * wide.step**-1, SEARCH_TIME_BANDWIDTH / width
    return 2 * _fit(pulses, wide.samples, wide.start, wide.step, wide.centre, noise, reach) > len(pulses)


@compiled
def _parted(powers: np.ndarray, bursts: np.ndarray, least: float) -> np.ndarray:
    parts, count = np.empty((len(bursts) + len(powers) // 2, 2)), 0
    for start, stop in bursts:
        first, last = max(int(start + 1), 0), min(int(stop + 1), len(powers))
        level, risen, fallen = powers[first:last].sum() / max(last - first, 1), -1, False
        parts[count, 0] = start
        for at in range(first, last if level > least else first):
            if powers[at] > RISE_FRACTION * level:
                if fallen:
                    parts[count, 1], parts[count + 1, 0] = risen + 0.5, at - 0.5
                    count += 1
                risen, fallen = at, False
            elif powers[at] < DIP_FRACTION * level:
                fallen = risen >= 0
        parts[count, 1] = stop
        count += 1
    return parts[:count]


@compiled
def _add_means(pulses: np.ndarray, samples: np.ndarray, begin: float, step: int, centre: float, noise: float) -> None:
    for pulse in pulses:
        first = min(max(int((pulse[START] - begin) / step + 1), 0), len(samples) - 1)
        stop = max(min(int((pulse[START] + pulse[WIDTH] - begin) / step + 1), len(samples)), first + 1)
        energy, turn = 0.0, 0j
        for at in range(first, stop):
            energy += samples[at].real ** 2 + samples[at].imag ** 2
            turn += samples[at] * samples[max(at - 1, 0)].conjugate()
        pulse[POWER] = max(energy / (stop - first) - noise, noise / 100)
        pulse[FREQUENCY] = centre + cmath.phase(turn) / (2 * math.pi * step)


@compiled
def _fit(
    pulses: np.ndarray, samples: np.ndarray, begin: float, step: int, centre: float, noise: float, reach: float
) -> int:
    fitted, earliest = 0, -np.inf
    for row, pulse in enumerate(pulses):
        end = pulse[START] + pulse[WIDTH]
        latest = (end + pulses[row + 1, START]) / 2 if row + 1 < len(pulses) else np.inf
        first = max(int((max(pulse[START] - reach, earliest) - begin) / step), 0)
        stop = min(int((min(end + reach, latest) - begin) / step) + 2, len(samples))
        earliest = latest
        if stop - first < 3:
            continue
        start = min(max(int((pulse[START] - begin) / step + 1) - first, 0), stop - first - 1)
        last = min(max(int((end - begin) / step + 1) - first, start + 1), stop - first)
        rise, fall, amplitude, frequency = _gated_carrier(
            samples[first:stop], start, last, (pulse[FREQUENCY] - centre) * step
        )
        power, width = amplitude**2 - noise / max(fall - rise, 1.0), (fall - rise) * step
        ratio = amplitude * width / (math.sqrt(pulse[POWER]) * pulse[WIDTH])
        if AREA_RATIOS[0] < ratio < AREA_RATIOS[1] and power * (fall - rise) > LEAST_PULSE_ENERGY * noise:
            pulse[START], pulse[WIDTH] = begin + (first + rise) * step, width
            pulse[POWER], pulse[FREQUENCY] = power, centre + frequency / step
            fitted += 1
    return fitted


@compiled
def _gated_carrier(samples: np.ndarray, start: int, stop: int, frequency: float) -> tuple[float, float, float, float]:
    """From a first guess: the half-amplitude edges, the amplitude, and the frequency in cycles per sample."""
    turned, half, total = np.empty(len(samples), np.complex128), 0.0, 0j
    for _ in range(3):
        phasor, turn = 1 + 0j, cmath.exp(-2j * math.pi * frequency)
        for at in range(len(samples)):
            turned[at], phasor = samples[at] * phasor, phasor * turn
        total = turned[start:stop].sum()
        half, back = abs(total) / (stop - start) / 2, total.conjugate() / (abs(total) + 1e-30)
        # The likeliest edges enclose the greatest sum of the in-phase amplitude less half the pulse's.
        best, run, begun = 0.0, 0.0, 0
        for at in range(len(samples)):
            turned[at] *= back
            if run <= 0:
                run, begun = 0.0, at
            run += turned[at].real - half
            if run > best:
                best, start, stop = run, begun, at + 1
        middle = (start + stop) // 2
        if middle > start:
            drift = turned[middle:stop].sum() * turned[start:middle].sum().conjugate()
            frequency += cmath.phase(drift) / (math.pi * (stop - start))
    rise, fall = start - 0.5, stop - 0.5
    if start > 0:
        rise = start - min(max((turned[start].real - half) / (turned[start] - turned[start - 1]).real, 0.0), 1.0)
    if stop < len(samples):
        fall = stop - 1 + min(max((turned[stop - 1].real - half) / (turned[stop - 1] - turned[stop]).real, 0.0), 1.0)
    trim = int((stop - start + 4.5) * (1 - TOP_FRACTION) / 2)
    return rise, fall, abs(turned[start + trim : stop - trim].sum()) / (stop - start - 2 * trim), frequency
