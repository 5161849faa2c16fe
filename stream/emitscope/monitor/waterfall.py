"""Gathers a stream's strips, boxes and gaps into waterfall messages."""

import time
from typing import Any

from emitscope.tracking.emitters.clock import FrameTime
from emitscope.tracking.emitters.emitter import LiveEmission

MOST_BOXES = 256
"""Of one message."""
REPEAT_S = 0.1
"""Frames in which nothing has changed bring no strip. After this much signal, the last one stands for them."""


class Waterfall:
    def __init__(self) -> None:
        self._started_s = time.time()
        self._first: FrameTime | None = None
        self._last: FrameTime | None = None
        self._strip: dict[str, Any] | None = None
        self._gaps: list[tuple[float, float]] = []
        self._emissions: dict[LiveEmission, None] = {}

    def add(
        self, frame_time: FrameTime, emissions: list[LiveEmission], strip: dict[str, Any] | None
    ) -> dict[str, Any] | None:
        """A message, if one is due. It covers the frames since the last one."""
        last, self._last = self._last, frame_time
        if not (last and last.span.epoch == frame_time.span.epoch):
            self._first, self._gaps, self._strip = None, [], None
        self._first, self._strip = self._first or frame_time, strip or self._strip
        if last and last.span.stop_sample < frame_time.span.fresh_sample:
            self._gaps.append((last.stop_s, frame_time.start_s))
        if len(self._emissions) < MOST_BOXES:
            self._emissions |= dict.fromkeys(emissions)
        if not self._strip or not (strip or frame_time.stop_s - self._first.start_s >= REPEAT_S):
            return None
        low_hz, high_hz = frame_time.band_hz
        half_bin_hz = (high_hz - low_hz) / self._strip["bins"] / 2
        body = self._strip | {
            "start_s": min(self._first.start_s, frame_time.start_s),
            "stop_s": frame_time.stop_s,
            "freq_low_hz": low_hz - half_bin_hz,
            "freq_high_hz": high_hz - half_bin_hz,
            "gaps": self._gaps,
            "boxes": [_box(emission) for emission in self._emissions if not emission.is_fragment],
            "started_s": self._started_s,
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
