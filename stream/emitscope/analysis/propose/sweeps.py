"""Replaces the detector's boxes on repeating sweeps and hoppers with fitted ones.

The detector sees a period or two at a time. A fit uses the whole frame, so it names fainter emitters, separates those
that share a band, and measures them. Each fitted ridge is removed before the next is sought (successive cancellation).
Where nothing fits, the detector's box stands.
"""

from dataclasses import dataclass

import numpy as np

from emitscope.analysis.propose import ridges
from emitscope.analysis.propose.boxes import Candidate, Fitted, band_overlap
from emitscope.analysis.propose.cells import CELL, LOGIT
from emitscope.analysis.records import CONFIDENT, LIKELY, VERY_CONFIDENT
from emitscope.dsp.arrays import quantile, runs
from emitscope.dsp.image import ROWS, FrameImage
from emitscope.dsp.zoom import SAME_TIME, Box
from emitscope_engines.compiled import compiled, compiled_brief

LEAST_SWEEP_COLUMNS = 32
"""Four of the shortest period."""
LEAST_RIDGE_SIGMAS = 8.0
"""The best of all the paths tried through noise reaches about 7."""
OBJECTNESS_BY_SIGMAS = ((8, 9, 11, 13, 17), (0.7, 0.77, 0.93, 0.97, 0.995))
"""At each of these σ: the fraction of fits that were right, on simulated scenes."""
RIDGE_LEVEL, HIGHEST_LEVEL = 8.0, 12.0
"""A strong ridge is scaled down to the first, which sinks its skirts; a pixel counts for at most the second."""
HINT_SCORE = 0.003
"""A mean score at which the detector draws no box, but a search is worth its time."""
BUSY_SNR, BUSY_HINT_SCORE = 0.05, 0.05
"""An emitter this strong scatters low scores about itself, so beside it a hint must be higher."""
HINT_ROWS, SEARCH_ROWS, FLOOR_ROWS = 48, 72, 24
FAINT_RIDGE_SIGMAS = 25.0
"""The detector gives at least `CREDIBLE_SCORE` to anything stronger."""
CREDIBLE_SCORE = 0.08
CARRIER_ROWS, LINE_WEIGHT = 8, 0.25
"""A lasting box with fewer rows is a carrier, whose rows are weighted down so that no path lives off it."""
POLYPHASE_PROBABILITY, POLYPHASE_ROWS = 0.1, 12
"""A box this likely to be "unknown", and this narrow, may be a polyphase code."""
SKIRT_ROWS = 2
"""The spectrogram spreads a strong channel this far past its band."""
SAME_BOX_OVERLAP = 0.3
"""Of `_overlap`: a fit and a box that are of one emitter."""
UNFITTED_FRACTION = 0.4
"""Of a box's power: what cancelling its own fit leaves, at most."""
SLICE_WIDTH = 0.65
"""Of a confident box's width. The detector is seldom out by so much."""
HARMONIC_PERIOD_ERROR, HARMONIC_POWER_RATIO = 0.015, 5
"""A ridge with another's period, to within that fraction, and 7 dB under it, is its harmonic."""
RIDGE_RESIDUE = 0.27
"""Of a ridge's strength: what cancelling it may leave behind."""
BRIEF_DUTY = 0.42
"""A fitted train that is on for less may be one tone of a hopper."""
MOST_SWEEP_SEARCHES = 6
FEWEST_SWEEP_PERIODS, FEWEST_HOP_PERIODS, LEAST_SPAN_ROWS = 1.8, 3.5, 4
"""A path must be seen to repeat, and to move. A hopper's has more freedom, so it needs more repeats."""
REPEAT_LEVEL, STRETCH_LEVEL, WEAKEST_LEVEL = 0.6, 0.3, 0.2
"""Over a ridge's mean level: the least in every other repeat, in any stretch of its period, and in the weakest few."""
EXTENDING_CONFIDENCE = 0.6
"""A box this confident of a fit's label lends it its start and stop."""
FAINT_COLUMN_RATIO, FAINT_COLUMN_SIGMAS = 0.35, 1.5
"""A ridge's fainter columns have that much of its brighter ones' level, less this many σ."""
REPEAT_SIGMAS, TONE_SIGMAS, WEAKEST_SIGMAS = 1.5, 2.5, 1.3
"""The margins for noise on those levels: in a repeat, on a hopper's tone, and in a sweep's weakest stretches."""
DISTINCT_ROWS = 0.7
"""Tones that lie closer together are one."""
CONTESTED_TIME = 0.3
"""Of a fit's time. If a wide box of another kind shares more, the path may be that signal's."""
SAME_PERIOD_FRACTION = 0.03
"""A train this close to a sweep's period comes round with it."""
CONFIDENT_RESIDUE = 0.03
"""Of its power: the most that may be left in a box that confidently has another label."""
STAGGER_ROWS = 16
"""Spare ones in each column. Columns that lie a power of two apart evict each other from the cache."""


@dataclass(frozen=True)
class _Fit:
    label: str
    box: Box
    fitted: Fitted
    sigmas: float


def with_fitted_sweeps(
    candidates: list[Candidate],
    cells: np.ndarray,
    image: FrameImage,
    labels: tuple[str, ...],
    crowded: bool,
    busy: list[Box],
) -> list[Candidate]:
    """In a ``crowded`` band the detector sees hints of sweeps everywhere, so only its confident boxes are searched.

    ``busy`` are then the steady channels, which the search passes over unless they are a sweep's own.
    """
    grid, shapes = image.means.grid, [labels.index(label) for label in ridges.FITTED_LABELS]
    filled = grid.samples // grid.samples_per_column
    agility = {each: each.probabilities[shapes].sum() for each in candidates}
    agile = [each for each in candidates if agility[each] > LIKELY]
    ranked = sorted(agile, key=lambda each: each.objectness * (each.box.start - each.box.stop))
    confident = [each for each in ranked if not crowded or each.objectness * agility[each] > CONFIDENT]
    searches = [each.box for each in confident if each.box.stop - each.box.start >= LEAST_SWEEP_COLUMNS]
    scores = np.zeros(1) if crowded else _mean_scores(cells[LOGIT, shapes, :, : max(filled // CELL, 1)])
    if filled < LEAST_SWEEP_COLUMNS or not (searches or scores.max() > HINT_SCORE):
        return candidates
    others = [each for each in candidates if agility[each] <= LIKELY]
    lines = [each.box for each in others if each.confidence > CONFIDENT and not _is_brief(each)]
    lines = [box for box in lines if box.width < CARRIER_ROWS and box.stop - box.start > filled / 4]
    for channel in busy:
        if channel.width < CARRIER_ROWS or all(channel.shared_rows(box) <= 0 for box in searches):
            lines.append(channel._replace(low=channel.low - SKIRT_ROWS, high=channel.high + SKIRT_ROWS))
    residual = _Residual(image, filled, lines)
    fits: list[_Fit] = []
    searched: list[Box] = []

    def search(box: Box) -> None:
        if len(searched) < MOST_SWEEP_SEARCHES and not any(_within(box, region, 0.9) for region in searched):
            searched.append(_region(box, [each.box for each in agile], filled))
            fits.extend(residual.take_ridges(searched[-1]))

    for box in searches:
        search(box)
    strongest = max([0.0, *(fit.fitted.power for fit in fits), *(each.fitted.power for each in others if each.fitted)])
    least_score = BUSY_HINT_SCORE if strongest > BUSY_SNR * residual.noise else HINT_SCORE
    for cell in np.argsort(-scores)[: np.count_nonzero(scores > least_score)].tolist():
        row = (cell + 0.5) * CELL
        if not any(fit.box.low - CELL < row < fit.box.high + CELL for fit in fits):
            search(Box(0, filled, max(row - HINT_ROWS, 0), min(row + HINT_ROWS, ROWS)))
    fits = [fit for fit in fits if _is_credible(fit, cells[LOGIT, shapes], agile, others, residual)]
    # A polyphase code follows a narrow sweep too, so there the networks' doubt is left to them.
    out_of_set = [
        each.box for each in candidates if each.probabilities[labels.index("unknown")] > POLYPHASE_PROBABILITY
    ]
    fits = [
        fit
        for fit in fits
        if fit.box.width > POLYPHASE_ROWS or not any(_overlap(fit.box, box) > SAME_BOX_OVERLAP for box in out_of_set)
    ]
    fits = [fit for fit in fits if not any(_is_harmonic(fit, other) for other in fits)]
    fits = [fit for fit in fits if not any(_is_slice(fit, each, labels) for each in agile)]
    fits = [fit for fit in fits if not any(_lives_off(fit, each, fits, residual) for each in agile)]
    kept, fitted = list(candidates), []
    for fit in fits:
        probabilities = np.eye(len(labels))[labels.index(fit.label)]
        duplicates = [each for each in kept if each in agile and _overlap(fit.box, each.box) > SAME_BOX_OVERLAP]
        duplicates = [each for each in duplicates if not _is_another(each, fit, labels, residual)]
        box = fit.box
        if duplicate := max(
            duplicates, key=lambda each: _overlap(fit.box, each.box) + each.probabilities @ probabilities, default=None
        ):
            kept.remove(duplicate)
            # The sweep may go on past a jump in its phase.
            if duplicate.objectness * duplicate.probabilities @ probabilities > EXTENDING_CONFIDENCE:
                start = duplicate.box.start if duplicate.box.start < box.start - CELL else box.start
                box = box._replace(
                    start=start, stop=duplicate.box.stop if duplicate.box.stop > box.stop + CELL else box.stop
                )
        objectness = float(np.interp(fit.sigmas, *OBJECTNESS_BY_SIGMAS))
        fitted.append(Candidate(box, objectness, probabilities, fit.fitted))
    return fitted + [
        each for each in kept if not _is_explained(each, labels[each.probabilities.argmax()], fits, residual)
    ]


class _Residual:
    """The spectrogram as (columns, rows), from which each fitted ridge is cancelled. Rows are read on demand."""

    def __init__(self, image: FrameImage, filled: int, lines: list[Box]) -> None:
        self._image, self._floor = image, image.floor
        self._original, self._read = np.empty((ROWS, filled), np.float32), np.zeros(ROWS, bool)
        self._left = np.empty((filled, ROWS + STAGGER_ROWS), np.float32)
        self._weights = np.ones(ROWS, np.float32)
        for line in lines:
            self._weights[max(int(line.low - 0.5), 0) : int(line.high + 2.5)] = LINE_WEIGHT

    @property
    def noise(self) -> float:
        """In the whole band."""
        return float(self._floor.sum())

    @property
    def is_quiet(self) -> bool:
        """Nothing is strong enough to have harmonics or skirts."""
        parts = self._image.means.values.view(np.float32)
        total = float(np.einsum("i,i->", parts, parts))
        return total * self._image.means.grid.columns / len(self._left) < 2 * self.noise

    def take_ridges(self, region: Box) -> list[_Fit]:
        first, stop, low, high = map(int, region)
        band, weights, floor = self._rows(low, high), self._weights[low:high], self._floor[low:high]
        # Crowded sweeps lift the floor under themselves, so it is followed only so far.
        unit = max(quantile((band[first:stop:3] * (weights == 1)).max(axis=1), 0.5) / RIDGE_LEVEL, 1e-30)
        scale, quiet = 1 / np.clip(floor, unit, 2 * unit), quantile(floor, 0.25)
        times = np.arange(len(band)) + 0.5 - (first + stop) / 2
        fits: list[_Fit] = []
        variances = []
        while len(fits) < len(ridges.FITTED_LABELS):
            image, variance = _levelled(self._left, low, scale, weights, first, stop)
            variances.append(variance - (quiet / unit) ** 2)
            if fits and unit > 2 * quiet and variances[-1] < RIDGE_RESIDUE**2 * variances[0]:
                break
            sums = ridges.row_sums(image)
            least = max(LEAST_RIDGE_SIGMAS, RIDGE_RESIDUE * fits[0].sigmas if fits else 0)
            for ridge in ridges.likeliest_ridges(image[first:stop], sums[first:stop]):
                hop_threshold = _least_hop_sigmas(ridge, region, strong=unit > 2 * quiet) if ridge.label == "hop" else 0
                if ridge.sigmas > max(least, hop_threshold) and (
                    on := _extent(ridge, ridge.path(times), sums, slice(first, stop))
                ):
                    break
            else:
                break
            path = ridge.path(times[on])
            fits.append(_placed(ridge, on, low, _power(band[on], path, quiet)))
            ridges.cancel(self._left[on], low, path, 0.7 if unit < 3 * quiet else 1.5, np.minimum(floor, 2 * unit))
        return fits

    def beside(self, box: Box) -> float:
        """The noise in one row. The floor under a sweep may have followed it up."""
        return quantile(self._floor[max(int(box.low - 0.5) - FLOOR_ROWS, 0) : int(box.high + 2.5) + FLOOR_ROWS], 0.2)

    def excess(self, box: Box) -> tuple[float, float, float]:
        """The energy above the floor in a box at first, and now; and the σ of either. All are over `beside`."""
        low, high = max(int(box.low - 0.5), 0), min(int(box.high + 2.5), ROWS)
        columns, noise = slice(int(box.start), int(box.stop) + 1), self.beside(box)
        left, before = self._rows(low, high)[columns], self._original[low:high, columns]
        return float(before.sum()) / noise - left.size, float(left.sum()) / noise - left.size, 1.2 * left.size**0.5

    def _rows(self, low: int, high: int) -> np.ndarray:
        unread = ~self._read[low:high]
        for start, stop in (low + runs(unread)).tolist() if unread.any() else ():
            self._original[start:stop] = self._image.spectrogram(slice(start, stop), len(self._left))
            _transpose(self._original, start, stop, self._left)
            self._read[start:stop] = True
        return self._left[:, low:high]


@compiled
def _transpose(source: np.ndarray, start: int, stop: int, target: np.ndarray) -> None:
    """Those rows, a few at a time so that they stay in the cache."""
    for first in range(start, stop, 4):
        for column in range(len(target)):
            for step in range(4):
                row = np.uint64(min(first + step, stop - 1))
                target[column, row] = source[row, column]


@compiled
def _levelled(
    left: np.ndarray, low: int, scale: np.ndarray, weights: np.ndarray, first: int, stop: int
) -> tuple[np.ndarray, float]:
    """The rows from ``low`` as `ridges` takes them, and the variance of the unweighted ones in those columns."""
    rows, bottom = np.uint64(len(scale)), np.uint64(low)
    image, means = np.empty((len(left), len(scale)), np.float32), np.zeros(len(scale), np.float32)
    for column in range(len(left)):
        share = np.float32((first <= column < stop) / (stop - first))
        for row in range(rows):
            image[column, row] = min(left[column, bottom + row] * scale[row], np.float32(HIGHEST_LEVEL))
            means[row] += share * image[column, row]
    squares, count = 0.0, 0
    for column in range(len(left)):
        for row in range(rows):
            image[column, row] = (image[column, row] - means[row]) * weights[row]
        if first <= column < stop and (column - first) % 3 == 0:
            for row in range(rows):
                squares, count = squares + image[column, row] ** 2 * (weights[row] == 1), count + (weights[row] == 1)
    return image, squares / max(count, 1)


def _least_hop_sigmas(ridge: ridges.Ridge, region: Box, strong: bool) -> float:
    """Each tone may settle on the highest noise in any row, so a wide search finds more by chance."""
    choices = max(region.width / (2 * SEARCH_ROWS), 1) ** len(ridge.rows)
    # Where the ridges are strong, a few dwells can be put on a hopper that does not repeat.
    by_dwells = strong * (region.stop - region.start) ** 0.5 * RIDGE_LEVEL / 3
    return max(float(LEAST_RIDGE_SIGMAS**2 + 2 * np.log(choices)) ** 0.5, by_dwells)


def _extent(ridge: ridges.Ridge, path: np.ndarray, sums: np.ndarray, searched: slice) -> slice | None:
    """The columns in which the ridge is there; None unless it is there all through its period."""
    heights = ridges.heights(sums, path)
    expected = 1 / path[1] ** 0.5
    level = heights[searched].sum() / expected[searched].sum()
    # The ends are moved in only on firm evidence, which a faint ridge gives slowly.
    gathered = np.concatenate([[0], np.cumsum(np.minimum(heights, 2 * level + 3) - 0.4 * level * expected)])
    gathered[[0, -1]] += np.array([-4, 4]) / max(level, 0.1)
    stop = int((gathered - np.minimum.accumulate(gathered)).argmax())
    on = slice(int(gathered[: stop + 1].argmin()), stop)
    periods = FEWEST_HOP_PERIODS if ridge.label == "hop" else FEWEST_SWEEP_PERIODS
    if (
        on.stop - on.start < max(periods * ridge.period, LEAST_SWEEP_COLUMNS / 2)
        or np.ptp(ridge.rows) < LEAST_SPAN_ROWS
    ):
        return None
    if ridge.label == "hop" and on.stop - on.start < (searched.stop - searched.start) / 2:
        return None  # the image was scaled for the silence, so a few chance dwells would do
    beside = path[1] / 2 + 2.5
    flanks = [ridges.heights(sums, np.stack([path[0] + way * beside, path[1]]))[on].sum() for way in (-1, 1)]
    narrow = sum(flanks) < 0.5 * heights[on].sum()
    return on if narrow and _is_even(ridge, path[2, on], heights[on], expected[on]) else None


def _is_even(ridge: ridges.Ridge, cycles: np.ndarray, heights: np.ndarray, expected: np.ndarray) -> bool:
    """A wrong path lives off a few crossings with other emitters, or off every other repeat of a slower one."""
    level = heights.sum() / expected.sum()
    faint, bright = (quantile(heights / expected, rank) for rank in (0.3, 0.8))
    if level <= 0 or faint < FAINT_COLUMN_RATIO * bright - FAINT_COLUMN_SIGMAS:
        return False
    for count, offset in ((2, 0), (2, 0.5), (3, 0)):
        relative, sigma = _relative_levels(cycles + offset, count, heights, expected, level)
        if (relative < REPEAT_LEVEL - REPEAT_SIGMAS * sigma).any():
            return False
    relative, sigma = _relative_levels(cycles * ridge.stretches, ridge.stretches, heights, expected, level)
    if ridge.label == "hop":  # each tone was free to settle on the highest noise; one may lie under a line
        distinct = 1 + np.count_nonzero(np.diff(ridge.rows) > DISTINCT_ROWS)
        firm = np.sort(relative - TONE_SIGMAS * sigma)[1] > WEAKEST_LEVEL and relative.min() > WEAKEST_LEVEL
        return bool(firm and distinct >= max(ridge.stretches - 2, 4))
    weakest = np.argsort(relative)[:5]
    none_empty = np.all(relative > STRETCH_LEVEL - 2 * sigma)
    return bool(none_empty and relative[weakest].mean() > WEAKEST_LEVEL + sigma[weakest].mean() * WEAKEST_SIGMAS)


@compiled_brief
def _relative_levels(
    steps: np.ndarray, count: int, heights: np.ndarray, expected: np.ndarray, level: float
) -> tuple[np.ndarray, np.ndarray]:
    """The columns go to ``count`` groups in turn, at each whole step. Each one's level over the whole's, and its σ."""
    relative, sigma, due, groups = np.zeros(count), np.zeros(count), np.zeros(count), 0
    for column in range(len(steps)):
        group = int(np.floor(steps[column])) % count
        relative[group] += heights[column]
        sigma[group] += expected[column] ** 2
        due[group] += level * expected[column]
        groups = max(groups, group + 1)
    for group in range(groups):
        relative[group] /= due[group] + 1e-9
        sigma[group] = np.sqrt(sigma[group] + 1e-9) / (due[group] + 1e-9)
    return relative[:groups], sigma[:groups]


def _power(band: np.ndarray, path: np.ndarray, noise: float) -> float:
    """From the middling columns: in the others it may cross another emitter, or be changing tone."""
    reach = path[1].max() / 2 + 3
    low = min(max(int(path[0].min() - reach), 0), band.shape[1] - 1)
    crossed = np.ascontiguousarray(band[:, low : max(int(path[0].max() + reach), low + 1)])
    widened = path + np.array([[-low], [2], [0]])
    powers = np.sort((ridges.heights(ridges.row_sums(crossed), widened) - noise) * widened[1])
    return max(float(powers[len(powers) // 5 : -len(powers) // 8].mean()), 0.1 * noise)


def _placed(ridge: ridges.Ridge, on: slice, low: int, power: float) -> _Fit:
    rows = ridge.rows + low
    lobe = len(rows) / ridge.period if ridge.label == "hop" else 0.0
    box = Box(on.start, on.stop, max(float(rows[0]) - lobe, 0), min(float(rows[-1]) + lobe, ROWS))
    parameters = {"tones": rows.tolist(), "symbol_rate": lobe} if lobe else {"sweep": float(np.ptp(rows))}
    return _Fit(ridge.label, box, Fitted(parameters | {"period": ridge.period}, power), ridge.sigmas)


def _is_credible(
    fit: _Fit, logits: np.ndarray, agile: list[Candidate], others: list[Candidate], residual: _Residual
) -> bool:
    """Keying, or a label of the user's own, may well follow such a path for a while."""
    box = fit.box
    for other in others:
        wide = other.box.high - other.box.low > CARRIER_ROWS and other.objectness > LIKELY
        if wide and other.box.shared_rows(box) > 0 and box.shared_time(other.box) > CONTESTED_TIME:
            return False
    if any(
        each.objectness > CONFIDENT
        and _overlap(box, each.box) > 2 * SAME_BOX_OVERLAP
        and each.box.shared_time(box) < SAME_TIME
        for each in agile
    ):
        return False  # only a part of it, such as a preamble, repeats
    if fit.sigmas < FAINT_RIDGE_SIGMAS and residual.is_quiet:
        return True
    kinds = slice(3, 4) if fit.label == "hop" else slice(3)
    rows, columns = (slice(int(low // CELL), int(high // CELL) + 1) for low, high in (box[2:], box[:2]))
    return _mean_scores(logits[kinds, rows, columns]).max() > CREDIBLE_SCORE


def _lives_off(fit: _Fit, candidate: Candidate, fits: list[_Fit], residual: _Residual) -> bool:
    """A sweep whose period jitters is not cancelled, and a path may gather a little power from crossing it."""
    box = candidate.box
    if candidate.confidence < VERY_CONFIDENT or box.shared_rows(fit.box) <= 0 or fit.box.shared_time(box) < SAME_TIME:
        return False
    before, _, sigma = residual.excess(box)
    unfitted = (before - 3 * sigma) * residual.beside(box) / (box.stop - box.start)
    unfitted -= sum(each.fitted.power for each in fits if box.shared_rows(each.box) > 0)
    return fit.fitted.power < UNFITTED_FRACTION * unfitted


def _is_slice(fit: _Fit, candidate: Candidate, labels: tuple[str, ...]) -> bool:
    """A sweep whose period jitters may repeat over a part of its band. The detector sees all of it."""
    same = candidate.objectness * candidate.probabilities[labels.index(fit.label)] > VERY_CONFIDENT
    return bool(same and _within(fit.box, candidate.box) and fit.box.width < SLICE_WIDTH * candidate.box.width)


def _is_another(candidate: Candidate, fit: _Fit, labels: tuple[str, ...], residual: _Residual) -> bool:
    """Whether the detector is sure of another kind of signal there, and the fits have left much of its power."""
    if candidate.confidence < VERY_CONFIDENT or labels[candidate.probabilities.argmax()] == fit.label:
        return False
    before, left, sigma = residual.excess(candidate.box)
    return left > UNFITTED_FRACTION * before + 3 * sigma


def _is_harmonic(fit: _Fit, other: _Fit) -> bool:
    in_step = abs(fit.fitted.parameters["period"] / other.fitted.parameters["period"] - 1) < HARMONIC_PERIOD_ERROR
    return (
        in_step
        and fit.box.shared_time(other.box) > SAME_TIME
        and other.fitted.power > HARMONIC_POWER_RATIO * fit.fitted.power
    )


def _mean_scores(logits: np.ndarray) -> np.ndarray:
    """Over time, for each row of cells, of all these labels together."""
    return np.exp(np.minimum(logits, 0)).sum(axis=0).mean(axis=1)


def _is_explained(candidate: Candidate, label: str, fits: list[_Fit], residual: _Residual) -> bool:
    """Whether the box holds little but the fitted ridges."""
    box = candidate.box
    near = [fit for fit in fits if _within(box, fit.box, 0.3)]
    if candidate.fitted:  # a hopper's one tone, or a sine's turning point, comes round like a pulse
        periods = np.array([fit.fitted.parameters["period"] for fit in near]) / candidate.fitted.parameters["period"]
        return _is_brief(candidate) and bool(np.any(np.abs(periods - 1) < SAME_PERIOD_FRACTION))
    if not near:
        return False
    before, left, sigma = residual.excess(box)
    confident = candidate.confidence > CONFIDENT and all(fit.label != label for fit in near)
    return left < (CONFIDENT_RESIDUE * before if confident else UNFITTED_FRACTION * before + 2 * sigma)


def _is_brief(candidate: Candidate) -> bool:
    return candidate.fitted is not None and candidate.fitted.duty < BRIEF_DUTY


def _region(box: Box, agile: list[Box], filled: int) -> Box:
    """Wide enough for the whole of each sweep that crosses the box."""
    crossing = [other for other in agile if other.shared_rows(box) > 0 and other.shared_time(box) > 0]
    low, high = min(each.low for each in [box, *crossing]), max(each.high for each in [box, *crossing])
    margin = max(8 + (high - low) / 5, SEARCH_ROWS - (high - low) / 2)
    return Box(int(box.start), min(int(box.stop), filled), int(max(low - margin, 0)), int(min(high + margin, ROWS)))


def _within(box: Box, other: Box, fraction: float = 0.75) -> bool:
    rows = min(box.high, other.high + 2) - max(box.low, other.low - 2)
    return box.shared_time(other) > fraction and rows > fraction * (box.high - box.low)


def _overlap(box: Box, other: Box) -> float:
    return band_overlap(*box[2:], *other[2:]) * max(box.shared_time(other), 0)
