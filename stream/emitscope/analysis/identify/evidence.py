"""Physical tests that settle what the identifier is known to confuse."""

import numpy as np
import scipy.fft

from emitscope.analysis.records import Finder, Proposal
from emitscope.dsp.arrays import quantile
from emitscope.dsp.baseband import squared

LINE_CYCLES, LINE_SNR = 300, 30.0
"""A line has at most this product of width and duration. Under this in-band SNR it shows no sidebands."""
FEWEST_CYCLES, PADDING = 8, 16
"""A line is tested if it has that many, by an FFT this many times its length, which loses 0.3% of its power."""
RESIDUE_RATIO, RESIDUE_SHARE, MOST_RESIDUE = 1.3, 0.004, 0.04
"""What a bare carrier leaves: this many times the noise and this share of its power, up to the last share."""
COHERENT_SAMPLES, MOST_BLOCKS = 1024, 8
"""A carrier is taken to be steady for this long, and is sought in that many such blocks."""
SQUARED_LINE_SHARE, CARRIER_SHARE = 0.6, 0.85
"""Of the power: at least the first is in the line of BPSK's square. Under the second, net, has its carrier's phase,
where nearly all of AM's and of on-off keying's does."""
KEYED_BURSTS, KEYED_DUTY, KEYED_CYCLES = 16, 0.3, 24.0
"""On-off keying has this many bursts, this close together, each too short for more than a few symbols."""


def is_faint_line(proposal: Proposal) -> bool:
    """A steady line too faint to show any sidebands."""
    narrow = proposal.finder is Finder.CHANNEL and proposal.width * proposal.duration < LINE_CYCLES
    return narrow and len(proposal.on_times) == 1 and proposal.in_band_snr < LINE_SNR


def is_bare_carrier(proposal: Proposal, samples: np.ndarray) -> bool:
    """Whether it is one unbroken line with nothing but noise beside it."""
    cycles, own = proposal.width * proposal.duration, proposal.own
    if len(proposal.on_times) > 1 or cycles > LINE_CYCLES or proposal.cut_out is not None:
        return False
    settled = samples[(edge := round(2 / own.fill)) : -edge]
    if cycles < FEWEST_CYCLES or len(settled) < FEWEST_CYCLES:
        return False
    line = float(squared(scipy.fft.fft(settled, PADDING * scipy.fft.next_fast_len(len(settled)))).max())
    power, noise = float(np.vdot(settled, settled).real) / len(settled), proposal.background * own.noise_width
    return power - line / len(settled) ** 2 < min(RESIDUE_RATIO * noise + RESIDUE_SHARE * power, MOST_RESIDUE * power)


def is_antipodal(samples: np.ndarray) -> bool:
    """Whether it has just two phases, whatever its pulse shape, its line code or its data."""
    count = min(len(samples) // COHERENT_SAMPLES, MOST_BLOCKS)
    if not count:
        return False
    blocks = samples[: count * COHERENT_SAMPLES].reshape(count, -1)
    blocks = blocks / np.float32(np.abs(blocks).max() + 1e-30)
    energies = squared(blocks).sum(axis=1) + 1e-30
    own, doubled = (np.abs(scipy.fft.fft(each, 2 * COHERENT_SAMPLES)) for each in (blocks * np.abs(blocks), blocks**2))
    lines = (doubled.argmax(axis=1) + COHERENT_SAMPLES) % (2 * COHERENT_SAMPLES) - COHERENT_SAMPLES
    carrier_share = quantile(own[np.arange(count), lines // 2] / energies, 0.5)
    return quantile(doubled.max(axis=1) / energies, 0.5) > SQUARED_LINE_SHARE and carrier_share < CARRIER_SHARE


def is_on_off_keyed(proposal: Proposal) -> bool:
    """A simple transmitter's frequency moves as it starts each mark, which looks like frequency keying."""
    bursts = proposal.on_times
    if len(bursts) < KEYED_BURSTS:
        return False
    length, interval = quantile(bursts[:, 1] - bursts[:, 0], 0.5), quantile(np.diff(bursts[:, 0]), 0.5)
    return length * proposal.width < KEYED_CYCLES and KEYED_DUTY < length / interval < 1 - KEYED_DUTY / 2
