"""The third stage's work: finds each frame's signals, follows and names each stream's emissions, and draws pictures."""

import time
from dataclasses import dataclass, field

from emitscope.analysis.analyzer import Analyzer
from emitscope.analysis.frame_analysis import FrameAnalysis
from emitscope.analysis.framing import LEAST_FRAME_SAMPLES, TILE_SAMPLES, Frame, Span
from emitscope.analysis.lookahead import THREADS, Lookahead
from emitscope.analysis.records import Transformed
from emitscope.analysis.stream_analysis import Findings, StreamAnalysis
from emitscope.analysis.transform import transform
from emitscope.analysis.warm_up import warm_up
from emitscope.monitor.pictures import PictureRenderer
from emitscope.monitor.spectrum.frame import frame_spectrum
from emitscope.pipeline.items import AccountKey, Job, Status
from emitscope.pipeline.loop import Work
from emitscope.samples import as_floats

LONGEST_JOINED_S = 0.05
JOINED_RATE_HZ = 200e6
"""A faster stream's frames that pass the mask go out as one message, which waits at most that long for them."""
DISPLAY_INTERVAL_S = 0.1
"""While long frames pass the mask, the waterfall and the kept spectrum are given a short one this often."""


@dataclass
class _Stream:
    key: AccountKey
    analysis: StreamAnalysis
    begun_ns: int = field(default_factory=time.time_ns)
    shown_sample: int = 0


class Inference(Work):
    """``keep_samples`` passes each frame's new samples on, for a rule to capture."""

    lead_tiles = THREADS

    def __init__(self, analyzer: Analyzer, keep_samples: bool = False) -> None:
        super().__init__(analyzer.device)
        self._analyzer, self._keep_samples, self._renderer = analyzer, keep_samples, PictureRenderer()
        self._lookahead = Lookahead(self.note_thread)
        self._streams: dict[int, _Stream] = {}
        """By their rows in the ledger, of which there are only so many."""
        for resolved, parts in warm_up(analyzer):
            PictureRenderer().render(resolved.span, resolved.transformed, parts)
            frame_spectrum(resolved.span, resolved.transformed)

    def start(self, job: Job) -> Job:
        if not (frame := job.frame):  # it comes from another process
            assert job.samples is not None
            frame = FrameAnalysis(Frame(job.span, job.samples), self._analyzer.networks, job.tiles)
            job = job.changed(frame=frame)
        stream = self._streams.get(job.key.row)
        (stream.analysis if stream else StreamAnalysis(self._analyzer.namer)).prepare(frame, self._lookahead)
        return job

    def linger_s(self, job: Job) -> float:
        stream = self._streams.get(job.key.row)
        fast = job.span.tuning.sample_rate > JOINED_RATE_HZ and not self._keep_samples
        return LONGEST_JOINED_S if fast and stream and job.frame and stream.analysis.covers(job.frame.span) else 0.0

    def join(self, job: Job, later: Job) -> Job | None:
        span = job.span
        follows = later.key == job.key and later.span.fresh_sample == span.stop_sample
        brief = later.span.stop_sample - span.fresh_sample <= LONGEST_JOINED_S * span.tuning.sample_rate
        if not (follows and brief and self.linger_s(later) and job.frame and later.frame):
            return None
        analysis = self._streams[job.key.row].analysis
        if not (analysis.holds(job.frame) and analysis.holds(later.frame)):
            return None
        return later.changed(span=span.changed(stop_sample=later.span.stop_sample), forwarded=job.forwarded)

    def finish(self, job: Job) -> Job:
        frame = job.frame
        assert frame
        # It is put back only if all goes well, so that what one frame breaks cannot fail every later one.
        stream = self._streams.pop(job.key.row, None)
        if not stream or stream.key != job.key:
            stream = _Stream(job.key, StreamAnalysis(self._analyzer.namer))
        found = stream.analysis.add(frame, job.span)
        self._streams[job.key.row] = stream
        if shown := self._shown(stream, frame, found):
            span, transformed = shown
            pictures = self._renderer.render(span, transformed, found.detections if span is frame.span else [])
            job = job.changed(pictures=pictures, spectrum=frame_spectrum(span, transformed))
        # A view would hold on to the whole frame.
        kept = frame.samples()[-job.span.fresh_count :].copy() if self._keep_samples else None
        results = {"detections": found.detections, "numbering": stream.begun_ns, "overflow": found.overflow}
        return job.changed(frame=None, tiles=[], samples=kept, pulses=found.pulses, **results)

    def notice(self, status: Status) -> None:
        if status.ended:
            self._streams.pop(status.key.row, None)

    def stop(self) -> None:
        self._lookahead.stop(wait=False)

    def _shown(self, stream: _Stream, frame: FrameAnalysis, found: Findings) -> tuple[Span, Transformed] | None:
        span = frame.span
        whole = not found.held or len(frame.raw) <= TILE_SAMPLES
        if not whole and span.stop_sample - stream.shown_sample < DISPLAY_INTERVAL_S * span.tuning.sample_rate:
            return None
        stream.shown_sample = span.stop_sample
        if whole:
            return span, frame.transformed()
        return span.between(span.stop_sample - LEAST_FRAME_SAMPLES, span.stop_sample), transform(
            as_floats(frame.raw[-LEAST_FRAME_SAMPLES:])
        )
