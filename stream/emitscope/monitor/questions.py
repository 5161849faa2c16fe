"""Answers a dashboard's questions about the history, in maps that can cross the wire."""

import json
import sqlite3
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from emitscope.monitor.bands import joined_bands
from emitscope.monitor.history.boxes import boxes
from emitscope.monitor.history.reading import History
from emitscope.monitor.history.recorder import details
from emitscope.monitor.history.store import HistoryFilter
from emitscope.protocol.levels import as_levels, lowest_db_for
from emitscope.protocol.requests import AboutCapture, AboutPeriod, Question
from emitscope.samples import InputError
from emitscope.sigmf.metadata import pair_paths

MOST_MARKS = 1000
"""Of a period's alerts, and of its gaps."""
LEVEL_POINTS = 300
PIECE_BYTES = 2**22
LEAST_OBSERVED_S = 1e-5
"""Less comes from the rounding of seconds since 1970."""
FEWEST_SWEEP_STEPS = 5
"""Fewer tunings side by side are taken for an operator's retunes."""

Answer = dict[str, Any]


def answer(asked: Question | dict[str, Any], captures: Path, database: sqlite3.Connection) -> Answer:
    """It has only an ``error`` if there is none."""
    question = msgspec.convert(asked, Question) if isinstance(asked, dict) else asked
    try:
        if isinstance(question, AboutCapture):
            return _capture_piece(question, captures)
        if isinstance(question, AboutPeriod):
            return _period(question, database)
        return _emitter(question.emitter_id, database)
    except (InputError, OSError, sqlite3.Error) as error:
        return {"error": str(error)}


def _period(question: AboutPeriod, database: sqlite3.Connection) -> Answer:
    history, period = History(database), HistoryFilter(question.start_s, question.stop_s, stream=question.stream)
    tunings = _tunings(period, database)
    bands = joined_bands(tunings)
    if not (band_hz := question.band_hz or next(iter(bands), None)):
        band_hz = _emitters_band(period, database)  # a history from before spectra were kept
    found: Answer = {"bands_hz": bands or [band_hz] * bool(band_hz), "spectrum": None}
    found |= {"swept": len(tunings) - len(bands) >= FEWEST_SWEEP_STEPS - 1}
    found |= {"boxes": [], "more_boxes": False, "alerts": [], "gaps": [], "stops": []}
    if not band_hz or not (question.start_s < question.stop_s and band_hz[0] < band_hz[1]):
        return found
    wanted = HistoryFilter(question.start_s, question.stop_s, band_hz, stream=question.stream)
    found["spectrum"] = _spectrum(history, wanted, question.rows, question.bins)
    if question.marks:
        found["boxes"], found["more_boxes"] = boxes(database, wanted, question.rows)
        found["alerts"] = [alert for alert, _ in zip(history.alerts(wanted), range(MOST_MARKS), strict=False)]
        gaps = sorted(history.gaps(period), key=lambda gap: -gap.missing_s)
        for key, cause in {"gaps": "lost", "stops": "stopped"}.items():
            found[key] = [(gap.start_s, gap.stop_s) for gap in gaps if gap.cause == cause][:MOST_MARKS]
    return found


def _tunings(period: HistoryFilter, database: sqlite3.Connection) -> list[tuple[float, float]]:
    """The latest first."""
    return database.execute(
        "SELECT freq_low_hz, freq_high_hz FROM traces WHERE stream = :stream AND stop_s > :since_s AND "
        "start_s < :until_s GROUP BY 1, 2 ORDER BY max(stop_s) DESC",
        period.values(),
    ).fetchall()


def _emitters_band(period: HistoryFilter, database: sqlite3.Connection) -> tuple[float, float] | None:
    low_hz, high_hz = database.execute(
        "SELECT min(freq_low_hz), max(freq_high_hz) FROM emitters WHERE stream = :stream AND stop_s >= :since_s AND "
        "start_s <= :until_s",
        period.values(),
    ).fetchone()
    return None if low_hz is None else (low_hz - (margin_hz := (high_hz - low_hz) / 10 + 1), high_hz + margin_hz)


def _spectrum(history: History, wanted: HistoryFilter, rows: int, bins: int) -> Answer | None:
    """``rows`` and ``floor`` are densities, and ``peak`` is the power within a stored bin."""
    if not (spectrum := history.spectrum(wanted, bins, rows)):
        return None
    per_hz_db, weights = 10 * np.log10(spectrum.rbw_hz), spectrum.observed_s.astype(float)
    weights /= np.where(weights.any(axis=0), weights.sum(axis=0), np.nan)

    def over_time(values: np.ndarray) -> np.ndarray:
        return (np.nan_to_num(values) * weights).sum(axis=0)

    rows_db, floor_db = spectrum.mean_dbfs - per_hz_db, over_time(spectrum.floor_dbfs) - per_hz_db
    rows_db[spectrum.observed_s < LEAST_OBSERVED_S] = np.nan
    lowest_db, peak_db = lowest_db_for(rows_db, floor_db), np.fmax.reduce(spectrum.max_dbfs)
    calibrated = np.isfinite(spectrum.calibration_db)
    return {
        "band_hz": wanted.band_hz,
        "lowest_db": lowest_db,
        "rows": as_levels(rows_db, lowest_db),
        "floor": as_levels(floor_db, lowest_db),
        "peak_dbfs": peak_db.tolist(),
        "occupancy": over_time(spectrum.max_occupancy).tolist(),
        "calibration": {
            "frequencies_hz": spectrum.frequencies_hz[calibrated].tolist(),
            "full_scale_dbm": spectrum.calibration_db[calibrated].tolist(),
        }
        if calibrated.any()
        else None,
    }


def _emitter(emitter_id: int, database: sqlite3.Connection) -> Answer:
    row = database.execute("SELECT record FROM emitters WHERE id = ?", (emitter_id,)).fetchone()
    points = History(database).levels(emitter_id, points=LEVEL_POINTS)
    return details(emitter_id, database) | {
        "levels": [
            (point["start_s"], point["stop_s"], point["power_dbfs"])
            for point in points
            if point["power_dbfs"] is not None
        ],
        "record": json.loads(row[0]) if row else {},
        "in_memory": not database.execute("PRAGMA database_list").fetchone()[2],
    }


def _capture_piece(question: AboutCapture, folder: Path) -> Answer:
    path = pair_paths(folder / question.name)[question.samples]
    if not path.exists():
        raise InputError(f"{path} is not there: it is still being written, or has been removed")
    with path.open("rb") as file:
        file.seek(question.first_byte)
        return {"piece": file.read(PIECE_BYTES), "more": bool(file.read(1))}
