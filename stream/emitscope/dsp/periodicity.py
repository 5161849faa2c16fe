"""Finds what repeats in a series. Frequencies are in cycles per sample."""

import numpy as np
import scipy.fft

from emitscope.dsp.arrays import power, vertex

LINE_HEIGHT = 22.0
"""Over its neighbours' mean. In noise the highest of ten thousand bins reaches about 10."""
LINE_BLOCK = 64


def clearest_line(series: np.ndarray, lowest: float, highest: float, fundamental: float = 0.0) -> float | None:
    """The clearest spectral line between two frequencies, or the lowest of which it is a harmonic.

    ``fundamental`` is the least share of its power that such a line must have; at 0 none is looked for.
    """
    size = scipy.fft.next_fast_len(-(-2 * len(series) // LINE_BLOCK)) * LINE_BLOCK
    spectrum = power(scipy.fft.fft(series if lowest <= 0 else series - series.mean(), size))
    blocks = spectrum.reshape(-1, LINE_BLOCK)
    # The lower quartile passes under a dense comb of harmonics.
    levels = np.partition(blocks, LINE_BLOCK // 4, axis=1)[:, LINE_BLOCK // 4] * 3.5
    levels = np.maximum(levels, (np.roll(levels, 1) + levels + np.roll(levels, -1)) / 3) + 1e-7 * blocks.max() + 1e-30
    bins = np.arange(int(np.ceil(lowest * size)), int(highest * size) + 1)
    heights = (blocks / levels[:, None]).ravel()[bins]
    if len(bins) < 3 or heights.max() < 1.5 * LINE_HEIGHT:
        return None
    clear = bins[heights > max(LINE_HEIGHT, heights.max() / 30)]
    strongest = int(clear[spectrum[clear].argmax()])
    found = vertex(np.sqrt(spectrum), strongest)
    if fundamental:
        for lower in clear[(clear < 0.6 * strongest) & (spectrum[clear] > fundamental * spectrum[strongest])][
            :32
        ].tolist():
            if abs(found / (multiple := round(found / lower)) - lower) < 1:
                return found / multiple / size
    return found / size


def autocorrelation(samples: np.ndarray) -> np.ndarray:
    """For lags up to half the length."""
    size = scipy.fft.next_fast_len(len(samples) * 3 // 2)
    return scipy.fft.ifft(power(scipy.fft.fft(samples, size)))[: len(samples) // 2]


def repeat_period(samples: np.ndarray) -> float | None:
    """The first lag, past the main lobe, at which the samples are nearly as like themselves as at any."""
    likeness = power(autocorrelation(samples))
    first = int(np.argmax(np.diff(likeness) > 0)) + 1
    beyond = likeness[first:]
    # White noise adds only at lag 0, and chance gives each other lag about this much.
    if len(beyond) < 8 or beyond.max() < max(LINE_HEIGHT * likeness[0] / len(samples), 0.3 * likeness[1]):
        return None
    if beyond.max() < LINE_HEIGHT * np.median(beyond) and beyond.max() < 0.4 * likeness[0]:
        return None
    lag = first + int(np.argmax(beyond > 0.6 * beyond.max()))
    while lag + 2 < len(likeness) and likeness[lag + 1] > likeness[lag]:
        lag += 1
    period = float(lag)
    for multiple in (1, 4, 16):  # a later peak gives it more finely
        at = round(period * multiple)
        if 2 <= at < len(likeness) - 4:
            peak = at - 2 + int(likeness[at - 2 : at + 3].argmax())
            if likeness[peak] > 0.2 * likeness[lag] and abs(peak - at) < 2:
                period = vertex(likeness, peak) / multiple
    return period


def turned(samples: np.ndarray, frequency: float) -> np.ndarray:
    """The samples moved up by that frequency."""
    return samples * phasors(frequency, len(samples))


def phasors(frequency: float, count: int) -> np.ndarray:
    return phasor(frequency * np.arange(count))


def phasor(cycles: np.ndarray) -> np.ndarray:
    """``exp(2j*pi*cycles)`` in single precision, however large the count of whole cycles."""
    angles = (cycles - np.rint(cycles)).astype(np.float32) * np.float32(2 * np.pi)
    result = np.empty(angles.shape, np.complex64)
    result.real, result.imag = np.cos(angles), np.sin(angles)
    return result


def smoothed(series: np.ndarray, count: int) -> np.ndarray:
    """The mean of each ``count`` neighbours."""
    sums = np.cumsum(series, dtype=np.result_type(series, float))
    return ((sums[count:] - sums[:-count]) / count).astype(series.dtype)
