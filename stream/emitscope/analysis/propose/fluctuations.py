"""Whether two channels' powers vary together, by more than static or the receiver's gain would make them."""

import numpy as np
import scipy.fft

from emitscope.analysis.records import Proposal, Transformed
from emitscope.dsp.baseband import block_powers
from emitscope.dsp.order_statistics import interpolated_quantile, median
from emitscope.dsp.quiet_levels import WIDEBAND_BINS, wideband_levels

ENVELOPE_CORRELATION, ENVELOPE_SIGMAS = 0.45, 4.5
"""Two envelopes are in step if they correlate this well, and this far beyond chance."""
LEAST_LOG_SWING = 0.35
"""The σ of the log power, here 1.5 dB. A gain that wobbles by less does not tie signals together."""
MOST_ENVELOPE_POINTS = 2**14
CRASH_FRACTION = 0.3
"""What is on for more of the time is no static."""
FASTEST_GAIN_SAMPLES, MOST_GAIN_SWING, MOST_GAIN_SLOPE = 4096, 16.0, 1.2
"""A receiver's gain wanders with no shorter period, and by under 12 dB. A level follows it 1 to 1, with some error."""
TREND_PARTS = 64
"""An envelope's trend is drawn between the means of the first and the last of this many parts."""
VOICE_HZ = 10e3
"""Static ties channels this narrow together. What keys wider ones in step is cellular framing."""
FEWEST_POINTS = 12


class Fluctuations:
    """Of one frame's channels. An envelope is the spectrum of the log power, in blocks of some number of samples."""

    def __init__(self, frame: Transformed, band_hz: float) -> None:
        self._samples, self._band_hz = frame.baseband.resident, band_hz
        self._envelopes: dict[tuple[Proposal, int], np.ndarray | None] = {}
        self._gains: dict[int, np.ndarray | None] = {}
        self._clear: dict[int, np.ndarray] = {}
        self._reached: np.ndarray | None = None

    def are_in_step(self, one: Proposal, other: Proposal) -> bool:
        block, envelopes = self._compared(one, other)
        if not (envelopes and _in_step(*envelopes)):
            return False
        if block not in self._gains:
            self._gains[block] = _log_gain(self._wideband(block), len(self._samples))
        return not _follow_gain(*envelopes, self._gains[block])

    def take_turns(self, one: Proposal, other: Proposal) -> bool:
        envelopes = self._compared(one, other)[1]
        return envelopes is not None and _in_step(envelopes[0], -envelopes[1])

    def _compared(self, one: Proposal, other: Proposal) -> tuple[int, tuple[np.ndarray, np.ndarray] | None]:
        """The block that suits both, and their envelopes unless one hardly varies."""
        block = max(
            4 * one.own.step, 4 * other.own.step, 2 ** (len(self._samples) // MOST_ENVELOPE_POINTS).bit_length()
        )
        envelopes = []
        for channel in one, other:
            if (channel, block) not in self._envelopes:
                self._envelopes[channel, block] = self._envelope(channel, block)
            if (envelope := self._envelopes[channel, block]) is None:
                return block, None
            envelopes.append(envelope)
        return block, (envelopes[0], envelopes[1])

    def _envelope(self, channel: Proposal, block: int) -> np.ndarray | None:
        subband, count = channel.own, len(self._samples) // block - 2
        if count < FEWEST_POINTS:
            return None
        own_block = block // subband.step
        powers = block_powers(subband.samples[own_block : (count + 1) * own_block], own_block)
        noise = channel.background * subband.noise_width
        # A stronger burst that passes over both must not count, nor the depth of a fade.
        series = np.log(np.minimum(np.maximum(powers, max(noise, channel.power / 300)), 3 * (channel.power + noise)))
        if channel.width * self._band_hz < VOICE_HZ and _swings(series):
            if block not in self._clear:
                levels = self._wideband(block)
                self._clear[block] = np.flatnonzero(levels <= 2 * median(levels))
            if 1 - CRASH_FRACTION < len(clear := self._clear[block]) / count < 1:
                series = np.interp(np.arange(count), clear, series[clear])
        series = _detrended(series)
        return scipy.fft.rfft(series, norm="forward")[1:] if _swings(series) else None

    def _wideband(self, block: int) -> np.ndarray:
        """The level that most of the band is at, in an envelope's blocks."""
        if self._reached is None:
            self._reached = np.append(0, np.cumsum(wideband_levels(self._samples), dtype=float))
        edges = np.arange(1, len(self._samples) // block) * block / WIDEBAND_BINS
        return np.diff(np.interp(edges, np.arange(len(self._reached)), self._reached))


def _detrended(series: np.ndarray) -> np.ndarray:
    """Any two trends would agree in phase at every frequency. So would two made from the noise on the end points."""
    ends = len(series) // TREND_PARTS + 1
    first, last = float(series[:ends].sum()) / ends, float(series[-ends:].sum()) / ends
    return series - (first + np.arange(len(series)) * ((last - first) / (len(series) - 1)))


def _swings(series: np.ndarray) -> bool:
    deviations = series - series.sum() / len(series)
    return bool(np.square(deviations).sum() > LEAST_LOG_SWING**2 * len(series))


def _log_gain(levels: np.ndarray, frame_length: int) -> np.ndarray | None:
    """The spectrum of a receiver's wandering gain, from each block's wideband level; None if that is no gain."""
    spectrum = scipy.fft.rfft(_detrended(np.log(levels + 1e-30)), norm="forward")
    spectrum[frame_length // FASTEST_GAIN_SAMPLES + 1 :] = 0
    gains = scipy.fft.irfft(spectrum, len(levels), norm="forward")
    lower, upper = interpolated_quantile(gains, 0.1), interpolated_quantile(gains, 0.9)
    return spectrum[1:] if LEAST_LOG_SWING / 2 < upper - lower < np.log(MOST_GAIN_SWING) else None


def _follow_gain(one: np.ndarray, other: np.ndarray, gain: np.ndarray | None) -> bool:
    """Whether the gain accounts for most of what two envelopes have in common."""
    if gain is None:
        return False
    slopes = np.clip(np.stack([one, other]).dot(gain.conj()).real / np.vdot(gain, gain).real, 0, MOST_GAIN_SLOPE)
    own, others = one - slopes[0] * gain, other - slopes[1] * gain
    return np.vdot(own, others).real < np.vdot(one, other).real / 2 or not _in_step(own, others)


def _in_step(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether, up to some frequency, the two spectra agree in phase beyond chance, and share most of their variance."""
    cross, own, others = one * other.conj(), np.abs(one) ** 2, np.abs(other) ** 2
    counts = np.arange(1, len(cross) + 1)
    sigmas = np.cumsum(cross.real / (np.abs(cross) + 1e-30)) / np.sqrt(counts / 2)
    own, others = np.cumsum(own), np.cumsum(others)
    correlations = np.cumsum(cross.real) / np.sqrt(own * others + 1e-30)
    swings = 2 * np.minimum(own, others) > (LEAST_LOG_SWING / 2) ** 2
    return bool(np.any((sigmas > ENVELOPE_SIGMAS) & (correlations > ENVELOPE_CORRELATION) & swings))
