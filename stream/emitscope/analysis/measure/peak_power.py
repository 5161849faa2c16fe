"""The highest of a series of levels, such as a train's pulses or a fading signal's, less what noise adds to it."""

import math

import numpy as np

from emitscope_engines.compiled import compiled_brief

SLOW_SAMPLES = 24
"""Independent ones. Over this many, the ripple that the channel filter puts on a constant envelope is gone."""
AM_VARIANCE_RATIO, FADING_RATIO = 1.1, 1.6
"""An envelope whose variance is this many times the noise's varies of itself: quickly, and slowly."""
OUTLIER_SIGMAS = 2.0
"""So does one whose highest value is this far over the highest that noise is expected to give."""
BOUNDED_KURTOSIS, BOUNDED_NORM = -1.5, 1.3
"""Noise adds to the peak of a tone's envelope, which has this excess kurtosis, almost linearly: by this norm. To that
of an envelope like itself it adds in quadrature."""
LEAST_SQUARE_VARIANCES = 3
"""The amplitudes' mean square, in the noise's variance, of which noise alone has 2."""
SPREAD_ALLOWANCE = 5
"""Over the root of the number of values: the relative error allowed in their variance."""


@compiled_brief
def crest_factors(amplitudes: np.ndarray, variance: float, fill: float) -> tuple[float, float]:
    """The peak power over the mean: of the whole envelope, and of its slow changes alone.

    Each amplitude is the mean of ``fill`` independent ones, in which the noise has that ``variance``. They are averaged
    over 1, 2, 4... values, and the highest peak that noise cannot explain at its own scale is taken. Without one, both
    are 1.
    """
    count, total, squares = len(amplitudes), 0.0, 0.0
    for amplitude in amplitudes:
        total, squares = total + amplitude, squares + amplitude * amplitude
    if count < 2 or squares <= LEAST_SQUARE_VARIANCES * variance * count:
        return 1.0, 1.0
    mean, power = total / count, squares / count - variance - variance / max(fill, 1.0)
    means, span, fast, slow = amplitudes.copy(), 1, 1.0, 1.0
    while count >= 2:
        highest, spread, fourth = np.float32(0), 0.0, 0.0
        for at in range(count):
            square = ((means[at] - np.float32(mean)) / np.float32(mean)) ** 2
            highest, spread, fourth = max(highest, means[at]), spread + square, fourth + square * square
        spread, fourth = spread * mean**2 / count, fourth * mean**4 / count
        independent = max(min(count, count * span * fill), 2.0)
        sigma, expected = math.sqrt(variance / max(span * fill, 1.0)), math.sqrt(2 * math.log(independent))
        is_slow = span * fill >= SLOW_SAMPLES
        varies = spread > sigma**2 * (
            (FADING_RATIO if is_slow else AM_VARIANCE_RATIO) + SPREAD_ALLOWANCE / math.sqrt(independent)
        )
        if varies or highest - mean > (expected + OUTLIER_SIGMAS) * sigma:
            kurtosis = (fourth - 3 * spread**2) / (spread - sigma**2) ** 2 if varies else BOUNDED_KURTOSIS
            norm = 2 - (2 - BOUNDED_NORM) * min(max(kurtosis / BOUNDED_KURTOSIS, 0.0), 1.0)
            excursion = max(max(float(highest) - mean, 0.0) ** norm - (expected * sigma) ** norm, 0.0) ** (1 / norm)
            if varies:  # the highest value scatters, but a tone's peak follows from its variance
                excursion = max(excursion, min(math.sqrt(2 * (spread - sigma**2)), float(highest) - mean))
            crest = ((mean + excursion) ** 2 - variance) / power
            fast, slow = max(fast, crest), max(slow, crest if is_slow else 1.0)
        count, span = count // 2, span * 2
        for at in range(count):
            means[at] = (means[2 * at] + means[2 * at + 1]) * np.float32(0.5)
    return fast, slow
