"""Measures a detection's level, carrier and keying from its zoomed samples."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.fft
from scipy.special import gammaincinv

from emitscope.dsp.arrays import power
from emitscope.dsp.image import ROWS
from emitscope.dsp.zoom import Box, Zoom

ENVELOPE_POINTS = 2**14
CLEAR_ENVELOPE_DB = 15.0
"""The envelope is averaged until on and off lie this far apart, in deviations of the noise."""
END_SEARCH_COLUMNS = 7
"""How far the detector may be out about when an emission starts and stops."""


@dataclass(frozen=True)
class Keying:
    """When an emitter is on. Times are in columns."""

    duty: float = 1.0
    longest_gap: float = 0.0
    shortest_pulse: float | None = None
    pulse_width: float | None = None
    """Given if all pulses are alike."""
    period: float | None = None
    """Given if they also come regularly."""


def noise_density(floor: np.ndarray, box: Box) -> float:
    """Noise power a row. A wide, steady signal lifts the floor under itself, so the sides count too."""
    low, high = int(box.low), min(int(box.high), ROWS - 1)
    margin = 10 + (high - low) // 8
    sides = [floor[row] for row in (low - margin, high + margin) if 0 <= row < ROWS]
    # A side that is far lower than the other lies beyond a filter's edge.
    beside = [side for side in sides if side > 0.6 * max(sides)] or [floor.min()]
    return float(min(floor[low : high + 1].mean(), sum(beside) / len(beside)))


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
    return powers


def strongest_line(zoomed: Zoom) -> tuple[float, float]:
    """The row and the amplitude of the strongest steady line in and about the box."""
    size = scipy.fft.next_fast_len(2 * len(zoomed.sequence) + 8)
    spectrum = np.abs(scipy.fft.fft(zoomed.sequence, size))
    reach = min(int(((zoomed.box.high - zoomed.box.low) / 2 + 0.5) / zoomed.rows * size), size // 2 - 1)
    near = np.concatenate([spectrum[size - reach - 1 :], spectrum[: reach + 2]])
    peak = int(near[1:-1].argmax()) + 1
    before, top, after = near[peak - 1 : peak + 2].tolist()
    between = min(max((after - before) / max(2 * (2 * top - before - after), 1e-30), -0.5), 0.5)
    return zoomed.centre_row + (peak - reach - 1 + between) / size * zoomed.rows, top / len(zoomed.sequence)


def keying(zoomed: Zoom, noise_per_row: float, mean_power: float, deepest_dip: float = 0.3) -> Keying | None:
    """None where the emitter is too weak to read. A dip is a gap if it falls below ``deepest_dip`` of the power."""
    noise = noise_per_row * zoomed.noise_rows
    # Even a strong signal is averaged over its bandwidth, since a modulation has dips of its own.
    least = 3 * zoomed.rows / max(zoomed.box.high - zoomed.box.low, zoomed.rows / 3) if mean_power < 30 * noise else 1
    averaged = int(max((10 ** (CLEAR_ENVELOPE_DB / 20) * noise / mean_power) ** 2, least))
    step = max(averaged // 4, len(zoomed.sequence) // ENVELOPE_POINTS, 1)
    count, taps = len(zoomed.sequence) // step, max(averaged // step, 1)
    if count < 6 * taps:
        return None
    powers = power(zoomed.sequence[: count * step]).reshape(count, step).mean(axis=1)
    envelope = np.convolve(powers, np.full(taps, 1 / taps), "valid") - noise
    on_level = envelope[envelope >= envelope.mean()].mean()
    ceiling = noise * (gammaincinv(taps * step, 0.999) / (taps * step) - 1)
    on = envelope > max(on_level * (0.5 if taps * step > 2 else 0.25), min(ceiling, on_level / 2))
    if on.mean() > 0.97 or envelope[~on].mean() > deepest_dip * on_level:
        return Keying()
    edges = np.flatnonzero(np.diff(on, prepend=False, append=False)) * (step / zoomed.rows)
    widths, gaps = np.diff(edges)[::2], np.diff(edges)[1::2]
    if not len(gaps):
        return Keying(float(on.mean()))
    whole = widths[1:-1] if len(widths) > 2 else widths.max(keepdims=True)  # the ends may be cut by the frame
    width = _steady_value(whole)
    spacing = _steady_value(gaps) if width else None
    period = width + spacing if width and spacing else None
    return Keying(float(on.mean()), float(gaps.max()), float(np.quantile(whole, 0.2)), width, period)


def _steady_value(values: np.ndarray) -> float | None:
    """Their mean, if nearly all agree."""
    middle = np.median(values)
    agreeing = values[np.abs(values - middle) <= 0.2 * middle]
    return float(agreeing.mean()) if len(agreeing) >= 0.8 * len(values) else None


def _shared(low: np.ndarray, high: np.ndarray, other_low: np.ndarray, other_high: np.ndarray) -> np.ndarray:
    return np.maximum(np.minimum(high[:, None], other_high) - np.maximum(low[:, None], other_low), 0)
