"""A train's pulse repetition intervals, in samples: one, the levels of a stagger, or the range of a jitter."""

from typing import Any

import numpy as np

from emitscope.analysis.measure.pulses import START, WIDTH
from emitscope.analysis.measure.timing import LIKE_WIDTHS, train_timing
from emitscope.dsp.arrays import quantile

USUAL_FRACTION = 0.6
"""A regular train has the width of this many of its pulses, though a beam's edge or a neighbour may fray the rest."""
SILENCE_RATIO = 5.0
"""An interval this many times the usual one is a silence between groups of pulses."""
LEVEL_TOLERANCE, WIDTH_SIGMAS = 0.003, 2.0
"""Intervals are one level if they differ by less than this fraction, or than this many σ of the pulses' widths."""
MOST_LEVELS, LEVELLED_FRACTION = 32, 0.8
"""A train has levels if at most that many hold this fraction of its intervals."""
MISSING_RATIO = 0.7
"""A sum of levels that is rarer than this, beside them, is left by a missing pulse."""
JITTER_RANGE = (0.55, 1.45)
"""Of the mean. Beyond it lie the intervals about a missing pulse or a foreign one."""
GROUP_RATIO, GROUP_DUTY = 2.2, 0.15
"""Radar pulses that come in twos and threes: how far their intervals differ, and the most of each that they fill."""
LONE_DUTY = 0.0015
"""Chirps that fill less of their shortest interval each have a group to themselves."""
JITTER_ERRORS = 3
"""Intervals that spread over fewer timing errors are steady."""
RARE_LEVEL_RATIO = 8
"""A stagger uses its intervals about equally. One this many times rarer than the commonest is a stray."""


def pulse_timing(pulses: np.ndarray, chirped: bool) -> dict[str, Any]:
    """`train_timing`, and ``intervals``: the rising levels, or the least and the most beside ``jitter``."""
    starts, widths = pulses[:, START], pulses[:, WIDTH]
    timing: dict[str, Any] = train_timing(starts, starts + widths) if len(pulses) > 2 else {}
    intervals, width = np.diff(starts + widths / 2 * ("pulse_width" in timing)), quantile(widths, 0.5)
    usual = np.abs(widths - width) < LIKE_WIDTHS * width
    if "pulse_width" not in timing and "period" in timing and usual.mean() > USUAL_FRACTION:
        timing["pulse_width"], intervals = float(widths[usual].mean()), np.diff(starts[usual])
    if chirped and "period" not in timing and (grouped := _grouped_timing(pulses)):
        return grouped
    if not timing:
        return timing
    intervals = intervals[intervals < SILENCE_RATIO * max(quantile(intervals, 0.3), timing.get("period", 0))]
    error = max(WIDTH_SIGMAS * 1.5 * quantile(np.abs(widths - width), 0.5) * ("pulse_width" in timing), 1.0)
    levels, counts = _levels(intervals, error)
    if len(levels) and (len(levels) > 1 or "period" in timing):
        if "period" not in timing and width < GROUP_DUTY * levels[0] and _is_switched(intervals, error):
            timing["period"] = float(levels @ counts / counts.sum())
        return timing | {"intervals": levels.tolist() if len(levels) > 1 else [timing["period"]]}
    if period := timing.get("period"):
        return timing | _jitter(
            intervals[(intervals > JITTER_RANGE[0] * period) & (intervals < JITTER_RANGE[1] * period)], period, error
        )
    return timing


def _grouped_timing(pulses: np.ndarray) -> dict[str, Any]:
    """Of a few chirps at a time, whose width and interval change from group to group."""
    width = quantile(pulses[:, WIDTH], 0.5)
    whole = pulses[pulses[:, WIDTH] > width / GROUP_RATIO]
    if len(whole) < 2:
        return {}
    widths, intervals = whole[:, WIDTH], np.diff(whole[:, START])
    within = intervals[intervals < SILENCE_RATIO * intervals.min()]
    if widths.max() > GROUP_RATIO * widths.min() or widths.max() > GROUP_DUTY * within.min():
        return {}
    if within.max() > GROUP_RATIO * within.min():
        return {}
    if width < LONE_DUTY * within.min():
        return {"pulse_width": width}
    period = float(within.mean())
    return {"pulse_width": width, "period": period} | _jitter(within, period, 1.0)


def _jitter(intervals: np.ndarray, period: float, error: float) -> dict[str, Any]:
    if len(intervals) < 2 or np.ptp(intervals) < JITTER_ERRORS * max(error, LEVEL_TOLERANCE * period):
        return {"intervals": [period]}
    least, most = float(intervals.min()), float(intervals.max())
    return {"intervals": [least, most], "jitter": most - least}


def _levels(intervals: np.ndarray, error: float) -> tuple[np.ndarray, np.ndarray]:
    """And how often each occurs. There are none unless nearly all the intervals lie in narrow clusters."""
    ordered = np.sort(intervals)
    tolerances = np.maximum(LEVEL_TOLERANCE * ordered, error)
    firsts = np.append(0, np.flatnonzero(np.diff(ordered) > tolerances[1:]) + 1)
    counts = np.diff(firsts, append=len(ordered))
    spreads = ordered[firsts + counts - 1 - counts // 10] - ordered[firsts + counts // 10]
    kept = (counts >= 2) & (spreads < 2 * tolerances[firsts])
    if counts[kept].sum() < LEVELLED_FRACTION * len(ordered) or not 0 < kept.sum() <= MOST_LEVELS:
        return np.zeros(0), np.zeros(0)
    levels, counts = (np.add.reduceat(ordered, firsts) / counts)[kept], counts[kept]
    sums, rarer = np.add.outer(levels, levels), np.minimum.outer(counts, counts)
    missing = [
        ((np.abs(sums - level) < 2 * max(LEVEL_TOLERANCE * level, error)) & (count < MISSING_RATIO * rarer)).any()
        or count < counts.max() / RARE_LEVEL_RATIO
        for level, count in zip(levels.tolist(), counts.tolist(), strict=True)
    ]
    return np.delete(levels, missing), np.delete(counts, missing)


def _is_switched(intervals: np.ndarray, error: float) -> bool:
    """Whether it dwells on each level, where keyed data changes between them at random."""
    return bool(
        np.mean(np.abs(np.diff(intervals)) < np.maximum(LEVEL_TOLERANCE * intervals[1:], error)) > LEVELLED_FRACTION
    )
