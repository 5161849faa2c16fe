"""The outputs that grow as detections are found: the table, JSON lines and CSV."""

import json
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import TextIO

from emitscope.export.outputs import is_replaceable, output
from emitscope.export.spreadsheet import PARAMS, CsvWriter
from emitscope.records import Detection
from emitscope.samples import InputError
from emitscope.sources.recording import ENDLESS
from emitscope_engines.replacing import WriteError, blamed_on
from emitscope_tools import table
from emitscope_tools.scanning.targets import Target

STANDARD_OUTPUT = "standard output"
CSV_COLUMNS = (
    *("file", "recording", "channel", "emission_id", "label", "confidence", "start_sample", "stop_sample"),
    *("start_s", "duration_s", "freq_low_hz", "freq_high_hz", "snr_db", "in_band_snr_db"),
    *PARAMS,
)

log = logging.getLogger(__name__)


class Printer:
    output: object = STANDARD_OUTPUT
    begun = False

    def begin(self, target: Target, channel: int) -> None:
        recording = target.recording
        self._rate, self.begun = recording.sample_rate, True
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
    def __init__(self, file: TextIO, output: object = STANDARD_OUTPUT) -> None:
        self.output = output
        self._file, self._writer = file, CsvWriter(file, CSV_COLUMNS)

    def add(self, detection: Detection) -> None:
        start, stop = detection.start_sample, detection.stop_sample
        times = {"start_s": start / self._rate, "duration_s": (stop - start) / self._rate}
        self._writer.write(detection.params | detection.to_dict() | times | self._origin)
        self._file.flush()


class Printers(list[Printer]):
    def tell(self, news: Callable[[Printer], None]) -> None:
        for printer in self:
            with blamed_on(printer.output):
                news(printer)


@contextmanager
def csv_file(path: Path, force: bool) -> Iterator[Csv]:
    """If the block raises, an earlier table stays as it was, and the rows so far are kept beside it."""
    with output(path, force) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        printer = Csv(file, path)
        try:
            yield printer
        except BaseException as error:
            if printer.begun and not (isinstance(error, WriteError) and error.output == path):
                with suppress(InputError, WriteError):  # the first error is the one to report
                    _keep_incomplete(draft, path)
            raise


def _keep_incomplete(draft: Path, path: Path) -> None:
    names = (path.with_stem(f"{path.stem}-incomplete{number if number > 1 else ''}") for number in count(1))
    kept = next(filter(is_replaceable, names)) if path.exists() else path
    with output(kept, force=False) as other:
        draft.replace(other)
    log.warning("the scan is incomplete; the rows that it found are in %s", kept)
