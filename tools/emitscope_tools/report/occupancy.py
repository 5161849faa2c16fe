"""Channel occupancy in each hour of a period, or in shorter intervals of a short one."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from emitscope.monitor.history.reading import History, raster
from emitscope.monitor.history.store import HistoryFilter

HOUR_S, DAY_HOURS = 3600.0, 24
SHORT_INTERVALS_S = (0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0)
USUAL_SPACINGS_HZ = (12.5e3, 25e3, 100e3, 200e3, 1e6, 5e6, 20e6)
NARROW_SPACINGS_HZ = (1e3, 100.0, 10.0, 1.0)
FEWEST_CHANNELS, MOST_MEASURED_CHANNELS = 8, 400
"""That a spacing is chosen to give."""
LEAST_HOUR_FRACTION = 0.25
"""Of the usual time observed in an hour. A glimpse that happened to be busy is not the busy hour."""


class Raster(NamedTuple):
    spacing_hz: float
    centre_hz: float = 0.0
    """Of any one channel."""


@dataclass(frozen=True)
class Occupancy:
    spacing_hz: float
    centres_hz: np.ndarray
    interval_s: float
    times_s: np.ndarray
    """The intervals' edges. The first and the last may be short, so that the rest begin on the hour."""
    occupied_s: np.ndarray
    observed_s: np.ndarray
    """Both are ``(intervals, channels)``."""

    def fractions(self, axis: int | tuple[int, ...] = ()) -> np.ndarray:
        """Of the time observed, summed along an axis; NaN where there was none."""
        return _fractions(self.occupied_s.sum(axis), self.observed_s.sum(axis))

    def by_column(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For a table: each column's start, the channels' occupancy there, and the band's.

        The hours of more than a day are folded into the hours of the day.
        """
        numbers = np.floor(self.times_s[:-1] / self.interval_s + 1e-6).astype(np.int64)
        folded = self.is_folded
        columns = numbers % DAY_HOURS if folded else numbers - numbers[0]
        occupied_s, observed_s = np.zeros((2, columns.max() + 1, len(self.centres_hz)))
        np.add.at(occupied_s, columns, self.occupied_s)
        np.add.at(observed_s, columns, self.observed_s)
        starts_s = (np.arange(len(observed_s)) + (0 if folded else numbers[0])) * self.interval_s
        return starts_s, _fractions(occupied_s, observed_s), _fractions(occupied_s.sum(1), observed_s.sum(1))

    @property
    def is_folded(self) -> bool:
        return self.interval_s == HOUR_S and len(self.observed_s) > DAY_HOURS

    def busiest(self, channel: int) -> tuple[float, float]:
        """The start of its busiest interval, and its occupancy then."""
        observed_s = self.observed_s[:, channel]
        enough = observed_s >= LEAST_HOUR_FRACTION * np.median(observed_s[observed_s > 0])
        fractions = np.where(enough, _fractions(self.occupied_s[:, channel], observed_s), -1)
        return float(self.times_s[fractions.argmax()]), float(fractions.max())


def occupancy(
    history: History, wanted: HistoryFilter, given: Raster | None, rbw_hz: float, pass_s: float
) -> Occupancy | None:
    """``pass_s`` is how long a sweep takes to see each channel once."""
    spacing_hz, centre_hz = given or Raster(_usual_spacing_hz(wanted.band_hz[1] - wanted.band_hz[0], rbw_hz))
    if not len(channels_hz := raster(wanted.band_hz, spacing_hz, centre_hz)):
        return None
    length_s = wanted.until_s - wanted.since_s
    interval_s = next((each for each in SHORT_INTERVALS_S if max(length_s / DAY_HOURS, pass_s) < each), HOUR_S)
    first_s, last_s = math.ceil(wanted.since_s / interval_s) * interval_s, wanted.until_s // interval_s * interval_s
    inner_s = [each for each in (first_s, last_s) if wanted.since_s + 1e-3 < each < wanted.until_s - 1e-3]
    times_s, parts = [wanted.since_s], []
    for since_s, until_s in pairwise(sorted({wanted.since_s, *inner_s, wanted.until_s})):
        rows = max(round((until_s - since_s) / interval_s), 1)
        found = history.channels(replace(wanted, since_s=since_s, until_s=until_s), channels_hz, rows)
        observed_s = found.observed_s if found else np.zeros((rows, len(channels_hz)))
        parts.append([np.nan_to_num(found.occupancy) * observed_s if found else observed_s, observed_s])
        times_s += np.linspace(since_s, until_s, rows + 1)[1:].tolist()
    return Occupancy(spacing_hz, channels_hz.mean(axis=1), interval_s, np.array(times_s), *np.concatenate(parts, 1))


def _usual_spacing_hz(width_hz: float, rbw_hz: float) -> float:
    least_hz = max(width_hz / MOST_MEASURED_CHANNELS, 2 * rbw_hz)
    if width_hz < FEWEST_CHANNELS * USUAL_SPACINGS_HZ[0]:
        narrow = [each for each in NARROW_SPACINGS_HZ if least_hz <= each <= width_hz / FEWEST_CHANNELS]
        return narrow[0] if narrow else USUAL_SPACINGS_HZ[0]
    return next((each for each in USUAL_SPACINGS_HZ if each >= least_hz), least_hz)


def _fractions(occupied_s: np.ndarray, observed_s: np.ndarray) -> np.ndarray:
    return occupied_s / np.where(observed_s > 0, observed_s, np.nan)
