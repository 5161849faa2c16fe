"""Recognises a hopper so slow that each dwell is detected alone: like bursts that hand over to one another."""

from bisect import bisect_left
from typing import NamedTuple

from emitscope.tracking.emitters.emitter import Emitter
from emitscope.tracking.emitters.live_emission import LiveEmission
from emitscope.tracking.emitters.matching import FINEST_OFFSET, FRAGMENT_LABELS, SAME_LEVEL_DB
from emitscope.tracking.emitters.profile import CARRIERS

EDGE_SAMPLES = 2048
"""How far a burst's measured start or stop may be out."""
LEAST_CHANNELS = 5
MOST_HOP_CHANNELS = 128
LONGEST_CHAIN = 16
MOST_SIMULTANEOUS = 2
"""If more bursts than this end together, they keep a common timetable, and none has handed over."""
KEPT_DWELLS, LONGEST_DWELL_S = 32, 10.0
DWELL_RATIO = 3.5
"""Dwells on neighbouring channels may be detected as one."""
SAME_CHANNEL_WIDTHS = 1.5
"""Between two dwells' centres. A short dwell's is known only roughly."""


class Dwell(NamedTuple):
    """An emitter's latest unbroken burst, on the stream's elapsed clock."""

    begin_s: float
    end_s: float
    label: str
    centre_hz: float
    width_hz: float
    snr_db: float
    chain: tuple[Emitter, ...] = ()
    """Those whose bursts led up to it, each after the same pause."""
    pause_s: float = 0.0
    led_by_s: float = 0.0
    """The length of the last of those."""


class Handovers:
    """One stream's latest bursts."""

    def __init__(self) -> None:
        self._dwells: dict[Emitter, Dwell] = {}

    def hopper_of(self, emission: LiveEmission, nearby: list[Emitter]) -> Emitter | None:
        """The known hopper that has just handed over to this burst, or that is free and has its channel."""
        dwell = _dwell(emission)
        for before, earlier in self._handovers(dwell, emission.rate):
            for known in (member.itself for member in (before, *earlier.chain[-1:])):
                if (
                    known.channels_hz
                    and not known.dwell
                    and abs(dwell.centre_hz - known.profile.centre_hz) < SAME_CHANNEL_WIDTHS * known.profile.width_hz
                ):
                    return known
        for emitter in nearby:
            if emitter.channels_hz and emitter.latest and emitter.latest is not emission:
                free = emitter.end_s < dwell.begin_s + EDGE_SAMPLES / emission.rate
                if not free or not _alike(_dwell(emitter.latest), dwell):
                    continue
            if not emitter.dwell and _has_channel(emitter, dwell, emission.rate):
                return emitter
        return None

    def hear(self, emitter: Emitter, emission: LiveEmission, begins: bool) -> list[Emitter]:
        """Returns the emitters whose bursts have led up to this one, if it ``begins`` one."""
        last, edge_s = self._dwells.pop(emitter, None), EDGE_SAMPLES / emission.rate
        if not begins and emission.length_s > LONGEST_DWELL_S:
            return []
        if len(self._dwells) >= KEPT_DWELLS:
            del self._dwells[next(iter(self._dwells))]
        dwell = _dwell(emission)
        if last and dwell.begin_s - last.end_s < edge_s and not (emitter.channels_hz and _apart(last, dwell)):
            self._dwells[emitter] = Dwell(last.begin_s, dwell.end_s, *last[2:])
            return []
        if emitter.channels_hz:
            add_channel(emitter, dwell.centre_hz, dwell.width_hz, emission.rate)
        if last:  # a hopper hands over to itself
            self._dwells[emitter] = last
        if not (begins or emitter.channels_hz):
            dwell = dwell._replace(begin_s=emission.begin_s)
        elif not emitter.dwell and (handovers := self._handovers(dwell, emission.rate)):
            before, earlier = max(reversed(handovers), key=lambda found: len(found[1].chain))
            length_s = earlier.end_s - earlier.begin_s
            chain = earlier.chain if 1 / DWELL_RATIO < length_s / (earlier.led_by_s or length_s) < DWELL_RATIO else ()
            dwell = dwell._replace(
                chain=(*chain, before)[-LONGEST_CHAIN:], pause_s=dwell.begin_s - earlier.end_s, led_by_s=length_s
            )
            for member in (*dwell.chain[1:], emitter):
                member.may_hop_until_s = dwell.begin_s + DWELL_RATIO * length_s + emission.frame_time.duration_s
        self._dwells[emitter] = dwell
        return [member.itself for member in dwell.chain]

    def moved(self, emitter: Emitter, into: Emitter) -> None:
        if (dwell := self._dwells.pop(emitter, None)) and dwell.end_s >= self._dwells.get(into, dwell).end_s:
            self._dwells[into] = dwell

    def _handovers(self, dwell: Dwell, rate: float) -> list[tuple[Emitter, Dwell]]:
        edge_s = EDGE_SAMPLES / rate
        found = [
            (emitter, earlier)
            for emitter, earlier in self._dwells.items()
            if -edge_s < dwell.begin_s - earlier.end_s < (earlier.end_s - earlier.begin_s) / 2
            and (not earlier.chain or abs(dwell.begin_s - earlier.end_s - earlier.pause_s) < 2 * edge_s)
            and earlier.begin_s < dwell.begin_s - edge_s
            and _alike(earlier, dwell)
            and _apart(earlier, dwell)
        ]
        return found if len(found) <= MOST_SIMULTANEOUS else []


def one_hopper(found: list[Emitter], is_shown: bool) -> list[Emitter]:
    """Those that may be merged, with the hopper first. Unless it ``is_shown`` to be one, that takes enough of them."""
    # A sweep that has shown a period of its own only happens to fit in.
    chain = [
        each for each in dict.fromkeys(found) if each.channels_hz or not (each.is_claimed or _has_own_period(each))
    ]
    if not chain:
        return []
    hopper = min(chain, key=lambda each: (not each.channels_hz, not each.is_claimed, each.id is None, each.id))
    members = [hopper, *(each for each in chain if each is not hopper and hopper.may_absorb(each))]
    # What takes over from a known hopper, and hands on in its turn, is one more of its channels.
    return members if len(members) >= (2 if chain[0].channels_hz or is_shown else LEAST_CHANNELS) else []


def _has_own_period(emitter: Emitter) -> bool:
    return emitter.profile.label not in CARRIERS and emitter.profile.support.get("period_s", 0) > 1


def make_hopper(hopper: Emitter, members: list[Emitter], rate: float) -> None:
    channels = [
        (centre_hz, 0.0 if member.channels_hz else member.profile.width_hz)
        for member in members
        for centre_hz in member.channels_hz or [member.profile.centre_hz]
    ]
    for centre_hz, width_hz in channels:
        add_channel(hopper, centre_hz, width_hz, rate)
    hopper.profile.relabel("hop")
    hopper.profile.votes, hopper.origin = {"hop": 1.0}, None


def add_channel(hopper: Emitter, centre_hz: float, width_hz: float, rate: float) -> None:
    profile, channels = hopper.profile, hopper.channels_hz
    profile.low_hz = min(profile.low_hz, centre_hz - width_hz / 2)
    profile.high_hz = max(profile.high_hz, centre_hz + width_hz / 2)
    if len(channels) < MOST_HOP_CHANNELS and _nearest_hz(channels, centre_hz) > max(width_hz / 2, FINEST_OFFSET * rate):
        channels.insert(bisect_left(channels, centre_hz), centre_hz)


def _has_channel(emitter: Emitter, dwell: Dwell, rate: float) -> bool:
    on_channel = _nearest_hz(emitter.channels_hz, dwell.centre_hz) <= max(dwell.width_hz / 2, FINEST_OFFSET * rate)
    return on_channel and abs(emitter.profile.snr_db - dwell.snr_db) < 2 * SAME_LEVEL_DB


def _nearest_hz(channels: list[float], centre_hz: float) -> float:
    above = bisect_left(channels, centre_hz)
    return min((abs(channel - centre_hz) for channel in channels[max(above - 1, 0) : above + 1]), default=float("inf"))


def _dwell(emission: LiveEmission) -> Dwell:
    part = emission.last
    begin_s = emission.end_s - (part.stop_sample - part.start_sample) / emission.rate
    low, high = part.freq_low_hz, part.freq_high_hz
    return Dwell(begin_s, emission.end_s, part.label, (low + high) / 2, high - low, part.snr_db)


def _alike(one: Dwell, other: Dwell) -> bool:
    same_label = one.label == other.label or {one.label, other.label} <= FRAGMENT_LABELS
    return same_label and abs(one.snr_db - other.snr_db) < SAME_LEVEL_DB


def _apart(one: Dwell, other: Dwell) -> bool:
    return abs(one.centre_hz - other.centre_hz) > (one.width_hz + other.width_hz) / 2
