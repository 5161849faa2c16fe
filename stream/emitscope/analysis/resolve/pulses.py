"""A short pulse's tones, or the ends of its sweep, may each show as a burst. Together they have a constant envelope."""

import numpy as np

from emitscope.analysis.kurtosis import CONSTANT_KURTOSIS, kurtosis
from emitscope.analysis.reading import read_box
from emitscope.analysis.records import Finder, Proposal
from emitscope.dsp.baseband import Baseband

LONGEST_JOINED_SAMPLES = 2048
"""A longer pulse's parts are channels, which have tests of their own."""
GAP_SAMPLES = 16
"""One pulse's parts follow each other within the shortest transform's length."""
PART_ENERGY_FRACTION = 0.05
"""Of the strongest part's energy. A weaker burst is one of its clicks, and does not widen the band."""
MOST_PULSE_TESTS, FEWEST_RADAR_PULSES = 64, 5
JOINED_TIME_FRACTION = 1 / 3
"""Parts are one pulse only if it is on for more than this fraction of their whole time."""


def with_pulses_joined(bursts: list[Proposal], baseband: Baseband) -> list[Proposal]:
    short = sorted((each for each in bursts if each.duration < LONGEST_JOINED_SAMPLES), key=lambda each: each.start)
    if len(short) < 2:
        return bursts
    starts, stops = np.array([(each.start, each.stop) for each in short]).T
    firsts = (np.flatnonzero(starts[1:] > np.maximum.accumulate(stops)[:-1] + GAP_SAMPLES) + 1).tolist()
    groups = [short[first:stop] for first, stop in zip([0, *firsts], [*firsts, len(short)], strict=True)]
    numbers = np.repeat(np.arange(len(groups)), list(map(len, groups)))
    centres = np.array([each.centre for each in short])
    groups = [group for group in groups if len(group) > 1]
    if len(groups) > MOST_PULSE_TESTS:  # a packet's clicks, or a dense train, which the mean spectrum shows
        return bursts
    groups = [group for group in groups if not _is_coincidence(group, centres, numbers)]
    joined = {whole: group for group in groups if (whole := _whole(group, baseband))}
    parts = {part for group in joined.values() for part in group}
    return [*joined, *(each for each in bursts if each not in parts)]


def _is_coincidence(group: list[Proposal], centres: np.ndarray, numbers: np.ndarray) -> bool:
    """Whether two radars' pulses have met: its outermost parts mostly come without each other.

    ``centres`` are those of all the short bursts, and ``numbers`` say which of them come together.
    """
    strongest = max(each.energy for each in group)
    parts = sorted(
        (each for each in group if each.energy > PART_ENERGY_FRACTION * strongest), key=lambda each: each.centre
    )
    if parts[0].high > parts[-1].low:
        return False
    lower, upper = (
        set(numbers[np.abs(centres - each.centre) < each.width / 2].tolist()) for each in (parts[0], parts[-1])
    )
    most = max(len(lower), len(upper))
    return most >= FEWEST_RADAR_PULSES and 2 * len(lower & upper) < most


def _whole(group: list[Proposal], baseband: Baseband) -> Proposal | None:
    strongest = max(group, key=lambda each: each.energy)
    parts = [each for each in group if each.energy > PART_ENERGY_FRACTION * strongest.energy]
    start, stop = min(each.start for each in parts), max(each.stop for each in parts)
    if len(parts) < 2 or stop - start > LONGEST_JOINED_SAMPLES:
        return None
    low, high = min(each.low for each in parts), max(each.high for each in parts)
    whole = Proposal(Finder.BURST, start, stop, low, high, noise=strongest.noise, background=strongest.noise)
    read_box(whole, baseband)
    unbroken = whole.bursts is not None and len(whole.bursts) == 1
    filled = unbroken and whole.on_time > (stop - start) * JOINED_TIME_FRACTION
    return whole if filled and kurtosis(whole) < CONSTANT_KURTOSIS else None
