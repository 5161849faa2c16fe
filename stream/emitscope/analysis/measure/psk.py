"""The symbol rate and carrier of PSK and QAM."""

from dataclasses import replace

import numpy as np
import scipy.fft

from emitscope.analysis.measure.band_edges import rate_of_band_edges
from emitscope.analysis.measure.baseband import Parameters, Signal, Stack, stack
from emitscope.analysis.measure.symbol_clock import clock_of_intervals, cyclic_heights, transition_times
from emitscope.dsp.arrays import power, quantile, vertex
from emitscope.dsp.periodicity import background, circular_mean, moving_mean, padded_size, phasor, significance, turned

SAMPLES_TRIED = (2500, 10_000)
"""Most signals give their rate from the first few hundred symbols."""
ENOUGH_SYMBOLS, FEWEST_SYMBOLS = 200, 24
UNWHITENED_LEVEL = 0.01
"""Of the spectrum's peak. What lies lower may come from the bursts' cut ends, and is not whitened."""
CLEAR_PSK_LINE = 14.0
"""The significance of a cyclic line, among the thousand or so rates that are tried."""
CLEAR_CARRIER = 11.0
"""Lower, since a power law's line is sought only near the spectrum's centre."""
SHORT_CODE = 60
"""A burst's time-bandwidth product. A shorter one gives no line, and its transitions are timed instead."""
LEAST_CHIP_SNR = 6.0
"""A chip's energy over the noise density, below which noise makes transitions of its own."""
HALF_RATE_FRACTION = 0.7
"""Of `CLEAR_PSK_LINE`. A line that high at half the rate is the fundamental, as only one place is tried."""
TRANSITION_POWER = 0.25
"""Of the power while on. An interval with less in its middle spans a gap."""
MANY_INTERVALS_FIT, FEW_INTERVALS_FIT, MANY_INTERVALS = 0.6, 0.8, 20
"""A clock must fit this well, and a few intervals better, since they can fit by chance."""


def psk_parameters(signal: Signal, order: int) -> Parameters:
    """``order`` is the power that removes the modulation."""
    if order > 2:  # a run of a constellation's inner points is no gap
        signal = replace(signal, envelope_span=8.0)
    for most in SAMPLES_TRIED:
        found = _measured(signal, stack(signal.samples, signal.bursts, most, round(3 / signal.fill)), order)
        if (found.get("symbol_rate") or 0) * most > ENOUGH_SYMBOLS or most >= signal.on.sum():
            break
    return found


def _measured(signal: Signal, bursts: Stack, order: int) -> Parameters:
    rows, used, averaged = bursts
    size = padded_size(2 * rows.shape[1])
    spectra = scipy.fft.fft(rows, size)
    density = power(spectra).sum(axis=0) / used
    mask = signal.mask_in_bins(size) ** 2
    smooth = circular_mean(density, max(int(size * signal.fill / 64), int(12 * size / used)) | 1)
    excess = np.maximum(smooth - 1.2 * signal.noise_density * mask, 0)
    if (total := float(excess.sum())) <= 1e-6:
        return {}
    # The equivalent bandwidth is 1 to 1.5 symbol rates, whatever the pulse's shape.
    width = total**2 / float(excess @ excess) / size
    centre = float(np.angle(excess @ phasor(np.arange(size, dtype=np.float32) / size))) / (2 * np.pi)
    if order == 2 and rows.shape[1] * width < SHORT_CODE:
        rate = _rate_of_transitions(signal, centre, width)
    elif used * width < FEWEST_SYMBOLS:
        rate = None
    else:
        # Only the main lobe: a rectangular pulse's sidelobes cancel its line.
        reach = min(int(0.75 * width * size) + 4, size // 2)
        lobe = (round(centre * size) + np.arange(-reach, reach)) % size
        band, smooth, excess = spectra[:, lobe], smooth[lobe] + UNWHITENED_LEVEL * smooth.max(), excess[lobe]
        mirrored = 2 if order == 2 else 1  # the two halves of a real signal's spectrum are alike
        heights = cyclic_heights(band * (np.sqrt(excess) / smooth), mirrored * size * averaged / used)
        rate = _rate_of_line(heights, size, averaged, width)
        if rate is None:
            equalised = band * (excess / smooth / np.sqrt(np.maximum(mask[lobe], 0.05)))
            heights += _modulus_heights(equalised, rows.shape[1] / size, averaged)
            rate = _rate_of_line(heights / 2, size, 2 * averaged, width) or rate_of_band_edges(
                signal, density, used, centre, width, (heights - 2) * averaged**0.5
            )
    return {"symbol_rate": rate, "carrier": _carrier(bursts, order, centre, rate or width / 1.2)}


def _modulus_heights(band: np.ndarray, fraction: float, averaged: float) -> np.ndarray:
    """The modulus strays least at the symbols' middles, which gives a line even with no excess bandwidth.

    ``fraction`` is how much of the transforms' length held samples.
    """
    size = padded_size(3 * band.shape[1])
    moduli = abs(scipy.fft.ifft(band, size)[:, : int(fraction * size) + 1])
    mean = float((moduli**2).sum() / (moduli.sum() + 1e-30))
    strays = np.minimum(abs(moduli - mean), mean)
    spectrum = power(scipy.fft.fft(strays - strays.mean(), size)).sum(axis=0)
    return (spectrum / background(spectrum, averaged))[: band.shape[1]]


def _rate_of_line(heights: np.ndarray, size: int, averaged: float, width: float) -> float | None:
    first, last = max(int(0.45 * width * size), 8), min(int(1.6 * width * size), len(heights) - 2)
    if first >= last:
        return None
    peak = first + int(heights[first:last].argmax())
    if significance(float(heights[peak]), averaged) < CLEAR_PSK_LINE:
        return None
    # Rectangular pulses give harmonics.
    at_half = significance(float(heights[peak // 2 - 1 : peak // 2 + 2].max()), averaged)
    return vertex(heights, peak) / size / (2 if at_half > HALF_RATE_FRACTION * CLEAR_PSK_LINE else 1)


def _rate_of_transitions(signal: Signal, centre: float, width: float) -> float | None:
    """For a coded pulse. Its own edges are transitions too."""
    lag = max(round(0.8 / width), 1)
    if (signal.on_power - signal.noise_power) * lag < LEAST_CHIP_SNR * signal.noise_density:
        return None
    smooth = moving_mean(np.pad(turned(signal.samples[: SAMPLES_TRIED[-1]], -centre), 3 * lag), lag)
    times = transition_times(abs(smooth[lag:] - smooth[:-lag]), 0.6 * signal.on_power**0.5)
    middles = np.rint((times[1:] + times[:-1] + lag) / 2).astype(int)
    clock = clock_of_intervals(
        np.diff(times)[power(smooth[middles]) > TRANSITION_POWER * signal.on_power], half_symbols=False
    )
    return (
        1 / clock.length
        if clock and clock.fit > (MANY_INTERVALS_FIT if clock.intervals > MANY_INTERVALS else FEW_INTERVALS_FIT)
        else None
    )


def _carrier(bursts: Stack, order: int, centre: float, rate: float) -> float | None:
    magnitudes = abs(bursts.rows)
    raised = bursts.rows / (magnitudes + 1e-9)
    for _ in range(order.bit_length() - 1):
        raised *= raised
    size = padded_size(2 * raised.shape[1])
    spectrum = power(scipy.fft.fft(raised * magnitudes**2, size)).sum(axis=0)
    reach, half_rate = int(0.24 * rate * size) + 1, round(rate * size / 2)
    bins = round(order * centre * size) + np.arange(-reach, reach + 1)
    near = spectrum[bins % size]
    level = (quantile(spectrum, 0.75) + float(near.mean())) / 2 + 1e-30
    # π/4-DQPSK has no line at the carrier, but one half a symbol rate to each side.
    pairs = np.minimum(spectrum[(bins - half_rate) % size], spectrum[(bins + half_rate) % size])
    for heights in (near, pairs):
        peak = int(heights.argmax())
        if significance(float(heights[peak]) / level, bursts.averaged) > CLEAR_CARRIER:
            return (int(bins[0]) + vertex(np.sqrt(heights), peak)) / size / order
    return None
