"""Cuts a recording into stretches whose frames, put end to end, are exactly those of the whole."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from emitscope.analysis.framing import OVERLAP_SAMPLES, TILE_SAMPLES, Frame, frame_samples
from emitscope.analysis.offline import Faults, frames
from emitscope.sources.recording import Recording

STRETCH_FRAMES = 32
"""A few seconds of one core's work: long beside a task's cost, and little to do again."""


@dataclass(frozen=True)
class Stretch:
    """Positions in a recording. It begins where a capture does, or where a frame ends."""

    start: int
    stop: int
    retunes: int
    """Up to its start."""


def stretches(recording: Recording) -> Iterator[Stretch]:
    step = frame_samples(recording.sample_rate) - OVERLAP_SAMPLES
    length = STRETCH_FRAMES * step if recording.seekable else recording.sample_count
    start = start_retunes = retunes = 0
    for before, capture in zip([recording.captures[0], *recording.captures], recording.captures, strict=False):
        retunes += capture.tuning != before.tuning
        within = range(capture.position + OVERLAP_SAMPLES + length, capture.position + capture.count, length)
        for cut in (capture.position, *within):
            if cut - start >= length:
                yield Stretch(start, cut, start_retunes)
                start, start_retunes = cut, retunes
    yield Stretch(start, recording.sample_count, start_retunes)


def stretch_frames(
    recording: Recording, channel: int, stretch: Stretch, faults: Faults
) -> Iterator[tuple[Frame, bool]]:
    """Each with whether it is the stretch's own: a frame's worth of what comes before is read too.

    Within a capture, that leaves the framer as it would have been.
    """
    capture, length = recording.capture_at(stretch.start), frame_samples(recording.sample_rate)
    first_fresh, first = capture.first_sample + stretch.start - capture.position, stretch.start - length
    if stretch.start == capture.position:
        first = stretch.start
        if first and (before := recording.capture_at(first - 1)).tuning == capture.tuning:
            lead_in = recording.chunks(TILE_SAMPLES, channel, max(first - length, before.position), first)
            yield from ((_in_epoch(frame, stretch), False) for frame in frames(lead_in, Faults()))
    for frame in frames(recording.chunks(TILE_SAMPLES, channel, first, stretch.stop), faults):
        yield _in_epoch(frame, stretch), frame.span.fresh_sample >= first_fresh


def _in_epoch(frame: Frame, stretch: Stretch) -> Frame:
    return replace(frame, span=replace(frame.span, epoch=frame.span.epoch + stretch.retunes))
