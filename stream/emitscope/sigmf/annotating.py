"""``scan --sigmf``: a SigMF pair with the detections as annotations. Nothing that the user wrote is lost."""

import copy
import os
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

from emitscope.export.outputs import holds, is_replaceable, refusal, register
from emitscope.records import Detection
from emitscope.samples import InputError, SampleFormat, sample_format
from emitscope.sigmf.annotations import annotation, annotations, is_unedited, with_checksum
from emitscope.sigmf.metadata import CHANNEL, CHECKSUM, SOURCE, pair_paths, positions, read_metadata, segments
from emitscope.sigmf.writing import new_document, write_metadata
from emitscope.sources.formats.sigmf import open_pair
from emitscope.sources.recording import BLOCK_BYTES, ENDLESS, Blocks, Recording
from emitscope.sources.source import Overrides
from emitscope_engines.replacing import blamed_on, replacing

PART = "emitscope:source_part"
SOURCE_CHECKSUM = "emitscope:source_checksum"
"""Of the first block of a file that is linked to. It shows a new recording under the old name."""
LAYOUT_FIELDS = ("core:dataset", "core:trailing_bytes", "core:metadata_only", "core:collection", CHECKSUM)

Found = list[tuple[int, Detection]]
"""Each with its channel."""


@contextmanager
def annotating(recording: Recording, out: Path, found: Found, force: bool) -> Iterator[Recording]:
    """Refuses an unsafe ``out`` first, and writes ``found`` last. Scan the recording given, which saves a pipe."""
    meta, data = pair_paths(out)
    piped = recording.sample_count == ENDLESS
    if meta.exists() and not piped and meta.samefile(recording.path):
        annotations(recording)  # bad ones are refused before the work, not after it
        if _overridden(recording):
            raise InputError(f"the flags disagree with {meta}, which is left as it is; give --sigmf another name")
        yield recording
        write_metadata(meta, _annotated(read_metadata(meta), recording, found))  # with any edits made meanwhile
        return
    source = _source_fields(recording, meta)
    vacant = not data.exists() or (data.is_symlink() and not piped and data.samefile(recording.data))
    has_samples = not (vacant or piped) and _holds(data, recording)
    if not (vacant or has_samples or force):
        raise refusal(data, "holds other samples")
    adding = meta.exists() and _adds_to(meta, recording, source, force) and (vacant or has_samples)
    with ExitStack() as drafts:
        if piped:
            yield from _saving_pipe(recording, data, drafts.enter_context(replacing(data)))
        else:
            yield recording
            if not has_samples:
                _link_or_copy(recording, drafts.enter_context(replacing(data)))
        edited = adding and not is_replaceable(meta)
        document = read_metadata(meta) if adding else _first_document(recording)
        _retune(document, recording)
        document["global"] |= source
        write_metadata(meta, _annotated(document, recording, found))
    if not edited:
        register(meta)


def _source_fields(recording: Recording, meta: Path) -> dict[str, Any]:
    fields: dict[str, Any] = {SOURCE: os.path.relpath(recording.path, meta.parent)}
    if recording.part:
        fields[PART] = recording.part
    if recording.bare and recording.sample_count != ENDLESS:
        with recording.data.open("rb") as file:
            fields[SOURCE_CHECKSUM] = zlib.crc32(file.read(BLOCK_BYTES))
    return fields


def _adds_to(meta: Path, recording: Recording, source: dict[str, Any], force: bool) -> bool:
    """Whether to add to an earlier scan's metadata, or else to replace it. Raises if either would lose something."""
    try:
        earlier = read_metadata(meta)
    except InputError:
        earlier = {"global": {}}
    common = earlier["global"]
    if recording.sample_count == ENDLESS or any(common.get(key) != source.get(key) for key in (SOURCE, PART)):
        if not force:
            raise refusal(meta, "describes other samples")
        return False
    if common.get(SOURCE_CHECKSUM) not in (None, source.get(SOURCE_CHECKSUM)):
        if not (force or is_replaceable(meta)):
            raise refusal(meta, "has been edited, and its source recorded anew")
        return False
    _retune(retuned := copy.deepcopy(earlier), recording)
    if retuned != earlier and not (force or is_replaceable(meta)):
        raise refusal(meta, "has been edited, and states another rate, centre or format than this scan uses")
    return True


def _holds(data: Path, recording: Recording) -> bool:
    """Whether it is the recording's own file, or a copy of its samples."""
    return data.samefile(recording.data) or holds(data, _stored_blocks(recording))


def _saving_pipe(recording: Recording, data: Path, draft: Path) -> Iterator[Recording]:
    with draft.open("wb") as file:
        yield replace(recording, blocks=_copying(recording.blocks, file, data))
        if not file.truncate(file.tell() - file.tell() % recording.row_bytes):
            raise InputError("holds no samples")


def _link_or_copy(recording: Recording, draft: Path) -> None:
    """A file of bare samples is linked to, unless it is an alert's capture, which the quota will delete."""
    if recording.bare and CHECKSUM not in recording.metadata.get("global", ()):
        with suppress(OSError):  # exFAT has no links
            draft.symlink_to(os.path.relpath(recording.data.resolve(), draft.parent.resolve()))
            return
    with draft.open("wb") as file:
        file.writelines(_stored_blocks(recording))


def _stored_blocks(recording: Recording) -> Iterator[bytes]:
    for _, _, payload in recording.rows(BLOCK_BYTES):
        yield bytes(payload if recording.format.in_sigmf else recording.format.decode(payload).data)


def _copying(blocks: Blocks, file: BinaryIO, data: Path) -> Blocks:
    def copied(first_byte: int) -> Iterator[bytes]:
        for block in blocks(first_byte):
            with blamed_on(data):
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
    document["captures"] = segments(document, "captures") or [{"core:sample_start": recording.offset}]
    for capture in document["captures"]:
        capture.pop("core:header_bytes", None)
    return document


def _retune(document: dict[str, Any], recording: Recording) -> None:
    """To what the scan used, which flags may have changed."""
    document["global"] |= {"core:datatype": _stored_format(recording).name, "core:sample_rate": recording.sample_rate}
    captures = segments(document, "captures")
    for capture, position in zip(captures, positions(captures, recording.offset), strict=True):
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
    return next(open_pair(recording.path, lacking)).captures != recording.captures


def _annotated(document: dict[str, Any], recording: Recording, found: Found) -> dict[str, Any]:
    """An earlier scan's annotations are replaced, unless someone has edited them."""
    kept = [old for old in segments(document, "annotations") if not is_unedited(old)]
    for channel, detection in found:
        kept.append(with_checksum(annotation(detection) | ({CHANNEL: channel} if recording.channels > 1 else {})))
    return document | {"annotations": kept}
