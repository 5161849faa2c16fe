"""Gathers a stream's strips, boxes and gaps into waterfall messages."""

from typing import Any

from emitscope.dsp.image import ROWS
from emitscope.tracking.emitters.clock import FrameTime
from emitscope.tracking.emitters.emitter import LiveEmission

MOST_BOXES = 256
"""Of one message."""


class Waterfall:
    def __init__(self) -> None:
        self._first: FrameTime | None = None
        self._last: FrameTime | None = None
        self._gaps: list[tuple[float, float]] = []
        self._emissions: dict[LiveEmission, None] = {}

    def add(self, frame_time: FrameTime, emissions: list[LiveEmission], strip: bytes | None) -> dict[str, Any] | None:
        """A message, if the frame came with a strip. It covers the frames since the last one."""
        last, self._last = self._last, frame_time
        if not (self._first and last and last.span.epoch == frame_time.span.epoch):
            self._first, self._gaps = frame_time, []
        if last and last.span.stop_sample < frame_time.span.fresh_sample:
            self._gaps.append((last.stop_s, frame_time.start_s))
        if len(self._emissions) < MOST_BOXES:
            self._emissions |= dict.fromkeys(emissions)
        if strip is None:
            return None
        low_hz, high_hz = frame_time.band_hz
        half_bin_hz = (high_hz - low_hz) / ROWS / 2
        body = {
            "start_s": min(self._first.start_s, frame_time.start_s),
            "stop_s": frame_time.stop_s,
            "freq_low_hz": low_hz - half_bin_hz,
            "freq_high_hz": high_hz - half_bin_hz,
            "rows": len(strip) // ROWS,
            "bins": ROWS,
            "levels": strip,
            "gaps": self._gaps,
            "boxes": [_box(emission) for emission in self._emissions if not emission.is_fragment],
        }
        self._first, self._gaps, self._emissions = None, [], {}
        return body


def _box(emission: LiveEmission) -> dict[str, Any]:
    low_hz, high_hz = emission.band_hz
    return {
        "id": emission.key,
        "emitter_id": emission.emitter_id,
        "label": emission.label,
        "start_s": emission.start_s,
        "stop_s": emission.stop_s,
        "freq_low_hz": low_hz,
        "freq_high_hz": high_hz,
    }
