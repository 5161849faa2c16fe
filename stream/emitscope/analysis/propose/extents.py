"""A lightly loaded LTE or NR carrier shows in the mean spectrum in patches, but its reference symbols key it all."""

import numpy as np

from emitscope.analysis.kurtosis import kurtosis
from emitscope.analysis.propose.neighbours import MANY_BURSTS, NOISE_LIKE_KURTOSIS, merged
from emitscope.analysis.reading import read_channels
from emitscope.analysis.records import Proposal, Transformed
from emitscope.dsp.arrays import Array, runs
from emitscope.dsp.baseband import spectrogram
from emitscope.dsp.order_statistics import median
from emitscope.dsp.resident import device_of, download

STRIP_FFT_SIZE, STRIPS = 512, 64
KEYING_CORRELATION, KEYING_SIGMAS = 0.12, 6.0
"""A strip is keyed with a patch if their steps in level correlate this well, and this far beyond chance."""
IDLE_RATIO = 50.0
"""Reference symbols alone give a strip 13 dB less than a full load. What is 17 dB down is a skirt."""
LEAST_GROWTH = 1.2
"""A band that is not this much wider than its patch is the same band."""
PATCH_HZ = 300e3
"""The narrowest patch that is taken for a part of such a carrier."""
LINE_HZ = 10e3
"""A narrower channel within it is a spur, or another signal."""
CLICK_CORRELATION_RATIO = 4
"""A strip this many times less correlated than the patch's own holds only its clicks."""
LEAST_GROWTH_STRIPS = 3
"""Rounding a band out to whole strips adds up to two."""


def with_full_extents(channels: list[Proposal], frame: Transformed, band_hz: float) -> list[Proposal]:
    keyed = [each for each in channels if each.width * band_hz > PATCH_HZ and len(each.on_times) > MANY_BURSTS]
    if not (keyed := [each for each in keyed if kurtosis(each) > NOISE_LIKE_KURTOSIS]):
        return channels
    powers = _strip_powers(frame.baseband.resident)
    changes, levels = _level_changes(powers), powers.mean(axis=0)
    for patch in sorted(keyed, key=lambda each: -each.energy):
        if patch in channels and (band := _band_in_step(patch, changes, levels)):
            parts = [each for each in channels if band[0] < each.centre < band[1] and each.width * band_hz > LINE_HZ]
            carrier = merged(sorted(parts, key=lambda each: each.centre), frame)
            carrier.low, carrier.high = min(band[0], carrier.low), max(band[1], carrier.high)
            carrier.limits = min(carrier.limits[0], carrier.low), max(carrier.limits[1], carrier.high)
            read_channels([carrier], frame)
            channels = [carrier, *(each for each in channels if each not in parts)]
    return channels


def _strip_powers(samples: Array) -> np.ndarray:
    """``(times, STRIPS)``."""
    with device_of(samples):
        strips = spectrogram(samples, STRIP_FFT_SIZE, STRIP_FFT_SIZE).reshape(-1, STRIPS, STRIP_FFT_SIZE // STRIPS)
        return download(strips.mean(axis=2))


def _level_changes(powers: np.ndarray) -> np.ndarray:
    """Each strip's steps in log power, with a σ of 1. Slow changes of gain drop out."""
    levels = np.log(powers + 1e-30)
    changes = levels[2:] - levels[:-2]
    return changes / (changes.std(axis=0) + 1e-30)


def _band_in_step(patch: Proposal, changes: np.ndarray, levels: np.ndarray) -> tuple[float, float] | None:
    """The unbroken band about it whose level steps when its own does, if that is wider than it is."""
    own = slice(max(int(patch.low * STRIPS), 0), int(patch.high * STRIPS) + 1)
    keying = changes[:, own].mean(axis=1)
    correlations = keying @ changes / (len(keying) * keying.std() + 1e-30)
    inside = correlations > max(KEYING_CORRELATION, KEYING_SIGMAS / len(keying) ** 0.5)
    # A strong signal's clicks reach far, but are in step only while it is at its edges.
    inside &= correlations > median(correlations[own]) / CLICK_CORRELATION_RATIO
    inside &= levels > median(levels[own]) / IDLE_RATIO
    inside[own] = True
    low, high = next(run for run in (runs(inside) / STRIPS).tolist() if run[0] <= patch.centre <= run[1])
    return (low, high) if high - low > LEAST_GROWTH * patch.width + LEAST_GROWTH_STRIPS / STRIPS else None
