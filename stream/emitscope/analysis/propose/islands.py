"""Cuts an averaged spectrum into islands: peaks and plateaus that stand above the floor, parted at deep valleys.

Levels are over the floor. An island is a row of `LOW`, `HIGH` (its occupied band), `FIRST`, `LAST` (the valleys about
it), `CENTRE`, `POWER` (above its base, summed over bins) and `BASE`; the places are in bins.
"""

import numpy as np

from emitscope.dsp.arrays import Array, runs, sliding_windows
from emitscope.dsp.resident import download
from emitscope_engines.compiled import compiled, compiled_brief

LOW, HIGH, FIRST, LAST, CENTRE, POWER, BASE = range(7)
LEAST_LEVEL, ISLAND_EDGE_LEVEL = 2.8, 1.6
"""An island reaches 4.5 dB somewhere, which no error in the floor does, and goes on down to 2 dB."""
FALSE_ALARM_SIGMAS = 6.5
"""One bin of noise in 2.5e10 stands this high: one frame in a million."""
SMOOTHING_SIGMAS = 4.0
VALLEY_RATIO = 5.0
"""7 dB under both peaks. Multipath ripple is mostly shallower, and channels on a raster are parted by more."""
NESTED_RATIO = 6.0
"""A narrow peak this far above a plateau is a second signal."""
PLATEAU_RATIO = 2.5
"""A plateau varies by less than this about a peak, where a peak's own skirts fall faster."""
GAP_RATIO = 16.0
"""A dip of 12 dB is a gap between channels, and no part of a plateau."""
STEADINESS_SEGMENTS = 16
FLUCTUATING, STEADY = 0.42, 0.7
"""Of `_steadiness`, which is 1 for a constant envelope and about 0.25 for speech."""
VOICE_DETAIL_HZ = 400.0
"""A voice's harmonics are closer together than this."""
SPECKLE_ISLANDS, SPECKLE_BINS, FINEST_RASTER_HZ = 10, 18.0, 5e3
"""This many narrow islands in a row, closer than either of the others, are speckle."""
SPECKLE_LEVEL, STANDING_RATIO, BLUR_BINS = 1.25, 7.0, 96
"""Speckle reaches as far as its mean is 1 dB up, is blurred over that many bins, and has no peak 8.5 dB higher."""
ISLAND_LINE_BINS, BROAD_LINE_BINS = 5.5, 24.0
"""A steady tone's occupied band is about 3."""
OCCUPIED_FRACTION = 0.99
BINS_A_VALUE = 1.9
"""Under a Hann window, neighbouring bins are correlated."""
CACHED_BINS = 512
"""Are smoothed at every width before the next are, so that they stay in the first-level cache."""


def islands(levels: np.ndarray, averages: float, segments: Array, bin_hz: float) -> np.ndarray:
    """In rising order. ``levels`` is the mean of ``averages`` periodograms, the ``segments``."""
    levels = levels.astype(float)
    smooth, significant = _smoothed(levels, averages)
    if not significant.any():
        return np.empty((0, 7))
    if (reach := min(round(VOICE_DETAIL_HZ / 2 / bin_hz), len(levels) // 32)) > 1:
        some = np.ascontiguousarray(download(segments[:: -(-len(segments) // STEADINESS_SEGMENTS)]))
        _blur_fluctuating(smooth, _steadiness(some, smooth, reach // 5), reach)
    found = _cut(smooth, levels, significant)
    if (speckled := _speckled(found, levels, min(SPECKLE_BINS, FINEST_RASTER_HZ / bin_hz))).any():
        blurred, standing = _despeckled(levels)
        smooth = np.where(speckled & ~standing, blurred, smooth)
        found = _cut(smooth, levels, np.where(speckled, smooth > LEAST_LEVEL, significant))
    return found


def _cut(smooth: np.ndarray, levels: np.ndarray, significant: np.ndarray) -> np.ndarray:
    smooth, levels = smooth.copy(), levels.copy()
    nested = _take_nested(smooth, levels, np.flatnonzero(significant & (smooth > NESTED_RATIO * LEAST_LEVEL)))
    basins = _basins(smooth, levels, significant)
    # Where a peak stood on nothing but its own skirts, levelling it leaves a stump.
    stumps = ((basins[:, LOW, None] > nested[:, FIRST] - 1) & (basins[:, HIGH, None] < nested[:, LAST] + 1)).any(axis=1)
    found = np.concatenate([nested, basins[~stumps]])
    found = found[found[:, POWER] > found[:, BASE] * (found[:, HIGH] - found[:, LOW])]
    return found[np.argsort(found[:, CENTRE])]


def _speckled(found: np.ndarray, levels: np.ndarray, closest_bins: float) -> np.ndarray:
    """The bins of any signal that repeats so slowly that its lines are barely resolved, and of random heights."""
    places = found[found[:, HIGH] - found[:, LOW] < SPECKLE_BINS, CENTRE]
    seeds = places[SPECKLE_ISLANDS:][
        places[SPECKLE_ISLANDS:] - places[:-SPECKLE_ISLANDS] < SPECKLE_ISLANDS * closest_bins
    ]
    speckled = np.zeros(len(levels), bool)
    if len(seeds):
        raised = runs(_boxcar(np.minimum(levels, 10), 4 * BLUR_BINS) > SPECKLE_LEVEL)
        for first, stop in raised[np.diff(np.searchsorted(seeds, raised))[:, 0] > 0].tolist():
            reach = (stop - first) // 2  # its next sidelobes
            speckled[max(first - reach, 0) : stop + reach] = True
    return speckled


def _despeckled(levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Their local mean, and the bins that stand too high to be speckle."""
    peaks = np.pad(levels, (0, -len(levels) % 16), "edge").reshape(-1, 16).max(axis=1)
    typical = np.median(sliding_windows(np.pad(peaks, 4, "edge"), 9, 1), axis=1)
    highest = (
        STANDING_RATIO * np.repeat(sliding_windows(np.pad(typical, 1, "edge"), 3, 1).max(axis=1), 16)[: len(levels)]
    )
    standing = levels > highest
    return _boxcar(_boxcar(np.where(standing, highest / STANDING_RATIO, levels), BLUR_BINS), BLUR_BINS // 2), standing


def _boxcar(values: np.ndarray, width: int) -> np.ndarray:
    sums = np.cumsum(np.pad(values, (width // 2 + 1, width // 2), "edge"))
    return (sums[width + 1 :] - sums[: -width - 1]) / (width + 1)


def occupied_band(excess: np.ndarray) -> tuple[float, float]:
    """The edges, in bins from the first's centre, that leave out equal fractions of the power."""
    return _occupied(excess.astype(float), 0, len(excess), 0.0)[:2]


@compiled_brief
def mean_quantile(averages: float, sigmas: float) -> float:
    """Of a mean of unit exponentials (Wilson-Hilferty approximation)."""
    return max(1 - 1 / (9 * averages) + sigmas / (3 * averages**0.5), 0.05) ** 3


@compiled
def _smoothed(levels: np.ndarray, averages: float) -> tuple[np.ndarray, np.ndarray]:
    """Each bin's mean over the widest window that agrees with all the narrower ones; and where that is no noise."""
    bins = len(levels)
    sums, total = np.zeros(bins + 1), 0.0
    for at in range(bins):
        sums[at + 1] = total = total + levels[at]
    smooth, significant = np.empty(bins), np.empty(bins, np.bool_)
    means = np.zeros(CACHED_BINS, np.float32)
    widest, least, most, thresholds = means.copy(), means.copy(), means.copy(), means.copy()
    for start in range(0, bins, CACHED_BINS):
        size, reach = min(CACHED_BINS, bins - start), 0
        widest[:], least[:], most[:] = 0, 0, 1e38
        while reach <= bins // 128 + 1:
            count = averages * max((2 * reach + 1) / BINS_A_VALUE, 1.0)
            over = np.float32(1 / mean_quantile(count, SMOOTHING_SIGMAS))
            under = np.float32(1 / mean_quantile(count, -SMOOTHING_SIGMAS))
            threshold = np.float32(max(LEAST_LEVEL, mean_quantile(count, FALSE_ALARM_SIGMAS)))
            first, stop = max(reach - start, 0), max(min(bins - reach - start, size), 0)
            below, above, inside = sums[start + first - reach :], sums[start + first + reach + 1 :], means[first:stop]
            means[:] = -1  # a window that passes an end agrees with nothing
            for at in range(len(inside)):
                inside[at] = (above[at] - below[at]) / (2 * reach + 1)
            for at in range(CACHED_BINS):  # without branches, so that it vectorises
                mean, lowest, highest = means[at], least[at], most[at]
                agrees = np.float32((lowest <= mean) & (mean <= highest))
                widest[at] += agrees * (mean - widest[at])
                thresholds[at] += agrees * (threshold - thresholds[at])
                least[at], most[at] = agrees * max(lowest, mean * over), agrees * min(highest, mean * under)
            reach = 2 * reach + 1
        for at in range(size):
            own = np.uint64(start + at)
            smooth[own], significant[own] = widest[at], widest[at] > thresholds[at]
    return smooth, significant


@compiled
def _steadiness(segments: np.ndarray, smooth: np.ndarray, reach: int) -> np.ndarray:
    """Of the power within ``reach`` of each bin in an island: its squared mean over its mean square."""
    steadiness, pooled, last = np.zeros(len(smooth)), np.zeros(len(segments)), -1
    for at in range(reach, len(smooth) - reach):
        if smooth[at] <= ISLAND_EDGE_LEVEL:
            continue
        total, squares = 0.0, 1e-300
        for index in range(len(segments)):
            if last == at - 1 and at > reach:
                pooled[index] += np.float64(segments[index, at + reach]) - segments[index, at - reach - 1]
            else:
                pooled[index] = 0
                for near in range(at - reach, at + reach + 1):
                    pooled[index] += segments[index, near]
            total, squares = total + pooled[index], squares + pooled[index] ** 2
        steadiness[at], last = total * total / squares / len(segments), at
    return steadiness


@compiled
def _blur_fluctuating(smooth: np.ndarray, steadiness: np.ndarray, reach: int) -> None:
    bins = len(smooth)
    sums, fluctuating = np.zeros(bins + 1), np.zeros(bins + 1)
    for at in range(bins):
        sums[at + 1] = sums[at] + smooth[at]
        fluctuating[at + 1] = fluctuating[at] + smooth[at] * (
            steadiness[at] < FLUCTUATING and smooth[at] > ISLAND_EDGE_LEVEL
        )
    for at in range(reach, bins - reach):
        total = sums[at + reach + 1] - sums[at - reach]
        if fluctuating[at + reach + 1] - fluctuating[at - reach] > total / 2:
            mean = total / (2 * reach + 1)
            smooth[at] = max(mean, smooth[at]) if steadiness[at] > STEADY else mean


@compiled_brief
def _occupied(levels: np.ndarray, first: int, stop: int, base: float) -> tuple[float, float, float, float]:
    """The occupied band's edges, the centroid, and the power above ``base``."""
    total = moment = 0.0
    for at in range(first, stop):
        excess = max(levels[at] - base, 0.0)
        total, moment = total + excess, moment + excess * at
    low, high, reached, tail = first - 0.5, stop - 0.5, 0.0, total * (1 - OCCUPIED_FRACTION) / 2
    for at in range(first, stop):
        excess = max(levels[at] - base, 0.0)
        if reached <= tail < reached + excess:
            low = at - 0.5 + (tail - reached) / excess
        if reached < total - tail <= reached + excess:
            high = at - 0.5 + (total - tail - reached) / excess
        reached += excess
    return low, high, moment / max(total, 1e-300), total


@compiled
def _describe(island: np.ndarray, levels: np.ndarray, first: int, stop: int, base: float) -> None:
    island[LOW], island[HIGH], island[CENTRE], island[POWER] = _occupied(levels, first, stop, base)
    island[FIRST], island[LAST], island[BASE] = first - 0.5, stop - 0.5, base


@compiled
def _typical(smooth: np.ndarray, first: int, stop: int) -> float:
    """The median of five bins spread over that range."""
    picks = np.empty(5)
    for count in range(5):
        value, at = smooth[first + (stop - first) * (2 * count + 1) // 10], count
        while at and picks[at - 1] > value:
            picks[at], at = picks[at - 1], at - 1
        picks[at] = value
    return picks[2]


@compiled
def _take_nested(smooth: np.ndarray, levels: np.ndarray, high: np.ndarray) -> np.ndarray:
    """The peaks among the ``high`` bins that stand on a much wider plateau, narrowest first. Each is levelled in both
    spectra."""
    bins = len(smooth)
    found, count, reach = np.empty((bins // 4 + 1, 7)), 0, 4
    while 16 * reach < bins:
        for at in high:
            peak = smooth[at]
            rises = 4 * reach <= at < bins - 4 * reach and peak > NESTED_RATIO * LEAST_LEVEL
            rises = rises and peak > NESTED_RATIO * max(smooth[at - 2 * reach], smooth[at + 2 * reach])
            if rises and peak >= max(smooth[at - 1], smooth[at + 1]):
                sides = (
                    _typical(smooth, at - 4 * reach, at - 2 * reach),
                    _typical(smooth, at - 2 * reach, at - reach),
                    _typical(smooth, at + reach, at + 2 * reach),
                    _typical(smooth, at + 2 * reach, at + 4 * reach),
                )
                base = (sides[1] + sides[2]) / 2
                level = min(sides) > max(ISLAND_EDGE_LEVEL, max(sides) / PLATEAU_RATIO) and peak > NESTED_RATIO * base
                # A row of channels looks level too, but for the valleys between them.
                if level and smooth[at - 2 * reach : at + 2 * reach].min() > base / GAP_RATIO:
                    first, stop = at, at + 1
                    while first > at - 2 * reach and smooth[first - 1] > ISLAND_EDGE_LEVEL * base:
                        first -= 1
                    while stop < at + 2 * reach and smooth[stop] > ISLAND_EDGE_LEVEL * base:
                        stop += 1
                    if count < len(found):
                        _describe(found[count], levels, first, stop, base)
                        count += 1
                        smooth[first:stop], levels[first:stop] = base, base
        reach *= 2
    return found[:count]


@compiled
def _basins(smooth: np.ndarray, levels: np.ndarray, significant: np.ndarray) -> np.ndarray:
    """Each run above the edge level, parted wherever a valley lies deep under the peaks on both sides."""
    bins = len(smooth)
    found, count, at = np.empty((bins // 2 + 1, 7)), 0, 0
    while at < bins:
        if smooth[at] <= ISLAND_EDGE_LEVEL:
            at += 1
            continue
        first = peak = valley = at
        while at < bins and smooth[at] > ISLAND_EDGE_LEVEL:
            if min(smooth[peak], smooth[at]) > VALLEY_RATIO * smooth[valley]:
                break
            if smooth[at] > smooth[peak]:
                peak = valley = at
            elif smooth[at] < smooth[valley]:
                valley = at
            at += 1
        if at < bins and smooth[at] > ISLAND_EDGE_LEVEL:
            at = valley + 1
        if significant[first:at].any():
            _describe(found[count], levels, first, at, 1.0)
            count += 1
    return found[:count]
