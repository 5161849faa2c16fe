"""A file of samples, read a chunk at a time."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from emitscope.samples import Chunk, SampleFormat, Tuning

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Capture:
    """A stretch of a file with one tuning and no gap."""

    byte_offset: int
    first_sample: int
    count: int
    tuning: Tuning


@dataclass(frozen=True)
class Recording:
    data: Path
    format: SampleFormat
    captures: Sequence[Capture]
    channels: int = 1
    """Interleaved sample by sample."""

    @property
    def sample_count(self) -> int:
        """In each channel."""
        return sum(capture.count for capture in self.captures)

    def chunks(self, size: int, channel: int = 0) -> Iterator[Chunk]:
        stream = "".join(filter(str.isprintable, self.data.stem))[:100] or "file"
        stream += f"-{channel}" if self.channels > 1 else ""
        size, row_bytes = max(size // self.channels, 1), self.format.sample_bytes * self.channels
        with self.data.open("rb") as file:
            for capture in self.captures:
                file.seek(capture.byte_offset)
                for done in range(0, capture.count, size):
                    wanted = min(size, capture.count - done) * row_bytes
                    if len(payload := file.read(wanted)) < wanted:
                        raise OSError(f"{self.data} became shorter while it was read")
                    samples = np.ascontiguousarray(self.format.decode(payload)[channel :: self.channels])
                    yield Chunk(stream, samples, capture.tuning, capture.first_sample + done)


def whole_samples(path: Path, byte_count: int, sample_bytes: int) -> int:
    count, spare = divmod(byte_count, sample_bytes)
    if spare:
        log.warning("%s: dropped the last %d bytes, less than one sample; is the format right?", path, spare)
    return count
