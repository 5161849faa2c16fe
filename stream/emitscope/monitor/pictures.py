"""Cuts the dashboard's pictures from a frame, at so low a rate that they cost the analysis next to nothing."""

import math
import time
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from emitscope.analysis.framing import Span
from emitscope.analysis.records import Transformed
from emitscope.dsp.arrays import Array, array_module, power, stacked
from emitscope.dsp.baseband import Baseband, spectrogram
from emitscope.dsp.cwd import cwd
from emitscope.dsp.resident import device_of, download
from emitscope.dsp.zoom import WINDOW
from emitscope.protocol.levels import FINE_BINS, as_levels, decibels, lowest_db_for
from emitscope.records import Detection
from emitscope.waveforms import AGILE_LABELS

STRIP_INTERVAL_S = 0.04
"""Of signal. Where frames are shorter, one frame's strip also stands for the frames since the last."""
STRIP_BINS = 512
ROW_S, MOST_STRIP_ROWS = 0.01, 64
FINE_ROW_S, MOST_FINE_ROWS = 0.05, 4
FFTS_PER_ROW = 24
"""Spread evenly over the row: the noise varies by under 1 dB, and a burst of 0.5 ms is seen, at any sample rate."""
LOWEST_DB, DB_PER_LEVEL = -4.0, 0.25
"""Of ``levels``, which are over the noise floor."""

THUMBNAIL_BINS, THUMBNAIL_COLUMNS = 64, 128
THUMBNAILS_PER_S, THUMBNAILS_AT_ONCE = 3.0, 8
REDRAW_S = 3.0
THUMBNAIL_PERIODS = 3
LONGEST_THUMBNAIL = 2**15
"""In decimated samples."""
MOST_REMEMBERED = 4096


@dataclass(frozen=True)
class Pictures:
    strip: dict[str, Any] | None = None
    """The waterfall of the frame's new samples, under its keys on the wire."""
    thumbnails: list[tuple[int, dict[str, Any]]] = field(default_factory=list)
    """Zoomed CWDs, each after the index of its detection in the frame."""


class PictureRenderer:
    def __init__(self) -> None:
        self._strips: dict[tuple[str, float], int] = {}
        """Where the last strip ended, by stream and centre frequency, so that a sweep's every step has its own."""
        self._rendered_s: dict[tuple[str, str, int, int], float] = {}
        self._allowance, self._allowed_s = float(THUMBNAILS_AT_ONCE), time.monotonic()

    def render(self, span: Span, frame: Transformed, parts: list[Detection]) -> Pictures:
        if len(self._rendered_s) + len(self._strips) > MOST_REMEMBERED:
            self._rendered_s, self._strips = {}, {}
        strip, tuned = None, (span.stream, span.tuning.center_frequency)
        since = span.stop_sample - self._strips.get(tuned, span.stop_sample)
        if not 0 < since < STRIP_INTERVAL_S * span.tuning.sample_rate:
            strip, self._strips[tuned] = _strip(span, frame), span.stop_sample
        due = self._thumbnails_due(span, parts)
        return Pictures(strip, [(index, _thumbnail(span, frame.baseband, parts[index])) for index in due])

    def _thumbnails_due(self, span: Span, parts: list[Detection]) -> list[int]:
        """What has never been rendered may use up the allowance, and the rest only half of it."""
        now_s = time.monotonic()
        self._allowance = min(self._allowance + (now_s - self._allowed_s) * THUMBNAILS_PER_S, THUMBNAILS_AT_ONCE)
        self._allowed_s, chosen = now_s, []
        for index, part in enumerate(parts if self._allowance >= 1 else ()):
            key = span.stream, part.label, *_channel(span, part)
            rendered_s = self._rendered_s.get(key)
            due = rendered_s is None or now_s - rendered_s > max(REDRAW_S, len(parts))  # so that each gets its turn
            if due and self._allowance >= (1 if rendered_s is None else THUMBNAILS_AT_ONCE / 2):
                self._rendered_s[key], self._allowance = now_s, self._allowance - 1
                chosen.append(index)
        return chosen


def _channel(span: Span, part: Detection) -> tuple[int, int]:
    """Its width's octave, and its centre in such widths: a transmitter's bursts share these, and neighbours do not."""
    octave = math.floor(math.log2(max(part.freq_high_hz - part.freq_low_hz, span.tuning.sample_rate / 2**14)))
    return octave, round((part.freq_low_hz + part.freq_high_hz) / 2 / 2**octave)


def _strip(span: Span, frame: Transformed) -> dict[str, Any]:
    stride = 2 if span.real else 1
    fresh, duration_s = span.fresh_count // stride, span.fresh_count / span.tuning.sample_rate
    with device_of(samples := frame.baseband.resident):
        rows = _rows(samples[-max(fresh, STRIP_BINS) :], int(min(duration_s / ROW_S, MOST_STRIP_ROWS)))
        fine = _fine_rows(frame.segments, fresh, int(min(duration_s / FINE_ROW_S, MOST_FINE_ROWS)))
    rows_db, fine_db, floor_db = map(decibels, (rows, fine, frame.floor.at(STRIP_BINS)))
    lowest_db = lowest_db_for(rows_db, fine_db, floor_db)
    # A real tone's amplitude is halved in its analytic signal.
    to_dbfs_per_hz = 10 * (math.log10(frame.power_scale) + math.log10(stride**3 / span.tuning.sample_rate))
    return {
        "rows": len(rows),
        "bins": STRIP_BINS,
        "levels": np.clip((rows_db - floor_db - LOWEST_DB) / DB_PER_LEVEL + 0.5, 0, 255).astype(np.uint8).tobytes(),
        "density": {
            "lowest_db": lowest_db + to_dbfs_per_hz,
            "rows": as_levels(rows_db, lowest_db),
            "fine": as_levels(fine_db, lowest_db),
            "fine_bins": fine.shape[1],
            "floor": as_levels(floor_db, lowest_db),
        },
    }


def _rows(samples: Array, wanted: int) -> np.ndarray:
    spare = max(len(samples) - STRIP_BINS, 0)
    available = spare // (STRIP_BINS // 2) + 1
    rows = max(min(wanted, available), 1)
    ffts = min(available // rows, FFTS_PER_ROW)
    powers = spectrogram(samples, STRIP_BINS, max(spare // max(rows * ffts - 1, 1), 1))
    return download(powers[: rows * ffts].reshape(rows, ffts, STRIP_BINS).mean(axis=1))


def _fine_rows(periodograms: Array, fresh: int, wanted: int) -> np.ndarray:
    """From those of the ``fresh`` samples, in at most `FINE_BINS`, which stay centred where the FFT's bins are."""
    latest = periodograms[-max(round(2 * fresh / periodograms.shape[1]), 1) :]  # they overlap by half
    groups = array_module(latest).array_split(latest, max(min(wanted, len(latest)), 1))
    rows = download(stacked([group.mean(axis=0) for group in groups]))
    while rows.shape[1] > FINE_BINS:
        odd = rows[:, 1::2]
        rows = rows[:, ::2] / 2 + (odd + np.roll(odd, 1, axis=1)) / 4
    return rows


def _thumbnail(span: Span, baseband: Baseband, part: Detection) -> dict[str, Any]:
    """A few periods of a sweep or a train; of anything else, the strongest stretch in which symbols still show."""
    stride = 2 if span.real else 1
    lowest_hz, band_hz = span.tuning.band_hz(span.real)[0], span.tuning.sample_rate / stride
    start, stop = ((sample - span.first_sample) / stride for sample in (part.start_sample, part.stop_sample))
    low, high = ((edge_hz - lowest_hz) / band_hz for edge_hz in (part.freq_low_hz, part.freq_high_hz))
    # However narrow its band, a thumbnail needs a sample for each column.
    widening = max(THUMBNAIL_COLUMNS / 2 / max(stop - start, THUMBNAIL_COLUMNS) - (high - low), 0) / 2
    subband = baseband.during(start, stop).subband((low - widening, high + widening))
    sequence, rate_hz = subband.between(start, stop), band_hz / subband.step
    length = LONGEST_THUMBNAIL if part.label in AGILE_LABELS else WINDOW
    if period_s := part.params.get("period_s"):
        length = min(max(int(THUMBNAIL_PERIODS * period_s * rate_hz), THUMBNAIL_COLUMNS), LONGEST_THUMBNAIL)
    columns = min(THUMBNAIL_COLUMNS, len(sequence))
    length = min(length, len(sequence)) // columns * columns
    energies = np.cumsum(power(sequence), dtype=float)
    first = int((energies[length - 1 :] - energies[: len(energies) - length + 1]).argmax())
    bins = THUMBNAIL_BINS
    plane = np.maximum(cwd(sequence[first : first + length], bins, columns, lags=min(bins // 2, 8 + length // 64)), 0)
    dark, bright = np.quantile(plane, [0.3, 0.998])
    levels = np.clip((plane - dark) / max(bright - dark, 1e-30), 0, 1) ** 0.8 * 255
    centre_hz = lowest_hz + band_hz * subband.centre
    return {
        "label": part.label,
        "freq_low_hz": centre_hz - rate_hz * (0.5 + 0.5 / bins),
        "freq_high_hz": centre_hz + rate_hz * (0.5 - 0.5 / bins),
        "duration_s": length / rate_hz,
        "rows": columns,
        "bins": bins,
        "levels": levels.T.astype(np.uint8).tobytes(),
    }
