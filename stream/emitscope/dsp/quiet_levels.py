"""The level of whatever is quietest in each part of a frame's band: between channels, or between bursts."""

import numpy as np

from emitscope.dsp.arrays import Array, runs
from emitscope.dsp.baseband import spectrogram
from emitscope.dsp.order_statistics import (
    interpolated_quantile,
    median,
    running_maximum,
)
from emitscope.dsp.resident import download
from emitscope_engines.compiled import compiled

MOST_FLOOR_CELLS = 512
CELL_VALUES = 400
"""A cell is wide enough to hold this many periodogram values, which gives its level within about 8%."""
PAUSE_BINS, PAUSE_CELLS, PAUSE_VALUES = (64, 512), 64, 2**16
"""Shorter transforms see the noise in pauses, and beside a sweep, where the fine one cannot."""
CENSOR = 3.0
"""Values over this many times the noise are taken for signal."""
CLIPPED_SEGMENT_FRACTION = 0.3
"""A periodogram with more of its samples clipped says little about the noise."""
GAIN_SEGMENTS, MOST_GAIN = 16, 8.0
"""A step of under 9 dB across the band is taken for the receiver's gain, and a higher one for a signal."""
WIDEBAND_BINS, IMPULSE_BLOCKS = 64, 2.0
"""An impulse lifts the whole of a transform this short, and for fewer than that many blocks."""
FEWEST_IMPULSES, IMPULSE_TEST_SAMPLES = 8, 2**17
"""Noise is impulsive if it has that many in so many samples."""
STEP_RATIO = 2.0
"""Cells within 3 dB make one step of the floor."""
TILT = 1.7
"""The floor follows a rise of up to 2.3 dB on the way outward."""
LEAST_QUIET_FRACTION = 0.12
"""Of a cell's values. Fewer say too little about their population."""

_LOWER_QUARTILE = 0.82
"""Of the mean of `GAIN_SEGMENTS` unit exponentials."""
_CENSORED_MEAN = 1 - CENSOR / np.expm1(CENSOR)


def wideband_levels(samples: Array) -> np.ndarray:
    """For each block of `WIDEBAND_BINS` samples: the level that most of the band is at."""
    return np.sort(download(spectrogram(samples, WIDEBAND_BINS, WIDEBAND_BINS)))[:, WIDEBAND_BINS // 3]


def is_impulsive(samples: Array) -> bool:
    levels = wideband_levels(samples[:IMPULSE_TEST_SAMPLES])
    loud = levels > 2 * STEP_RATIO * median(levels)
    return bool(len(bursts := runs(loud)) >= FEWEST_IMPULSES and loud.sum() < IMPULSE_BLOCKS * len(bursts))


def quiet_levels(samples: Array, fine: np.ndarray, rails: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """In each cell, the level of whatever is quiet there: between channels, or between bursts. Also the same
    from the fine transform alone, and the factor by which a receiver's gain lifts that for much of the time."""
    cells = int(min(MOST_FLOOR_CELLS, fine.shape[1] // 4, 2 ** max(np.log2(fine.size / CELL_VALUES) // 1, 0)))
    usable = _unclipped(fine, rails)
    quiet, gain = _censored_means(np.ascontiguousarray(usable[:: max(len(usable) // 16, 1)]), cells), 1.0
    finest = quiet
    for bins in (bins for bins in PAUSE_BINS if len(samples) >= 64 * bins):
        hop = max(len(samples) * bins // PAUSE_VALUES | 1, bins // 2)
        short = _unclipped(download(spectrogram(samples, bins, hop)), rails)
        lowest = _censored_means(short, min(cells, PAUSE_CELLS))
        pauses = np.repeat(running_maximum(lowest, 1), cells // len(lowest))
        quiet = np.where(pauses < quiet / STEP_RATIO, pauses, quiet)
        if bins == PAUSE_BINS[0]:
            gain = _usual_gain(short, np.repeat(lowest, bins // len(lowest)))
    return quiet, finest, gain


def _unclipped(segments: np.ndarray, rails: np.ndarray) -> np.ndarray:
    """A converter at its rails passes little of the noise."""
    if rails.sum() * (len(segments) + 1) < 2 * CLIPPED_SEGMENT_FRACTION * len(rails):
        return segments
    reached = np.interp(
        np.linspace(0, len(rails), len(segments) + 2), np.arange(len(rails) + 1), np.append(0, np.cumsum(rails))
    )
    clear = (reached[2:] - reached[:-2]) * (len(segments) + 1) / (2 * len(rails)) < CLIPPED_SEGMENT_FRACTION
    return segments[clear] if 8 * np.count_nonzero(clear) > len(clear) and not clear.all() else segments


def _usual_gain(short: np.ndarray, lowest: np.ndarray) -> float:
    """From the stretches in which nearly all of the band is up by the same few decibels."""
    count = len(short) // GAIN_SEGMENTS
    if not count:
        return 1.0
    stretches = short[: count * GAIN_SEGMENTS].reshape(count, GAIN_SEGMENTS, -1).mean(axis=1) / (lowest + 1e-30)
    passband = stretches[:, lowest >= interpolated_quantile(lowest, 0.8) / 1000]
    lower, upper = interpolated_quantile(passband, 0.25), interpolated_quantile(passband, 0.75)
    gains = lower[(lower < MOST_GAIN * _LOWER_QUARTILE) & (upper < STEP_RATIO * lower)] / _LOWER_QUARTILE
    gain = float(interpolated_quantile(gains, 0.85)) if len(gains) else 1.0
    return gain if gain > TILT**0.5 else 1.0


@compiled
def _censored_means(powers: np.ndarray, cells: int) -> np.ndarray:
    """The mean of the lowest exponential population in each cell, from a histogram of the values' leading bits."""
    width, shift = powers.shape[1] // cells, 21
    bits, means = powers.view(np.int32), np.empty(cells)
    counts, sums = np.zeros(2 ** (31 - shift), np.int32), np.zeros(2 ** (31 - shift), np.float32)
    for cell in range(cells):
        counts[:], sums[:], lowest = 0, 0, np.uint32(len(counts))
        for segment in range(len(powers)):
            for at in range(np.uint64(cell * width), np.uint64((cell + 1) * width)):
                level = np.uint32(bits[segment, at]) >> np.uint32(shift)
                counts[level] += 1
                sums[level] += powers[segment, at]
                lowest = min(lowest, level)
        count, total, edge = 0, 0.0, 0.0
        for step in range(int(lowest), len(counts)):
            # The lowest tenth says too little, and whatever it says, the rest must come down to it.
            enough = count > max(LEAST_QUIET_FRACTION * width * len(powers), 8)
            if counts[step]:
                edge = sums[step] / counts[step]
                if enough and edge > CENSOR * total / count / _CENSORED_MEAN:
                    break
            count, total = count + counts[step], total + sums[step]
        means[cell] = total / count / _CENSORED_MEAN
    return means
