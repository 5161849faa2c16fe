"""Cuts the dashboard's pictures from a frame, at so low a rate that they cost the analysis next to nothing."""

import math
import time
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from emitscope.analysis.framing import Span
from emitscope.analysis.records import Transformed
from emitscope.dsp.arrays import array_module, power, to_host
from emitscope.dsp.baseband import Baseband
from emitscope.dsp.cwd import cwd
from emitscope.dsp.image import ROWS
from emitscope.dsp.zoom import WINDOW
from emitscope.records import Detection
from emitscope.waveforms import ROAMING_LABELS

STRIP_INTERVAL_S = 0.025
"""Of signal. Above about 40 MS/s, one frame's strip also stands for the frames since the last."""
ROW_S, MOST_ROWS = 0.01, 64
LOWEST_DB, DB_PER_LEVEL = -4.0, 0.25

THUMBNAIL_BINS, THUMBNAIL_COLUMNS = 64, 128
THUMBNAILS_PER_S, THUMBNAILS_AT_ONCE = 3.0, 8
REDRAW_S = 3.0
THUMBNAIL_PERIODS = 3
LONGEST_THUMBNAIL = 2**15
"""In decimated samples."""
MOST_REMEMBERED = 4096


@dataclass(frozen=True)
class Pictures:
    strip: bytes | None = None
    """The waterfall of the frame's new samples: rows of `ROWS` levels, the oldest row and lowest frequency first."""
    thumbnails: list[tuple[int, dict[str, Any]]] = field(default_factory=list)
    """Zoomed CWDs, each after the index of its detection in the frame."""


class PictureRenderer:
    def __init__(self) -> None:
        self._strips: dict[str, int] = {}
        """Where each stream's last strip ended."""
        self._rendered_s: dict[tuple[str, str, int, int], float] = {}
        self._allowance, self._allowed_s = float(THUMBNAILS_AT_ONCE), time.monotonic()

    def render(self, span: Span, frame: Transformed, parts: list[Detection]) -> Pictures:
        if len(self._rendered_s) + len(self._strips) > MOST_REMEMBERED:
            self._rendered_s, self._strips = {}, {}
        strip = None
        since = span.stop_sample - self._strips.get(span.stream, span.stop_sample)
        if not 0 < since < STRIP_INTERVAL_S * span.tuning.sample_rate:
            strip, self._strips[span.stream] = _strip(span, frame), span.stop_sample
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


def _strip(span: Span, frame: Transformed) -> bytes:
    xp, planes = array_module(frame.tiles[0].image.planes), []
    reached = (span.fresh_sample - span.first_sample) // frame.tiles[0].image.means.grid.samples_per_column
    for tile in frame.tiles:  # which overlap
        first, filled = round(tile.start / ROWS), tile.image.means.grid.filled_columns
        if reached < first + filled:
            planes.append(tile.image.planes[1, :, reached - first : filled])
            reached = first + filled
    powers = xp.concatenate(planes, axis=1)
    powers *= np.float32(4)  # the plane is log(power + 0.5) / 4
    xp.exp(powers, out=powers)
    columns = powers.shape[1]
    rows = int(min(max(span.fresh_count / span.tuning.sample_rate / ROW_S, 1), MOST_ROWS, columns))
    # CuPy's add.reduceat takes differences of a running sum, in which the noise after a strong burst is rounded away.
    edges = pairwise(row * columns // rows for row in range(rows + 1))
    means = to_host(xp.stack([powers[:, start:stop].mean(axis=1) for start, stop in edges]))
    decibels = 10 * np.log10(np.maximum(means - 0.5, 1e-3))
    return np.clip((decibels - LOWEST_DB) / DB_PER_LEVEL + 0.5, 0, 255).astype(np.uint8).tobytes()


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
    length = LONGEST_THUMBNAIL if part.label in ROAMING_LABELS else WINDOW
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
