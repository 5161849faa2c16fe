"""From the detector's cells to one box an emitter.

A label's score is the probability that such an emitter is there, so the scores of boxes that coincide add up to the
number of emitters. Each box therefore takes at most 1 from the cells along its path: two doubtful labels become one
box, and two confident ones stay two.

The compiled functions spell their loops out, since array expressions take Numba several times longer to compile.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from emitscope.analysis.propose.cells import CELL, CENTRE, LOG_WIDTH, LOGIT, START, STOP
from emitscope.dsp.image import ROWS
from emitscope.dsp.zoom import Box
from emitscope_engines.compiled import compiler

LEAST_CELL_SCORE = 0.02
"""A cell with less adds too little to any box to be worth decoding."""
SEED_SCORE = 0.15
"""A box starts from a cell that gives one label this much, and goes on while all labels together do."""
CANDIDATE_OBJECTNESS = 0.2
"""The doubtful ones among these are checked against the samples."""
SAME_BAND, SAME_LABEL_BAND = 0.5, 0.3
"""Intersection over union: two labels' bands, and one label's, are one emitter's if they overlap by more."""
NARROW_ROWS, SAME_CENTRE_ROWS = 24.0, 1.5
"""Labels disagree widely about a narrow signal's width, so for those the centre decides."""
COMPARED_ROWS = 5.0
"""Bands are widened to this before they are compared."""
BRIDGED_COLUMNS = 4.0
"""A silence this short ends nothing."""
MAX_BOXES = 256
END_SCORE_FRACTION = 0.6
"""Of the seed's score. A box ends at the last cell that has as much."""
EXTREME_SCORE, MOVING_WIDTH_RATIO = 0.7, 1.4
"""Three columns in a row with that score set an extreme. A band this much wider than its columns' has moved."""

_LABEL, _SCORE, _START, _STOP, _LOW, _HIGH = range(6)


@dataclass(frozen=True)
class Fitted:
    """What fitting a waveform to the whole frame gave."""

    parameters: dict[str, Any]
    power: float
    """While on."""

    @property
    def duty(self) -> float:
        return self.parameters.get("pulse_width", self.parameters["period"]) / self.parameters["period"]


@dataclass(frozen=True, eq=False)
class Candidate:
    box: Box
    objectness: float
    """The probability that anything is there."""
    probabilities: np.ndarray
    """Of each label, if so."""
    fitted: Fitted | None = None

    @property
    def confidence(self) -> float:
        return self.objectness * float(self.probabilities.max())


def decode(cells: np.ndarray, filled_columns: float) -> list[Candidate]:
    """``cells`` is (fields, labels, rows, columns). The likeliest `MAX_BOXES` are kept."""
    slices, firsts = _slices(cells, int(np.ceil(filled_columns / CELL)))
    seeds = np.flatnonzero(slices[:, _SCORE] >= SEED_SCORE)
    seeds = seeds[np.argsort(-slices[seeds, _SCORE], kind="stable")]
    boxes, scores = _follow_all(slices, firsts, seeds, cells.shape[1])
    objectnesses = scores.sum(axis=1)
    candidates = []
    for index in np.argsort(-objectnesses)[:MAX_BOXES]:
        start, stop, low, high = boxes[index].tolist()
        box = Box(start, min(stop, filled_columns), max(low, 0), min(high, ROWS))
        if box.start < box.stop and box.low < box.high:
            candidates.append(Candidate(box, float(objectnesses[index]), scores[index] / objectnesses[index]))
    return candidates


def band_overlap(*edges: float) -> float:
    """`_overlap`, which an integer edge would compile anew."""
    return _overlap(*map(float, edges))


@compiler(nogil=True)
def _overlap(low: float, high: float, other_low: float, other_high: float) -> float:
    """Intersection over union of two bands, in rows."""
    half, other_half = max(high - low, COMPARED_ROWS) / 2, max(other_high - other_low, COMPARED_ROWS) / 2
    apart = abs(low + high - other_low - other_high) / 2
    shared = max(min(half + other_half - apart, 2 * half, 2 * other_half), 0.0)
    return shared / (2 * half + 2 * other_half - shared)


@compiler(nogil=True)
def _slices(cells: np.ndarray, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Each cell column's boxes, suppressed within each label; and the index at which each column's begin."""
    _, labels, rows, _ = cells.shape
    least_logit = np.log(LEAST_CELL_SCORE / (1 - LEAST_CELL_SCORE))
    likely, counts, most = np.empty((columns, labels, rows), np.int16), np.zeros((columns, labels), np.int64), 0
    for row in range(rows):
        for column in range(columns):
            for label in range(labels):
                if cells[LOGIT, label, row, column] > least_logit:
                    likely[column, label, counts[column, label]] = row
                    counts[column, label] += 1
                    most += 1
    slices, firsts, logits = np.empty((most, 6)), np.zeros(columns + 1, np.int64), np.empty(rows)
    count = 0
    for column in range(columns):
        for label in range(labels):
            first, best = count, 0
            for each in range(counts[column, label]):
                logits[each] = cells[LOGIT, label, likely[column, label, each], column]
            for _ in range(counts[column, label]):
                for each in range(counts[column, label]):
                    best = each if logits[each] > logits[best] else best
                row, logits[best] = likely[column, label, best], -np.inf
                cell = cells[:, label, row, column]
                centre, half = (row + 0.5 + cell[CENTRE]) * CELL, np.exp(min(cell[LOG_WIDTH], 5.0)) * CELL / 2
                low, high = centre - half, centre + half
                repeats = False
                for other in slices[first:count]:
                    # A neighbouring cell that sees the same emitter, even if it misjudges the width.
                    repeats |= abs(other[_LOW] + other[_HIGH] - 2 * centre) < COMPARED_ROWS
                    repeats |= _overlap(low, high, other[_LOW], other[_HIGH]) > SAME_LABEL_BAND
                if not repeats:
                    start = column + min(max(cell[START], 0.0), 0.97)
                    stop = max(column + 1 + min(cell[STOP], 0.0), start + 0.03)
                    new = slices[count]
                    new[_LABEL], new[_SCORE] = label, 1 / (1 + np.exp(-cell[LOGIT]))
                    new[_START], new[_STOP], new[_LOW], new[_HIGH] = start * CELL, stop * CELL, low, high
                    count += 1
        firsts[column + 1] = count
    return slices[:count], firsts


@compiler(nogil=True, inline="always")
def _is_near(slices: np.ndarray, index: int, low: float, high: float) -> bool:
    return (slices[index, _LOW] < high + COMPARED_ROWS) & (slices[index, _HIGH] > low - COMPARED_ROWS)


@compiler(nogil=True)
def _near(slices: np.ndarray, first: int, stop: int, low: float, high: float) -> np.ndarray:
    """The indices, in that range, of the slices about a band."""
    found, count = np.empty(stop - first, np.uint64), np.uint64(0)
    for index in range(np.uint64(first), np.uint64(stop)):
        found[count] = index
        count += np.uint64(_is_near(slices, index, low, high))
    return found[:count]


@compiler(nogil=True)
def _take(
    slices: np.ndarray, near: np.ndarray, low: float, high: float, label: int, scores: np.ndarray, step: np.ndarray
) -> None:
    """Move up to 1 of score from the ``near`` slices in that band into ``scores``; ``step`` gets their mean box."""
    step[:], scores[:] = 0, 0
    for own_label in (True, False):
        for index in near:
            if (slices[index, _LABEL] == label) != own_label:
                continue
            piece = slices[index]
            overlap = _overlap(low, high, piece[_LOW], piece[_HIGH])
            concentric = abs(low + high - piece[_LOW] - piece[_HIGH]) < 2 * SAME_CENTRE_ROWS
            concentric &= max(high - low, piece[_HIGH] - piece[_LOW]) < NARROW_ROWS
            same_band = concentric or overlap > (SAME_LABEL_BAND if own_label else SAME_BAND)
            if same_band:
                taken = min(piece[_SCORE], 1 - step[_SCORE])
                piece[_SCORE] -= taken
                scores[int(piece[_LABEL])] += taken
                step[_SCORE] += taken
                for edge in range(_START, _HIGH + 1):
                    step[edge] += taken * piece[edge]
    for edge in range(_START, _HIGH + 1):
        step[edge] /= max(step[_SCORE], 1e-9)


@compiler(nogil=True)
def _follow_all(
    slices: np.ndarray, firsts: np.ndarray, seeds: np.ndarray, labels: int
) -> tuple[np.ndarray, np.ndarray]:
    """Grow boxes along time from each seed in turn: (boxes, 4) as `Box` has them, and (boxes, labels) mean scores."""
    columns = len(firsts) - 1
    boxes, found = np.empty((len(slices), 4)), np.empty((len(slices), labels))
    steps, scores = np.zeros((columns, 6)), np.zeros((columns, labels))
    count = 0
    for seed in seeds:
        if slices[seed, _SCORE] < SEED_SCORE:
            continue
        label, at = int(slices[seed, _LABEL]), int(slices[seed, _START] // CELL)
        low, high = slices[seed, _LOW], slices[seed, _HIGH]
        _take(slices, _near(slices, firsts[at], firsts[at + 1], low, high), low, high, label, scores[at], steps[at])
        first = last = at
        for way in range(-1, 2, 2):
            reached = _follow(slices, firsts, label, at, way, scores, steps)
            first, last = min(first, reached), max(last, reached)
        duration = objectness = 0.0
        for column in range(first, last + 1):
            duration += steps[column, _STOP] - steps[column, _START]
        for known in range(labels):
            total = 0.0
            for column in range(first, last + 1):
                total += scores[column, known] * (steps[column, _STOP] - steps[column, _START])
            found[count, known] = total / duration
            objectness += total / duration
        if objectness >= CANDIDATE_OBJECTNESS:
            boxes[count, 0], boxes[count, 1] = steps[first, _START], steps[last, _STOP]
            boxes[count, 2], boxes[count, 3] = _band(steps[first : last + 1])
            count += 1
    return boxes[:count], found[:count]


@compiler(nogil=True)
def _follow(
    slices: np.ndarray, firsts: np.ndarray, label: int, seed: int, way: int, scores: np.ndarray, steps: np.ndarray
) -> int:
    """The last column that the box reaches from ``seed``, going that way."""
    last = confident = seed
    untouched = np.empty(len(slices))
    low, high = steps[seed, _LOW], steps[seed, _HIGH]
    while 0 <= last + way < len(steps):
        at = last + way
        near = _near(slices, firsts[at], firsts[at + 1], low, high)
        for index in near:
            untouched[index] = slices[index, _SCORE]
        _take(slices, near, low, high, label, scores[at], steps[at])
        silence = steps[max(at, last), _START] - steps[min(at, last), _STOP]
        if steps[at, _SCORE] < SEED_SCORE or silence > BRIDGED_COLUMNS:
            for index in near:
                slices[index, _SCORE] = untouched[index]
            break
        pace = steps[at, _SCORE] / 2
        low, high = low + pace * (steps[at, _LOW] - low), high + pace * (steps[at, _HIGH] - high)
        last = at
        if (
            steps[at, _SCORE] >= END_SCORE_FRACTION * steps[seed, _SCORE]
        ):  # a doubtful stretch is bridged, but not left as an end
            confident = at
    return confident


@compiler(nogil=True)
def _band(steps: np.ndarray) -> tuple[float, float]:
    """The mean of the columns' bands or, for a slow sweep that moves through them, their extremes."""
    low = high = weights = 0.0
    for step in steps:
        weight = step[_SCORE] ** 2
        low, high, weights = low + weight * step[_LOW], high + weight * step[_HIGH], weights + weight
    lowest, highest = low, high = low / weights, high / weights
    for first in range(len(steps) - 2):
        one, two, three = steps[first], steps[first + 1], steps[first + 2]
        if min(one[_SCORE], two[_SCORE], three[_SCORE]) > EXTREME_SCORE:
            lowest = min(lowest, max(one[_LOW], two[_LOW], three[_LOW]))
            highest = max(highest, min(one[_HIGH], two[_HIGH], three[_HIGH]))
    return (lowest, highest) if highest - lowest > MOVING_WIDTH_RATIO * (high - low) + 1 else (low, high)
