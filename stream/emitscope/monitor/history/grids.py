"""Lays traces of any tunings and lengths on one grid of times and frequencies."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from emitscope.monitor.spectrum.trace import CALIBRATION, DWELL, FLOOR, MAXIMUM, MEAN, OCCUPANCY, Trace, merged

CHANNEL_MIDDLE = 0.5
"""The fraction of a channel's width in which any signal occupies it. Further out, one may be its neighbour's skirt."""


@dataclass(frozen=True)
class SpectrumGrid:
    """The figures are ``(times, frequencies)``, and NaN where nothing was observed."""

    times_s: np.ndarray
    """The edges of the rows: one more than there are."""
    bands_hz: np.ndarray
    """``(frequencies, 2)``: each column's edges."""
    rbw_hz: float
    """The resolution bandwidth. Levels are the power within it, however wide a column is."""
    mean_dbfs: np.ndarray
    max_dbfs: np.ndarray
    floor_dbfs: np.ndarray
    occupancy: np.ndarray
    """The fraction of the observed time, from 0 to 1."""
    max_occupancy: np.ndarray
    """That of a column's busiest bin, which shows a carrier however wide the column is."""
    observed_s: np.ndarray
    """0 where nothing was."""
    calibration_db: np.ndarray
    """``(frequencies,)``: add it for dBm. NaN without a calibration."""

    @property
    def frequencies_hz(self) -> np.ndarray:
        return self.bands_hz.mean(axis=1)

    @property
    def band_occupancy(self) -> np.ndarray:
        """For each row, the mean over the columns that were observed."""
        seen = self.observed_s > 0
        return _ratio(np.where(seen, self.occupancy, 0).sum(axis=1), seen.sum(axis=1))


def gridded(
    traces: Iterable[Trace], times_s: np.ndarray, bands_hz: np.ndarray, rbw_hz: float, as_channels: bool
) -> SpectrumGrid:
    """The traces come in order of their starts. One that is longer than a row is shared out evenly over its time.

    A column's occupancy is the mean of its bins' or, ``as_channels``, the fraction of time that any signal was in it.
    """
    mean, maximum, floor, occupied, busiest, measured, observed_s = np.zeros(
        (7, len(times_s) - 1, len(bands_hz)), np.float32
    )
    calibration = np.zeros(len(bands_hz))

    def place(trace: Trace) -> tuple[float, float]:
        first, last = int(times_s.searchsorted(trace.start_s, "right")), int(times_s.searchsorted(trace.stop_s))
        return (first, first) if last <= first else (trace.start_s, trace.stop_s)

    for _, alike in groupby(traces, place):
        for trace in merged(alike):
            bins = trace.curves.shape[1]
            edges = (bands_hz - trace.freq_low_hz) / trace.bin_hz
            if as_channels:
                covered = ((edges.mean(axis=1) >= 0) & (edges.mean(axis=1) < bins)).astype(float)
            else:
                covered = (np.diff(np.clip(edges, 0, bins)) / np.diff(edges))[:, 0]
            columns = np.flatnonzero(covered > 1e-6)
            fractions = np.diff(np.clip((times_s - trace.start_s) / max(trace.stop_s - trace.start_s, 1e-9), 0, 1))
            rows = np.flatnonzero(fractions)
            cells, edges, weight = np.ix_(rows, columns), edges[columns], fractions[rows, None] * covered[columns]
            if not (len(rows) and len(columns)):
                continue
            curves, scale = _reduced(np.add, trace.curves, edges) / _bins(edges, bins), rbw_hz / trace.bin_hz
            in_use = _channel_occupancy(trace.curves, edges) if as_channels else curves[OCCUPANCY]
            mean[cells] += weight * (trace.measured_s * scale * curves[MEAN])
            floor[cells] += weight * (trace.measured_s * scale * curves[FLOOR])
            maximum[cells] = np.maximum(maximum[cells], scale * _reduced(np.maximum, trace.curves[MAXIMUM], edges))
            occupied[cells] += weight * (trace.observed_s * in_use)
            busiest[cells] += weight * (trace.observed_s * _reduced(np.maximum, trace.curves[OCCUPANCY], edges))
            measured[cells] += weight * trace.measured_s
            observed_s[cells] += weight * trace.observed_s
            calibration[columns] = np.where(curves[CALIBRATION] > 0, curves[CALIBRATION], calibration[columns])
    levels = _decibels(_ratio(mean, measured)), _decibels(maximum), _decibels(_ratio(floor, measured))
    fractions_on = _ratio(occupied, observed_s), _ratio(busiest, observed_s)
    return SpectrumGrid(times_s, bands_hz, rbw_hz, *levels, *fractions_on, observed_s, _decibels(calibration))


def _channel_occupancy(curves: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Of the busiest bin, or of what moves through them all if that is more.

    Off the channel's middle, what also crosses its edge is taken away.
    """
    occupancy, moving = curves[OCCUPANCY], np.minimum(_reduced(np.add, curves[DWELL], edges), 1)
    margins = (edges[:, 1] - edges[:, 0]) * (1 - CHANNEL_MIDDLE) / 2
    cuts = np.stack([edges[:, 0], edges[:, 0] + margins, edges[:, 1] - margins, edges[:, 1]], axis=1)
    lower, middle, upper = (_reduced(np.maximum, occupancy, cuts[:, at : at + 2]) for at in range(3))
    below, above = occupancy[np.clip(np.floor(edges + np.array([-0.5, 0.5])), 0, len(occupancy) - 1).astype(int)].T
    return np.max([middle, lower - below, upper - above, moving], axis=0)


def _limits(edges: np.ndarray, bins: int) -> np.ndarray:
    """The bins whose centres lie between each pair of edges, and at least the one that holds the pair's own."""
    centres = np.clip(edges.mean(axis=1), 0, bins - 1).astype(int)
    first, stop = np.clip(np.floor(edges + 0.5), 0, bins).astype(int).T
    return np.stack([np.minimum(first, centres), np.maximum(stop, centres + 1)], axis=1)


def _bins(edges: np.ndarray, bins: int) -> np.ndarray:
    return np.diff(_limits(edges, bins))[:, 0]


def _reduced(operation: np.ufunc, values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Along the last axis, between each pair of edges."""
    padded = np.concatenate([values, values[..., :1]], axis=-1)  # so that a limit may lie at the end
    return operation.reduceat(padded, _limits(edges, values.shape[-1]).ravel(), axis=-1)[..., ::2]


def _ratio(sums: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return sums / np.where(weights > 0, weights, np.nan)


def _decibels(powers: np.ndarray) -> np.ndarray:
    return 10 * np.log10(np.where(powers > 0, powers, np.nan))
