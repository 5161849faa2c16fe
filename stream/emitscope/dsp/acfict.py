"""Repeated-autocorrelation images (ACFICT, the autocorrelation feature image construction technique)."""

import numpy as np
import scipy.fft

from emitscope.dsp.arrays import Array, array_module, as_samples, fft_module, power
from emitscope.dsp.cwd import cwd
from emitscope.dsp.cyclic import take_band


def acfict(samples: Array, repeats: int = 3, size: int = 64, *, sigma: float = 1.0) -> Array:
    """CWD images of a pulse's autocorrelation, of that sequence's autocorrelation, and so on.

    Each step keeps the ``N`` central lags, ``k = -(N//2) ..``, of ``R[k] = sum(y[n] * conj(y[n-k]))``.

    Args:
        samples: Real or complex, shape ``(..., N)``, NumPy or CuPy.
        repeats: Autocorrelations, one image each.
        size: Rows and columns of an image, laid out as by `cwd`.
        sigma: As for `cwd`.

    Returns:
        float32, shape ``(..., repeats, size, size)``, each image scaled to span 0 to 1.
    """
    sequence = as_samples(samples)
    if repeats < 1:
        raise ValueError(f"repeats must be at least 1, not {repeats}")
    xp = array_module(sequence)
    sequences = []
    for _ in range(repeats):
        sequence = _autocorrelation(_scale_to_one(sequence, abs(sequence).max(axis=-1, keepdims=True)))
        sequences.append(sequence)
    images = cwd(xp.stack(sequences, axis=-2), size, size, sigma=sigma)
    images -= images.min(axis=(-2, -1), keepdims=True)
    return _scale_to_one(images, images.max(axis=(-2, -1), keepdims=True)).astype(np.float32, copy=False)


def _autocorrelation(sequence: Array) -> Array:
    fft, length = fft_module(sequence), sequence.shape[-1]
    forward, inverse = (fft.fft, fft.ifft) if sequence.dtype.kind == "c" else (fft.rfft, fft.irfft)
    size = scipy.fft.next_fast_len(length + length // 2)  # the kept lags then never wrap
    return take_band(inverse(power(forward(sequence, size)), size), -(length // 2), length, wrap=True)


def _scale_to_one(values: Array, peaks: Array) -> Array:
    return values / (peaks + (peaks == 0))
