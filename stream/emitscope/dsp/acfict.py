"""Repeated-autocorrelation images (ACFICT, the autocorrelation feature image construction technique)."""

import numpy as np
import scipy.fft

from emitscope.dsp.arrays import Array, array_module, as_samples, fft_module, power
from emitscope.dsp.cwd import cwd
from emitscope.dsp.cyclic import take_band

IMAGE_SIZE = 64


def acfict(samples: Array, repeats: int = 3, size: int = IMAGE_SIZE, *, sigma: float = 1.0) -> Array:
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
        sequence = _autocorrelation(_peak_of_one(sequence))
        sequences.append(sequence)
    return _spanning_one(cwd(xp.stack(sequences, axis=-2), size, size, sigma=sigma))


def pulse_images(pulses: Array, repeats: int) -> Array:
    """`acfict`'s images or, with no repeats, the one plain CWD that the paper compares them with, scaled alike."""
    if repeats:
        return acfict(pulses, repeats)
    return _spanning_one(cwd(_peak_of_one(pulses)[..., None, :], IMAGE_SIZE, IMAGE_SIZE))


def network_images(windows: Array, repeats: int) -> Array:
    """`pulse_images` of ``(count, length)`` complex windows, each with its strongest frequency moved to zero.

    The paper's carriers lie within a twelfth of the band, so its networks need not learn each shape at every row.
    """
    xp, length = array_module(windows), windows.shape[-1]
    windows = _peak_of_one(windows)
    strongest = abs(fft_module(windows).fft(windows, 2 * length)).argmax(axis=-1)
    turn = xp.exp(-1j * np.pi / length * xp.arange(2 * length)).astype(np.complex64)
    return pulse_images(windows * turn[strongest[:, None] * xp.arange(length) % (2 * length)], repeats)


def _spanning_one(images: Array) -> Array:
    images -= images.min(axis=(-2, -1), keepdims=True)
    return _scale_to_one(images, images.max(axis=(-2, -1), keepdims=True)).astype(np.float32, copy=False)


def _peak_of_one(sequence: Array) -> Array:
    return _scale_to_one(sequence, abs(sequence).max(axis=-1, keepdims=True))


def _autocorrelation(sequence: Array) -> Array:
    fft, length = fft_module(sequence), sequence.shape[-1]
    forward, inverse = (fft.fft, fft.ifft) if sequence.dtype.kind == "c" else (fft.rfft, fft.irfft)
    size = scipy.fft.next_fast_len(length + length // 2)  # the kept lags then never wrap
    return take_band(inverse(power(forward(sequence, size)), size), -(length // 2), length, wrap=True)


def _scale_to_one(values: Array, peaks: Array) -> Array:
    return values / (peaks + (peaks == 0))
