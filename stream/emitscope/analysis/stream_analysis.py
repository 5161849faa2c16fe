"""What one stream's analysis remembers from frame to frame, and whether the next frame needs all of it."""

from dataclasses import dataclass

import numpy as np

from emitscope.analysis.frame_analysis import FrameAnalysis, Resolved
from emitscope.analysis.framing import Span
from emitscope.analysis.identify.naming import Namer
from emitscope.analysis.lookahead import Lookahead
from emitscope.analysis.mask import Mask
from emitscope.analysis.measure.meter import Meter
from emitscope.analysis.propose.sweeps import BUSY_SNR
from emitscope.records import PULSE_COLUMNS, Detection
from emitscope.tracking.floor_rise import FloorMemory
from emitscope.tracking.follower import Follower, Lasting
from emitscope.tracking.looks import LOOK_INTERVAL_S

MASK_LIFE_S = 2 * LOOK_INTERVAL_S
FAST_RATE_HZ = 50e6
"""No host can analyse every frame of a faster stream, nor pause for one without shedding. Its mask lasts until
something changes, and is used on an empty band too, where the fits would find sweeps 3 dB fainter."""
WORTHWHILE_FRAMES, LONGEST_BACKOFF_FRAMES = 4, 64
"""After a mask that held fewer frames, twice as many as last time go by before the next is made."""
_NO_PULSES = np.empty((0, len(PULSE_COLUMNS)))


@dataclass(frozen=True)
class Findings:
    """What one frame adds to its stream's results."""

    span: Span | None
    """None for what the end of the stream adds."""
    detections: list[Detection]
    """Each emission's part of the frame."""
    ended: list[Detection]
    """The whole emissions that are now known to be over."""
    pulses: np.ndarray
    """Those of its parts and of what ended: a row of `PULSE_COLUMNS` for each."""
    overflow: int = 0
    """Signals that there was no room for."""
    held: bool = False
    """The frame passed the mask, so its emissions were carried on without being sought again."""


@dataclass
class _Trigger:
    """A mask in use."""

    mask: Mask
    lasting: Lasting
    """Of the frame that it was made from."""
    epoch: int
    last_sample: float
    armed: bool
    """Two frames in a row have gone into it."""
    held: int = 0
    failures: int = 0
    """In a row."""


class StreamAnalysis:
    def __init__(self, namer: Namer) -> None:
        self._floor, self._follower = FloorMemory(), Follower(namer)
        self._trigger: _Trigger | None = None
        self._backoff = self._last_backoff = 0
        self._tested: tuple[FrameAnalysis, np.ndarray | None] | None = None

    def prepare(self, frame: FrameAnalysis, lookahead: Lookahead) -> None:
        """Starts what a frame that is yet to be added will probably need."""
        # A mask that has only grown old is renewed by the one frame that reaches past its end.
        renewed = self._trigger and self._trigger.armed and frame.span.fresh_sample > self._trigger.last_sample
        if frame.span.is_whole and (renewed or self.covers(frame.span)):
            lookahead.for_mask(frame)
        else:
            lookahead.for_analysis(frame)

    def holds(self, frame: FrameAnalysis) -> bool:
        """Whether the frame would pass the mask, if it came next."""
        if not (self._trigger and self.covers(frame.span)):
            return False
        if not self._tested or self._tested[0] is not frame:
            self._tested = frame, self._trigger.mask.levels(frame.traces())
        return self._tested[1] is not None

    def add(self, frame: FrameAnalysis, span: Span | None = None) -> Findings:
        """``span`` may begin with earlier frames, if each of them and this one `holds`."""
        self.holds(frame)
        tested, self._tested = self._tested, None
        if self._trigger and tested and tested[0] is frame and (levels := tested[1]) is not None:
            self._trigger.held, self._trigger.failures = self._trigger.held + 1, 0
            snrs = levels * [part.snr for part in self._trigger.lasting.parts]
            span = span or frame.span
            return Findings(span, self._follower.hold(span, snrs), [], _NO_PULSES, held=True)
        resolved = frame.resolved()
        findings = self._follow(resolved)
        self._rearm(frame, resolved)
        return findings

    def _follow(self, resolved: Resolved) -> Findings:
        proposals = self._floor.with_rises(resolved.span, resolved.transformed, resolved.proposals)
        meter = Meter(resolved.span, resolved.transformed, proposals)
        parts, ended = self._follower.add(resolved.span, proposals, meter)
        return Findings(resolved.span, parts, ended, self._follower.take_pulses(), resolved.overflow)

    def finish(self) -> Findings:
        ended = self._follower.finish()
        return Findings(None, [], ended, self._follower.take_pulses())

    def covers(self, span: Span) -> bool:
        """Whether there is a mask for such a frame."""
        trigger = self._trigger
        timely = trigger and trigger.armed and span.epoch == trigger.epoch and span.stop_sample <= trigger.last_sample
        return bool(timely and span.is_whole)

    def _rearm(self, frame: FrameAnalysis, resolved: Resolved) -> None:
        span, old, lasting = frame.span, self._trigger, self._follower.lasting()
        same = old and lasting and old.epoch == span.epoch and lasting.emissions == old.lasting.emissions
        if old and (self.covers(span) or not (same or old.armed)):
            old.failures += 1
            if same and old.failures == 1:  # a burst has come and gone
                return
            self._backoff = self._last_backoff = (
                0 if old.held >= WORTHWHILE_FRAMES else min(max(2 * self._last_backoff, 1), LONGEST_BACKOFF_FRAMES)
            )
            same = False
        self._trigger, self._backoff = None, max(self._backoff - 1, 0)
        if self._backoff or not (lasting and lasting.alone and span.is_whole) or resolved.overflow:
            return
        fast = span.tuning.sample_rate > FAST_RATE_HZ
        if not fast and sum(part.snr for part in lasting.parts) < BUSY_SNR:
            return
        if mask := Mask.around(frame.traces(), resolved.transformed, lasting.parts):
            last_sample = np.inf if fast else span.stop_sample + MASK_LIFE_S * span.tuning.sample_rate
            mask = mask.tightened(old.mask) if old and same else mask
            self._trigger = _Trigger(mask, lasting, span.epoch, last_sample, armed=bool(same))
