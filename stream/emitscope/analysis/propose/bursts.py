"""The survey's second half: whatever is too brief to show in the mean spectrum, at three FFT sizes.

Steady signals are brought down to the noise first, or a short transform would spread them over the band.
"""

from types import ModuleType

import numpy as np

from emitscope.analysis.properties import CLEAR_SNR, has_packets, is_steady
from emitscope.analysis.records import Finder, Proposal, Transformed
from emitscope.dsp.arrays import Array, array_module, fused, pad_time, stacked
from emitscope.dsp.baseband import Baseband, spectrogram
from emitscope.dsp.image import edge_ramp
from emitscope.dsp.noise_floor import Floor
from emitscope.dsp.order_statistics import interpolated_quantile
from emitscope.dsp.resident import device_of, download, each_frame, twin_of
from emitscope.dsp.resident_fft import fft, ifft
from emitscope.dsp.traces import BURST_FFT_SIZES, CELL_LEVEL, PATCH_LEVEL, high_cells, patch_level
from emitscope_engines.compiled import compiled, compiled_brief

HARMLESS_SNR = 0.05
"""Steady signals this weak, in all, do not lift a short transform's bins enough to be worth filtering out."""
SKIRT_BINS, RAMP_SAMPLES = 16, 4096
"""How far the filter reaches beyond a steady channel, and how long the frame's ends are faded for."""
USUAL_RATIO = 1.5
"""A bin whose median lies this far above the floor has a background of its own."""
BACKGROUND_SEGMENTS = 128
"""That many, evenly picked, give the median."""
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
PACKET_DUTY = 0.5
"""A keyed channel that is on for more of the frame may be where sweeps and hoppers cross."""
FILTERED_LEVEL = 1.5
"""1.8 dB. The spectrum of noise alone scatters up to this, so nothing lower is filtered."""
FEWEST_FFT_LENGTHS = 8
"""An FFT size is used only if the frame is this many times longer, so that a burst has quiet about it."""

_START, _STOP, _LOW, _HIGH, _ENERGY, _BINS = range(6)
_MEDIAN = np.float32(np.log(2))
"""Of unit exponentials."""


def batch_bursts(frames: list[Transformed], channels: list[list[Proposal]]) -> list[tuple[list[Proposal], Baseband]]:
    """Of each of some frames of one length. Also gives each without the steady ones among its ``channels``."""
    residuals, floors = [frame.baseband for frame in frames], [frame.floor for frame in frames]
    length, densities = residuals[0].length, [floor.at(len(frames[0].spectrum)) for floor in floors]
    excesses = np.array(list(map(_steady_excess, frames, channels, densities)))
    harmful = [(each - 1) @ floor > HARMLESS_SNR * floor.sum() for each, floor in zip(excesses, densities, strict=True)]
    ramp_samples = min(RAMP_SAMPLES, length // 12)
    with device_of(residuals[0].resident):
        if any(harmful):  # all go through the filter, since cuFFT needs a plan for each number of frames
            filtered = _filtered(residuals, excesses**-0.5, ramp_samples)
            residuals = [(filtered if wanted else residuals)[index] for index, wanted in enumerate(harmful)]
        samples, margins = stacked([each.resident for each in residuals]), 1.5 * ramp_samples * np.array(harmful)
        found = [
            _boxes(samples, fft_size, floors, margins)
            for fft_size in BURST_FFT_SIZES
            if FEWEST_FFT_LENGTHS * fft_size <= length
        ]
    return [
        (_proposals([boxes[index] for boxes in found], floors[index]), residuals[index]) for index in range(len(frames))
    ]


def _proposals(found: list[np.ndarray], floor: Floor) -> list[Proposal]:
    """From one frame's boxes at each FFT size."""
    boxes = np.concatenate([np.empty((0, 6)), *found])
    areas = (boxes[:, _STOP] - boxes[:, _START]) * (boxes[:, _HIGH] - boxes[:, _LOW])
    boxes = boxes[np.argsort(-boxes[:, _ENERGY] / areas)]
    proposals = []
    for start, stop, low, high, energy, _ in boxes[_distinct(boxes)].tolist():
        noise = floor.within(low, high)
        proposals.append(
            Proposal(Finder.BURST, start, stop, max(low, 0), min(high, 1), energy / (stop - start), noise, noise)
        )
    return proposals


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
    steady, lasting = np.zeros(bins, bool), [each for each in channels if is_steady(each, frame)]

    def mark(channel: Proposal, reach: float, filtered: bool) -> None:
        steady[max(int(channel.low * bins - reach), 0) : int(channel.high * bins + reach)] = filtered

    for channel in lasting:
        mark(channel, channel.width * bins + SKIRT_BINS, True)
    # A neighbour's packets would be brought down with the skirts that they lie in.
    if packets := [
        each for each in channels if has_packets(each) and each.on_time < PACKET_DUTY * frame.baseband.length
    ]:
        for channel in packets:
            mark(channel, channel.width * bins / 8, False)
        for channel in lasting:
            mark(channel, SKIRT_BINS, True)
    if not steady.any():
        return np.ones(bins, np.float32)
    smooth = np.convolve(frame.spectrum / floor, np.hanning(SKIRT_BINS + 1).astype(np.float32), "full")
    smooth = smooth[SKIRT_BINS // 2 :][:bins] / np.float32(SKIRT_BINS / 2)
    return np.where(steady & (smooth > FILTERED_LEVEL), smooth, 1)


def _filtered(basebands: list[Baseband], gains: np.ndarray, ramp_samples: int) -> list[Baseband]:
    """Their ends are faded, since a signal that starts at a frame's cut would ring through the filter."""
    first, samples = basebands[0], stacked([each.resident for each in basebands])
    means = fft(_faded(samples, ramp_samples, first.padded_length), centred=True)
    scale(means.view(np.float32), gains)
    filtered = ifft(means, centred=True)[:, : first.length]
    return [Baseband(filtered[index], first.wraps, means=means[index]) for index in range(len(basebands))]


def _faded(samples: Array, ramp_samples: int, padded_length: int) -> Array:
    length, ramp = samples.shape[1], array_module(samples).asarray(edge_ramp(ramp_samples))
    padded = pad_time(samples, 0, padded_length - length)
    padded[:, :ramp_samples] *= ramp
    padded[:, length - ramp_samples : length] *= ramp[::-1]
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


@twin_of(each_frame(_scale))
def scale(parts: Array, gains: np.ndarray) -> None:
    """Each frame's means' real and imaginary parts, by straight lines between fewer gains."""
    xp, means = array_module(parts), parts.view(np.complex64)
    levels, slopes = xp.asarray(np.array([gains, np.diff(gains, append=gains[:, -1:])]))
    places = xp.arange(means.shape[1]) * (gains.shape[1] / means.shape[1])
    below = places.astype(np.int32)
    means *= levels.take(below, axis=1) + (places - below).astype(np.float32) * slopes.take(below, axis=1)


def _boxes(samples: Array, fft_size: int, floors: list[Floor], margin_samples: np.ndarray) -> list[np.ndarray]:
    """Each frame's."""
    levels = spectrogram(samples, fft_size)
    backgrounds = np.array([floor.at(max(fft_size, 512)).reshape(fft_size, -1).max(axis=1) for floor in floors])
    normalise(levels, backgrounds)
    seeded = seeds_in(levels, [max(round(2 * margin / fft_size), 1) for margin in margin_samples.tolist()])
    return [
        _grow(download(own), background, seeds[np.argsort(-heights)]) if len(seeds) else np.empty((0, 6))
        for own, background, (seeds, heights) in zip(levels, backgrounds, seeded, strict=True)
    ]


def _normalise(levels: np.ndarray, background: np.ndarray) -> None:
    sample = levels[:: (step := len(levels) // BACKGROUND_SEGMENTS + 1)]
    lifted = np.flatnonzero(_mostly_above(levels, step, np.float32(USUAL_RATIO * _MEDIAN) * background))
    background[lifted] = np.sort(sample.T[lifted])[:, len(sample) // 2] / _MEDIAN
    _divide(levels, background)


@twin_of(each_frame(_normalise))
def normalise(levels: Array, backgrounds: np.ndarray) -> None:
    """Divides each frame's by its background, first raised in the bins where the levels' median shows more."""
    xp, sample = array_module(levels), levels[:, :: levels.shape[1] // BACKGROUND_SEGMENTS + 1]
    medians = download(xp.sort(sample.swapaxes(1, 2))[..., sample.shape[1] // 2])
    lifted = medians > np.float32(USUAL_RATIO * _MEDIAN) * backgrounds
    backgrounds[lifted] = medians[lifted] / _MEDIAN
    levels /= xp.asarray(backgrounds)[:, None]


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


@twin_of(each_frame(_seeds))
def seeds_in(levels: Array, margins: list[int]) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each frame's flat indices of the peaks that are no noise, and their patches' levels. A margin is at least 1."""
    earlier, own, later = levels[:, :-2], levels[:, 1:-1], levels[:, 2:]
    columns = _sum_of(earlier, own, later)
    patches = columns.copy()
    patches[..., 1:] += columns[..., :-1]
    patches[..., :-1] += columns[..., 1:]
    found = array_module(levels).flatnonzero(_are_seeds(earlier, own, later, patches))
    frames, segments, bins = np.unravel_index(download(found), own.shape)
    seeds, heights = (segments + 1) * own.shape[2] + bins, download(patches.take(found)).astype(float) / 9
    from_end = np.minimum(segments + 1, own.shape[1] - segments)
    kept = [(frames == frame) & (from_end >= margin) for frame, margin in enumerate(margins)]
    return [(seeds[each], heights[each]) for each in kept]


@fused
def _sum_of(_: ModuleType, earlier: Array, own: Array, later: Array) -> Array:
    return earlier + own + later


@fused
def _are_seeds(_: ModuleType, earlier: Array, own: Array, later: Array, patches: Array) -> Array:
    strong = (own > CELL_LEVEL) | ((own > PATCH_LEVEL) & (patches > 9 * PATCH_LEVEL))
    return strong & (earlier < own) & (own >= later)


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
