"""Makes a history of recordings, as a pipeline would have that heard them live."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from emitscope.analysis.analyzer import Analyzer
from emitscope.analysis.offline import Faults, findings, frames
from emitscope.analysis.stream_analysis import StreamAnalysis
from emitscope.monitor.config import Config
from emitscope.monitor.monitor import Monitor
from emitscope.monitor.spectrum.frame import frame_spectrum
from emitscope.samples import Chunk, InputError

SHORT_INTEGRATION_S = 1e-6
"""Shorter than any frame, so that each has a trace of its own."""


def replay(
    analyzer: Analyzer,
    streams: Iterable[Iterable[Chunk]],
    history_path: Path,
    config: Config | None = None,
    integration_s: float = SHORT_INTEGRATION_S,
    progress: Callable[[int], object] = int,
) -> Faults:
    """One stream's chunks after another's. Those without times begin at 0, so that times count from their start.

    No rule calls a webhook or makes a capture. ``progress`` is given each frame's count of new samples. The result
    says what was wrong with the input: `Faults.check` raises it.
    """
    config, faults = config or Config(), Faults()
    config = replace(config, alert=tuple(replace(rule, webhook=None, capture=False) for rule in config.alert))
    monitor = Monitor(config, history_path, integration_s)
    try:
        for number, chunks in enumerate(streams):
            analysis, names = StreamAnalysis(analyzer.namer), set()
            for frame, found in findings(analyzer, analysis, frames(_timed(chunks), faults), faults):
                span = replace(frame.span, epoch=(number << 32) + frame.span.epoch)  # streams may share a name
                monitor.add(span, 0.0, found.detections, spectrum=frame_spectrum(frame.span, frame.transformed()))
                monitor.messages()
                names.add(span.stream)
                progress(span.fresh_count)
            for name in names:
                monitor.end(name)
    finally:
        monitor.close(patient=True)
    if monitor.errors:
        raise InputError(monitor.errors[0])
    return faults


def _timed(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    first_sample = None
    for chunk in chunks:
        first_sample = chunk.first_sample if first_sample is None else first_sample
        counted_ns = round((chunk.first_sample - first_sample) * 1e9 / chunk.tuning.sample_rate)
        yield replace(chunk, time_ns=counted_ns) if chunk.time_ns is None else chunk
