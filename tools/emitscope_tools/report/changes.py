"""Which emitters are new, and which have gone, against an earlier period."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from emitscope.monitor.history.reading import History, Record, TunedBand
from emitscope.monitor.history.store import HistoryFilter

SAME_OVERLAP = 0.5
"""The IoU from which two bands with one label are one station, though the tracker may have numbered it twice."""
LEAST_WIDTH_HZ = 2000.0
"""A narrower band is compared as this wide, since a carrier drifts from day to day."""


class Period(NamedTuple):
    since_s: float
    until_s: float

    @property
    def length_s(self) -> float:
        return self.until_s - self.since_s


@dataclass(frozen=True)
class Changes:
    earlier: Period
    later: Period
    are_halves: bool
    """Nothing earlier is known, so the period's own halves are compared."""
    new: list[Record]
    gone: list[Record]
    """Each has ``absent_s``: how long its frequency was observed in the other period, or None if that is unknown."""
    unobserved: int
    """The emitters of either period whose frequency was not observed in the other."""


class _Heard(NamedTuple):
    emitters: list[Record]
    tuned: list[TunedBand]


def changes(history: History, wanted: HistoryFilter, emitters: list[Record], given: Period | None) -> Changes | None:
    """By default against the period of the same length just before. None if nothing was observed in ``given``."""

    def heard(period: Period) -> _Heard:
        within = replace(wanted, since_s=period.since_s, until_s=period.until_s)
        return _Heard(emitters_heard(history, within), history.tuned_bands(within))

    later = Period(wanted.since_s, wanted.until_s)
    earlier = given or Period(later.since_s - later.length_s, later.since_s)
    before, after = heard(earlier), _Heard(emitters, history.tuned_bands(wanted))
    if are_halves := not any(before):
        if given:
            return None
        whole = next((Period(each.start_s, each.stop_s) for each in history.coverage(wanted)), later)
        middle_s = whole.since_s + whole.length_s / 2
        earlier, later = Period(later.since_s, middle_s), Period(middle_s, later.until_s)
        before, after = heard(earlier), heard(later)
    new, gone = _only_in(after, before), _only_in(before, after)
    unobserved = sum(each["absent_s"] == 0 for each in new + gone)
    new, gone = ([each for each in found if each["absent_s"] != 0] for found in (new, gone))
    return Changes(earlier, later, are_halves, new, gone, unobserved)


def centre_hz(emitter: Record) -> float:
    return (emitter["freq_low_hz"] + emitter["freq_high_hz"]) / 2


def emitters_heard(history: History, wanted: HistoryFilter) -> list[Record]:
    """Without those that only touch the period's edge."""
    found = history.emitters(wanted)
    return [each for each in found if each["last_seen_s"] > wanted.since_s and each["first_seen_s"] < wanted.until_s]


def _only_in(one: _Heard, other: _Heard) -> list[Record]:
    ids, (lows, highs) = {each["id"] for each in other.emitters}, _compared_hz(other.emitters)
    labels = np.array([each["label"] for each in other.emitters], str)
    found = []
    for emitter, low_hz, high_hz in zip(one.emitters, *_compared_hz(one.emitters), strict=True):
        shared_hz = np.minimum(highs, high_hz) - np.maximum(lows, low_hz)
        is_same = shared_hz >= SAME_OVERLAP * (np.maximum(highs, high_hz) - np.minimum(lows, low_hz))
        if emitter["label"] != "unknown":
            is_same &= (labels == emitter["label"]) | (labels == "unknown")
        if not (emitter["id"] in ids or is_same.any()):
            keeps_spectrum = bool(one.tuned or other.tuned)
            found.append(emitter | {"absent_s": _observed_s(other.tuned, emitter) if keeps_spectrum else None})
    return found


def _compared_hz(emitters: Sequence[Record]) -> tuple[np.ndarray, np.ndarray]:
    centres_hz = np.array([centre_hz(each) for each in emitters])
    halves_hz = np.array([max(each["freq_high_hz"] - each["freq_low_hz"], LEAST_WIDTH_HZ) / 2 for each in emitters])
    return centres_hz - halves_hz, centres_hz + halves_hz


def _observed_s(tuned: Sequence[TunedBand], emitter: Record) -> float:
    at_hz = centre_hz(emitter)
    return sum(each.observed_s for each in tuned if each.freq_low_hz <= at_hz < each.freq_high_hz)
