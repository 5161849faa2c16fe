"""What a real receiver adds to the air. Levels are relative to a noise power of 1."""

from dataclasses import dataclass

import numpy as np
import scipy.fft

from emitscope_tools.simulator.waveforms import OfTime

FILTER_MARGIN = 512
"""Samples rendered beyond each end of a stretch, for the filter to settle."""


@dataclass(frozen=True)
class Filter:
    """Passes ``low`` to ``high``; beyond them the power falls by ``depth_db`` over ``transition``."""

    low: float
    high: float
    transition: float
    depth_db: float
    tilt_db: float = 0.0
    """The slope across the sampled band."""

    def apply(self, samples: np.ndarray) -> np.ndarray:
        size = scipy.fft.next_fast_len(len(samples), real=True)
        real = samples.dtype.kind != "c"
        frequency = (scipy.fft.rfftfreq if real else scipy.fft.fftfreq)(size).astype(np.float32)
        outside = np.clip(np.maximum(self.low - frequency, frequency - self.high) / self.transition, 0, 1)
        gain_db = self.tilt_db / 2 * np.sin(2 * np.pi * frequency) - self.depth_db * outside**2 * (3 - 2 * outside)
        forward, inverse = (scipy.fft.rfft, scipy.fft.irfft) if real else (scipy.fft.fft, scipy.fft.ifft)
        return inverse(forward(samples, size) * np.exp(gain_db * np.float32(np.log(10) / 20)), size)[: len(samples)]


@dataclass(frozen=True)
class Receiver:
    """The effects, in the order in which they act. The default is a perfect receiver."""

    noise_level: float = 1.0
    """Amplitude; 0 gives a noiseless signal, as from a generator."""
    impulses: tuple[np.ndarray, np.ndarray] | None = None
    """Sample indices and amplitudes."""
    gain: OfTime | None = None
    """Automatic gain control, or a dropout."""
    limit: float | None = None
    """The amplitude at which the amplifier compresses."""
    early_clip: float | None = None
    """Saturation before the filter, as in a receiver that decimates."""
    filter: Filter | None = None
    image: complex = 0.0
    """The mirror image that an I/Q imbalance makes, as an amplitude ratio."""
    dc: complex = 0.0
    dc_tail: OfTime | None = None
    """An offset that strong bursts leave behind them."""
    clip: float | None = None
    """The rails of each component."""
    step: float | None = None
    """Quantisation."""

    @property
    def margin(self) -> int:
        return FILTER_MARGIN if self.filter else 0

    def receive(self, samples: np.ndarray, first: int) -> np.ndarray:
        """Distort ``samples``, which begin at index ``first`` and are changed in place."""
        time = np.arange(first, first + len(samples), dtype=float)
        if self.impulses:
            index, amplitude = self.impulses[0] - first, self.impulses[1]
            inside = (index >= 0) & (index < len(samples))
            samples[index[inside]] += _like(samples, amplitude[inside])
        if self.gain:
            samples *= self.gain(time).astype(np.float32)
        if self.limit:
            samples /= np.sqrt(1 + np.square(np.abs(samples) / np.float32(self.limit)))
        _clip(samples, self.early_clip)
        if self.filter:
            samples = self.filter.apply(samples)
        if self.image and samples.dtype.kind == "c":
            samples += np.complex64(self.image) * samples.conj()
        samples += _like(samples, self.dc + self.dc_tail(time) if self.dc_tail else np.array(self.dc))
        _clip(samples, self.clip)
        if self.step:
            samples = (np.rint(samples.view(np.float32) / self.step) * self.step).view(samples.dtype)
        return samples


def _clip(samples: np.ndarray, rail: float | None) -> None:
    if rail:
        parts = samples.view(np.float32)
        np.clip(parts, -rail, rail, out=parts)


def _like(samples: np.ndarray, values: np.ndarray) -> np.ndarray:
    return (values if samples.dtype.kind == "c" else values.real).astype(samples.dtype)
