"""Whole emissions from a finite stream, in constant memory."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

from emitscope.analysis.analyzer import Analyzer
from emitscope.analysis.framing import Frame, Framer, Span
from emitscope.analysis.joining import Joiner
from emitscope.analysis.pieces import Piece
from emitscope.records import Detection
from emitscope.samples import Chunk, InputError, finite_count, require_finite

MAX_THREADS = 4
"""Beyond this the frames' memory grows, and Python's share of the work leaves no gain."""


def emissions(analyzer: Analyzer, chunks: Iterable[Chunk]) -> Iterator[Detection]:
    """Each is yielded some time after it ends. If the input turns bad, those found up to there come first."""
    joiner = Joiner()
    faults: list[Exception] = []
    for span, pieces in _analyzed(analyzer, _frames(_until_fault(chunks, faults))):
        yield from joiner.add(span, pieces)[1]
    yield from joiner.finish()
    if faults:
        raise faults[0]


def _until_fault(chunks: Iterable[Chunk], faults: list[Exception]) -> Iterator[Chunk]:
    try:
        for chunk in chunks:
            usable = finite_count(chunk.samples)
            yield replace(chunk, samples=chunk.samples[:usable])
            require_finite(chunk.samples[usable:], chunk.first_sample + usable)
    except (OSError, InputError) as error:
        faults.append(error)


def _frames(chunks: Iterable[Chunk]) -> Iterator[Frame]:
    framer = Framer()
    for chunk in chunks:
        yield from framer.push(chunk)
    yield from framer.flush()


def _analyzed(analyzer: Analyzer, frames: Iterator[Frame]) -> Iterator[tuple[Span, list[Piece]]]:
    threads = min(os.cpu_count() or 1, MAX_THREADS)
    running: deque[tuple[Span, Future[list[Piece]]]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for frame in frames:
            running.append((frame.span, pool.submit(analyzer.analyze, frame.samples)))
            if len(running) > threads:
                span, result = running.popleft()
                yield span, result.result()
        yield from ((span, result.result()) for span, result in running)
