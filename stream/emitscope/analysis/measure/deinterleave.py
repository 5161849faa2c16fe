"""Parts the pulses on one frequency into the trains that they belong to."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from emitscope.analysis.measure.pulses import POWER, START, WIDTH
from emitscope.dsp.arrays import quantile
from emitscope_engines.compiled import compiled

FEWEST_TRAIN_PULSES = 5
"""Of a train."""
MOST_DUTY = 0.35
"""Of all the pulses together. Keyed data is on for longer."""
UNLIKE_WIDTH_RATIO, UNLIKE_POWER_RATIO = 1.35, 1.8
"""Pulses on the two sides of an empty stretch this wide, in width or in power, are unlike."""
REGULAR_SPREAD, REGULAR_FRACTION = 0.3, 0.8
"""One train has this fraction of its intervals within that fraction of their median."""
MOST_BETWEEN = 12
"""Other pulses between two of one sequence: a stagger's other levels, or a faster train's."""
ARRIVAL_WIDTHS, ARRIVAL_PERIODS = 0.15, 0.002
"""A pulse is on time within these fractions of its width and its interval, plus a sample."""
MOST_MISSING_PULSES, LEAST_PRESENT = 2, 0.8
"""Of a sequence's pulses: in a row, and as a fraction."""
SAME_PERIOD = 0.004
"""Periods are in a whole ratio within this fraction."""
EXPLAINED_FRACTION = 0.8
"""The trains must hold this fraction of the pulses. A few bits of data are evenly spaced by chance."""
OWN_PULSES_RATIO = 1.5
"""A sequence has this many pulses of its own for each that it shares, or it may be made of other trains'."""
SILENT_INTERVAL_RATIO = 4
"""Over the upper quartile. A longer interval is a silence, which must not lower the duty."""
SHORTEST_PERIOD_ERRORS = 8
"""In timing errors. At a shorter period, almost any pulse would fit the sequence."""


class _Sequence(NamedTuple):
    members: np.ndarray
    period: float | None
    """None if it jitters."""


def deinterleave(pulses: np.ndarray) -> list[np.ndarray]:
    """The indices in each train, if there are several. ``pulses`` are in order, and a few may be in none.

    They are sorted by width or power where that gives regular trains, and then by a search for even sequences.
    """
    if len(pulses) < 2 * FEWEST_TRAIN_PULSES:
        return []
    intervals = np.diff(pulses[:, START])
    if (
        pulses[:, WIDTH].mean()
        > MOST_DUTY * np.minimum(intervals, SILENT_INTERVAL_RATIO * quantile(intervals, 0.75)).mean()
    ):
        return []
    trains = _trains(pulses, np.arange(len(pulses)))
    return trains if len(trains) > 1 and sum(map(len, trains)) > EXPLAINED_FRACTION * len(pulses) else []


def _trains(pulses: np.ndarray, members: np.ndarray) -> list[np.ndarray]:
    """None if they are not regular."""
    if _is_regular(pulses[members, START], 0.02, 0.95):
        return [members]
    for column, ratio in (WIDTH, UNLIKE_WIDTH_RATIO), (POWER, UNLIKE_POWER_RATIO):
        if halves := _halves(pulses[members, column], ratio):
            found = [_trains(pulses, members[half]) for half in halves]
            if all(found) and _are_apart(pulses, members[halves[0]], members[halves[1]], column):
                return found[0] + found[1]
    if _is_regular(pulses[members, START], REGULAR_SPREAD, 0.95):
        return [members]
    if sequences := _sequences(pulses, members):
        trains = _merged(pulses, sequences)
        if sum(map(len, trains)) > EXPLAINED_FRACTION * len(members):
            return trains
    return [members] if _is_regular(pulses[members, START], REGULAR_SPREAD, REGULAR_FRACTION) else []


def _is_regular(starts: np.ndarray, spread: float, fraction: float) -> bool:
    intervals = np.diff(starts)
    return bool(np.mean(np.abs(intervals / quantile(intervals, 0.5) - 1) < spread) >= fraction)


def _halves(values: np.ndarray, ratio: float) -> tuple[np.ndarray, np.ndarray] | None:
    """Parted at the widest empty stretch, which a stray value or two may lie in."""
    if len(values) < 2 * FEWEST_TRAIN_PULSES:
        return None
    strays = len(values) // 50
    inner = np.sort(values)[FEWEST_TRAIN_PULSES - 1 : len(values) - FEWEST_TRAIN_PULSES + 1]
    steps = inner[1 + strays :] / inner[: -1 - strays]
    if steps.max() < ratio:
        return None
    low = values < inner[steps.argmax()] * steps.max() ** 0.5
    return low, ~low


def _are_apart(pulses: np.ndarray, one: np.ndarray, other: np.ndarray, column: int) -> bool:
    """A beam that passes makes one train's pulses weak and strong, but not by turns."""
    turns = len(np.unique(np.searchsorted(pulses[one, START], pulses[other, START])))
    return column == WIDTH or 2 * turns > min(len(one), len(other))


def _sequences(pulses: np.ndarray, members: np.ndarray) -> list[_Sequence]:
    """The evenly spaced ones, and the rest if that is a jittered train."""
    starts, widths = pulses[members, START], pulses[members, WIDTH]
    numbers, periods = _even_sequences(starts + widths / 2, widths, ARRIVAL_WIDTHS * quantile(widths, 0.5) + 1)
    found = [_Sequence(members[numbers == number], period) for number, period in enumerate(periods)]
    # A few of a jittered train's pulses are evenly spaced by chance.
    established = [each for each in found if len(each.members) >= 2 * FEWEST_TRAIN_PULSES]
    rest = np.setdiff1d(members, np.concatenate([members[:0], *(each.members for each in established)]))
    starts, widths = pulses[rest, START], pulses[rest, WIDTH]
    left = (
        len(rest)
        > sum(len(each.members) for each in found if len(each.members) < 2 * FEWEST_TRAIN_PULSES) / EXPLAINED_FRACTION
    )
    if left and len(rest) >= 2 * FEWEST_TRAIN_PULSES and _is_regular(starts, REGULAR_SPREAD, REGULAR_FRACTION):
        return [*established, _Sequence(rest, None)]
    return found


def _merged(pulses: np.ndarray, sequences: list[_Sequence]) -> list[np.ndarray]:
    """A stagger is several sequences of one period. A radar that switches its interval sends them one at a time."""
    spans = [pulses[each.members[[0, -1]], START].tolist() for each in sequences]
    numbers = list(range(len(sequences)))

    def join(one: int, other: int) -> None:
        numbers[:] = [numbers[one] if number == numbers[other] else number for number in numbers]

    pairs = list(combinations(range(len(sequences)), 2))
    for one, other in pairs:
        shorter, longer = sorted((sequences[one].period or 0, sequences[other].period or 0))
        if shorter and abs(longer / shorter / round(longer / shorter) - 1) < SAME_PERIOD:
            join(one, other)
    if not any(
        numbers[one] != numbers[other] and spans[one][0] < spans[other][1] and spans[other][0] < spans[one][1]
        for one, other in pairs
    ):
        numbers = [0] * len(sequences)
    return [
        np.sort(np.concatenate([each.members for each, own in zip(sequences, numbers, strict=True) if own == number]))
        for number in set(numbers)
    ]


@compiled
def _even_sequences(times: np.ndarray, widths: np.ndarray, error: float) -> tuple[np.ndarray, np.ndarray]:
    """Each pulse's sequence or -1, and the sequences' periods. Nearer pairs are tried first, as in SDIF."""
    numbers, periods, found = np.full(len(times), -1), np.empty(len(times)), 0
    free, members, apart = np.arange(len(times)), np.empty(len(times), np.int64), 1
    while apart <= MOST_BETWEEN + 1:
        before = found
        for at in range(len(free) - apart):
            first, second = free[at], free[at + apart]
            if numbers[first] < 0 and numbers[second] < 0:
                count, period = _follow(times, widths, numbers, first, second, error, members)
                if count:
                    numbers[members[:count]], periods[found] = found, period
                    found += 1
        free, apart = np.flatnonzero(numbers < 0), 1 if found > before else apart + 1
    return numbers, periods[:found]


@compiled
def _follow(
    times: np.ndarray,
    widths: np.ndarray,
    numbers: np.ndarray,
    first: int,
    second: int,
    error: float,
    members: np.ndarray,
) -> tuple[int, float]:
    """Both ways from two pulses. Fills ``members``; gives their count, or 0 if they are no sequence, and the period.

    A pulse that has met another train's is not missing.
    """
    members[0], members[1], count, steps, met = first, second, 2, 1, 0
    ends, period = [times[first], times[second]], times[second] - times[first]
    if period < SHORTEST_PERIOD_ERRORS * error:
        return 0, period
    for side, way in ((1, 1), (0, -1)):
        ahead, hidden = 1, 0
        while ahead - hidden // 2 <= MOST_MISSING_PULSES + 1:
            due = ends[side] + way * ahead * period
            at = min(np.searchsorted(times, due), len(times) - 1)
            at -= at > 0 and due - times[at - 1] < times[at] - due
            if abs(times[at] - due) > error + ARRIVAL_PERIODS * period:
                ahead, hidden = ahead + 1, hidden + (abs(times[at] - due) < widths[at] + widths[first] / 2)
                continue
            if numbers[at] < 0:
                members[count] = at
                count += 1
            met += hidden + (numbers[at] >= 0)
            ends[side], steps, ahead, hidden = times[at], steps + ahead, 1, 0
            period = (ends[1] - ends[0]) / steps
    present = count >= max(FEWEST_TRAIN_PULSES, OWN_PULSES_RATIO * met) and count + met >= LEAST_PRESENT * (steps + 1)
    return count if present else 0, period
