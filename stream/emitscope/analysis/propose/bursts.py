"""The survey's second half: whatever is too brief to show in the mean spectrum, at three FFT sizes.

Steady signals are brought down to the noise first, or a short transform would spread them over the band.
"""

import numpy as np

from emitscope.analysis.properties import CLEAR_SNR, is_steady
from emitscope.analysis.records import Finder, Proposal, Transformed
from emitscope.dsp.arrays import Array, array_module, pad_time
from emitscope.dsp.baseband import Baseband, spectrogram
from emitscope.dsp.image import edge_ramp
from emitscope.dsp.noise_floor import Floor
from emitscope.dsp.order_statistics import interpolated_quantile
from emitscope.dsp.resident import device_of, download, twin_of
from emitscope.dsp.resident_fft import fft, ifft
from emitscope.dsp.traces import BURST_FFT_SIZES, CELL_LEVEL, PATCH_LEVEL, high_cells, patch_level
from emitscope_engines.compiled import compiled, compiled_brief

HARMLESS_SNR = 0.05
"""Steady signals this weak, in all, do not lift a short transform's bins enough to be worth filtering out."""
SKIRT_BINS, RAMP_SAMPLES = 16, 4096
"""How far the filter reaches beyond a steady channel, and how long the frame's ends are faded for."""
USUAL_RATIO = 1.5
"""A bin whose median lies this far above the floor has a background of its own."""
BURST_EDGE_LEVEL, EDGE_RATIO = 2.7, 100.0
"""A burst goes on while its patches stand 4 dB above the noise, and within 20 dB of its peak."""
BURST_TAIL_FRACTION = 0.01
"""Of a burst's energy, which its box leaves out on each side."""
SAME_ENERGY, SKIRT_ENERGY = 0.4, 0.03
"""A box is a copy if denser ones hold that fraction of its energy, and a skirt if it has under this of theirs."""
DENSITY_SEGMENTS = 128
"""Give a wide burst's density closely enough."""
MOST_BURSTS = 4096
"""At one FFT size: the strongest. A frame with more is keyed throughout, which the mean spectrum shows."""
FILTERED_LEVEL = 1.5
"""1.8 dB. The spectrum of noise alone scatters up to this, so nothing lower is filtered."""

_START, _STOP, _LOW, _HIGH, _ENERGY, _BINS = range(6)
_MEDIAN = np.float32(np.log(2))
"""Of unit exponentials."""


def bursts(frame: Transformed, channels: list[Proposal]) -> tuple[list[Proposal], Baseband]:
    """Also gives the frame without the steady ones among ``channels``."""
    count, bins = len(frame.baseband.resident), len(frame.spectrum)
    floor = frame.floor.at(bins)
    excess = _steady_excess(frame, channels, floor)
    residual, margin = frame.baseband, 0
    with device_of(residual.resident):
        if float((excess - 1) @ floor) > HARMLESS_SNR * float(floor.sum()):
            margin = min(RAMP_SAMPLES, count // 12)
            residual = _filtered(frame.baseband, excess**-0.5, margin)
        found = [
            _boxes(residual.resident, fft_size, frame.floor, 1.5 * margin)
            for fft_size in BURST_FFT_SIZES
            if 8 * fft_size <= count
        ]
    boxes = np.concatenate([np.empty((0, 6)), *found])
    areas = (boxes[:, _STOP] - boxes[:, _START]) * (boxes[:, _HIGH] - boxes[:, _LOW])
    boxes = boxes[np.argsort(-boxes[:, _ENERGY] / areas)]
    proposals = []
    for start, stop, low, high, energy, _ in boxes[_distinct(boxes)].tolist():
        noise = frame.floor.within(low, high)
        proposals.append(
            Proposal(Finder.BURST, start, stop, max(low, 0), min(high, 1), energy / (stop - start), noise, noise)
        )
    return proposals, residual


def bursts_within(wide: Proposal, baseband: Baseband) -> list[Proposal]:
    """Those that stand out of a wide burst, which has grown over them. Their background is its density."""
    first, fft_size = max(int(wide.start), 0), BURST_FFT_SIZES[1]
    samples = baseband.samples[first : int(wide.stop)]
    some = spectrogram(samples, fft_size, max(len(samples) // DENSITY_SEGMENTS, fft_size // 2))
    inside = some[:, int(wide.low * fft_size) : int(wide.high * fft_size) + 1]
    # From the louder times: a longer, narrow burst may have drawn the box out.
    density = float(interpolated_quantile(np.sort(inside)[:, inside.shape[1] // 2], 0.8) / _MEDIAN)
    if density <= CLEAR_SNR * wide.noise:
        return []  # a sweep's or a hopper's box is nearly empty
    levels = spectrogram(samples, fft_size)
    _divide(levels, background := np.full(fft_size, density, np.float32))
    seeds, heights = _seeds(levels, 1)
    return [
        Proposal(Finder.BURST, first + start, first + stop, max(low, 0), min(high, 1), 0.0, wide.noise, density)
        for start, stop, low, high, _, _ in _grow(levels, background, seeds[np.argsort(-heights)]).tolist()
    ]


def _steady_excess(frame: Transformed, channels: list[Proposal], floor: np.ndarray) -> np.ndarray:
    """The spectrum over the floor about each steady channel, and 1 elsewhere."""
    bins = len(floor)
    steady = np.zeros(bins, bool)
    for channel in channels:
        if is_steady(channel, frame):
            reach = channel.width * bins + SKIRT_BINS
            steady[max(int(channel.low * bins - reach), 0) : int(channel.high * bins + reach)] = True
    if not steady.any():
        return np.ones(bins, np.float32)
    smooth = np.convolve(frame.spectrum / floor, np.hanning(SKIRT_BINS + 1).astype(np.float32), "full")
    smooth = smooth[SKIRT_BINS // 2 :][:bins] / np.float32(SKIRT_BINS / 2)
    return np.where(steady & (smooth > FILTERED_LEVEL), smooth, 1)


def _filtered(baseband: Baseband, gains: np.ndarray, ramp_samples: int) -> Baseband:
    """Its ends are faded, since a signal that starts at the frame's cut would ring through the filter."""
    samples = baseband.resident
    means = fft(_faded(samples, ramp_samples, baseband.padded_length), centred=True)
    scale(means.view(np.float32), gains)
    return Baseband(ifft(means, centred=True)[: len(samples)], baseband.wraps, means=means)


def _faded(samples: Array, ramp_samples: int, padded_length: int) -> Array:
    padded = pad_time(samples, 0, padded_length - len(samples))
    ramp = array_module(samples).asarray(edge_ramp(ramp_samples))
    padded[:ramp_samples] *= ramp
    padded[len(samples) - ramp_samples : len(samples)] *= ramp[::-1]
    return padded


@compiled
def _scale(parts: np.ndarray, gains: np.ndarray) -> None:
    ratio = 2 * len(gains) / len(parts)
    for at in range(len(gains)):
        slope = gains[min(at + 1, len(gains) - 1)] - gains[at]
        if slope or gains[at] != 1:
            for index in range(int(np.ceil(at / ratio)), min(int(np.ceil((at + 1) / ratio)), len(parts) // 2)):
                gain = np.float32(gains[at] + (index * ratio - at) * slope)
                parts[2 * index] *= gain
                parts[2 * index + 1] *= gain


@twin_of(_scale)
def scale(parts: Array, gains: np.ndarray) -> None:
    """The means' real and imaginary parts, by straight lines between fewer gains."""
    xp, means = array_module(parts), parts.view(np.complex64)
    levels, slopes = xp.asarray(np.array([gains, np.diff(gains, append=gains[-1])]))
    places = xp.arange(len(means)) * (len(gains) / len(means))
    below = places.astype(np.int32)
    means *= (levels.take(below) + (places - below) * slopes.take(below)).astype(np.float32)


def _boxes(samples: Array, fft_size: int, floor: Floor, margin_samples: float) -> np.ndarray:
    levels = spectrogram(samples, fft_size)
    background = floor.at(max(fft_size, 512)).reshape(fft_size, -1).max(axis=1)
    normalise(levels, len(levels) // 128 + 1, background)
    seeds, heights = seeds_in(levels, max(round(2 * margin_samples / fft_size), 1))
    return _grow(download(levels), background, seeds[np.argsort(-heights)]) if len(seeds) else np.empty((0, 6))


def _normalise(levels: np.ndarray, step: int, background: np.ndarray) -> None:
    sample = levels[::step]
    lifted = np.flatnonzero(_mostly_above(levels, step, np.float32(USUAL_RATIO * _MEDIAN) * background))
    background[lifted] = np.sort(sample.T[lifted])[:, len(sample) // 2] / _MEDIAN
    _divide(levels, background)


@twin_of(_normalise)
def normalise(levels: Array, step: int, background: np.ndarray) -> None:
    """Divides by the background, first raised in the bins where the median of every ``step``-th level shows more."""
    xp, sample = array_module(levels), levels[::step]
    medians = download(xp.sort(sample.T)[:, len(sample) // 2])
    lifted = medians > np.float32(USUAL_RATIO * _MEDIAN) * background
    background[lifted] = medians[lifted] / _MEDIAN
    levels /= xp.asarray(background)


@compiled
def _mostly_above(levels: np.ndarray, step: int, limits: np.ndarray) -> np.ndarray:
    """For each bin: whether the median of every ``step``-th level is over its limit."""
    counts, rows = np.zeros(len(limits), np.int32), len(levels[::step])
    for segment in range(0, len(levels), step):
        for at in range(len(limits)):
            counts[at] += levels[segment, at] > limits[at]
    above = np.empty(len(limits), np.bool_)
    for at in range(len(limits)):
        above[at] = counts[at] >= rows - rows // 2
    return above


@compiled
def _divide(levels: np.ndarray, background: np.ndarray) -> None:
    for segment in range(len(levels)):
        for at in range(len(background)):
            levels[segment, at] /= background[at]


@compiled
def _seeds(levels: np.ndarray, margin: int) -> tuple[np.ndarray, np.ndarray]:
    segments, bins = levels.shape
    high = high_cells(levels)
    seeds, heights, count = np.empty(len(high), np.int64), np.empty(len(high)), 0
    for index in high:
        segment, at = divmod(index, bins)
        level = levels[segment, at]
        if margin <= segment < segments - margin and levels[segment - 1, at] < level >= levels[segment + 1, at]:
            patch = patch_level(levels, segment, at)
            if level > CELL_LEVEL or patch > PATCH_LEVEL:
                seeds[count], heights[count] = index, patch
                count += 1
    return seeds[:count], heights[:count]


@twin_of(_seeds)
def seeds_in(levels: Array, margin: int) -> tuple[np.ndarray, np.ndarray]:
    """The flat indices of the peaks that are no noise, and their patches' levels. ``margin`` is at least 1."""
    earlier, own, later = (levels[margin + shift : max(len(levels) - margin + shift, 0)] for shift in (-1, 0, 1))
    columns = earlier + own + later
    patches = columns.copy()
    patches[:, 1:] += columns[:, :-1]
    patches[:, :-1] += columns[:, 1:]
    strong = (own > CELL_LEVEL) | ((own > PATCH_LEVEL) & (patches > 9 * PATCH_LEVEL))
    found = array_module(levels).flatnonzero(strong & (earlier < own) & (own >= later))
    return download(found) + margin * levels.shape[1], download(patches.take(found)).astype(float) / 9


@compiled
def _grow(levels: np.ndarray, background: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """A box about the cells that touch each seed in turn."""
    segments, bins = levels.shape
    boxes, count = np.empty((min(len(seeds), MOST_BURSTS), 6)), 0
    if not len(seeds):
        return boxes
    taken, cells = np.zeros(levels.size, np.bool_), np.empty(levels.size, np.int32)
    by_time, by_bin = np.zeros(segments), np.zeros(bins)
    for seed in seeds:
        if taken[seed] or count == len(boxes):
            continue
        edge = max(BURST_EDGE_LEVEL, patch_level(levels, seed // bins, seed % bins) / EDGE_RATIO)
        cells[0], taken[seed] = seed, True
        done, found, energy = 0, 1, 0.0
        first, last, lowest, highest = segments, 0, bins, 0
        while done < found:
            segment, at = divmod(cells[done], bins)
            done += 1
            excess = max(levels[segment, at] - 1.5, 0.0) * background[at]
            by_time[segment] += excess
            by_bin[at] += excess
            energy += excess
            first, last, lowest, highest = min(first, segment), max(last, segment), min(lowest, at), max(highest, at)
            for row, column in ((segment - 1, at), (segment + 1, at), (segment, at - 1), (segment, at + 1)):
                inside = 0 <= row < segments and 0 <= column < bins
                if inside and not taken[row * bins + column] and patch_level(levels, row, column) > edge:
                    cells[found], taken[row * bins + column] = row * bins + column, True
                    found += 1
        start, stop = _extent(by_time, first, last, energy)
        low, high = _extent(by_bin, lowest, highest, energy)
        box = boxes[count]
        box[_START], box[_STOP] = (start + 0.5) * bins / 2, (stop + 0.5) * bins / 2
        box[_LOW], box[_HIGH] = (low - 0.5) / bins, (high - 0.5) / bins
        box[_ENERGY], box[_BINS] = energy / 2, bins
        count += 1
    return boxes[:count]


@compiled
def _extent(sums: np.ndarray, first: int, last: int, total: float) -> tuple[int, int]:
    """The range that leaves out the tails. It clears ``sums`` for the next burst."""
    start, stop, reached = first, last + 1, 0.0
    for at in range(first, last + 1):
        if reached <= BURST_TAIL_FRACTION * total:
            start = at
        if reached < (1 - BURST_TAIL_FRACTION) * total:
            stop = at + 1
        reached += sums[at]
        sums[at] = 0
    return start, max(stop, start + 1)


@compiled_brief
def _distinct(boxes: np.ndarray) -> np.ndarray:
    """Energy is the same at every FFT size, and densest at the one that fits. So, of boxes given densest first, one is
    a smeared copy or a skirt if those before it account for its energy."""
    kept = np.zeros(len(boxes), np.bool_)
    for index in range(len(boxes)):
        box, explained = boxes[index], 0.0
        start, stop = box[_START] - box[_BINS], box[_STOP] + box[_BINS]
        low, high = box[_LOW] - 2 / box[_BINS], box[_HIGH] + 2 / box[_BINS]
        for earlier in range(index):
            other = boxes[earlier]
            if kept[earlier] and other[_START] < stop and other[_STOP] > start:
                time = (min(stop, other[_STOP]) - max(start, other[_START])) / (other[_STOP] - other[_START])
                band = (min(high, other[_HIGH]) - max(low, other[_LOW])) / (other[_HIGH] - other[_LOW])
                if band > 0:
                    explained += other[_ENERGY] * max(time * band, SKIRT_ENERGY * SAME_ENERGY)
        kept[index] = explained < SAME_ENERGY * box[_ENERGY]
    return kept
