"""For how long an emitter's band has been observed, on a stream that sweeps, retunes or loses samples."""

from emitscope.samples import Tuning
from emitscope.tracking.emitters.bands import BandIndex
from emitscope.tracking.emitters.clock import FrameTime
from emitscope.tracking.emitters.emitter import Emitter

LONGEST_PASS_S = 3600.0
"""A sweep is expected back at each frequency within this."""
REVISITS = 3
"""A receiver that stays away for this many of its revisit times has left a band for good."""
MOST_TUNINGS = 4096
SEEN_BAND_FRACTION, FILLED_BAND_FRACTION = 1 / 3, 1 / 10
"""An emitter is in sight if the first fraction of its band is, or if it fills the second of the usable band."""


class Observation:
    """One stream's. Its times are on the watched clock, which only analysed samples advance."""

    def __init__(self, emitters: BandIndex) -> None:
        self.is_stepping = False
        """It has had more than one tuning, or is a sweep."""
        self.frame_time: FrameTime | None = None
        self._emitters = emitters
        self._usable_hz: list[tuple[float, float]] = []
        self._tuned_s = self._watched_s = self._elapsed_s = self._patience_s = 0.0
        self._left_s: dict[Tuning, float] = {}
        """When each tuning was last left, on the elapsed clock."""

    def follow(self, frame_time: FrameTime) -> None:
        last, span = self.frame_time and self.frame_time.span, frame_time.span
        if not last or (last.epoch != span.epoch and (last.tuning, last.real) != (span.tuning, span.real)):
            heard = {emitter for band_hz in self._usable_hz for emitter in self._emitters.within(*band_hz)}
            for emitter in heard:
                emitter.unheard_s = self.silence_s(emitter)
            if last:
                self._left_s = self._left_s if len(self._left_s) < MOST_TUNINGS else {}
                self._left_s[last.tuning] = self._elapsed_s
            revisit_s = frame_time.elapsed_s - self._left_s.get(span.tuning, frame_time.elapsed_s)
            self._patience_s = LONGEST_PASS_S if span.tuning.sweep_step_hz else REVISITS * revisit_s
            self._usable_hz, self._tuned_s = span.tuning.usable_hz(span.real), frame_time.watched_s
            self.is_stepping = bool(last or span.tuning.sweep_step_hz)
        self.frame_time, duration_s = frame_time, frame_time.duration_s
        self._watched_s, self._elapsed_s = frame_time.watched_s + duration_s, frame_time.elapsed_s + duration_s

    def covers(self, emitter: Emitter) -> bool:
        """Whether enough of its band is in sight for it to be found."""
        known = emitter.profile
        for low_hz, high_hz in self._usable_hz:
            shared_hz = min(known.high_hz, high_hz) - max(known.low_hz, low_hz)
            if shared_hz >= min(known.width_hz * SEEN_BAND_FRACTION, (high_hz - low_hz) * FILLED_BAND_FRACTION):
                return True
        return False

    def since_heard_s(self, emitter: Emitter, watched_s: float) -> float:
        """The observed time from when it was last heard to then, which is at a tuning that covers it."""
        return emitter.unheard_s + watched_s - max(emitter.watched_until_s, self._tuned_s)

    def silence_s(self, emitter: Emitter) -> float:
        """For how long it has been looked for and not heard."""
        if emitter.is_steady:
            return 0.0
        return self.since_heard_s(emitter, self._watched_s) if self.covers(emitter) else emitter.unheard_s

    def absence_s(self, emitter: Emitter) -> float:
        """Its silence; or more, once the receiver seems to have left its band for good."""
        if self.covers(emitter):
            return self.silence_s(emitter)
        return max(emitter.unheard_s, self._elapsed_s - emitter.end_s - self._patience_s)
