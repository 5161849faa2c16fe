"""Whole emissions from a finite stream, in constant memory."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from emitscope.analysis.analyzer import Analyzer
from emitscope.analysis.dropouts import Dropouts
from emitscope.analysis.frame_analysis import FrameAnalysis
from emitscope.analysis.framing import Allocator, Frame, Framer
from emitscope.analysis.lookahead import THREADS, Lookahead
from emitscope.analysis.stream_analysis import Findings, StreamAnalysis
from emitscope.records import Detection
from emitscope.samples import Chunk, InputError, finite_count

log = logging.getLogger(__name__)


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
    for result in analyzed(analyzer, frames(chunks, faults, analyzer.device.empty), faults):
        yield from result.ended
    if faults.overflow:
        log.warning("%s", overflow_text(faults.overflow))
    faults.check()


def frames(chunks: Iterable[Chunk], faults: Faults, empty: Allocator = np.empty) -> Iterator[Frame]:
    framer = Framer(empty=empty)
    try:
        for chunk in chunks:
            yield from framer.push(chunk)
    except (OSError, InputError) as error:
        faults.add(Faults(unreadable=getattr(error, "strerror", None) or str(error)))
    yield from framer.flush()


def analyzed(analyzer: Analyzer, whole: Iterable[Frame], faults: Faults) -> Iterator[Findings]:
    """Each usable frame's findings, and last those of the stream's end."""
    stream = StreamAnalysis(analyzer.namer)
    for _, found in findings(analyzer, stream, whole, faults):
        yield found
    yield stream.finish()


def findings(
    analyzer: Analyzer, stream: StreamAnalysis, whole: Iterable[Frame], faults: Faults
) -> Iterator[tuple[FrameAnalysis, Findings]]:
    """Each usable frame's, in order. A GPU's batches, and then some threads, work ahead."""

    def begun() -> Iterator[FrameAnalysis]:
        dropouts = Dropouts()
        for frame in whole:
            faults.count_nans(frame)
            yield from map(analyzer.begin, dropouts.usable_frames(frame))

    def prepared() -> Iterator[FrameAnalysis]:
        for frame in _ahead(begun(), lambda each: each.tile_count, analyzer.preprocessor.lead_tiles):
            stream.prepare(frame, lookahead)
            yield frame

    lookahead = Lookahead()
    try:
        for frame in _ahead(prepared(), lambda _: 1, THREADS + 1):
            found = stream.add(frame)
            faults.overflow += found.overflow
            yield frame, found
    except Exception:
        analyzer.device.check()
        raise
    finally:
        lookahead.stop(wait=True)


def _ahead(frames: Iterable[FrameAnalysis], size: Callable[[FrameAnalysis], int], lead: int) -> Iterator[FrameAnalysis]:
    """Gives each frame once those taken after it come to ``lead``."""
    waiting, total = deque[FrameAnalysis](), 0
    for frame in frames:
        waiting.append(frame)
        total += size(frame)
        while total > lead:
            total -= size(waiting[0])
            yield waiting.popleft()
    while waiting:
        yield waiting.popleft()
