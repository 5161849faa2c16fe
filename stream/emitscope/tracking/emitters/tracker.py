"""Sorts one stream's detections into emitters."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from emitscope.records import Detection
from emitscope.tracking.continuity import MEMORY_SAMPLES
from emitscope.tracking.emitters import matching
from emitscope.tracking.emitters.bands import BandIndex
from emitscope.tracking.emitters.clock import FrameTime
from emitscope.tracking.emitters.emitter import Emitter, LiveEmission
from emitscope.tracking.emitters.hoppers import Relay, make_hopper

YOUNG_PARTS = 4
"""An emission may move to another emitter until it has this many parts, or when it shows something new."""
DOUBT_SAMPLES = 2**25
"""An emitter with little evidence is dropped after this long unheard. It is in samples because false detections come
so many a frame, however fast the stream."""
LONG_DOUBT_S = 3600.0
"""For one that lacks only a second, sure emission."""
QUIET_S = 1.0
USUAL_SILENCES = 3
SWEEP_S = 0.25


@dataclass
class Changes:
    """What a tracker has to tell, until its reader empties it."""

    events: list[tuple[str, Emitter, dict[str, Any]]] = field(default_factory=list)
    emitters: dict[Emitter, None] = field(default_factory=dict)
    emissions: dict[LiveEmission, None] = field(default_factory=dict)


class Tracker:
    """``ids`` numbers the emitters and ``keys`` the emissions; the trackers of all streams share them."""

    def __init__(self, gone_after_s: float, ids: Iterator[int], keys: Iterator[int]) -> None:
        self.changes = Changes()
        self.emitters = BandIndex()
        """With those still in doubt."""
        self._gone_after_s, self._ids, self._keys = gone_after_s, ids, keys
        self._open: dict[int, LiveEmission] = {}
        self._present: dict[Emitter, None] = {}
        self._doubted: dict[Emitter, list[LiveEmission]] = {}
        self._relay = Relay()
        self._tuned: FrameTime | None = None
        """The first frame at the present tuning."""
        self._swept_s = 0.0

    def add(self, frame_time: FrameTime, detections: list[Detection]) -> list[LiveEmission]:
        """One frame's detections. Returns each one's emission, in their order."""
        if self._tuned is None or self._tuned.span.epoch != frame_time.span.epoch:
            self._retune(frame_time)
        self._relay.forget_before(frame_time.elapsed_s - frame_time.duration_s)
        emissions = []
        for part in detections:
            if not (emission := self._open.get(part.emission_id)) or matching.has_strayed(emission, part):
                emission = self._open[part.emission_id] = LiveEmission.begun(next(self._keys), frame_time, part)
            emissions.append(emission)
        # What goes on from the last frame comes first, so that a newcomer finds those emitters busy.
        for part, emission in sorted(zip(detections, emissions, strict=True), key=_turn):
            self._take(frame_time, part, emission)
        if (now_s := frame_time.elapsed_s + frame_time.duration_s) - self._swept_s >= SWEEP_S:
            self._sweep(now_s, frame_time.span.tuning.sample_rate)
        return emissions

    def fall_silent(self) -> None:
        """The stream has stopped, so nothing is heard any more."""
        for emitter in list(self._present):
            self._set_state(emitter, "gone")

    def forget(self, emitter: Emitter) -> None:
        self.emitters.remove(emitter)
        for holder in (self._present, self._doubted, self.changes.emitters):
            holder.pop(emitter, None)
        if not emitter.merged_into:
            emitter.state = "gone"
            for emission in self._open.values():
                if emission.emitter and emission.emitter.itself is emitter:
                    emission.emitter = None

    def _take(self, frame_time: FrameTime, part: Detection, emission: LiveEmission) -> None:
        relabelled = part.label != emission.last.label
        emission.add(frame_time, part)
        self.changes.emissions[emission] = None
        emitter = emission.emitter = emission.emitter and emission.emitter.itself
        unsettled = emission.parts <= YOUNG_PARTS or emission.is_fragment or not (emitter and emitter.id)
        news = relabelled or any(emission.profile.support.get(name) in (1, 2) for name in part.params)
        nearby: list[Emitter] = []
        if not emitter or (not emitter.channels_hz and (unsettled or news)):
            nearby = self.emitters.within(*matching.reach_hz(emission))
            emitter = emission.emitter = self._choose(emission, nearby)
        if emission.is_fragment:
            return
        emitter.hear(emission, min(self._gone_after_s, QUIET_S))
        members = self._relay.hear(emitter, emission)
        self.emitters.place(emitter)
        if members and all(member in self.emitters for member in members):
            self._join_hopper(members, emission.rate)
            emitter = emission.emitter = emitter.itself
        if emitter.id is None:
            self._doubted[emitter].append(emission)
            emitter.evidence += matching.evidence(emission, [other for other in nearby if other.id])
            if emitter.evidence < matching.ENOUGH_EVIDENCE:
                return
        self._set_state(emitter, "active")

    def _choose(self, emission: LiveEmission, nearby: list[Emitter]) -> Emitter:
        current = None if emission.is_fragment else emission.emitter
        own = current if current and current.origin is emission else None
        others = [other for other in nearby if other is not own]
        if own:  # which is merged into any other that it matches
            others = [other for other in others if other.may_absorb(own) and (other.id or not own.id)]
        distances = {
            other: found - (other is current) / 2
            for other in others
            if not other.channels_hz and (found := matching.distance(emission, other)) is not None
        }
        best = min(distances, key=distances.__getitem__, default=None)
        if not (best and best.id) and emission.parts == 1:
            best = self._relay.hopper_of(emission, others) or best
        emission.is_fragment = False
        if best:
            if own:
                self._merge(own, best)
            return best
        if current and (own or (emission.parts > YOUNG_PARTS and not matching.belies(emission, current))):
            return current
        if host := next((other for other in others if other.id and matching.is_fragment(emission, other)), None):
            emission.is_fragment = True
            return host
        emitter = Emitter(emission.frame_time.span.stream, emission.start_s, emission.stop_s, origin=emission)
        self._doubted[emitter] = []
        return emitter

    def _join_hopper(self, members: list[Emitter], rate: float) -> None:
        hopper = members[0]
        make_hopper(hopper, members, rate)
        for member in members[1:]:
            self._merge(member, hopper)
        self.emitters.place(hopper)
        self._set_state(hopper, "active")

    def _merge(self, emitter: Emitter, into: Emitter) -> None:
        into.absorb(emitter)
        self._relay.moved(emitter, into)
        self.forget(emitter)
        if emitter.id:
            self.changes.events.append(("merged", emitter, {}))

    def _set_state(self, emitter: Emitter, state: str) -> None:
        was, emitter.state = emitter.state, state
        self.changes.emitters[emitter] = None
        if state == "gone":
            del self._present[emitter]
            self.changes.events.append(("gone", emitter, {}))
        elif was == "gone":
            self.changes.events.append(("appeared", emitter, {"new": emitter.id is None}))
            emitter.is_new, emitter.id = emitter.id is None, emitter.id or next(self._ids)
            self.changes.emissions |= dict.fromkeys(self._doubted.pop(emitter, ()))
            self._present[emitter] = None
            _announce(emitter)

    def _sweep(self, now_s: float, rate: float) -> None:
        self._swept_s = now_s
        for emitter in list(self._present):
            silence_s = now_s - emitter.end_s
            if emitter.latest and silence_s < 2 * SWEEP_S + QUIET_S:
                if found := matching.changes(emitter.announced, emitter.profile, rate):
                    self.changes.events.append(("changed", emitter, {"changes": found}))
                if found or len(emitter.announced.params) < len(emitter.profile.params):
                    _announce(emitter)
            if silence_s > max(self._gone_after_s, USUAL_SILENCES * emitter.usual_silence_s):
                self._set_state(emitter, "gone")
            elif silence_s > QUIET_S and emitter.state == "active":
                self._set_state(emitter, "quiet")
        for emitter in list(self._doubted):
            half_sure = emitter.evidence >= matching.ENOUGH_EVIDENCE // 2 > emitter.detections
            if now_s - emitter.end_s > max(DOUBT_SAMPLES / rate, LONG_DOUBT_S * half_sure):
                self.forget(emitter)
        horizon_s = now_s - 2 * MEMORY_SAMPLES / rate
        self._open = {number: emission for number, emission in self._open.items() if emission.end_s > horizon_s}

    def _retune(self, frame_time: FrameTime) -> None:
        """The time that the receiver spent on other bands does not count against an emitter's duty."""
        if self._tuned:
            (low_hz, high_hz), dwell_s = self._tuned.band_hz, frame_time.watched_s - self._tuned.watched_s
            for emitter in self.emitters:
                if emitter.watched_until_s is not None and not low_hz <= emitter.profile.centre_hz <= high_hz:
                    emitter.watched_until_s += dwell_s
        # A receiver that steps from one station to the next sees each begin as the last one ends.
        self._tuned, self._open, self._relay = frame_time, {}, Relay()


def _turn(pair: tuple[Detection, LiveEmission]) -> tuple[int, float]:
    part, emission = pair
    goes_on = emission.parts and part.start_sample <= emission.last.stop_sample + 1
    return (0, emission.begin_s) if goes_on else (1, part.start_sample)


def _announce(emitter: Emitter) -> None:
    emitter.announced = replace(emitter.profile, params=dict(emitter.profile.params))
