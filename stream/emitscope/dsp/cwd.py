"""The Choi-Williams distribution."""

import math

import numpy as np

from emitscope.dsp.arrays import Array, array_module, as_samples, cached_constant
from emitscope.dsp.cyclic import analytic
from emitscope.dsp.lag_products import smoothed_lag_products

MAX_BINS = 4096
GAUSSIAN_REACH = 5
"""Standard deviations at which the smoothing along time is cut off."""


def cwd(samples: Array, bins: int = 64, columns: int = 64, *, lags: int | None = None, sigma: float = 1.0) -> Array:
    """Choi-Williams distribution along the last axis, with the kernel ``exp(-xi**2 * tau**2 / sigma)``.

    Only the lags and columns that the image keeps are computed; docs/method.md gives the defining sum.

    Args:
        samples: Real or complex, shape ``(..., N)``, NumPy or CuPy.
        bins: Rows, at most 4,096. Row ``k`` is ``k/bins - 1/2`` cycles per sample for complex samples, and
            ``k/(2*bins)`` for real ones, whose analytic signal is used.
        columns: Column ``c`` is the mean over samples ``c*hop`` up to ``(c+1)*hop``, where ``hop = ceil(N/columns)``.
            Samples beyond ``N`` count as zero.
        lags: Lags kept under a cosine window. The default makes a ridge wide enough not to fall between rows.
        sigma: Smaller values suppress cross-terms more and blur time more.

    Returns:
        float32, shape ``(..., bins, columns)``: a power density, in which white complex noise of power 1 reads 1.
    """
    samples = as_samples(samples)
    real = samples.dtype.kind != "c"
    if lags is None:
        lags = bins if real else (bins + 1) // 2
    if not (1 <= bins <= MAX_BINS and 1 <= lags <= MAX_BINS):
        raise ValueError(f"bins and lags must be from 1 to {MAX_BINS}, not {bins} and {lags}")
    if columns < 1 or not 0 < sigma < math.inf:
        raise ValueError(f"columns and sigma must be positive, not {columns} and {sigma}")
    *batch, length = samples.shape
    hop = -(-length // columns)
    sequences = array_module(samples).zeros((math.prod(batch), hop * columns), np.complex64)
    sequences[:, :length] = (analytic(samples) if real else samples).reshape(-1, length)
    band = (0.0, 0.5) if real else (-0.5, 0.5)
    return cwd_rows(sequences, band, bins, hop, lags, sigma).reshape(*batch, bins, columns)


def cwd_rows(sequences: Array, band: tuple[float, float], bins: int, hop: int, lags: int, sigma: float) -> Array:
    """The CWD of ``(count, length)`` complex64 sequences at ``bins`` frequencies from ``band[0]`` up to ``band[1]``."""
    xp = array_module(sequences)
    columns = -(-sequences.shape[-1] // hop)
    products = smoothed_lag_products(sequences, hop, smoothing_weights(xp, lags, hop, sigma, columns))
    return lags_to_rows(xp, band, bins, lags) @ products


@cached_constant
def smoothing_weights(xp: Array, lags: int, hop: int, sigma: float, columns: int) -> Array:
    """The kernel as a Gaussian along time for each lag, sampled once a column."""
    sigmas = np.maximum(np.arange(lags)[:, None] * math.sqrt(2 / sigma) / hop, 1e-3)
    reach = min(int(GAUSSIAN_REACH * sigmas.max()) + 1, columns)
    away = np.arange(reach) / sigmas
    weights = np.where(away <= GAUSSIAN_REACH, np.exp(-0.5 * away**2), 0)
    return xp.asarray(weights / (hop * (2 * weights.sum(axis=1, keepdims=True) - 1)), np.float32)


@cached_constant
def lags_to_rows(xp: Array, band: tuple[float, float], bins: int, lags: int) -> Array:
    lag = np.arange(lags)
    window = np.cos(np.pi / 2 * lag / lags) * np.where(lag, 2, 1)  # negative lags are the conjugates
    angle = 2 * np.pi * np.outer(np.linspace(*band, bins, endpoint=False), lag)
    return xp.asarray(np.hstack([window * np.cos(angle), window * np.sin(angle)]), np.float32)
