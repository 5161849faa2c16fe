"""Recognises a hopper that rests between its hops: like bursts on many frequencies, never two at once.

Short bursts are often misnamed and their widths misread, but they are timed exactly. So the best evidence is that they
begin on one grid of slots.
"""

from collections import deque
from itertools import pairwise
from statistics import median, mode
from typing import NamedTuple

from emitscope.tracking.emitters.emitter import Emitter
from emitscope.tracking.emitters.hoppers import LEAST_CHANNELS
from emitscope.tracking.emitters.live_emission import LiveEmission
from emitscope.tracking.emitters.profile import CARRIERS
from emitscope.waveforms import AGILE_LABELS, DIGITAL_LABELS

LONGEST_SLOTTED_DWELL_S = 0.45
"""Licence-free hoppers may stay on a channel for 0.4 s."""
LONGEST_HOP_S = 1.0
"""From the start of one burst to that of the next one seen."""
HOP_LEVEL_DB, NARROWER, WIDER, HOP_LENGTH_RATIO = 6.0, 5.0, 2.2, 32.0
"""How far one hopper's bursts differ. Bluetooth's packets are from 0.1 to 3 ms long."""
SAME_LENGTH = 0.1
"""Bursts whose lengths agree within this fraction are alike whatever they are called."""
SLOTTED_BURSTS, MOST_SLOTS, SLOT_ERROR = 6, 8, 0.02
"""So many in a row, of which the closest two are at most so many slots apart, begin within this fraction of a slot."""
EVEN_CHANNELS, UNEVEN_CHANNELS = 8, 16
"""Without slots it takes this many new frequencies, with bursts of one length or of any."""
SLOTTED_RETURNS = 3
"""An emitter that was known before must fall in the slots so many times running."""
KEPT_HOPS, USUAL_BURSTS, MOST_SEQUENCES = 64, 9, 8
SHORTEST_SLOT_RATIO = 0.9
"""A slot is as long as the shortest dwell, less the error in measuring that."""
EVEN_FRACTION = 0.7
"""Of a hopper's dwells, which have its usual length. Frames and collisions cut the rest."""
DWELL_OVERLAP_FRACTION = 1 / 4
"""One radio's dwells do not overlap, but their measured times may, by this fraction of one."""


class Shape(NamedTuple):
    label: str
    width_hz: float
    length_s: float


class _Burst(NamedTuple):
    emission: LiveEmission
    emitter: Emitter
    begin_s: float
    centre_hz: float
    shape: Shape

    @property
    def end_s(self) -> float:
        return self.begin_s + self.shape.length_s if self.emission.is_train else self.emission.end_s


def shape_of(emission: LiveEmission) -> Shape | None:
    """None if it is no dwell."""
    part = emission.last
    length_s = part.params.get("pulse_width_s", emission.length_s * part.params.get("duty", 1))
    if length_s > LONGEST_SLOTTED_DWELL_S or part.label in AGILE_LABELS:
        return None
    return Shape(part.label, max(part.freq_high_hz - part.freq_low_hz, 1 / max(length_s, 1e-12)), length_s)


def resting_hopper_of(emission: LiveEmission, nearby: list[Emitter]) -> Emitter | None:
    """The known one, if any, in whose band this lies and whose bursts it is like."""
    for emitter in nearby:
        if emitter.dwell and _is_like(emission, Shape(*emitter.dwell), emitter.profile.snr_db):
            return emitter
    return None


class HopSequences:
    """One stream's runs of like bursts."""

    def __init__(self) -> None:
        self._sequences: deque[_Sequence] = deque(maxlen=MOST_SEQUENCES)

    def hear(self, emitter: Emitter, emission: LiveEmission, is_new: bool) -> tuple[list[Emitter], Shape | None]:
        """A part that begins a burst. Returns the emitters, if any, that this shows to be one hopper, and its dwell."""
        if not (shape := shape_of(emission)):
            return [], None
        part = emission.last
        begin_s = emission.end_s - (part.stop_sample - part.start_sample) / emission.rate
        burst = _Burst(emission, emitter, begin_s, (part.freq_low_hz + part.freq_high_hz) / 2, shape)
        for sequence in self._sequences:
            if begin_s - sequence.bursts[-1].begin_s < LONGEST_HOP_S and _is_like(emission, *sequence.usual):
                if sequence.may_go_on(burst):
                    return sequence.add(burst, is_new), sequence.usual[0]
                self._sequences.remove(sequence)
                break
        self._sequences.appendleft(_Sequence(burst, is_new))
        return [], None


class _Sequence:
    def __init__(self, burst: _Burst, is_new: bool) -> None:
        self.bursts = deque([burst], KEPT_HOPS)
        self.usual = burst.shape, burst.emission.last.snr_db
        self._new = [burst] * is_new
        """The first bursts of the emitters that began in it."""
        self._hopper = burst.emitter if burst.emitter.dwell else None

    def may_go_on(self, burst: _Burst) -> bool:
        last = self.bursts[-1]
        if self._hopper or last.emitter is burst.emitter:
            return True
        return (
            last.end_s - last.begin_s <= LONGEST_SLOTTED_DWELL_S
            and last.end_s - burst.begin_s < burst.shape.length_s * DWELL_OVERLAP_FRACTION
        )

    def add(self, burst: _Burst, is_new: bool) -> list[Emitter]:
        emitter, (shape, snr_db) = burst.emitter, self.usual
        self.bursts.append(burst)
        if not emitter.dwell:
            labels, widths_hz, lengths_s = zip(*(each.shape for each in list(self.bursts)[-USUAL_BURSTS:]), strict=True)
            shape = Shape(mode(labels), median(widths_hz), median(lengths_s))
        self.usual = shape, snr_db + (burst.emission.last.snr_db - snr_db) / len(self.bursts)
        if emitter.dwell:
            self._hopper = emitter
        elif is_new:
            self._new = [*self._new[1 - KEPT_HOPS :], burst]
            for first in self._new[1:] or self._new:
                first.emitter.may_hop_until_s = burst.begin_s + LONGEST_HOP_S
        slotted = not emitter.dwell and self._is_slotted()
        emitter.slotted_bursts = emitter.slotted_bursts + 1 if slotted else 0
        if self._hopper:
            return self._with_hopper(self._hopper.itself, burst)
        if not (slotted or (is_new and self._is_spread())):
            return []
        found = self._new + [each for each in self.bursts if each.emitter.slotted_bursts >= SLOTTED_RETURNS]
        return [each.emitter.itself for each in found] if _channels(found, shape.width_hz) >= LEAST_CHANNELS else []

    def _with_hopper(self, hopper: Emitter, burst: _Burst) -> list[Emitter]:
        found = [*self._new, burst] if burst.emitter.slotted_bursts >= SLOTTED_RETURNS else self._new
        self._new, known = [], hopper.profile
        near = [each.emitter.itself for each in found if abs(each.centre_hz - known.centre_hz) < 2 * known.width_hz]
        return [hopper, *near] if near else []

    def _is_slotted(self) -> bool:
        if len(self.bursts) < SLOTTED_BURSTS:
            return False
        latest = [self.bursts[at] for at in range(-SLOTTED_BURSTS, 0)]
        intervals_s = sorted(later.begin_s - earlier.begin_s for earlier, later in pairwise(latest))
        shortest_s = min(each.shape.length_s for each in latest)
        slots_s = (intervals_s[0] / slots for slots in range(1, MOST_SLOTS + 1))
        fits = any(
            _are_multiples(intervals_s, slot_s) for slot_s in slots_s if slot_s > SHORTEST_SLOT_RATIO * shortest_s
        )
        return fits and _channels(latest, self.usual[0].width_hz) > SLOTTED_BURSTS // 2

    def _is_spread(self) -> bool:
        lengths_s = [each.shape.length_s for each in self._new]
        usual_s = median(lengths_s)
        even = sum(abs(length_s - usual_s) < SAME_LENGTH * usual_s for length_s in lengths_s) >= EVEN_FRACTION * len(
            lengths_s
        )
        return _channels(self._new, self.usual[0].width_hz) >= (EVEN_CHANNELS if even else UNEVEN_CHANNELS)


def _is_like(emission: LiveEmission, usual: Shape, snr_db: float) -> bool:
    if abs(emission.last.snr_db - snr_db) > HOP_LEVEL_DB or not (shape := shape_of(emission)):
        return False
    if abs(shape.length_s - usual.length_s) < SAME_LENGTH * usual.length_s:
        return shape.width_hz < usual.width_hz * NARROWER  # the usual one may be the misread one
    labels = {shape.label, usual.label} - {"unknown"}
    return (
        (len(labels) < 2 or labels <= DIGITAL_LABELS or labels <= CARRIERS)
        and usual.width_hz / NARROWER < shape.width_hz < usual.width_hz * WIDER
        and 1 / HOP_LENGTH_RATIO < shape.length_s / usual.length_s < HOP_LENGTH_RATIO
    )


def _are_multiples(intervals_s: list[float], slot_s: float) -> bool:
    """They rise, so each one makes the slot more exact for the next."""
    for interval_s in intervals_s:
        slots = round(interval_s / slot_s)
        if abs(interval_s - slots * slot_s) > SLOT_ERROR * slot_s:
            return False
        slot_s = interval_s / slots
    return True


def _channels(bursts: list[_Burst], width_hz: float) -> int:
    centres_hz = sorted(each.centre_hz for each in bursts)
    return 1 + sum(higher - lower > width_hz / 2 for lower, higher in pairwise(centres_hz))
