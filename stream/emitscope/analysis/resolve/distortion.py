"""Tests by coherence whether a signal is a stronger one's image, harmonic or sideband.

An image is the input's conjugate, clipping adds its odd powers, and sidebands mirror each other. A signal of its own is
coherent with none of those.
"""

from functools import lru_cache

import numpy as np
import scipy.fft

from emitscope.analysis.properties import is_strong, may_be_spur
from emitscope.analysis.records import Proposal, Transformed
from emitscope.dsp.baseband import squared
from emitscope.dsp.fft import fft, ifft
from emitscope.dsp.resident import download

PRODUCT_WIDTH_RATIO = 16.0
"""A signal's image and harmonics are as wide as it is, though only their tops may show. They are no lines."""
WEAK_SIDEBAND_RATIO = 100.0
"""Sidebands less than 20 dB down have already been grouped with their carrier."""
IMAGE_RATIO = 80.0
"""A receiver's image is at least 19 dB down. Two carriers in each other's mirror places are coherent by chance."""
TWIN_ENERGY_RATIO = 4
"""A pair of sidebands are within 6 dB of each other."""
PRODUCT_COHERENCE, FEWEST_MEANS = 0.25, 24
"""Independent signals seldom reach this magnitude-squared coherence over that many cyclic means."""
COPY_COHERENCE = 0.55
"""A strong image or sideband is an exact copy, and has more. Two like FSK signals can reach 0.4 over a few symbols."""
COHERENCE_SAMPLES = 2**15
"""Bounds the cost of one test."""
IMAGE, CLIPPING_HARMONICS, SIDEBAND = -1, (-3, 5, -7), 2
"""Each product's order: the multiple of its cause's phase that it has."""


def is_distortion(signal: Proposal, causes: list[Proposal], signals: list[Proposal], frame: Transformed) -> bool:
    """Of any of the ``causes``. Its other sideband is sought among ``signals``."""
    for cause in causes:
        for twin in _twins(signal, cause, signals):
            if _is_coherent(signal, cause, SIDEBAND, frame, twin):
                return True
    if not frame.baseband.wraps:
        return False
    orders = (IMAGE, *CLIPPING_HARMONICS) if frame.clipped else (IMAGE,)
    causes = [each for each in causes if frame.clipped or each.power > IMAGE_RATIO * signal.power]
    for cause in (each for each in causes if each.width < PRODUCT_WIDTH_RATIO * signal.width):
        for order in orders:
            apart = (order * (cause.centre - 0.5) - (signal.centre - 0.5) + 0.5) % 1 - 0.5
            in_place = abs(apart) < (abs(order) * cause.width + signal.width) / 2
            if in_place and _is_coherent(signal, cause, order, frame):
                return True
    return False


def _twins(signal: Proposal, cause: Proposal, signals: list[Proposal]) -> list[Proposal]:
    """What could be its other sideband about that cause."""
    if cause.power < WEAK_SIDEBAND_RATIO * signal.power:
        return []
    mirrored, reach = 2 * cause.centre - signal.centre, (signal.width + cause.width) / 2
    return [
        each
        for each in signals
        if each is not signal
        and abs(each.centre - mirrored) < reach
        and 1 / TWIN_ENERGY_RATIO < each.energy / signal.energy < TWIN_ENERGY_RATIO
    ][:2]


def _is_coherent(
    signal: Proposal, cause: Proposal, order: int, frame: Transformed, twin: Proposal | None = None
) -> bool:
    samples = frame.baseband.resident
    start, stop = max(signal.start, cause.start), min(signal.stop, cause.stop)
    count = scipy.fft.prev_fast_len(int(min(max(stop - start, 64), COHERENCE_SAMPLES, len(samples))))
    first = int(min(max((start + stop - count) / 2, 0), len(samples) - count))
    places = _places(count)

    def band(proposal: Proposal) -> np.ndarray:
        return np.abs(places - proposal.centre) <= proposal.width / 2 + 1 / count

    of_cause = band(cause)
    inside = np.flatnonzero(band(signal) & ~of_cause)
    if len(inside) < FEWEST_MEANS:  # any two lines are coherent, so only the exact place tells
        return len(inside) > 0 and order not in (IMAGE, SIDEBAND)
    spectrum = fft(download(samples[first : first + count]) * _window(count))
    source = ifft(spectrum * of_cause)
    turned, phases = source, source * (1 / (np.abs(source) + 1e-30))
    for _ in range(abs(order) - 1):
        turned = turned * phases
    if twin:
        turned = turned * ifft(spectrum * band(twin)).conj()
    made, seen = fft(turned.conj() if order < 0 else turned)[inside], spectrum[inside]
    made, seen = made * np.float32(count), seen * np.float32(count)  # or faint products would underflow
    coherence = abs(np.vdot(made, seen)) ** 2 / (squared(made).sum() * squared(seen).sum() + 1e-30)
    # Spurious sidebands are part amplitude and part phase modulation, so they mirror each other only in part.
    copied = order == IMAGE or (order == SIDEBAND and not may_be_spur(signal, cause, frame))
    exact = copied and is_strong(signal) and not frame.clipped
    return bool(coherence > (COPY_COHERENCE if exact else PRODUCT_COHERENCE))


@lru_cache(maxsize=4)
def _window(count: int) -> np.ndarray:
    return np.hanning(count).astype(np.float32)


@lru_cache(maxsize=4)
def _places(count: int) -> np.ndarray:
    """Of the cyclic means, in the FFT's order."""
    return scipy.fft.fftfreq(count) + 0.5
