"""A history's records as CSV."""

from collections.abc import Iterable
from typing import Any, TextIO

from emitscope.export.spreadsheet import PARAMS, CsvWriter, utc_text

_SIGNAL = ("label", "confidence", "freq_low_hz", "freq_high_hz", "snr_db")
_KIND = ("service", "allocation")
_POWERS = ("power_dbfs", "power_dbm")
EXPORT_COLUMNS = {
    "emitters": (
        *("id", "name", "stream", "first_seen", "last_seen", *_SIGNAL, "duty", "detections", "ignored"),
        *(name for name in PARAMS if name != "duty"),
        *(*_KIND, "on_s", "occupancy", "in_band_snr_db"),
    ),
    "emissions": (
        *("emitter_id", "name", "stream", "start", "stop", *_SIGNAL, "start_sample", "stop_sample"),
        *(*PARAMS, *_KIND, "in_band_snr_db"),
    ),
    "alerts": (
        *("id", "time", "rule", "emitter_id", "name", "stream", "label", *_SIGNAL[2:], "capture"),
        *("cause", *_POWERS, "in_band_snr_db", *_KIND),
    ),
    "occupancy": ("stream", "of", "start", "stop", *_SIGNAL[2:4], "occupancy", "observed_s", *_POWERS, "floor_dbfs"),
    "gaps": ("stream", "start", "stop", "missing_s", "cause"),
    "levels": ("start", "stop", "on_s", "detections", *_POWERS, "highest_dbfs", "peak_dbfs", "snr_db"),
}
_TIMES = ("first_seen", "last_seen", "start", "stop", "time")


def write_csv(file: TextIO, table: str, records: Iterable[dict[str, Any]]) -> None:
    writer = CsvWriter(file, EXPORT_COLUMNS[table])
    for record in records:
        times = {name: utc_text(record[f"{name}_s"]) for name in _TIMES if f"{name}_s" in record}
        writer.write(record.get("params", {}) | record | times)
