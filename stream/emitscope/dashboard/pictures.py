"""The picture of any time and band: from a stream's latest strips, from its history, or from a recording's samples."""

import asyncio
import math
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta, Struct

from emitscope.dashboard import recent
from emitscope.dashboard.canvas import Canvas, Columns, Rows
from emitscope.dashboard.feed import Feed
from emitscope.dashboard.recordings import RecordingView
from emitscope.dashboard.streams import Record
from emitscope.dashboard.view import DashboardView
from emitscope.monitor.bands import Band
from emitscope.monitor.history.boxes import MOST_PICTURE_BOXES
from emitscope.protocol.levels import as_powers
from emitscope.protocol.requests import MOST_PIXELS, AboutPeriod, Hertz, Pixels, Seconds
from emitscope.samples import InputError

QUICK_STRIPS = 16
"""More are painted on another thread, so that the server goes on answering."""
SHORTEST_LIVE_SPAN_S = 0.01
"""Rows of less could not be told apart in seconds since 1970."""
NO_PAST: Record = {"bands_hz": [], "spectrum": None, "swept": False, "boxes": [], "alerts": [], "gaps": [], "stops": []}


class Window(Struct):
    """What a page looks at. Without ``stop_s`` it ends at the newest time, and without a band it has the whole."""

    stream: str
    span_s: Annotated[float, Meta(ge=1e-12, le=2.0**33)]
    pipeline: str | None = None
    stop_s: Seconds | None = None
    low_hz: Hertz | None = None
    high_hz: Hertz | None = None
    rows: Pixels = 256
    bins: Pixels = 1024
    unit: Literal["dBFS", "dBm"] = "dBFS"
    after_s: Seconds | None = None
    """The rows up to this time are known already."""

    def __post_init__(self) -> None:
        if (self.low_hz is None) != (self.high_hz is None) or (self.band_hz and self.band_hz[0] >= self.band_hz[1]):
            raise ValueError("give both low_hz and high_hz, the first below the second, or neither")

    @property
    def band_hz(self) -> Band | None:
        return None if self.low_hz is None or self.high_hz is None else (self.low_hz, self.high_hz)

    def fixed_rows(self, newest_s: float) -> Rows:
        stop_s = newest_s if self.stop_s is None else self.stop_s
        if stop_s - self.span_s == stop_s:
            raise InputError("span_s is too short to tell its start from its stop")
        return Rows(stop_s - self.span_s, stop_s, self.rows)

    def live_rows(self, newest_s: float) -> Rows:
        """The whole rows since ``after_s``, of which there may be none; or all, if they do not follow on from it."""
        row_s = max(self.span_s, SHORTEST_LIVE_SPAN_S) / self.rows
        if self.after_s is not None and 0 <= (count := math.floor((newest_s - self.after_s) / row_s)) < self.rows:
            return Rows(self.after_s, self.after_s + count * row_s, count)
        return Rows(newest_s - self.rows * row_s, newest_s, self.rows)


async def live_picture(view: DashboardView, feed: Feed, window: Window) -> Record:
    stream = feed.pipeline.streams[window.stream]
    rows = window.live_rows(stream.newest_s) if window.stop_s is None else window.fixed_rows(stream.newest_s)
    if not rows.count:
        return {"rows": 0}
    kept, strips = stream.recent.strips, stream.recent.within(rows.start_s, rows.stop_s)
    latest = kept[-1] if kept and window.stop_s is None else strips[-1] if strips else None
    whole_hz = stream.recent.band_hz(latest) if latest else None
    columns = stream.recent.columns(latest, window.band_hz or whole_hz, window.bins) if latest and whole_hz else None

    # The history fills in what is older than the strips.
    past, until_s = NO_PAST, min(kept[0]["start_s"], rows.stop_s) if latest else rows.stop_s
    if rows.start_s < until_s:
        count = min(math.ceil((until_s - rows.start_s) / rows.row_s), rows.count)
        band_hz, bins = (columns.band_hz, min(columns.count, MOST_PIXELS)) if columns else (window.band_hz, window.bins)
        past = NO_PAST | await feed.question(AboutPeriod(window.stream, rows.start_s, until_s, band_hz, count, bins))
    whole_hz, spectrum = whole_hz or next(iter(past["bands_hz"]), None), past["spectrum"]
    if not columns:
        band_hz = spectrum["band_hz"] if spectrum else window.band_hz or whole_hz or (0.0, 1.0)
        columns = Columns.filling(band_hz, len(spectrum["floor"]) if spectrum else 1)

    canvas = Canvas(rows, columns)
    swept = bool(latest and latest["usable_hz"]) or past["swept"]
    last_pass = stream.recent.last_pass(rows.start_s) if swept else []

    def paint() -> Record:
        if spectrum:
            levels = np.frombuffer(spectrum["rows"], np.uint8).reshape(-1, len(spectrum["floor"]))
            canvas.add(rows.start_s, until_s, spectrum["band_hz"], _observed(levels, spectrum["lowest_db"]))
            canvas.add_peak(spectrum["band_hz"], 10 ** (np.array(spectrum["peak_dbfs"]) / 10) / columns.rbw_hz)
            _add_stored_floor(canvas, spectrum)
        recent.paint(canvas, strips)
        if swept:
            recent.hold_steps(canvas, last_pass, [*past["gaps"], *past["stops"], *recent.stops(last_pass, strips)])
        canvas.calibration = recent.calibration_of(holder) if (holder := latest or spectrum) else None
        return canvas.record(window.unit == "dBm")

    picture = (
        paint() if len(strips) + len(last_pass) <= QUICK_STRIPS and not spectrum else await asyncio.to_thread(paint)
    )
    later = stream.recent.within(rows.start_s, math.inf) if window.stop_s is None else strips
    boxes = [view.placed(feed.pipeline, box) for box in past["boxes"]]
    boxes += [box for strip in later for box in strip["boxes"]]
    alerts = [view.placed_alert(feed.pipeline, alert) for alert in past["alerts"]] + [
        alert
        for alert in view.alerts()
        if (alert["pipeline"], alert["stream"]) == (feed.pipeline.name, window.stream)
        and rows.stop_s - window.span_s <= alert["time_s"] <= rows.stop_s
    ]
    # A strip tells of the gap before it, which may be all that is in view.
    after = stream.recent.within(rows.stop_s, math.inf)[:1] if window.stop_s is not None else []
    gaps = past["gaps"] + [gap for strip in (*later, *after) for gap in strip["gaps"]]
    note = _error_note(past) or ("" if latest else _tunings_note(past["bands_hz"]))
    marks = _marks(boxes, columns.band_hz, past.get("more_boxes", False))
    return (
        picture
        | marks
        | {
            "band_hz": whole_hz,
            "alerts": list({alert["key"]: alert for alert in alerts}.values()),
            "gaps": gaps,
            "note": note,
        }
    )


async def recording_picture(view: DashboardView, feed: Feed | None, recording: RecordingView, window: Window) -> Record:
    rows = window.fixed_rows(recording.stop_s)
    bands_hz = recording.bands_hz(rows)
    canvas, fraction = await asyncio.to_thread(recording.painted, rows, window.band_hz or bands_hz[0], window.bins)
    band_hz, past = canvas.columns.band_hz, NO_PAST
    if feed:
        bins = min(canvas.columns.count, MOST_PIXELS)
        past = NO_PAST | await feed.question(
            AboutPeriod(window.stream, rows.start_s, rows.stop_s, band_hz, rows.count, bins)
        )
        boxes = [view.placed(feed.pipeline, box) for box in past["boxes"]]
    else:
        boxes = recording.annotated_boxes(rows)
    if past["spectrum"]:
        _add_stored_floor(canvas, past["spectrum"])
    sampled = f"The picture samples {100 * fraction:.2g}% of this time. Zoom in to see all of it." * (fraction < 1)
    note = " ".join(filter(None, [_error_note(past), sampled, _tunings_note(bands_hz)]))
    own = {"band_hz": bands_hz[0], "alerts": [], "gaps": recording.gaps(rows), "note": note}
    return canvas.record(window.unit == "dBm") | _marks(boxes, band_hz, past.get("more_boxes", False)) | own


async def occupancy(feed: Feed | None, window: Window, newest_s: float) -> Record:
    rows = window.fixed_rows(newest_s)
    question = AboutPeriod(window.stream, rows.start_s, rows.stop_s, window.band_hz, 1, window.bins, marks=False)
    spectrum = (await feed.question(question)).get("spectrum") if feed else None
    (low_hz, high_hz), fractions = (spectrum["band_hz"], spectrum["occupancy"]) if spectrum else ((0.0, 1.0), [])
    rounded = [None if math.isnan(fraction) else round(fraction, 4) for fraction in fractions]
    return {"low_hz": low_hz, "high_hz": high_hz, "occupancy": rounded}


def _observed(levels: np.ndarray, lowest_db: float) -> np.ndarray:
    return np.where(levels > 0, as_powers(levels, lowest_db), np.nan)


def _add_stored_floor(canvas: Canvas, spectrum: Record) -> None:
    canvas.add_floor(spectrum["band_hz"], _observed(np.frombuffer(spectrum["floor"], np.uint8), spectrum["lowest_db"]))


def _marks(boxes: list[Record], band_hz: Band, crowded: bool) -> Record:
    """Each box as it was last heard."""
    latest: dict[str, Record] = {}
    for box in boxes:
        latest.pop(box["key"], None)
        if box["freq_high_hz"] >= band_hz[0] and box["freq_low_hz"] <= band_hz[1]:
            latest[box["key"]] = box
    return {
        "boxes": list(latest.values())[-MOST_PICTURE_BOXES:],
        "more_boxes": crowded or len(latest) > MOST_PICTURE_BOXES,
    }


def _error_note(past: Record) -> str:
    return f"The history cannot be shown: {past['error']}." if "error" in past else ""


def _tunings_note(bands_hz: list[Band]) -> str:
    others = ", ".join(f"{sum(band_hz) / 2e6:g}" for band_hz in bands_hz[1:4])
    return f"Earlier in this time, it was tuned to {others} MHz." if others else ""
