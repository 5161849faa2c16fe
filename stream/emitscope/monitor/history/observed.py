"""For how long a band was observed between two times."""

from collections.abc import Sequence

import numpy as np


class ObservedTime:
    """From one stream's traces: each one's start, stop, lowest and highest frequency, and time observed."""

    def __init__(self, traces: Sequence[Sequence[float]]) -> None:
        self._traces = np.array(traces).reshape(-1, 5)
        self._bands_hz, self._band_numbers = np.unique(self._traces[:, 2:4], axis=0, return_inverse=True)
        self._sums: dict[bytes, tuple[np.ndarray, np.ndarray]] = {}
        """Times, and how much had been observed by each, for each set of tunings."""

    def between_s(self, band_hz: tuple[float, float], since_s: float, until_s: float) -> float:
        tuned = (self._bands_hz[:, 0] <= band_hz[1]) & (band_hz[0] <= self._bands_hz[:, 1])
        if not tuned.any():
            return 0.0
        if (key := tuned.nonzero()[0].tobytes()) not in self._sums:
            self._sums[key] = _running_sum(self._traces[tuned[self._band_numbers.ravel()]])
        before_s, after_s = np.interp([since_s, until_s], *self._sums[key]).tolist()
        return after_s - before_s


def _running_sum(traces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each trace's time is spread evenly from its start to its stop. Those on both sides of a step's DC count once."""
    starts_s, stops_s, _, _, observed_s = traces[np.unique(traces[:, 0], return_index=True)[1]].T
    fractions = np.minimum(observed_s / np.maximum(stops_s - starts_s, 1e-9), 1e3)
    times_s = np.concatenate([starts_s, stops_s])
    order = times_s.argsort()
    rates = np.concatenate([fractions, -fractions])[order].cumsum()
    return times_s[order], np.append(0, (rates[:-1] * np.diff(times_s[order])).cumsum())
