"""The cheap way through the tracker, for an emission that only goes on: its parts wait, and are then taken as one."""

from emitscope.analysis.framing import OVERLAP_SAMPLES
from emitscope.records import Detection
from emitscope.tracking.emitters.clock import FrameTime
from emitscope.tracking.emitters.levels import duty_of

LEVEL_DB = 1.5
EDGE_WIDTHS, FINEST_EDGE = 0.3, 1 / 16_384
"""How far an edge may wander: in widths of the band, or in cycles per sample if that is more."""
CONFIDENCE = 0.3


class Steady:
    """The parts that have come since one that was taken in full, and that are like it."""

    __slots__ = ("_first", "_is_train", "_slack_hz", "frame_time", "parts", "stop_sample")

    def __init__(self, frame_time: FrameTime, part: Detection) -> None:
        self.frame_time = frame_time
        self.parts: list[Detection] = []
        self._first, self.stop_sample, self._is_train = part, part.stop_sample, duty_of(part.params) < 1
        finest_hz = FINEST_EDGE * frame_time.span.tuning.sample_rate
        self._slack_hz = max(EDGE_WIDTHS * (part.freq_high_hz - part.freq_low_hz), finest_hz)

    def takes(self, frame_time: FrameTime, part: Detection) -> bool:
        first, slack_hz = self._first, self._slack_hz
        if (
            part.label == first.label
            and -LEVEL_DB < part.snr_db - first.snr_db < LEVEL_DB
            and -slack_hz < part.freq_low_hz - first.freq_low_hz < slack_hz
            and -slack_hz < part.freq_high_hz - first.freq_high_hz < slack_hz
            and part.confidence > first.confidence - CONFIDENCE
            and len(part.params) == len(first.params)
            and frame_time is not self.frame_time
            and (
                self._is_train
                or (
                    part.start_sample <= self.stop_sample + 1
                    and frame_time.span.stop_sample - part.stop_sample < OVERLAP_SAMPLES
                )
            )
        ):
            self.frame_time, self.stop_sample = frame_time, part.stop_sample
            self.parts.append(part)
            return True
        return False

    def joined(self) -> Detection:
        parts, last = self.parts, self.parts[-1]
        if len(parts) == 1:
            return last
        start_sample, params = parts[0].start_sample, dict(last.params)
        for name in params.keys() & {"power_dbfs", "power_dbm"}:  # so alike that a mean in decibels will do
            params[name] = sum([part.params.get(name, params[name]) for part in parts]) / len(parts)
        if "peak_dbfs" in params:
            params["peak_dbfs"] = max([part.params.get("peak_dbfs", params["peak_dbfs"]) for part in parts])
        if self._is_train:
            on = sum((part.stop_sample - part.start_sample) * duty_of(part.params) for part in parts)
            params["duty"] = min(on / max(last.stop_sample - start_sample, 1), 1.0)
        snr_db = sum([part.snr_db for part in parts]) / len(parts)
        return last.changed(start_sample=start_sample, snr_db=snr_db, params=params)
