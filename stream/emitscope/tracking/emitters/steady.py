"""The cheap way through the tracker, for an emission that only goes on: its parts are summed, then taken as one."""

from emitscope.analysis.framing import OVERLAP_SAMPLES
from emitscope.records import Detection
from emitscope.tracking.emitters.clock import FrameTime
from emitscope.tracking.emitters.levels import MOST_DB, POWERS, duty_of

STEADY_LEVEL_DB = 1.5
EDGE_WIDTHS, FINEST_EDGE = 0.3, 1 / 16_384
"""How far an edge may wander: in widths of the band, or in cycles per sample if that is more."""
STEADY_CONFIDENCE = 0.3


class Steady:
    """The parts that have come since one that was taken in full, and that are like it."""

    def __init__(self, frame_time: FrameTime, part: Detection) -> None:
        self.frame_time, self.parts, self.stop_sample = frame_time, 0, part.stop_sample
        self._last, self._start_sample, self._is_train = part, 0, duty_of(part.params) < 1
        finest_hz = FINEST_EDGE * frame_time.span.tuning.sample_rate
        slack_hz = max(EDGE_WIDTHS * (part.freq_high_hz - part.freq_low_hz), finest_hz)
        self._like = part.snr_db, part.freq_low_hz, part.freq_high_hz, slack_hz, part.confidence - STEADY_CONFIDENCE
        self._snr_db = self._power_dbfs = self._on_samples = 0.0
        """Sums. The parts are so alike that a mean in decibels will do."""
        self._peak_dbfs = -MOST_DB

    def takes(self, frame_time: FrameTime, part: Detection) -> bool:
        (snr_db, low_hz, high_hz, slack_hz, confidence), last, params = self._like, self._last, part.params
        if not (
            part.label == last.label
            and -STEADY_LEVEL_DB < part.snr_db - snr_db < STEADY_LEVEL_DB
            and -slack_hz < part.freq_low_hz - low_hz < slack_hz
            and -slack_hz < part.freq_high_hz - high_hz < slack_hz
            and part.confidence > confidence
            and len(params) == len(last.params)
            and frame_time is not self.frame_time
        ):
            return False
        if self._is_train:
            self._on_samples += (part.stop_sample - part.start_sample) * duty_of(params)
        elif (
            part.start_sample > self.stop_sample + 1
            or frame_time.span.stop_sample - part.stop_sample >= OVERLAP_SAMPLES
        ):
            return False
        if not self.parts:
            self._start_sample = part.start_sample
        self.frame_time, self._last, self.stop_sample = frame_time, part, part.stop_sample
        self.parts += 1
        self._snr_db += part.snr_db
        self._power_dbfs += params.get("power_dbfs", 0.0)
        if (peak_dbfs := params.get("peak_dbfs", -MOST_DB)) > self._peak_dbfs:
            self._peak_dbfs = peak_dbfs
        return True

    def joined(self) -> Detection:
        last, params = self._last, dict(self._last.params)
        if "power_dbfs" in params:
            step_db = self._power_dbfs / self.parts - params["power_dbfs"]
            for name in params.keys() & POWERS:
                params[name] = self._peak_dbfs if name == "peak_dbfs" else params[name] + step_db
        if self._is_train:
            params["duty"] = min(self._on_samples / max(last.stop_sample - self._start_sample, 1), 1.0)
        return last.changed(start_sample=self._start_sample, snr_db=self._snr_db / self.parts, params=params)
