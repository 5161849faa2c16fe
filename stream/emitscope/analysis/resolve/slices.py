"""The mean spectrum keeps slices of a wide burst, which then pass for a narrow channel's bursts."""

import numpy as np

from emitscope.analysis.properties import band_gap, is_steady, without_overlaps
from emitscope.analysis.reading import keep_bursts
from emitscope.analysis.records import Proposal, Transformed

WIDER_RATIO, STRONGER_RATIO, SPARSER_RATIO = 2.5, 1.6, 6.0
"""The wide burst is at least that much wider and stronger than the channel, and at most that much less dense."""
SLICED_TIME_BANDWIDTH = 30
"""A burst with fewer independent samples is a click, perhaps the channel's own."""
SLICED_FRACTION = 0.7
"""A channel with more of its time on under wide bursts is nothing but their slices."""
COMB_FRACTION = 0.95
"""Of a train's pulses: a line of its comb is on during this many."""
SAME_EDGE_FRACTION = 0.05
"""Of a burst's length: how closely a slice starts and stops with it."""


def has_more_than_slices(channel: Proposal, bursts: list[Proposal], frame: Transformed) -> bool:
    """If it has, those of its bursts that start and stop with a wide one are taken from it."""
    if channel.bursts is None or is_steady(channel, frame):
        return True
    wide = [
        (each.start, each.stop)
        for each in bursts
        if each.width > WIDER_RATIO * channel.width
        and each.power > STRONGER_RATIO * channel.power
        and band_gap(each, channel) < each.width / 3
        and each.power / each.width > channel.power / channel.width / SPARSER_RATIO
        and each.time_bandwidth > SLICED_TIME_BANDWIDTH
    ]
    times, blur = np.reshape(wide, (-1, 2)), 2 / channel.width
    # Bursts too short for its band to follow make it a line of their comb, which is on whenever they are.
    short = np.diff(times)[:, 0] < blur / 2
    if short.any() and np.mean(channel.on_time_within(times[short] + np.array([-blur, blur]) / 4) > 0) < COMB_FRACTION:
        times = times[~short]
    if not len(times):
        return True
    covered = without_overlaps((times + np.array([-blur, blur])).tolist())
    if np.maximum(channel.on_time_within(covered), 0).sum() > SLICED_FRACTION * channel.on_time:
        return False
    errors = np.abs(channel.bursts[:, None] - times).max(axis=2)
    own = (errors > blur + SAME_EDGE_FRACTION * np.diff(times)[:, 0]).all(axis=1)
    if own.any() and not own.all():
        keep_bursts(channel, own)
    return True
