"""One frame's noise floor: the receiver's own noise, which follows its filter and passes under every signal.

A filter's response falls away from the middle of its passband. So the floor is the running minimum of the quietest
level, going outward from there, capped at the highest step that behaves like noise.
"""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import scipy.fft

from emitscope.dsp.arrays import runs
from emitscope.dsp.baseband import spectrogram, squared
from emitscope.dsp.compiled import compiled
from emitscope.dsp.fft import fft, ifft
from emitscope.dsp.order_statistics import (
    interpolated_quantile,
    median,
    running_maximum,
    running_median,
    running_minimum,
)

MOST_FLOOR_CELLS = 512
CELL_VALUES = 400
"""A cell is wide enough to hold this many periodogram values, which gives its level within about 8%."""
PAUSE_BINS, PAUSE_CELLS, PAUSE_VALUES = (64, 512), 64, 2**16
"""Shorter transforms see the noise in pauses, and beside a sweep, where the fine one cannot."""
CENSOR = 3.0
"""Values over this many times the noise are taken for signal."""
CLIPPED_SEGMENT_FRACTION = 0.3
"""A periodogram with more of its samples clipped says little about the noise."""
GAIN_SEGMENTS, MOST_GAIN = 16, 8.0
"""A step of under 9 dB across the band is taken for the receiver's gain, and a higher one for a signal."""
WIDEBAND_BINS, IMPULSE_BLOCKS = 64, 2.0
"""An impulse lifts the whole of a transform this short, and for fewer than that many blocks."""
IMPULSE_CELL_FRACTION, FEWEST_IMPULSES, IMPULSE_TEST_SAMPLES = 0.35, 8, 2**17
"""Impulses are sought if this much of the band is quieter in pauses; and that many must be among those samples."""
STEP_RATIO = 2.0
"""Cells within 3 dB make one step of the floor."""
LEAST_STEP_FRACTION = 1 / 40
"""Of the band. The valley between two carriers is narrower, and may not reach down to the noise."""
STOPBAND_RATIO = 1000.0
"""What leaks through a stopband is measured against at least 30 dB under the passband's noise."""
STEADY_CELL_FRACTION = 0.7
"""A step of the floor may be a signal only if this much of it is as high all the time."""
ENVELOPE_SKIRT_RATIO = 100.0
"""A constant envelope shows only with its skirts, down to 20 dB."""
NARROW_STEP = 0.25
"""Of the band. A narrower step that shows only in pauses is leakage."""
LOWEST_BLOCK_RATIO, HIGHEST_BLOCK_RATIO, EDGE_WIDTHS = 6.0, 500.0, 0.1
"""A step of 8 to 27 dB that falls within this fraction of its width is a jammer. An analogue filter falls more slowly,
and a digital one further."""
OFF_CENTRE_WIDTHS, LEAST_OUTSIDE_FRACTION = 0.15, 0.3
"""A complex receiver's passband is centred to within that fraction of its width. It takes this much of the band to show
a level floor beside a step."""
MIRROR_RATIO = 4.0
"""A complex receiver's floor at one frequency is within 6 dB of that at its mirror."""
TILT = 1.7
"""The floor follows a rise of up to 2.3 dB on the way outward."""
HIGHEST_SWELL, SWELL_STEP, SWELL_PARTS = 7.0, 1.7, 32
"""And one of up to 8.5 dB, as of an antenna's response, that changes by under 2.3 dB in each of that many parts."""
DYNAMIC_RANGE = 1e9
"""The floor is at most this far below the strongest cell, so that noiseless input looks merely clean."""
GAUSSIAN_KURTOSIS = 1.85
"""Noise has 2, and dense QAM without its roll-off 1.7."""
COARSE_LEVELS = 4
"""Wideband noise that spans no more of the converter's levels has a steadier envelope than that."""
PREFIX_CORRELATION, PREFIX_SIGMAS = 0.022, 7.0
"""A cyclic prefix of 1/32 gives a correlation of 0.03."""
NOISE_TEST_SAMPLES = 2**15

_LOWER_QUARTILE = 0.82
"""Of the mean of `GAIN_SEGMENTS` unit exponentials."""
_CENSORED_MEAN = 1 - CENSOR / np.expm1(CENSOR)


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
        """Whether the receiver's response makes that band stand out."""
        return TILT * self._higher_side(low, high) < self.within(low, high)

    def _sorted(self, low: float, high: float) -> np.ndarray:
        cells = len(self.density)
        first = min(max(int(low * cells), 0), cells - 1)
        inside = self.density[first : max(int(high * cells) + 1, first + 1)].copy()
        inside.sort()
        return inside

    def _higher_side(self, low: float, high: float) -> float:
        margin = (high - low) / 4 + 4 / len(self.density)
        return max(self.within(low - 2 * margin, low - margin), self.within(high + margin, high + 2 * margin))


def frame_floor(samples: np.ndarray, fine: np.ndarray, real: bool, rails: np.ndarray) -> Floor:
    """``fine`` is the samples' `spectrogram`, and ``rails`` the fraction of each equal block that is clipped."""
    quiet, finest, gain = _quiet_levels(samples, fine, rails)
    in_pauses = quiet < finest
    floor = _floor_under(quiet, in_pauses, gain, samples, fine, real)
    if in_pauses.mean() < IMPULSE_CELL_FRACTION or not _is_impulsive(samples):
        return floor
    return replace(floor, with_impulses=_floor_under(finest, np.zeros_like(in_pauses), 1.0, samples, fine, real))


def wideband_levels(samples: np.ndarray) -> np.ndarray:
    """For each block of `WIDEBAND_BINS` samples: the level that most of the band is at."""
    return np.sort(spectrogram(samples, WIDEBAND_BINS, WIDEBAND_BINS))[:, WIDEBAND_BINS // 3]


def _is_impulsive(samples: np.ndarray) -> bool:
    levels = wideband_levels(samples[:IMPULSE_TEST_SAMPLES])
    loud = levels > 2 * STEP_RATIO * median(levels)
    return bool(len(bursts := runs(loud)) >= FEWEST_IMPULSES and loud.sum() < IMPULSE_BLOCKS * len(bursts))


def _floor_under(
    quiet: np.ndarray, in_pauses: np.ndarray, gain: float, samples: np.ndarray, fine: np.ndarray, real: bool
) -> Floor:
    quiet, cells = running_median(quiet, 1), len(quiet)
    mean = fine.mean(axis=0).reshape(cells, -1).mean(axis=1)
    quiet = np.maximum(quiet, mean.mean(dtype=float) / DYNAMIC_RANGE + 1e-20)
    response = _outward_minimum(quiet, real)
    hidden, top = True, np.inf
    while hidden and (level := _highest_step(quiet, response, top)) is not None:
        inside = (quiet < min(2 * STEP_RATIO * level, top)) & (response > level / ENVELOPE_SKIRT_RATIO)
        # What is quiet only between bursts, or between lines, is noise.
        steady = inside & (mean < STEP_RATIO * gain * quiet)
        hidden = bool(steady.sum() > STEADY_CELL_FRACTION * inside.sum()) and not _is_noise(samples, fine, steady)
        # A short transform leaks, so under a strong sweep it shows a hump of its own.
        resting = inside & (response > level / STEP_RATIO)
        hidden |= bool(
            resting.mean() < NARROW_STEP and in_pauses[resting].mean() > 0.5 and level > STEP_RATIO**2 * response.min()
        )
        hidden = hidden or _is_noise_block(quiet, np.flatnonzero(resting), level, real)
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
    # A cell astride a filter's edge reads its lower part.
    return Floor(np.maximum(running_maximum(floor, 2) * gain, fine.max() / DYNAMIC_RANGE / 1e3 + 1e-20), hidden)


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


def _quiet_levels(samples: np.ndarray, fine: np.ndarray, rails: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """In each cell, the level of whatever is quiet there: between channels, or between bursts. Also the same
    from the fine transform alone, and the factor by which a receiver's gain lifts that for much of the time."""
    cells = int(min(MOST_FLOOR_CELLS, fine.shape[1] // 4, 2 ** max(np.log2(fine.size / CELL_VALUES) // 1, 0)))
    usable = _unclipped(fine, rails)
    quiet, gain = _censored_means(np.ascontiguousarray(usable[:: max(len(usable) // 16, 1)]), cells), 1.0
    finest = quiet
    for bins in (bins for bins in PAUSE_BINS if len(samples) >= 64 * bins):
        short = _unclipped(spectrogram(samples, bins, max(len(samples) * bins // PAUSE_VALUES | 1, bins // 2)), rails)
        lowest = _censored_means(short, min(cells, PAUSE_CELLS))
        pauses = np.repeat(running_maximum(lowest, 1), cells // len(lowest))
        quiet = np.where(pauses < quiet / STEP_RATIO, pauses, quiet)
        if bins == PAUSE_BINS[0]:
            gain = _usual_gain(short, np.repeat(lowest, bins // len(lowest)))
    return quiet, finest, gain


def _unclipped(segments: np.ndarray, rails: np.ndarray) -> np.ndarray:
    """A converter at its rails passes little of the noise."""
    if rails.sum() * (len(segments) + 1) < 2 * CLIPPED_SEGMENT_FRACTION * len(rails):
        return segments
    reached = np.interp(
        np.linspace(0, len(rails), len(segments) + 2), np.arange(len(rails) + 1), np.append(0, np.cumsum(rails))
    )
    clear = (reached[2:] - reached[:-2]) * (len(segments) + 1) / (2 * len(rails)) < CLIPPED_SEGMENT_FRACTION
    return segments[clear] if 8 * np.count_nonzero(clear) > len(clear) and not clear.all() else segments


def _usual_gain(short: np.ndarray, lowest: np.ndarray) -> float:
    """From the stretches in which nearly all of the band is up by the same few decibels."""
    count = len(short) // GAIN_SEGMENTS
    if not count:
        return 1.0
    stretches = short[: count * GAIN_SEGMENTS].reshape(count, GAIN_SEGMENTS, -1).mean(axis=1) / (lowest + 1e-30)
    passband = stretches[:, lowest >= interpolated_quantile(lowest, 0.8) / 1000]
    lower, upper = interpolated_quantile(passband, 0.25), interpolated_quantile(passband, 0.75)
    gains = lower[(lower < MOST_GAIN * _LOWER_QUARTILE) & (upper < STEP_RATIO * lower)] / _LOWER_QUARTILE
    gain = float(interpolated_quantile(gains, 0.85)) if len(gains) else 1.0
    return gain if gain > TILT**0.5 else 1.0


@compiled
def _censored_means(powers: np.ndarray, cells: int) -> np.ndarray:
    """The mean of the lowest exponential population in each cell, from a histogram of the values' leading bits."""
    width, shift = powers.shape[1] // cells, 21
    bits, means = powers.view(np.int32), np.empty(cells)
    counts, sums = np.zeros(2 ** (31 - shift), np.int32), np.zeros(2 ** (31 - shift), np.float32)
    for cell in range(cells):
        counts[:], sums[:], lowest = 0, 0, np.uint32(len(counts))
        for segment in range(len(powers)):
            for at in range(np.uint64(cell * width), np.uint64((cell + 1) * width)):
                level = np.uint32(bits[segment, at]) >> np.uint32(shift)
                counts[level] += 1
                sums[level] += powers[segment, at]
                lowest = min(lowest, level)
        count, total, edge = 0, 0.0, 0.0
        for step in range(int(lowest), len(counts)):
            # The lowest tenth says too little, and whatever it says, the rest must come down to it.
            enough = count > max(0.12 * width * len(powers), 8)
            if counts[step]:
                edge = sums[step] / counts[step]
                if enough and edge > CENSOR * total / count / _CENSORED_MEAN:
                    break
            count, total = count + counts[step], total + sums[step]
        means[cell] = total / count / _CENSORED_MEAN
    return means


@compiled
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


def _is_noise_block(quiet: np.ndarray, step: np.ndarray, level: float, real: bool) -> bool:
    """Whether that step stands on a level floor as no receiver's passband does: off centre, or steep and yet low."""
    raised = runs(quiet > level / STEP_RATIO)
    first, stop = raised[np.searchsorted(raised[:, 1], step[len(step) // 2], "right") % len(raised)].tolist()
    outside = np.delete(quiet, slice(first, stop))
    if len(outside) < LEAST_OUTSIDE_FRACTION * len(quiet):
        return False
    lower, upper = interpolated_quantile(outside, 0.1), interpolated_quantile(outside, 0.6)
    if upper > TILT * lower or level < LOWEST_BLOCK_RATIO * upper:
        return False
    off_centre = not real and abs(first + stop - len(quiet)) > 2 * OFF_CENTRE_WIDTHS * (stop - first) + 4
    reach = round(EDGE_WIDTHS * (stop - first)) + 1
    steep = max(quiet[max(first - 1 - reach, 0)], quiet[min(stop + reach, len(quiet) - 1)]) < STEP_RATIO * upper
    return bool(off_centre or (steep and level < HIGHEST_BLOCK_RATIO * upper and 2 * len(outside) > len(quiet)))


def _is_noise(samples: np.ndarray, fine: np.ndarray, cells: np.ndarray) -> bool:
    """Whether those cells hold neither a signal with a steadier envelope than noise has, nor OFDM."""
    size = min(2 ** (len(samples) // 2).bit_length() // 2, NOISE_TEST_SAMPLES)
    if size < 256 or len(fine) < 2:
        return True
    stretches = samples[: len(samples) // size * size].reshape(-1, size)
    faded, ramp = stretches[squared(stretches[:, ::16]).sum(axis=1).argmin()].copy(), _rising_hann(size // 8)
    faded[: len(ramp)] *= ramp
    faded[-len(ramp) :] *= ramp[::-1]
    means = fft(faded, centred=True)
    means.reshape(len(cells), -1)[~cells] = 0
    envelope = squared(ifft(means)[len(ramp) : -len(ramp)]).astype(float)
    error = 2 / (len(envelope) * cells.mean()) ** 0.5
    coarse = cells.mean() > STEADY_CELL_FRACTION and len(np.unique(faded[len(ramp) :][:128].real)) <= COARSE_LEVELS
    if not coarse and np.mean(envelope**2) < min(GAUSSIAN_KURTOSIS, 2 - 4 * error) * envelope.mean() ** 2:
        return False
    # A cyclic prefix ripples the spectrum, and does so alike in both halves of the time.
    bins = fine.shape[1]
    halves = np.stack([half.mean(axis=0) for half in np.array_split(fine, 2)]).reshape(2, len(cells), -1)
    ripples = np.minimum(halves / (halves.mean(axis=2, keepdims=True) + 1e-30), 3)
    ripples -= ripples[:, cells].mean(axis=(1, 2), keepdims=True)
    ripples[:, ~cells] = 0
    correlations = np.abs(scipy.fft.rfft(ripples.reshape(2, -1))).min(axis=0) / (bins * cells.mean())
    shortest = int(24 / cells.mean())
    if len(shared := correlations[shortest : bins // 3]) < 16:
        return True
    lag = shortest + int(shared.argmax())
    # The skirts of a signal that repeats ripple too, but at twice or half the lag as well.
    repeats = any(
        correlations[other - 1 : other + 2].max(initial=0) > shared.max() / 2 for other in (2 * lag, lag // 2)
    )
    return repeats or bool(shared.max() < max(PREFIX_CORRELATION, PREFIX_SIGMAS * median(shared)))


@lru_cache(maxsize=8)
def _rising_hann(length: int) -> np.ndarray:
    return np.hanning(2 * length)[:length].astype(np.float32)
