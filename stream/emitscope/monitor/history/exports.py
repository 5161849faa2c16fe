"""Emitters, emissions and alerts as CSV, and emissions as SigMF."""

import re
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TextIO

from emitscope.export.outputs import output, refusal
from emitscope.export.sigmf import annotation, iso_time, metadata_bytes, pair_paths
from emitscope.export.spreadsheet import PARAMS, CsvWriter
from emitscope.records import Detection
from emitscope.samples import InputError

MOST_ANNOTATIONS = 1_000_000
LONGEST_SLIP_S = 1.0
"""If an emission's time and its sample index disagree by more than this, its stream has restarted or paused."""

_SIGNAL = ("label", "confidence", "freq_low_hz", "freq_high_hz", "snr_db")
COLUMNS = {
    "emitters": (
        "id",
        "name",
        "stream",
        "first_seen",
        "last_seen",
        *_SIGNAL,
        "duty",
        "detections",
        "ignored",
        *PARAMS,
    ),
    "emissions": ("emitter_id", "name", "stream", "start", "stop", *_SIGNAL, "start_sample", "stop_sample", *PARAMS),
    "alerts": ("id", "time", "rule", "emitter_id", "name", "stream", "label", *_SIGNAL[2:], "capture"),
}
_TIMES = ("first_seen", "last_seen", "start", "stop", "time")


def write_csv(file: TextIO, table: str, records: Iterable[dict[str, Any]]) -> None:
    writer = CsvWriter(file, COLUMNS[table])
    for record in records:
        times = {name: utc_text(record[f"{name}_s"]) for name in _TIMES if f"{name}_s" in record}
        writer.write(record.get("params", {}) | record | times)


def utc_text(time_s: float) -> str:
    return f"{datetime.fromtimestamp(time_s, UTC):%Y-%m-%dT%H:%M:%S.%f}Z"


def file_name(text: str) -> str:
    """Only what is safe in a file's name on any system, and in a shell."""
    return re.sub(r"[^A-Za-z0-9_-]+", "_", text)[:64]


@dataclass
class _Recording:
    """One stream's emissions at one rate. Samples are counted as the stream counted them, and on across restarts."""

    first: dict[str, Any]
    offset: int = 0
    captures: list[dict[str, Any]] = field(default_factory=list)
    annotations: list[dict[str, Any]] = field(default_factory=list)

    def add(self, record: dict[str, Any]) -> None:
        rate, start = record["sample_rate"], record["start_sample"]
        by_time = self.first["start_sample"] + round((record["start_s"] - self.first["start_s"]) * rate)
        slipped = abs(start + self.offset - by_time) > LONGEST_SLIP_S * rate
        self.offset = by_time - start if slipped else self.offset
        start += self.offset
        if slipped or not self.captures or self.captures[-1]["core:frequency"] != record["center_frequency"]:
            self.captures.append(
                {
                    "core:sample_start": start,
                    "core:frequency": record["center_frequency"],
                    "core:datetime": iso_time(round(record["start_s"] * 1e9)),
                }
            )
        moved = replace(
            Detection.from_dict(record), start_sample=start, stop_sample=record["stop_sample"] + self.offset
        )
        known = {"emitscope:emitter_id": record["emitter_id"], "core:comment": record["name"]}
        self.annotations.append(annotation(moved) | {key: value for key, value in known.items() if value})

    def document(self) -> dict[str, Any]:
        common = {
            "core:datatype": "rf32_le" if self.first["real"] else "cf32_le",
            "core:sample_rate": self.first["sample_rate"],
            "core:metadata_only": True,
            "core:description": f"The history of stream {self.first['stream']}",
        }
        captures = sorted(self.captures, key=lambda capture: capture["core:sample_start"])
        return {"global": common, "captures": captures, "annotations": self.annotations}


def write_sigmf(out: Path, emissions: Iterable[dict[str, Any]], force: bool) -> list[Path]:
    """Metadata without samples. A recording has one rate, so with several streams or rates each gets a file."""
    recordings: dict[tuple[str, float, bool], _Recording] = {}
    for number, record in enumerate(emissions):
        if number == MOST_ANNOTATIONS:
            raise InputError(f"more than {MOST_ANNOTATIONS} emissions match; narrow them down, or use --csv")
        recordings.setdefault((record["stream"], record["sample_rate"], record["real"]), _Recording(record)).add(record)
    if not recordings:
        raise InputError("no emissions match, so there is nothing to write")
    meta = pair_paths(out)[0]
    paths = [meta.with_stem(f"{meta.stem}-{number}-{file_name(key[0])}") for number, key in enumerate(recordings, 1)]
    paths = paths if len(paths) > 1 else [meta]
    with ExitStack() as all_or_none:
        for path, recording in zip(paths, recordings.values(), strict=True):
            if pair_paths(path)[1].exists() and not force:
                raise refusal(path, "belongs to a recording")
            all_or_none.enter_context(output(path, force)).write_bytes(metadata_bytes(recording.document()))
    return paths
