"""Cuts an averaged spectrum into islands: peaks and plateaus that stand above the floor, parted at deep valleys.

Levels are over the floor. An island is a row of `LOW`, `HIGH` (its occupied band), `FIRST`, `LAST` (the valleys about
it), `CENTRE`, `POWER` (above its base, summed over bins) and `BASE`; the places are in bins.
"""

import numpy as np

from emitscope.dsp.compiled import compiled

LOW, HIGH, FIRST, LAST, CENTRE, POWER, BASE = range(7)
LEAST_LEVEL, EDGE_LEVEL = 2.8, 1.6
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
FITFUL, STEADY = 0.42, 0.7
"""Of `_steadiness`, which is 1 for a constant envelope and about 0.25 for speech."""
OCCUPIED_SHARE = 0.99
BINS_A_VALUE = 1.9
"""Under a Hann window, neighbouring bins are correlated."""


def islands(levels: np.ndarray, averages: float, segments: np.ndarray, fitful_reach: int) -> np.ndarray:
    """In rising order. ``averages`` is how many independent periodograms ``levels`` is the mean of.

    Where the power comes in fits from one of ``segments`` to the next, detail within ``fitful_reach`` bins parts nothing.
    """
    smooth, significant = _smoothed(levels.astype(float), averages)
    if fitful_reach > 1:
        _blur_fitful(smooth, _steadiness(segments, fitful_reach // 5), fitful_reach)
    peeled = levels.astype(float)
    nested = _peel_nested(smooth, peeled, significant)
    found = np.concatenate([nested, _basins(smooth, peeled, significant)])
    found = found[found[:, POWER] > found[:, BASE] * (found[:, HIGH] - found[:, LOW])]
    return found[np.argsort(found[:, CENTRE])]


def occupied_band(excess: np.ndarray) -> tuple[float, float]:
    """The edges, in bins from the first's centre, that leave out equal shares of the power."""
    return _occupied(excess.astype(float), 0, len(excess), 0.0)[:2]


@compiled
def _quantile(averages: float, sigmas: float) -> float:
    """Of a mean of unit exponentials (Wilson-Hilferty approximation)."""
    return max(1 - 1 / (9 * averages) + sigmas / (3 * averages**0.5), 0.05) ** 3


@compiled
def _smoothed(levels: np.ndarray, averages: float) -> tuple[np.ndarray, np.ndarray]:
    """Each bin's mean over the widest window that agrees with all the narrower ones; and where that is no noise."""
    bins = len(levels)
    sums = np.zeros(bins + 1)
    for at in range(bins):
        sums[at + 1] = sums[at] + levels[at]
    smooth, least, most = levels.copy(), np.zeros(bins), np.full(bins, 1e300)
    significant, reach = np.zeros(bins, np.bool_), 0
    while reach <= bins // 128 + 1:
        count = averages * max((2 * reach + 1) / BINS_A_VALUE, 1.0)
        over, under = 1 / _quantile(count, SMOOTHING_SIGMAS), 1 / _quantile(count, -SMOOTHING_SIGMAS)
        threshold = max(LEAST_LEVEL, _quantile(count, FALSE_ALARM_SIGMAS))
        for at in range(reach, bins - reach):
            mean = (sums[at + reach + 1] - sums[at - reach]) / (2 * reach + 1)
            if least[at] <= mean <= most[at]:
                smooth[at], least[at], most[at] = mean, max(least[at], mean * over), min(most[at], mean * under)
                significant[at] = mean > threshold
            else:
                most[at] = -1.0
        reach = 2 * reach + 1
    return smooth, significant


@compiled
def _steadiness(segments: np.ndarray, reach: int) -> np.ndarray:
    """Of the power within ``reach`` of each bin: its squared mean over its mean square."""
    bins = segments.shape[1]
    means, squares, sums = np.zeros(bins), np.full(bins, 1e-300), np.zeros(bins + 1)
    for segment in segments:
        for at in range(bins):
            sums[at + 1] = sums[at] + segment[at]
        for at in range(reach, bins - reach):
            pooled = sums[at + reach + 1] - sums[at - reach]
            means[at] += pooled
            squares[at] += pooled * pooled
    return means * means / squares / len(segments)


@compiled
def _blur_fitful(smooth: np.ndarray, steadiness: np.ndarray, reach: int) -> None:
    bins = len(smooth)
    sums, fitful = np.zeros(bins + 1), np.zeros(bins + 1)
    for at in range(bins):
        sums[at + 1] = sums[at] + smooth[at]
        fitful[at + 1] = fitful[at] + smooth[at] * (steadiness[at] < FITFUL and smooth[at] > EDGE_LEVEL)
    for at in range(reach, bins - reach):
        total = sums[at + reach + 1] - sums[at - reach]
        if fitful[at + reach + 1] - fitful[at - reach] > total / 2:
            mean = total / (2 * reach + 1)
            smooth[at] = max(mean, smooth[at]) if steadiness[at] > STEADY else mean


@compiled
def _occupied(levels: np.ndarray, first: int, stop: int, base: float) -> tuple[float, float, float, float]:
    """The occupied band's edges, the centroid, and the power above ``base``."""
    total = moment = 0.0
    for at in range(first, stop):
        excess = max(levels[at] - base, 0.0)
        total, moment = total + excess, moment + excess * at
    low, high, reached, tail = first - 0.5, stop - 0.5, 0.0, total * (1 - OCCUPIED_SHARE) / 2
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
def _peel_nested(smooth: np.ndarray, levels: np.ndarray, significant: np.ndarray) -> np.ndarray:
    """The peaks that stand on a much wider plateau, narrowest first. Each is levelled in both spectra."""
    bins = len(smooth)
    found, count, reach = np.empty((bins // 4 + 1, 7)), 0, 4
    while 16 * reach < bins:
        at = 4 * reach
        while at < bins - 4 * reach:
            peak = smooth[at]
            rises = peak > NESTED_RATIO * max(smooth[at - 2 * reach], smooth[at + 2 * reach], LEAST_LEVEL)
            if rises and significant[at] and peak >= max(smooth[at - 1], smooth[at + 1]):
                sides = (
                    _typical(smooth, at - 4 * reach, at - 2 * reach),
                    _typical(smooth, at - 2 * reach, at - reach),
                    _typical(smooth, at + reach, at + 2 * reach),
                    _typical(smooth, at + 2 * reach, at + 4 * reach),
                )
                base = (sides[1] + sides[2]) / 2
                if min(sides) > max(EDGE_LEVEL, max(sides) / PLATEAU_RATIO) and peak > NESTED_RATIO * base:
                    first, stop = at, at + 1
                    while first > at - 2 * reach and smooth[first - 1] > EDGE_LEVEL * base:
                        first -= 1
                    while stop < at + 2 * reach and smooth[stop] > EDGE_LEVEL * base:
                        stop += 1
                    if count < len(found):
                        _describe(found[count], levels, first, stop, base)
                        count += 1
                        smooth[first:stop], levels[first:stop] = base, base
            at += 1
        reach *= 2
    return found[:count]


@compiled
def _basins(smooth: np.ndarray, levels: np.ndarray, significant: np.ndarray) -> np.ndarray:
    """Each run above the edge level, parted wherever a valley lies deep under the peaks on both sides."""
    bins = len(smooth)
    found, count, at = np.empty((bins // 2 + 1, 7)), 0, 0
    while at < bins:
        if smooth[at] <= EDGE_LEVEL:
            at += 1
            continue
        first = peak = valley = at
        while at < bins and smooth[at] > EDGE_LEVEL:
            if min(smooth[peak], smooth[at]) > VALLEY_RATIO * smooth[valley]:
                break
            if smooth[at] > smooth[peak]:
                peak = valley = at
            elif smooth[at] < smooth[valley]:
                valley = at
            at += 1
        if at < bins and smooth[at] > EDGE_LEVEL:
            at = valley + 1
        if significant[first:at].any():
            _describe(found[count], levels, first, at, 1.0)
            count += 1
    return found[:count]
