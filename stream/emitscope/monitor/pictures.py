"""Cuts the dashboard's pictures from a frame, at so low a rate that they cost the analysis next to nothing."""

import time
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from emitscope.analysis.emission import ROAMING_LABELS
from emitscope.analysis.framing import Span
from emitscope.analysis.pieces import Piece
from emitscope.dsp.arrays import array_module, power, to_host
from emitscope.dsp.cwd import cwd
from emitscope.dsp.image import FrameImage
from emitscope.dsp.zoom import WINDOW, Box, zoom

STRIP_INTERVAL_S = 0.025
"""Of signal. Above about 10 MS/s, one frame's strip also stands for the frames since the last."""
ROW_S, MOST_ROWS = 0.01, 64
LOWEST_DB, DB_PER_LEVEL = -4.0, 0.25

PORTRAIT_BINS, PORTRAIT_COLUMNS = 64, 128
PORTRAITS_PER_S, PORTRAITS_AT_ONCE = 3.0, 8
REDRAW_S = 3.0
PORTRAIT_PERIODS = 3
LONGEST_PORTRAIT = 2**15
"""In samples of the zoom."""
MOST_REMEMBERED = 4096


@dataclass(frozen=True)
class Pictures:
    strip: bytes | None = None
    """The waterfall of the frame's new samples: rows of `ROWS` levels, the oldest row and lowest frequency first."""
    portraits: list[dict[str, Any]] = field(default_factory=list)


class Artist:
    def __init__(self) -> None:
        self._strips: dict[str, int] = {}
        """Where each stream's last strip ended."""
        self._drawn_s: dict[tuple[str, str, int], float] = {}
        self._allowance, self._allowed_s = float(PORTRAITS_AT_ONCE), time.monotonic()

    def draw(self, span: Span, image: FrameImage, pieces: list[Piece]) -> Pictures:
        if len(self._drawn_s) + len(self._strips) > MOST_REMEMBERED:
            self._drawn_s, self._strips = {}, {}
        strip = None
        since = span.stop_sample - self._strips.get(span.stream, span.stop_sample)
        if not 0 < since < STRIP_INTERVAL_S * span.tuning.sample_rate:
            strip, self._strips[span.stream] = _strip(span, image), span.stop_sample
        return Pictures(strip, [_portrait(span, image, piece) for piece in self._sitters(span.stream, pieces)])

    def _sitters(self, stream: str, pieces: list[Piece]) -> list[Piece]:
        """What has never been drawn may use up the allowance, and the rest only half of it."""
        now_s = time.monotonic()
        self._allowance = min(self._allowance + (now_s - self._allowed_s) * PORTRAITS_PER_S, PORTRAITS_AT_ONCE)
        self._allowed_s, chosen = now_s, []
        for piece in pieces if self._allowance >= 1 else ():
            key = stream, piece.label, round((piece.low + piece.high) * 64)
            drawn_s = self._drawn_s.get(key)
            due = drawn_s is None or now_s - drawn_s > max(REDRAW_S, len(pieces))  # so that each gets its turn
            if due and self._allowance >= (1 if drawn_s is None else PORTRAITS_AT_ONCE / 2):
                self._drawn_s[key], self._allowance = now_s, self._allowance - 1
                chosen.append(piece)
        return chosen


def _strip(span: Span, image: FrameImage) -> bytes:
    grid, xp = image.means.grid, array_module(image.planes)
    first = min((span.fresh_sample - span.first_sample) // grid.samples_per_column, grid.filled_columns - 1)
    columns = grid.filled_columns - first
    rows = int(min(max(span.fresh_count / span.tuning.sample_rate / ROW_S, 1), MOST_ROWS, columns))
    edges = np.arange(rows + 1) * columns // rows
    powers = image.planes[1, :, first : grid.filled_columns] * np.float32(4)  # the plane is log(power + 0.5) / 4
    sums = to_host(xp.add.reduceat(xp.exp(powers, out=powers), xp.asarray(edges[:-1]), axis=1))
    decibels = 10 * np.log10(np.maximum(sums / np.diff(edges).astype(np.float32) - 0.5, 1e-3))
    return np.clip((decibels.T - LOWEST_DB) / DB_PER_LEVEL + 0.5, 0, 255).astype(np.uint8).tobytes()


def _portrait(span: Span, image: FrameImage, piece: Piece) -> dict[str, Any]:
    """A few periods of a sweep or a train; of anything else, the strongest stretch in which symbols still show."""
    grid, rate = image.means.grid, span.tuning.sample_rate
    column = grid.samples_per_column
    zoomed = zoom(
        image.means, Box(piece.start / column, piece.stop / column, grid.row(piece.low), grid.row(piece.high))
    )
    sequence, step = zoomed.sequence, column / zoomed.rows
    length = LONGEST_PORTRAIT if piece.label in ROAMING_LABELS else WINDOW
    if period := piece.traits.get("period"):
        length = min(max(int(PORTRAIT_PERIODS * period / step), PORTRAIT_COLUMNS), LONGEST_PORTRAIT)
    columns = min(PORTRAIT_COLUMNS, len(sequence))
    length = min(length, len(sequence)) // columns * columns
    energies = np.cumsum(power(sequence), dtype=float)
    first = int((energies[length - 1 :] - energies[: len(energies) - length + 1]).argmax())
    bins = PORTRAIT_BINS
    plane = np.maximum(cwd(sequence[first : first + length], bins, columns, lags=min(bins // 2, 8 + length // 64)), 0)
    low, high = np.quantile(plane, [0.3, 0.998])
    levels = np.clip((plane - low) / max(high - low, 1e-30), 0, 1) ** 0.8 * 255
    centre_hz = span.tuning.center_frequency + rate * grid.frequency(zoomed.centre_row)
    return {
        "label": piece.label,
        "freq_low_hz": centre_hz - rate / step * (0.5 + 0.5 / bins),
        "freq_high_hz": centre_hz + rate / step * (0.5 - 0.5 / bins),
        "duration_s": length * step / rate,
        "rows": columns,
        "bins": bins,
        "levels": levels.T.astype(np.uint8).tobytes(),
    }
