"""Writes SigMF. What the core has no field for goes in the declared ``emitscope`` namespace."""

import json
import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from emitscope.export.replacing import replacing
from emitscope.protocol.wire import whole_number
from emitscope.records import Detection
from emitscope.samples import Chunk, InputError, SampleFormat
from emitscope.sources.formats.sigmf import CHECKSUM, DATA, META, Fields, read_metadata, segments
from emitscope.sources.recording import Capture, add_capture, position_of

SPECIFICATION = "1.2.0"
EXTENSION = {"name": "emitscope", "version": "1.0.0", "optional": True}


def annotation(detection: Detection) -> dict[str, Any]:
    return {
        "core:sample_start": int(detection.start_sample),
        "core:sample_count": int(detection.stop_sample - detection.start_sample),
        "core:freq_lower_edge": detection.freq_low_hz,
        "core:freq_upper_edge": detection.freq_high_hz,
        "core:label": detection.label,
        "core:generator": "emitscope",
        "emitscope:confidence": detection.confidence,
        "emitscope:snr_db": detection.snr_db,
        "emitscope:params": detection.params,
    }


def write_recording(
    path: Path,
    chunks: Iterable[Chunk],
    annotations: Iterable[Fields] = (),
    kind: SampleFormat | None = None,
    common: Fields | None = None,
    sealed: bool = False,
) -> Path:
    """One stream's samples and their metadata, in place of any pair of that name. Returns the metadata's path.

    Gaps and retunes become captures. ``annotations`` count samples as the chunks do, and are cut to what is written;
    in the file, samples count from zero. ``kind`` defaults to the chunks' own floats. ``common`` adds global fields.
    A ``sealed`` pair shows `is_untouched` whether it has since been renamed or changed.
    """
    meta, data = pair_paths(path)
    captures: list[Capture] = []
    times_ns: dict[int, int] = {}
    with replacing(data) as draft:
        with draft.open("wb") as file:
            expected = 0
            for chunk in (chunk for chunk in chunks if len(chunk.samples)):
                if captures and chunk.tuning.sample_rate != captures[0].tuning.sample_rate:
                    raise InputError("a SigMF recording has one sample rate, but these samples' rate changes")
                kind, known = kind or SampleFormat.of(chunk.samples.dtype), len(captures)
                add_capture(captures, chunk.first_sample - expected, len(chunk.samples), chunk.tuning)
                expected = chunk.first_sample + len(chunk.samples)
                if len(captures) > known and chunk.time_ns is not None:
                    times_ns[known] = chunk.time_ns
                file.write(kind.encode(chunk.samples).data)
        if not captures or not kind:
            raise InputError("there are no samples to write")
        document = new_document(kind, captures)
        document["global"] |= common or {}
        for number, time_ns in times_ns.items():
            document["captures"][number]["core:datetime"] = iso_time(time_ns)
        document["annotations"] = [placed for fields in annotations if (placed := _placed(fields, captures))]
        if sealed:
            document["global"][CHECKSUM] = _seal(_completed(document), meta, draft)
        write_metadata(meta, document)
    return meta


def is_untouched(meta: Path) -> bool:
    """Whether the pair was written sealed, and is still as it was, under the name that it had."""
    with suppress(OSError, InputError):
        document = read_metadata(meta)
        return document["global"].pop(CHECKSUM, None) == _seal(document, meta, pair_paths(meta)[1])
    return False


def checksum(value: object) -> int:
    return zlib.crc32(json.dumps(value, sort_keys=True, default=np.generic.item).encode())


def new_document(kind: SampleFormat, captures: Sequence[Capture], channels: int = 1) -> dict[str, Any]:
    common = {"core:datatype": kind.name, "core:sample_rate": captures[0].tuning.sample_rate}
    listed = [
        {"core:sample_start": capture.position, "core:frequency": capture.tuning.center_frequency}
        | ({"core:global_index": capture.first_sample} if capture.first_sample != capture.position else {})
        for capture in captures
    ]
    return {"global": common | ({"core:num_channels": channels} if channels > 1 else {}), "captures": listed}


def write_metadata(meta: Path, document: Fields) -> None:
    with replacing(meta.resolve() if meta.is_symlink() else meta) as draft:
        draft.write_bytes(metadata_bytes(document))


def metadata_bytes(document: Fields) -> bytes:
    text = json.dumps(_completed(document), indent=2, ensure_ascii=False, default=np.generic.item)
    return f"{text}\n".encode(errors="backslashreplace")


def pair_paths(path: Path) -> tuple[Path, Path]:
    """The metadata's and the samples'. ``path`` may have either's ending, an archive's, or none."""
    stem = path.with_suffix("") if path.suffix.lower() in (META, DATA, ".sigmf") else path
    if path.suffix in (META.upper(), DATA.upper()):
        return Path(f"{stem}{META.upper()}"), Path(f"{stem}{DATA.upper()}")
    return Path(f"{stem}{META}"), Path(f"{stem}{DATA}")


def iso_time(time_ns: int) -> str:
    seconds, nanoseconds = divmod(time_ns, 10**9)
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%S}.{nanoseconds:09d}Z"


def _completed(document: Fields) -> dict[str, Any]:
    """Adds the version and our namespace, and sorts the annotations. Nothing else of ``document`` is changed."""
    common, extensions = dict(document["global"]), segments(document["global"], "core:extensions")
    common.setdefault("core:version", SPECIFICATION)
    if all(extension.get("name") != EXTENSION["name"] for extension in extensions):
        common["core:extensions"] = [*extensions, EXTENSION]
    ordered = sorted(segments(document, "annotations"), key=_start)
    return {**document, "global": common, "captures": segments(document, "captures"), "annotations": ordered}


def _seal(document: Fields, meta: Path, data: Path) -> int:
    return checksum([document, meta.name, data.stat().st_size])


def _start(fields: Fields) -> int:
    return whole_number("core:sample_start", fields.get("core:sample_start", 0))


def _placed(fields: Fields, captures: Sequence[Capture]) -> Fields | None:
    start = position_of(captures, _start(fields))
    if "core:sample_count" not in fields:
        return {**fields, "core:sample_start": start}
    stop = position_of(captures, _start(fields) + fields["core:sample_count"])
    return {**fields, "core:sample_start": start, "core:sample_count": stop - start} if stop > start else None
