"""Random draws that the recipes share."""

import math
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
import scipy.fft

from emitscope_tools.simulator.waveforms import OVERSAMPLING

T = TypeVar("T")


class Draw:
    """A seeded generator that returns plain Python numbers."""

    def __init__(self, *seed: int) -> None:
        self.rng = np.random.default_rng(seed)

    def uniform(self, low: float = 0.0, high: float = 1.0) -> float:
        return low + (high - low) * self.rng.random()

    def log_uniform(self, low: float, high: float) -> float:
        """``high`` wins where the two cross."""
        return math.exp(self.uniform(math.log(min(low, high)), math.log(high)))

    def integer(self, low: int, high: int) -> int:
        """Both ends included."""
        return int(self.rng.integers(low, high + 1))

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def sign(self) -> int:
        return 1 if self.chance(0.5) else -1

    def pick(self, options: Sequence[T]) -> T:
        return options[self.integer(0, len(options) - 1)]

    def weighted(self, weights: dict[T, float]) -> T:
        ends = np.cumsum(list(weights.values()))
        return list(weights)[int(np.searchsorted(ends, self.uniform(0, ends[-1])))]

    def amplitude(self, low_db: float, high_db: float) -> complex:
        """A level in that range, at a random phase."""
        return complex(10 ** (self.uniform(low_db, high_db) / 20) * np.exp(2j * np.pi * self.uniform()))

    def seed(self) -> int:
        return self.integer(0, 2**62)

    def message(self, cycles: int = 256, slope: float = 0.0) -> np.ndarray:
        """Band-limited noise that peaks at 1, `OVERSAMPLING` entries to a cycle of its highest frequency."""
        spectrum = self.rng.standard_normal(2 * cycles).view(complex) * (0.05 + np.arange(cycles) / cycles) ** -slope
        spectrum[0] = 0
        message = scipy.fft.irfft(spectrum, cycles * OVERSAMPLING)
        return message / np.abs(message).max()


class Redraw(Draw):
    """Makes the same choices for one ``settings`` seed, with new data and noise.

    Each number moves by about ``jitter`` of its range.
    """

    def __init__(self, settings: int, seed: int, jitter: float) -> None:
        super().__init__(seed)
        self._settings, self._jitter = Draw(settings), jitter

    def uniform(self, low: float = 0.0, high: float = 1.0) -> float:
        return low + (high - low) * min(max(self._settings.uniform() + self._jitter * self.rng.normal(), 0.0), 1.0)

    def integer(self, low: int, high: int) -> int:
        return min(math.floor(self.uniform(low, high + 1)), high)

    def chance(self, probability: float) -> bool:
        return self._settings.chance(probability)

    def pick(self, options: Sequence[T]) -> T:
        return self._settings.pick(options)

    def weighted(self, weights: dict[T, float]) -> T:
        return self._settings.weighted(weights)
