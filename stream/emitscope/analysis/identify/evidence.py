"""Physical tests that settle what the identifier is known to confuse."""

import numpy as np
import scipy.fft

from emitscope.analysis.records import Finder, Proposal
from emitscope.dsp.arrays import quantile
from emitscope.dsp.baseband import squared
from emitscope.dsp.fft import fft

LINE_TEST_TIME_BANDWIDTH, LINE_SNR = 300, 30.0
"""A line has at most this product of width and duration. Under this in-band SNR it shows no sidebands."""
WIDEST_LINE, BURST_TIME_BANDWIDTH = 1 / 512, 64
"""Of the band. A wider faint line is so only for being short, and then has at most this product."""
FEWEST_LINE_SAMPLES, LINE_TEST_PADDING = 8, 16
"""A line is tested if it has that many, by an FFT at least this many times its length, which loses up to 0.3%."""
RESIDUE_RATIO, RESIDUE_FRACTION, MOST_RESIDUE = 1.3, 0.004, 0.04
"""What a bare carrier leaves: this many times the noise and this fraction of its power, up to the last fraction."""
COHERENT_SAMPLES, MOST_COHERENT_BLOCKS = 1024, 8
"""A carrier is taken to be steady for this long, and is sought in that many such blocks."""
SQUARED_LINE_FRACTION, CARRIER_FRACTION = 0.6, 0.85
"""Of the power: at least the first is in the line of BPSK's square. Under the second, net, has its carrier's phase,
where nearly all of AM's and of on-off keying's does."""
OOK_BURSTS, OOK_DUTY, OOK_TIME_BANDWIDTH = 16, 0.3, 24.0
"""On-off keying has this many bursts, this close together, each too short for more than a few symbols."""


def is_faint_line(proposal: Proposal) -> bool:
    """A steady line too faint to show any sidebands."""
    widest = min(
        max(BURST_TIME_BANDWIDTH / proposal.duration, WIDEST_LINE), LINE_TEST_TIME_BANDWIDTH / proposal.duration
    )
    narrow = proposal.finder is Finder.CHANNEL and proposal.width < widest
    return narrow and len(proposal.on_times) == 1 and proposal.in_band_snr < LINE_SNR


def is_bare_carrier(proposal: Proposal, samples: np.ndarray) -> bool:
    """Whether it is one unbroken line with nothing but noise beside it."""
    cycles, own = proposal.width * proposal.duration, proposal.own
    if len(proposal.on_times) > 1 or cycles > LINE_TEST_TIME_BANDWIDTH or proposal.cut_out is not None:
        return False
    settled = samples[(edge := round(2 / own.fill)) : -edge]
    if cycles < FEWEST_LINE_SAMPLES or len(settled) < FEWEST_LINE_SAMPLES:
        return False
    size = LINE_TEST_PADDING * 2 ** (len(settled) - 1).bit_length()
    line = float(squared(fft(settled, size)).max()) * size**2
    power, noise = float(np.vdot(settled, settled).real) / len(settled), proposal.background * own.noise_width
    return power - line / len(settled) ** 2 < min(
        RESIDUE_RATIO * noise + RESIDUE_FRACTION * power, MOST_RESIDUE * power
    )


def is_antipodal(samples: np.ndarray) -> bool:
    """Whether it has just two phases, whatever its pulse shape, its line code or its data."""
    count = min(len(samples) // COHERENT_SAMPLES, MOST_COHERENT_BLOCKS)
    if not count:
        return False
    blocks = samples[: count * COHERENT_SAMPLES].reshape(count, -1)
    blocks = blocks / np.float32(np.abs(blocks).max() + 1e-30)
    energies = squared(blocks).sum(axis=1) + 1e-30
    own, doubled = (np.abs(scipy.fft.fft(each, 2 * COHERENT_SAMPLES)) for each in (blocks * np.abs(blocks), blocks**2))
    lines = (doubled.argmax(axis=1) + COHERENT_SAMPLES) % (2 * COHERENT_SAMPLES) - COHERENT_SAMPLES
    carrier_fraction = quantile(own[np.arange(count), lines // 2] / energies, 0.5)
    return quantile(doubled.max(axis=1) / energies, 0.5) > SQUARED_LINE_FRACTION and carrier_fraction < CARRIER_FRACTION


def is_on_off_keyed(proposal: Proposal) -> bool:
    """A simple transmitter's frequency moves as it starts each mark, which looks like frequency keying."""
    bursts = proposal.on_times
    if len(bursts) < OOK_BURSTS:
        return False
    length, interval = quantile(bursts[:, 1] - bursts[:, 0], 0.5), quantile(np.diff(bursts[:, 0]), 0.5)
    return length * proposal.width < OOK_TIME_BANDWIDTH and OOK_DUTY < length / interval < 1 - OOK_DUTY / 2
