"""Occupancy as records: for each stream and interval, of the band and then of each of its channels."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from emitscope.monitor.history.grids import SpectrumGrid
from emitscope.monitor.history.reading import History, raster
from emitscope.monitor.history.store import HistoryFilter


def occupancy_records(
    history: History, wanted: HistoryFilter, spacing_hz: float | None, centre_hz: float, every_s: float | None
) -> Iterator[dict[str, Any]]:
    """``every_s`` cuts the period into intervals that begin on its multiples. What was not observed has no record."""
    for known in history.coverage(wanted):
        band_hz = known.freq_low_hz, known.freq_high_hz
        since_s, until_s, rows = known.start_s, known.stop_s, 1
        if every_s:
            first, stop = math.floor(since_s / every_s), math.ceil(until_s / every_s)
            since_s, until_s, rows = first * every_s, stop * every_s, max(stop - first, 1)
        part = replace(wanted, since_s=since_s, until_s=until_s, band_hz=band_hz, stream=known.stream)
        yield from _records(known.stream, "band", history.spectrum(part, 1, rows))
        if spacing_hz:
            yield from _records(
                known.stream, "channel", history.channels(part, raster(band_hz, spacing_hz, centre_hz), rows)
            )


def _records(stream: str, kind: str, found: SpectrumGrid | None) -> Iterator[dict[str, Any]]:
    for row, column in np.argwhere(found.observed_s > 0).tolist() if found else ():
        assert found
        low_hz, high_hz = found.bands_hz[column].tolist()
        whole_db = 10 * math.log10((high_hz - low_hz) / found.rbw_hz)
        power_dbfs = float(found.mean_dbfs[row, column]) + whole_db
        levels = {
            "power_dbfs": power_dbfs,
            "power_dbm": power_dbfs + float(found.calibration_db[column]),
            "floor_dbfs": float(found.floor_dbfs[row, column]) + whole_db,
        }
        yield {
            "stream": stream,
            "of": kind,
            "start_s": float(found.times_s[row]),
            "stop_s": float(found.times_s[row + 1]),
            "freq_low_hz": low_hz,
            "freq_high_hz": high_hz,
            "occupancy": float(found.occupancy[row, column]),
            "observed_s": float(found.observed_s[row, column]),
        } | {name: None if math.isnan(level) else level for name, level in levels.items()}
