"""What the identifier sees of an emission's own samples: views of one size, whatever the sequence's length.

Frequencies are in cycles per sample. ``fill`` is the fraction of the rate that the emission's band takes.
"""

import math

import numpy as np
import scipy.fft

from emitscope.dsp import signature_kernels as kernels
from emitscope.dsp.fft import fft

FEWEST_SAMPLES, MOST_SAMPLES = 16, 32_768
CELLS = 128
"""Along a spectrum, or a logarithmic axis."""
HISTOGRAM_BINS = 32
"""Of a histogram, and each way in a spectrogram."""
TRACE_POINTS = 64
TRACE_STEPS = (1, 4, 16, 64)
"""Samples a point. One more trace spans the whole sequence."""
SMOOTHING = (1, 4, 16, 64)
"""Samples over which the instantaneous frequency is averaged."""
MAX_SYMBOLS = 2048
"""More would not sharpen a histogram."""
MAX_COLUMN_FRAMES = 8
MAX_RAISED = 12_288
"""Samples in which the lines of phase keying are sought. Phase noise would smear those of more."""
MAX_LAG = 16_384
"""Beyond the longest OFDM symbol. Greater lags are left to wrap round."""
RHYTHM_OCTAVES = (-11.5, 1.0)
"""Of a modulation's rates, relative to its band."""
LINEAR_RATES, KEYED_RATES = (0.35, 1.5), (0.12, 1.5)
"""Where the symbol rate of shaped phase keying, and of narrow frequency keying, may lie, relative to the band."""
SHAPES = {
    "spectra": (8, CELLS),
    "rhythms": (11, CELLS),
    "histograms": (14, HISTOGRAM_BINS),
    "traces": (3, len(TRACE_STEPS) + 1, TRACE_POINTS),
    "spectrograms": (1, HISTOGRAM_BINS, 2 * HISTOGRAM_BINS),
    "figures": (26,),
}
SETTINGS = {"signature": 1}
"""Raised whenever a view changes, so that older weights are refused."""

_ALONG = np.linspace(0, 1, CELLS + 1)
_RHYTHM_EDGES = 2 ** np.linspace(*RHYTHM_OCTAVES, CELLS + 1)
_LAG_EDGES = 2 ** np.linspace(1, 15, CELLS + 1)
_ROWS = np.linspace(-0.65, 0.65, HISTOGRAM_BINS + 1)
_FLOOR = 1e-6
"""Power 60 dB under the mean, below which nothing is told apart."""


def signature(sequence: np.ndarray, fill: float) -> dict[str, np.ndarray]:
    """Float32 views with the `SHAPES`, of complex samples at any scale. A longer sequence gives its start."""
    samples, fill = _normalised(sequence), min(max(fill, 0.05), 1.0)
    views = {name: np.zeros(shape, np.float32) for name, shape in SHAPES.items()}
    count, histograms = len(samples), views["histograms"]
    size = scipy.fft.next_fast_len(count + count // 4, real=True)
    energy, turning = kernels.running_sums(samples)
    centre = math.atan2(turning[-1].imag, turning[-1].real) / (2 * math.pi)

    _spectra(samples, energy, fill, views["spectra"], views["rhythms"][8:])
    frequencies = [kernels.frequency(turning, min(span, count // 4), centre, fill) for span in SMOOTHING]
    series = kernels.modulation_series(samples, *frequencies[0], *frequencies[1], size)
    lines = scipy.fft.rfft(series, overwrite_x=True)
    line_power = kernels.squared(lines)
    means, views["rhythms"][4:8] = kernels.pool(line_power, _RHYTHM_EDGES * (fill * size), False)
    views["rhythms"][:4] = _level(means * (fill / count))

    on_power = kernels.on_power(samples)
    spreads = _distributions(samples, frequencies, on_power, histograms)
    figures = [math.log2(count) / 4 - 2.5, 4 * fill - 1.5, math.log2(on_power), centre / fill, *spreads]
    figures += _phase_symbols(samples, *_clock(lines[0], line_power[0], size, fill, LINEAR_RATES), centre, histograms)
    figures += _tone_symbols(turning, *_clock(lines[2], line_power[2], size, fill, KEYED_RATES), centre, histograms)
    views["figures"][:] = figures

    for row, step in enumerate((*TRACE_STEPS, count / TRACE_POINTS)):
        first = kernels.strongest_stretch(energy, int(step * TRACE_POINTS))
        views["traces"][:, row] = kernels.trace(energy, turning, first, float(step), TRACE_POINTS, centre, fill)
    _spectrograms(samples, energy, fill, views["spectrograms"][0])
    return views


def _normalised(sequence: np.ndarray) -> np.ndarray:
    samples = np.zeros(min(max(len(sequence), FEWEST_SAMPLES), MOST_SAMPLES), np.complex64)
    samples[: len(sequence)] = sequence[:MOST_SAMPLES]
    kernels.normalise(samples)
    return samples


def _level(power: np.ndarray) -> np.ndarray:
    """About -2 to 1 over the range that matters."""
    return np.log(power + _FLOOR) * 0.2 + 0.5


def _spectra(samples: np.ndarray, energy: np.ndarray, fill: float, spectra: np.ndarray, lags: np.ndarray) -> None:
    """Of the samples and of their 2nd, 4th and 8th powers, where phase keying leaves lines; and the autocorrelation."""
    count = len(samples)
    padded = scipy.fft.next_fast_len(count + min(count, MAX_LAG), real=True)
    own = kernels.squared(scipy.fft.fft(samples[None], padded))
    mean, spectra[4] = kernels.pool(own, (_ALONG - 0.5) * (min(1.5 * fill, 1.0) * padded), True)
    spectra[0] = _level(mean * (fill / count))
    part = samples[kernels.strongest_stretch(energy, MAX_RAISED) :][:MAX_RAISED]
    size = scipy.fft.next_fast_len(len(part) + len(part) // 4, real=True)
    raised = kernels.squared(scipy.fft.fft(kernels.raised(part, size), overwrite_x=True))
    means, spectra[5:] = kernels.pool(raised, (_ALONG - 0.5) * size, True)
    spectra[1:4] = _level(means / len(part))
    # From the amplitude spectrum, in which a spur cannot drown a cyclic prefix.
    correlation = kernels.squared(scipy.fft.rfft(np.sqrt(own))[:, :count].copy())
    mean, lags[1] = kernels.pool(correlation, _LAG_EDGES, False)
    lags[0] = _level(mean * (10 / (correlation[0, 0] + _FLOOR)))
    lags[2] = 2 * _ALONG[1:] - 1


def _distributions(
    samples: np.ndarray, frequencies: list[tuple[np.ndarray, np.ndarray]], on_power: float, histograms: np.ndarray
) -> list[float]:
    """Of the envelope, the frequency and its slope. Returns each smoothed frequency's spread and strength."""
    count = len(samples)
    amplitude = np.abs(samples[:: 1 + count // kernels.HISTOGRAM_VALUES])
    evenly = np.ones(len(amplitude), np.float32)
    histograms[0] = kernels.histogram(amplitude, evenly, 0.0, 2.2 * math.sqrt(on_power), HISTOGRAM_BINS)
    histograms[1] = kernels.histogram(np.log(amplitude + np.float32(1e-4)), evenly, -5.0, 2.0, HISTOGRAM_BINS)
    figures = []
    for row, (span, (frequency, weight)) in enumerate(zip(SMOOTHING, frequencies, strict=True)):
        mean, spread, strength = kernels.moments(frequency, weight)
        histograms[2 + row] = kernels.histogram(
            frequency, weight, mean - 2.6 * spread, mean + 2.6 * spread, HISTOGRAM_BINS
        )
        slope, shared = kernels.slopes(frequency, weight, min(span, count // 4) if row else 2)
        histograms[6 + row] = kernels.histogram(np.arcsinh(slope * np.float32(100)), shared, -5.5, 5.5, HISTOGRAM_BINS)
        figures += [math.log(spread + 1e-3) / 2 + 1, 2 * strength - 1]
    return figures


def _clock(
    lines: np.ndarray, power: np.ndarray, size: int, fill: float, rates: tuple[float, float]
) -> tuple[float, float, list[float]]:
    """The symbol length and the first symbol's instant, from a series' clearest line; and figures of that line."""
    low, high = (min(rate * fill, most) * size for rate, most in zip(rates, (0.4, 0.9), strict=True))
    peak, height = kernels.clearest_line(power, max(int(low), 2), max(int(high), 4), size)
    rate, cycles = kernels.refine_line(lines, peak, size)
    return 1 / rate, -cycles % 1 / rate, [math.log(height + 1) - 2, math.log2(rate / fill) + 1]


def _phase_symbols(
    samples: np.ndarray, length: float, first: float, figures: list[float], centre: float, histograms: np.ndarray
) -> list[float]:
    """The constellation behind a matched filter."""
    symbols = kernels.matched_symbols(samples, first, length, centre, MAX_SYMBOLS)
    kernels.normalise(symbols)
    amplitude, steps = np.abs(symbols), symbols[1:] * symbols[:-1].conj()
    on_power, weight, turns = kernels.on_power(symbols), np.abs(steps), np.angle(steps)
    histograms[10] = kernels.histogram(
        amplitude, np.ones_like(amplitude), 0.0, 1.8 * math.sqrt(on_power), HISTOGRAM_BINS
    )
    histograms[11] = kernels.histogram(turns, weight, -math.pi, math.pi, HISTOGRAM_BINS)
    size = scipy.fft.next_fast_len(2 * len(symbols), real=True)
    coherent = kernels.squared(scipy.fft.fft(kernels.raised(symbols, size))).max(axis=1) ** 0.5 / len(symbols)
    differential = kernels.raised(np.sqrt(weight) * steps / (weight + np.float32(_FLOOR)), len(steps)).mean(axis=1)
    return [*figures, *(3 * coherent), *(3 * np.abs(differential)), 3 * differential[1].real, 3 * math.log(on_power)]


def _tone_symbols(
    turning: np.ndarray, length: float, first: float, figures: list[float], centre: float, histograms: np.ndarray
) -> list[float]:
    """The frequency at each symbol's middle: on its own scale, and as a modulation index."""
    index, weight = kernels.symbol_tones(turning, first, length, centre, MAX_SYMBOLS)
    mean, spread, _ = kernels.moments(index, weight)
    histograms[12] = kernels.histogram(index, weight, mean - 2.2 * spread, mean + 2.2 * spread, HISTOGRAM_BINS)
    histograms[13] = kernels.histogram(np.abs(index - np.float32(mean)), weight, 0.0, 2.0, HISTOGRAM_BINS)
    kurtosis = float(np.dot(np.square(np.square((index - mean) / spread)), weight) / (weight.sum() + _FLOOR))
    return [*figures, math.log(spread + 0.01) + 1, 2 * math.log(min(kurtosis, 20) + 0.1) - 1]


def _spectrograms(samples: np.ndarray, energy: np.ndarray, fill: float, picture: np.ndarray) -> None:
    """Side by side: the whole sequence, and a strong stretch of it."""
    count = len(samples)
    window = int(min(max(2 * math.sqrt(count), 8), 128))
    frames = HISTOGRAM_BINS * min(max(count // (HISTOGRAM_BINS * window), 1), MAX_COLUMN_FRAMES)
    stretch = min(max(count // 4, FEWEST_SAMPLES), 768)
    views = (
        (0, count, window, frames),
        (kernels.strongest_stretch(energy, stretch), stretch, int(max(1.7 * math.sqrt(stretch), 8)), HISTOGRAM_BINS),
    )
    for half, (first, span, length, frame_count) in enumerate(views):
        size = 128 if length > 48 else 64
        spectra = fft(kernels.frames(samples, first, span, length, frame_count, size))
        cells = kernels.spectrogram(kernels.squared(spectra), _ROWS * (min(fill, 0.77) * size), HISTOGRAM_BINS)
        picture[:, half * HISTOGRAM_BINS : (half + 1) * HISTOGRAM_BINS] = (
            np.log(cells / (float(cells.sum()) / cells.size + _FLOOR / size**2) + 2e-3) * 0.4 + 0.6
        )
