"""Writes a SigMF pair, or its metadata alone."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from emitscope.samples import Chunk, InputError, SampleFormat
from emitscope.sigmf.annotations import is_generated, with_checksum
from emitscope.sigmf.metadata import CHECKSUM, Fields, checksum, count_of, iso_time, pair_paths, read_metadata, segments
from emitscope.sources.recording import Capture, add_capture, position_of
from emitscope_engines.replacing import replacing

SPECIFICATION = "1.2.0"
EXTENSION = {"name": "emitscope", "version": "1.0.0", "optional": True}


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
        document["annotations"] = [
            with_checksum(placed) if is_generated(placed) and CHECKSUM not in placed else placed
            for fields in annotations
            if (placed := _placed(fields, captures))
        ]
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
    return count_of(fields, "core:sample_start")


def _placed(fields: Fields, captures: Sequence[Capture]) -> Fields | None:
    start = position_of(captures, _start(fields))
    if "core:sample_count" not in fields:
        return {**fields, "core:sample_start": start}
    stop = position_of(captures, _start(fields) + fields["core:sample_count"])
    return {**fields, "core:sample_start": start, "core:sample_count": stop - start} if stop > start else None
