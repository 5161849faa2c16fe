"""CSV in which text stays text."""

import csv
from collections.abc import Mapping, Sequence
from typing import Any, TextIO

from emitscope.text import printable

PARAMS = (
    *("carrier_hz", "period_s", "pulse_width_s", "sweep_hz", "symbol_rate_hz", "tones_hz", "depth"),
    "snr_is_lower_bound",
)
"""Of a detection's ``params``, those that have a column in every table."""
FORMULA_STARTS = ("=", "+", "-", "@")


class CsvWriter:
    """Writes the heading at once. Open ``file`` with ``newline=""``."""

    def __init__(self, file: TextIO, columns: Sequence[str]) -> None:
        # Text is always quoted, so a spreadsheet that splits at semicolons finds no formula within it either.
        self._writer, self._columns = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n"), columns
        csv.writer(file, lineterminator="\n").writerow(columns)

    def write(self, row: Mapping[str, Any]) -> None:
        """A missing value is left empty, and one that has no column is left out."""
        self._writer.writerow([_cell(row.get(column)) for column in self._columns])


def _cell(value: Any) -> Any:
    if isinstance(value, list | tuple):
        value = f"[{' '.join(map(str, value))}]"
    if isinstance(value, str):
        return printable(f"'{value}" if value.lstrip().startswith(FORMULA_STARTS) else value)
    return value
