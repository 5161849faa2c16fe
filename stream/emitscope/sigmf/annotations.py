"""Annotations as they are read, and detections as annotations. What the core lacks is in our own namespace."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from emitscope.records import Detection
from emitscope.samples import checked_hertz
from emitscope.sigmf.metadata import CHECKSUM, Fields, checksum, count_of, positions, segments
from emitscope.sources.recording import Recording

GENERATOR = "emitscope"
_COUNTS = ("_start", "_count", "_id", "channel")
"""The endings of the only fields that are written as whole numbers."""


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


def annotations(recording: Recording) -> list[Annotation]:
    """In the order written. One without a sample count lasts to the end of its capture."""
    listed, found = segments(recording.metadata, "annotations"), []
    for fields, position in zip(listed, positions(listed, recording.offset), strict=True):
        capture, label = recording.capture_at(position), " ".join(str(fields.get("core:label") or "").split())
        count = count_of(fields, "core:sample_count", max(capture.position + capture.count - position, 0))
        names = [name for name in ("core:freq_lower_edge", "core:freq_upper_edge") if fields.get(name) is not None]
        edges, start = sorted(checked_hertz(name, fields[name]) for name in names), recording.offset + position
        band = (edges[0], edges[1]) if len(edges) == 2 else None
        found.append(Annotation(start, start + count, label or None, band, fields))
    return found


def annotation(detection: Detection) -> dict[str, Any]:
    names = {"emitscope:service": detection.service, "emitscope:allocation": detection.allocation}
    return {
        "core:sample_start": int(detection.start_sample),
        "core:sample_count": int(detection.stop_sample - detection.start_sample),
        "core:freq_lower_edge": detection.freq_low_hz,
        "core:freq_upper_edge": detection.freq_high_hz,
        "core:label": detection.label,
        "core:generator": GENERATOR,
        "emitscope:confidence": detection.confidence,
        "emitscope:snr_db": detection.snr_db,
        "emitscope:params": detection.params,
    } | {name: value for name, value in names.items() if value}


def with_checksum(fields: Fields) -> dict[str, Any]:
    return {**fields, CHECKSUM: _checksum(fields)}


def is_generated(fields: Fields) -> bool:
    return fields.get("core:generator") == GENERATOR


def is_unedited(fields: Fields) -> bool:
    """Whether it has our checksum, and still says what we wrote."""
    return fields.get(CHECKSUM) in (_checksum(fields), _checksum(_with_points("", fields)))


def _with_points(name: str, value: Any) -> Any:
    """jq and editors in JavaScript save 1.0 as 1, which is no edit."""
    if isinstance(value, Mapping):
        return {key: _with_points(key, each) for key, each in value.items()}
    if isinstance(value, list):
        return [_with_points(name, each) for each in value]
    return float(value) if type(value) is int and abs(value) < 2**63 and not name.endswith(_COUNTS) else value


def _checksum(fields: Fields) -> int:
    return checksum({name: value for name, value in fields.items() if name != CHECKSUM})
