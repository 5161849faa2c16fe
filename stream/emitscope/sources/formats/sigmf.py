"""Reads SigMF metadata: where a recording's samples are, and its annotations."""

import json
import reprlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any

from emitscope.samples import InputError, Tuning, checked_hertz
from emitscope.sources.formats.names import overridden, typed_format
from emitscope.sources.recording import (
    Capture,
    Opener,
    Recording,
    add_capture,
    checked_channels,
    read_extents,
    whole_samples,
)
from emitscope.sources.source import Overrides
from emitscope.wire import whole_number

META, DATA = ".sigmf-meta", ".sigmf-data"
ARCHIVES = ".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip"
CHANNEL = "emitscope:channel"
SOURCE = "emitscope:source"
"""The file that ``scan --sigmf`` made a recording from, relative to the metadata."""
CHECKSUM = "emitscope:checksum"
"""Of an annotation as ``scan --sigmf`` wrote it."""
MAX_META_BYTES = 2**28
CLOCK_ERROR_S = 0.01
"""Captures whose times disagree with their samples by more than this have a gap between them."""

Fields = Mapping[str, Any]


@dataclass(frozen=True)
class Dataset:
    """Where a recording's bytes lie: a whole file, or a member of an archive."""

    path: Path
    open: Opener
    size: int
    offset: int = 0


@dataclass(frozen=True)
class Annotation:
    """Its indices are those of `Recording.read`, and of what `scan` reports."""

    start_sample: int
    stop_sample: int
    label: str | None
    band_hz: tuple[float, float] | None
    """Including the centre frequency."""
    fields: Fields
    """All of it, as it was written."""


def open_pair(meta: Path, overrides: Overrides) -> Iterator[Recording]:
    document = read_metadata(meta)
    data = meta.with_name(dataset_name(meta.name, document))
    if not data.is_file():
        if document["global"].get("core:metadata_only"):
            raise InputError("the recording is marked core:metadata_only, so it has no samples")
        raise InputError(f"its samples, {data.name}, are not beside it")
    size = data.stat().st_size
    recording = recording_of(meta, document, Dataset(data, lambda: data.open("rb"), size), overrides)
    yield replace(recording, bare=size == recording.sample_count * recording.row_bytes)


def find_metadata(path: Path) -> Path | None:
    """Given either file of a pair, their common stem, or a foreign file that the metadata names as its dataset."""
    ending = path.suffix.lower()
    if ending == META:
        return path
    for meta_ending in (META, META.upper()):
        if (meta := Path(f"{path}{meta_ending}")).is_file() and not path.exists():
            return meta
        for candidate in (meta, path.with_name(path.stem + meta_ending)):
            if candidate.is_file() and (ending == DATA or _describes(candidate, path)):
                return candidate
    return None


def read_metadata(meta: Path) -> dict[str, Any]:
    check_metadata_size(meta.stat().st_size)
    return parse_metadata(meta.read_bytes())


def check_metadata_size(size: int) -> None:
    if size > MAX_META_BYTES:
        raise InputError(f"the metadata is larger than the limit of {MAX_META_BYTES >> 20} MiB")


def parse_metadata(text: bytes) -> dict[str, Any]:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"the metadata is not JSON: {error}") from None
    if not isinstance(document, dict) or not isinstance(document.get("global"), dict):
        raise InputError('the metadata has no "global" object')
    return document


def dataset_name(meta_name: str, document: Fields) -> str:
    """Always that of a sibling: metadata cannot point anywhere else."""
    if (named := document["global"].get("core:dataset")) is None:
        return meta_name[: -len(DATA)] + (DATA.upper() if meta_name.endswith(META.upper()) else DATA)
    name = PureWindowsPath(str(named)).name
    if name in ("", "..") or not name.isprintable():
        raise InputError(f"core:dataset must be a file's name, not {reprlib.repr(named)}")
    return name


def recording_of(path: Path, document: Fields, dataset: Dataset, overrides: Overrides) -> Recording:
    common, listed = document["global"], segments(document, "captures") or [{}]
    format_name = overridden(path, "--format", overrides.format, common.get("core:datatype"))
    if format_name is None:
        raise InputError("the metadata has no core:datatype; give --format")
    if (rate := overridden(path, "--rate", overrides.sample_rate, common.get("core:sample_rate"))) is None:
        raise InputError("the metadata has no core:sample_rate; give --rate")
    overridden(path, "--freq", overrides.center_frequency, listed[0].get("core:frequency"))
    kind, channels = typed_format(format_name), checked_channels(_count(common, "core:num_channels", 1))
    headers, row_bytes = [_count(capture, "core:header_bytes") for capture in listed], kind.sample_bytes * channels
    sample_bytes = max(dataset.size - sum(headers) - _count(common, "core:trailing_bytes"), 0)
    total, offset = whole_samples(dataset.path, sample_bytes, row_bytes), _count(common, "core:offset")
    if (starts := positions(listed, offset)) != sorted(starts):
        raise InputError("the captures are not in order of core:sample_start")
    starts[0] = 0  # whatever comes before the first capture is read as part of it
    if starts[-1] > total:
        raise InputError(f"a capture starts at sample {starts[-1]}, but the dataset holds only {total}")
    captures: list[Capture] = []
    extents, at, lost, centre = [], dataset.offset, offset, 0.0
    for number, (start, stop) in enumerate(zip(starts, [*starts[1:], total], strict=True)):
        if (stated := listed[number].get("core:frequency")) is not None:
            centre = stated
        tuning = Tuning.checked(rate, centre if overrides.center_frequency is None else overrides.center_frequency)
        if number:
            lost += _lost_between(listed[number - 1], listed[number], start - starts[number - 1], tuning.sample_rate)
        if stop > start:
            add_capture(captures, lost, stop - start, tuning)
            lost = 0
        extents.append((at + headers[number], (stop - start) * row_bytes))
        at = sum(extents[-1])
    blocks = partial(read_extents, dataset.open, extents)
    return Recording(path, dataset.path, kind, captures, blocks, channels, metadata=document)


def annotations(recording: Recording) -> list[Annotation]:
    """In the order written. One without a sample count lasts to the end of its capture."""
    listed, found = segments(recording.metadata, "annotations"), []
    for fields, position in zip(listed, positions(listed, recording.offset), strict=True):
        capture, label = recording.capture_at(position), " ".join(str(fields.get("core:label") or "").split())
        count = _count(fields, "core:sample_count", max(capture.position + capture.count - position, 0))
        names = [name for name in ("core:freq_lower_edge", "core:freq_upper_edge") if fields.get(name) is not None]
        edges, start = sorted(checked_hertz(name, fields[name]) for name in names), recording.offset + position
        band = (edges[0], edges[1]) if len(edges) == 2 else None
        found.append(Annotation(start, start + count, label or None, band, fields))
    return found


def segments(document: Fields, name: str) -> list[dict[str, Any]]:
    listed = document.get(name) or []
    if not isinstance(listed, list) or not all(isinstance(segment, dict) for segment in listed):
        raise InputError(f'"{name}" must be a list of objects')
    return listed


def _describes(meta: Path, path: Path) -> bool:
    with suppress(InputError):
        return dataset_name(meta.name, read_metadata(meta)) == path.name
    return False


def positions(listed: Sequence[Fields], offset: int) -> list[int]:
    """Indices should include core:offset, but many writers count from the file's first sample."""
    starts = [_count(segment, "core:sample_start") for segment in listed]
    ours = [CHECKSUM in segment for segment in listed]
    absolute = all(own or start >= offset for own, start in zip(ours, starts, strict=True))
    return [start - offset * (absolute or own) for own, start in zip(ours, starts, strict=True)]


def _lost_between(before: Fields, after: Fields, stored: int, rate: float) -> int:
    """Negative where the stream went backward."""
    if after.get("core:global_index") is not None:
        first = _count(before, "core:global_index", _count(before, "core:sample_start"))
        return _count(after, "core:global_index") - first - stored
    with suppress(KeyError, TypeError, ValueError):  # times are optional, and only advise
        times = [datetime.fromisoformat(capture["core:datetime"]) for capture in (before, after)]
        first_time, second_time = (time.replace(tzinfo=time.tzinfo or UTC) for time in times)
        missing_s = (second_time - first_time).total_seconds() - stored / rate
        error_s = CLOCK_ERROR_S if first_time.microsecond or second_time.microsecond else 1
        if abs(missing_s) > error_s and first_time != second_time:
            return min(round(missing_s * rate), 2**48)
    return 0


def _count(fields: Fields, name: str, default: int = 0) -> int:
    return default if fields.get(name) is None else whole_number(name, fields[name])
