"""Detections as a pandas table."""

from collections.abc import Iterable
from typing import Any

from emitscope.records import Detection
from emitscope.sources.recording import Recording

DATAFRAME_COLUMNS = (
    *("emission_id", "label", "confidence", "service", "start_s", "duration_s", "freq_low_hz", "freq_high_hz"),
    *("snr_db", "start_sample", "stop_sample"),
)
"""Every table has these, even an empty one."""


def to_dataframe(detections: Iterable[Detection], recording: Recording | None = None) -> Any:
    """One row a detection, and a column for each field and parameter. A ``recording`` with times adds ``start_utc``."""
    try:
        import pandas
    except ImportError:
        raise ImportError("to_dataframe needs pandas: pip install pandas") from None
    rows = [detection.to_dict() | detection.params for detection in detections]
    others = dict.fromkeys(name for row in rows for name in row if name not in (*DATAFRAME_COLUMNS, "params"))
    table = pandas.DataFrame(rows, columns=[*DATAFRAME_COLUMNS, *others])
    if recording and recording.timestamps:
        times_ns = pandas.array([recording.time_ns(row["start_sample"]) for row in rows], "Int64")
        table.insert(DATAFRAME_COLUMNS.index("start_s"), "start_utc", pandas.to_datetime(times_ns, utc=True))
    return table
