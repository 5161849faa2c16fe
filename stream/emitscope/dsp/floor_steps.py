"""Whether a raised step of the floor is the receiver's passband, or a wide signal."""

from functools import lru_cache

import numpy as np
import scipy.fft

from emitscope.dsp.arrays import Array, array_module, runs, stretch_energies
from emitscope.dsp.baseband import squared
from emitscope.dsp.fft import fft, ifft
from emitscope.dsp.order_statistics import interpolated_quantile, median
from emitscope.dsp.quiet_levels import STEP_RATIO, TILT
from emitscope.dsp.resident import download

STEADY_CELL_FRACTION = 0.7
"""A step of the floor may be a signal only if this much of it is as high all the time."""
LOWEST_BLOCK_RATIO, HIGHEST_BLOCK_RATIO, BLOCK_EDGE_WIDTHS = 6.0, 500.0, 0.1
"""A step of 8 to 27 dB that falls within this fraction of its width is a jammer. An analogue filter falls more slowly,
and a digital one further."""
OFF_CENTRE_WIDTHS, LEAST_OUTSIDE_FRACTION = 0.15, 0.3
"""A complex receiver's passband is centred to within that fraction of its width. It takes this much of the band to show
a level floor beside a step."""
GAUSSIAN_KURTOSIS = 1.85
"""Noise has 2, and dense QAM without its roll-off 1.7."""
COARSE_LEVELS = 4
"""Wideband noise that spans no more of the converter's levels has a steadier envelope than that."""
PREFIX_CORRELATION, PREFIX_SIGMAS = 0.022, 7.0
"""A cyclic prefix of 1/32 gives a correlation of 0.03."""
SHORT_SYMBOL_PREFIXES, PREFIX_LINE_RATIO = (1 / 3, 1 / 32), 12.0
"""Of a symbol: the longest and the shortest. One pair of noise's lines in 10^7 is that far over the median."""
FEWEST_STEP_SUBCARRIERS = 24
FEWEST_NOISE_TEST_SAMPLES, NOISE_TEST_SAMPLES = 2**8, 2**15
KURTOSIS_SIGMAS = 4
"""A short stretch's kurtosis must be this many σ under that of noise."""
FEWEST_PREFIX_LAGS = 16
"""Fewer give no median to judge a peak by."""


def is_noise_block(quiet: np.ndarray, step: np.ndarray, level: float, real: bool) -> bool:
    """Whether that step stands on a level floor as no receiver's passband does: off centre, or steep and yet low."""
    # It goes on through the dips that fading cuts in it, down to halfway to the floor.
    raised = runs(quiet > min(level / STEP_RATIO, (level * interpolated_quantile(quiet, 0.1)) ** 0.5))
    first, stop = raised[np.searchsorted(raised[:, 1], step[len(step) // 2], "right") % len(raised)].tolist()
    if len(high := np.flatnonzero(quiet[first:stop] > level / STEP_RATIO)):
        first, stop = first + high.item(0), first + high.item(-1) + 1
    outside = np.delete(quiet, slice(first, stop))
    if len(outside) < LEAST_OUTSIDE_FRACTION * len(quiet):
        return False
    lower, upper = interpolated_quantile(outside, 0.1), interpolated_quantile(outside, 0.6)
    if upper > TILT * lower or level < LOWEST_BLOCK_RATIO * upper:
        return False
    off_centre = not real and abs(first + stop - len(quiet)) > 2 * OFF_CENTRE_WIDTHS * (stop - first) + 4
    reach = round(BLOCK_EDGE_WIDTHS * (stop - first)) + 1
    steep = max(quiet[max(first - 1 - reach, 0)], quiet[min(stop + reach, len(quiet) - 1)]) < STEP_RATIO * upper
    return bool(off_centre or (steep and level < HIGHEST_BLOCK_RATIO * upper and 2 * len(outside) > len(quiet)))


def quietest_stretches(samples: Array) -> np.ndarray:
    """Of each frame in a batch: the samples for `is_noise`."""
    frames, length = samples.shape
    size = min(2 ** max((length // 2).bit_length() - 1, 0), NOISE_TEST_SAMPLES)
    stretches, energies = stretch_energies(samples, size)
    return download(stretches[array_module(samples).arange(frames), energies.argmin(axis=1)])


def is_noise(stretch: np.ndarray, halves: np.ndarray, cells: np.ndarray, lowest: bool) -> bool:
    """Whether those cells hold neither a signal with a steadier envelope than noise has, nor OFDM.

    ``halves`` are the fine spectra of the frame's two halves. The ``lowest`` of several steps holds their skirts.
    """
    if len(stretch) < FEWEST_NOISE_TEST_SAMPLES:
        return True
    faded, ramp = stretch.copy(), _rising_hann(len(stretch) // 8)
    faded[: len(ramp)] *= ramp
    faded[-len(ramp) :] *= ramp[::-1]
    means = fft(faded, centred=True)
    means.reshape(len(cells), -1)[~cells] = 0
    envelope = squared(own := ifft(means)[len(ramp) : -len(ramp)]).astype(float)
    error = 2 / (len(envelope) * cells.mean()) ** 0.5
    coarse = cells.mean() > STEADY_CELL_FRACTION and len(np.unique(faded[len(ramp) :][:128].real)) <= COARSE_LEVELS
    if not coarse and np.mean(envelope**2) < min(GAUSSIAN_KURTOSIS, 2 - KURTOSIS_SIGMAS * error) * envelope.mean() ** 2:
        return False
    return not (_has_long_symbols(halves, cells) or (not lowest and _has_short_symbols(own, halves, cells)))


def _has_long_symbols(halves: np.ndarray, cells: np.ndarray) -> bool:
    """A cyclic prefix ripples the spectrum within each cell, and does so alike in both halves of the time."""
    bins, halves = halves.shape[1], halves.reshape(2, len(cells), -1)
    ripples = np.minimum(halves / (halves.mean(axis=2, keepdims=True) + 1e-30), 3)
    ripples -= ripples[:, cells].mean(axis=(1, 2), keepdims=True)
    ripples[:, ~cells] = 0
    correlations = np.abs(scipy.fft.rfft(ripples.reshape(2, -1))).min(axis=0) / (bins * cells.mean())
    shortest = int(FEWEST_STEP_SUBCARRIERS / cells.mean())
    if len(shared := correlations[shortest : bins // 3]) < FEWEST_PREFIX_LAGS:
        return False
    lag = shortest + int(shared.argmax())
    # The skirts of a signal that repeats ripple too, but at twice or half the lag as well.
    repeats = any(
        correlations[other - 1 : other + 2].max(initial=0) > shared.max() / 2 for other in (2 * lag, lag // 2)
    )
    return not repeats and bool(shared.max() >= max(PREFIX_CORRELATION, PREFIX_SIGMAS * median(shared)))


def _has_short_symbols(samples: np.ndarray, halves: np.ndarray, cells: np.ndarray) -> bool:
    """Their ripple spans several cells, as a filter's or an echo's may. But a prefix's correlation comes and goes."""
    spectrum = halves.reshape(2, len(cells), 4, -1).sum(axis=(0, 3)) * cells[:, None]
    correlations, shortest = np.abs(scipy.fft.rfft(spectrum.ravel())), int(FEWEST_STEP_SUBCARRIERS / cells.mean())
    if shortest >= len(cells) or correlations[shortest : len(cells)].max() < PREFIX_CORRELATION * correlations[0]:
        return False
    lag = shortest + int(correlations[shortest : len(cells)].argmax())
    size = 2 ** (len(samples) - 1).bit_length()
    lines = squared(fft(samples[lag:] * samples[:-lag].conj(), size))
    slowest, fastest = (int(size / lag / (1 + fraction)) for fraction in SHORT_SYMBOL_PREFIXES)
    rates = np.arange(max(slowest, 4), fastest + 2)
    # The prefixes recur at the symbol rate, which gives a line on each side.
    heights = np.minimum(lines[rates], lines[-rates])
    return bool(heights.max(initial=0) > PREFIX_LINE_RATIO * median(lines[: 4 * fastest + 16]))


@lru_cache(maxsize=8)
def _rising_hann(length: int) -> np.ndarray:
    return np.hanning(2 * length)[:length].astype(np.float32)
