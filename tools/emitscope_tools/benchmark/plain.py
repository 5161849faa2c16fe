"""The baselines: the same transforms from plain array operations, in NumPy or CuPy. Tests hold the two equal."""

import numpy as np

from emitscope.dsp.arrays import Array, array_module, pad_time
from emitscope.dsp.cwd import lags_to_rows, smoothing_weights
from emitscope.dsp.cyclic import band_bank, cyclic_mean
from emitscope.dsp.image import BANDS, LAGS, ROWS, SIGMA


def plain_cwd_rows(sequences: Array, band: tuple[float, float], bins: int, hop: int, lags: int, sigma: float) -> Array:
    """As `cwd_rows`, for a length that is a multiple of ``hop``."""
    xp, (count, length) = array_module(sequences), sequences.shape
    padded, columns = pad_time(sequences, lags, lags), length // hop
    products = xp.empty((count, lags, columns), np.complex64)
    for lag in range(lags):
        late, early = (padded[:, first : first + length] for first in (lags + (lag + 1) // 2, lags - lag // 2))
        products[:, lag] = (late * early.conj()).reshape(count, columns, hop).sum(axis=2)
    weights = smoothing_weights(xp, lags, hop, sigma, columns)
    reach = weights.shape[1]
    widened = pad_time(products, reach, reach)
    smoothed = sum(
        weights[:, abs(away), None] * widened[..., reach + away : reach + away + columns]
        for away in range(1 - reach, reach)
    )
    return lags_to_rows(xp, band, bins, lags) @ xp.concatenate([smoothed.real, smoothed.imag], axis=1)


def cwd_bank(samples: Array, rows: Array) -> Array:
    """Cyclic mean, IFFT and CWD of one complex frame, with ``rows`` as `cwd_rows` or its plain twin."""
    sequences = band_bank(cyclic_mean(samples), BANDS, wrap=True)
    return rows(sequences, (0.25, 0.75), ROWS // BANDS, 2 * ROWS // BANDS, LAGS, SIGMA)
