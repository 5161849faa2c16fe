"""Finds a steady signal that fills the band.

In the image it looks just like noise through a receiver's channel filter, but its envelope is steadier than noise.
"""

import numpy as np
import scipy.fft

from emitscope.analysis.boxes import Candidate
from emitscope.analysis.measure import kurtosis
from emitscope.dsp.arrays import to_host
from emitscope.dsp.image import ROWS, FrameMeans
from emitscope.dsp.zoom import Box

LEAST_RISE = 8.0
"""Of the floor, from the band's edges."""
HIGHEST_KURTOSIS = 1.65
STRIDE = 64


def filling_signal(
    candidates: list[Candidate], means: FrameMeans, floor: np.ndarray, labels: tuple[str, ...]
) -> list[Candidate]:
    level, grid = np.sort(floor)[ROWS * 2 // 3], means.grid
    if level < LEAST_RISE * floor.min() or grid.filled_columns < 64:
        return []
    rows = np.flatnonzero(floor > level / 3)
    box = Box(0, grid.samples / grid.samples_per_column, int(rows[0]), int(rows[-1]) + 1)
    if any(each.presence > 0.5 and each.box.width > box.width / 4 for each in candidates):
        return []
    # Summing the means in blocks gives every STRIDE-th sample.
    samples = scipy.fft.ifft(to_host(means.values.reshape(STRIDE, -1).sum(axis=0)), norm="forward")
    samples = samples[: int(len(samples) * box.stop / grid.columns)]
    all_floor = np.vdot(samples, samples).real / len(samples) < 1.25 * floor.sum()
    steady = all_floor and kurtosis(samples, 0) < HIGHEST_KURTOSIS
    shares = np.array([label != "ofdm" for label in labels]) / (len(labels) - 1)  # OFDM's envelope is like noise's
    return [Candidate(box, 0.9, shares)] if steady else []
