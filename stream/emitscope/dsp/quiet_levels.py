"""The level of whatever is quietest in each part of a frame's band: between channels, or between bursts."""

from types import ModuleType
from typing import NamedTuple

import numpy as np

from emitscope.dsp.arrays import Array, array_module, fused, runs
from emitscope.dsp.baseband import spectrogram
from emitscope.dsp.order_statistics import (
    interpolated_quantile,
    median,
    running_maximum,
)
from emitscope.dsp.resident import device_of, download, twin_of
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
LEAST_QUIET_FRACTION, FEWEST_QUIET_VALUES = 0.12, 8
"""Of a cell's values. Fewer say too little about their population."""
ENOUGH_SEGMENTS = 16
"""Of the fine spectrogram, for `CELL_VALUES`."""
FEWEST_PAUSE_SEGMENTS = 64
"""Fewer cannot show a pause apart from noise's own dips."""
UNCLIPPED_RATIO = 8
"""Unless more than one segment in this many is unclipped, too few are left, and all are used."""
GAIN_STOPBAND_RATIO = 1000
"""Cells 30 dB under the passband do not follow the receiver's gain."""

_LEVEL_SHIFT, _LEVELS = 21, 1024
"""A float's ten leading bits after its sign give four levels to an octave."""
_LOWER_QUARTILE = 0.82
"""Of the mean of `GAIN_SEGMENTS` unit exponentials."""
_CENSORED_MEAN = 1 - CENSOR / np.expm1(CENSOR)


class QuietLevels(NamedTuple):
    """Of one frame, in each cell of its band."""

    lowest: np.ndarray
    """Of whatever is quiet there: between channels, or between bursts."""
    finest: np.ndarray
    """The same, from the fine transform alone."""
    gain: float
    """The factor by which a receiver's gain lifts them for much of the time."""


def wideband_levels(samples: Array) -> np.ndarray:
    """For each block of `WIDEBAND_BINS` samples: the level that most of the band is at."""
    with device_of(samples):
        levels = array_module(samples).sort(spectrogram(samples, WIDEBAND_BINS, WIDEBAND_BINS))
        return download(levels[:, WIDEBAND_BINS // 3])


def is_impulsive(samples: Array) -> bool:
    levels = wideband_levels(samples[:IMPULSE_TEST_SAMPLES])
    loud = levels > 2 * STEP_RATIO * median(levels)
    return bool(len(bursts := runs(loud)) >= FEWEST_IMPULSES and loud.sum() < IMPULSE_BLOCKS * len(bursts))


def quiet_levels(samples: Array, fine: Array, rails: np.ndarray) -> list[QuietLevels]:
    """Of a batch of frames."""
    (frames, segments, fine_bins), length = fine.shape, samples.shape[1]
    cells = int(min(MOST_FLOOR_CELLS, fine_bins // 4, 2 ** max(np.log2(segments * fine_bins / CELL_VALUES) // 1, 0)))
    quiet = finest = censored_means(fine, np.array([_thinned(_unclipped(segments, each)) for each in rails]), cells)
    gains = [1.0] * frames
    for bins in (bins for bins in PAUSE_BINS if length >= FEWEST_PAUSE_SEGMENTS * bins):
        short = download(spectrogram(samples, bins, max(length * bins // PAUSE_VALUES | 1, bins // 2)))
        used = np.array([_unclipped(short.shape[1], each) for each in rails])
        lowest = censored_means(short, used, min(cells, PAUSE_CELLS))
        pauses = np.repeat([running_maximum(each, 1) for each in lowest], cells // lowest.shape[1], axis=1)
        quiet = np.where(pauses < quiet / STEP_RATIO, pauses, quiet)
        if bins == PAUSE_BINS[0]:
            each_frame = zip(short, used, np.repeat(lowest, bins // lowest.shape[1], axis=1), strict=True)
            gains = [_usual_gain(own[clear], levels) for own, clear, levels in each_frame]
    return list(map(QuietLevels, quiet, finest, gains))


def _unclipped(segments: int, rails: np.ndarray) -> np.ndarray:
    """Which of that many segments to use. A converter at its rails passes little of the noise."""
    if rails.sum() * (segments + 1) < 2 * CLIPPED_SEGMENT_FRACTION * len(rails):
        return np.ones(segments, bool)
    reached = np.interp(
        np.linspace(0, len(rails), segments + 2), np.arange(len(rails) + 1), np.append(0, np.cumsum(rails))
    )
    clear = (reached[2:] - reached[:-2]) * (segments + 1) / (2 * len(rails)) < CLIPPED_SEGMENT_FRACTION
    return clear if UNCLIPPED_RATIO * np.count_nonzero(clear) > segments else np.ones(segments, bool)


def _thinned(used: np.ndarray) -> np.ndarray:
    """Evenly, toward `ENOUGH_SEGMENTS`."""
    return used & ((np.cumsum(used) - 1) % max(np.count_nonzero(used) // ENOUGH_SEGMENTS, 1) == 0)


def _usual_gain(short: np.ndarray, lowest: np.ndarray) -> float:
    """From the stretches in which nearly all of the band is up by the same few decibels."""
    count = len(short) // GAIN_SEGMENTS
    if not count:
        return 1.0
    stretches = short[: count * GAIN_SEGMENTS].reshape(count, GAIN_SEGMENTS, -1).mean(axis=1) / (lowest + 1e-30)
    passband = stretches[:, lowest >= interpolated_quantile(lowest, 0.8) / GAIN_STOPBAND_RATIO]
    lower, upper = interpolated_quantile(passband, 0.25), interpolated_quantile(passband, 0.75)
    gains = lower[(lower < MOST_GAIN * _LOWER_QUARTILE) & (upper < STEP_RATIO * lower)] / _LOWER_QUARTILE
    gain = float(interpolated_quantile(gains, 0.85)) if len(gains) else 1.0
    return gain if gain > TILT**0.5 else 1.0


@compiled
def _censored_means(powers: np.ndarray, used: np.ndarray, cells: int) -> np.ndarray:
    width, bits, means = powers.shape[2] // cells, powers.view(np.int32), np.empty((len(powers), cells))
    counts, sums = np.zeros(_LEVELS, np.int32), np.zeros(_LEVELS, np.float32)
    for frame, cell in np.ndindex(means.shape):
        counts[:], sums[:], lowest, values = 0, 0, np.uint32(_LEVELS), 0
        for segment in range(powers.shape[1]):
            values += width * used[frame, segment]
            for at in range(np.uint64(cell * width), np.uint64((cell + used[frame, segment]) * width)):
                level = np.uint32(bits[frame, segment, at]) >> np.uint32(_LEVEL_SHIFT)
                counts[level] += 1
                sums[level] += powers[frame, segment, at]
                lowest = min(lowest, level)
        count, total = 0, 0.0
        for step in range(int(lowest), _LEVELS):
            enough = counts[step] and count > max(LEAST_QUIET_FRACTION * values, FEWEST_QUIET_VALUES)
            if enough and sums[step] / counts[step] > CENSOR * total / count / _CENSORED_MEAN:
                break
            count, total = count + counts[step], total + sums[step]
        means[frame, cell] = total / count / _CENSORED_MEAN
    return means


@twin_of(_censored_means)
def censored_means(powers: Array, used: np.ndarray, cells: int) -> np.ndarray:
    """For each frame, the mean of the lowest exponential population in each cell of its ``used`` segments.

    A histogram of the values' leading bits is summed upward, until its next level lies far above the mean so far.
    """
    xp, (frames, segments, bins), rows = array_module(powers), powers.shape, np.flatnonzero(used)
    values = powers.reshape(-1, cells, bins // cells).take(xp.asarray(rows), axis=0)
    firsts = ((rows // segments * cells)[:, None] + np.arange(cells)) * _LEVELS
    places = xp.asarray(firsts.astype(np.int32))[..., None] + (values.view(np.int32) >> _LEVEL_SHIFT)
    counts, sums = xp.zeros((2, frames * cells, _LEVELS), np.float32)
    xp.add.at(counts.ravel(), places, 1)
    xp.add.at(sums.ravel(), places, values)
    count, total = counts.cumsum(axis=1), sums.cumsum(axis=1)
    last = xp.ones(count.shape, bool)
    last[:, :-1] = _is_censored(sums[:, 1:], counts[:, 1:], total[:, :-1], count[:, :-1], count[:, -1:])
    means = (total / xp.maximum(count, 1)).take(xp.arange(0, last.size, _LEVELS) + last.argmax(axis=1))
    return download(means).reshape(frames, cells).astype(float) / _CENSORED_MEAN


@fused
def _is_censored(_: ModuleType, sums: Array, counts: Array, total: Array, count: Array, values: Array) -> Array:
    """Of each level, from the total and the count of those below it."""
    enough = (count > LEAST_QUIET_FRACTION * values) & (count > FEWEST_QUIET_VALUES)
    return enough & (sums * count > float(CENSOR / _CENSORED_MEAN) * total * counts)
