"""Fits a repeating path to a ridge in a spectrogram: a sawtooth, a triangle, a sine or a staircase of hops.

Folding the image at the period lifts a ridge that no single column shows, and smears every other emitter's. Here an
image is ``(columns, rows)``, with zero mean in each row and about unit variance where it is empty.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from emitscope.dsp.baseband import squared
from emitscope.dsp.fft import fft, ifft
from emitscope_engines.compiled import compiled, compiled_brief

FITTED_LABELS = ("lfm", "fm_tri", "fm_sin", "hop")
SHORTEST_PERIOD_COLUMNS = 8.0
FOLD_BINS = 48
ANCHORS = 9
"""Ridge points in a fold, through each pair of which a sweep is tried."""
FEWEST_HOPS, MOST_HOPS = 5, 8
PERIODS_FOLDED, PERIODS_FITTED = 20, 3
POOLED_ROWS, POOLED_STEP = 4, 3
LEAST_FOLD_GAIN, CLEAR_FOLD_GAIN = 0.7, 10.0
"""Of `_fold_gain`: the least that is worth a fit, and enough to end the search for a period."""
SWEEP_STRETCHES = 8
LEAST_GUESS_SIGMAS = 6.0
"""Refining adds little, so a weaker guess is not refined."""
TONE_ROWS = 1.5
"""A steady tone's width in the image."""
RIVAL_GUESS_FRACTION = 0.75
"""Of the best guess's σ. Refining never lifts a worse one past it."""
LEAST_RISE_SPANS = 0.25
"""Between two anchors. A span from a smaller rise would be mostly error."""
FOLD_GAIN_RATIO = 3
"""A period whose fold gains this many times less than the best is not worth fitting."""
LEAST_GUESSED_ROWS = 4
"""A narrower sweep is not told from a carrier."""

_SAWTOOTH, _TRIANGLE, _SINE, _HOPS = range(4)
_PERIOD, _PHASE, _CENTRE, _SPAN = range(4)
_TONES = _CENTRE


@dataclass(frozen=True)
class Ridge:
    shape: int
    terms: np.ndarray
    """The period, and the phase in cycles at the middle column; then the centre and the signed span, or each tone."""
    sigmas: float
    """How far the path's sum stands above what noise would give."""

    @property
    def label(self) -> str:
        return FITTED_LABELS[self.shape]

    @property
    def period(self) -> float:
        return float(self.terms[_PERIOD])

    @property
    def rows(self) -> np.ndarray:
        """A sweep's two extremes, or each tone, rising."""
        if self.shape == _HOPS:
            return np.sort(self.terms[_TONES:])
        return self.terms[_CENTRE] + abs(self.terms[_SPAN]) * np.array([-0.5, 0.5])

    @property
    def stretches(self) -> int:
        """Of a period, each of which should hold its part of the ridge."""
        return len(self.terms) - _TONES if self.shape == _HOPS else SWEEP_STRETCHES

    def path(self, from_middle: np.ndarray) -> np.ndarray:
        """(3, times): the row, the width in rows, and the phase in cycles."""
        return _path(self.shape, self.terms, from_middle)


def likeliest_ridges(image: np.ndarray, sums: np.ndarray) -> Iterator[Ridge]:
    """The best fit at each of the most promising periods. ``sums`` are the image's `row_sums`."""
    times = np.arange(len(image)) + 0.5 - len(image) / 2
    # A steep sweep crosses several rows in a column, and shows best where they are pooled.
    pooled = (sums[:, POOLED_ROWS::POOLED_STEP] - sums[:, :-POOLED_ROWS:POOLED_STEP]) * np.float32(POOLED_ROWS**-0.5)
    for period in chain(_likely_periods(pooled), _likely_periods(image)):
        folded = _fold(image, period, 0)
        guesses = [_guess_sweep(folded, period, shape) for shape in range(_HOPS)] + [_guess_hops(folded, period)]
        scores = [_sigmas(sums, shape, terms, times) for shape, terms in enumerate(guesses)]
        if max(scores) < LEAST_GUESS_SIGMAS:
            continue
        fits = [
            Ridge(shape, terms, _discounted(_refine(sums, shape, terms, times), shape, terms))
            for shape, terms in enumerate(guesses)
            if scores[shape] >= RIVAL_GUESS_FRACTION * max(scores)
        ]
        yield max(fits, key=lambda fit: fit.sigmas)


@compiled
def row_sums(image: np.ndarray) -> np.ndarray:
    """``[:, r]`` is the sum of the rows below ``r``, so that any band's sum is one difference."""
    sums = np.empty((len(image), image.shape[1] + 1), np.float32)
    for column in range(0, len(image), 2):  # two at once, since each sum waits for the one before
        one, other = np.uint64(column), np.uint64(min(column + 1, len(image) - 1))
        total = others = sums[one, 0] = sums[other, 0] = np.float32(0)
        for row in range(image.shape[1]):
            total, others = total + image[one, row], others + image[other, row]
            sums[one, row + 1], sums[other, row + 1] = total, others
    return sums


@compiled_brief
def cancel(image: np.ndarray, first_row: int, path: np.ndarray, margin: float, levels: np.ndarray) -> None:
    """Set the pixels along the path to their rows' levels. Both count rows from ``first_row``."""
    for column in range(len(image)):
        reach = 0.6 * path[1, column] + margin
        for row in range(max(int(path[0, column] - reach + 1), 0), min(int(path[0, column] + reach + 1), len(levels))):
            image[column, first_row + row] = levels[row]


@compiled_brief
def heights(sums: np.ndarray, path: np.ndarray) -> np.ndarray:
    """The image's mean across the path, in each column."""
    columns, top = len(sums), sums.shape[1] - 1.001
    rows, fractions = np.empty((2, columns), np.uint32), np.empty((2, columns), np.float32)
    for side in range(2):  # apart from the look-ups, so that it vectorises
        for column in range(columns):
            edge = min(max(path[0, column] + 0.5 + (side - 0.5) * path[1, column], 0.0), top)
            rows[side, column], fractions[side, column] = np.int32(edge), edge - np.floor(edge)
    found = np.empty(columns)
    for column in range(columns):
        low, high = rows[0, column], rows[1, column]
        below, above = sums[column, low], sums[column, high]
        lower, upper = sums[column, low + 1] - below, sums[column, high + 1] - above
        found[column] = above - below + fractions[1, column] * upper - fractions[0, column] * lower
    for column in range(columns):
        found[column] /= path[1, column]
    return found


def _discounted(sigmas: float, shape: int, terms: np.ndarray) -> float:
    """Each of a hopper's tones is free to follow the noise, or a slow sweep."""
    return 0.97 * max(sigmas**2 - 7 * (len(terms) - _TONES), 0) ** 0.5 if shape == _HOPS else sigmas


def _likely_periods(image: np.ndarray) -> Iterator[float]:
    periods = _repeats(image).tolist()
    gains = [_fold_gain(image, period) for period in periods[:PERIODS_FITTED]]
    if max(gains, default=0) < CLEAR_FOLD_GAIN:
        gains += [_fold_gain(image, period) for period in periods[PERIODS_FITTED:]]
    for gain, period in sorted(zip(gains, periods, strict=False), reverse=True)[:PERIODS_FITTED]:
        if gain > max(LEAST_FOLD_GAIN, max(gains) / FOLD_GAIN_RATIO):
            yield period


def _repeats(image: np.ndarray) -> np.ndarray:
    """The periods at whose multiples the image is most like itself."""
    columns, rows = image.shape
    # The real part of a complex row's autocorrelation is the sum of its two parts' own.
    pairs = np.zeros((-(-rows // 2), 2 ** (2 * columns - 1).bit_length()), np.complex64)
    pairs.real[:, :columns], pairs.imag[: rows // 2, :columns] = image[:, ::2].T, image[:, 1::2].T
    autocorrelation = ifft(squared(fft(pairs)).sum(axis=0).astype(np.complex64)).real[:columns]
    # A broad hump says little about a period: a pulse train or a slow sweep makes it.
    return _best_periods(autocorrelation[3:-3] - (autocorrelation[:-6] + autocorrelation[6:]) / 2)


@compiled
def _best_periods(sharp: np.ndarray) -> np.ndarray:
    """``sharp`` starts at a lag of 3, and ends as far short."""
    columns = len(sharp) + 6
    ratio = 1 + 0.7 / columns
    scores = np.zeros(int(np.log(columns / 1.9 / SHORTEST_PERIOD_COLUMNS) / np.log(ratio)), np.float32)
    period = SHORTEST_PERIOD_COLUMNS
    for index in range(len(scores)):
        total, pairs = 0.0, 1.0
        for multiple in range(1, int((columns - 8) / period) + 1):
            lag = multiple * period - 3
            whole = np.uint32(lag)
            total += sharp[whole] + (lag - np.floor(lag)) * (sharp[whole + 1] - sharp[whole])
            pairs += columns - lag
        scores[index], period = total / np.sqrt(pairs), period * ratio
    chosen = np.empty(PERIODS_FOLDED)
    for count in range(PERIODS_FOLDED):
        best = _highest(scores)
        if scores[best] <= 0:
            return chosen[:count]
        chosen[count] = SHORTEST_PERIOD_COLUMNS * ratio ** float(best)
        scores[max(best - 3, 0) : best + 4] = 0
    return chosen


@compiled
def _highest(values: np.ndarray) -> int:
    """As ``argmax``, whose loop in Numba does not vectorise."""
    peak = values[0]
    for index in range(len(values)):
        peak = max(peak, values[index])
    for index in range(len(values)):
        if values[index] == peak:
            return index
    return 0


@compiled_brief
def _fold(image: np.ndarray, period: float, scramble: int) -> np.ndarray:
    """(bins, rows), of unit variance. ``scramble`` turns each repeat a further few bins, which leaves only chance."""
    columns, rows = image.shape
    bins = min(int(period), FOLD_BINS)
    folded, counts = np.zeros((bins, rows), np.float32), np.zeros(bins, np.float32)
    for column in range(columns):
        cycles = (column + 0.5 - columns / 2) / period + columns
        lap = int(cycles)
        turned = int((cycles - lap) * bins) + scramble * (lap * lap * 3 + lap * (bins // 3))
        cell = np.uint64(turned) % np.uint64(bins)
        for row in range(rows):
            folded[cell, row] += image[column, row]
        counts[cell] += 1
    smoothed = np.zeros((bins, rows), np.float32)
    for at in range(bins):
        scale, target, source = np.float32(0.67 / max(counts[at], 1) ** 0.5), smoothed[at, 1:], folded[at]
        for row in range(rows - 2):
            target[row] = scale * (source[row + 1] + np.float32(0.6) * (source[row] + source[row + 2]))
    return smoothed


@compiled_brief
def _fold_gain(image: np.ndarray, period: float) -> float:
    """How much higher each bin's peak is than by chance. Of a period and its multiples, the period wins."""
    gain = 0.0
    for scramble in range(2):
        folded = _fold(image, period, scramble)
        weight = (1 - 2 * scramble) / len(folded) ** 0.6
        for at in range(len(folded)):
            peak = np.float32(0)
            for row in range(folded.shape[1]):
                peak = max(peak, folded[at, row])
            gain += float(peak) * weight
    return gain


@compiled
def _curve(shape: int, phase: float) -> tuple[float, float]:
    """A sweep of unit span and period, and its slope's size."""
    if shape == _SAWTOOTH:
        return phase - 0.5, 1.0
    triangle = 0.5 - 2 * abs(phase - 0.5)
    if shape == _TRIANGLE:
        return triangle, 2.0
    square = triangle * triangle  # these polynomials are within 0.001 of the sine, and far quicker
    return triangle * (1.5703 - 2.5683 * square + 1.1497 * square * square), 3.1406 - 15.41 * square + 11.5 * square**2


@compiled_brief
def _path(shape: int, terms: np.ndarray, times: np.ndarray) -> np.ndarray:
    rate, offset, centre, span = 1 / terms[_PERIOD], terms[_PHASE], terms[_CENTRE], terms[_SPAN]
    path, phases = np.empty((3, len(times))), np.empty(len(times))
    for index in range(len(times)):
        cycles = times[index] * rate + offset
        path[2, index], phases[index] = cycles, min(cycles - np.floor(cycles), 1 - 1e-9)
    if shape == _HOPS:
        tones = terms[_TONES:]
        for index in range(len(times)):
            path[0, index], path[1, index] = tones[np.uint32(phases[index] * len(tones))], TONE_ROWS
    else:
        for index in range(len(times)):
            height, slope = _curve(shape, phases[index])
            path[0, index], path[1, index] = centre + span * height, np.sqrt(TONE_ROWS**2 + (slope * span * rate) ** 2)
    return path


@compiled_brief
def _sigmas(sums: np.ndarray, shape: int, terms: np.ndarray, times: np.ndarray) -> float:
    path = _path(shape, terms, times)
    found, total, variance = heights(sums, path), 0.0, 0.0
    for column in range(len(found)):
        total, variance = total + found[column], variance + 1 / path[1, column]
    return total / variance**0.5


@compiled
def _guess_sweep(folded: np.ndarray, period: float, shape: int) -> np.ndarray:
    """The best sweep, at any phase, through any two of the fold's highest points."""
    bins, rows = folded.shape
    anchors = np.empty((min(ANCHORS, bins), 2), np.int64)
    for index in range(len(anchors)):
        first = index * bins // len(anchors)
        peak = _highest(folded[first : (index + 1) * bins // len(anchors)].ravel())
        anchors[index, 0], anchors[index, 1] = first + peak // rows, peak % rows
    best, terms, curve = -np.inf, np.zeros(4), np.empty(bins)
    terms[_PERIOD] = period
    for turn in range(bins):
        phase = turn / bins / (1 if shape == _SAWTOOTH else 2)  # half a turn on, the others are their own negatives
        for at in range(bins):
            cycles = (at + 0.5) / bins + phase
            curve[at] = _curve(shape, cycles - np.floor(cycles))[0]
        for one in range(len(anchors)):
            for other in range(one):
                rise = curve[anchors[one, 0]] - curve[anchors[other, 0]]
                if abs(rise) < LEAST_RISE_SPANS:
                    continue
                span = (anchors[one, 1] - anchors[other, 1]) / rise
                centre = anchors[one, 1] - span * curve[anchors[one, 0]]
                if abs(span) < LEAST_GUESSED_ROWS or centre - abs(span) / 2 < 0 or centre + abs(span) / 2 > rows - 1:
                    continue
                total = 0.0
                for at in range(bins):
                    total += folded[at, np.uint32(centre + span * curve[at] + 0.5)]
                if total > best:
                    best, terms[_PHASE], terms[_CENTRE], terms[_SPAN] = total, phase, centre, span
    return terms


@compiled
def _guess_hops(folded: np.ndarray, period: float) -> np.ndarray:
    """Equal dwells, each on its highest row."""
    bins, rows = folded.shape
    best, terms, dwell = -np.inf, np.zeros(_TONES), np.empty(rows, np.float32)
    for hops in range(FEWEST_HOPS, MOST_HOPS + 1):
        for turn in range(bins // hops + 1):
            total, tried = 0.0, np.empty(_TONES + hops)
            tried[_PERIOD], tried[_PHASE] = period, -turn / bins
            for hop in range(hops):
                dwell[:] = 0
                for at in range(round(hop * bins / hops), round((hop + 1) * bins / hops)):
                    source = folded[(at + turn) % bins]
                    for row in range(rows):
                        dwell[row] += source[row]
                peak = _highest(dwell)
                tried[_TONES + hop], total = peak, total + dwell[peak]
            total *= 1 - 0.02 * hops
            if total > best:
                best, terms = total, tried
    return terms


@compiled
def _refine(sums: np.ndarray, shape: int, terms: np.ndarray, times: np.ndarray) -> float:
    """Climb along each term in turn, in place, with ever smaller steps."""
    steps = (terms[_PERIOD] / len(times), 0.5 / min(terms[_PERIOD], FOLD_BINS), 1.0, 1.0 if shape == _HOPS else 2.0)
    best = _sigmas(sums, shape, terms, times)
    for size in (1.0, 0.6, 0.3, 0.12):
        for term in range(len(terms)):
            for way in range(2):
                began = terms[term]
                for _ in range(6):
                    before = terms[term]
                    terms[term] += (1 - 2 * way) * size * steps[min(term, _SPAN)]
                    tried = _sigmas(sums, shape, terms, times)
                    if tried <= best:
                        terms[term] = before
                        break
                    best = tried
                if terms[term] != began:
                    break
    return best
