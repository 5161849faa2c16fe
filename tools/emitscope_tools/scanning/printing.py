"""The outputs that grow as detections are found: the table, JSON lines and CSV."""

import json
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from emitscope.export.outputs import is_replaceable, output
from emitscope.export.spreadsheet import PARAMS, CsvWriter, utc_text
from emitscope.records import Detection
from emitscope.samples import InputError
from emitscope.sources.recording import ENDLESS
from emitscope_engines.replacing import WriteError, blamed_on
from emitscope_tools import table
from emitscope_tools.scanning.targets import Target

STANDARD_OUTPUT_NAME = "standard output"
CSV_COLUMNS = (
    *("file", "recording", "channel", "emission_id", "label", "confidence", "start_sample", "stop_sample"),
    *("start_s", "duration_s", "freq_low_hz", "freq_high_hz", "snr_db", "in_band_snr_db"),
    *PARAMS,
    *("start_utc", "service", "allocation"),
)
EMITTER_COLUMNS = (*CSV_COLUMNS[:3], "emitter_id", "emissions", *CSV_COLUMNS[4:])

log = logging.getLogger(__name__)


class Printer:
    output: object = STANDARD_OUTPUT_NAME
    begun = False

    def begin(self, target: Target, channel: int) -> None:
        recording = target.recording
        self._recording, self.begun = recording, True
        self._origin: dict[str, object] = {"file": str(target.path)}
        self._origin |= {"recording": recording.part} if recording.part else {}
        self._origin |= {"channel": channel} if recording.channels > 1 else {}

    def add(self, detection: Detection, emissions: int | None = None) -> None:
        """With a number of ``emissions``, it is an emitter."""
        raise NotImplementedError

    def add_pulses(self, pulses: np.ndarray, trains: list[Detection], keeps: Callable[[Detection], bool]) -> None:
        """Rows of `PULSE_COLUMNS`, and the detections that they belong to."""

    def end(self) -> None:
        pass

    def _record(self, detection: Detection, emissions: int | None) -> dict[str, Any]:
        record = detection.to_dict() | self._origin
        if (time_ns := self._recording.time_ns(detection.start_sample)) is not None:
            record["start_utc"] = utc_text(time_ns / 1e9)
        if emissions:
            del record["emission_id"]
            record["emissions"] = emissions
        return record


class TablePrinter(Printer):
    def __init__(self, emitters: bool) -> None:
        self._noun = "emitter" if emitters else "emission"
        self._header = f"{'id':>4} {'emissions':>9} {'duty':>5}  " * emitters + table.HEADER

    def begin(self, target: Target, channel: int) -> None:
        super().begin(target, channel)
        self._count, recording = 0, target.recording
        length = table.with_prefix(recording.duration_s, "s")
        length = "a stream" if recording.sample_count == ENDLESS else length
        rate = table.with_prefix(recording.sample_rate, "S/s", 7)
        when = f", from {start:%Y-%m-%d %H:%M:%S} UTC" if (start := recording.start_time) else ""
        print(f"{target.title(channel)}: {length} of {recording.format.name} at {rate}{when}", flush=True)

    def add(self, detection: Detection, emissions: int | None = None) -> None:
        if not self._count:
            print(self._header)
        self._count += 1
        lead = f"{detection.emitter_id:4} {emissions:9} {detection.params['duty']:5.0%}  " if emissions else ""
        print(lead + table.row(detection), flush=True)

    def end(self) -> None:
        print(f"{self._count} {self._noun}{'' if self._count == 1 else 's'}", flush=True)


class JsonLines(Printer):
    def add(self, detection: Detection, emissions: int | None = None) -> None:
        print(json.dumps(self._record(detection, emissions)), flush=True)


class Csv(Printer):
    def __init__(self, file: TextIO, emitters: bool, output: object = STANDARD_OUTPUT_NAME) -> None:
        self.output = output
        self._file, self._writer = file, CsvWriter(file, EMITTER_COLUMNS if emitters else CSV_COLUMNS)

    def add(self, detection: Detection, emissions: int | None = None) -> None:
        self._writer.write(detection.params | self._record(detection, emissions))
        self._file.flush()


class Printers(list[Printer]):
    def tell(self, news: Callable[[Printer], None]) -> None:
        for printer in self:
            with blamed_on(printer.output):
                news(printer)


@contextmanager
def csv_file(path: Path, begin: Callable[[TextIO], Printer], force: bool) -> Iterator[Printer]:
    """If the block raises, an earlier table stays as it was, and the rows so far are kept beside it."""
    with output(path, force) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        printer = begin(file)
        try:
            yield printer
        except BaseException as error:
            if printer.begun and not (isinstance(error, WriteError) and error.output == path):
                with suppress(InputError, WriteError, OSError):  # the first error is the one to report
                    file.close()  # so that it is whole, and is known later for one of ours
                    _keep_incomplete(draft, path)
            raise


def _keep_incomplete(draft: Path, path: Path) -> None:
    names = (path.with_stem(f"{path.stem}-incomplete{number if number > 1 else ''}") for number in count(1))
    kept = next(filter(is_replaceable, names)) if path.exists() else path
    with output(kept, force=False) as other:
        draft.replace(other)
    log.warning("the scan is incomplete; the rows that it found are in %s", kept)
