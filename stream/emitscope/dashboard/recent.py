"""A stream's latest strips, which are finer than its history."""

import math
from collections import deque
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from emitscope.dashboard.canvas import Canvas, Columns, Gap, Rows
from emitscope.monitor.bands import Band, joined_bands
from emitscope.monitor.calibration import Calibration
from emitscope.protocol.levels import FINE_BINS, as_powers
from emitscope.tracking.emitters.clock import RESYNC_PAUSE_S

KEPT_S, SWEEP_KEPT_S = 60.0, 600.0
BOX_BYTES = 600
FEWEST_COARSE_BINS = 200
"""A view of fewer is drawn from the fine spectrum, whose rows are longer."""

Strip = dict[str, Any]


class Recent:
    def __init__(self) -> None:
        self.strips: deque[Strip] = deque()
        self._bytes = 0
        self._tunings: dict[Band, Strip] = {}
        """The latest strip of each, the latest last."""

    def add(self, strip: Strip, most_bytes: float) -> None:
        self._bytes += _size(strip)
        self.strips.append(strip)
        self._tunings.pop(_band(strip), None)
        self._tunings[_band(strip)] = strip
        kept_s = SWEEP_KEPT_S if strip["usable_hz"] else KEPT_S
        while len(self.strips) > 1 and (
            self._bytes > most_bytes or not 0 <= strip["stop_s"] - self.strips[0]["stop_s"] <= kept_s
        ):
            self._bytes -= _size(oldest := self.strips.popleft())
            if self._tunings.get(_band(oldest)) is oldest:
                del self._tunings[_band(oldest)]

    @property
    def is_swept(self) -> bool:
        return bool(self.strips and self.strips[-1]["usable_hz"])

    def band_hz(self, latest: Strip) -> Band:
        """That strip's, or in a sweep all its steps'."""
        if not latest["usable_hz"]:
            return _band(latest)
        steps = (latest, *(strip for strip in self._tunings.values() if strip["usable_hz"]))
        return joined_bands([(step["usable_hz"][0][0], step["usable_hz"][-1][1]) for step in steps])[0]

    def within(self, start_s: float, stop_s: float) -> list[Strip]:
        later = takewhile(lambda strip: strip["stop_s"] > start_s, reversed(self.strips))
        return [strip for strip in later if strip["start_s"] < stop_s][::-1]

    def last_pass(self, before_s: float) -> list[Strip]:
        """The latest strip of each of a sweep's steps."""
        return list({_band(strip): strip for strip in self.strips if strip["stop_s"] <= before_s}.values())

    def columns(self, latest: Strip, band_hz: Band, most: int) -> Columns:
        # Every step of a sweep must give the same columns.
        low_hz, high_hz = min(self._tunings) if latest["usable_hz"] else _band(latest)
        coarse_hz = (high_hz - low_hz) / latest["bins"]
        wide = band_hz[1] - band_hz[0] >= FEWEST_COARSE_BINS * coarse_hz
        bin_hz = coarse_hz if wide else (high_hz - low_hz) / FINE_BINS
        return Columns.on_fft_bins(band_hz, most, (low_hz + high_hz + coarse_hz) / 2, bin_hz)


def paint(canvas: Canvas, strips: Sequence[Strip]) -> None:
    view_low_hz, view_high_hz = canvas.columns.band_hz
    for strip in strips:
        (low_hz, high_hz), density = _band(strip), strip["density"]
        if high_hz <= view_low_hz or low_hz >= view_high_hz:
            continue
        band_hz, coarse_hz = (low_hz, high_hz), (high_hz - low_hz) / strip["bins"]
        if canvas.columns.width_hz > 0.99 * coarse_hz:
            spectra = as_powers(density["rows"], density["lowest_db"]).reshape(-1, strip["bins"])
        else:
            spectra = as_powers(density["fine"], density["lowest_db"]).reshape(-1, density["fine_bins"])
            shift_hz = (coarse_hz - (high_hz - low_hz) / spectra.shape[1]) / 2  # each is half its own bin low
            band_hz = low_hz + shift_hz, high_hz + shift_hz
        for part in strip["usable_hz"] or [None]:
            canvas.add(strip["start_s"], strip["stop_s"], band_hz, spectra, part)
            canvas.add_floor((low_hz, high_hz), as_powers(density["floor"], density["lowest_db"]), part)


def hold_steps(canvas: Canvas, last_pass: Sequence[Strip], gaps: Sequence[Gap]) -> None:
    start_s = canvas.rows.start_s
    earlier = Canvas(Rows(start_s - SWEEP_KEPT_S, start_s, 1), canvas.columns)
    paint(earlier, last_pass)
    canvas.hold_steps(earlier, gaps)


def stops(last_pass: Sequence[Strip], strips: Sequence[Strip]) -> list[Gap]:
    """When the stream was not running: between those strips, and after them. A retune takes less time."""
    if not (last_pass or strips):
        return []
    before_s = max((strip["stop_s"] for strip in last_pass), default=math.inf)
    stops_s, starts_s = [strip["stop_s"] for strip in strips], [strip["start_s"] for strip in strips]
    return [
        gap for gap in zip([before_s, *stops_s], [*starts_s, math.inf], strict=True) if gap[1] - gap[0] > RESYNC_PAUSE_S
    ]


def calibration_of(holder: dict[str, Any]) -> Calibration | None:
    return holder["calibration"] and Calibration(**holder["calibration"])


def _band(strip: Strip) -> Band:
    return strip["freq_low_hz"], strip["freq_high_hz"]


def _size(strip: Strip) -> int:
    return 2 * len(strip["levels"]) + len(strip["density"]["fine"]) + BOX_BYTES * (len(strip["boxes"]) + 2)
