"""Notices that the noise floor has risen."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from emitscope.monitor.config import AlertRule
from emitscope.monitor.spectrum.trace import FLOOR, Trace
from emitscope.tracking.emitters.levels import decibels

FIRST_TRACES = 3
"""The usual floor begins as the mean of these."""
RISE_S, FALL_S = 6 * 3600.0, 600.0
"""The time constants with which it follows: slowly up, so that a creeping rise is noticed too."""
MOST_FLOOR_TUNINGS = 8192


@dataclass
class _Usual:
    level_db: float
    elapsed_s: float
    traces: int = 0
    risen_s: float | None = None
    alerted: bool = False


class FloorWatch:
    """One rule on one stream. Each tuning has a usual floor of its own."""

    def __init__(self, rule: AlertRule) -> None:
        self.rule = rule
        self._usual: dict[tuple[float, float], _Usual] = {}
        self._alerted_s = -math.inf

    def rises(self, traces: list[Trace], now_s: float, learning: bool) -> Iterator[dict[str, Any]]:
        """An alert's record for each. A rise alerts once, until the floor has come at least half way back."""
        for trace in traces:
            low_hz, high_hz = max(self.rule.band[0], trace.freq_low_hz), min(self.rule.band[1], trace.freq_high_hz)
            if not (trace.measured_s and low_hz < high_hz):
                continue
            first, last = (int((edge_hz - trace.freq_low_hz) / trace.bin_hz) for edge_hz in (low_hz, high_hz))
            level_db = decibels(
                float(np.median(trace.curves[FLOOR, first : last + 1])) * (high_hz - low_hz) / trace.bin_hz
            )
            if len(self._usual) > MOST_FLOOR_TUNINGS:
                self._usual.clear()
            usual = self._usual.setdefault((trace.freq_low_hz, trace.freq_high_hz), _Usual(level_db, now_s))
            rise_db = level_db - usual.level_db
            if self._has_risen(usual, rise_db, now_s, trace.stop_s - trace.start_s):
                usual.alerted = True
                if not learning and now_s - self._alerted_s >= self.rule.cooldown_s:
                    self._alerted_s = now_s
                    place = {"stream": trace.stream, "freq_low_hz": low_hz, "freq_high_hz": high_hz}
                    nobody = {"emitter_id": None, "name": "", "label": "noise", "service": None, "allocation": None}
                    levels = {"snr_db": rise_db, "power_dbfs": level_db}
                    yield {"cause": "floor", "time_s": trace.start_s} | place | nobody | levels

    def _has_risen(self, usual: _Usual, rise_db: float, now_s: float, length_s: float) -> bool:
        """Also moves the usual floor on."""
        limit_db, usual.traces = self.rule.floor_rise_db or 0.0, usual.traces + 1
        fraction = min((now_s - usual.elapsed_s) / (RISE_S if rise_db > 0 else FALL_S), 1.0)
        usual.level_db += rise_db * (1 / usual.traces if usual.traces <= FIRST_TRACES else fraction)
        usual.elapsed_s, usual.alerted = now_s, usual.alerted and rise_db > limit_db / 2
        if rise_db < limit_db or usual.traces <= FIRST_TRACES:
            usual.risen_s = None
            return False
        usual.risen_s = now_s - length_s if usual.risen_s is None else usual.risen_s
        return not usual.alerted and now_s - usual.risen_s >= self.rule.min_duration_s
