"""Cuts a recording into stretches whose frames, put end to end, are exactly those of the whole."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from emitscope.analysis.framing import FRAME_SAMPLES, OVERLAP_SAMPLES, Frame
from emitscope.analysis.offline import Faults, frames
from emitscope.sources.recording import Recording

STRETCH_FRAMES = 32
"""About a second of one core's work: long beside a task's cost, and little to do again."""
_FRAME_STEP = FRAME_SAMPLES - OVERLAP_SAMPLES


@dataclass(frozen=True)
class Stretch:
    """Positions in a recording. It begins where a capture does, or where a frame ends."""

    start: int
    stop: int
    retunes: int
    """Up to its start."""


def stretches(recording: Recording) -> Iterator[Stretch]:
    length = STRETCH_FRAMES * _FRAME_STEP if recording.seekable else recording.sample_count
    start = start_retunes = retunes = 0
    for before, capture in zip([recording.captures[0], *recording.captures], recording.captures, strict=False):
        retunes += capture.tuning != before.tuning
        within = range(capture.position + OVERLAP_SAMPLES + length, capture.position + capture.count, length)
        for cut in (capture.position, *within):
            if cut - start >= length:
                yield Stretch(start, cut, start_retunes)
                start, start_retunes = cut, retunes
    yield Stretch(start, recording.sample_count, start_retunes)


def stretch_frames(recording: Recording, channel: int, stretch: Stretch, faults: Faults) -> Iterator[Frame]:
    """Within a capture, the frame before is read and thrown away, which leaves the framer as it would have been."""
    capture = recording.capture_at(stretch.start)
    first = stretch.start if stretch.start == capture.position else stretch.start - FRAME_SAMPLES
    first_fresh = capture.first_sample + stretch.start - capture.position
    for frame in frames(recording.chunks(FRAME_SAMPLES, channel, first, stretch.stop), faults):
        if frame.span.fresh_sample >= first_fresh:
            yield replace(frame, span=replace(frame.span, epoch=frame.span.epoch + stretch.retunes))
