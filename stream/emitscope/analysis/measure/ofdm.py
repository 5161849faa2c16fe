"""The symbol rate of OFDM, from its cyclic prefix."""

from dataclasses import replace

import numpy as np
import scipy.fft

from emitscope.analysis.measure.baseband import Parameters, Signal, stack
from emitscope.dsp.arrays import power, vertex
from emitscope.dsp.periodicity import autocorrelation, block_means, moving_mean, significance

FEWEST_SUBCARRIERS = 12
PREFIX_FRACTIONS = (1 / 40, 0.3)
"""The shortest and longest prefix, over the symbol's body."""
LAG_CANDIDATES = 4
"""A few symbols correlate only weakly, and preambles and pilots give peaks of their own."""
HARMONICS = np.arange(1, 9)
CLEAR_PREFIX = 15.0
"""The significance of the prefixes' harmonics. It allows for the lags and rates that are tried."""
BODY_CELLS = 48
"""To a body, once the lag products are averaged."""
LONGEST_SYMBOL_BODIES = 1.2
"""With its prefix. What stays correlated for longer than a symbol is a repeated preamble."""
HIGHEST_HARMONIC = 0.45
"""Of the band. The channel filter weakens the lag products' lines above it."""
CERTAIN_PREFIX = 3 * CLEAR_PREFIX
"""With this score, no other body length need be tried."""


def ofdm_parameters(signal: Signal) -> Parameters:
    # Levelling keeps a lightly loaded cell's few full symbols from outweighing the rest.
    signal = replace(signal, envelope_span=32.0)
    samples = signal.samples / np.sqrt(signal.envelope + 0.05 * signal.on_power)
    best, rate = CLEAR_PREFIX, None
    for lag in _body_lengths(samples, signal.fill):
        found, score = _prefix_rate(signal, samples, lag)
        if score > best:
            best, rate = score, found
        if best > CERTAIN_PREFIX:
            break
    return {"symbol_rate": rate}


def _body_lengths(samples: np.ndarray, fill: float) -> list[int]:
    """The lags at which the samples are most like themselves."""
    likeness = power(autocorrelation(samples, len(samples) // 3))
    likeness /= len(samples) - np.arange(len(likeness), dtype=np.float32)
    likeness[: int(FEWEST_SUBCARRIERS / fill)] = 0
    lags: list[int] = []
    guard = round(2 / fill)
    while len(lags) < LAG_CANDIDATES and likeness.any():
        lags.append(lag := int(likeness.argmax()))
        likeness[max(lag - guard, 0) : lag + guard + 1] = 0
    return lags


def _prefix_rate(signal: Signal, samples: np.ndarray, lag: int) -> tuple[float | None, float]:
    """The lag products are a train of pulses, one to each prefix. Gives its rate and significance."""
    stride = max(lag // BODY_CELLS, 1)
    products = block_means(samples[lag:] * samples[:-lag].conj(), stride)
    total = products.sum()
    products = (products * (total.conjugate() / (abs(total) + 1e-30))).real
    body = lag / stride
    # A prefix is short, so what lasts a whole symbol is a preamble or a carrier.
    lasting = abs(moving_mean(products, round(LONGEST_SYMBOL_BODIES * body))) > 0.5
    products[moving_mean(lasting.astype(np.float32), round(LONGEST_SYMBOL_BODIES * body)) > 0] = 0
    products -= moving_mean(products, round(2 * body))
    spans = (signal.bursts - [0, lag]) // stride
    spans = spans[spans[:, 1] - spans[:, 0] > 2 * body]
    rows, _, averaged = stack(products, spans if len(spans) else np.array([[0, len(products)]]), 3000)
    size = scipy.fft.next_fast_len(max(4 * rows.shape[1], int(100 * body)), real=True)
    spectrum = power(scipy.fft.rfft(rows, size)).sum(axis=0)
    bins = np.arange(int(size / body / (1 + PREFIX_FRACTIONS[1])), int(size / body / (1 + PREFIX_FRACTIONS[0])) + 1)
    harmonics = HARMONICS[HARMONICS * bins[-1] < min(len(spectrum), size * stride * signal.fill * HIGHEST_HARMONIC)][
        :, None
    ]
    if not len(harmonics):
        return None, 0.0
    weights = np.sinc(harmonics * (1 - bins * body / size)) ** 2
    level = spectrum[bins[0] // 2 : bins[-1] * len(harmonics)].mean() + 1e-30
    sums, squares = weights.sum(axis=0), (weights**2).sum(axis=0)
    heights = (spectrum[harmonics * bins] * weights).sum(axis=0) / (level * sums)
    peak = int(((heights - 1) * sums / np.sqrt(squares)).argmax())
    score = significance(float(heights[peak]), averaged * sums[peak] ** 2 / squares[peak])
    return (bins[0] + vertex(heights, peak)) / size / stride, score
