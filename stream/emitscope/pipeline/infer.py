"""The third stage's work: finds each frame's signals, follows and names each stream's emissions, and draws pictures."""

import time
from dataclasses import dataclass, field, replace

from emitscope.analysis.analyzer import Analyzer, StreamAnalysis
from emitscope.analysis.records import Transformed
from emitscope.analysis.warm_up import warm_up
from emitscope.dsp.image import FrameImage
from emitscope.monitor.pictures import PictureRenderer
from emitscope.monitor.spectrum.frame import frame_spectrum
from emitscope.pipeline.items import Job, Status, Ticket


@dataclass
class _Stream:
    ticket: Ticket
    analysis: StreamAnalysis
    begun_ns: int = field(default_factory=time.time_ns)


class Inference:
    def __init__(self, analyzer: Analyzer) -> None:
        self._analyzer, self._renderer = analyzer, PictureRenderer()
        self._streams: dict[int, _Stream] = {}
        """By their rows in the ledger, of which there are only so many."""
        for resolved, parts in warm_up(analyzer):
            PictureRenderer().render(resolved.span, resolved.frame, parts)
            frame_spectrum(resolved.span, resolved.frame)

    def __call__(self, job: Job) -> Job:
        frame: Transformed = job.content
        tiles = [replace(tile, image=self._placed(tile.image)) for tile in frame.tiles]
        resolved = self._analyzer.infer(job.span, replace(frame, tiles=tiles))
        # It is put back only if all goes well, so that what one frame breaks cannot fail every later one.
        stream = self._streams.pop(job.ticket.row, None)
        if not stream or stream.ticket != job.ticket:
            stream = _Stream(job.ticket, StreamAnalysis(self._analyzer))
        parts = stream.analysis.add(resolved)[0]
        self._streams[job.ticket.row] = stream
        pictures = self._renderer.render(job.span, resolved.frame, parts)
        job = replace(job, pictures=pictures, spectrum=frame_spectrum(job.span, resolved.frame))
        job = replace(job, pulses=stream.analysis.take_pulses())
        return replace(job, content=parts, numbering=stream.begun_ns, overflow=resolved.overflow)

    def notice(self, status: Status) -> None:
        if status.ended:
            self._streams.pop(status.ticket.row, None)

    def _placed(self, image: FrameImage) -> FrameImage:
        """It is on the host if it came from another process."""
        place = self._analyzer.device.place
        means = replace(image.means, values=place(image.means.values))
        return replace(image, means=means, planes=place(image.planes), floor=place(image.floor))
