"""Which islands are one signal: a comb's lines, a constant envelope's parts, or a carrier and its sidebands."""

from collections.abc import Iterator
from itertools import compress

import numpy as np

from emitscope.analysis.propose.beats import strongest_stretch
from emitscope.analysis.propose.clusters import stand_clear, with_the_strongest
from emitscope.analysis.propose.combs import FEW_LINES, Comb, combs
from emitscope.analysis.propose.islands import (
    BROAD_LINE_BINS,
    CENTRE,
    FIRST,
    HIGH,
    ISLAND_LINE_BINS,
    LAST,
    LOW,
    POWER,
)
from emitscope.dsp.arrays import sliding_windows
from emitscope.dsp.baseband import Baseband, squared
from emitscope.dsp.order_statistics import median

CLUSTER_WIDTHS, CLUSTER_BINS, CLUSTER_HZ = 2.0, 24.0, 1500.0
"""Islands are tested together if their gap is within any of these; the last spans a voice's harmonics."""
REPEATED_DATA_LINES = 32
"""A comb of more, of random heights, is data that repeats, unless its spacing is a band plan's."""
RASTERS_HZ = (5e3, 6.25e3, 25e3 / 3, 9e3)
"""The usual channel spacings."""
FAINT_LINE_POWER, STANDING_OUT = 100.0, 3.0
"""A comb under 20 dB sinks into the noise before it ends; an island 4.8 dB over its lines is another signal."""
COMB_TAIL_FRACTION, COMB_TAIL_WIDTHS, STRAY_RATIO = 0.025, 1.5, 4
"""A comb's tails begin outside that many times the band that leaves out this fraction of its power at each end. Other
signals there are far fewer than its lines."""
WIDEST_FEW_LINES = 0.3
"""Of the band. A few lines that lie further apart are a receiver's spurs, which also come evenly spaced."""
FEW_ISLANDS = 6
"""In a larger cluster, setting its islands aside one at a time would take too many long tests."""
MOST_CLUSTER_TESTS = 600
"""In one frame. Islands left untested are reported apart."""
WRAPPING_FRACTION = 0.9
"""Of the band. A comb that spans more may meet itself round the band's edge."""
LEAST_GAUSSIAN_KURTOSIS, MOST_GAUSSIAN_KURTOSIS = 1.5, 3
"""About noise's 2. A sweep has 1, and pulses the inverse of their duty."""
RASTER_TOLERANCE = 1e-3
"""Of a spacing: how closely stations, and the receiver's clock, keep to a raster."""
FEWEST_RASTER_STEPS = 0.9
"""One, less its error."""
EDGE_REACH_FRACTION = 1 / 32
"""A comb that ends within this fraction of the band from its edge goes on round it."""
LINES_FOR_EACH_STRAY = 4
"""A few lines are a comb only if they outnumber the other lines among them by more than this."""


def groups(found: np.ndarray, baseband: Baseband, bins: int, bin_hz: float) -> list[np.ndarray]:
    """The indices of the islands in each signal."""
    widths = found[:, HIGH] - found[:, LOW]
    free, signals = np.ones(len(found), bool), []
    clusters, few = [], []
    # A period that wanders broadens its lines, the higher harmonics most.
    broad = np.flatnonzero(widths < BROAD_LINE_BINS)
    for comb in combs(found[broad, CENTRE], found[broad, POWER]) if len(broad) > REPEATED_DATA_LINES else ():
        members = broad[comb.members]
        if len(members) > REPEATED_DATA_LINES and comb.is_smooth() and comb.falls_off() and free[members].all():
            signals.append(np.flatnonzero(free & _under(found, members, bins)))
            free[signals[-1]] = False
    lines = np.flatnonzero(free & (widths < ISLAND_LINE_BINS))
    for comb in combs(found[lines, CENTRE], found[lines, POWER]):
        members = lines[comb.members]
        if 2 * np.count_nonzero(free[members]) < len(members):  # the fragments of a stronger comb
            continue
        many, members = len(members) > FEW_LINES, members[free[members]]
        # Ends that sink under the noise, or meet round the band's edge, cannot be seen to fall.
        endless = many and (
            comb.powers.max() < FAINT_LINE_POWER
            or (np.ptp(found[members, CENTRE]) > WRAPPING_FRACTION * bins and not _is_gaussian(baseband))
        )
        repeated_data = (
            len(members) > REPEATED_DATA_LINES
            and comb.is_speckled()
            and not _on_raster(comb, found[lines, CENTRE], bin_hz)
        )
        if not many and np.ptp(found[members, CENTRE]) * bin_hz < CLUSTER_HZ * comb.teeth[-1] and not comb.falls_off():
            continue  # too close for a raster, so they are tested like any other islands
        if not (comb.falls_off() or endless or repeated_data):
            members = members[~_have_neighbours(found, members)]
            signals += list(members[:, None])
        elif not many:
            stations = _on_raster(comb, found[lines, CENTRE], bin_hz) and _have_neighbours(found, members).any()
            few += [members] * (comb.is_symmetric() and not stations and _are_isolated(found, members, bins))
            continue
        elif comb.is_symmetric() or comb.is_smooth() or repeated_data:
            members = np.flatnonzero(free & _under(found, members, bins))
            signals.append(members)
        else:
            clusters.append(members := members[~_have_neighbours(found, members)])
        free[members] = False
    clusters += _near(found, np.flatnonzero(free), max(CLUSTER_BINS, min(CLUSTER_HZ / bin_hz, bins / 16)))
    for _ in range(MOST_CLUSTER_TESTS):
        signals += [cluster for cluster in clusters if len(cluster) == 1]
        if not (clusters := [cluster for cluster in clusters if len(cluster) > 1]):
            break
        cluster = clusters.pop()
        joined = with_the_strongest(found[cluster], baseband, bins)
        if np.count_nonzero(joined) > 1:
            signals.append(cluster[joined])
            clusters += _near(found, cluster[~joined], CLUSTER_BINS)
        else:
            clusters += _halves(found, cluster)
    signals += [member for cluster in clusters for member in cluster[:, None]]
    for members in few:  # they took part in the tests, since they may be the lines of a signal that has more to it
        linked = [np.isin(signal, members).any() for signal in signals]
        joined = np.sort(np.concatenate(list(compress(signals, linked))))
        signals = [signal for signal, is_linked in zip(signals, linked, strict=True) if not is_linked] + [joined]
    return signals


def _have_neighbours(found: np.ndarray, row: np.ndarray) -> np.ndarray:
    """Which of a row of carriers have another island close by, which may be their sideband."""
    places, others = found[row, CENTRE], np.delete(found[:, CENTRE], row)
    reach = 0.45 * np.diff(places).min(initial=np.ptp(places))
    return np.searchsorted(others, places + reach) > np.searchsorted(others, places - reach)


def _is_gaussian(baseband: Baseband) -> bool:
    """As the sum of many carriers is, where a sweep's envelope is steadier and a pulse's more peaked."""
    powers = squared(strongest_stretch(baseband.samples)).astype(float)
    return bool(LEAST_GAUSSIAN_KURTOSIS < np.mean(powers**2) / powers.mean() ** 2 < MOST_GAUSSIAN_KURTOSIS)


def _on_raster(comb: Comb, places: np.ndarray, bin_hz: float) -> bool:
    steps = np.ptp(places[comb.members]) / comb.teeth[-1] * bin_hz / np.array(RASTERS_HZ)
    return bool(
        np.any((steps > FEWEST_RASTER_STEPS) & (np.abs(steps / np.maximum(np.rint(steps), 1) - 1) < RASTER_TOLERANCE))
    )


def _under(found: np.ndarray, comb: np.ndarray, bins: int) -> np.ndarray:
    """The islands that do not stand out from its lines about them, or from what is left of those beyond its ends."""
    places, powers, centres = found[comb, CENTRE], found[comb, POWER], found[:, CENTRE]
    about, span = sliding_windows(np.pad(powers, 4), 9, 1).max(axis=1), np.ptp(places)
    beyond = FAINT_LINE_POWER / STANDING_OUT**2 * ((centres > places[0] - span) & (centres < places[-1] + span))
    for edge, end in ((0, 0), (bins, -1)):
        if abs(places[end] - edge) < bins * EDGE_REACH_FRACTION:  # its tail goes on round the band's edge
            beyond = np.maximum(beyond, about[end])
    expected = np.maximum(
        np.interp(centres, places, about, 0, 0), beyond * (found[:, HIGH] - found[:, LOW] < BROAD_LINE_BINS)
    )
    teeth = np.maximum((found[:, HIGH] - found[:, LOW]) / median(np.diff(places)), 1)
    under = found[:, POWER] < STANDING_OUT * teeth * expected
    return under & ~_are_strays(found, comb, under)


def _are_strays(found: np.ndarray, comb: np.ndarray, under: np.ndarray) -> np.ndarray:
    """Which strong islands among the comb's tails are other signals. Its own would be many, or on both sides."""
    reached, centres = np.cumsum(found[comb, POWER]), found[:, CENTRE]
    low, high = centres[
        comb[np.searchsorted(reached, reached[-1] * np.array([COMB_TAIL_FRACTION, 1 - COMB_TAIL_FRACTION]))]
    ]
    others = under & (np.abs(2 * centres - low - high) > COMB_TAIL_WIDTHS * (high - low))
    others[comb] = False
    strays = others & stand_clear(found)
    if STRAY_RATIO * np.count_nonzero(strays) > len(comb):
        return np.zeros_like(strays)
    mirrors = (low + high - centres[strays])[:, None]
    strays[strays] = ~((found[others, FIRST] < mirrors) & (mirrors < found[others, LAST])).any(axis=1)
    return strays


def _are_isolated(found: np.ndarray, members: np.ndarray, bins: int) -> bool:
    """Whether a few lines lie close together with little between them. In a crowd, some are evenly spaced by chance."""
    weakest, span = found[members, POWER].min(), np.arange(members[0], members[-1] + 1)
    between = np.count_nonzero(found[span, POWER] >= weakest / 2) - len(members)
    return bool(
        LINES_FOR_EACH_STRAY * between < len(members) and np.ptp(found[members, CENTRE]) < WIDEST_FEW_LINES * bins
    )


def _near(found: np.ndarray, members: np.ndarray, least_bins: float) -> Iterator[np.ndarray]:
    if not len(members):
        return
    low, high = found[members, LOW], found[members, HIGH]
    reach = np.maximum(CLUSTER_WIDTHS * (high - low), least_bins)
    upward = np.maximum.accumulate(high + reach)[:-1] > np.minimum.accumulate(low[::-1])[::-1][1:]
    downward = np.minimum.accumulate((low - reach)[::-1])[::-1][1:] < np.maximum.accumulate(high)[:-1]
    yield from np.split(members, np.flatnonzero(~(upward | downward)) + 1)


def _halves(found: np.ndarray, cluster: np.ndarray) -> list[np.ndarray]:
    """Parted at the widest gap, or near the middle where the gaps are alike. The strongest is known to be alone."""
    strongest = int(found[cluster, POWER].argmax())
    if len(cluster) <= FEW_ISLANDS and strongest in (0, len(cluster) - 1):
        return np.split(cluster, [max(strongest, 1)])
    gaps = np.diff(found[cluster, CENTRE]) / 4 + np.maximum(found[cluster[1:], LOW] - found[cluster[:-1], HIGH], 0)
    cut = int((gaps * (3 - np.abs(np.linspace(-1, 1, len(gaps))))).argmax()) + 1
    return [cluster[:cut], cluster[cut:]]
