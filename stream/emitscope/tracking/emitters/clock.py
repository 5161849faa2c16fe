"""Places a stream's samples in time."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from emitscope.analysis.framing import Span

RESYNC_PAUSE_S, LONGEST_LAG_S = 2.0, 60.0
"""A stream without times of its own is moved up to the wall clock after a pause, or once it is this far behind."""
STEADY_S, PACE_TOLERANCE = 2.0, 0.1
"""One that keeps pace with the clock this long, to within this fraction, is live and has no backlog."""
LONGEST_LEAD_S = 0.5
LONGEST_GAP_S = 86_400.0
SLEW = 2e-4
"""Faster than any receiver's clock drifts."""
LAST_TIME_S = 2.0**33


class _Pace(NamedTuple):
    """How a stream without times has lately kept up with the wall clock."""

    since_s: float
    counted_s: float = 0.0
    """The length of the samples that have come since."""
    leapt_s: float = 0.0
    """Added for pauses, which may yet prove to be stalls whose samples were only held up."""


@dataclass(frozen=True, slots=True)
class FrameTime:
    """When a frame's new samples were taken."""

    span: Span
    start_s: float
    """Since 1970 UTC."""
    elapsed_s: float
    """Since the stream's first frame. It never goes back, and is finer than `start_s` can be."""
    watched_s: float
    """The part of `elapsed_s` that was analysed."""
    arrived_s: float
    pace: _Pace

    @property
    def duration_s(self) -> float:
        return self.offset_s(self.span.stop_sample)

    @property
    def stop_s(self) -> float:
        return self.time_s(self.span.stop_sample)

    @property
    def band_hz(self) -> tuple[float, float]:
        return self.span.tuning.band_hz(self.span.real)

    def offset_s(self, sample: int) -> float:
        return (sample - self.span.fresh_sample) / self.span.tuning.sample_rate

    def time_s(self, sample: int) -> float:
        return min(max(self.start_s + self.offset_s(sample), 0.0), LAST_TIME_S)


def next_frame_time(last: FrameTime | None, span: Span, arrived_s: float, taken_s: float | None = None) -> FrameTime:
    """The sender's times if it gives any. If not, the time of arrival, carried on by counting samples.

    ``taken_s`` is before ``arrived_s`` by the signal that came after the frame in the same message.
    """
    taken_s = arrived_s if taken_s is None else taken_s
    duration_s = span.fresh_count / span.tuning.sample_rate
    by_arrival_s = max(taken_s - duration_s, 0.0)
    if last is None:
        start_s = by_arrival_s if span.time_ns is None else span.time_ns / 1e9
        return FrameTime(span, start_s, 0.0, 0.0, arrived_s, _Pace(arrived_s))
    gap_s = (span.fresh_sample - last.span.stop_sample) / span.tuning.sample_rate
    counted = 0 <= gap_s < LONGEST_GAP_S
    gap_s = gap_s if counted else 0.0
    start_s, pace = last.stop_s + gap_s, last.pace
    paused = taken_s - last.arrived_s > gap_s + duration_s + RESYNC_PAUSE_S
    if span.time_ns is not None:
        start_s = span.time_ns / 1e9
    elif (lag_s := by_arrival_s - start_s) > (LONGEST_LAG_S if counted and not paused else 0):
        start_s, pace = by_arrival_s, _Pace(arrived_s, 0.0, pace.leapt_s + lag_s)
    else:
        step_s, pace = 0.0, pace._replace(counted_s=pace.counted_s + gap_s + duration_s)
        if arrived_s != last.arrived_s:  # the frames of one message stay together
            step_s, pace = _step(pace, lag_s, arrived_s)
        start_s += math.copysign(SLEW * duration_s, lag_s) + step_s
    if start_s - last.stop_s > gap_s + RESYNC_PAUSE_S:
        gap_s = start_s - last.stop_s
    elapsed_s, watched_s = last.elapsed_s + last.duration_s + gap_s, last.watched_s + last.duration_s
    return FrameTime(span, start_s, elapsed_s, watched_s, arrived_s, pace)


def _step(pace: _Pace, lag_s: float, arrived_s: float) -> tuple[float, _Pace]:
    """Toward the wall clock. Only a recording gains on it for good, and keeps its own time scale."""
    if (waited_s := arrived_s - pace.since_s) >= STEADY_S:
        if abs(pace.counted_s - waited_s) < PACE_TOLERANCE * waited_s:
            return 0.0 if -LONGEST_LEAD_S < lag_s < RESYNC_PAUSE_S else lag_s, _Pace(arrived_s)
        pace = _Pace(arrived_s, 0.0, pace.leapt_s)
    # No live sample is taken after it arrives, so a leap that leads there was wrong.
    back_s = min(max(-lag_s - 2 * LONGEST_LEAD_S, 0.0), pace.leapt_s)
    return -back_s, pace._replace(leapt_s=pace.leapt_s - back_s)
