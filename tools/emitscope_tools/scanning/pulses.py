"""``scan --pulses``: a row for each single pulse, written as it is found."""

from collections.abc import Callable
from typing import TextIO

import numpy as np

from emitscope.export.spreadsheet import CsvWriter, utc_text
from emitscope.records import Detection
from emitscope_tools.scanning.printing import Printer

PULSE_CSV_COLUMNS = (
    *("file", "recording", "channel", "emission_id", "start_sample", "start_s", "width_s"),
    *("power_dbfs", "power_dbm", "frequency_hz", "start_utc"),
)


class PulseList(Printer):
    def __init__(self, file: TextIO, output: object) -> None:
        self.output, self._writer = output, CsvWriter(file, PULSE_CSV_COLUMNS)

    def add(self, detection: Detection, emissions: int | None = None) -> None:
        pass

    def add_pulses(self, pulses: np.ndarray, trains: list[Detection], keeps: Callable[[Detection], bool]) -> None:
        recording, rate_hz = self._recording, self._recording.sample_rate
        by_id = {each.emission_id: each for each in trains}
        for number, start_s, width_s, power_dbfs, frequency_hz in pulses.tolist():
            train = by_id[int(number)]
            if not keeps(train):
                continue
            stream_sample = round(start_s * rate_hz)
            sample = recording.file_sample(stream_sample)
            row = {
                "emission_id": train.emission_id,
                "start_sample": sample,
                "start_s": start_s + (sample - stream_sample) / rate_hz,
                "width_s": width_s,
                "power_dbfs": power_dbfs,
                "frequency_hz": frequency_hz,
            }
            if "power_dbm" in train.params:
                row["power_dbm"] = power_dbfs + train.params["power_dbm"] - train.params["power_dbfs"]
            time_ns = recording.time_ns(sample)
            self._writer.write(row | self._origin | {"start_utc": time_ns and utc_text(time_ns / 1e9)})
