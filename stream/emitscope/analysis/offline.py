"""Whole emissions from a finite stream, in constant memory."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from emitscope.analysis.analyzer import Analyzer, Resolved, StreamAnalysis
from emitscope.analysis.dropouts import Dropouts
from emitscope.analysis.framing import Frame, Framer, Span
from emitscope.records import Detection
from emitscope.samples import Chunk, InputError, finite_count
from emitscope_engines.cores import usable_cores

THREADS = min(usable_cores(), 4)
"""Beyond four the frames' memory grows, and Python's share of the work leaves no gain."""

log = logging.getLogger(__name__)


class Analyzed(NamedTuple):
    span: Span | None
    """The frame. None at the end."""
    parts: list[Detection]
    ended: list[Detection]
    """The whole emissions that are now known to be over."""
    pulses: np.ndarray
    """A row of `PULSE_COLUMNS` for each."""


@dataclass
class Faults:
    """What was wrong with the input. It is kept until everything that could be found has been given."""

    unreadable: str | None = None
    """Why the input ended early."""
    first_nan: int | None = None
    nans: int = 0
    overflow: int = 0
    """Signals, counted in each frame, that there was no room for."""

    def add(self, later: "Faults") -> None:
        self.unreadable = self.unreadable or later.unreadable
        self.first_nan = later.first_nan if self.first_nan is None else self.first_nan
        self.nans += later.nans
        self.overflow += later.overflow

    def count_nans(self, frame: Frame) -> None:
        fresh = frame.samples[len(frame.samples) - frame.span.fresh_count :]
        if (good := finite_count(fresh)) < len(fresh):
            self.add(Faults(None, frame.span.fresh_sample + good, int((~np.isfinite(fresh)).sum())))

    def check(self, shown_index: Callable[[int], int] = int) -> None:
        causes = [self.unreadable] if self.unreadable else []
        if self.first_nan is not None:
            others = f", and so are {self.nans - 1} more" if self.nans > 1 else ""
            causes.append(f"sample {shown_index(self.first_nan)} is NaN or infinite{others}")
        if causes:
            raise InputError("; ".join(causes))


def overflow_text(count: int) -> str:
    return f"the band is too busy: {count} of the weakest signals, counted in each frame, were left out"


def emissions(analyzer: Analyzer, chunks: Iterable[Chunk]) -> Iterator[Detection]:
    """Each is yielded some time after it ends. Bad input raises `InputError` after the last."""
    faults = Faults()
    for result in analyzed(analyzer, frames(chunks, faults), faults):
        yield from result.ended
    if faults.overflow:
        log.warning("%s", overflow_text(faults.overflow))
    faults.check()


def frames(chunks: Iterable[Chunk], faults: Faults) -> Iterator[Frame]:
    framer = Framer()
    try:
        for chunk in chunks:
            yield from framer.push(chunk)
    except (OSError, InputError) as error:
        faults.add(Faults(unreadable=getattr(error, "strerror", None) or str(error)))
    yield from framer.flush()


def analyzed(analyzer: Analyzer, whole: Iterable[Frame], faults: Faults, threads: int = THREADS) -> Iterator[Analyzed]:
    stream = StreamAnalysis(analyzer)
    for resolved in _resolved(analyzer, whole, faults, threads):
        faults.overflow += resolved.overflow
        yield Analyzed(resolved.span, *stream.add(resolved), stream.take_pulses())
    yield Analyzed(None, [], stream.finish(), stream.take_pulses())


def _resolved(analyzer: Analyzer, whole: Iterable[Frame], faults: Faults, threads: int) -> Iterator[Resolved]:
    """In order. Each frame's signals depend on that frame alone, so threads share them out."""
    running: deque[Future[Resolved]] = deque()
    dropouts = Dropouts()
    with ThreadPoolExecutor(threads) as pool:
        for frame in whole:
            faults.count_nans(frame)
            for part in dropouts.usable_parts(frame):
                running.append(pool.submit(analyzer.analyze, part.span, part.samples))
                if len(running) > threads:
                    yield running.popleft().result()
        while running:
            yield running.popleft().result()
