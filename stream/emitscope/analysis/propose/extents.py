"""A lightly loaded cell shows in the mean spectrum only in patches, but its reference symbols key its whole band."""

import numpy as np

from emitscope.analysis.propose.neighbours import MANY_BURSTS, merged
from emitscope.analysis.reading import kurtosis, read_channels
from emitscope.analysis.records import Proposal, Transformed
from emitscope.dsp.arrays import runs
from emitscope.dsp.baseband import spectrogram

BINS, STRIPS = 512, 64
NOISE_LIKE_KURTOSIS = 1.6
LEAST_CORRELATION, LEAST_SIGMAS = 0.12, 6.0
LEAST_GROWTH = 1.2
CELL_HZ = 300e3
"""The narrowest patch that is taken for a part of one."""
LINE_HZ = 10e3
"""A narrower channel within it is a spur, or another signal."""


def with_full_extents(channels: list[Proposal], frame: Transformed, band_hz: float) -> list[Proposal]:
    keyed = [each for each in channels if each.width * band_hz > CELL_HZ and len(each.on_times) > MANY_BURSTS]
    if not (keyed := [each for each in keyed if kurtosis(each) > NOISE_LIKE_KURTOSIS]):
        return channels
    changes = _level_changes(frame.baseband.samples)
    for patch in sorted(keyed, key=lambda each: -each.energy):
        if patch in channels and (band := _band_in_step(patch, changes)):
            parts = [each for each in channels if band[0] < each.centre < band[1] and each.width * band_hz > LINE_HZ]
            cell = merged(sorted(parts, key=lambda each: each.centre), frame)
            cell.low, cell.high = min(band[0], cell.low), max(band[1], cell.high)
            cell.limits = min(cell.limits[0], cell.low), max(cell.limits[1], cell.high)
            read_channels([cell], frame)
            channels = [cell, *(each for each in channels if each not in parts)]
    return channels


def _level_changes(samples: np.ndarray) -> np.ndarray:
    """``(times, STRIPS)``: each strip's steps in log power, with a deviation of 1. Slow changes of gain drop out."""
    levels = np.log(spectrogram(samples, BINS, BINS).reshape(-1, STRIPS, BINS // STRIPS).mean(axis=2) + 1e-30)
    changes = levels[2:] - levels[:-2]
    return changes / (changes.std(axis=0) + 1e-30)


def _band_in_step(patch: Proposal, changes: np.ndarray) -> tuple[float, float] | None:
    """The unbroken band about it whose level steps when its own does, if that is wider than it is."""
    own = slice(max(int(patch.low * STRIPS), 0), int(patch.high * STRIPS) + 1)
    keying = changes[:, own].mean(axis=1)
    correlations = keying @ changes / (len(keying) * keying.std() + 1e-30)
    inside = correlations > max(LEAST_CORRELATION, LEAST_SIGMAS / len(keying) ** 0.5)
    # A strong signal's clicks reach far, but are in step only while it is at its edges.
    inside &= correlations > np.median(correlations[own]) / 4
    inside[own] = True
    low, high = next(run for run in (runs(inside) / STRIPS).tolist() if run[0] <= patch.centre <= run[1])
    return (low, high) if high - low > LEAST_GROWTH * patch.width + 3 / STRIPS else None
