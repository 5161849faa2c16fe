"""Sweeps that repeat too fast for the detector's image, as jammers' do. Their spectrum is a comb of lines.

The cepstrum gives the comb's spacing. The lines are the Fourier series of one period, whose shape is then fitted.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.fft

from emitscope.analysis.properties import LINE_BINS, time_within
from emitscope.analysis.reading import read_box
from emitscope.analysis.records import Finder, Proposal, Transformed
from emitscope.dsp.arrays import power, quantile, runs, sliding_windows, vertex
from emitscope.dsp.baseband import HANN_BINS, hann
from emitscope.dsp.fft import fft
from emitscope.dsp.order_statistics import running_maximum, running_minimum
from emitscope.dsp.periodicity import folded
from emitscope.dsp.resident import download
from emitscope.samples import PASSBAND_FRACTION

SHORTEST_COMB_PERIOD, FEWEST_SWEPT_LINES = 32, 20
"""In samples. The survey itself groups fewer lines into one channel."""
LEAST_LINE_SPACING_BINS = 8
CEPSTRUM_BLOCK, CEPSTRUM_PEAK_RATIO = 32, 6.0
"""A peak is this many times the median of its block of lags. One lag of noise in 10^10 is."""
FADED_FRACTION, SKIRT_LAGS = 0.1, 8
"""Of the highest peak: the first that reaches it, within that many lags, is the period. Jitter blurs its multiples."""
COMB_RATIO = 1.5
"""Of a line's level over that between the lines. With less, it is noise or another signal."""
NEIGHBOUR_LINES, STRAY_LINE_RATIO = 7, 5.0
"""What is 7 dB over the median of that many is another signal. A triangle's two ramps may add up to 6 dB."""
RECURRING_LINES = 3
"""Of those neighbours. The outermost line has them on one side only."""
PAUSED_LEVEL = 0.8
"""Of the band's level while it is on. A segment with less shows the noise, which the floor may have missed."""
SWEPT_DENSITY = 0.15
"""Of its highest. A sine's is a third of that in the middle, and the flyback's splatter is far lower."""
PERIOD_CELLS, RIDGE_BINS = 64, 512
SEEN_LEVEL = 0.3
"""Of the ridge's usual level. Below it the sweep is outside the receiver's band."""
UNBROKEN_FRACTION, LEAST_SEEN_FRACTION = 0.8, 0.2
"""Of a period. A sweep that is seen for less than the first must reach the band's edge, or it is a radar's pulse."""
WORST_RIDGE_ERROR = 0.02
"""The median, as a fraction of the span. A staircase of eight steps has 0.03."""
WIDEST_RIDGE_GAP = 0.25
"""Of the span. Any two clusters of frequencies lie on a line."""
NARROWEST_SWEEP, UNFILLED_FRACTION = 0.2, 0.4
"""Of the sampled band: the survey groups a narrower comb itself. And of the comb's band: what the ridge may miss."""
SHAPE_PENALTIES = {"lfm": 1.0, "fm_tri": 2.0, "fm_sin": 3.0}
"""On their errors. Where only the middle of a sweep is seen, each of these can pass for those before it."""
OWN_DENSITY_RATIO = 3.0
"""Over the sweep's and the noise's. A wide proposal with less is the sweep itself."""
BETWEEN_LINES_SNR = 50.0
"""17 dB in band, for a carrier between the lines. What jitter spreads there has peaks of up to 14."""
LINE_REACH_BINS = 2
"""Half of the window's main lobe."""
FAST_SWEEP_OBJECTNESS = 0.98
"""Its shape is seldom wrong, but a polyphase code that repeats without a pause would pass too."""

_PHASES = (np.arange(PERIOD_CELLS) + np.arange(0, PERIOD_CELLS, 0.5)[:, None] + 0.25) / PERIOD_CELLS % 1
_SHAPES = {"lfm": _PHASES, "fm_tri": np.abs(2 * _PHASES - 1), "fm_sin": np.cos(np.pi * _PHASES) ** 2}


class _Shape(NamedTuple):
    label: str
    span: float
    seen: float
    """The fraction of a period for which it is in the receiver's band."""
    low: float
    high: float


@dataclass(frozen=True)
class FastSweep:
    proposal: Proposal
    label: str
    densities: np.ndarray
    """Its mean power per unit of band, between each line and the next, all over the band."""
    places: np.ndarray
    lines: np.ndarray
    """In the fine spectrum: the bins of its lines, and what they add to every bin."""

    def explains(self, other: Proposal, frame: Transformed) -> bool:
        """Whether it is the sweep as another finder saw it, or a slice of it."""
        period, bins = self.proposal.parameters["period"], len(frame.spectrum)
        between_lines = np.abs(self.places - other.centre * bins).min() > LINE_REACH_BINS
        if between_lines and other.width * bins < LINE_BINS and other.in_band_snr > BETWEEN_LINES_SNR:
            return False
        if other.view:
            read_box(other, frame.baseband)
        sweep = self.proposal
        if other.finder is not Finder.BURST and other.width > sweep.width / 2 and time_within(sweep, other) > 0:
            return other.power / other.width < OWN_DENSITY_RATIO * (sweep.power / sweep.width + other.noise)
        first, stop = max(math.floor(other.low * period) - 1, 0), math.ceil(other.high * period) + 1
        mean_power = self.densities[first:stop].mean() * (other.width + 1 / period)
        # Its ends are known only to a fraction of a segment, and within one period it may be anywhere.
        time = sweep.on_time_within(np.array([[other.start - bins / 4, other.stop + bins / 4]]))[0]
        return bool(other.energy < STRAY_LINE_RATIO * mean_power * min(time, other.duration + period))


def fast_sweep(frame: Transformed) -> FastSweep | None:
    """The one whose comb is plainest."""
    bins = len(frame.spectrum)
    logs = np.log(frame.spectrum + np.float32(1e-30))
    if not (period := _comb_period(logs - logs.mean())):
        return None
    spacing = bins / period
    cells = int(2 * spacing)
    places = np.arange((folded(logs, spacing, cells).argmax() + 0.5) / cells * spacing, bins - 0.5, spacing)
    lines, gaps = (np.rint(each).astype(int) % bins for each in (places, places + spacing / 2))
    heights = frame.spectrum[lines]
    combed = (heights > COMB_RATIO * frame.spectrum[gaps]) & (heights < STRAY_LINE_RATIO * _typical(heights))
    if combed.sum() < FEWEST_SWEPT_LINES:
        return None
    segments = download(frame.segments)
    comb = np.median(segments[:, lines[combed]] - segments[:, gaps[combed]], axis=1)
    first = int(comb.argmax()) * bins // 2
    shape = _shape(_fourier_series(download(frame.baseband.resident[first : first + bins]), places) * combed)
    if not shape or comb.max() <= 0:
        return None
    # Jitter spreads power between the lines, so it is measured over whole spacings.
    edges = np.rint(np.arange(0, bins - spacing / 2, spacing)).astype(int)
    totals = np.add.reduceat(segments, edges, axis=1) / np.diff(edges, append=bins)
    totals[:, :-1] = (totals[:, :-1] + totals[:, 1:]) / 2  # a triangle's lines may be strong and weak in turn
    plain = comb > comb.max() / 2
    usual = _typical(totals[plain].mean(axis=0))
    in_lines = np.interp(edges, places, _typical(heights - frame.spectrum[gaps])) * HANN_BINS / spacing
    floor, lined = frame.floor.at(bins)[edges], _is_swept(in_lines)
    if (quietest := np.median((totals / usual)[:, lined], axis=1).min()) < PAUSED_LEVEL:
        floor[lined] = np.minimum(floor, quietest * usual)[lined]
    densities = np.maximum(usual - floor, in_lines)
    swept = _is_swept(densities)
    low, high = edges[swept][0] / bins, min((edges[swept][-1] + spacing) / bins, 1.0)
    unbroken, at_edge = shape.seen > UNBROKEN_FRACTION, max(0.5 - low, high - 0.5) > PASSBAND_FRACTION / 2
    fills_band = abs(shape.low - low) + abs(shape.high - high) < UNFILLED_FRACTION * (high - low)
    if high - low < NARROWEST_SWEEP or not (fills_band and (unbroken or at_edge)):
        return None
    levels = 1 + np.median((totals[:, swept] - usual[swept]) / densities[swept], axis=1)
    times, noise = _on_times(levels, frame), min(frame.floor.beside(low, high), float(np.median(floor[swept])))
    if not len(times):
        return None
    proposal = Proposal(
        Finder.FIT,
        float(times[0, 0]),
        float(times[-1, 1]),
        float(low),
        float(high),
        float(densities[swept].sum()) / period / (1 if unbroken else shape.seen),
        noise,
        noise,
        FAST_SWEEP_OBJECTNESS,
        times,
        parameters={"period": period, "sweep": shape.span if unbroken else float(high - low)},
    )
    read_box(proposal, frame.baseband)
    return FastSweep(proposal, shape.label, densities, places, _lines(frame.spectrum, spacing))


def _is_swept(densities: np.ndarray) -> np.ndarray:
    top = quantile(densities, 1 - FEWEST_SWEPT_LINES / 2 / len(densities))
    return densities >= min(SWEPT_DENSITY * top, top)


def _lines(spectrum: np.ndarray, spacing: float) -> np.ndarray:
    """What recurs at that spacing, and is narrow."""
    shifts = np.rint((np.arange(NEIGHBOUR_LINES) - NEIGHBOUR_LINES // 2) * spacing).astype(int)
    widened = running_maximum(spectrum, 1)
    recurring = np.sort([np.roll(widened, shift) for shift in shifts], axis=0)[-RECURRING_LINES]
    return recurring - running_minimum(recurring, round(spacing / 2))


def _typical(levels: np.ndarray) -> np.ndarray:
    """Of each line's neighbours, which leaves out any narrow signal."""
    return np.median(sliding_windows(np.pad(levels, NEIGHBOUR_LINES // 2, "edge"), NEIGHBOUR_LINES, 1), axis=1)


def _comb_period(logs: np.ndarray) -> float | None:
    """In samples, from the log spectrum. Its multiples in the cepstrum refine it."""
    longest = len(logs) // LEAST_LINE_SPACING_BINS
    if longest < SHORTEST_COMB_PERIOD + CEPSTRUM_BLOCK:
        return None
    series = logs.astype(np.complex64)
    blocks = np.abs(fft(series)[SHORTEST_COMB_PERIOD:longest]).reshape(-1, CEPSTRUM_BLOCK)
    medians = np.partition(blocks, CEPSTRUM_BLOCK // 2)[:, CEPSTRUM_BLOCK // 2, None]
    peaks = (blocks * (blocks > CEPSTRUM_PEAK_RATIO * medians)).ravel()
    if not peaks.any():
        return None
    skirt = int(np.argmax(peaks > FADED_FRACTION * peaks.max()))
    period, multiple, upsampling = float(SHORTEST_COMB_PERIOD + skirt + peaks[skirt:][:SKIRT_LAGS].argmax()), 1, 4
    cepstrum = upsampling * np.abs(fft(series, upsampling * len(logs))[: upsampling * len(logs) // 2 + 1])
    while multiple * period < 2 * longest:
        first = round(upsampling * (multiple * period - 1.5))
        peak = first + int(cepstrum[first : first + 3 * upsampling + 1].argmax())
        if cepstrum[peak] < FADED_FRACTION * peaks.max():
            break
        period, multiple = vertex(cepstrum, peak) / upsampling / multiple, 2 * multiple
    return period


def _fourier_series(segment: np.ndarray, places: np.ndarray) -> np.ndarray:
    """At those bins. About the window's middle, a line has its own phase in every bin of its lobe."""
    size = 2 * len(segment)
    indices = np.rint(2 * places).astype(int) - size // 2
    return scipy.fft.fft(segment * hann(len(segment)), size)[indices] * np.exp(0.5j * np.pi * indices)


def _shape(series: np.ndarray) -> _Shape | None:
    """From the ridge of one period's spectrogram."""
    samples, window = scipy.fft.ifft(series), hann(round(1.5 * math.sqrt(len(series))))
    starts = np.rint(np.arange(PERIOD_CELLS) * len(samples) / PERIOD_CELLS).astype(int)
    cells = samples[(starts[:, None] + np.arange(len(window))) % len(samples)]
    image = power(scipy.fft.fft(cells * window, RIDGE_BINS))
    heights = image.max(axis=1)
    seen = heights > SEEN_LEVEL * np.quantile(heights, 1 - LEAST_SEEN_FRACTION)
    ridge = image.argmax(axis=1)[seen] / RIDGE_BINS
    if seen.mean() < LEAST_SEEN_FRACTION:
        return None
    fits = [(*_fitted(ridge, paths[:, seen]), label) for label, paths in _SHAPES.items()]
    error, span, label = min(fits, key=lambda fit: fit[0] * SHAPE_PENALTIES[fit[2]])
    low, high = np.quantile(ridge, [0.05, 0.95]).tolist()
    swept = error < WORST_RIDGE_ERROR * (high - low) and (high - low) * len(series) > FEWEST_SWEPT_LINES
    unbroken = np.diff(np.sort(ridge).clip(low, high)).max() < WIDEST_RIDGE_GAP * (high - low)
    return _Shape(label, span, float(seen.mean()), low, high) if swept and unbroken else None


def _fitted(ridge: np.ndarray, paths: np.ndarray) -> tuple[float, float]:
    """The median error of the best of those paths, and its span. A second pass leaves out the flyback's outliers."""
    weights = np.ones_like(paths)
    for _ in range(3):
        weights /= weights.sum(axis=1, keepdims=True)
        across, up = paths - np.vecdot(weights, paths)[:, None], ridge - (weights @ ridge)[:, None]
        spans = np.vecdot(weights * across, up) / (np.vecdot(weights * across, across) + 1e-12)
        errors = np.abs(up - spans[:, None] * across)
        weights = (errors <= np.quantile(errors, 0.8, axis=1, keepdims=True)).astype(float)
    best = np.vecdot(weights, errors).argmin()
    return float(np.median(errors[best])), abs(float(spans[best]))


def _on_times(levels: np.ndarray, frame: Transformed) -> np.ndarray:
    """From its level in each segment, which is 1 while it is on."""
    times = np.linspace(0, frame.baseband.length, 8 * len(levels) + 1)
    centres = len(frame.spectrum) // 2 * (1 + np.arange(len(levels)))
    return times[runs(np.interp((times[1:] + times[:-1]) / 2, centres, levels) > 0.5)]
