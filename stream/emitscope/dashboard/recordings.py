"""A recording as the page sees it: any part of it is drawn from its own samples, in bounded time and memory.

Its times count from the whole second in which it began, since seconds from 1970 are too coarse for single samples.
"""

import math
from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from operator import attrgetter
from typing import Any

import numpy as np

from emitscope.dashboard.canvas import Canvas, Columns, Rows
from emitscope.monitor.bands import Band, joined_bands
from emitscope.monitor.calibration import Calibration
from emitscope.sigmf.annotations import annotations
from emitscope.sources.recording import Capture, Recording

PICTURE_SAMPLES = 2**23
"""Of a longer view, each row shows its fraction of these, from the middle of its time."""
SHORTEST_PICTURE_FFT, LONGEST_PICTURE_FFT = 16, 2**16
SETTLING_S = 8.0
"""After its last samples, its pipeline takes this long to find it stopped, and to store the rest."""

Record = dict[str, Any]


class RecordingView:
    """Of one channel. If it is not ``analysed``, its annotations are its boxes."""

    def __init__(self, recording: Recording, analysed: bool, calibration: Calibration | None = None) -> None:
        self._calibration = calibration
        self.recording, self.analysed, time_ns = recording, analysed, recording.time_ns(recording.offset)
        self.origin_s = None if time_ns is None else time_ns // 10**9
        self.start_s = recording.offset / recording.sample_rate if time_ns is None else time_ns % 10**9 / 1e9
        self.stop_s = self._times_s(recording.captures[-1])[1]

    def time_s(self, stream_sample: float) -> float:
        return self.start_s + (stream_sample - self.recording.offset) / self.recording.sample_rate

    def stream_sample(self, time_s: float) -> int:
        return self.recording.offset + round((time_s - self.start_s) * self.recording.sample_rate)

    def record(self, counts: Record) -> Record:
        """Given what the pipeline that analyses it has counted."""
        reached = self.time_s(self.recording.offset + counts["analyzed"] + counts["shed"] + counts["lost"])
        analysed = min((reached - self.start_s) / (self.stop_s - self.start_s), 1.0) if self.analysed else None
        analysing = counts["idle_s"] is not None and counts["idle_s"] < SETTLING_S
        own = {"origin_s": self.origin_s, "start_s": self.start_s, "sample_rate": self.recording.sample_rate}
        return {"newest_s": self.stop_s, "recording": own | {"analysed": analysed, "analysing": analysing}}

    def bands_hz(self, rows: Rows) -> list[Band]:
        captures = reversed(self._captures(rows) or self.recording.captures)
        return joined_bands(list(dict.fromkeys(each.tuning.band_hz(self.recording.format.real) for each in captures)))

    def gaps(self, rows: Rows) -> list[tuple[float, float]]:
        between = ((self._times_s(one)[1], self._times_s(other)[0]) for one, other in pairwise(self._captures(rows)))
        return list({gap[0] // rows.row_s: gap for gap in between if gap[0] < gap[1]}.values())

    def annotated_boxes(self, rows: Rows) -> list[Record]:
        return [box for box in self._boxes if box["stop_s"] >= rows.start_s and box["start_s"] <= rows.stop_s]

    def painted(self, rows: Rows, band_hz: Band, most_columns: int) -> tuple[Canvas, float]:
        """Also the fraction of the view's samples that it shows."""
        from emitscope.dsp.baseband import (
            REAL_GAIN,
            spectrogram,  # these load a compiler, which a live dashboard does without
        )

        rate, real = self.recording.sample_rate, self.recording.format.real
        row_samples = rows.row_s * rate
        size = _fft_size(row_samples, rate * most_columns / (band_hz[1] - band_hz[0]))
        length = max(min(round(row_samples + size / 2), PICTURE_SAMPLES // rows.count), size)
        canvas = Canvas(rows, Columns.on_fft_bins(band_hz, most_columns, self.recording.center_frequency, rate / size))
        canvas.calibration = self._calibration
        for start_s, stop_s in pairwise(rows.edges_s.tolist()):
            middle = self.stream_sample((start_s + stop_s) / 2)
            capture = self.recording.captures[self._capture_number(middle)]
            if 0 <= middle - capture.first_sample < capture.count:
                powers = spectrogram(self._around(capture, middle, length), size)
                powers = np.hstack([powers[:, size // 2 * real :], powers[:, :1]])  # half of that bin is at each edge
                low_hz, high_hz = np.add(capture.tuning.band_hz(real), np.array([-0.5, 0.5]) * rate / size).tolist()
                to_density = (REAL_GAIN if real else 1) / rate
                canvas.add(start_s, stop_s, (low_hz, high_hz), powers.mean(axis=0, dtype=float)[None] * to_density)
                canvas.add_peak((low_hz, high_hz), powers.max(axis=0).astype(float) * to_density)
        return canvas, min(length / row_samples, 1.0)

    def _around(self, capture: Capture, middle: int, length: int) -> np.ndarray:
        """Moved inward at the capture's ends."""
        first = max(min(middle - capture.first_sample - length // 2, capture.count - length), 0)
        start = self.recording.offset + capture.position + first
        samples = self.recording.read(start, start + min(length, capture.count))
        return np.where(np.isfinite(samples), samples, 0).astype(np.complex64)

    def _capture_number(self, stream_sample: int) -> int:
        return max(bisect_right(self.recording.captures, stream_sample, key=attrgetter("first_sample")) - 1, 0)

    def _captures(self, rows: Rows) -> Sequence[Capture]:
        """With the one after a gap in which the view ends."""
        first, last = (self._capture_number(self.stream_sample(time_s)) for time_s in (rows.start_s, rows.stop_s))
        in_gap = rows.stop_s > self._times_s(self.recording.captures[last])[1]
        return self.recording.captures[first : last + 1 + in_gap]

    def _times_s(self, capture: Capture) -> tuple[float, float]:
        return self.time_s(capture.first_sample), self.time_s(capture.first_sample + capture.count)

    @cached_property
    def _boxes(self) -> list[Record]:
        boxes = []
        for number, note in enumerate(annotations(self.recording)):
            capture = self.recording.capture_at(position := note.start_sample - self.recording.offset)
            start = capture.first_sample + position - capture.position
            low_hz, high_hz = note.band_hz or capture.tuning.band_hz(self.recording.format.real)
            times = {"start_s": self.time_s(start), "stop_s": self.time_s(start + note.stop_sample - note.start_sample)}
            boxes.append(
                times | {"key": number, "label": note.label or "", "freq_low_hz": low_hz, "freq_high_hz": high_hz}
            )
        return boxes


def _fft_size(row_samples: float, bins_to_resolve_a_column: float) -> int:
    """No finer than the columns. Where the rows are short, it blurs as many pixels in time as in frequency."""
    wanted = min(bins_to_resolve_a_column, math.sqrt(row_samples * bins_to_resolve_a_column))
    return 2 ** round(math.log2(min(max(wanted, SHORTEST_PICTURE_FFT), LONGEST_PICTURE_FFT)))
