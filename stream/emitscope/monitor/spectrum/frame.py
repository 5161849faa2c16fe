"""One frame's spectrum in absolute units, small enough to pass to the last stage."""

import math
from dataclasses import dataclass

import numpy as np

from emitscope.analysis.framing import Span
from emitscope.analysis.records import Transformed
from emitscope.dsp.arrays import Array, stacked
from emitscope.dsp.baseband import REAL_GAIN
from emitscope.dsp.resident import device_of, download, twin_of
from emitscope.tracking.emitters.levels import MOST_DB, linear
from emitscope_engines.compiled import compiled

WIDEST_BIN_HZ = 2500.0
"""Five bins to a 12.5 kHz channel, as far as `MOST_BINS` allows: up to 20 MS/s."""
FEWEST_BINS, MOST_BINS = 2048, 8192
FEWEST_STEP_BINS = 512
"""Of one step of a sweep, which has many."""


@dataclass(frozen=True)
class FrameSpectrum:
    """Powers, with 1 for 0 dBFS. The arrays hold the power within each of `bin_count` bins, from the lowest up."""

    mean: np.ndarray
    maximum: np.ndarray
    floor: np.ndarray
    dc_power: float
    clipped: bool

    @property
    def noise_power(self) -> float:
        """In the whole sampled band."""
        return float(self.floor.sum())


def bin_count(span: Span) -> int:
    low_hz, high_hz = span.tuning.band_hz(span.real)
    fewest = FEWEST_STEP_BINS if span.tuning.sweep_step_hz else FEWEST_BINS
    return 2 ** math.ceil(math.log2(min(max((high_hz - low_hz) / WIDEST_BIN_HZ, fewest), MOST_BINS)))


def frame_spectrum(span: Span, frame: Transformed) -> FrameSpectrum:
    bins, gain = bin_count(span), min(frame.power_scale, linear(MOST_DB))
    with device_of(frame.segments):
        traces = mean_and_maximum(frame.segments, min(bins, frame.segments.shape[1]))  # a very short frame has fewer
    densities = np.array([np.repeat(each, bins // len(each)) for each in (*traces, frame.floor.density)], np.float32)
    mean, maximum, floor = densities * np.float32(gain * (REAL_GAIN if span.real else 1) / bins)
    return FrameSpectrum(mean, maximum, floor, float(frame.dc_power * gain), frame.clipped)


@compiled
def _mean_and_maximum(periodograms: np.ndarray, bins: int) -> np.ndarray:
    width, traces = periodograms.shape[1] // bins, np.zeros((2, bins), np.float32)
    mean, maximum = traces[0], traces[1]
    for row in periodograms:
        for index in range(bins):
            total = np.float32(0)
            for fine in range(width):
                total += row[np.uint64(index * width + fine)]
            mean[index] += total
            maximum[index] = max(maximum[index], total)
    for index in range(bins):
        mean[index] /= width * len(periodograms)
        maximum[index] /= width
    return traces


@twin_of(_mean_and_maximum)
def mean_and_maximum(periodograms: Array, bins: int) -> np.ndarray:
    """Over the periodograms, each first averaged down to that many bins."""
    coarse = periodograms.reshape(len(periodograms), bins, -1).mean(axis=2)
    return download(stacked([coarse.mean(axis=0), coarse.max(axis=0)]))
