"""Cyclic means, and the short sequences that an IFFT of adjacent ones gives."""

import numpy as np

from emitscope.dsp.arrays import (
    Array,
    array_module,
    as_samples,
    cached_constant,
    fft_module,
    on_gpu,
    pad_time,
    sliding_windows,
)
from emitscope.dsp.fft import ifft

BANK_FLAT_FRACTION = 0.6


def cyclic_mean(samples: Array, *, one_sided: bool = False, resolution: int | None = None) -> Array:
    """First-order cyclic means along the last axis: ``M[m] = mean(x[n] * exp(-2j*pi*m*n/N))``.

    Args:
        samples: Real or complex, shape ``(..., N)``, NumPy or CuPy.
        one_sided: For real samples, keep only the ``N//2 + 1`` frequencies from 0 to half the rate.
        resolution: That many evenly spread cyclic frequencies in place of ``N``: in the exponent and in what follows,
            read it for ``N``. This averages blocks of that length, so only what repeats with them is kept.

    Returns:
        Complex, shape ``(..., N)``, for the cyclic frequencies ``m/N`` cycles per sample, ``m = 0 .. N-1``.
    """
    samples = as_samples(samples)
    if one_sided and samples.dtype.kind == "c":
        raise ValueError("one_sided needs real samples")
    if resolution is not None:
        if resolution < 1:
            raise ValueError(f"resolution must be at least 1, not {resolution}")
        *batch, length = samples.shape
        blocks = -(-length // resolution)
        padded = pad_time(samples, 0, blocks * resolution - length)
        samples = padded.reshape(*batch, blocks, resolution).mean(axis=-2) * (blocks * resolution / length)
    fft = fft_module(samples)
    return (fft.rfft if one_sided else fft.fft)(samples, norm="forward")


def cyclic_ifft(means: Array, first: int, count: int) -> Array:
    """The short sequence that ``count`` adjacent cyclic means hold: their band, and ``count/N`` of the noise.

    ``y[i] = sum(M[(first + k) % N] * exp(2j*pi*k*i/count) for k in range(count))``

    Args:
        means: From `cyclic_mean`, shape ``(..., N)``.
        first: Index of the band's lowest cyclic frequency, which moves to 0. It may be negative.
        count: The band's width in cyclic frequencies, and the result's length.

    Returns:
        Complex, shape ``(..., count)``, spanning the same time as the original samples.
    """
    means = as_samples(means)
    if not 1 <= count <= means.shape[-1]:
        raise ValueError(f"count must be from 1 to {means.shape[-1]}, not {count}")
    return _inverse(take_band(means, first, count, wrap=True))


def take_band(means: Array, first: int, count: int, *, wrap: bool) -> Array:
    """``means[..., first : first + count]``; past either end it wraps round, or holds zeros."""
    total = means.shape[-1]
    if wrap:
        first %= total
    inside = means[..., max(first, 0) : first + count]
    before, after = max(-first, 0), max(first + count - total, 0)
    if before == after == 0:
        return inside
    if wrap:
        laps, rest = divmod(after, total)
        return array_module(means).concatenate([inside, *[means] * laps, means[..., :rest]], axis=-1)
    return pad_time(inside, before, after)


def tapered_ifft(bands: Array, flat_fraction: float) -> Array:
    """IFFT of bands whose edges roll off, so that a strong signal does not ring through time."""
    return _inverse(bands * taper(array_module(bands), bands.shape[-1], flat_fraction), overwrite=True)


def band_bank(means: Array, bands: int, *, wrap: bool) -> Array:
    """Tile ``(..., M)`` means into ``(..., bands, 2*M/bands)`` sequences, twice oversampled.

    A band's own frequencies lie from 1/4 to 3/4 cycles per sample of its sequence.
    """
    total = means.shape[-1]
    step = total // bands
    widened = take_band(means, -step // 2, total + step, wrap=wrap)
    return tapered_ifft(sliding_windows(widened, 2 * step, step), BANK_FLAT_FRACTION)


def analytic(samples: Array) -> Array:
    """The positive frequencies of real samples, at the same rate and power."""
    length = samples.shape[-1]
    means = cyclic_mean(samples, one_sided=True)
    means[..., 1 : (length + 1) // 2] *= 2**0.5
    return _inverse(pad_time(means, 0, length - means.shape[-1]), overwrite=True)


def _inverse(means: Array, overwrite: bool = False) -> Array:
    if not on_gpu(means) and means.ndim == 1:
        return ifft(means)
    return fft_module(means).ifft(means, norm="forward", overwrite_x=overwrite)


@cached_constant
def taper(xp: Array, length: int, flat_fraction: float) -> Array:
    from_edge = 1 - np.abs(np.linspace(-1, 1, length, endpoint=False, dtype=np.float32))
    return xp.asarray(np.sin(np.pi / 2 * np.minimum(from_edge / (1 - flat_fraction), 1)) ** 2)
