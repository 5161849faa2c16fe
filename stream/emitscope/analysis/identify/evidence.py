"""Physical tests that settle what the identifier is known to confuse."""

import numpy as np
import scipy.fft

from emitscope.analysis.records import Proposal
from emitscope.dsp.arrays import quantile
from emitscope.dsp.baseband import squared

COHERENT_SAMPLES, MOST_BLOCKS = 1024, 8
"""A carrier is taken to be steady for this long, and is sought in that many such blocks."""
SQUARED_LINE_SHARE, CARRIER_SHARE = 0.6, 0.3
"""Of the power: at least the first is in the line of BPSK's square, and under the second in any line of its own."""
KEYED_BURSTS, KEYED_DUTY, KEYED_CYCLES = 16, 0.3, 24.0
"""On-off keying has this many bursts, this close together, each too short for more than a few symbols."""


def is_antipodal(samples: np.ndarray) -> bool:
    """Whether it has just two phases, whatever its pulse shape, its line code or its data."""
    count = min(len(samples) // COHERENT_SAMPLES, MOST_BLOCKS)
    if not count:
        return False
    blocks = samples[: count * COHERENT_SAMPLES].reshape(count, -1)
    blocks = blocks / np.float32(np.abs(blocks).max() + 1e-30)
    energies = squared(blocks).sum(axis=1) + 1e-30
    own, doubled = (np.abs(scipy.fft.fft(each, 2 * COHERENT_SAMPLES)).max(axis=1) for each in (blocks, blocks**2))
    carrier_share = quantile(own**2 / energies / COHERENT_SAMPLES, 0.5)
    return quantile(doubled / energies, 0.5) > SQUARED_LINE_SHARE and carrier_share < CARRIER_SHARE


def is_on_off_keyed(proposal: Proposal) -> bool:
    """A simple transmitter's frequency moves as it starts each mark, which looks like frequency keying."""
    bursts = proposal.on_times
    if len(bursts) < KEYED_BURSTS:
        return False
    length, interval = quantile(bursts[:, 1] - bursts[:, 0], 0.5), quantile(np.diff(bursts[:, 0]), 0.5)
    return length * proposal.width < KEYED_CYCLES and KEYED_DUTY < length / interval < 1 - KEYED_DUTY / 2
