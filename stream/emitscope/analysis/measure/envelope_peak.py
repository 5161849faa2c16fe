"""The clean envelope's highest power: its median, given the noisy envelope and the laws that it may follow.

Where the noise is faint that is the highest maximum. Where the noise has made the highest maxima, it is the peak that
the likeliest laws give in that many samples. Amplitudes here are over the clean envelope's RMS.
"""

import math

import numpy as np

from emitscope.analysis.measure.envelope import Envelope
from emitscope.analysis.measure.envelope_laws import BOUND, ENVELOPE_VARIANCE, VARIANCE, WEIGHT, WIDTH_RATES, laws_of
from emitscope_engines.compiled import compiled_brief

TAIL_POWERS = (0.5, 1.0, 2.0, 3.5, 6.0, 10.0, 20.0, 200.0)
"""Of the distance to the bound, by which an unknown law's tail falls: from a tone's to that of noise."""
UNKNOWN_WEIGHT = 0.1
"""Of all those laws, against the label's own."""
VARIANCE_ERROR, NOISE_POWER_ERROR = 0.04, 0.05
"""Fractions: how far a real transmitter's variance is from its law's, and the noise's power from its estimate."""
VARYING_SIGMAS = 2.5
"""An unknown envelope whose variance is under this many σ is taken to be constant."""
RIPPLE_VARIANCE, MOST_SHAPED_VARIANCE = 0.02, 0.3
"""The channel filter gives FSK up to the first, if its tones jump in phase. Shaped offset QPSK has 0.035 to 0.25."""
FEWEST_SHAPED_SAMPLES, SPIKE_SIGMAS = 200, 5.0
"""Independent ones, among which another signal's click lies that many σ over the mean amplitude."""
WIDTH_ERROR, WIDTH_SCATTER, WIDTH_NOISE_SCATTER = 0.012, 0.4, 6.0
"""The σ of a width, as a fraction: the least; and in one independent sample, of itself and for noise of its power."""
WIDTH_MISFIT = 0.005
"""The weight that is left to a law of another width, since a neighbour or an amplifier can widen the spectrum."""
COUNT_SHAPE = 6.0
"""Of a gamma distribution. A law's number of high maxima is right only to about 40%."""
STRAY_MAXIMA = 0.001
"""The number of maxima that are expected outside any law, so that a clear spike still counts."""
NEGLIGIBLE_WEIGHT = 0.01
"""Of the likeliest law's. A law with less is not worth its time."""
CELLS_A_SIGMA, USED_SIGMAS, BELOW_SIGMAS, ABOVE_SIGMAS = 4, 4.0, 5.5, 2.5
"""Maxima this near the highest are used. Clean amplitudes are sought from this far below them to this far above."""


def peak_power(envelope: Envelope, label: str, width_rates: float | None) -> float:
    """``width_rates`` is its width at `ROLL_OFF_FRACTION`, in symbol rates."""
    power, noise = envelope.power, envelope.noise / envelope.power
    laws = _likely_laws(laws_of(label), *_variance(envelope), noise, envelope.independent, width_rates or 0.0)
    return power * _median_peak(envelope.maxima / power, noise, envelope.trials, laws) ** 2


def is_shaped(envelope: Envelope) -> bool:
    """Whether it varies more than the channel filter makes FSK's, and throughout, as no collision does."""
    variance, sigma = _variance(envelope)
    if envelope.independent < FEWEST_SHAPED_SAMPLES or variance < RIPPLE_VARIANCE + VARYING_SIGMAS * sigma:
        return False
    spike = (1 + SPIKE_SIGMAS * math.sqrt(variance + 2 * envelope.noise / envelope.power) / 2) ** 2 * envelope.power
    return bool(variance < MOST_SHAPED_VARIANCE and envelope.maxima[0] < spike)


def _variance(envelope: Envelope) -> tuple[float, float]:
    """Of the clean power over its mean; and that figure's σ."""
    variance, noise = envelope.square / envelope.power**2 - 1, envelope.noise / envelope.power
    scatter = 1.5 * (max(variance, 0.0) + 2 * noise + noise**2) / math.sqrt(envelope.independent)
    return variance, math.hypot(scatter, 2 * NOISE_POWER_ERROR * noise, VARIANCE_ERROR * variance) + 1e-9


@compiled_brief
def _likely_laws(
    known: np.ndarray, variance: float, sigma: float, noise: float, independent: float, width: float
) -> np.ndarray:
    """The known laws, weighed by the measured variance and width, and unknown ones that have that variance."""
    width_sigma = math.sqrt(WIDTH_ERROR**2 + (WIDTH_SCATTER**2 + (WIDTH_NOISE_SCATTER * noise) ** 2) / independent)
    laws, total = np.zeros((len(known) + len(TAIL_POWERS), 3)), 1e-30
    for row, law in enumerate(known):
        weight = law[WEIGHT]
        if width > 0 and law[WIDTH_RATES] > 0:
            weight *= math.exp(-0.5 * ((width / law[WIDTH_RATES] - 1) / width_sigma) ** 2) + WIDTH_MISFIT
        total += weight
        weight *= math.exp(-0.5 * ((variance - law[ENVELOPE_VARIANCE]) / sigma) ** 2) / (sigma * math.sqrt(2 * math.pi))
        laws[row, VARIANCE], laws[row, BOUND], laws[row, WEIGHT] = law[VARIANCE], law[BOUND], weight
    if variance < VARYING_SIGMAS * sigma:
        laws[-1, BOUND], laws[-1, WEIGHT] = 1.0, UNKNOWN_WEIGHT * total
        return laws
    for index, tail in enumerate(TAIL_POWERS):
        half, law = variance * (tail + 1) / 2, laws[len(known) + index]
        law[VARIANCE], law[BOUND] = variance, 1 + half + math.sqrt(half**2 + variance * tail)
        law[WEIGHT] = UNKNOWN_WEIGHT * total / len(TAIL_POWERS)
    return laws


@compiled_brief
def _median_peak(maxima: np.ndarray, noise: float, trials: float, laws: np.ndarray) -> float:
    """The maxima are taken for a Poisson process: each law's counts of clean amplitudes, blurred by the noise."""
    sigma, heights = math.sqrt(noise / 2) + 1e-6, np.empty(len(maxima))
    for index in range(len(maxima)):  # the noise in quadrature adds its power
        heights[index] = math.sqrt(max(maxima[index] - noise / 2, 0.0))
    least, step = max(heights[-1], heights[0] - USED_SIGMAS * sigma), sigma / CELLS_A_SIGMA
    used = 1
    while used < len(heights) and heights[used] >= least:
        used += 1
    # A constant envelope lies in the middle of a cell.
    lowest = 1 + step * (math.ceil((max(least - BELOW_SIGMAS * sigma, 0.0) - 1) / step + 0.5) - 0.5)
    cells = int((heights[0] + ABOVE_SIGMAS * sigma - lowest) / step) + 1
    likelihoods, seen = np.empty((cells, used)), np.empty(cells)
    for cell in range(cells):
        seen[cell] = math.erfc((least - lowest - (cell + 0.5) * step) / (sigma * math.sqrt(2))) / 2
    shrink = math.exp(-1 / CELLS_A_SIGMA**2)
    for index in range(used):  # the Gaussian, by its recurrence
        offset = (heights[index] - lowest - step / 2) / sigma
        value, ratio = math.exp(-(offset**2) / 2), math.exp((offset - 0.5 / CELLS_A_SIGMA) / CELLS_A_SIGMA)
        for cell in range(cells):
            likelihoods[cell, index], value, ratio = value, value * ratio, ratio * shrink
    # For each edge of a cell: the probability of these maxima, and of no clean amplitude above that edge.
    below, counts, rates = np.zeros(cells + 1), np.empty(cells), np.empty(used)
    products, scale, negligible = np.empty(cells), -1e300, NEGLIGIBLE_WEIGHT * laws[:, WEIGHT].max()
    for law in laws:
        if law[WEIGHT] < negligible:
            continue
        beyond = _counts(law[VARIANCE], law[BOUND], trials, lowest, step, counts)
        expected, rates[:] = COUNT_SHAPE + beyond, 0.0
        for cell in range(cells):
            expected += counts[cell] * seen[cell]
        for cell in range(cells):
            counts[cell], product = counts[cell] / expected, 1.0
            for index in range(used):
                rates[index] += counts[cell] * likelihoods[cell, index]
                product *= rates[index]
            products[cell] = product
        evidence = math.log(law[WEIGHT] * products[-1] + 1e-300) - COUNT_SHAPE * math.log(expected)
        if evidence > scale:
            below, scale = below * math.exp(max(scale - evidence, -700.0)), evidence
        weight, hidden = math.exp(max(evidence - scale, -700.0)) / (products[-1] + 1e-300), 0.0
        for cell in range(cells - 1, -1, -1):
            below[cell + 1] += weight * products[cell] * math.exp(-min(hidden, 50.0))
            hidden += counts[cell] * (1 - seen[cell]) * (used + COUNT_SHAPE)
    cell = 0
    while below[cell + 1] < below[-1] / 2:
        cell += 1
    return lowest + step * (cell + (below[-1] / 2 - below[cell]) / (below[cell + 1] - below[cell] + 1e-300))


@compiled_brief
def _counts(variance: float, bound: float, trials: float, lowest: float, step: float, counts: np.ndarray) -> float:
    """Fills in the number of maxima that a law expects in each cell of amplitude. Returns about how many lie higher."""
    counts[:] = STRAY_MAXIMA / len(counts)
    if variance == 0:
        if lowest <= 1 < lowest + step * len(counts):
            counts[int((1 - lowest) / step)] += trials
        return 0.0
    total = (bound - 1) / variance - 1
    head, tail = total / bound, total - total / bound
    scale = math.log(trials / tail) + math.lgamma(total) - math.lgamma(head) - math.lgamma(tail)
    left, count = 1 - lowest**2 / bound, 0.0
    log_left = math.log(max(left, 1e-300))
    for cell in range(len(counts)):
        if left <= 0:
            return 0.0
        # The tail's factor is integrated, since it may be infinite at the bound.
        low, left = 1 - left, 1 - (lowest + (cell + 1) * step) ** 2 / bound
        before, log_left = log_left, math.log(max(left, 1e-300))
        head_term = (head - 1) * math.log((low + min(1 - left, 1.0)) / 2)
        count = math.exp(scale + head_term + tail * before) * (1 - math.exp(tail * (log_left - before)))
        counts[cell] += count
    return count * CELLS_A_SIGMA
