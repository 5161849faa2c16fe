"""Measures a detection's level, ends and carrier from its zoomed samples."""

from dataclasses import replace

import numpy as np
import scipy.fft

from emitscope.dsp.arrays import power, vertex
from emitscope.dsp.image import ROWS
from emitscope.dsp.periodicity import turned
from emitscope.dsp.zoom import Box, Zoom

SKIRT_SNR = 300.0
"""Over one row's noise: a steady signal this strong has skirts that show."""
END_SEARCH_COLUMNS = 7
"""How far the detector may be out about when an emission starts and stops."""


def noise_density(floor: np.ndarray, box: Box, steady_power: float = 0.0) -> float:
    """Noise power a row. A steady signal lifts the floor under itself and, if strong, far to the sides."""
    low, high = int(box.low), min(int(box.high), ROWS - 1)
    margin = 10 + (high - low) // 8
    steady_power = max(
        steady_power - 2 * box.width * min(floor[max(low - margin, 0)], floor[min(high + margin, ROWS - 1)]), 0
    )
    sides = [row for row in (low - margin, high + margin) if 0 <= row < ROWS]
    highest = max((floor[row] for row in sides), default=0)
    # A side that is far lower than the other lies beyond a filter's edge.
    sides = [row for row in sides if floor[row] > 0.6 * highest or steady_power > SKIRT_SNR * highest]
    beside = [_past_skirts(floor, box, row, steady_power) for row in sides] or [floor.min()]
    clear = [side for side in beside if side < 1.5 * min(beside)]
    return float(min(floor[low : high + 1].mean(), sum(clear) / len(clear)))


def _past_skirts(floor: np.ndarray, box: Box, row: int, steady_power: float) -> float:
    """Follow the floor outward for as long as hard keying of that power could be the cause."""
    centre = (box.low + box.high) / 2
    lowest = float(floor[row])
    while 0 < row < ROWS - 1 and lowest < steady_power * max(box.width, 4) / (row - centre) ** 2:
        row = min(max(round(centre + 1.3 * (row - centre)), 0), ROWS - 1)
        if floor[row] < lowest / 10:  # too steep for a skirt: a filter's edge
            break
        lowest = min(lowest, float(floor[row]))
    return lowest


def with_measured_ends(zoomed: Zoom, noise_per_row: float, filled_columns: float) -> Zoom:
    """Move the box's start and stop to where the power steps, if the step is clear."""
    powers = power(zoomed.whole[: max(int(filled_columns * zoomed.rows), 1)])
    noise, reach = noise_per_row * zoomed.noise_rows, int(END_SEARCH_COLUMNS * zoomed.rows)
    first = min(int(zoomed.box.start * zoomed.rows), len(powers) - 1)
    stop = min(max(int(zoomed.box.stop * zoomed.rows), first + 1), len(powers))
    level = float(powers[first:stop].mean())
    rise, fall = (
        _rise(series, guess, guess + stop - first, reach, level, noise)
        for series, guess in ((powers, first), (powers[::-1], len(powers) - stop))
    )
    start = zoomed.box.start if rise is None else rise / zoomed.rows
    end = zoomed.box.stop if fall is None else filled_columns - fall / zoomed.rows
    box, sharp_ends = zoomed.box._replace(start=start, stop=end), (rise is not None, fall is not None)
    return replace(zoomed, box=box, sharp_ends=sharp_ends) if start < end else zoomed


def _rise(powers: np.ndarray, guess: int, stop: int, reach: int, level: float, noise: float) -> int | None:
    """The likeliest index, within ``reach`` of ``guess``, at which ``powers`` step up to a mean of ``level``."""
    first = max(guess - reach, 0)
    # Whatever else is in the band counts as noise here.
    before = max(noise, float(powers[first : first + reach // 3 + 1].mean())) if first else noise
    excess = level - before
    if excess * min(stop - guess, reach) ** 0.5 < 4 * before:
        return None
    sums = np.cumsum(powers[first : min(guess + reach, stop)][::-1] - (before + 0.35 * excess))
    if sums.max() <= 0 and excess > 10 * before:  # the box begins in a long, plain silence
        sums = np.cumsum(powers[first:stop][::-1] - 3 * before)
    return first + len(sums) - 1 - int(sums.argmax()) if sums.max() > 0 else None


def own_powers(zooms: list[Zoom], noises: list[float]) -> np.ndarray:
    """Each detection's mean power over its box, without the noise and without the others that lie in its zoom."""
    start, stop, low, high = np.array([zoomed.box for zoomed in zooms]).T
    centre, rows = np.array([(zoomed.centre_row, zoomed.noise_rows) for zoomed in zooms]).T
    noise = rows * noises
    total = np.array([zoomed.mean_power for zoomed in zooms])
    excess = np.maximum(total - noise, 0.01 * noise)
    # seen[i, j] is the share of j's power in i's measurement.
    seen = _shared(start, stop, start, stop) / (stop - start)[:, None]
    seen *= _shared(centre - rows / 2, centre + rows / 2, low, high) / (high - low)
    np.fill_diagonal(seen, 1)
    powers = excess.copy()
    for _ in range(6):  # stopping early shares the power evenly where two bands are too alike to tell
        powers *= excess / (seen @ powers)
    return np.maximum(powers, 0.01 * noise)


def strongest_line(zoomed: Zoom) -> tuple[float, float]:
    """The row and the amplitude of the strongest steady line in and about the box."""
    size = scipy.fft.next_fast_len(2 * len(zoomed.sequence) + 8)
    spectrum = np.abs(scipy.fft.fft(zoomed.sequence, size))
    reach = min(int(((zoomed.box.high - zoomed.box.low) / 2 + 0.5) / zoomed.rows * size), size // 2 - 1)
    near = np.concatenate([spectrum[size - reach - 1 :], spectrum[: reach + 2]])
    peak = int(near[1:-1].argmax()) + 1
    row = zoomed.centre_row + (vertex(near, peak) - reach - 1) / size * zoomed.rows
    return row, float(near[peak]) / len(zoomed.sequence)


def kurtosis(samples: np.ndarray, noise: float) -> float:
    """Of the signal alone: 1 for a constant envelope, and 2 for one like noise."""
    powers = power(samples).astype(float)
    signal = max(powers.mean() - noise, 1e-30)
    return float((np.mean(powers**2) - 4 * signal * noise - 2 * noise**2) / signal**2)


def line_levels(zoomed: Zoom, row: float) -> np.ndarray:
    """The amplitude, through time, that is in phase with the line at that row."""
    line = turned(zoomed.sequence, (zoomed.centre_row - row) / zoomed.rows)
    return (line * np.exp(-1j * np.angle(line.mean()))).real


def _shared(low: np.ndarray, high: np.ndarray, other_low: np.ndarray, other_high: np.ndarray) -> np.ndarray:
    return np.maximum(np.minimum(high[:, None], other_high) - np.maximum(low[:, None], other_low), 0)
