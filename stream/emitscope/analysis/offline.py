"""Whole emissions from a finite stream, in constant memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from emitscope.analysis.analyzer import Analyzer
from emitscope.analysis.dropouts import usable_parts
from emitscope.analysis.framing import Frame, Framer, Span
from emitscope.analysis.joining import Joiner
from emitscope.analysis.pieces import Piece
from emitscope.records import Detection
from emitscope.samples import Chunk, InputError, finite_count
from emitscope_engines.cores import usable_cores

THREADS = min(usable_cores(), 4)
"""Beyond four the frames' memory grows, and Python's share of the work leaves no gain."""

Analyzed = tuple[Span, list[Piece]]


@dataclass
class Faults:
    """What was wrong with the input. It is kept until everything that could be found has been given."""

    unreadable: str | None = None
    """Why the input ended early."""
    first_nan: int | None = None
    nans: int = 0

    def add(self, later: "Faults") -> None:
        self.unreadable = self.unreadable or later.unreadable
        self.first_nan = later.first_nan if self.first_nan is None else self.first_nan
        self.nans += later.nans

    def check(self, shown_index: Callable[[int], int] = int) -> None:
        causes = [self.unreadable] if self.unreadable else []
        if self.first_nan is not None:
            others = f", and so are {self.nans - 1} more" if self.nans > 1 else ""
            causes.append(f"sample {shown_index(self.first_nan)} is NaN or infinite{others}")
        if causes:
            raise InputError("; ".join(causes))


def emissions(analyzer: Analyzer, chunks: Iterable[Chunk]) -> Iterator[Detection]:
    """Each is yielded some time after it ends. Bad input raises `InputError` after the last."""
    faults = Faults()
    yield from joined(analyzed(analyzer, frames(chunks, faults), faults))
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
    """In order. Each frame's results depend on that frame alone, so a stream's frames can be shared out."""
    running: deque[tuple[Span, Future[list[Piece]]]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for frame in whole:
            fresh = frame.samples[len(frame.samples) - frame.span.fresh_count :]
            if (good := finite_count(fresh)) < len(fresh):
                faults.add(Faults(None, frame.span.fresh_sample + good, int((~np.isfinite(fresh)).sum())))
            for part in usable_parts(frame):
                running.append((part.span, pool.submit(analyzer.analyze, part.samples)))
                if len(running) > threads:
                    span, result = running.popleft()
                    yield span, result.result()
        yield from ((span, result.result()) for span, result in running)


def joined(results: Iterable[Analyzed]) -> Iterator[Detection]:
    joiner = Joiner()
    for span, pieces in results:
        yield from joiner.add(span, pieces)[1]
    yield from joiner.finish()
