"""Apportions the power of signals that lie on top of each other."""

import numpy as np

from emitscope.analysis.properties import LONG_SAMPLES
from emitscope.analysis.records import Finder, Proposal

LIFTED_RATIO = 2.5
"""A faint signal lifts the floor by under 4 dB. A larger difference is the receiver's filter."""
ITERATIONS = 6
"""Stopping this early divides the power evenly where two bands are too alike to tell apart."""


def apportion_powers(signals: list[Proposal]) -> None:
    """Boxes that overlap have each been measured with a part of the others' power."""
    boxed = [each for each in signals if each.finder in (Finder.DETECTOR, Finder.FIT) and each.duration > LONG_SAMPLES]
    if len(boxed) < 2:
        return
    start, stop, low, high = np.array([(each.start, each.stop, each.low, each.high) for each in boxed]).T
    _lower_floors(boxed, low, high)
    duties = np.array([each.on_time / each.duration for each in boxed])
    centre, reach = (low + high)[:, None] / 2, np.array([each.own.noise_width / 2 for each in boxed])[:, None]
    # seen[i, j] is the fraction of j's power in i's measurement.
    seen = np.maximum(np.minimum(stop[:, None], stop) - np.maximum(start[:, None], start), 0) / (stop - start)[:, None]
    seen *= duties * np.maximum(np.minimum(centre + reach, high) - np.maximum(centre - reach, low), 0) / (high - low)
    seen[[each.finder is Finder.FIT for each in boxed]] = 0
    np.fill_diagonal(seen, 1)
    measured = np.array([max(each.power, each.noise * 1e-6) for each in boxed])
    powers = measured.copy()
    for _ in range(ITERATIONS):
        powers *= measured / (seen @ powers)
    for box, power in zip(boxed, powers.tolist(), strict=True):
        box.power = power


def _lower_floors(boxed: list[Proposal], low: np.ndarray, high: np.ndarray) -> None:
    """The floor follows a faint, wide signal up, so the noise under it is known only from beside it."""
    noises = np.array([each.noise for each in boxed])
    under = (low[:, None] < high) & (high[:, None] > low) & (noises[:, None] < LIFTED_RATIO * noises)
    for box, noise in zip(boxed, np.where(under, noises, np.inf).min(axis=1).tolist(), strict=True):
        box.noise = noise
