"""What the ingest stage needs of a source."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from emitscope.protocol.wire import MessageError
from emitscope.samples import Chunk, InputError, require_finite


@dataclass(frozen=True)
class Overrides:
    """What the user said of the samples, where a source does not say or says wrongly, and how a radio is to sweep."""

    sample_rate: float | None = None
    center_frequency: float | None = None
    format: str | None = None
    sweep_hz: tuple[float, float] | None = None
    dwell_s: float | None = None
    settle_s: float | None = None


class Source(Protocol):
    can_wait: bool
    """It loses nothing if it is read late, so its frames are never shed."""

    def receive(self, timeout_s: float) -> Chunk | None:
        """None if nothing came in time. Raises `MessageError` for one bad message, and `EOFError` at the end."""

    def close(self) -> None: ...


class Replay:
    """Gives out stored or simulated chunks at their own sample rate."""

    can_wait = True

    def __init__(self, chunks: Iterator[Chunk]) -> None:
        self._chunks = chunks
        self._next: Chunk | None = None
        self._due_s: dict[str, float] = {}

    def receive(self, timeout_s: float) -> Chunk | None:
        if self._next is None:
            if (chunk := next(self._chunks, None)) is None:
                raise EOFError
            self._next = chunk
            duration_s = len(chunk.samples) / chunk.tuning.sample_rate
            self._due_s[chunk.stream] = self._due_s.get(chunk.stream, time.monotonic()) + duration_s
        wait_s = self._due_s[self._next.stream] - time.monotonic()
        time.sleep(min(max(wait_s, 0), timeout_s))
        if wait_s > timeout_s:
            return None
        chunk, self._next = self._next, None
        return chunk

    def skip(self) -> None:
        """Passes over one chunk at once, so that a restarted pipeline can go on where it was."""
        next(self._chunks, None)

    def close(self) -> None:
        self._chunks = iter(())


def finite(chunk: Chunk) -> Chunk | MessageError:
    """A chunk with a NaN or infinity is one counted error and a gap, as it is from a sender."""
    try:
        require_finite(chunk.samples, chunk.first_sample)
    except InputError as error:
        return MessageError(str(error), chunk.stream)
    return chunk


def replay_chunk_samples(sample_rate: float) -> int:
    """Short enough that a replay never looks paused."""
    return int(min(max(sample_rate * 0.05, 1), 2**18))
