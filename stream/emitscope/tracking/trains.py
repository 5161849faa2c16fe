"""An emission's pulses, sorted into trains, in bounded memory. Times count complex samples from the stream's first."""

from typing import Any

import numpy as np

from emitscope.analysis.measure.antenna_scan import BeamPattern
from emitscope.analysis.measure.deinterleave import deinterleave
from emitscope.analysis.measure.intervals import pulse_timing
from emitscope.analysis.measure.peak_power import crest_factors
from emitscope.analysis.measure.pulses import NO_PULSES, POWER, START, WIDTH
from emitscope.dsp.arrays import quantile

KEPT_PULSES = 512
SORTED_PULSES = 256
"""The latest of all the trains together, which are deinterleaved again with each frame's."""
RESORTED_PARTS = 4
"""While there is one train, a second is sought when one in this many of those pulses is new."""
MOST_TRAINS = 8
MOST_UNLISTED = 2**16
"""Pulses that wait for their emission to be reported."""
TIMING_GROWTH, TIMING_PULSES = 1.25, 256
"""A live train's timing is measured again when its count has grown by this factor, or by this many."""


class Train:
    def __init__(self) -> None:
        self.number = 0
        """Its emission's, from when it is first reported."""
        self.pulses = NO_PULSES
        """The latest."""
        self.unreported = NO_PULSES
        self.count, self.start, self.energy, self.on_time = 0, np.inf, 0.0, 0.0
        self._beam = BeamPattern()
        self._timing: dict[str, Any] = {}
        self._timed = 0, False

    def add(self, pulses: np.ndarray) -> None:
        self.pulses = np.concatenate([self.pulses, pulses])[-KEPT_PULSES:]
        self.unreported = np.concatenate([self.unreported[-MOST_UNLISTED:], pulses])
        self.start = min(self.start, float(pulses[0, START]))
        self._count(pulses, 1)
        self._beam.add(pulses)

    def give(self, given: np.ndarray, other: "Train") -> None:
        """Those of its latest pulses that have turned out to be another train's."""
        moved, self.pulses = self.pulses[given], np.delete(self.pulses, given, axis=0)
        waiting = np.isin(self.unreported[:, START], moved[:, START])
        other.add(moved)
        other.unreported, self.unreported = self.unreported[waiting], self.unreported[~waiting]
        self._count(moved, -1)
        if self.count == len(self.pulses):
            self.start = float(self.pulses[0, START])
        self._beam, self._timed = BeamPattern(), (0, False)
        self._beam.add(self.pulses)

    @property
    def stop(self) -> float:
        return float(self.pulses[-1, START] + self.pulses[-1, WIDTH])

    def timing(self, chirped: bool, final: bool) -> dict[str, Any]:
        """`pulse_timing`, and ``scan_period``."""
        timed, was_chirped = self._timed
        due = timed if final else min(TIMING_GROWTH * timed, timed + TIMING_PULSES)
        if self.count > 1 and (self.count > due or chirped != was_chirped):
            self._timing, self._timed = pulse_timing(self.pulses, chirped), (self.count, chirped)
            if "period" in self._timing and (scan_period := self._beam.period()):
                self._timing["scan_period"] = scan_period
        return self._timing

    def peak(self, noise: float, whole: bool) -> float:
        """Of all its pulses, or of the unreported ones. ``noise`` is the power in the whole sampled band."""
        powers, variance = (
            self._beam.powers if whole else self.unreported[:, POWER],
            noise / 2 / quantile(self.pulses[:, WIDTH], 0.5),
        )
        if len(powers) > 2:  # a pulse that has met another train's has up to four times the power
            powers = np.minimum(powers, np.maximum(np.roll(powers, 1), np.roll(powers, -1)))
        scale = float(powers.mean())
        return scale * crest_factors(np.sqrt(powers / scale).astype(np.float32), variance / scale, 1.0)[0]

    def _count(self, pulses: np.ndarray, sign: int) -> None:
        self.count += sign * len(pulses)
        self.energy += sign * float(pulses[:, POWER] @ pulses[:, WIDTH])
        self.on_time += sign * float(pulses[:, WIDTH].sum())


class Trains:
    def __init__(self) -> None:
        self.all = [Train()]
        self._stop = -np.inf
        """Of the latest whole pulse."""
        self._unsorted = 0
        self._open: np.ndarray | None = None
        """The pulse that was on at the end of the last frame."""

    def add(self, pulses: np.ndarray, open_ended: bool, slack: float, sortable: bool) -> None:
        """One frame's, some of which the last frame saw too. A gap under ``slack`` does not end an open pulse."""
        if (
            (begun := self._open) is not None
            and len(pulses) == 1
            and open_ended
            and pulses[0, START] < begun[START] + begun[WIDTH]
        ):
            self.prolong(pulses[0, START] + pulses[0, WIDTH])
            return
        pulses = pulses[pulses[:, START] + pulses[:, WIDTH] / 2 > self._stop]
        if not len(pulses):
            return
        if begun is not None:
            pulses = _completed(begun, pulses, slack)
        self._open, pulses = (pulses[-1], pulses[:-1]) if open_ended else (None, pulses)
        if len(pulses):
            self._stop = float(pulses[-1, START] + pulses[-1, WIDTH])
            first = self.all[0]
            self._unsorted += len(pulses)
            if len(self.all) > 1 or (sortable and self._unsorted > min(first.count, SORTED_PULSES) / RESORTED_PARTS):
                self._unsorted = 0
                self._sort(pulses)
            else:
                first.add(pulses)

    def prolong(self, stop: float) -> None:
        """The pulse that is on, if any."""
        if self._open is not None:
            self._open[WIDTH] = stop - self._open[START]

    def absorb(self, earlier: "Trains") -> None:
        """Both have one train."""
        later, self.all = self.all[0], earlier.all
        self.all[0].number = later.number
        if later.count:
            self.all[0].add(later.pulses)

    def _sort(self, new: np.ndarray) -> None:
        kept = [train.pulses[-SORTED_PULSES // len(self.all) :] for train in self.all]
        pool = np.concatenate([*kept, new])
        owners = np.repeat([*range(len(kept)), -1], [*map(len, kept), len(new)])
        order = pool[:, START].argsort(kind="stable")
        pool, owners = pool[order], owners[order]
        groups = deinterleave(pool)
        if not groups and len(self.all) == 1:
            self.all[0].add(new)
            return
        chosen, claimed = np.full(len(pool), -1), set[int]()
        for group in sorted(groups, key=lambda group: (-np.count_nonzero(owners[group] >= 0), group[0])):
            known = group[owners[group] >= 0]
            owner = int(np.bincount(owners[known]).argmax()) if len(known) else 0 if not self.all[0].count else -1
            if (owner < 0 or owner in claimed) and len(self.all) < MOST_TRAINS:
                self.all.append(Train())
                if len(known):
                    giver = self.all[owner]
                    giver.give(np.flatnonzero(np.isin(giver.pulses[:, START], pool[known, START])), self.all[-1])
                owner = len(self.all) - 1
            chosen[group] = owner
            claimed.add(owner)
        fresh = owners < 0
        strays = fresh & (chosen < 0)
        if strays.any():
            members = [
                np.concatenate([train.pulses[-16:], pool[fresh & (chosen == index)]])
                for index, train in enumerate(self.all)
            ]
            chosen[strays] = np.argmin([_distance(pool[strays], each) for each in members], axis=0)
        for index, train in enumerate(self.all):
            if (own := fresh & (chosen == index)).any():
                train.add(pool[own])


def _completed(begun: np.ndarray, pulses: np.ndarray, slack: float) -> np.ndarray:
    """The new frame's pulses, with the start of the one that it did not see begin."""
    first = pulses[0]
    if first[START] > begun[START] + begun[WIDTH] + slack:
        return np.vstack([begun, pulses])
    if first[START] > begun[START] + slack:
        first[POWER] = np.average([begun[POWER], first[POWER]], weights=[begun[WIDTH], first[WIDTH]])
        first[START], first[WIDTH] = begun[START], first[START] + first[WIDTH] - begun[START]
    return pulses


def _distance(strays: np.ndarray, members: np.ndarray) -> np.ndarray:
    """To a train's pulses: in width, in power, and in how far each lies from where the train has a gap."""
    if len(members) < 2:
        return np.full(len(strays), np.inf)
    shape = np.abs(np.log(strays[:, [WIDTH, POWER]] / np.median(members[:, [WIDTH, POWER]], axis=0))) @ [2, 1]
    starts = members[:, START]
    nearest = np.abs(strays[:, START, None] - starts[-KEPT_PULSES:]).min(axis=1) / quantile(np.diff(starts), 0.5)
    return shape + np.minimum(np.abs(nearest - 1), 1) * 2
