"""The laws that a modulation's clean envelope may follow, and how likely each is from its label and its spectrum.

Each is a beta distribution of the power over its mean, given by its variance and its bound. Laws are the rows of one
array.
"""

from functools import cache

import numpy as np

VARIANCE, BOUND, WEIGHT, WIDTH_RATES, ENVELOPE_VARIANCE = range(5)
"""The last two are what would be measured: its width in symbol rates, and the variance of the power over its mean."""
ROLL_OFF_FRACTION = 0.015
"""Of the power, on each side of that width. Edges further out are noisy; those within hardly show the roll-off."""
RRC_ROLL_OFFS = np.array([0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.5, 0.6, 0.75, 1.0])
"""Of root-raised-cosine pulses: closest where the peak depends on it most."""
PULSE_SYMBOLS = 32
"""A transmitter's filter is seldom longer."""
MISLABELLED = 0.05
"""The weight of a constellation that is not the label's. BPSK is not mistaken for the others."""
UNBOUNDED = 1000.0
"""A bound that leaves a beta distribution the exponential one."""
_CONSTELLATIONS = (
    # Labels; the mean of |c|⁴, |mean of c²|² and the highest |c|², at unit power; and the multiple of the
    # envelope's variance at which a beta distribution has the envelope's own upper tail
    (("bpsk",), 1.0, 1.0, 1.0, 1.08),
    (("qpsk", "psk8"), 1.0, 0.0, 1.0, 1.17),
    (("qam",), 33 / 25, 0.0, 9 / 5, 0.9),
    (("qam",), 29 / 21, 0.0, 7 / 3, 0.92),
)
_GAUSSIAN_LABELS = "noise", "ofdm"


@cache
def laws_of(label: str) -> np.ndarray:
    """Empty if the label says nothing of its envelope."""
    if label in _GAUSSIAN_LABELS:
        return np.array([[1.0, UNBOUNDED, 1.0, 0.0, 1.0]])
    if not any(label in labels for labels, *_ in _CONSTELLATIONS):
        return np.empty((0, 5))
    rows = []
    for labels, fourth, improper, highest, tail_ratio in _CONSTELLATIONS:
        if ("bpsk" in labels) == (label == "bpsk"):
            for own, whole, gain, width in map(_pulse, RRC_ROLL_OFFS):
                variance = (fourth - 2 - improper) * own + (2 + improper) * whole - 1
                rows.append(
                    (tail_ratio * variance, highest * gain, 1 if label in labels else MISLABELLED, width, variance)
                )
    laws = np.array(rows)
    laws[:, WEIGHT] /= laws[:, WEIGHT].sum()
    return laws


@cache
def _pulse(roll_off: float, oversampling: int = 8) -> tuple[float, float, float, float]:
    """The means of Σp⁴ and (Σp²)² and the highest (Σ|p|)², summed over symbols, and the width."""

    def gains(symbol_rates: np.ndarray) -> np.ndarray:
        return np.sin(np.pi / 2 * np.clip(((1 + roll_off) / 2 - abs(symbol_rates)) / roll_off, 0, 1))

    spectrum = gains(np.fft.fftfreq(PULSE_SYMBOLS * oversampling, 1 / oversampling))
    taps = np.fft.ifft(spectrum).real.reshape(PULSE_SYMBOLS, oversampling)
    powers = taps**2 * (oversampling / (taps**2).sum())
    offsets = np.linspace(0, 1, 2000)
    reached = np.cumsum(gains(offsets) ** 2)
    return (
        (powers**2).sum(axis=0).mean(),
        (powers.sum(axis=0) ** 2).mean(),
        np.sqrt(powers).sum(axis=0).max() ** 2,
        2 * offsets[np.searchsorted(reached, (1 - 2 * ROLL_OFF_FRACTION) * reached[-1])],
    )
