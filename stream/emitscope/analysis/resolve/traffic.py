"""Many senders' packets pass for one hopper to the detector, and for one wide channel in the mean spectrum."""

import numpy as np

from emitscope.analysis.kurtosis import kurtosis
from emitscope.analysis.properties import LONG_SAMPLES, band_gap, is_alone, is_strong
from emitscope.analysis.records import VERY_CONFIDENT, Finder, Proposal
from emitscope.dsp.order_statistics import interpolated_quantile, median
from emitscope.waveforms import SWEEP_LABELS

MODULATED_TIME_BANDWIDTH = 20
"""A burst with fewer independent samples is a click, or an unmodulated dwell."""
FEWEST_PACKETS = 10
"""Fewer say too little about their timing."""
BRIEF_BOX_SAMPLES = 2 * LONG_SAMPLES
"""A shorter box is believed only if all its packets are of one length."""
LENGTH_SPREAD = 0.15
"""From the lower quartile of their lengths to the upper, over the median. A hopper's dwells are more alike."""
HANDOVER_FRACTION, MOST_HANDOVERS = 0.1, 0.3
"""One starts as another stops, within that fraction of its length. Beyond chance, no more of them may."""
PACKET_WIDTH, PACKED_FRACTION, COLLIDING_KURTOSIS = 0.75, 0.6, 1.5
"""Of a channel's width, and of its time on; and the most that a constant envelope shows with a collision or two."""
PACKET_WIDTH_RATIO = 4
"""A dwell or a packet is this many times narrower than a box drawn round many."""


def is_traffic(box: Proposal, bursts: list[Proposal], channels: list[Proposal], boxes: list[Proposal]) -> bool:
    """Whether a box that is drawn as a hopper holds packets that have nothing to do with each other."""
    if box.finder is not Finder.DETECTOR or box.detector_label != "hop":
        return False
    if any(each.width > box.width / 2 and len(each.on_times) == 1 and is_alone(each) for each in channels):
        return False  # packets would leave gaps, and collide
    # A sweep that shares the band comes in stretches of any length.
    sweeps = [each for each in boxes if each.detector_label in SWEEP_LABELS and each.confidence > VERY_CONFIDENT]
    packets = [
        (each.start, each.stop)
        for each in _packets(bursts)
        if each.width < box.width / PACKET_WIDTH_RATIO and not any(_lies_in(each, sweep) for sweep in sweeps)
    ]
    if box.duration < BRIEF_BOX_SAMPLES and len(packets) > 1:
        lengths = np.diff(packets)
        return bool(np.ptp(lengths) > 2 * LENGTH_SPREAD * median(lengths))
    return are_unrelated(np.array(packets))


def are_unrelated(bursts: np.ndarray) -> bool:
    """Whether those ``(count, 2)`` starts and stops are of any length, and follow one another only by chance."""
    if len(bursts) < FEWEST_PACKETS:
        return False
    starts, stops = np.sort(bursts, axis=0).T
    length = median(lengths := np.diff(bursts)[:, 0])
    spread = interpolated_quantile(lengths, 0.75) - interpolated_quantile(lengths, 0.25)
    tolerance = HANDOVER_FRACTION * length
    by_chance = 1 - np.exp(-2 * tolerance * len(bursts) / np.ptp(stops))
    handed_over = np.mean(stops.searchsorted(starts + tolerance) > stops.searchsorted(starts - tolerance))
    return bool(spread > LENGTH_SPREAD * length and handed_over < by_chance + MOST_HANDOVERS * (1 - by_chance))


def is_shared_channel(channel: Proposal, bursts: list[Proposal]) -> bool:
    """Whether most of its bursts are whole packets, each narrower than it is, on frequencies of their own."""
    if channel.bursts is None or len(channel.bursts) < 2 or channel.tones:
        return False
    packets = [each for each in _packets(bursts) if each.width < channel.width / PACKET_WIDTH]
    if len(packets) < 2:
        return False
    starts, stops, centres, widths = np.array([(each.start, each.stop, each.centre, each.width) for each in packets]).T
    lengths = np.diff(channel.bursts)[:, 0]
    overlaps = np.minimum(stops, channel.bursts[:, 1:]) - np.maximum(starts, channel.bursts[:, :1])
    whole = overlaps.max(axis=1) > PACKET_WIDTH * lengths
    if lengths[whole].sum() < PACKED_FRACTION * channel.on_time:
        return False
    # A long FFT cuts a short packet into slices at its chance peaks, so each burst's band is that of all its boxes.
    weights = overlaps[whole].clip(0) * [each.power for each in packets]
    weights /= weights.sum(axis=1, keepdims=True)
    middles = (weights * centres).sum(axis=1)
    spans = np.sqrt((weights * (widths**2 + 12 * (centres - middles[:, None]) ** 2)).sum(axis=1))
    return bool(np.ptp(middles) > median(spans) / 2 and kurtosis(channel) < COLLIDING_KURTOSIS)


def _lies_in(burst: Proposal, box: Proposal) -> bool:
    return band_gap(burst, box) < 0 and box.start < burst.stop and burst.start < box.stop


def _packets(bursts: list[Proposal]) -> list[Proposal]:
    return [each for each in bursts if is_strong(each) and each.time_bandwidth > MODULATED_TIME_BANDWIDTH]
