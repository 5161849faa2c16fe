"""Many signals rendered at once: each one's spectrum is placed into one large inverse FFT."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import scipy.fft

from emitscope_tools.simulator.emitter import Truth

FILTER_FRACTION = 0.3
"""Of a signal's own rate, over which its spectrum is tapered off at the two ends, as by a transmitter's filter."""


@dataclass(frozen=True, eq=False)
class Transmission:
    """One transmitter, and the truth about it. Frequencies are from the band's centre."""

    label: str
    samples: np.ndarray
    """At baseband, of power 1 while on. They last as long as the backdrop, so their number sets their rate."""
    carrier_hz: float
    band_hz: tuple[float, float]
    snr_db: float
    """Its power while on, over the noise power in the whole sampled band."""
    spans_s: np.ndarray
    """(count, 2): its unbroken transmissions or trains."""
    params: dict[str, float] = field(default_factory=dict)
    """By the names that a detection gives them."""


@dataclass(frozen=True, eq=False)
class Backdrop:
    """Repeats after ``length`` complex samples. As real ones there are twice as many, its band moved to 0 to 1/2."""

    signals: Sequence[Transmission]
    rate_hz: float
    length: int
    real: bool = False

    @cached_property
    def samples(self) -> np.ndarray:
        size = self.length * (2 if self.real else 1)
        spectrum = np.zeros(size, np.complex64)
        for signal in self.signals:
            count = len(signal.samples)
            own = np.arange(count) - count // 2
            bins = own + round(signal.carrier_hz / self.rate_hz * self.length)
            taper = (
                np.sin(np.pi / 2 * np.minimum((1 - np.abs(own * (2 / count))) / FILTER_FRACTION, 1), dtype="f4") ** 2
            )
            placed = (
                scipy.fft.fftshift(scipy.fft.fft(signal.samples)) * taper * (size / count * 10 ** (signal.snr_db / 20))
            )
            inside = slice(*np.searchsorted(bins, [1 - self.length // 2, self.length // 2]))
            spectrum[bins[inside] + self.real * (self.length // 2)] += placed[inside]
        samples = scipy.fft.ifft(spectrum, overwrite_x=True)
        return np.float32(2**0.5) * samples.real if self.real else samples

    def add_to(self, samples: np.ndarray, first: int) -> None:
        """``samples`` begin at index ``first``, and are changed in place."""
        done = 0
        while done < len(samples):
            part = self.samples[(first + done) % len(self.samples) :][: len(samples) - done]
            samples[done : done + len(part)] += part
            done += len(part)

    def truths(self, stop: float) -> list[Truth]:
        """In samples and cycles per sample. What is on at a repeat's end and at its start is unbroken."""
        scale = 2 if self.real else 1
        laps = np.arange(0, stop, self.length * scale)[:, None, None]
        truths = []
        for signal in self.signals:
            low, high = (edge_hz / self.rate_hz / scale + 0.25 * self.real for edge_hz in signal.band_hz)
            spans = (laps + np.rint(signal.spans_s * self.rate_hz) * scale).reshape(-1, 2)
            spans = np.minimum(spans[spans[:, 0] < stop], stop)
            runs = np.split(spans, np.flatnonzero(spans[1:, 0] > spans[:-1, 1]) + 1)
            truths += [
                Truth(signal.label, float(run[0, 0]), float(run[-1, 1]), low, high, signal.snr_db)
                for run in runs
                if len(run)
            ]
        return truths
