"""Reads a SigMF recording's metadata."""

import json
from pathlib import Path
from typing import Any

from emitscope.samples import InputError, Tuning, sample_format
from emitscope.sources.recording import Capture, Recording, whole_samples
from emitscope.sources.source import Overrides
from emitscope.wire import whole_number

META, DATA = ".sigmf-meta", ".sigmf-data"
MAX_META_BYTES = 2**28
MAX_CHANNELS = 1024


def open_sigmf(meta: Path, overrides: Overrides) -> Recording:
    common, captures = _read_metadata(meta)
    if common.get("core:metadata_only"):
        raise InputError("the recording is marked core:metadata_only, so it has no samples")
    format_name = overrides.format or common.get("core:datatype")
    rate = common.get("core:sample_rate") if overrides.sample_rate is None else overrides.sample_rate
    if format_name is None:
        raise InputError("the metadata has no core:datatype; give --format")
    if rate is None:
        raise InputError("the metadata has no core:sample_rate; give --rate")
    kind, channels = sample_format(format_name), _count(common, "core:num_channels", 1)
    if not 1 <= channels <= MAX_CHANNELS:
        raise InputError(f"core:num_channels must be from 1 to {MAX_CHANNELS}, not {channels}")
    data = (
        meta.with_name(Path(str(common["core:dataset"])).name) if "core:dataset" in common else meta.with_suffix(DATA)
    )
    if not data.is_file():
        raise InputError(f"its samples, {data.name}, are not beside it")
    headers = [_count(capture, "core:header_bytes", 0) for capture in captures]
    sample_bytes = data.stat().st_size - sum(headers) - _count(common, "core:trailing_bytes", 0)
    row_bytes = kind.sample_bytes * channels
    total, offset = whole_samples(data, max(sample_bytes, 0), row_bytes), _count(common, "core:offset", 0)
    starts = [_count(capture, "core:sample_start", 0) for capture in captures]
    if starts != sorted(starts):
        raise InputError("the captures are not in order of core:sample_start")
    # Indices should include core:offset, but many writers count from the file's first sample.
    starts = [0] + [start - (offset if starts[0] >= offset else 0) for start in starts[1:]]
    if starts[-1] > total:
        raise InputError(f"a capture starts at sample {starts[-1]}, but {data.name} holds only {total}")
    stretches, skipped, centre = [], 0, 0.0
    for capture, header, start, stop in zip(captures, headers, starts, [*starts[1:], total], strict=True):
        skipped += header
        centre = (
            capture.get("core:frequency", centre) if overrides.center_frequency is None else overrides.center_frequency
        )
        stretches.append(
            Capture(skipped + start * row_bytes, offset + start, stop - start, Tuning.checked(rate, centre))
        )
    return Recording(data, kind, stretches, channels)


def _read_metadata(meta: Path) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    if meta.stat().st_size > MAX_META_BYTES:
        raise InputError(f"the metadata is larger than the limit of {MAX_META_BYTES >> 20} MiB")
    try:
        document = json.loads(meta.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"the metadata is not JSON: {error}") from None
    if not isinstance(document, dict) or not isinstance(document.get("global"), dict):
        raise InputError('the metadata has no "global" object')
    captures = document.get("captures") or [{}]
    if not isinstance(captures, list) or not all(isinstance(capture, dict) for capture in captures):
        raise InputError('"captures" must be a list of objects')
    return _without_nulls(document["global"]), [_without_nulls(capture) for capture in captures]


def _without_nulls(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _count(fields: dict[str, Any], name: str, default: int) -> int:
    return whole_number(name, fields.get(name, default))
