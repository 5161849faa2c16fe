"""A band being filled with transmitters."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import scipy.fft

from emitscope_tools.simulator.backdrop import Transmission
from emitscope_tools.simulator.channel import gate
from emitscope_tools.simulator.draws import Draw

Modulator = Callable[[int, float], np.ndarray]
"""From a count of samples and their rate."""
SIGNAL_OVERSAMPLING = 2.5
"""A signal's own rate over its width, which leaves room for its skirts."""
FEWEST_SIGNAL_SAMPLES = 256
RAMP_CYCLES = 4
"""How long a transmitter takes to come on, in cycles of its width: slowly enough not to splatter."""
FOLLOWS_CONTENT = ("fm",)
"""Labels whose band depends on the message, and is therefore measured: the one that holds 99% of the power."""


@dataclass
class Plan:
    draw: Draw
    rate_hz: float
    duration_s: float
    signals: list[Transmission] = field(default_factory=list)

    def add(
        self,
        label: str,
        carrier_hz: float,
        width_hz: float,
        in_band_snr_db: float,
        modulator: Modulator,
        spans_s: np.ndarray | None = None,
        bursts_s: np.ndarray | None = None,
        ramp_s: float | None = None,
        oversampling: float = SIGNAL_OVERSAMPLING,
        **params: float,
    ) -> None:
        """It is on in ``spans_s``, or throughout. ``bursts_s`` are instead the pulses or slots of one train."""
        count = scipy.fft.next_fast_len(
            max(int(oversampling * width_hz * self.duration_s), FEWEST_SIGNAL_SAMPLES), real=True
        )
        own_rate_hz = count / self.duration_s
        samples = modulator(count, own_rate_hz).astype(np.complex64)
        on_s = spans_s if bursts_s is None else bursts_s
        if on_s is None:
            on_s, level = np.array([[0, self.duration_s]]), np.ones(count, np.float32)
        else:
            on_s = on_s[on_s[:, 1] <= self.duration_s]
            if not len(on_s):
                return
            level = gate(count, own_rate_hz, on_s, RAMP_CYCLES / width_hz if ramp_s is None else ramp_s)
        samples *= level * float(np.linalg.norm(level) / np.linalg.norm(samples * level))
        low_hz, high_hz = -width_hz / 2, width_hz / 2
        if label in FOLLOWS_CONTENT:
            sums = np.cumsum(scipy.fft.fftshift(np.abs(scipy.fft.fft(samples)) ** 2), dtype=float)
            low_hz, high_hz = (np.searchsorted(sums / sums[-1], [0.005, 0.995]) - count // 2) / self.duration_s
        self.signals.append(
            Transmission(
                label,
                samples,
                carrier_hz,
                (carrier_hz + float(low_hz), carrier_hz + float(high_hz)),
                in_band_snr_db + 10 * math.log10(width_hz / self.rate_hz),
                on_s if bursts_s is None else np.array([[on_s[0, 0], on_s[-1, 1]]]),
                params,
            )
        )

    def call(self, steady_probability: float = 0.5) -> np.ndarray | None:
        """One transmission that takes a good part of the time, or None for one that is on throughout."""
        if self.draw.chance(steady_probability):
            return None
        length_s = self.duration_s * self.draw.uniform(0.35, 0.8)
        return self.draw.uniform(0, self.duration_s - length_s) + np.array([[0, length_s]])

    def packets(self, lengths_s: tuple[float, float], gaps_s: tuple[float, float]) -> np.ndarray:
        """Starts and stops, with lengths and gaps anywhere in those ranges."""
        count = int(self.duration_s / (lengths_s[0] + gaps_s[0])) + 1
        steps_s = self.draw.rng.uniform((gaps_s[0], lengths_s[0]), (gaps_s[1], lengths_s[1]), (count, 2))
        return np.cumsum(steps_s).reshape(-1, 2) - self.draw.uniform(0, 0.9) * steps_s[0, 0]

    def train(self, period_s: float, width_s: float) -> np.ndarray:
        starts_s = np.arange(self.draw.uniform(0, period_s - width_s), self.duration_s, period_s)
        return starts_s[:, None] + np.array([0, width_s])
