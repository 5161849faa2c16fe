"""An emission's own samples, and what several measurements read from them. Frequencies are in cycles per sample."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.fft

from emitscope.dsp.arrays import power, runs
from emitscope.dsp.baseband import FILTER_FLAT, FILTER_ZERO
from emitscope.dsp.periodicity import circular_mean, moving_mean

Parameters = dict[str, Any]
"""A value of None could not be measured."""

UNDECIMATED = 0.9
"""From this ``fill`` up the only filter is the receiver's own, past which a signal may sweep or alias."""
FLATTENED = 1.12
"""How much wider the filter is once its slope has been undone down to a fifth."""
GAP_OVER_NOISE, GAP_UNDER_SIGNAL = 2.2, 0.05
"""A gap's power is under the higher of these multiples of the noise's and of the bursts' own."""
GAP_SIGMAS = 4.5
"""The envelope is averaged until the bursts stand this many σ above the noise."""
MOST_MEASURED_BURSTS = 32
FEWEST_MEASURED_SAMPLES = 16
LONGER_SPAN_RATIO = 1.3
"""The envelope is averaged again only over a span that is this much longer, which shows."""
FEWEST_ENVELOPE_SPANS = 4
"""An envelope that is shorter than this many of its averaging spans shows no gaps."""
BURST_LENGTH_RATIO = 4
"""A burst this many times shorter than the longest is too short to be worth measuring."""


@dataclass
class Signal:
    """Samples of unit mean power, whose measured band is centred on 0 and takes the fraction ``fill`` of the rate."""

    samples: np.ndarray
    fill: float
    noise_density: float
    envelope_span: float = 4.0
    """The envelope is averaged over this many reciprocal bandwidths, to bridge the modulation's own dips."""

    def mask(self, frequencies: np.ndarray) -> np.ndarray:
        """The channel filter's gain in amplitude."""
        ramp = (FILTER_ZERO - abs(frequencies) / self.fill) / (FILTER_ZERO - FILTER_FLAT)
        return np.sin(np.pi / 2 * np.minimum(np.maximum(ramp, 0), 1).astype(np.float32)) ** 2

    def mask_in_bins(self, size: int) -> np.ndarray:
        """The ``mask`` in each bin of an FFT."""
        half = self.mask(np.arange(size // 2 + 1, dtype=np.float32) / size)
        return np.concatenate([half, half[(size - 1) // 2 : 0 : -1]])

    @property
    def noise_power(self) -> float:
        return self.noise_density * noise_bandwidth(self.fill)

    @cached_property
    def envelope(self) -> np.ndarray:
        """The power, averaged until noise can no longer fake a gap."""
        powers = power(self.samples)
        envelope = moving_mean(powers, round(self.envelope_span / self.fill) | 1)
        excess = max(_weighted_mean(envelope) - self.noise_power * (1 + 1 / self.envelope_span), 1e-9)
        noise_ratio = self.noise_power / excess
        span = GAP_SIGMAS**2 * noise_ratio * (noise_ratio + 2)
        if span < LONGER_SPAN_RATIO * self.envelope_span:
            return envelope
        if span / self.fill > len(powers) / FEWEST_ENVELOPE_SPANS:
            return np.full_like(powers, powers.mean())
        count = round(span / self.fill) | 1
        return moving_mean(powers, count) / moving_mean(np.ones_like(powers), count)

    @cached_property
    def on_power(self) -> float:
        """The power within the bursts, noise included."""
        return _weighted_mean(self.envelope) + 1e-20

    @cached_property
    def on(self) -> np.ndarray:
        """True outside the gaps, and everywhere if the noise hides them."""
        noise = min(self.noise_power, self.on_power / 1.1)
        over_noise = min(GAP_OVER_NOISE * noise, noise + 0.3 * (self.on_power - noise))
        return self.envelope >= min(max(over_noise, GAP_UNDER_SIGNAL * self.on_power), float(self.envelope.max()))

    @cached_property
    def bursts(self) -> np.ndarray:
        """(count, 2): the starts and stops of the longer bursts."""
        spans = runs(self.on)
        lengths = spans[:, 1] - spans[:, 0]
        return spans[lengths >= lengths.max() / BURST_LENGTH_RATIO][:MOST_MEASURED_BURSTS]

    @cached_property
    def phase_steps(self) -> np.ndarray:
        """Each sample times the conjugate of the one before, less the noise's own mean. Angles are frequencies."""
        steps = np.zeros_like(self.samples)
        steps[1:] = self.samples[1:] * self.samples[:-1].conj()
        steps[1:] -= np.float32(self.noise_power * np.sinc(noise_bandwidth(self.fill)))
        return steps

    def with_flat_passband(self) -> "Signal":
        """Undoes most of the channel filter's slope, for a signal that is wider than was measured."""
        if self.fill * FLATTENED >= UNDECIMATED:
            return self
        size = scipy.fft.next_fast_len(len(self.samples))
        mask = self.mask_in_bins(size)
        spectrum = scipy.fft.fft(self.samples, size) * (mask / np.maximum(mask, 0.2) ** 2)
        return self._from_spectrum(spectrum, self.fill * FLATTENED, 1)

    def denoised(self, upsampling: int) -> "Signal":
        """Through a Wiener filter, since the band may be narrower than was measured, and at a multiple of the rate."""
        size = scipy.fft.next_fast_len(len(self.samples))
        spectrum = scipy.fft.fft(self.samples, size)
        density = circular_mean(power(spectrum), int(size * self.fill / 6) | 1) / len(self.samples) + 1e-30
        noise = self.noise_density * self.mask_in_bins(size) ** 2
        gain = np.minimum(np.maximum(density / (noise + 1e-30) - 1.1, 0) / 1.2, 1)
        spectrum *= gain
        passed = float(np.mean(noise * gain**2)) / self.noise_power
        fill = self.fill * min(max(passed, 0.5), 1)  # keeps ``noise_power`` true
        return self._from_spectrum(spectrum, fill, upsampling)

    def upsampled(self) -> "Signal":
        """At twice the rate."""
        spectrum = scipy.fft.fft(self.samples, scipy.fft.next_fast_len(len(self.samples)))
        return self._from_spectrum(spectrum, min(self.fill, 1 / (FILTER_FLAT + FILTER_ZERO)), 2)

    def _from_spectrum(self, spectrum: np.ndarray, fill: float, upsampling: int) -> "Signal":
        half, padding = len(spectrum) // 2, np.zeros(len(spectrum) * (upsampling - 1), spectrum.dtype)
        samples = scipy.fft.ifft(np.concatenate([spectrum[:half], padding, spectrum[half:]]) * upsampling)
        return Signal(samples[: upsampling * len(self.samples)], fill / upsampling, self.noise_density * upsampling)

    def shortened(self, most: int) -> "Signal":
        return self if most >= len(self.samples) else Signal(self.samples[:most], self.fill, self.noise_density)


def normalised(samples: np.ndarray, fill: float, noise_density: float) -> Signal | None:
    """None if there is nothing to measure."""
    peak = float(abs(samples).max()) if len(samples) >= FEWEST_MEASURED_SAMPLES else 0.0
    if not 1e-30 < peak < np.inf:
        return None
    samples = samples.astype(np.complex64, copy=False) * (1 / peak)  # first, so that the powers cannot overflow
    mean_power = float(np.vdot(samples, samples).real) / len(samples)
    density = min(max(float(noise_density) / peak**2 / mean_power, 1e-9), 1e9)
    return Signal(samples * mean_power**-0.5, float(fill), density)


def _weighted_mean(powers: np.ndarray) -> float:
    """Weighted by the powers themselves, so that gaps do not count."""
    return float(powers @ powers) / (float(powers.sum()) + 1e-30)


def noise_bandwidth(fill: float) -> float:
    """Of the channel filter, in cycles per sample."""
    return min(2 * fill * (FILTER_FLAT + 3 / 8 * (FILTER_ZERO - FILTER_FLAT)), 1.0)


class Stack(NamedTuple):
    """Bursts as zero-padded rows. Timing and phase do not carry over a gap, so their spectra are added in power."""

    rows: np.ndarray
    used: int
    """The values that are not padding."""
    averaged: float
    """The number of equal rows that they are worth."""


def stack(series: np.ndarray, spans: np.ndarray, most: int, taper: int = 0) -> Stack:
    """At most ``most`` values from those spans, each faded in and out over ``taper`` values."""
    lengths = np.minimum(spans[:, 1] - spans[:, 0], most)
    lengths = lengths[: max(int(np.searchsorted(np.cumsum(lengths), most, "right")), 1)]
    rows = np.zeros((len(lengths), lengths.max()), series.dtype)
    taper = min(taper, int(lengths.min()) // 8)
    ramp = (np.arange(taper, dtype=np.float32) + 0.5) / max(taper, 1)
    for row, start, length in zip(rows, spans[:, 0].tolist(), lengths.tolist(), strict=False):
        row[:length] = series[start : start + length]
        if taper:
            row[:taper] *= ramp
            row[length - taper : length] *= ramp[::-1]
    return Stack(rows, int(lengths.sum()), float(lengths.sum() ** 2 / (lengths @ lengths)))


def frequency_of(steps: np.ndarray) -> np.ndarray:
    """In cycles per sample, from ``phase_steps`` or their means."""
    return np.arctan2(steps.imag, steps.real) * (0.5 / np.pi)
