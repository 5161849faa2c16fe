"""The mean spectrum keeps slices of a wide burst, which then pass for a narrow channel's bursts."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from emitscope.analysis.properties import (
    LONG_SAMPLES,
    band_gap,
    is_alone,
    is_steady,
    is_strong,
    shared_band,
    shared_time,
    without_overlaps,
)
from emitscope.analysis.reading import keep_bursts, read_box
from emitscope.analysis.records import Proposal, Transformed

WIDER_RATIO, STRONGER_RATIO, SPARSER_RATIO = 2.5, 1.6, 6.0
"""The wide burst is at least that much wider and stronger than the channel, and at most that much less dense."""
SWEPT_WIDTH_RATIO, SWEPT_DUTY = 1.3, 0.75
"""A channel that is nearer to a burst's own width, or is on for more of its time, is that burst."""
SLICED_TIME_BANDWIDTH = 30
"""A burst with fewer independent samples is a click, perhaps the channel's own."""
SLICED_FRACTION = 0.7
"""A channel with more of its time on under wide bursts is nothing but their slices."""
COMB_FRACTION = 0.95
"""Of a train's pulses: a line of its comb is on during this many."""
SAME_EDGE_FRACTION = 0.05
"""Of a burst's length: how closely a slice starts and stops with it."""
SLICE_REACH_FRACTION = 1 / 3
"""A wide burst's skirts reach this fraction of its width beyond its box."""


def without_swept_slices(channels: list[Proposal], bursts: list[Proposal], frame: Transformed) -> list[Proposal]:
    """A slow sweep shows in the mean spectrum where it lingers, or where it was in the middle of a segment.

    Such a slice has all the sweep's power while it is on. A second signal would spoil the sweep's constant envelope.
    """
    swept: dict[Proposal, float] = defaultdict(float)
    keyed = [each for each in channels if len(each.on_times) > 1 and not is_steady(each, frame)]
    for burst in (each for each in bursts if each.duration > LONG_SAMPLES and is_strong(each)):
        slices = [
            each
            for each in keyed
            if burst.width > SWEPT_WIDTH_RATIO * each.width
            and shared_band(each, burst) > each.width / 2
            and shared_time(each, burst, 2 / each.width) < SWEPT_DUTY * burst.duration
            and 1 / STRONGER_RATIO < each.power / burst.power < STRONGER_RATIO
        ]
        if slices:
            read_box(whole := replace(burst), frame.baseband)  # a burst is grouped by its box as the survey drew it
            for channel in slices if is_alone(whole) else ():
                swept[channel] += shared_time(channel, burst)
    return [each for each in channels if swept[each] < SLICED_FRACTION * each.on_time]


def has_more_than_slices(channel: Proposal, bursts: list[Proposal], frame: Transformed) -> bool:
    """If it has, those of its bursts that start and stop with a wide one are taken from it."""
    if channel.bursts is None or is_steady(channel, frame):
        return True
    wide = [
        (each.start, each.stop)
        for each in bursts
        if each.width > WIDER_RATIO * channel.width
        and each.power > STRONGER_RATIO * channel.power
        and band_gap(each, channel) < each.width * SLICE_REACH_FRACTION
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
