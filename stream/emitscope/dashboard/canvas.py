"""Lays spectra of any resolution on the grid of one picture."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from emitscope.monitor.bands import Band
from emitscope.monitor.calibration import Calibration
from emitscope.protocol.levels import as_levels, decibels, lowest_db_for

SUMMED_BINS = 1.5
"""A Hann window's noise bandwidth. Finer bins are summed over as much, so that no tone falls between two columns."""
FINER = 0.6
"""Bins narrower than this fraction of a column are summed. Wider ones are taken as they are."""
ROUNDING_OVERLAP = 1e-3
"""Rows that overlap by less than this fraction do so only by the rounding of their times."""

Gap = tuple[float, float]
"""A start and a stop, in seconds."""


@dataclass(frozen=True)
class Rows:
    start_s: float
    stop_s: float
    count: int

    @property
    def row_s(self) -> float:
        return (self.stop_s - self.start_s) / max(self.count, 1)

    @property
    def edges_s(self) -> np.ndarray:
        return np.linspace(self.start_s, self.stop_s, self.count + 1)


@dataclass(frozen=True)
class Columns:
    low_hz: float
    width_hz: float
    count: int
    rbw_hz: float
    """Levels are the power within this resolution bandwidth."""

    @classmethod
    def on_fft_bins(cls, band_hz: Band, most: int, centre_hz: float, bin_hz: float) -> Self:
        """About ``most`` over the band, each a power of two of those bins wide, and centred on one."""
        width_hz = bin_hz * 2 ** max(math.ceil(math.log2((band_hz[1] - band_hz[0]) / most / bin_hz) - 1e-6), 0)
        first, last = ((edge_hz - centre_hz) / width_hz + 0.5 for edge_hz in band_hz)
        first, last = math.floor(first + 1e-3), math.ceil(last - 1e-3)
        return cls(centre_hz + (first - 0.5) * width_hz, width_hz, max(last - first, 1), SUMMED_BINS * width_hz)

    @classmethod
    def filling(cls, band_hz: Band, count: int) -> Self:
        width_hz = (band_hz[1] - band_hz[0]) / count
        return cls(band_hz[0], width_hz, count, width_hz)

    @property
    def band_hz(self) -> Band:
        return self.low_hz, self.low_hz + self.width_hz * self.count

    @property
    def centres_hz(self) -> np.ndarray:
        return self.low_hz + self.width_hz * (np.arange(self.count) + 0.5)


class Canvas:
    """Spectra are densities, in equal bins over their ``band_hz``. NaN is "not observed"."""

    def __init__(self, rows: Rows, columns: Columns) -> None:
        self.rows, self.columns = rows, columns
        self.calibration: Calibration | None = None
        self._edges_s, self._centres_hz = rows.edges_s, columns.centres_hz
        self._energy, self._observed_s = np.zeros((2, rows.count, columns.count))
        self._floor_sum, self._floor_count, self._peak = np.zeros((3, columns.count))
        self._held: np.ndarray | None = None
        self._running = np.ones((rows.count, 1), bool)

    def add(self, start_s: float, stop_s: float, band_hz: Band, spectra: np.ndarray, part: Band | None = None) -> None:
        """Rows of equal length, the oldest first. Only that ``part`` of their band is used."""
        first = max(int(self._edges_s.searchsorted(start_s, "right")) - 1, 0)
        edges_s = self._edges_s[first : self._edges_s.searchsorted(stop_s) + 1]
        given_s = np.linspace(start_s, stop_s, len(spectra) + 1)
        shared_s = np.minimum(edges_s[1:, None], given_s[1:]) - np.maximum(edges_s[:-1, None], given_s[:-1])
        shared_s[shared_s < ROUNDING_OVERLAP * min(self.rows.row_s, (stop_s - start_s) / len(spectra))] = 0
        columns, values = self._resampled(band_hz, spectra, part)
        observed, cells = np.isfinite(values), (slice(first, first + len(shared_s)), columns)
        values = np.where(observed, values, 0)
        self._energy[cells] += shared_s @ values
        self._observed_s[cells] += shared_s @ observed
        self._peak[columns] = np.maximum(self._peak[columns], values[shared_s.any(axis=0)].max(axis=0, initial=0))

    def add_floor(self, band_hz: Band, floor: np.ndarray, part: Band | None = None) -> None:
        columns, (values,) = self._resampled(band_hz, floor[None], part)
        self._floor_sum[columns] += np.nan_to_num(values)
        self._floor_count[columns] += np.isfinite(values)

    def add_peak(self, band_hz: Band, peak: np.ndarray) -> None:
        """For a maximum hold over shorter times than the rows'."""
        columns, (values,) = self._resampled(band_hz, peak[None], None)
        self._peak[columns] = np.fmax(self._peak[columns], values)

    def hold_steps(self, earlier: "Canvas", gaps: Sequence[Gap]) -> None:
        """While a sweep looks elsewhere, each frequency keeps its last level, beginning with that in ``earlier``.

        Nothing is held in rows that lie within the ``gaps``.
        """
        slack_s = ROUNDING_OVERLAP * self.rows.row_s
        for start_s, stop_s in gaps:
            self._running[(self._edges_s[:-1] >= start_s - slack_s) & (self._edges_s[1:] <= stop_s + slack_s)] = False
        self._held = _ratio(earlier._energy, earlier._observed_s)[-1:]

    def record(self, in_dbm: bool) -> dict[str, Any]:
        rows = _ratio(self._energy, self._observed_s)
        if self._held is not None:
            rows = np.concatenate([self._held, rows])
            latest = np.maximum.accumulate(np.isfinite(rows) * np.arange(len(rows))[:, None])
            shown = self._running | self._observed_s.any(axis=1, keepdims=True)
            rows = np.where(shown, np.take_along_axis(rows, latest, 0)[1:], np.nan)
        mean = _ratio(self._energy.sum(axis=0), self._observed_s.sum(axis=0))
        densities = {
            "levels": rows,
            "mean": mean,
            "max": np.maximum(self._peak, mean),
            "floor": _ratio(self._floor_sum, self._floor_count),
        }
        calibration = self.calibration if in_dbm else None
        offsets_db = calibration.offsets_db(self._centres_hz) if calibration else 0.0
        levels_db = {name: decibels(each * self.columns.rbw_hz) + offsets_db for name, each in densities.items()}
        lowest_db = lowest_db_for(*levels_db.values())
        return {name: as_levels(each, lowest_db) for name, each in levels_db.items()} | {
            "start_s": self.rows.start_s,
            "stop_s": self.rows.stop_s,
            "low_hz": self.columns.band_hz[0],
            "high_hz": self.columns.band_hz[1],
            "rows": self.rows.count,
            "bins": self.columns.count,
            "lowest_db": lowest_db,
            "rbw_hz": self.columns.rbw_hz,
            "unit": "dBm" if calibration else "dBFS",
            "calibrated": self.calibration is not None,
        }

    def _resampled(self, band_hz: Band, spectra: np.ndarray, part: Band | None) -> tuple[slice, np.ndarray]:
        """The columns whose centres it covers, and its rows there."""
        columns, bins = slice(*self._centres_hz.searchsorted(part or band_hz)), spectra.shape[1]
        bin_hz = (band_hz[1] - band_hz[0]) / bins
        places = (self._centres_hz[columns] - band_hz[0]) / bin_hz
        if bin_hz > FINER * self.columns.width_hz or not len(places):
            return columns, spectra[:, np.clip(places.astype(int), 0, bins - 1)]
        edges = np.clip(places + np.array([[-0.5], [0.5]]) * (self.columns.rbw_hz / bin_hz), 0, bins)
        first, whole = int(edges[0, 0]), np.minimum(edges.astype(int), bins - 1)
        inside = spectra[:, first : whole[1, -1] + 1]
        sums = np.cumsum(inside, axis=1, dtype=float)[:, whole - first] - inside[:, whole - first] * (whole + 1 - edges)
        return columns, np.maximum(sums[:, 1] - sums[:, 0], 0) / np.maximum(edges[1] - edges[0], 1e-9)


def _ratio(sums: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return sums / np.where(weights > 0, weights, np.nan)
