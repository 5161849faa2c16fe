"""The outputs that grow as detections are found: the table, JSON lines and CSV."""

import json
from typing import TextIO

from emitscope.export.spreadsheet import PARAMS, CsvWriter
from emitscope.records import Detection
from emitscope.sources.recording import ENDLESS
from emitscope_tools import table
from emitscope_tools.scanning.targets import Target

CSV_COLUMNS = (
    *("file", "recording", "channel", "emission_id", "label", "confidence", "start_sample", "stop_sample"),
    *("start_s", "duration_s", "freq_low_hz", "freq_high_hz", "snr_db", "in_band_snr_db"),
    *PARAMS,
)


class Printer:
    def begin(self, target: Target, channel: int) -> None:
        recording = target.recording
        self._rate = recording.sample_rate
        self._origin: dict[str, object] = {"file": str(target.path)}
        self._origin |= {"recording": recording.part} if recording.part else {}
        self._origin |= {"channel": channel} if recording.channels > 1 else {}

    def add(self, detection: Detection) -> None:
        raise NotImplementedError

    def end(self) -> None:
        pass


class Table(Printer):
    def begin(self, target: Target, channel: int) -> None:
        super().begin(target, channel)
        self._count, recording = 0, target.recording
        length = table.with_prefix(recording.sample_count / self._rate, "s")
        length = "a stream" if recording.sample_count == ENDLESS else length
        rate = table.with_prefix(self._rate, "S/s", 7)
        print(f"{target.title(channel)}: {length} of {recording.format.name} at {rate}", flush=True)

    def add(self, detection: Detection) -> None:
        if not self._count:
            print(table.HEADER)
        self._count += 1
        print(table.row(detection, self._rate), flush=True)

    def end(self) -> None:
        print(f"{self._count} emission{'' if self._count == 1 else 's'}", flush=True)


class JsonLines(Printer):
    def add(self, detection: Detection) -> None:
        print(json.dumps(detection.to_dict() | self._origin), flush=True)


class Csv(Printer):
    def __init__(self, file: TextIO) -> None:
        self._file, self._writer = file, CsvWriter(file, CSV_COLUMNS)

    def add(self, detection: Detection) -> None:
        start, stop = detection.start_sample, detection.stop_sample
        times = {"start_s": start / self._rate, "duration_s": (stop - start) / self._rate}
        self._writer.write(detection.params | detection.to_dict() | times | self._origin)
        self._file.flush()
