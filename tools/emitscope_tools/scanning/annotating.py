"""``scan --sigmf``: a SigMF pair with the detections as annotations. Nothing that the user wrote is lost."""

import copy
import json
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

from emitscope.export.replacing import replacing
from emitscope.export.sigmf import annotation, new_document, pair_paths, write_metadata
from emitscope.records import Detection
from emitscope.samples import InputError, SampleFormat, sample_format
from emitscope.sources.formats import sigmf
from emitscope.sources.formats.sigmf import CHANNEL
from emitscope.sources.recording import BLOCK_BYTES, ENDLESS, Blocks, Recording
from emitscope.sources.source import Overrides

PART = "emitscope:source_part"
LAYOUT_FIELDS = ("core:dataset", "core:trailing_bytes", "core:metadata_only", "core:collection")

Found = list[tuple[int, Detection]]
"""Each with its channel."""


@contextmanager
def annotating(recording: Recording, out: Path, found: Found) -> Iterator[Recording]:
    """Refuses an unsafe ``out`` first, and writes ``found`` last. Scan the recording given, which saves a pipe."""
    meta, data = pair_paths(out)
    if meta.exists() and recording.sample_count != ENDLESS and meta.samefile(recording.path):
        sigmf.annotations(recording)  # bad ones are refused before the work, not after it
        if _overridden(recording):
            raise InputError(f"the flags disagree with {meta}, which is left as it is; give --sigmf another name")
        yield recording
        write_metadata(meta, _annotated(sigmf.read_metadata(meta), recording, found))  # with any edits made meanwhile
        return
    source = {sigmf.SOURCE: os.path.relpath(recording.path, meta.parent)}
    source |= {PART: recording.part} if recording.part else {}
    own_data = data.exists() and recording.sample_count != ENDLESS and data.samefile(recording.data)
    if meta.exists():
        earlier = _earlier_output(meta)
        if recording.sample_count == ENDLESS or any(
            earlier.get(key) != source.get(key) for key in (sigmf.SOURCE, PART)
        ):
            raise InputError(f"{meta} describes other samples, so it is left as it is; give --sigmf another name")
    elif data.exists() and not own_data:
        raise InputError(f"{data} holds other samples, so it is left as it is; give --sigmf another name")
    if own_data and not data.is_symlink():
        yield recording
    else:
        with replacing(data) as draft:
            yield from _saving(recording, draft)
    document = sigmf.read_metadata(meta) if meta.exists() else _first_document(recording)
    _retune(document, recording)
    document["global"] |= source
    write_metadata(meta, _annotated(document, recording, found))


def _earlier_output(meta: Path) -> dict[str, Any]:
    try:
        return sigmf.read_metadata(meta)["global"]
    except InputError:
        return {}


def _saving(recording: Recording, draft: Path) -> Iterator[Recording]:
    """A file of bare samples is linked to, and others' samples are copied."""
    if recording.sample_count == ENDLESS:
        with draft.open("wb") as file:
            yield replace(recording, blocks=_copying(recording.blocks, file))
            if not file.truncate(file.tell() - file.tell() % recording.row_bytes):
                raise InputError("holds no samples")
        return
    yield recording
    if recording.bare:
        draft.symlink_to(os.path.relpath(recording.data.resolve(), draft.parent.resolve()))
        return
    with draft.open("wb") as file:
        for _, _, payload in recording.rows(BLOCK_BYTES):
            file.write(payload if recording.format.in_sigmf else recording.format.decode(payload).data)


def _copying(blocks: Blocks, file: BinaryIO) -> Blocks:
    def copied(first_byte: int) -> Iterator[bytes]:
        for block in blocks(first_byte):
            file.write(block)
            yield block

    return copied


def _stored_format(recording: Recording) -> SampleFormat:
    return recording.format if recording.format.in_sigmf else sample_format("cf32_le").as_real(recording.format.real)


def _first_document(recording: Recording) -> dict[str, Any]:
    if not recording.metadata:
        document = new_document(_stored_format(recording), recording.captures, recording.channels)
        if recording.offset:
            document["global"]["core:offset"] = recording.offset
            for capture in document["captures"]:
                capture["core:sample_start"] += recording.offset
        return document
    document = copy.deepcopy(dict(recording.metadata))
    for name in LAYOUT_FIELDS if recording.bare else (*LAYOUT_FIELDS, "core:sha512"):
        document["global"].pop(name, None)
    document["captures"] = sigmf.segments(document, "captures") or [{"core:sample_start": recording.offset}]
    for capture in document["captures"]:
        capture.pop("core:header_bytes", None)
    return document


def _retune(document: dict[str, Any], recording: Recording) -> None:
    """To what the scan used, which flags may have changed."""
    document["global"] |= {"core:datatype": _stored_format(recording).name, "core:sample_rate": recording.sample_rate}
    captures = sigmf.segments(document, "captures")
    for capture, position in zip(captures, sigmf.positions(captures, recording.offset), strict=True):
        centre = recording.capture_at(position).tuning.center_frequency
        if centre or "core:frequency" in capture:
            capture["core:frequency"] = centre


def _overridden(recording: Recording) -> bool:
    """Whether the detections would be out of place in the recording's own metadata."""
    common = recording.metadata["global"]
    lacking = Overrides(
        sample_rate=None if common.get("core:sample_rate") else recording.sample_rate,
        format=None if common.get("core:datatype") else recording.format.name,
    )
    return next(sigmf.open_pair(recording.path, lacking)).captures != recording.captures


def _annotated(document: dict[str, Any], recording: Recording, found: Found) -> dict[str, Any]:
    """An earlier scan's annotations are replaced, unless someone has edited them."""
    kept = [old for old in sigmf.segments(document, "annotations") if old.get(sigmf.CHECKSUM) != _checksum(old)]
    for channel, detection in found:
        new = annotation(detection) | ({CHANNEL: channel} if recording.channels > 1 else {})
        kept.append(new | {sigmf.CHECKSUM: _checksum(new)})
    return document | {"annotations": kept}


def _checksum(fields: dict[str, Any]) -> int:
    others = {name: value for name, value in fields.items() if name != sigmf.CHECKSUM}
    return zlib.crc32(json.dumps(others, sort_keys=True).encode())
