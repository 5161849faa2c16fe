"""Whether a rule is still learning what is usual on a frequency."""

from collections.abc import Sequence

import numpy as np

from emitscope.monitor.config import AlertRule
from emitscope.monitor.history.reading import TunedBand


class Learning:
    """One stream's. Earlier runs observed it for ``observed_s``, in the ``tuned`` bands."""

    def __init__(self, observed_s: float, tuned: Sequence[TunedBand]) -> None:
        self._observed_s = observed_s
        rows = [(each.freq_low_hz, each.freq_high_hz, each.start_s, each.stop_s) for each in tuned]
        self._lows_hz, self._highs_hz, self._starts_s, self._stops_s = np.reshape(rows, (-1, 4)).T

    def goes_on(self, rule: AlertRule, band_hz: tuple[float, float], watched_s: float) -> bool:
        """After this run has observed the stream for that long."""
        left_s = rule.learning_s - watched_s
        return rule.learning_s > 0 and left_s >= 0 and self._earlier_s(band_hz) <= left_s

    def _earlier_s(self, band_hz: tuple[float, float]) -> float:
        """From their first look at the band to their last. So all of a sweep counts, and no time on another band."""
        seen = (self._lows_hz <= band_hz[1]) & (band_hz[0] <= self._highs_hz)
        return min(self._stops_s[seen].max() - self._starts_s[seen].min(), self._observed_s) if seen.any() else 0.0
