"""Two tests, on a cluster's own samples, of which islands belong with its strongest.

Independent signals beat with each other, and the beats add a known variance to the envelope of their sum. The parts of
one FM, FSK or swept signal add none. And a carrier's sidebands are coherent with their mirror images.
"""

import numpy as np
import scipy.fft

from emitscope.analysis.propose.islands import BASE, FIRST, HIGH, LAST, LOW, POWER
from emitscope.dsp.arrays import stretch_energies
from emitscope.dsp.baseband import Baseband, block_powers, squared
from emitscope.dsp.fft import fft, ifft
from emitscope.dsp.order_statistics import interpolated_quantile
from emitscope.dsp.periodicity import rolled

BEAT_TEST_SAMPLES = 2**15
"""Bounds the cost of one test."""
TESTED_ENVELOPES = 6
"""Of the strongest islands. The others' own envelopes are too weak to matter."""
ON_BLOCKS, SILENT_RATIO, FEWEST_ON_SAMPLES = 32, 8.0, 48
"""Of that many blocks, those at the ends that are 9 dB down are silence, if enough samples are left."""
CARRIER_BINS, CARRIER_LINE_FRACTION = 2.5, 0.3
"""An island is a carrier if this fraction of its power lies this near its peak."""


class IslandCluster:
    """The islands' samples, with all that lies between the islands left out."""

    def __init__(self, islands: np.ndarray, baseband: Baseband, bins: int) -> None:
        low, high = islands[:, LOW].min(), islands[:, HIGH].max()
        subband = baseband.subband(((low - 1) / bins, (high + 1) / bins))
        self._islands = islands
        self._spectrum = fft(strongest_stretch(_while_on(subband.samples)))
        self._means_a_bin = subband.step * len(self._spectrum) / bins
        count = len(self._spectrum)
        edges = np.ceil((islands[:, [FIRST, LAST]] - subband.centre * bins) * self._means_a_bin).astype(int)
        self._edges = np.minimum(np.maximum(edges, -(count // 2)), count - count // 2).tolist()
        """Of each island, in means from the centre."""
        self._owners = _owners(islands, self._edges, count)
        self._spectrum[self._owners == len(islands)] = 0
        self._run_starts = np.append(0, np.flatnonzero(self._owners[1:] != self._owners[:-1]) + 1)

    def beat_ratios(self, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What each member adds to their envelope's variance, over what an independent signal would; and its error."""
        islands, spectrum = self._islands, self._spectrum_of(members)
        samples = ifft(spectrum)
        envelope = squared(samples)
        total = np.float32(envelope.sum() / len(envelope) + 1e-30)
        envelope /= total
        beats = (fft(samples * (envelope - 1)) * spectrum.conj()).real
        fractions, covariances = self._sums(squared(spectrum)) / total, self._sums(beats) / total
        independent = np.maximum(1 - fractions, 1e-9) * np.maximum(fractions, 1e-30)
        strongest = np.argsort(-fractions)[: min(TESTED_ENVELOPES, np.count_nonzero(members))]
        whole, scatter = fft(envelope.astype(np.complex64))[1:], np.empty(len(strongest))
        for rank, index in enumerate(strongest.tolist()):
            own = self._envelope_spectrum(spectrum, index)[1:] / total
            powers = squared(own).astype(float)
            covariances[index] -= powers.sum()
            # Two slow envelopes often vary together by chance (Bartlett's formula).
            positive = slice((len(own) + 1) // 2)
            together = (powers[positive] * squared(whole[positive] - own[positive])).sum()
            scatter[rank] = (2 * together) ** 0.5 / independent[index]
        errors = np.full(len(islands), scatter[-1])
        errors[strongest] = scatter
        # The noise in an island's band is independent whatever the signal is.
        widths = islands[:, HIGH] - islands[:, LOW]
        signal = islands[:, POWER] / (islands[:, POWER] + islands[:, BASE] * widths)
        errors = np.hypot(errors, np.sqrt((signal**-2 - 1) / (widths * self._means_a_bin)))
        return 1 + (covariances / independent - 1) / signal, errors

    def kurtosis(self, members: np.ndarray) -> float:
        """Of their sum, without its noise: 1 for a constant envelope."""
        islands, envelope = self._islands[members], squared(ifft(self._spectrum_of(members))).astype(float)
        noise = float(islands[:, BASE] @ (islands[:, LAST] - islands[:, FIRST])) / islands[:, POWER].sum()
        return float(np.mean(envelope**2) / envelope.mean() ** 2 * (1 + noise) ** 2 - 4 * noise - 2 * noise**2)

    def mirror_coherences(self, carrier: int) -> tuple[np.ndarray, np.ndarray] | None:
        """Each island's coherence with its mirror image about that one's line, if it has one; and what chance gives."""
        powers, count = squared(self._spectrum), len(self._spectrum)
        own = powers * (self._owners == carrier)
        peak, reach = int(own.argmax()), round(CARRIER_BINS * self._means_a_bin)
        line = np.arange(peak - reach, peak + reach + 1) % count
        if powers[line].sum() < CARRIER_LINE_FRACTION * own.sum():
            return None
        parts = np.zeros((2, count), np.complex64)
        parts[0], parts[1, line] = self._spectrum, self._spectrum[line]
        parts[0, line] = 0
        sidebands, phasors = ifft(parts)
        centred = fft(sidebands * (phasors.conj() * (1 / (np.abs(phasors) + 1e-30))))
        centred, mirrored = rolled(centred, peak), rolled(centred[::-1], peak + 1)
        products, sizes = centred * mirrored, (squared(centred) + squared(mirrored)) / 2
        sums = self._sums(sizes) + 1e-30
        coherences = np.hypot(self._sums(products.real), self._sums(products.imag)) / sums
        return coherences, np.sqrt(self._sums(squared(products))) / sums

    def _envelope_spectrum(self, spectrum: np.ndarray, island: int) -> np.ndarray:
        """Of that island's power. It reaches no further than the island is wide, so a lower rate holds it all."""
        indices = np.arange(*self._edges[island])
        size = 2 ** max(2 * len(indices) - 1, 0).bit_length() if 2 * len(indices) <= len(spectrum) else len(spectrum)
        means = np.zeros(size, np.complex64)
        np.multiply(spectrum[indices], self._owners[indices] == island, out=means[: len(indices)])
        return fft(squared(ifft(means)).astype(np.complex64))

    def _spectrum_of(self, members: np.ndarray) -> np.ndarray:
        return self._spectrum if members.all() else self._spectrum * np.append(members, False)[self._owners]

    def _sums(self, values: np.ndarray) -> np.ndarray:
        run_sums = np.add.reduceat(values, self._run_starts, dtype=float)
        return np.bincount(self._owners[self._run_starts], run_sums, len(self._islands) + 1)[:-1]


def _while_on(samples: np.ndarray) -> np.ndarray:
    """Without any silence before and after, which would make every envelope vary together."""
    block = len(samples) // ON_BLOCKS
    if block < 2:
        return samples
    powers = block_powers(samples[: block * ON_BLOCKS], block)
    first, last = np.flatnonzero(powers >= interpolated_quantile(powers, 0.9) / SILENT_RATIO)[[0, -1]]
    first, stop = (first + (first > 0)) * block, last * block if last < ON_BLOCKS - 1 else len(samples)
    return samples[first:stop] if stop - first >= FEWEST_ON_SAMPLES else samples


def strongest_stretch(samples: np.ndarray) -> np.ndarray:
    if len(samples) <= BEAT_TEST_SAMPLES:
        return samples[: scipy.fft.prev_fast_len(len(samples))]
    stretches, energies = stretch_energies(samples, BEAT_TEST_SAMPLES)
    return stretches[energies.argmax()]


def _owners(islands: np.ndarray, edges: list[list[int]], count: int) -> np.ndarray:
    """In the FFT's order: the island that each mean is in, or one past the last. A nested one takes its own band."""
    owners, middle = np.full(count, len(islands), np.int32), count // 2
    for index in np.argsort(islands[:, FIRST] - islands[:, LAST]).tolist():
        owners[middle + edges[index][0] : middle + edges[index][1]] = index
    return rolled(owners, -middle)
