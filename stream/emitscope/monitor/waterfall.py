"""Gathers a stream's strips, boxes and gaps into waterfall messages."""

import time
from typing import Any

from emitscope.monitor.calibration import Calibration
from emitscope.tracking.emitters.clock import FrameTime
from emitscope.tracking.emitters.live_emission import LiveEmission

MOST_STRIP_BOXES = 256
"""Of one message."""
REPEAT_S = 0.15
"""Frames in which nothing has changed bring no strip. After this much signal, the last one stands for them."""


class Waterfall:
    def __init__(self, calibration: Calibration | None = None) -> None:
        self._constants = {"started_s": time.time(), "calibration": calibration and vars(calibration)}
        self._first: FrameTime | None = None
        self._last: FrameTime | None = None
        self._strip: dict[str, Any] | None = None
        self._gaps: list[tuple[float, float]] = []
        self._emissions: dict[LiveEmission, None] = {}

    def add(
        self, frame_time: FrameTime, emissions: list[LiveEmission], strip: dict[str, Any] | None
    ) -> dict[str, Any] | None:
        """A message, if one is due. It covers the frames since the last one."""
        span, last, self._last = frame_time.span, self._last, frame_time
        if not (last and last.span.epoch == span.epoch):
            self._first, self._gaps, self._strip = None, [], None
        self._first, self._strip = self._first or frame_time, strip or self._strip
        # What is skipped at a retune is the receiver's settling time.
        if last and last.span.stop_sample < span.fresh_sample and last.span.tuning == span.tuning:
            self._gaps.append((last.stop_s, frame_time.start_s))
        if len(self._emissions) < MOST_STRIP_BOXES:
            self._emissions |= dict.fromkeys(emissions)
        if not self._strip or not (strip or frame_time.stop_s - self._first.start_s >= REPEAT_S):
            return None
        low_hz, high_hz = frame_time.band_hz
        half_bin_hz = (high_hz - low_hz) / self._strip["bins"] / 2
        body = {
            **self._strip,
            **self._constants,
            "start_s": min(self._first.start_s, frame_time.start_s),
            "stop_s": frame_time.stop_s,
            "freq_low_hz": low_hz - half_bin_hz,
            "freq_high_hz": high_hz - half_bin_hz,
            "gaps": self._gaps,
            "boxes": [_box(emission) for emission in self._emissions if not emission.is_fragment],
            "usable_hz": span.tuning.usable_hz(span.real) if span.tuning.sweep_step_hz else None,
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
