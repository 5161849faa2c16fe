"""The times in which a stream was not observed."""

from dataclasses import dataclass, replace

from emitscope.analysis.framing import Span
from emitscope.tracking.emitters.clock import RESYNC_PAUSE_S, FrameTime

JOINED_S = 10.0
"""Losses closer than this make one gap, so that an overloaded pipeline does not fill its history with them."""


@dataclass(frozen=True)
class Gap:
    stream: str
    start_s: float
    stop_s: float
    missing_s: float
    """Less than its length if it stands for several."""
    cause: str
    """``lost`` for samples that were lost or shed, or ``stopped`` where the stream or the pipeline was not running."""


class GapFinder:
    """One stream's. ``observed_until_s`` is where an earlier run left off."""

    def __init__(self, observed_until_s: float | None) -> None:
        self._until_s = observed_until_s
        self._last: Span | None = None
        self._loss: Gap | None = None

    def before(self, frame_time: FrameTime) -> Gap | None:
        """The gap that ends at that frame. It replaces any earlier one with the same start."""
        span, until_s, last = frame_time.span, self._until_s, self._last
        self._until_s, self._last = frame_time.stop_s, span
        # What is skipped at a retune is the receiver's settling time.
        skipped = last is not None and span.fresh_sample > last.stop_sample and span.tuning == last.tuning
        if until_s is None or frame_time.start_s - until_s <= (0 if skipped else RESYNC_PAUSE_S):
            return None
        start_s = frame_time.time_s(span.fresh_sample)
        gap = Gap(span.stream, until_s, start_s, start_s - until_s, "lost" if skipped else "stopped")
        if skipped and gap.missing_s < JOINED_S:
            if self._loss and 0 <= until_s - self._loss.stop_s < JOINED_S:
                gap = replace(gap, start_s=self._loss.start_s, missing_s=self._loss.missing_s + gap.missing_s)
            self._loss = gap
        return gap
