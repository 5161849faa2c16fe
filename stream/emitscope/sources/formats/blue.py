"""X-Midas BLUE files of type 1000: one series of samples."""

import logging
import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from emitscope.samples import InputError, SampleFormat
from emitscope.sources.formats.names import paired_format, rate_of_step, tuning_of
from emitscope.sources.recording import Recording, stamped, steady_recording
from emitscope.sources.source import Overrides

HEADER_BYTES = 512
MAX_KEYWORD_BYTES = 2**22
BYTE_ORDERS = {b"EEEI": "<", b"IEEE": ">"}
BLUE_COMPONENTS = {"B": "i1", "O": "u1", "I": "i2", "U": "u2", "L": "i4", "V": "u4", "X": "i8", "F": "f4", "D": "f8"}
CENTRE_KEYWORDS = (b"CHAN_RF", b"RF_FREQ", b"COL_RF")
"""A channel's centre outranks that of the collector, whose band it was cut from."""
TIME_UNITS = (0, 1)
"""Unstated, or seconds."""
EPOCH_S = -631_152_000
"""Its times count from 1950."""

log = logging.getLogger(__name__)


def open_blue(path: Path, overrides: Overrides) -> Iterator[Recording]:
    with path.open("rb") as file:
        header = file.read(HEADER_BYTES)
        if len(header) < HEADER_BYTES or not {header[4:8], header[8:12]} <= BYTE_ORDERS.keys():
            raise InputError("its BLUE header is cut short, or its numbers are not IEEE ones")
        order = BYTE_ORDERS[header[4:8]]
        detached, keyword_block, keyword_bytes, start, size, file_type, code = struct.unpack_from(
            f"{order}i8xIIddi2s", header, 12
        )
        file.seek(min(keyword_block * HEADER_BYTES, path.stat().st_size))
        centres = _main_centres(header) | _extended_centres(file.read(min(keyword_bytes, MAX_KEYWORD_BYTES)), order)
    step_s, units = struct.unpack_from(f"{order}di", header, 264)
    mode, component = code.decode("latin-1")
    if file_type // 1000 != 1 or units not in TIME_UNITS or mode not in "SC" or component not in BLUE_COMPONENTS:
        raise InputError(
            f"it is BLUE type {file_type}, format {mode + component!r}, in units {units}; "
            "only type 1000 with real or complex samples in time can be read"
        )
    if not (start >= 0 and size >= 0 and start.is_integer() and size.is_integer()):
        raise InputError("its BLUE header does not say where the samples are")
    data = path.with_suffix(".det") if detached else path
    if not data.is_file():
        raise InputError(f"its samples, {data.name}, are not beside it")
    if (held := max(data.stat().st_size - int(start), 0)) < size:
        log.warning("%s: it is shorter than its header says; reading what is there", path)
    if step_s == 1 and overrides.sample_rate is None:
        log.warning("%s: its header has the default rate of 1 S/s; give --rate for true times and frequencies", path)
    rate = rate_of_step(step_s) if step_s != 1 or overrides.sample_rate is None else None
    keyword = next((keyword for keyword in CENTRE_KEYWORDS if centres.get(keyword)), b"")
    if (centre := centres.get(keyword)) and mode == "S" and keyword != b"RF_FREQ":
        centre -= (overrides.sample_rate or rate or 0) / 4  # REDHAWK's keywords give the middle of a real band
    stated = SampleFormat.of(np.dtype(BYTE_ORDERS[header[8:12]] + BLUE_COMPONENTS[component])).as_real(mode == "S")
    kind, channels = paired_format(path, overrides, stated, 1)
    tuning = tuning_of(path, overrides, rate, centre)
    recording = steady_recording(data, kind, tuning, [(int(start), min(int(size), held))], channels)
    yield stamped(replace(recording, path=path), _start_ns(header, order))


def _start_ns(header: bytes, order: str) -> int | None:
    """The time code, and the first sample's offset from it."""
    seconds = [struct.unpack_from(f"{order}d", header, at)[0] for at in (56, 256)]
    if not all(abs(each) < 2**40 for each in seconds):
        return None
    return round((seconds[0] + EPOCH_S) * 1e6) * 1000 + round(seconds[1] * 1e9)


def _main_centres(header: bytes) -> dict[bytes, float]:
    centres = {}
    for keyword in header[164:256].split(b"\0"):
        name, _, value = keyword.partition(b"=")
        with suppress(ValueError):
            centres[name.upper()] = float(value)
    return centres


def _extended_centres(keywords: bytes, order: str) -> dict[bytes, float]:
    """Each keyword is its length, the length of all but its value, its name's length, its type, value and name."""
    centres, at = dict[bytes, float](), 0
    while at + 8 <= len(keywords):
        length, beside_value, name_bytes, code = struct.unpack_from(f"{order}IHBc", keywords, at)
        if not 8 <= beside_value <= length:
            break
        name_at = at + 8 + length - beside_value
        if (name := keywords[name_at : name_at + name_bytes].upper()) in CENTRE_KEYWORDS:
            value, kind = keywords[at + 8 : name_at], BLUE_COMPONENTS.get(code.decode("latin-1"))
            with suppress(ValueError, IndexError):
                centres.setdefault(name, float(np.frombuffer(value, order + kind)[0] if kind else value.rstrip(b"\0")))
        at += length
    return centres
