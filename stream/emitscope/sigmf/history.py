"""A history's emissions as SigMF metadata without samples."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from emitscope.export.outputs import output, refusal
from emitscope.records import Detection
from emitscope.samples import InputError
from emitscope.sigmf.annotations import annotation, with_checksum
from emitscope.sigmf.metadata import iso_time, pair_paths
from emitscope.sigmf.writing import metadata_bytes
from emitscope.text import file_name

MOST_ANNOTATIONS = 1_000_000
LONGEST_SLIP_S = 1.0
"""If an emission's time and its sample index disagree by more than this, its stream has restarted or paused."""


@dataclass
class _Document:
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
        self.annotations.append(
            with_checksum(annotation(moved) | {key: value for key, value in known.items() if value})
        )

    def fields(self) -> dict[str, Any]:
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
    documents: dict[tuple[str, float, bool], _Document] = {}
    for number, record in enumerate(emissions):
        if number == MOST_ANNOTATIONS:
            raise InputError(f"more than {MOST_ANNOTATIONS} emissions match; narrow them down, or use --csv")
        documents.setdefault((record["stream"], record["sample_rate"], record["real"]), _Document(record)).add(record)
    if not documents:
        raise InputError("no emissions match, so there is nothing to write")
    meta = pair_paths(out)[0]
    paths = [meta.with_stem(f"{meta.stem}-{number}-{file_name(key[0])}") for number, key in enumerate(documents, 1)]
    paths = paths if len(paths) > 1 else [meta]
    with ExitStack() as all_or_none:
        for path, document in zip(paths, documents.values(), strict=True):
            if pair_paths(path)[1].exists() and not force:
                raise refusal(path, "belongs to a recording")
            all_or_none.enter_context(output(path, force)).write_bytes(metadata_bytes(document.fields()))
    return paths
