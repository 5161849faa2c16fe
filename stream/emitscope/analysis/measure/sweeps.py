"""A frequency sweep's period and span."""

import numpy as np
import scipy.fft

from emitscope.analysis.measure.baseband import FILTER_FLAT, UNDECIMATED, Parameters, Signal, frequency_of
from emitscope.dsp.arrays import power, quantile, sliding_windows, vertex
from emitscope.dsp.periodicity import (
    LINE_HEIGHT,
    autocorrelation,
    block_means,
    folded,
    moving_mean,
)

SWEEP_FOLD_CELLS = 96
MOST_PERIODS = 40
"""Folded at once. More would add up the period's error."""
MOST_PULSES = 8
HEAD_SAMPLES = 4096
WIDEST_WRAP = 0.82
"""In cycles per sample. A wider one is more likely an aliasing sweep that passes the band's edge."""
LONGEST_PERIOD_FRACTION = 0.6
"""Of the samples' length."""
PERIOD_TIME_BANDWIDTH = 3
"""A period times the bandwidth. Shorter lags lie in the autocorrelation's main lobe."""
TRACKABLE_SNR = 5.0
"""Below this ratio of power to noise, the frequency cannot be tracked unless it is folded."""
WORST_FIT = 0.35
"""The frequency's root-mean-square error about a fitted shape, over its own standard deviation."""
REPEATING_FRACTION = 0.88
"""Of a signal's power. If this much repeats, so does its phase."""
EDGE_TO_EDGE_FRACTION = 0.78
"""Of the sampled band: what a receiver's own filter passes."""
GAP_FRACTION, MOST_UNSEEN, MOST_UNSEEN_IN_BURST = 0.03, 0.1, 0.3
"""Of a period, without the signal: enough to be a gap between pulses; and the most that the filter may have cut."""
LEAST_SPAN = 0.25
"""Of the measured band. A narrower sweep would not account for it."""
CLEAR_NOISE_FRACTION = 0.2
"""Of the power. With less noise, a few periods are enough to measure."""
CONTINUOUS_DUTY = 0.95
"""A sweep that is on for less may have had its gaps shortened, which changes its period."""
COARSE_FILL = 0.6
"""In a wider band the autocorrelation's peaks fall between its lags."""
REPEAT_PEAK_FRACTION = 0.6
"""Of the autocorrelation's peak: it must dip under this before, and a later peak must reach it."""
FEWEST_BURST_PERIODS = 1.9
"""A burst that holds about two periods is folded by itself."""
LEAST_CELL_WEIGHT = 0.2
"""Of the fold's usual strength. A weaker cell lies in a gap or out of band."""
FILTER_REACH = 0.97
"""Of the channel filter's flat part. A sweep that reaches it may go on beyond."""
FLYBACK_CELLS, LONGEST_FLYBACK = 1.1, 0.2
"""Left out on each side of the flyback: at least that many cells, and at most this fraction of a period."""
UNWRAPPED_SPAN = 0.6
"""In cycles per sample. A wider track may have been unwrapped."""
RAMP_REACH = 0.42
"""Of a ramp's length, from its middle. The filter bends its ends."""
LONGEST_STEP = 0.12
"""Of the band: how far the frequency may move within one lag, or most lags would span a wrap."""
SLOPE_TOLERANCE, ON_SLOPE_FRACTION = 0.3, 0.4
"""This much of a track of ramps has their slope, to within that fraction."""
WRAP_FRACTION = 0.08
"""Of the span. A step that is further off the slope has wrapped."""
SAME_PERIOD_ERROR = 0.07
"""A period from the autocorrelation is finer, and is taken if it agrees with the slope's this closely."""
LONG_SIGNAL_SAMPLES, FEWEST_HEAD_PERIODS = 3 * HEAD_SAMPLES, 5
"""Trying the head first saves time on a longer signal. Its period is believed if it repeats that often there."""
SHORT_SEQUENCE_SAMPLES = 4096
"""A shorter one's correlation is always upsampled, which costs little."""
FEWEST_FOLD_CELLS, FEWEST_SEEN_CELLS = 6, 5
"""Of a period, and of those that hold power. Any shape would fit fewer."""
FEWEST_RAMP_SAMPLES = 12
"""Fewer give no slope."""
FEWEST_SLOPE_LAGS, FEWEST_HELD_BLOCKS = 8, 16
"""The signal must last that many of the lag at which its slope is read, and of the blocks in which it hardly moves."""
SLOPE_OUTLIER_RATIO = 3
"""Over the median deviation. A change of frequency that is further out is a wrap."""
SPECTRUM_SIGMAS = 40
"""The power above the noise must be this many σ for the spectrum's width to be of use."""


def sweep_parameters(signal: Signal, shape: str) -> Parameters:
    """``shape`` is the label."""
    decimated = signal.fill < UNDECIMATED
    # The start of a long sequence is enough for a fast sweep.
    parts = [signal.shortened(HEAD_SAMPLES), signal] if len(signal.samples) > LONG_SIGNAL_SAMPLES else [signal]
    for part in parts:
        signal = part.with_flat_passband()
        period, exact = _waveform_period(signal)
        # Aliasing spoils the waveform's likeness at a fractional lag, and a preamble's ramps are not those of the data.
        repeated = period and (part is parts[-1] or period < HEAD_SAMPLES / FEWEST_HEAD_PERIODS)
        if period and repeated and exact and decimated and (found := _periodic_sweep(signal, shape, period)):
            return found
    if shape == "lfm" and decimated and (found := _single_ramps(signal)):
        return found
    periods = [each for each in (_track_period(signal), period) if each]
    if shape == "lfm" and (found := _shifted_ramps(signal, periods)) and found["sweep"] < WIDEST_WRAP:
        return found
    for candidate in periods:
        if found := _periodic_sweep(signal, shape, candidate):
            return found
    if shape == "lfm" and not decimated and (found := _single_ramps(signal)):
        return found
    if not decimated:
        return {"period": period} if exact and signal.noise_power < CLEAR_NOISE_FRACTION else {}
    faint = signal.on_power < TRACKABLE_SNR * signal.noise_power
    continuous = signal.on.mean() > CONTINUOUS_DUTY
    return {
        "period": period if continuous and (exact or faint) else None,
        "sweep": _span_of_spectrum(signal, shape) if faint else None,
    }


def _unit_sweep(shape: str, turns: np.ndarray) -> np.ndarray:
    if shape == "lfm":
        return turns - 0.5
    return 0.5 - 2 * abs(turns - 0.5) if shape == "fm_tri" else np.sin(2 * np.pi * turns) / 2


def _waveform_period(signal: Signal) -> tuple[float | None, bool]:
    """The lag at which the samples repeat, and whether nearly all of their power does."""
    count = len(signal.samples)
    upsampling = 2 if signal.fill > COARSE_FILL or count < SHORT_SEQUENCE_SAMPLES else 1
    correlation = abs(autocorrelation(signal.samples, int(LONGEST_PERIOD_FRACTION * count), upsampling))
    correlation /= (correlation[0] + 1e-20) * (1 - np.arange(len(correlation), dtype=np.float32) / (count * upsampling))
    first = int(PERIOD_TIME_BANDWIDTH / signal.fill * upsampling)
    # Anything with sharp band edges, noise too, has sidelobes of this height.
    correlation[first:] -= (
        upsampling
        / (np.pi * signal.fill)
        / np.arange(first, max(len(correlation), first), dtype=np.float32)
        * min(signal.noise_power, 1)
    )
    noise_peak = (LINE_HEIGHT / (count * signal.fill)) ** 0.5
    fraction = max(1 - signal.noise_power, 0)
    lag = _first_peak(correlation, first, max(min(1.4 * noise_peak, 0.6), 0.3 * fraction), 0.75)
    if lag is None:
        return None, False
    return lag / upsampling, bool(correlation[round(lag)] > REPEATING_FRACTION * fraction)


def _track_period(signal: Signal) -> float | None:
    """The frequency may repeat where the phase does not, as when an oscillator drifts or a sweep fades or aliases."""
    stride = max(len(signal.samples) // 4096, 1)
    steps = block_means(signal.phase_steps / (signal.envelope + 0.1 * signal.on_power + signal.noise_power), stride)
    steps = steps - steps.mean()
    lags = int(LONGEST_PERIOD_FRACTION * len(steps))
    energies = np.cumsum(power(steps))
    overlaps = energies[: -lags - 1 : -1] + energies[-1] - energies[:lags] + 1e-30
    correlation = 2 * autocorrelation(steps, lags).real / overlaps
    lag = _first_peak(
        correlation, int(np.argmax(correlation < 0)) + 1, 0.45, 0.85 if signal.fill < UNDECIMATED else 0.96
    )
    return lag and lag * stride


def _first_peak(correlation: np.ndarray, first: int, least: float, fraction: float) -> float | None:
    """The first peak from a lag on that has that fraction of the highest, which must reach ``least``."""
    rising = np.flatnonzero(np.diff(correlation[first : 2 * first + 64]) > 0)
    first += int(rising[0]) if len(rising) else 0
    beyond = correlation[first:-1]
    if len(beyond) < 8 or beyond.max() < least:
        return None
    start = first + int(np.argmax(beyond > fraction * beyond.max()))
    lag = start + int(correlation[start : start + start // 3 + 2].argmax())
    if lag + 1 >= len(correlation) or correlation[:lag].min() > REPEAT_PEAK_FRACTION * correlation[lag]:
        return None
    period, reach = vertex(correlation, lag), 2 + lag // 50
    for multiple in (4, 16):  # a later peak gives it more finely
        at = round(period * multiple)
        if at + reach + 1 < len(correlation):
            peak = at - reach + int(correlation[at - reach : at + reach + 1].argmax())
            if correlation[peak] > REPEAT_PEAK_FRACTION * correlation[lag] and abs(peak - at) < reach:
                period = vertex(correlation, peak) / multiple
    return period


def _periodic_sweep(signal: Signal, shape: str, period: float) -> Parameters:
    """Fits the shape to the frequency folded at the period. Weighting by power spans fades and what is out of band."""
    start, stop = max(signal.bursts.tolist(), key=lambda span: span[1] - span[0])
    within_burst = stop - start > FEWEST_BURST_PERIODS * period
    steps = signal.phase_steps[start:stop] if within_burst else signal.phase_steps
    steps = steps[1 : int(MOST_PERIODS * period) if signal.noise_power < CLEAR_NOISE_FRACTION else None]
    stride = max(int(period / SWEEP_FOLD_CELLS / 4), 1)
    steps, cells = block_means(steps, stride), int(min(SWEEP_FOLD_CELLS, period))
    if cells < FEWEST_FOLD_CELLS:
        return {}
    fold = folded(steps.real, period / stride, cells) + 1j * folded(steps.imag, period / stride, cells)
    weights = abs(fold) / (quantile(abs(fold), 0.9) + 1e-30)
    weights = np.where(weights > LEAST_CELL_WEIGHT, np.minimum(weights, 1), 0) ** 2
    seen = frequency_of(fold)[weights > 0]
    if len(seen) < FEWEST_SEEN_CELLS:
        return {}
    # The channel filter may cut one end, but a sweep that passes the receiver's band is seen from edge to edge.
    leaves = (
        np.ptp(seen) > EDGE_TO_EDGE_FRACTION
        if signal.fill >= UNDECIMATED
        else abs(seen).max() > FILTER_REACH * FILTER_FLAT * signal.fill
    )
    unseen = 1 - len(seen) / cells
    if not within_burst and unseen > GAP_FRACTION + 3 / period and not leaves:
        return {}  # pulses: the gaps between them may have been shortened
    if unseen > (MOST_UNSEEN_IN_BURST if within_burst else MOST_UNSEEN + 2 / period) and signal.fill < UNDECIMATED:
        return {}
    tracks = sliding_windows(np.tile(frequency_of(fold), 2), cells, 1)[:cells]
    if signal.fill > UNDECIMATED and not unseen:
        tracks = np.unwrap(tracks, period=1)
    weights = sliding_windows(np.tile(weights, 2), cells, 1)[:cells]
    turns = (np.arange(cells) + 0.5) / cells
    if shape == "lfm":  # the filter blurs the flyback
        weights = weights * (
            0.5 - abs(turns - 0.5) > min(max(0.5 / signal.fill / period, FLYBACK_CELLS / cells), LONGEST_FLYBACK)
        )
    span, error = _best_line(_unit_sweep(shape, turns), tracks, weights)
    # Unwrapping straightens any track a little, so a span of several bands must fit more closely.
    fits = error * max(abs(span) / UNWRAPPED_SPAN, 1) < WORST_FIT and abs(span) > LEAST_SPAN * signal.fill
    return {"period": period, "sweep": abs(span)} if fits else {}


def _best_line(abscissae: np.ndarray, tracks: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """Of the row that a weighted straight line fits best, the slope and the error that ``WORST_FIT`` bounds."""
    totals, weighted = weights.sum(axis=1) + 1e-30, weights * tracks
    mean_x, mean_y = weights @ abscissae / totals, weighted.sum(axis=1) / totals
    variance_x = weights @ abscissae**2 / totals - mean_x**2 + 1e-12
    variance_y = (weighted * tracks).sum(axis=1) / totals - mean_y**2 + 1e-12
    slopes = (weighted @ abscissae / totals - mean_x * mean_y) / variance_x
    errors = 1 - slopes**2 * variance_x / variance_y
    best = int(errors.argmin())
    return float(slopes[best]), max(float(errors[best]), 0) ** 0.5


def _single_ramps(signal: Signal) -> Parameters:
    """Where each burst is one ramp, the span is its slope times its length."""
    spans = []
    for start, stop in signal.bursts[:MOST_PULSES].tolist():
        amplitudes = abs(signal.samples[start:stop])
        lit = np.flatnonzero(amplitudes > 0.5 * quantile(amplitudes, 0.6))
        if len(lit) < FEWEST_RAMP_SAMPLES:
            continue
        stride = max(len(lit) // 14, 1)
        steps = block_means(signal.phase_steps[start + lit[0] + 1 : start + lit[-1]], stride)
        times = np.arange(len(steps)) - (len(steps) - 1) / 2
        weights = abs(steps) * (abs(times) < RAMP_REACH * len(steps))
        slope, error = _best_line(times, frequency_of(steps)[None], weights[None])
        if error < WORST_FIT:
            spans.append(abs(slope) * (lit[-1] - lit[0] + 1) / stride)
    if 2 * len(spans) <= min(len(signal.bursts), MOST_PULSES):
        return {}
    return {"sweep": quantile(np.array(spans), 0.6)}


def _shifted_ramps(signal: Signal, periods: list[float]) -> Parameters:
    """For ramps that start anywhere and wrap round, as in LoRa. The span is the size of the wrap."""
    steps = signal.phase_steps * signal.on
    slope = 0.0
    # Each lag's estimate of the slope shows how long the next may be.
    for lag in (4, 12, 36, 108, 324, 972, 2916):
        if lag > len(steps) / FEWEST_SLOPE_LAGS or abs(slope) * lag > LONGEST_STEP * signal.fill:
            break
        blocks = block_means(steps[: 1000 * lag], lag // 2)
        changes = frequency_of(blocks[2:] * blocks[:-2].conj())[(blocks[2:] != 0) & (blocks[:-2] != 0)]
        if not len(changes):
            return {}
        middle = quantile(changes, 0.5)
        near = abs(changes - middle) <= SLOPE_OUTLIER_RATIO * quantile(abs(changes - middle), 0.5)
        slope = float(changes[near].mean()) / lag
    if not slope or (held := int(signal.fill / abs(slope) / 20)) > len(steps) / FEWEST_HELD_BLOCKS or held < 2:
        return {}
    stride = max(held // 4, 1)
    held, slope = held // stride, slope * stride
    track = frequency_of(moving_mean(block_means(steps[: 800 * held * stride], stride), held))
    on = signal.on[stride // 2 :: stride][: len(track)]
    lag = 2 * held + round(2 / signal.fill / stride)
    if not (both_on := on[:-lag] & on[lag:]).any():
        return {}
    rough = (quantile(track[on], 0.9) - quantile(track[on], 0.1)) / 0.8
    falls = (np.sign(slope) * (track[:-lag] - track[lag:]) + abs(slope) * lag)[both_on]
    if np.mean(abs(falls) < SLOPE_TOLERANCE * abs(slope) * lag) < ON_SLOPE_FRACTION:
        return {}
    span = rough
    for reach in (0.25, 0.1, 0.04):
        wraps = falls[abs(falls - span) < reach * span]
        if len(wraps) < held // 2 + 1:
            return {}
        span = quantile(wraps, 0.5)
    lag = round(span / abs(slope) / 5)
    errors = (track[lag:] - track[:-lag] - slope * lag)[on[:-lag] & on[lag:]] if lag else np.zeros(0)
    errors = errors[abs(errors) < WRAP_FRACTION * span]
    if not len(errors):
        return {}
    period = stride * span / abs(slope + quantile(errors, 0.5) / lag)
    return {
        "sweep": span,
        "period": next((each for each in periods[::-1] if abs(each / period - 1) < SAME_PERIOD_ERROR), period),
    }


def _span_of_spectrum(signal: Signal, shape: str) -> float | None:
    """Under the noise. The spectrum's standard deviation is also the frequency's."""
    size = scipy.fft.next_fast_len(len(signal.samples))
    frequencies = scipy.fft.fftfreq(size)
    inside = np.abs(frequencies) < FILTER_FLAT * signal.fill
    excess = power(scipy.fft.fft(signal.samples, size))[inside] / len(signal.samples) - signal.noise_density
    total = float(excess.sum())
    if total < SPECTRUM_SIGMAS * signal.noise_density * len(excess) ** 0.5:
        return None
    centre = float(excess @ frequencies[inside]) / total
    variance = float(excess @ (frequencies[inside] - centre) ** 2) / total
    return (variance * (8 if shape == "fm_sin" else 12)) ** 0.5 if variance > 0 else None
