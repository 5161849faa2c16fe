"""Cuts a stream into overlapping frames, the same ones whatever the sizes of its chunks."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from emitscope.records import Changeable
from emitscope.samples import Chunk, Tuning, as_words, is_real

TILE_SAMPLES = 2**18
"""What the detector sees at once. A fast stream's frame is several such tiles, which overlap as frames do."""
FRAME_S, MOST_FRAME_TILES = 0.1, 4
"""A frame is made about this long if it can be: a voice channel takes that long to show what it is."""
OVERLAP_SAMPLES = 2**14
"""Every frame repeats at least this much of the last, so that a burst on the cut is seen whole."""
LEAST_FRAME_SAMPLES = 2**17
"""A frame with few new samples is filled up to this with old ones."""
FEWEST_FRESH = 2048
"""However slow a stream claims to be."""
UNSTATED_RATE_HZ = 1e6

Allocator = Callable[[int, np.dtype], np.ndarray]


@lru_cache(maxsize=64)
def frame_samples(sample_rate: float) -> int:
    tiles = 2 ** round(math.log2(min(max(FRAME_S * sample_rate / TILE_SAMPLES, 1), MOST_FRAME_TILES)))
    return tiles * (TILE_SAMPLES - OVERLAP_SAMPLES) + OVERLAP_SAMPLES


def tile_starts(length: int) -> range:
    return range(0, max(length - OVERLAP_SAMPLES, 1), TILE_SAMPLES - OVERLAP_SAMPLES)


def tile_count(length: int) -> int:
    return len(tile_starts(length))


@dataclass(frozen=True)
class Span(Changeable):
    """Where a frame lies in its stream."""

    stream: str
    tuning: Tuning
    real: bool
    epoch: int
    """Rises at each retune and restart: no emission continues into the next epoch."""
    first_sample: int
    fresh_sample: int
    """The first sample that no earlier frame held."""
    stop_sample: int
    time_ns: int | None
    """Of `fresh_sample`."""

    @property
    def fresh_count(self) -> int:
        return self.stop_sample - self.fresh_sample

    @property
    def stride(self) -> int:
        """Its samples for each complex one. The analysis halves a real signal's rate."""
        return 2 if self.real else 1

    @property
    def is_whole(self) -> bool:
        """Not cut short by a pause, a gap or a retune."""
        return self.stop_sample - self.first_sample == frame_samples(self.tuning.sample_rate)

    def between(self, first: int, stop: int) -> "Span":
        fresh = max(first, self.fresh_sample)
        later_ns = round((fresh - self.fresh_sample) * 1e9 / self.tuning.sample_rate)
        time_ns = None if self.time_ns is None or self.time_ns + later_ns >= 2**63 else self.time_ns + later_ns
        return replace(self, first_sample=first, fresh_sample=fresh, stop_sample=stop, time_ns=time_ns)


@dataclass(frozen=True)
class Frame:
    span: Span
    samples: np.ndarray

    @classmethod
    def alone(cls, samples: np.ndarray) -> "Frame":
        """One that belongs to no stream."""
        return cls(Span("", Tuning(UNSTATED_RATE_HZ, 0), is_real(samples), 0, 0, 0, len(samples), None), samples)


class Framer:
    """One stream's frames. ``longest_wait_s`` shortens those of a slow stream, whose results would be late.

    ``empty`` makes their arrays, which for a GPU are page-locked.
    """

    def __init__(self, longest_wait_s: float = np.inf, epoch: int = 0, empty: Allocator = np.empty) -> None:
        self._empty = empty
        self.next_sample: int | None = None
        self._longest_wait_s = longest_wait_s
        self._stream, self._tuning, self._epoch = "", Tuning(0, 0), epoch
        self._clock: tuple[int, int] | None = None
        self._buffer = np.empty(0, np.float32)
        """The context, then the fresh samples."""
        self._context = self._filled = 0
        self._previous = self._buffer

    def push(self, chunk: Chunk) -> Iterator[Frame]:
        same_signal = chunk.tuning == self._tuning and is_real(chunk.samples) == is_real(self._buffer)
        same_format = same_signal and chunk.samples.dtype == self._buffer.dtype
        if not same_format or chunk.first_sample != self.next_sample:
            yield from self.flush()
            if not same_signal or self.next_sample is None or chunk.first_sample < self.next_sample:
                self._epoch, self._clock = self._epoch + 1, None
            self._stream, self._tuning = chunk.stream, chunk.tuning
            self._begin(np.empty(0, chunk.samples.dtype), keep_buffer=same_format)
        self.next_sample = chunk.first_sample
        if chunk.time_ns is not None:
            self._clock = chunk.first_sample, chunk.time_ns
        rest = chunk.samples
        while len(rest):
            taken = rest[: len(self._buffer) - self._filled]
            _copy(taken, self._buffer[self._filled : self._filled + len(taken)])
            self._filled += len(taken)
            self.next_sample += len(taken)
            rest = rest[len(taken) :]
            if self._filled == len(self._buffer):
                yield from self.flush()
        if self._filled - self._context >= max(self._longest_wait_s * self._tuning.sample_rate, FEWEST_FRESH):
            yield from self.flush()

    def flush(self) -> Iterator[Frame]:
        """The frame so far, if it has new samples. The stream may go on afterwards."""
        if self.next_sample is None or self._filled == self._context:
            return
        samples = self._buffer[: self._filled]
        if short := len(samples) < LEAST_FRAME_SAMPLES:
            older = self._previous[: len(self._previous) - self._context]
            samples = np.concatenate([as_words(older[len(samples) - LEAST_FRAME_SAMPLES :]), as_words(samples)]).view(
                samples.dtype
            )
        stop, fresh = self.next_sample, self.next_sample - (self._filled - self._context)
        time_ns = self._clock and self._clock[1] + round((fresh - self._clock[0]) * 1e9 / self._tuning.sample_rate)
        time_ns = time_ns if time_ns is not None and 0 <= time_ns < 2**63 else None
        real = is_real(samples)
        self._begin(samples, keep_buffer=short)
        yield Frame(
            Span(self._stream, self._tuning, real, self._epoch, stop - len(samples), fresh, stop, time_ns), samples
        )

    def _begin(self, previous: np.ndarray, keep_buffer: bool) -> None:
        context = previous[-OVERLAP_SAMPLES:]
        self._previous = previous
        if not keep_buffer:  # which a long frame takes with it; a short one is a copy
            self._buffer = self._empty(frame_samples(self._tuning.sample_rate), previous.dtype)
        _copy(context, self._buffer[: len(context)])
        self._context = self._filled = len(context)


def _copy(source: np.ndarray, target: np.ndarray) -> None:
    as_words(target)[:] = as_words(source)
