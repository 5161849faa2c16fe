"""Stored samples of any format, read a chunk at a time."""

import logging
import math
import reprlib
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial
from io import BufferedIOBase
from operator import attrgetter, itemgetter
from pathlib import Path
from typing import IO, Any

import numpy as np

from emitscope.protocol.wire import MAX_SAMPLE_INDEX
from emitscope.records import Detection
from emitscope.samples import Chunk, InputError, SampleFormat, Tuning
from emitscope.sources.misreading import FormatCheck

BLOCK_BYTES, FIRST_BLOCK_BYTES = 2**21, 2**17
"""Reading begins with less, since a viewer reads a little at each of many places."""
MAX_CHANNELS = 1024
ENDLESS = MAX_SAMPLE_INDEX
"""The sample count of a pipe."""
EARLIEST_TIME_NS = 315_532_800 * 10**9
"""1980. An earlier time is from a clock that was never set."""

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


@dataclass(frozen=True, repr=False)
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
    timestamps: Sequence[tuple[int, int]] = ()
    """The positions, in order, whose times the file states, each with its nanoseconds since 1970 UTC."""

    def __post_init__(self) -> None:
        if not self.captures:
            raise InputError("holds no samples")

    def __repr__(self) -> str:
        length = "a pipe" if self.sample_count == ENDLESS else f"{self.duration_s:.6g} s"
        tuning = f"{self.sample_rate:.10g} S/s, centre {self.center_frequency:.12g} Hz"
        return f"<Recording {self.name!r}: {length} of {self.format.name} at {tuning}>"

    @property
    def name(self) -> str:
        return ", ".join(filter(None, [str(self.path), self.part]))

    @property
    def sample_count(self) -> int:
        """In each channel."""
        return self.captures[-1].position + self.captures[-1].count

    @property
    def sample_rate(self) -> float:
        return self.captures[0].tuning.sample_rate

    @property
    def center_frequency(self) -> float:
        """At its start."""
        return self.captures[0].tuning.center_frequency

    @property
    def duration_s(self) -> float:
        """Of the samples that it holds, without its gaps."""
        return self.sample_count / self.sample_rate

    @property
    def start_time(self) -> datetime | None:
        time_ns = self.time_ns(self.offset)
        return None if time_ns is None else datetime.fromtimestamp(0, UTC) + timedelta(microseconds=time_ns // 1000)

    @property
    def offset(self) -> int:
        """The index of the first sample."""
        return self.captures[0].first_sample

    @property
    def row_bytes(self) -> int:
        return self.format.sample_bytes * self.channels

    def capture_at(self, position: int) -> Capture:
        return self.captures[self._capture_number(position)]

    def tuning_at(self, file_sample: int) -> Tuning:
        return self.capture_at(file_sample - self.offset).tuning

    def captures_between(self, start: int, stop: int) -> Sequence[Capture]:
        """Those that hold a sample between two positions."""
        if start >= min(stop, self.sample_count):
            return ()
        return self.captures[self._capture_number(start) : self._capture_number(stop - 1) + 1]

    def file_sample(self, stream_sample: int) -> int:
        """A chunk's index, which counts lost samples, as an index into the file, which does not."""
        return self.offset + position_of(self.captures, stream_sample)

    def in_file(self, detection: Detection) -> Detection:
        """A detection in its chunks, with the file's own sample indices and seconds."""
        start, stop = map(self.file_sample, (detection.start_sample, detection.stop_sample))
        return detection.placed(start, stop, self.sample_rate)

    def time_ns(self, file_sample: int) -> int | None:
        """Since 1970 UTC, counting the gaps before it. None if the file states no time."""
        if not self.timestamps:
            return None
        position = file_sample - self.offset
        stamp_position, stamp_ns = self.timestamps[
            max(bisect_right(self.timestamps, position, key=itemgetter(0)) - 1, 0)
        ]
        elapsed = self._stream_sample(position) - self._stream_sample(stamp_position)
        time_ns = stamp_ns + round(elapsed * 1e9 / self.sample_rate)
        return time_ns if is_utc(time_ns) else None

    def read(self, start_sample: int = 0, stop_sample: int = ENDLESS, channel: int = 0) -> np.ndarray:
        """What the file holds between two of its indices, as annotations give them."""
        chunks = self.chunks(ENDLESS, channel, max(start_sample - self.offset, 0), stop_sample - self.offset)
        return np.concatenate([self.format.decode(b""), *(chunk.samples for chunk in chunks)])

    def chunks(
        self, size: int, channel: int | None = 0, start: int = 0, stop: int = ENDLESS, timed: bool = False
    ) -> Iterator[Chunk]:
        """At most ``size`` samples each, between two positions. A ``channel`` of None gives every channel in turn.

        Only ``timed`` ones carry the file's times: a replay takes place now.
        """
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
                    self.time_ns(self.offset + position) if timed else None,
                )

    def only_channel(self, channel: int) -> "Recording":
        if not 0 <= channel < self.channels:
            raise InputError(f"it has no channel {channel}; the last is {self.channels - 1}")
        if self.channels == 1:
            return self
        return replace(self, channels=1, blocks=partial(self._channel_blocks, channel), bare=False)

    def excerpt(self, start_s: float | None = None, duration_s: float | None = None) -> "Recording":
        """A part of it, whose samples keep their indices, seconds and times."""
        if not (0 <= (start_s or 0) < math.inf and (duration_s is None or duration_s > 0)):
            raise InputError("the start must be 0 s or more, and the duration above 0 s")
        rate, end = self.sample_rate, self.offset + self.sample_count
        first = self.offset if start_s is None else round(min(start_s * rate, end))
        last = end if duration_s is None else first + max(round(min(duration_s * rate, end)), 1)
        start, stop = max(first - self.offset, 0), min(last, end) - self.offset
        if start >= stop:
            raise InputError(f"it has no samples then: it runs from {self.offset / rate:.9g} to {end / rate:.9g} s")
        if stop - start == self.sample_count:
            return self
        captures: list[Capture] = []
        expected = self._stream_sample(start) - start - self.offset
        for capture in self.captures_between(start, stop):
            begin = max(capture.position, start)
            count = min(capture.position + capture.count, stop) - begin
            add_capture(captures, self._stream_sample(begin) - expected, count, capture.tuning)
            expected = self._stream_sample(begin) + count
        if self.sample_count == ENDLESS:  # a pipe may end sooner
            captures = [replace(captures[0], count=ENDLESS)]
        later = [(position - start, time_ns) for position, time_ns in self.timestamps if start < position < stop]
        start_ns = self.time_ns(self.offset + start)
        timestamps = later if start_ns is None else [(0, start_ns), *later]
        blocks = partial(self._excerpt_blocks, start, stop)
        return replace(self, captures=captures, blocks=blocks, bare=False, metadata={}, timestamps=timestamps)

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
        return FormatCheck(self.name)

    def _channel_blocks(self, channel: int, first_byte: int) -> Iterator[bytes]:
        width = self.format.sample_bytes
        for _, _, payload in self.rows(BLOCK_BYTES, first_byte // width):
            yield np.frombuffer(payload, f"V{width}")[channel :: self.channels].tobytes()

    def _excerpt_blocks(self, start: int, stop: int, first_byte: int) -> Iterator[bytes]:
        for _, _, payload in self.rows(BLOCK_BYTES, start + first_byte // self.row_bytes, stop):
            yield bytes(payload)

    def _stream_sample(self, position: int) -> int:
        capture = self.capture_at(position)
        return capture.first_sample + position - capture.position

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


def require_file(recording: object) -> None:
    """For what reads the samples a second time."""
    if not isinstance(recording, Recording):
        raise InputError(f"it takes a recording from emitscope.open, not {type(recording).__name__}")
    if recording.sample_count == ENDLESS:
        raise InputError("a pipe can be read only once; save it to a file first")


def is_utc(time_ns: int) -> bool:
    return EARLIEST_TIME_NS <= time_ns < 2**63


def stamped(recording: Recording, time_ns: int | None) -> Recording:
    """With this time at its first sample, if it has no times yet."""
    if time_ns is None or not is_utc(time_ns) or recording.timestamps:
        return recording
    return replace(recording, timestamps=[(0, time_ns)])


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
    size = FIRST_BLOCK_BYTES
    while length:
        if not (block := file.read(min(length, size))):
            raise OSError("became shorter while it was read")
        length, size = length - len(block), min(4 * size, BLOCK_BYTES)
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
