"""One frame's noise floor: the receiver's own noise, which follows its filter and passes under every signal.

A filter's response falls away from the middle of its passband. So the floor is the running minimum of the quietest
level, going outward from there, capped at the highest step that behaves like noise.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from emitscope.dsp.arrays import Array, array_module, runs
from emitscope.dsp.floor_steps import STEADY_CELL_FRACTION, is_noise, is_noise_block, quietest_stretches
from emitscope.dsp.order_statistics import (
    interpolated_quantile,
    median,
    running_maximum,
    running_median,
    running_minimum,
)
from emitscope.dsp.quiet_levels import STEP_RATIO, TILT, QuietLevels, is_impulsive, quiet_levels
from emitscope.dsp.resident import download
from emitscope_engines.compiled import compiled_brief

IMPULSE_CELL_FRACTION = 0.35
"""Impulses are sought if this much of the band is quieter in pauses."""
LEAST_STEP_FRACTION = 1 / 40
"""Of the band. The valley between two carriers is narrower, and may not reach down to the noise."""
STOPBAND_RATIO = 1000.0
"""What leaks through a stopband is measured against at least 30 dB under the passband's noise."""
ENVELOPE_SKIRT_RATIO = 100.0
"""A constant envelope shows only with its skirts, down to 20 dB."""
NARROW_STEP = 0.25
"""Of the band. A narrower step that shows only in pauses is leakage."""
MIRROR_RATIO = 4.0
"""A complex receiver's floor at one frequency is within 6 dB of that at its mirror."""
HIGHEST_SWELL, SWELL_STEP, SWELL_PARTS = 7.0, 1.7, 32
"""The floor follows an antenna's swell of up to 8.5 dB, if it changes by under 2.3 dB in each of that many parts."""
DYNAMIC_RANGE = 1e9
"""The floor is at most this far below the strongest cell, so that noiseless input looks merely clean."""


@dataclass(frozen=True)
class Floor:
    density: np.ndarray
    """Noise power for each unit of band, in equal cells from the lowest frequency up."""
    hidden: bool = False
    """A signal fills the band and the time, so the noise may be lower still."""
    with_impulses: "Floor | None" = None
    """What a lasting signal stands on, where impulses of noise lift the mean spectrum."""

    def at(self, bins: int) -> np.ndarray:
        return _interpolated(self.density, bins)

    def within(self, low: float, high: float) -> float:
        inside = self._sorted(low, high)
        return inside.item(len(inside) // 2)

    def is_level(self, low: float, high: float) -> bool:
        inside = self._sorted(low, high)
        return inside.item(-1) < STEP_RATIO * inside.item(0)

    def beside(self, low: float, high: float) -> float:
        """Under a wide signal too faint to stand out, the floor follows it up. The higher side's is then nearer."""
        inside = self.within(low, high)
        return inside if self.is_passband(low, high) else min(inside, max(self._higher_side(low, high), inside / TILT))

    def is_passband(self, low: float, high: float) -> bool:
        """Whether the receiver's filter makes that band stand out."""
        return STEP_RATIO**2 * self._higher_side(low, high) < self.within(low, high)

    def _sorted(self, low: float, high: float) -> np.ndarray:
        cells = len(self.density)
        first = min(max(int(low * cells), 0), cells - 1)
        inside = self.density[first : max(int(high * cells) + 1, first + 1)].copy()
        inside.sort()
        return inside

    def _higher_side(self, low: float, high: float) -> float:
        margin = (high - low) / 4 + 4 / len(self.density)
        return max(self.within(low - 2 * margin, low - margin), self.within(high + margin, high + 2 * margin))


class _Summary(NamedTuple):
    """What a frame's floor needs of its samples, besides their quiet levels."""

    real: bool
    mean: np.ndarray
    """The fine spectrum."""
    halves: np.ndarray
    stretch: np.ndarray
    highest: np.float32
    """In the fine spectrogram."""


def frame_floors(samples: Array, fine: Array, real: bool, rails: np.ndarray) -> list[Floor]:
    """Of a batch. ``fine`` is its `spectrogram`, and ``rails`` the fraction of each equal block that is clipped."""
    segments, middle = fine.shape[1], -(-fine.shape[1] // 2)
    halves = download(array_module(fine).stack([fine[:, :middle].sum(axis=1), fine[:, middle:].sum(axis=1)], axis=1))
    highest = download(fine.max(axis=1).max(axis=1))
    summaries = halves.sum(axis=1) / segments, halves, quietest_stretches(samples), highest
    return [
        _floor(own, quiet, _Summary(real, *summary))
        for own, quiet, *summary in zip(samples, quiet_levels(samples, fine, rails), *summaries, strict=True)
    ]


def _floor(samples: Array, quiet: QuietLevels, summary: _Summary) -> Floor:
    in_pauses = quiet.lowest < quiet.finest
    floor = _floor_under(quiet.lowest, in_pauses, quiet.gain, summary)
    if in_pauses.mean() < IMPULSE_CELL_FRACTION or not is_impulsive(samples):
        return floor
    return replace(floor, with_impulses=_floor_under(quiet.finest, np.zeros_like(in_pauses), 1.0, summary))


def _floor_under(quiet: np.ndarray, in_pauses: np.ndarray, gain: float, summary: _Summary) -> Floor:
    quiet, cells, real = running_median(quiet, 1), len(quiet), summary.real
    mean = summary.mean.reshape(cells, -1).mean(axis=1)
    quiet = np.maximum(quiet, mean.mean(dtype=float) / DYNAMIC_RANGE + 1e-20)
    response = _outward_minimum(quiet, real)
    hidden, top = True, np.inf
    while hidden and (level := _highest_step(quiet, response, top)) is not None:
        skirts, beside = level / ENVELOPE_SKIRT_RATIO, STEP_RATIO * median(response)
        if skirts < beside < level / STEP_RATIO:  # a lower step's noise and signals would hide a steady envelope
            skirts = beside
        inside = (quiet < min(2 * STEP_RATIO * level, top)) & (response > skirts)
        # What is quiet only between bursts, or between lines, is noise.
        steady = inside & (mean < STEP_RATIO * gain * quiet)
        hidden = bool(steady.sum() > STEADY_CELL_FRACTION * inside.sum())
        lowest = top < np.inf and level < STEP_RATIO**2 * response.min()
        hidden = hidden and not is_noise(summary.stretch, summary.halves, steady, bool(lowest))
        # A short transform leaks, so under a strong sweep it shows a hump of its own.
        resting = inside & (response > level / STEP_RATIO)
        hidden |= bool(
            resting.mean() < NARROW_STEP and in_pauses[resting].mean() > 0.5 and level > STEP_RATIO**2 * response.min()
        )
        hidden = hidden or is_noise_block(quiet, np.flatnonzero(resting), level, real)
        top = level / STEP_RATIO
        gain = 1.0 if hidden else gain
    if level is None:
        level = float(response.min())
        # A far stronger signal's skirts colour the noise, and are no second signal that fills the band.
        hidden = hidden and bool(response.max() > STEP_RATIO * level or mean.mean() < STEP_RATIO * level)
    floor = _with_swells(np.minimum(response, level), quiet)
    near = quiet < TILT * floor
    if near.any():
        floor = floor * np.interp(
            np.arange(cells), np.flatnonzero(near), running_median((quiet / floor)[near], cells // 16)
        )
    floor = np.maximum(floor, interpolated_quantile(floor, 0.9) / STOPBAND_RATIO)
    least = summary.highest / DYNAMIC_RANGE / 1e3 + 1e-20
    # A cell astride a filter's edge reads its lower part.
    return Floor(np.maximum(running_maximum(floor, 2) * gain, least), hidden)


def _with_swells(floor: np.ndarray, quiet: np.ndarray) -> np.ndarray:
    """The floor, raised to the quiet level wherever that rises and falls too gently for a signal."""
    lag, raised = max(len(quiet) // SWELL_PARTS, 1), floor.copy()
    broad = running_maximum(running_minimum(running_median(quiet, lag // 4), lag), lag)
    for first, stop in runs(broad > TILT**0.5 * floor).tolist():
        levels, own = np.log(broad[max(first - lag, 0) : stop + lag]), slice(first, stop)
        gentle = stop - first > 2 * lag and np.abs(levels[lag:] - levels[:-lag]).max() < np.log(SWELL_STEP)
        if gentle and TILT < (broad[own] / floor[own]).max() < HIGHEST_SWELL:
            raised[own] = broad[own]
    return raised


@compiled_brief
def _interpolated(density: np.ndarray, bins: int) -> np.ndarray:
    """In straight lines, in decibels, between the cells' centres."""
    cells, result, at = len(density), np.empty(bins, np.float32), 0
    for cell in range(-1, cells):
        lower, upper = density[max(cell, 0)], density[min(cell + 1, cells - 1)]
        value, ratio = lower * (upper / lower) ** (at * cells / bins - 0.5 - cell), (upper / lower) ** (cells / bins)
        while at < bins and 2 * at * cells < (2 * cell + 3) * bins:
            result[at], value, at = value, value * ratio, at + 1
    return result


def _outward_minimum(quiet: np.ndarray, real: bool) -> np.ndarray:
    """A complex receiver's passband is centred. A real one's may lie anywhere, and is taken for the highest plateau."""
    cells = len(quiet)
    smooth = running_median(quiet, cells // 128)
    middle = int(running_minimum(smooth, cells // 20).argmax()) if real else cells // 2
    # A DC blocker's notch, or a DC spike's skirt, is not the passband's level.
    hole = 0 if real else cells // 128
    smooth[middle - hole : middle + hole] = min(smooth[middle - hole - 1], smooth[middle + hole])
    lower, upper = np.minimum.accumulate(smooth[:middle][::-1]), np.minimum.accumulate(smooth[middle:])
    if not real and cells > 1:
        nearer = np.maximum(np.arange(middle) * 0.9 - 2, 0).astype(int)  # the two edges need not match exactly
        lower, upper = np.minimum(lower, MIRROR_RATIO * upper[nearer]), np.minimum(upper, MIRROR_RATIO * lower[nearer])
    return np.concatenate([lower[::-1], upper])


def _highest_step(quiet: np.ndarray, response: np.ndarray, below: float) -> float | None:
    """The highest level, under ``below``, at which enough of the band rests on the response."""
    levels = np.sort(response[(quiet < TILT * response) & (response < below)])[::-1]
    least = max(round(LEAST_STEP_FRACTION * len(quiet)), 1)
    flat = np.flatnonzero(levels[: max(len(levels) - least + 1, 0)] < TILT**0.5 * levels[least - 1 :])
    return float(levels[flat[0]]) if len(flat) else None
