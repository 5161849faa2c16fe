"""SDRangel's own recordings."""

import struct
import zlib
from collections.abc import Iterator
from pathlib import Path

from emitscope.samples import InputError, sample_format
from emitscope.sources.formats.names import paired_format, tuning_of
from emitscope.sources.recording import Recording, stamped, steady_recording
from emitscope.sources.source import Overrides

_HEADER = struct.Struct("<IQQI4xI")
_LEAST_MILLISECONDS = 10**11
"""The start time is in seconds up to SDRangel 6.16.1, and in milliseconds since."""
_FORMATS = {16: "ci16_le", 24: "ci32_le"}


def is_sdriq(start: bytes) -> bool:
    """The header has no signature, but ends in its own CRC."""
    return len(start) >= _HEADER.size and _HEADER.unpack_from(start)[-1] == zlib.crc32(start[: _HEADER.size - 4])


def open_sdriq(path: Path, overrides: Overrides) -> Iterator[Recording]:
    with path.open("rb") as file:
        rate, centre, start, bits, _ = _HEADER.unpack(file.read(_HEADER.size))
    if bits not in _FORMATS:
        raise InputError(f"its header gives {bits}-bit samples, but SDRangel's have 16 or 24")
    kind, channels = paired_format(path, overrides, sample_format(_FORMATS[bits]), 1)
    tuning = tuning_of(path, overrides, rate or None, centre or None)
    recording = steady_recording(path, kind, tuning, [(_HEADER.size, path.stat().st_size - _HEADER.size)], channels)
    yield stamped(recording, start * 10 ** (6 if start >= _LEAST_MILLISECONDS else 9))
