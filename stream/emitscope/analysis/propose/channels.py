"""The survey's first half: whatever stands above the floor in a frame's mean spectrum, at any width."""

import numpy as np

from emitscope.analysis.propose.extents import with_full_extents
from emitscope.analysis.propose.grouping import groups
from emitscope.analysis.propose.islands import (
    BASE,
    CENTRE,
    FIRST,
    HIGH,
    ISLAND_LINE_BINS,
    LAST,
    LOW,
    POWER,
    islands,
    occupied_band,
)
from emitscope.analysis.propose.neighbours import with_neighbours_merged
from emitscope.analysis.reading import enclosing, read_channels
from emitscope.analysis.records import Finder, Proposal, Transformed

COUNTED_SIDEBAND_RATIO = 1000.0
"""Sidebands within 30 dB of their carrier count toward the band, though they have under 1% of the power."""
NOTCH_FRACTION, NOTCHED_SNR = 1 / 20, 5.0
"""A signal with this little of another's width, and 7 dB over it, is notched out before the other is read."""
CLIPPED_WIDTH = 0.05
"""Of the band. In a clipped frame, a wider channel may have taken in its own harmonics."""
WALL_RATIO, FEWEST_WALL_BINS = 4.0, 8
"""A wall falls by 6 dB within an eighth of the channel's width, which takes at least that many bins."""
BUSY_FRACTION = 0.3
"""Of the band. If channels take more, they are what hides the floor."""
WEAK_SIDEBANDS_RATIO = 4
"""Sidebands this far under their carrier have their band found without it."""
PASSBAND_RATIO = 4
"""A signal that passes for the floor ends where that has fallen by 6 dB."""


def channels(frame: Transformed, band_hz: float, comb: np.ndarray | None = None) -> list[Proposal]:
    """``comb`` is a fast sweep's lines, which count as floor."""
    bins, noise_floor = len(frame.spectrum), frame.floor.with_impulses or frame.floor
    floor = noise_floor.at(bins)
    if not frame.baseband.wraps:
        # A real signal's outermost bins vary twice as much as the others, and both ends of its band meet there.
        floor[:2] = floor[-2:] = 2 * max(floor[0], floor[-1])
        floor[0] *= 2
    if comb is not None:
        floor = floor + comb
    levels = frame.spectrum / floor
    found = islands(levels, frame.averages, frame.segments, band_hz / bins)
    if not (len(found) or noise_floor.hidden):
        return []
    proposals = []
    for members in groups(found, frame.baseband, bins, band_hz / bins):
        group = found[members]
        low, high = (group[0, LOW], group[0, HIGH]) if len(group) == 1 else _group_band(group, levels)
        if frame.clipped and high - low > CLIPPED_WIDTH * bins:
            low, high = _without_harmonics(low, high, levels)
        noises = floor[np.rint(group[:, CENTRE]).astype(int)].astype(float)
        noise = noise_floor.within(low / bins, high / bins)
        proposals.append(
            Proposal(
                Finder.CHANNEL,
                0,
                frame.baseband.length,
                float(low) / bins,
                float(high) / bins,
                power=float(group[:, POWER] @ noises) / bins,
                noise=noise,
                background=noise * group[:, BASE].min(),
                limits=_limits(found, members, bins),
            )
        )
    if noise_floor.hidden and not frame.clipped and sum(each.width for each in proposals) < BUSY_FRACTION:
        # What passes for the floor is a signal. It is at least about as strong as the noise, or it would not show.
        noise = noise_floor.within(0, 1)
        low, high = (np.flatnonzero(floor > noise / PASSBAND_RATIO)[[0, -1]] / bins).tolist()
        power = noise * (high - low)
        proposals.append(Proposal(Finder.CHANNEL, 0, frame.baseband.length, low, high, power, noise, noise))
    for inner, outers in zip(proposals, enclosing(proposals), strict=True):
        for outer in (proposals[index] for index in outers):
            if (
                inner.width < NOTCH_FRACTION * outer.width
                and inner.in_band_snr > NOTCHED_SNR
                and inner.background > inner.noise
            ):
                outer.notches.append((inner.low - inner.width / 2, inner.high + inner.width / 2))
    read_channels(proposals, frame)
    proposals = with_full_extents(with_neighbours_merged(proposals, frame, band_hz), frame, band_hz)
    for channel in proposals:
        channel.steep_skirted = _has_steep_skirts(levels, round(channel.low * bins), round(channel.high * bins))
    return proposals


def _has_steep_skirts(levels: np.ndarray, first: int, stop: int) -> bool:
    reach = (stop - first) // 8
    if reach < FEWEST_WALL_BINS or first < 2 * reach or stop + 2 * reach > len(levels):
        return False
    flanks = levels[first - 2 * reach : first - reach].sum(), levels[stop + reach : stop + 2 * reach].sum()
    return bool(WALL_RATIO * max(flanks) < min(levels[first : first + reach].sum(), levels[stop - reach : stop].sum()))


def _group_band(group: np.ndarray, levels: np.ndarray) -> tuple[float, float]:
    first, stop = round(group[:, FIRST].min() + 0.5), round(group[:, LAST].max() + 0.5)
    excess = np.zeros(stop - first)
    for island in group[np.argsort(group[:, FIRST] - group[:, LAST])]:
        own = slice(round(island[FIRST] + 0.5) - first, round(island[LAST] + 0.5) - first)
        excess[own] = np.maximum(levels[first:stop][own] - island[BASE], 0)
    low, high = occupied_band(excess)
    carrier = group[group[:, POWER].argmax()]
    sidebands = group[:, POWER].sum() - carrier[POWER]
    if (
        carrier[HIGH] - carrier[LOW] < ISLAND_LINE_BINS
        and carrier[POWER] / COUNTED_SIDEBAND_RATIO < sidebands < carrier[POWER] / WEAK_SIDEBANDS_RATIO
    ):
        excess[max(int(carrier[LOW]) - 1 - first, 0) : int(carrier[HIGH]) + 3 - first] = 0
        wider = occupied_band(excess)
        low, high = min(low, wider[0]), max(high, wider[1])
    return first + low, first + high


def _without_harmonics(low: float, high: float, levels: np.ndarray) -> tuple[float, float]:
    """Hard clipping moves a fifth of a signal's power to its harmonics, all over the band."""
    first = max(round(low), 0)
    reached = np.cumsum(np.maximum(levels[first : round(high) + 1] - 1, 0))
    lower, upper = first + np.searchsorted(reached, reached[-1] * np.array([0.15, 0.85]))
    margin = 0.35 * (upper - lower) + CLIPPED_WIDTH * len(levels) / 4
    return max(low, lower - margin), min(high, upper + margin)


def _limits(found: np.ndarray, members: np.ndarray, bins: int) -> tuple[float, float]:
    """Where the next islands begin, on each side."""
    first, last = found[members, FIRST].min(), found[members, LAST].max()
    below, above = found[found[:, LAST] <= first, LAST], found[found[:, FIRST] >= last, FIRST]
    return below.max(initial=-bins) / bins, above.min(initial=2 * bins) / bins
