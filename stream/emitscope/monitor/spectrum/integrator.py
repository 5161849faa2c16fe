"""Sums one stream's frames into traces and levels, one integration time after another."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from emitscope.monitor.calibration import Calibration
from emitscope.monitor.spectrum import occupancy
from emitscope.monitor.spectrum.frame import FrameSpectrum, bin_count
from emitscope.monitor.spectrum.trace import CALIBRATION, CURVES, DWELL, FLOOR, MAXIMUM, MEAN, OCCUPANCY, Trace
from emitscope.records import Detection
from emitscope.samples import Tuning
from emitscope.tracking.emitters.clock import FrameTime
from emitscope.tracking.emitters.emitter import Emitter
from emitscope.tracking.emitters.levels import Level, duty_of
from emitscope.tracking.emitters.live_emission import LiveEmission
from emitscope.tracking.emitters.seams import EVERYWHERE

INTEGRATION_S = 1.0


@dataclass
class _Sums:
    """Of one tuning."""

    first: FrameTime
    last: FrameTime
    curves: np.ndarray
    boxes: occupancy.Boxes
    observed_s: float = 0.0
    measured_s: float = 0.0
    clipped_s: float = 0.0

    def add_spectrum(self, spectrum: FrameSpectrum, duration_s: float) -> None:
        self.curves[MEAN] += spectrum.mean * np.float32(duration_s)
        self.curves[FLOOR] += spectrum.floor * np.float32(duration_s)
        np.maximum(self.curves[MAXIMUM], spectrum.maximum, out=self.curves[MAXIMUM])
        self.measured_s += duration_s
        self.clipped_s += duration_s * spectrum.clipped

    def traces(self, calibration: Calibration | None) -> list[Trace]:
        (low_hz, high_hz), curves, bins = self.first.band_hz, self.curves, self.curves.shape[1]
        curves[[MEAN, FLOOR]] /= self.measured_s or 1
        for curve, boxes in (OCCUPANCY, self.boxes.occupied), (DWELL, self.boxes.dwelt):
            if boxes:
                curves[curve] = np.minimum(occupancy.occupied_s(boxes, low_hz, high_hz, bins) / self.observed_s, 1)
        if calibration:
            curves[CALIBRATION] = 10 ** (calibration.offsets_db(np.linspace(low_hz, high_hz, bins)) / 10)
        times_s = self.first.time_s(self.first.span.fresh_sample), self.last.stop_s
        totals_s = self.observed_s, self.measured_s, self.clipped_s
        span = self.first.span
        whole = Trace(span.stream, low_hz, high_hz, min(times_s), max(times_s), *totals_s, curves)
        return [whole.within(*band_hz) for band_hz in span.tuning.usable_hz(span.real)]


class Integrator:
    def __init__(self, integration_s: float, calibration: Calibration | None) -> None:
        self._integration_s, self._calibration = integration_s, calibration
        self._interval = 0.0
        """Its number since 1970."""
        self._sums: dict[tuple[Tuning, bool], _Sums] = {}
        self._present: _Sums | None = None
        self._levels: defaultdict[Emitter, Level] = defaultdict(Level)
        self.spectrum: FrameSpectrum | None = None
        """The latest at the present tuning. It stands for the frames that come without one."""
        self._unsummed_s = 0.0
        self._tuning: tuple[Tuning, bool] | None = None

    def is_due(self, frame_time: FrameTime) -> bool:
        """Whether `take` is to come before that frame."""
        return bool(self._sums) and frame_time.start_s // self._integration_s != self._interval

    def add_frame(self, frame_time: FrameTime, spectrum: FrameSpectrum | None) -> None:
        span = frame_time.span
        if spectrum and {curve.shape for curve in (spectrum.mean, spectrum.maximum, spectrum.floor)} != {
            (bin_count(span),)
        }:
            raise ValueError("the spectrum does not fit its tuning")  # kept, it would fail the frames after it too
        retuned = (tuning := (span.tuning, span.real)) != self._tuning
        if spectrum or retuned:
            self._sum_spectrum()
            self.spectrum, self._tuning = spectrum, tuning
        if retuned or not self._present:
            if tuning not in self._sums:
                bins = bin_count(span)
                curves, boxes = np.zeros((len(CURVES), bins), np.float32), occupancy.Boxes(frame_time.band_hz, bins)
                self._sums[tuning] = _Sums(frame_time, frame_time, curves, boxes)
            self._present, self._interval = self._sums[tuning], frame_time.start_s // self._integration_s
        self._present.last = frame_time
        self._present.observed_s += frame_time.duration_s
        self._unsummed_s += frame_time.duration_s

    def add_part(self, emission: LiveEmission, part: Detection, detections: int) -> None:
        """Of a frame since the last `take`, or of several as one."""
        frame_time, duty = emission.frame_time, duty_of(part.params)
        sums = self._sums[frame_time.span.tuning, frame_time.span.real]
        start_s, stop_s = frame_time.offset_s(part.start_sample), frame_time.offset_s(part.stop_sample)
        sums.boxes.add(part, emission.first, frame_time.watched_s + start_s, frame_time.watched_s + stop_s, duty)
        if (emitter := emission.emitter) and not emission.is_fragment:
            times_s = frame_time.time_s(part.start_sample), frame_time.time_s(part.stop_sample)
            if frame_time.span.tuning.sweep_step_hz and emission.seen_hz != emitter.seen_hz == EVERYWHERE:
                part = emitter.detection()  # a view that is cut off lacks some of the power
            self._levels[emitter].add(part, *times_s, (stop_s - start_s) * duty, detections)

    def take(self) -> tuple[list[Trace], list[tuple[int, Level]]]:
        """All since it was last called: each tuning's traces, and levels after their emitters' ids."""
        self._sum_spectrum()
        traces = [trace for sums in self._sums.values() for trace in sums.traces(self._calibration)]
        levels = [(key, level) for emitter, level in self._levels.items() if (key := emitter.itself.id)]
        self._sums, self._present, self._levels = {}, None, defaultdict(Level)
        return traces, levels

    def _sum_spectrum(self) -> None:
        if self._present and self.spectrum and self._unsummed_s:
            self._present.add_spectrum(self.spectrum, self._unsummed_s)
        self._unsummed_s = 0.0
