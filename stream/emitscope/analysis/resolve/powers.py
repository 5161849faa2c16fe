"""Shares out the power of signals that lie on top of each other."""

import numpy as np

from emitscope.analysis.records import Finder, Proposal
from emitscope.dsp.image import ROWS


def share_powers(signals: list[Proposal]) -> None:
    """Boxes that overlap have each been measured with a part of the others' power."""
    boxed = [each for each in signals if each.finder in (Finder.DETECTOR, Finder.FIT) and each.duration > 64 * ROWS]
    if len(boxed) < 2:
        return
    start, stop, low, high = np.array([(each.start, each.stop, each.low, each.high) for each in boxed]).T
    duties = np.array([each.on_time / each.duration for each in boxed])
    centre, reach = (low + high)[:, None] / 2, np.array([each.own.noise_width / 2 for each in boxed])[:, None]
    # seen[i, j] is the share of j's power in i's measurement.
    seen = np.maximum(np.minimum(stop[:, None], stop) - np.maximum(start[:, None], start), 0) / (stop - start)[:, None]
    seen *= duties * np.maximum(np.minimum(centre + reach, high) - np.maximum(centre - reach, low), 0) / (high - low)
    seen[[each.finder is Finder.FIT for each in boxed]] = 0
    np.fill_diagonal(seen, 1)
    measured = np.array([max(each.power, each.noise * 1e-6) for each in boxed])
    powers = measured.copy()
    for _ in range(6):  # stopping early shares the power evenly where two bands are too alike to tell
        powers *= measured / (seen @ powers)
    for box, power in zip(boxed, powers.tolist(), strict=True):
        box.power = power
