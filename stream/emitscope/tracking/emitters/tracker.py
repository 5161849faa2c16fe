"""Sorts one stream's detections into emitters."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from emitscope.records import Detection
from emitscope.tracking.continuity import MEMORY_SAMPLES
from emitscope.tracking.emitters import matching
from emitscope.tracking.emitters.bands import BandIndex
from emitscope.tracking.emitters.clock import FrameTime
from emitscope.tracking.emitters.emitter import SPEECH_HZ, Emitter
from emitscope.tracking.emitters.evidence import Tentative
from emitscope.tracking.emitters.hop_sequences import HopSequences, Shape, resting_hopper_of, shape_of
from emitscope.tracking.emitters.hoppers import Handovers, make_hopper, one_hopper
from emitscope.tracking.emitters.live_emission import LiveEmission
from emitscope.tracking.emitters.observation import Observation
from emitscope.tracking.emitters.profile import FINGERPRINTS
from emitscope.tracking.emitters.steady import Steady

YOUNG_PARTS = 4
"""An emission may move to another emitter until it has this many parts, or when it shows something new."""
QUIET_S = 1.0
USUAL_SILENCES = 3
REVIEW_S = 0.25


class Taken(NamedTuple):
    """A part that the tracker has learnt from. It may be several steady ones as one."""

    emission: LiveEmission
    part: Detection
    parts: int


@dataclass
class TrackerEvents:
    """What a tracker has to tell, until its reader empties it."""

    events: list[tuple[str, Emitter, dict[str, Any]]] = field(default_factory=list)
    taken: list[Taken] = field(default_factory=list)
    emitters: dict[Emitter, None] = field(default_factory=dict)
    emissions: dict[LiveEmission, None] = field(default_factory=dict)


class Tracker:
    """``ids`` numbers the emitters and ``keys`` the emissions; the trackers of all streams share them."""

    def __init__(self, gone_after_s: float, ids: Iterator[int], keys: Iterator[int]) -> None:
        self.changes = TrackerEvents()
        self.emitters = BandIndex()
        """With the tentative ones."""
        self.observation = Observation(self.emitters)
        self._gone_after_s, self._ids, self._keys = gone_after_s, ids, keys
        self._open: dict[int, LiveEmission] = {}
        self._steady: dict[LiveEmission, Steady] = {}
        self._present: dict[Emitter, None] = {}
        self._heard: dict[Emitter, None] = {}
        """Since the last review."""
        self._tentative: dict[Emitter, Tentative] = {}
        self._handovers, self._sequences = Handovers(), HopSequences()
        self._reviewed_s = 0.0

    def add(self, frame_time: FrameTime, detections: list[Detection]) -> list[LiveEmission]:
        """One frame's detections. Returns each one's emission, in their order."""
        self._follow(frame_time)
        emissions, unsteady, known = [], [], self._open
        for part in detections:
            emission = known.get(part.emission_id)
            if not (emission and emission.steady and emission.steady.takes(frame_time, part)):
                if not emission or matching.has_strayed(emission, part):
                    emission = known[part.emission_id] = LiveEmission.begun(next(self._keys), frame_time, part)
                unsteady.append((part, emission))
            emissions.append(emission)
        if len(emissions) - len(unsteady) < len(self._steady):
            for emission in [each for each, steady in self._steady.items() if steady.frame_time is not frame_time]:
                self._settle(emission)
        # What goes on from the last frame comes first, so that a newcomer finds those emitters busy.
        for part, emission in sorted(unsteady, key=_order):
            self._settle(emission)
            self._take(frame_time, part, emission)
        if (now_s := frame_time.elapsed_s + frame_time.duration_s) - self._reviewed_s >= REVIEW_S:
            self._review(now_s, frame_time.span.tuning.sample_rate)
        return emissions

    def catch_up(self) -> None:
        """Take the steady emissions' parts that wait."""
        for emission, steady in list(self._steady.items()):
            if steady.parts:
                self._settle(emission)
                self._mark_steady(emission)

    def fall_silent(self) -> None:
        """The stream has stopped, so nothing is heard any more."""
        self._settle_all()
        for emitter in list(self._present):
            self._set_state(emitter, "gone")

    def forget(self, emitter: Emitter) -> None:
        self.emitters.remove(emitter)
        for holder in (self._present, self._heard, self._tentative, self.changes.emitters):
            holder.pop(emitter, None)
        if not emitter.merged_into:
            emitter.state = "gone"

    def gone_after_s(self, emitter: Emitter) -> float:
        return max(self._gone_after_s, USUAL_SILENCES * emitter.usual_silence_s)

    def _follow(self, frame_time: FrameTime) -> None:
        if last := self.observation.frame_time:
            if (last.span.epoch, last.span.stop_sample) != (frame_time.span.epoch, frame_time.span.fresh_sample):
                self._settle_all()
            if last.span.epoch != frame_time.span.epoch:
                # A receiver that steps from one station to the next sees each begin as the last one ends.
                self._open, self._handovers, self._sequences = {}, Handovers(), HopSequences()
        self.observation.follow(frame_time)

    def _mark_steady(self, emission: LiveEmission) -> None:
        """Lets its next parts skip the matching, if nothing about it is undecided."""
        emitter = emission.emitter
        settled = emitter and emitter.id and not emitter.channels_hz and emitter.may_hop_until_s < emission.end_s
        if settled and emission.parts > YOUNG_PARTS and not (emission.is_fragment or _has_new_parameter(emission)):
            emission.steady = self._steady[emission] = Steady(emission.frame_time, emission.last)

    def _settle_all(self) -> None:
        for emission in list(self._steady):
            self._settle(emission)

    def _settle(self, emission: LiveEmission) -> None:
        steady, emission.steady = self._steady.pop(emission, None), None
        if steady and steady.parts:
            self._add_part(steady.frame_time, steady.joined(), emission, steady.parts)
            if emission.emitter:
                self._learn(emission.emitter, emission, steady.parts, begins=False)
                self._set_state(emission.emitter.itself, "active")

    def _add_part(self, frame_time: FrameTime, part: Detection, emission: LiveEmission, parts: int = 1) -> None:
        emission.add(frame_time, part, parts)
        self.changes.emissions[emission] = None
        self.changes.taken.append(Taken(emission, part, parts))
        emitter = emission.emitter and emission.emitter.itself
        emission.emitter = emitter if emitter and emitter in self.emitters else None

    def _take(self, frame_time: FrameTime, part: Detection, emission: LiveEmission) -> None:
        relabelled, begins = part.label != emission.last.label, not _goes_on(part, emission)
        self._add_part(frame_time, part, emission)
        if emission.emitter and emission.emitter.dwell and not shape_of(emission):  # it has outstayed any hop
            emission.emitter = None
        emitter = emission.emitter
        unsettled = emission.parts <= YOUNG_PARTS or emission.is_fragment or not (emitter and emitter.id)
        if not emitter or (not emitter.channels_hz and (unsettled or relabelled or _has_new_parameter(emission))):
            emitter = emission.emitter = self._choose(emission)
        if emission.is_fragment:
            return
        emitter = self._learn(emitter, emission, 1, begins)
        if is_new := emitter.id is None:
            low_hz, high_hz = matching.reach_hz(emission)
            neighbours = [other for other in self.emitters.within(low_hz - SPEECH_HZ, high_hz + SPEECH_HZ) if other.id]
            if not self._tentative[emitter].is_confirmed_by(emission, neighbours):
                return
        self._set_state(emitter, "active")
        if begins or is_new:
            self._join_hopper(emission, *self._sequences.hear(emitter, emission, is_new))
        self._mark_steady(emission)

    def _learn(self, emitter: Emitter, emission: LiveEmission, parts: int, begins: bool) -> Emitter:
        """Returns the emitter, or the hopper that it proves to be."""
        observed_s = self.observation.since_heard_s(emitter, emission.watched_until_s)
        emitter.hear(emission, parts, observed_s, min(self._gone_after_s, QUIET_S), self.observation.is_stepping)
        members = self._handovers.hear(emitter, emission, begins)
        self.emitters.place(emitter)
        self._heard[emitter] = None
        self._join_hopper(emission, members)
        return emitter.itself

    def _choose(self, emission: LiveEmission) -> Emitter:
        current = None if emission.is_fragment else emission.emitter
        own = current if current and current.origin is emission else None
        stepping = self.observation.is_stepping  # so an emitter may be known by a fragment alone
        nearby = self.emitters.within(*matching.reach_hz(emission), 0 if stepping else matching.narrowest_hz(emission))
        others = [other for other in nearby if other is not own]
        if own:  # which is merged into any other that it matches
            others = [other for other in others if other.may_absorb(own) and (other.id or not own.id)]
        distances = {
            other: found - (other is current) / 2
            for other in others
            if not other.channels_hz and (found := matching.distance(emission, other, stepping)) is not None
        }
        best = min(distances, key=distances.__getitem__, default=None)
        if not (best and best.id) and emission.parts == 1:
            best = resting_hopper_of(emission, others) or self._handovers.hopper_of(emission, others) or best
        emission.is_fragment = False
        if best:
            if own:
                self._merge(own, best)
            return best
        if current and (own or (emission.parts > YOUNG_PARTS and not matching.contradicts(emission, current))):
            return current
        if host := next((other for other in others if other.id and matching.is_fragment(emission, other)), None):
            emission.is_fragment = True
            return host
        emitter = Emitter(emission.frame_time.span.stream, emission.start_s, emission.stop_s, origin=emission)
        self._tentative[emitter] = Tentative(emitter)
        return emitter

    def _join_hopper(self, emission: LiveEmission, found: list[Emitter], dwell: Shape | None = None) -> None:
        if found and len(members := one_hopper([each for each in found if each in self.emitters], bool(dwell))) > 1:
            hopper = members[0]
            make_hopper(hopper, members, emission.rate)
            hopper.dwell = hopper.dwell or dwell
            for member in members[1:]:
                self._merge(member, hopper)
            self.emitters.place(hopper)
            self._set_state(hopper, "active")
            emission.emitter = emission.emitter and emission.emitter.itself

    def _merge(self, emitter: Emitter, into: Emitter) -> None:
        into.absorb(emitter, self.observation.since_heard_s(into, emitter.watched_until_s))
        self._handovers.moved(emitter, into)
        if tentative := self._tentative.get(emitter):
            self.changes.emissions |= dict.fromkeys(tentative.emissions)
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
            if emitter.id is None:
                emitter.id, emitter.found_s = next(self._ids), emitter.watched_until_s
                self.changes.emissions |= dict.fromkeys(self._tentative.pop(emitter).emissions)
            self._present[emitter] = None
            _announce(emitter)

    def _review(self, now_s: float, rate: float) -> None:
        self._reviewed_s, heard, self._heard = now_s, self._heard, {}
        for emitter in filter(self._present.__contains__, heard):
            if found := matching.changes(emitter.announced, emitter.profile, rate):
                self.changes.events.append(("changed", emitter, {"changes": found}))
            if found or len(emitter.announced.params) < len(emitter.profile.params):
                _announce(emitter)
        for emitter in [each for each in self._present if not each.is_steady]:
            if (absence_s := self.observation.absence_s(emitter)) > self.gone_after_s(emitter):
                self._set_state(emitter, "gone")
            elif absence_s > QUIET_S and emitter.state == "active":
                self._set_state(emitter, "quiet")
        for emitter, tentative in list(self._tentative.items()):
            if self.observation.absence_s(emitter) > tentative.timeout_s(rate):
                self.forget(emitter)
        horizon_s = now_s - 2 * MEMORY_SAMPLES / rate
        self._open = {number: each for number, each in self._open.items() if each.steady or each.end_s > horizon_s}


def _has_new_parameter(emission: LiveEmission) -> bool:
    """Whether its latest part has one of the first readings of a parameter that tells emitters apart."""
    support, params = emission.profile.support, emission.last.params
    return any(support.get(name) in (1, 2) for name in FINGERPRINTS if name in params)


def _goes_on(part: Detection, emission: LiveEmission) -> bool:
    return emission.parts > 0 and part.start_sample <= emission.last.stop_sample + 1


def _order(pair: tuple[Detection, LiveEmission]) -> tuple[int, float]:
    part, emission = pair
    return (0, emission.begin_s) if _goes_on(part, emission) else (1, part.start_sample)


def _announce(emitter: Emitter) -> None:
    emitter.announced = replace(emitter.profile, params=dict(emitter.profile.params))
