"""DIFI's packets, a profile of VITA 49.2, and their bit-packed samples."""

import re
import struct
from typing import NamedTuple

import numpy as np

from emitscope.samples import InputError, Tuning
from emitscope.sources.source import Overrides

DEPTHS = range(4, 17)
_OUI = b"\x6a\x62\x1e"
_PROLOGUE = struct.Struct(">III4xIQ")
_CONTEXT = struct.Struct(">28xI12xqq8xI4xq12xII4x")
_DATA_TYPE, _CONTEXT_TYPE, _OTHER_TYPES = 1, 4, (5, 6, 7)
_SIGNAL_FIELDS, _VERSION_CLASS = 0x7BB98000, b"\x00\x04"
_GPS, _SAMPLE_COUNT, _PICOSECONDS = 2, 1, 2
_GPS_TO_POSIX_S = 315_964_800 - 18
"""Its epoch, less the leap seconds up to 2017, the latest."""
_PLACEHOLDERS = 100_000_000 << 20, 7_500_000_000 << 20, 20 << 7
"""The IF, RF and level that gr-difi's sink states for any signal."""


class Data(NamedTuple):
    stream_id: int
    counter: int
    seconds: int
    fraction: int
    fraction_in_samples: bool
    """Otherwise it is in picoseconds."""
    payload: memoryview
    payload_bits: int


class Context(NamedTuple):
    stream_id: int
    tuning: Tuning
    depth: int
    """Bits in each of I and Q."""
    sample_loss: bool = False


def is_difi(datagram: bytes | memoryview) -> bool:
    return len(datagram) >= _PROLOGUE.size and datagram[9:12] == _OUI and bool(datagram[0] & 8)


def read_packet(datagram: bytes | memoryview) -> Data | Context | None:
    """None for the kinds that say nothing of the signal."""
    if not is_difi(datagram):
        raise InputError("a datagram is not DIFI: it lacks DIFI's class identifier")
    head, stream_id, class_word, seconds, fraction = _PROLOGUE.unpack_from(datagram)
    kind, epoch, fraction_kind = head >> 28, head >> 22 & 3, head >> 20 & 3
    if (head & 0xFFFF) * 4 != len(datagram):
        raise InputError(f"a DIFI packet claims {(head & 0xFFFF) * 4} bytes, but has {len(datagram)}")
    if kind == _DATA_TYPE:
        if not epoch or fraction_kind not in (_SAMPLE_COUNT, _PICOSECONDS):
            raise InputError("a packet lacks the timestamps that DIFI requires")
        payload = memoryview(datagram)[_PROLOGUE.size : -4 if head >> 26 & 1 else None]
        seconds += _GPS_TO_POSIX_S if epoch == _GPS else 0
        bits = max(8 * len(payload) - (class_word >> 27), 0)
        return Data(stream_id, head >> 16 & 15, seconds, fraction, fraction_kind == _SAMPLE_COUNT, payload, bits)
    if kind in _OTHER_TYPES or (kind == _CONTEXT_TYPE and datagram[14:16] == _VERSION_CLASS):
        return None
    if kind != _CONTEXT_TYPE:
        raise InputError(f"DIFI has no packet of type {kind}")
    return _read_context(stream_id, datagram)


def given_context(stream_id: int, given: Overrides) -> Context | None:
    """For a sender of no context packets: a rate, and a format such as ci12."""
    match = re.fullmatch(r"(?:ci|cs|sc)(\d\d?)(_be|(?<=16)_le)?", (given.format or "").strip().lower())
    if not match or int(match[1]) not in DEPTHS or given.sample_rate is None:
        return None
    return Context(stream_id, Tuning.checked(given.sample_rate, given.center_frequency or 0.0), int(match[1]))


def unpack_samples(packed: bytes, depth: int, count: int) -> np.ndarray:
    """From big-endian values of any depth to complex64, scaled to ±1."""
    # Eight values fill `depth` bytes exactly, so each of the eight is a shift of one strided view.
    groups = -(-count // 4)
    padded, values = packed.ljust(groups * depth + 20, b"\0"), np.empty((groups, 8), np.float32)
    for place in range(8):
        first_byte, first_bit = divmod(place * depth, 8)
        words = np.ndarray((groups,), ">i4", padded, first_byte, (depth,))
        values[:, place] = (words << first_bit) >> (32 - depth)
    values *= 2.0 ** (1 - depth)
    return values.reshape(-1).view(np.complex64)[:count]


def _read_context(stream_id: int, datagram: bytes | memoryview) -> Context:
    if len(datagram) != _CONTEXT.size:
        raise InputError(f"a DIFI context packet has {_CONTEXT.size} bytes, not {len(datagram)}")
    fields, intermediate, centre, level, rate, state, form = _CONTEXT.unpack(datagram)
    if fields & 0x7FFFFFFF != _SIGNAL_FIELDS:
        raise InputError(f"a context packet's fields, {fields:#010x}, are not DIFI's")
    if (depth := (form & 63) + 1) not in DEPTHS or form >> 24 & 31:
        raise InputError(f"DIFI samples are signed integers of 4 to 16 bits; a context packet says {form:#010x}")
    if (intermediate, centre, level) == _PLACEHOLDERS:
        centre = 0
    return Context(stream_id, Tuning.checked(rate / 2**20, centre / 2**20), depth, bool(state >> 12 & 1))
