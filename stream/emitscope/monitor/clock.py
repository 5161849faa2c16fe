"""Places a stream's samples in time."""

import math
from dataclasses import dataclass

from emitscope.analysis.framing import Span

PAUSE_S, LONGEST_LAG_S = 2.0, 60.0
"""A stream without times of its own is moved up to the wall clock after a pause, or once it is this far behind."""
LONGEST_GAP_S = 86_400.0
SLEW = 2e-4
"""Faster than any receiver's clock drifts."""
LAST_TIME_S = 2.0**33


@dataclass(frozen=True, slots=True)
class Moment:
    """When a frame's new samples were taken."""

    span: Span
    start_s: float
    """Since 1970 UTC."""
    elapsed_s: float
    """Since the stream's first frame. It never goes back, and is finer than `start_s` can be."""
    watched_s: float
    """The part of `elapsed_s` that was analysed."""
    arrived_s: float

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


def next_moment(last: Moment | None, span: Span, arrived_s: float) -> Moment:
    """The sender's times if it gives any. If not, the time of arrival, carried on by counting samples."""
    duration_s = span.fresh_count / span.tuning.sample_rate
    by_arrival_s = max(arrived_s - duration_s, 0.0)
    if last is None:
        return Moment(span, by_arrival_s if span.time_ns is None else span.time_ns / 1e9, 0.0, 0.0, arrived_s)
    gap_s = (span.fresh_sample - last.span.stop_sample) / span.tuning.sample_rate
    counted = 0 <= gap_s < LONGEST_GAP_S
    gap_s = gap_s if counted else 0.0
    start_s = last.stop_s + gap_s
    paused = arrived_s - last.arrived_s > gap_s + duration_s + PAUSE_S
    if span.time_ns is not None:
        start_s = span.time_ns / 1e9
    elif by_arrival_s - start_s > (LONGEST_LAG_S if counted and not paused else 0):
        start_s = by_arrival_s
    else:
        start_s += math.copysign(SLEW * duration_s, by_arrival_s - start_s)
    if start_s - last.stop_s > gap_s + PAUSE_S:
        gap_s = start_s - last.stop_s
    return Moment(span, start_s, last.elapsed_s + last.duration_s + gap_s, last.watched_s + last.duration_s, arrived_s)
