"""The ``file:`` source."""

import threading
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from queue import Empty, Queue

from emitscope.protocol.wire import MessageError
from emitscope.samples import Chunk, InputError
from emitscope.sources.formats import is_pipe, open_recordings
from emitscope.sources.source import Overrides, Replay, Source, finite, replay_chunk_samples

QUEUED_CHUNKS = 4


def replay_file(address: str, overrides: Overrides) -> Source:
    """Each channel is a stream. A file is given out at its own rate, and a pipe as its samples come."""
    try:
        recordings = list(open_recordings(Path(address), overrides))
    except InputError as error:
        raise InputError(f"{address}: {error}") from None
    chunks = chain.from_iterable(
        recording.chunks(replay_chunk_samples(recording.sample_rate), channel=None) for recording in recordings
    )
    return _Pipe(chunks) if is_pipe(Path(address)) else _File(chunks)


class _File(Replay):
    def receive(self, timeout_s: float) -> Chunk | None:
        return _checked(super().receive(timeout_s))

    def skip(self) -> None:
        """Only good chunks were counted, so only those count here."""
        next((chunk for chunk in self._chunks if isinstance(finite(chunk), Chunk)), None)


class _Pipe:
    """A thread does the reading, which has no timeout."""

    can_wait = True

    def __init__(self, chunks: Iterator[Chunk]) -> None:
        self._queue: Queue[Chunk | Exception] = Queue(QUEUED_CHUNKS)
        threading.Thread(target=self._read, args=[chunks], name="pipe", daemon=True).start()

    def receive(self, timeout_s: float) -> Chunk | None:
        try:
            item = self._queue.get(timeout=timeout_s)
        except Empty:
            return None
        if isinstance(item, Exception):
            raise item
        return _checked(item)

    def close(self) -> None:
        """The thread ends with the process."""

    def _read(self, chunks: Iterator[Chunk]) -> None:
        try:
            for chunk in chunks:
                self._queue.put(chunk)
            raise EOFError
        except (EOFError, InputError, OSError) as error:
            self._queue.put(error)


def _checked(chunk: Chunk | None) -> Chunk | None:
    if chunk and isinstance(error := finite(chunk), MessageError):
        raise error
    return chunk
