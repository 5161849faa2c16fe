"""CSV in which text stays text, and numbers have no more digits than were measured."""

import csv
import math
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, TextIO

from emitscope.text import printable

PARAMS = (
    *("carrier_hz", "period_s", "pulse_width_s", "sweep_hz", "symbol_rate_hz", "tones_hz", "depth"),
    *("snr_is_lower_bound", "power_dbfs", "peak_dbfs", "power_dbm", "occupied_bandwidth_hz", "clipped"),
    *("past_band_edge", "duty", "pulse_count", "intervals_s", "jitter_s", "scan_period_s"),
)
"""Of a detection's ``params``, those that have a column in every table. New ones go last."""
FORMULA_STARTS = ("=", "+", "-", "@")
DIGITS = {"db": (2, 0), "dbfs": (2, 0), "dbm": (2, 0), "hz": (1, 6), "s": (9, 6)}
"""By the unit that ends a column's name: the decimal places and the significant digits that are kept at least."""
OTHER_DIGITS = 3, 3


class CsvWriter:
    """Writes the heading at once, with each column once. Open ``file`` with ``newline=""``."""

    def __init__(self, file: TextIO, columns: Sequence[str]) -> None:
        columns = list(dict.fromkeys(columns))
        # Text is always quoted, so a spreadsheet that splits at semicolons finds no formula within it either.
        self._writer, self._columns = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n"), columns
        csv.writer(file, lineterminator="\n").writerow(columns)

    def write(self, row: Mapping[str, Any]) -> None:
        """A missing value is left empty, and one that has no column is left out."""
        self._writer.writerow([_cell(column, row.get(column)) for column in self._columns])


def utc_text(time_s: float) -> str:
    return f"{datetime.fromtimestamp(time_s, UTC):%Y-%m-%dT%H:%M:%S.%f}Z"


def _rounded(column: str, value: Any) -> Any:
    if not (isinstance(value, float) and value and math.isfinite(value)):
        return value
    places, significant = DIGITS.get(column.rpartition("_")[2], OTHER_DIGITS)
    return round(value, max(places, significant - 1 - math.floor(math.log10(abs(value)))) if significant else places)


def _cell(column: str, value: Any) -> Any:
    if isinstance(value, list | tuple):
        value = f"[{' '.join(str(_rounded(column, each)) for each in value)}]"
    if isinstance(value, str):
        return printable(f"'{value}" if value.lstrip().startswith(FORMULA_STARTS) else value)
    return _rounded(column, value)
