"""Seeks sweeps' and hoppers' ridges in a tile's spectrogram, and cancels each before the next is sought."""

from dataclasses import dataclass

import numpy as np

from emitscope.analysis.propose import ridges
from emitscope.analysis.propose.boxes import Fitted
from emitscope.dsp.arrays import quantile, runs
from emitscope.dsp.image import ROWS, TileImage
from emitscope.dsp.zoom import Box
from emitscope_engines.compiled import compiled, compiled_brief

LEAST_SWEEP_COLUMNS = 32
"""Four of the shortest period."""
LEAST_RIDGE_SIGMAS = 8.0
"""The best of all the paths tried through noise reaches about 7."""
RIDGE_LEVEL, HIGHEST_LEVEL = 8.0, 12.0
"""A strong ridge is scaled down to the first, which sinks its skirts; a pixel counts for at most the second."""
SEARCH_ROWS, FLOOR_ROWS = 72, 24
CARRIER_ROWS, LINE_WEIGHT = 8, 0.25
"""A lasting box with fewer rows is a carrier, whose rows are weighted down so that no path lives off it."""
RIDGE_RESIDUE = 0.27
"""Of a ridge's strength: what cancelling it may leave behind."""
FEWEST_SWEEP_PERIODS, FEWEST_HOP_PERIODS, LEAST_SPAN_ROWS = 1.8, 3.5, 4
"""A path must be seen to repeat, and to move. A hopper's has more freedom, so it needs more repeats."""
REPEAT_LEVEL, STRETCH_LEVEL, WEAKEST_LEVEL = 0.6, 0.3, 0.2
"""Over a ridge's mean level: the least in every other repeat, in any stretch of its period, and in the weakest few."""
FAINT_COLUMN_RATIO, FAINT_COLUMN_SIGMAS = 0.35, 1.5
"""A ridge's fainter columns have that much of its brighter ones' level, less this many σ."""
REPEAT_SIGMAS, TONE_SIGMAS, WEAKEST_SIGMAS = 1.5, 2.5, 1.3
"""The margins for noise on those levels: in a repeat, on a hopper's tone, and in a sweep's weakest stretches."""
DISTINCT_ROWS = 0.7
"""Tones that lie closer together are one."""
STAGGER_ROWS = 16
"""Spare ones in each column. Columns that lie a power of two apart evict each other from the cache."""
FAINT_RIDGE_RATIO = 3
"""Over the noise. A fainter ridge shows no skirts, so less is cancelled about it."""
FEWEST_DISTINCT_TONES = 4
"""Fewer are FSK's, or a few carriers'."""


@dataclass(frozen=True)
class SweepFit:
    label: str
    box: Box
    fitted: Fitted
    sigmas: float


class ResidualSpectrogram:
    """The spectrogram as (columns, rows), from which each fitted ridge is cancelled. Rows are read on demand."""

    def __init__(self, image: TileImage, filled: int, lines: list[Box]) -> None:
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
        means = self._image.means
        return means.power() * means.grid.columns / len(self._left) < 2 * self.noise

    def take_ridges(self, region: Box) -> list[SweepFit]:
        first, stop, low, high = map(int, region)
        band, weights, floor = self._rows(low, high), self._weights[low:high], self._floor[low:high]
        # Crowded sweeps lift the floor under themselves, so it is followed only so far.
        unit = max(quantile((band[first:stop:3] * (weights == 1)).max(axis=1), 0.5) / RIDGE_LEVEL, 1e-30)
        scale, quiet = 1 / np.clip(floor, unit, 2 * unit), quantile(floor, 0.25)
        times = np.arange(len(band)) + 0.5 - (first + stop) / 2
        fits: list[SweepFit] = []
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
            ridges.cancel(
                self._left[on], low, path, 0.7 if unit < FAINT_RIDGE_RATIO * quiet else 1.5, np.minimum(floor, 2 * unit)
            )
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
        return bool(firm and distinct >= max(ridge.stretches - 2, FEWEST_DISTINCT_TONES))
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


def _placed(ridge: ridges.Ridge, on: slice, low: int, power: float) -> SweepFit:
    rows = ridge.rows + low
    lobe = len(rows) / ridge.period if ridge.label == "hop" else 0.0
    box = Box(on.start, on.stop, max(float(rows[0]) - lobe, 0), min(float(rows[-1]) + lobe, ROWS))
    parameters = {"tones": rows.tolist(), "symbol_rate": lobe} if lobe else {"sweep": float(np.ptp(rows))}
    return SweepFit(ridge.label, box, Fitted(parameters | {"period": ridge.period}, power), ridge.sigmas)
