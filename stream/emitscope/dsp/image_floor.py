"""The noise floor of the detector's image, row by row."""

from statistics import NormalDist

import numpy as np

from emitscope.dsp.noise_floor import DYNAMIC_RANGE
from emitscope.dsp.order_statistics import running_median

PATCH_ROWS, PATCH_COLUMNS = 4, 8
MEDIAN_PATCHES = 13
INDEPENDENT_FRACTION = 0.85
"""Neighbouring pixels overlap, so a patch averages this fraction of its count."""


def row_floors(spectrogram: np.ndarray) -> np.ndarray:
    """Mean noise power in each row of ``(rows, columns)``.

    The lower quartile along time passes under bursts. The median across frequency then passes under steady
    carriers, and follows a filter's edges. A steady signal wider than 24 rows counts as floor.
    """
    rows, columns = spectrogram.shape
    width = min(PATCH_COLUMNS, columns)
    count = columns // width
    by_rows = spectrogram[:, : count * width].reshape(rows // PATCH_ROWS, PATCH_ROWS, -1).sum(axis=1)
    patches = by_rows.reshape(-1, count, width) @ np.full(width, 1 / (PATCH_ROWS * width), np.float32)
    quiet = np.sort(patches, axis=1)[:, (count - 1) // 4] / expected_quartile(count, width)
    reach = MEDIAN_PATCHES // 2
    mirrored = np.concatenate([quiet[reach:0:-1], quiet, quiet[-2 : -reach - 2 : -1]])
    floor = running_median(mirrored, reach)[reach:-reach].astype(np.float32)
    return np.repeat(np.maximum(floor, patches.max() / DYNAMIC_RANGE + 1e-20), PATCH_ROWS)


def expected_quartile(count: int, width: int) -> float:
    """Of that many patches of noise, each that many columns wide (Wilson-Hilferty approximation)."""
    rank, averaged = (count - 1) // 4, PATCH_ROWS * width * INDEPENDENT_FRACTION
    sigmas = NormalDist().inv_cdf((rank + 0.7) / (count + 0.4))
    return (1 - 1 / (9 * averaged) + sigmas / (3 * averaged**0.5)) ** 3
