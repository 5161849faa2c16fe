"""WAV and RF64, as receivers write them: two channels are I and Q, and one is a real IF."""

import logging
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import numpy as np

from emitscope.samples import InputError, SampleFormat, sample_format
from emitscope.sources.formats.names import named_tunings, paired_format, tuning_of
from emitscope.sources.recording import Recording, read_extents, steady_recording
from emitscope.sources.source import Overrides

PCM, FLOAT, EXTENSIBLE = 1, 3, 0xFFFE
WAV_COMPONENTS = {(PCM, 1): "u8", (PCM, 2): "i16_le", (PCM, 4): "i32_le", (FLOAT, 4): "f32_le", (FLOAT, 8): "f64_le"}
MAX_NOTE_BYTES = 2**24
"""Of a chunk that follows the samples. What claims to be a larger one is more samples."""
STRAY_BYTES = 1024
"""Taggers leave up to this much after the last chunk."""
CONTENT_PROBES, PROBE_ROWS = 16, 2**12
CENTRE_TOLERANCE = 0.02
"""Of the centre: how closely two statements of one frequency agree."""
_AUDIO_NAME = re.compile(r"_af$|(?<![a-z])audio(?![a-z])|^gqrx_\d{8}_\d{6}_\d+$")
_IQ_NAME = re.compile(r"(?<![a-z])(iq|baseband)(?![a-z])")
_CHUNK_NAME = re.compile(rb"\w[\w ]{3}")

log = logging.getLogger(__name__)


class Packed24(SampleFormat):
    """Three bytes a component, for which SigMF has no name."""

    @property
    def sample_bytes(self) -> int:
        return 3 if self.real else 6

    def decode(self, payload: bytes | memoryview) -> np.ndarray:
        padded = np.zeros((len(payload) // 3, 4), np.uint8)
        padded[:, 1:] = np.frombuffer(payload, np.uint8).reshape(-1, 3)
        return SampleFormat(self.name, self.component, self.real).decode(padded.reshape(-1).data)


@dataclass
class _Chunks:
    notes: dict[bytes, bytes] = field(default_factory=dict)
    data: list[tuple[int, int]] = field(default_factory=list)
    """Offsets and lengths. KiwiSDR writes one for every 512 samples."""


def open_wav(path: Path, overrides: Overrides) -> Iterator[Recording]:
    with path.open("rb") as file:
        if file.read(4) == b"RIFX":
            raise InputError("is a big-endian WAV file (RIFX), which cannot be read; convert it to an ordinary one")
        chunks = _read_chunks(path, file)
    real, channels, rate = _read_format(chunks.notes.get(b"fmt ", b""))
    audio = bool(_AUDIO_NAME.search(path.stem.lower())) and not _IQ_NAME.search(path.stem.lower())
    doubled = channels == 2 and overrides.format is None and _has_equal_channels(path, real, chunks.data)
    if doubled and not audio:
        log.info(
            "%s: its two channels are the same, so it is taken for audio; --format c%s for I and Q", path, real.name[1:]
        )
    paired = channels % 2 == 0 and not (audio or doubled)
    kind, channels = paired_format(path, overrides, real.as_real(not paired), channels // (1 + paired))
    if paired and channels > 1 and overrides.format is None:
        log.info("%s: its channels are taken as I and Q pairs; --format %s separates them", path, real.name)
    if kind.real and (audio or doubled):  # demodulated, so not at the frequency that was tuned
        overrides, centre = Overrides(overrides.sample_rate, overrides.center_frequency or 0.0), None
    else:
        centre = _auxi_centre(chunks.notes.get(b"auxi", b""), named_tunings(path).centres)
    recording = steady_recording(path, kind, tuning_of(path, overrides, rate or None, centre), chunks.data, channels)
    yield recording.only_channel(0) if doubled else recording


def _has_equal_channels(path: Path, real: SampleFormat, extents: list[tuple[int, int]]) -> bool:
    """As a receiver writes its mono audio. I and Q differ, if only by their noise."""
    width, heard = real.sample_bytes, False
    row_count = sum(length for _, length in extents) // (2 * width)
    for row in range(0, row_count, max(row_count // CONTENT_PROBES, 1)):
        block = next(read_extents(lambda: path.open("rb"), extents, 2 * width * row))
        left, right = np.frombuffer(block, f"V{width}", len(block) // (2 * width) * 2).reshape(-1, 2).T
        if (left != right).any():
            return False
        heard = heard or len(np.unique(left[:PROBE_ROWS])) > 2
    return heard


def _read_chunks(path: Path, file: BinaryIO) -> _Chunks:
    chunks, at, end, last = _Chunks(), 12, file.seek(0, 2), b""
    while at < end:
        file.seek(at)
        name, size = struct.unpack("<4sI", file.read(8).ljust(8, b"\0"))
        start, room = at + 8, end - at - 8
        if name == b"data" and room >= 0:
            if size == 0xFFFFFFFF and len(sizes := chunks.notes.get(b"ds64", b"")) >= 16:
                size = int.from_bytes(sizes[8:16], "little")
            if size > room:
                log.warning("%s: it is shorter than its header says; reading what is there", path)
            chunks.data.append((start, min(size, room)))
        elif _CHUNK_NAME.fullmatch(name) and size <= (min(room, MAX_NOTE_BYTES) if chunks.data else room):
            if name in (b"fmt ", b"ds64", b"auxi"):
                chunks.notes.setdefault(name, file.read(min(size, 2**16)))
        elif not chunks.data:
            raise InputError(f"its WAV header is damaged or cut short at byte {at}")
        else:
            _read_past_the_end(path, chunks.data, last == b"data", end)
            break
        at, last = start + size + size % 2, name
    return chunks


def _read_past_the_end(path: Path, data: list[tuple[int, int]], follows_samples: bool, end: int) -> None:
    """A recorder that was killed leaves a size of zero or an old one, and past 4 GiB the size wraps round."""
    start, size = data[-1]
    if follows_samples and len(data) == 1 and (not size or end - start - size > STRAY_BYTES):
        log.warning("%s: its header was never finalised; reading to the end of the file", path)
        data[0] = start, end - start
    else:
        log.warning("%s: the last %d bytes are damaged or not samples, and are left out", path, end - start - size)


def _read_format(chunk: bytes) -> tuple[SampleFormat, int, int]:
    """One component's format, the channels, and the rate."""
    if len(chunk) < 16:
        raise InputError("its WAV header has no format chunk")
    coding, channels, rate, _, row_bytes, bits = struct.unpack_from("<HHIIHH", chunk)
    if coding == EXTENSIBLE:
        coding = int.from_bytes(chunk[24:26], "little")
    width = 4 if (bits, row_bytes) == (24, 4 * channels) else -(-bits // 8)  # some pad each number to four bytes
    if (coding, width) == (PCM, 3):
        return Packed24("ri24_le", np.dtype("<i4"), real=True), channels, rate
    if (coding, width) not in WAV_COMPONENTS:
        raise InputError(f"its WAV coding is {coding} at {bits} bits; only plain integers and floats can be read")
    return sample_format(f"r{WAV_COMPONENTS[coding, width]}"), channels, rate


def _auxi_centre(chunk: bytes, named: set[float]) -> float | None:
    """Its field has 32 bits, so above 4.295 GHz only the name tells how often it has wrapped round."""
    text = chunk.replace(b"\0", b"").lstrip(b"\xff\xfe")
    if text.startswith(b"<"):  # SDR Console's is XML, in UTF-16
        match = re.search(rb'RadioCenterFreq="(\d{1,15})"', text)
        return float(match[1]) if match else None
    if (stated := int.from_bytes(chunk[32:36], "little") * (len(chunk) >= 36)) in (0, 2**31 - 1, 2**31, 2**32 - 1):
        return None  # unset, or where an overflowing conversion ends
    if len(named) != 1 or (centre := min(named)) < 2**32:
        return float(stated)
    unwrapped = stated + round((centre - stated) / 2**32) * 2.0**32
    return unwrapped if abs(unwrapped - centre) < CENTRE_TOLERANCE * centre else centre
