"""A train's rise time, from the edges of all its pulses together. Times count complex samples.

Noise that hides a train's far sidelobes still leaves its edges in view. They are not aligned and averaged, since
aligning them on their noise would sharpen them: each rise time's likelihood is summed over where each edge may lie.
"""

import cmath
import math
from typing import NamedTuple

import numpy as np

from emitscope.analysis.measure.pulses import FREQUENCY, POWER, SHORT_PULSES_FRACTION, START, WIDTH
from emitscope.dsp.arrays import quantile
from emitscope_engines.compiled import compiled

MOST_RISE_PULSES = 64
"""Their edges give the rise time within a few percent."""
SHORTEST_RISE = 3
"""A quicker edge cannot be told from an instant one that falls between two samples."""
LONGEST_RISE_FRACTION = 0.3
"""Of the shorter pulses or gaps."""
COARSE_RISES, FINE_RISES, TRIED_PLACES = 8, 7, 32
TIMING_SPAN = 16.0
"""In the time for which a pulse's energy equals the noise's density: the span over which noise moves a fitted edge."""
SLOW_EDGE_ODDS = 4.0
"""The logarithm of how much likelier than an instant edge a slow one must be."""
NEGLIGIBLE_LOG_LIKELIHOOD = 8
"""A place this far under the likeliest adds under 0.04% to the sum."""


class Trapezoid(NamedTuple):
    width: float
    """The mean, at half amplitude."""
    rise_time: float
    """0 unless its edges are clearly slow."""
    longest_rise: float = math.inf
    """Edges that are not clearly slow still rule out a rise that takes longer."""


def trapezoid(pulses: np.ndarray, samples: np.ndarray, noise: float) -> Trapezoid | None:
    """The likeliest. None if the pulses are too short or too round. ``samples`` are the whole sampled band's."""
    gaps = np.diff(pulses[:, START]) - pulses[:-1, WIDTH]
    room = min(quantile(pulses[:, WIDTH], SHORT_PULSES_FRACTION), quantile(gaps, SHORT_PULSES_FRACTION))
    if LONGEST_RISE_FRACTION * room < 2 * SHORTEST_RISE:
        return None
    timing_span = int(min(TIMING_SPAN * noise / pulses[:, POWER].mean(), LONGEST_RISE_FRACTION * room)) + 2
    shortest, longest, width = 1, LONGEST_RISE_FRACTION * room, float(pulses[:, WIDTH].mean())
    for count in COARSE_RISES, FINE_RISES:
        rises = np.unique(np.geomspace(shortest, longest, count).round().astype(np.int64))
        odds = _likelihoods(pulses, samples, noise, rises, timing_span)
        best = int(odds.argmax())
        if count == COARSE_RISES and (rises[best] < SHORTEST_RISE or odds[best] < odds[0] + SLOW_EDGE_ODDS):
            return Trapezoid(width, 0.0, float(rises[odds > odds[best] - SLOW_EDGE_ODDS].max()))
        if not 0 < best < len(rises) - 1:
            return None
        shortest, longest = rises[best - 1], rises[best + 1]
    curve, slope, _ = np.polyfit(np.log(rises[best - 1 : best + 2]), odds[best - 1 : best + 2], 2)
    return Trapezoid(width, math.exp(-slope / (2 * curve)))


@compiled
def _likelihoods(
    pulses: np.ndarray, samples: np.ndarray, noise: float, rises: np.ndarray, timing_span: int
) -> np.ndarray:
    """Their logarithms."""
    half = rises[-1] + timing_span // 2 + 2
    totals, sums, places = np.zeros(len(rises)), np.zeros(2 * half + 1), np.empty(TRIED_PLACES + 1)
    for pulse in pulses:
        first, stop = int(pulse[START]) - half, int(pulse[START] + pulse[WIDTH]) + half
        if first < 0 or stop > len(samples) or pulse[WIDTH] < half:
            continue
        turned, phasor = np.empty(stop - first, np.complex128), 1 + 0j
        turn, amplitude = cmath.exp(-2j * math.pi * (pulse[FREQUENCY] - 0.5)), math.sqrt(pulse[POWER])
        for at in range(len(turned)):
            turned[at], phasor = samples[first + at] * phasor, phasor * turn
        back = cmath.exp(-1j * cmath.phase(turned[half : len(turned) - half].sum()))
        for falling in range(2):
            # A ramp is the mean of steps, so its correlation is a difference of the twice-summed amplitudes.
            step = 0.0
            for at in range(2 * half):
                sums[at + 1] = sums[at] + step
                step -= (turned[len(turned) - 1 - at if falling else at] * back).real - amplitude / 2
            for index, rise in enumerate(rises):
                span = rise + timing_span
                stride, top, total = span // TRIED_PLACES + 1, -1e300, 0.0
                for place in range(span // stride + 1):
                    begin = half - (span + rise) // 2 + place * stride
                    places[place] = (sums[begin + rise] - sums[begin]) / rise * (2 * amplitude / noise)
                    top = max(top, places[place])
                for place in range(span // stride + 1):
                    total += math.exp(places[place] - top) if places[place] > top - NEGLIGIBLE_LOG_LIKELIHOOD else 0.0
                totals[index] += top + math.log(total * stride) + pulse[POWER] / noise * (rise - 1 / rise) / 6
    return totals
