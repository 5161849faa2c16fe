"""A mask trigger, as on a real-time spectrum analyser: tells from a frame's traces that nothing has changed.

The frame passes if no bin has risen, no burst stands out, the detector sees nothing new, and every known emission has
its usual power in each slice of the time. Whatever the mask is unsure of fails, which costs only time.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from emitscope.analysis.properties import CROWD_CHANNELS
from emitscope.analysis.propose.islands import FALSE_ALARM_SIGMAS, mean_quantile
from emitscope.analysis.propose.sweeps import BUSY_HINT_SCORE
from emitscope.analysis.records import Transformed
from emitscope.analysis.resolve.duplicates import LEAST_OBJECTNESS
from emitscope.dsp.baseband import HANN_BINS
from emitscope.dsp.order_statistics import running_maximum, running_median
from emitscope.dsp.traces import BURST_FFT_SIZES, LEAST_POWER, SLICES, TRACE_BINS, Traces
from emitscope.tracking.parts import Part
from emitscope_engines.compiled import compiled

LEAST_RISE, OWN_RISE = 1.6, 4.0
"""Of one bin: outside the known emissions, and within one, where the survey needs 6 to see a second signal."""
POOLED_BINS, POOLED_RISE = 32, 1.5
BURST_RISE = 1.8
"""Over the highest that a known sweep or keyed signal reached there."""
POWER_TOLERANCE, POWER_SIGMAS = 0.25, 5.0
LOOSEST_TOLERANCE = 0.6
"""Of an emission's own power. With more, the mask could not tell that it had stopped."""
SECOND_EMITTER_OBJECTNESS = 0.5


@dataclass(frozen=True)
class Mask:
    """Powers are in the input's units."""

    typical: np.ndarray
    ceiling: np.ndarray
    pooled_ceiling: np.ndarray
    maxima: np.ndarray
    objectness: np.ndarray
    bands: np.ndarray
    """``(emissions, 2)``: first and stopping bins."""
    powers: np.ndarray
    """``(emissions, 3)``: each band's whole power, the emission's own, and the tolerance."""

    @classmethod
    def around(cls, traces: Traces, frame: Transformed, parts: Sequence[Part]) -> "Mask | None":
        """Of a frame that holds just those lasting parts. None if one is too faint for its end to be noticed."""
        mean = (traces.averages.mean(axis=0, dtype=float) + LEAST_POWER) * traces.power_scale
        averaged = frame.baseband.length / TRACE_BINS * 1.9  # segments overlap by half, and are nearly independent
        edges = np.array([(part.low, part.high) for part in parts]).reshape(-1, 2)
        bands = np.clip(np.rint(edges * TRACE_BINS) + np.array([-1, 2]), 0, TRACE_BINS).astype(np.int64)
        whole = np.array([mean[first:stop].sum() for first, stop in bands])
        powers = np.array([part.snr * frame.floor.within(part.low, part.high) for part in parts])
        own = powers * TRACE_BINS * frame.power_scale
        own = np.minimum(own, whole)
        values = averaged / SLICES * np.diff(bands)[:, 0] / HANN_BINS**2
        tolerances = np.maximum(POWER_TOLERANCE * own, POWER_SIGMAS * np.sqrt((whole**2 - own**2) / values))
        if np.any(tolerances > LOOSEST_TOLERANCE * own):
            return None
        typical = np.maximum(mean, running_median(mean, 8))
        rises = np.full(TRACE_BINS, max(mean_quantile(averaged, FALSE_ALARM_SIGMAS), LEAST_RISE))
        for first, stop in bands:
            rises[first:stop] = OWN_RISE
        by_shape = np.split(traces.maxima, np.cumsum(BURST_FFT_SIZES[:-1]))
        maxima = np.concatenate([running_maximum(each, min(len(each) // 16, 8)) for each in by_shape])
        return cls(
            typical,
            rises * running_maximum(typical, 1),
            POOLED_RISE * mean.reshape(-1, POOLED_BINS).sum(axis=1),
            np.maximum(BURST_RISE * maxima, 1),
            _objectness_limits(traces.objectness, edges),
            bands,
            np.column_stack([whole, own, tolerances]),
        )

    def tightened(self, earlier: "Mask") -> "Mask":
        """What only one of two frames held, such as a click, must not blind it."""
        limits = "typical", "ceiling", "maxima", "objectness"
        return replace(self, **{name: np.minimum(getattr(self, name), getattr(earlier, name)) for name in limits})

    def levels(self, traces: Traces) -> np.ndarray | None:
        """Each emission's power over what it had; None if the frame fails."""
        levels = np.empty(len(self.bands))
        limits = self.typical, self.ceiling, self.pooled_ceiling, self.maxima, self.objectness, self.bands, self.powers
        passes = _passes(traces.power_scale, traces.averages, traces.maxima, traces.objectness, *limits, levels)
        return levels if passes else None


def _objectness_limits(seen: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """In a crowd the detector's cells flicker about each signal, and the analysis does not go by them."""
    rows = seen.shape[1]
    limits = np.stack([running_maximum(each, 1) for each in seen]) + np.array([[BUSY_HINT_SCORE], [LEAST_OBJECTNESS]])
    near = np.zeros(rows, bool)
    for low, high in (edges * rows).tolist():
        near[max(int(low) - 1, 0) : int(high) + 2] = True
    limits[:, near] += SECOND_EMITTER_OBJECTNESS if len(edges) <= CROWD_CHANNELS else 1e3
    return limits


@compiled
def _passes(
    power_scale: float,
    averages: np.ndarray,
    maxima: np.ndarray,
    objectness: np.ndarray,
    typical: np.ndarray,
    ceiling: np.ndarray,
    pooled_ceiling: np.ndarray,
    most_maxima: np.ndarray,
    most_objectness: np.ndarray,
    bands: np.ndarray,
    powers: np.ndarray,
    levels: np.ndarray,
) -> bool:
    mean, failures = np.zeros(TRACE_BINS), 0
    for part in range(SLICES):
        for at in range(TRACE_BINS):
            mean[at] += averages[part, at] * (power_scale / SLICES)
    for at in range(TRACE_BINS):
        failures += mean[at] > ceiling[at]
    for index in range(len(pooled_ceiling)):
        failures += mean[index * POOLED_BINS : (index + 1) * POOLED_BINS].sum() > pooled_ceiling[index]
    for kind in range(2):
        for row in range(objectness.shape[1]):
            failures += objectness[kind, row] > most_objectness[kind, row]
    first = 0
    for shape in BURST_FFT_SIZES:
        width = TRACE_BINS // shape
        for index in range(shape):
            if maxima[first + index]:  # a long burst lifts the frame's own spectrum, which it was measured against
                lift = 0.0
                for at in range(index * width, (index + 1) * width):
                    lift += mean[at] / typical[at] / width
                failures += maxima[first + index] * max(lift, 1.0) > most_maxima[first + index]
        first += shape
    for index in range(len(bands)):
        whole, own, tolerance = powers[index]
        levels[index] = 1.0
        for part in range(SLICES):
            change = averages[part, bands[index, 0] : bands[index, 1]].sum() * power_scale - whole
            failures += abs(change) > tolerance
            levels[index] += change / own / SLICES
    return not failures
