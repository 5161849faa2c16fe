"""Stored samples of any format, read a chunk at a time."""

import logging
import reprlib
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from io import BufferedIOBase
from operator import attrgetter
from pathlib import Path
from typing import IO, Any

import numpy as np

from emitscope.protocol.wire import MAX_SAMPLE_INDEX
from emitscope.samples import Chunk, InputError, SampleFormat, Tuning
from emitscope.sources.misreading import FormatCheck

BLOCK_BYTES = 2**21
MAX_CHANNELS = 1024
ENDLESS = MAX_SAMPLE_INDEX
"""The sample count of a pipe."""

log = logging.getLogger(__name__)

Blocks = Callable[[int], Iterator[bytes]]
"""From a given byte on, the samples alone, in pieces of any size."""
Opener = Callable[[], AbstractContextManager[IO[bytes] | BufferedIOBase]]


@dataclass(frozen=True)
class Dataset:
    """Where a recording's bytes lie: a whole file, or a member of an archive."""

    path: Path
    open: Opener
    size: int
    offset: int = 0
    plain: bool = True
    """Whether they are stored as they are, and not compressed."""


@dataclass(frozen=True)
class Capture:
    """A stretch of a recording with one tuning and no gap."""

    position: int
    """How many samples are stored before it."""
    first_sample: int
    """Its index in the stream that was recorded, which counts lost samples too."""
    count: int
    tuning: Tuning


@dataclass(frozen=True)
class Recording:
    """Samples at one rate. A file may hold several."""

    path: Path
    """The file that describes it."""
    data: Path
    """The file that holds its samples."""
    format: SampleFormat
    captures: Sequence[Capture]
    blocks: Blocks
    channels: int = 1
    """Interleaved sample by sample."""
    part: str = ""
    """Its name within the file, if that holds several."""
    seekable: bool = True
    """Whether reading can begin in the middle without working through what comes before."""
    bare: bool = False
    """Whether `data` holds the samples and not a byte more."""
    metadata: Mapping[str, Any] = field(default_factory=dict)
    """Its SigMF document, if it has one."""

    def __post_init__(self) -> None:
        if not self.captures:
            raise InputError("holds no samples")

    @property
    def sample_count(self) -> int:
        """In each channel."""
        return self.captures[-1].position + self.captures[-1].count

    @property
    def sample_rate(self) -> float:
        return self.captures[0].tuning.sample_rate

    @property
    def offset(self) -> int:
        """The index of the first sample."""
        return self.captures[0].first_sample

    @property
    def row_bytes(self) -> int:
        return self.format.sample_bytes * self.channels

    def capture_at(self, position: int) -> Capture:
        return self.captures[self._capture_number(position)]

    def file_sample(self, stream_sample: int) -> int:
        """A chunk's index, which counts lost samples, as an index into the file, which does not."""
        return self.offset + position_of(self.captures, stream_sample)

    def read(self, start_sample: int, stop_sample: int, channel: int = 0) -> np.ndarray:
        """What the file holds between two of its indices, as annotations give them."""
        chunks = self.chunks(ENDLESS, channel, max(start_sample - self.offset, 0), stop_sample - self.offset)
        return np.concatenate([self.format.decode(b""), *(chunk.samples for chunk in chunks)])

    def chunks(self, size: int, channel: int | None = 0, start: int = 0, stop: int = ENDLESS) -> Iterator[Chunk]:
        """At most ``size`` samples each, between two positions. A ``channel`` of None gives every channel in turn."""
        name = "-".join(filter(None, dict.fromkeys([self.data.stem.strip("-") or "stdin", self.part])))
        stream = "".join(filter(str.isprintable, name))[-100:] or "file"
        for capture, position, payload in self.rows(size, start, stop):
            rows = np.frombuffer(payload, f"V{self.format.sample_bytes}").reshape(-1, self.channels)
            for number in range(self.channels) if channel is None else [channel]:
                column = np.ascontiguousarray(rows[:, number]).view(np.uint8).data
                if not (start or number):
                    self._format_check.add(self.format, column)
                yield Chunk(
                    f"{stream}-{number}" if self.channels > 1 else stream,
                    self.format.decode(column),
                    capture.tuning,
                    capture.first_sample + position - capture.position,
                )

    def rows(self, size: int, start: int = 0, stop: int = ENDLESS) -> Iterator[tuple[Capture, int, memoryview]]:
        """Every channel's samples, as they are stored, and the position of the first."""
        blocks, rest, row_bytes = self.blocks(start * self.row_bytes), memoryview(b""), self.row_bytes
        position, number = start, self._capture_number(start)
        while position < min(stop, self.sample_count):
            capture = self.captures[number]
            if len(rest) < row_bytes:
                if block := next(blocks, None):
                    rest = memoryview(bytes(rest) + block)
                    continue
                if self.sample_count != ENDLESS:
                    raise OSError("became shorter while it was read")
                whole_samples(self.data, position * row_bytes + len(rest), row_bytes)
                return
            left = capture.position + capture.count - position
            count = min(size, left, stop - position, len(rest) // row_bytes)
            yield capture, position, rest[: count * row_bytes]
            position, rest, number = position + count, rest[count * row_bytes :], number + (count == left)
        if position == self.sample_count:
            next(blocks, None)  # a checksum is known only at the end

    @cached_property
    def _format_check(self) -> FormatCheck:
        return FormatCheck(", ".join(filter(None, [str(self.path), self.part])))

    def _capture_number(self, position: int) -> int:
        return max(bisect_right(self.captures, position, key=attrgetter("position")) - 1, 0)


def add_capture(captures: list[Capture], lost: int, count: int, tuning: Tuning) -> None:
    """Append ``count`` samples, which follow ``lost`` missing ones. The first capture's ``lost`` is its index."""
    last = captures[-1] if captures else Capture(0, 0, 0, tuning)
    if captures and not lost and tuning == last.tuning:
        captures[-1] = replace(last, count=last.count + count)
    elif count:
        # A stream that went backward is broken there, but each sample must keep an index of its own.
        first_sample = last.first_sample + last.count + (1 if lost < 0 else lost)
        if first_sample > MAX_SAMPLE_INDEX:
            raise InputError("its gaps add up to more than the limit of 2^62 samples")
        captures.append(Capture(last.position + last.count, first_sample, count, tuning))


def position_of(captures: Sequence[Capture], stream_sample: int) -> int:
    """How many stored samples come before that one."""
    capture = captures[max(bisect_right(captures, stream_sample, key=attrgetter("first_sample")) - 1, 0)]
    return capture.position + min(max(stream_sample - capture.first_sample, 0), capture.count)


def steady_recording(
    path: Path, kind: SampleFormat, tuning: Tuning, extents: Sequence[tuple[int, int]], channels: int = 1
) -> Recording:
    """One capture, whose bytes lie in ``path`` at each of these offsets and lengths."""
    count = whole_samples(path, sum(length for _, length in extents), kind.sample_bytes * checked_channels(channels))
    blocks = partial(read_extents, lambda: path.open("rb"), extents)
    return Recording(path, path, kind, [Capture(0, 0, count, tuning)] if count else [], blocks, channels)


def dataset_recording(dataset: Dataset, kind: SampleFormat, tuning: Tuning, channels: int = 1) -> Recording:
    """One capture, which fills the dataset."""
    extents = [(dataset.offset, dataset.size)]
    recording = steady_recording(dataset.path, kind, tuning, extents, channels)
    return replace(recording, blocks=partial(read_extents, dataset.open, extents), seekable=dataset.plain)


def open_parts(openers: Mapping[str, Callable[[], Iterable[Recording]]]) -> Iterator[Recording]:
    """Where there are several, each is given its name. The bad ones are reported after the good have been given."""
    errors = []
    for name, opener in openers.items():
        part = name * (len(openers) > 1)
        try:
            for recording in opener():
                yield replace(recording, part="-".join(filter(None, [part, recording.part])))
        except InputError as error:
            errors.append(f"{part}: {error}" if part else str(error))
    if errors:
        raise InputError("; ".join(errors[:5]) + f"; and {len(errors) - 5} more" * (len(errors) > 5))


def read_extents(open_file: Opener, extents: Iterable[tuple[int, int]], first_byte: int) -> Iterator[bytes]:
    with open_file() as file:
        for offset, length in extents:
            skipped = min(first_byte, length)
            first_byte, left = first_byte - skipped, length - skipped
            yield from read_span(file, offset + skipped, left)


def read_span(file: IO[bytes] | BufferedIOBase, offset: int, length: int) -> Iterator[bytes]:
    if length:
        file.seek(offset)
    while length:
        if not (block := file.read(min(length, BLOCK_BYTES))):
            raise OSError("became shorter while it was read")
        length -= len(block)
        yield block


def whole_samples(path: Path, byte_count: int, sample_bytes: int) -> int:
    count, spare = divmod(byte_count, sample_bytes)
    if spare:
        log.warning("%s: dropped the last %d bytes, less than one sample; is the format right?", path, spare)
    return count


def checked_channels(channels: int) -> int:
    if not 1 <= channels <= MAX_CHANNELS:
        raise InputError(f"the number of channels must be from 1 to {MAX_CHANNELS}, not {reprlib.repr(channels)}")
    return channels
