"""What GNU Radio's File Meta Sink writes: a header for each segment, before its samples or in ``NAME.hdr``."""

import logging
import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from emitscope.protocol.wire import whole_number
from emitscope.samples import InputError, SampleFormat, Tuning, checked_hertz
from emitscope.sources.formats.names import overridden, paired_format, tuning_of
from emitscope.sources.formats.segments import Segment, recordings_by_rate
from emitscope.sources.radios.gnuradio_tags import read_dict, time_ns
from emitscope.sources.radios.timeline import CLOCK_ERROR_S, LONGEST_SKIP_S
from emitscope.sources.recording import Dataset, Recording, whole_samples
from emitscope.sources.source import Overrides

DETACHED = ".hdr"
FILE_META_SIGNATURE = rb"[\x07\x09]\x07\x02\0.(strt|bytes|rx_rate|rx_time|version|size|type|cplx)"
FIXED_BYTES, MAX_META_HEADER_BYTES = 149, 2**16
_TYPES = ("i1", "<i2", "<i4", "<i4", "<i8", "<f4", "<f8")

Header = dict[str, Any]

log = logging.getLogger(__name__)


def detached_header(data: Path) -> Path:
    return data.with_name(data.name + DETACHED)


def open_file_meta(path: Path, overrides: Overrides) -> Iterator[Recording]:
    """``path`` is the file with the headers."""
    data = path.with_suffix("") if path.suffix == DETACHED else path
    if not data.is_file():
        raise InputError(f"its samples, {data.name}, are not beside it")
    dataset = Dataset(data, lambda: data.open("rb"), data.stat().st_size)
    with path.open("rb") as file:
        listed = [segment for segment in _headers(path, file, dataset) if segment[2]]
    if not listed:
        raise InputError("holds no samples")
    first = listed[0][0]
    stated = _format(first)
    kind, channels = paired_format(path, overrides, stated, 1)
    overridden(path, "--rate", overrides.sample_rate, first.get("rx_rate"))
    tunings, gaps, segments = _Tunings(data, overrides, first), _Gaps(), []
    for header, offset, length in listed:
        count, tuning = whole_samples(data, length, kind.sample_bytes * channels), tunings.of(header)
        lost = gaps.lost_before(header, count, tuning.sample_rate)
        segments.append(Segment(offset, count, tuning, lost, time_ns(header.get("rx_time"))))
    yield from (replace(each, path=path) for each in recordings_by_rate(dataset, kind, channels, segments))


def _headers(path: Path, file: BinaryIO, dataset: Dataset) -> Iterator[tuple[Header, int, int]]:
    """Each with the offset and length of its samples."""
    inline, end, at, offset = dataset.path == path, path.stat().st_size, 0, 0
    while at < end:
        if at and end - at < FIXED_BYTES:
            log.warning("%s: it ends in the middle of a header; reading what comes before", path)
            return
        header, at = _read_header(file, at)
        offset, length = at if inline else offset, whole_number("bytes", header.get("bytes"))
        if not length and not (at < end and _begins_header(file, at)):  # the sink was killed before it wrote the length
            yield header, offset, dataset.size - offset
            return
        if offset + length > dataset.size:
            log.warning("%s: it is shorter than its header says; reading what is there", dataset.path)
            yield header, offset, max(dataset.size - offset, 0)
            return
        yield header, offset, length
        at, offset = at + length * inline, offset + length


def _read_header(file: BinaryIO, at: int) -> tuple[Header, int]:
    """With its extra keys, and where it ends."""
    file.seek(at)
    try:
        fixed = read_dict(file.read(FIXED_BYTES))
        if not FIXED_BYTES <= (size := whole_number("strt", fixed.get("strt"))) <= MAX_META_HEADER_BYTES:
            raise InputError(f"it claims {size} bytes, and the limit is {MAX_META_HEADER_BYTES >> 10} KiB")
        return (read_dict(file.read(size - FIXED_BYTES)) if size > FIXED_BYTES else {}) | fixed, at + size
    except InputError as error:
        raise InputError(f"its GNU Radio header at byte {at} is damaged: {error}") from None


def _begins_header(file: BinaryIO, at: int) -> bool:
    try:
        return bool(_read_header(file, at))
    except InputError:
        return False


def _format(header: Header) -> SampleFormat:
    """An item of several samples is a vector of consecutive ones."""
    if (number := whole_number("type", header.get("type"))) >= len(_TYPES):
        raise InputError(f"GNU Radio has no file type {number}")
    kind = SampleFormat.of(np.dtype(_TYPES[number])).as_real(not header.get("cplx"))
    if whole_number("size", header.get("size")) % kind.sample_bytes:
        raise InputError(f"its header says {kind.name}, but items of {header['size']} bytes; check the sink's type")
    return kind


class _Tunings:
    """The sink knows the centre only from an ``rx_freq`` tag, or from its extra dictionary."""

    def __init__(self, path: Path, overrides: Overrides, first: Header) -> None:
        rate, centre = overrides.sample_rate or _hertz(first, "rx_rate"), _hertz(first, "rx_freq")
        self._given = overrides
        self._first = tuning_of(path, Overrides(center_frequency=overrides.center_frequency), rate, centre)

    def of(self, header: Header) -> Tuning:
        rate = self._given.sample_rate or _hertz(header, "rx_rate") or self._first.sample_rate
        stated = _hertz(header, "rx_freq") if self._given.center_frequency is None else None
        return Tuning.checked(rate, self._first.center_frequency if stated is None else stated)


def _hertz(header: Header, key: str) -> float | None:
    return checked_hertz(key, header[key]) if key in header else None


class _Gaps:
    """Only a radio's own ``rx_time`` shows an overflow. The sink repeats the last one, or adds the last segment."""

    def __init__(self) -> None:
        self._last_ns: int | None = None
        self._expected_ns = 0
        self._last_duration_s = 0.0

    def lost_before(self, header: Header, count: int, rate: float) -> int:
        stated_ns, lost = time_ns(header.get("rx_time")) or 0, 0
        tolerance_s = max(CLOCK_ERROR_S, 1.5 / rate)
        step_s = math.nan if self._last_ns is None else (stated_ns - self._last_ns) / 1e9
        if not (step_s == 0 or abs(step_s - self._last_duration_s) <= tolerance_s):
            late_s = 0.0 if self._last_ns is None else (stated_ns - self._expected_ns) / 1e9
            lost, self._expected_ns = round(late_s * rate) * (tolerance_s < late_s < LONGEST_SKIP_S), stated_ns
        self._last_ns, self._last_duration_s = stated_ns, count / rate
        self._expected_ns += round(self._last_duration_s * 1e9)
        return lost
