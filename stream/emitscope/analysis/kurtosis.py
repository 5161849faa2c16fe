"""How steady a signal's envelope is, which tells FM, FSK and sweeps from OFDM, noise and mixtures."""

import numpy as np

from emitscope.analysis.records import Proposal
from emitscope_engines.compiled import compiled_brief

CONSTANT_KURTOSIS = 1.3
"""Under this an envelope counts as constant: FM, FSK or a sweep, with some filtering and fading."""
KURTOSIS_BURSTS, KURTOSIS_SAMPLES = 8, 8192
"""It is taken from this much of each of that many bursts, the longest."""


def kurtosis(proposal: Proposal) -> float:
    """Of the signal alone while it is on: 1 for a constant envelope, and 2 for one like noise."""
    subband, bursts = proposal.own, proposal.on_times
    if len(bursts) > KURTOSIS_BURSTS:
        bursts = bursts[np.argsort(bursts[:, 0] - bursts[:, 1])[:KURTOSIS_BURSTS]]
    mean, mean_square = _power_moments(subband.samples, np.ascontiguousarray((bursts - subband.start) / subband.step))
    noise = proposal.background * subband.noise_width
    signal = max(mean - noise, noise / 100)
    return float((mean_square - 4 * signal * noise - 2 * noise**2) / signal**2)


@compiled_brief
def _power_moments(samples: np.ndarray, bursts: np.ndarray) -> tuple[float, float]:
    """The mean power and the mean of its square, clear of the bursts' edges."""
    parts, total, squares, count = samples.view(np.float32), 0.0, 0.0, 0
    for start, stop in bursts:
        first = min(max(round(start + (stop - start) / 10), 0), len(samples) - 1)
        last = min(max(round(stop - (stop - start) / 10), first + 1), first + KURTOSIS_SAMPLES, len(samples))
        inside = parts[2 * first : 2 * last]
        for at in range(last - first):
            power = np.float64(inside[2 * at] ** 2 + inside[2 * at + 1] ** 2)
            total, squares = total + power, squares + power * power
        count += last - first
    return total / count, squares / count
