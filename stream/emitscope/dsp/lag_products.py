"""The inner loop of the Choi-Williams distribution, for the CPU and, in lag_products.cu, for the GPU."""

from functools import cache
from importlib.resources import files

import numba
import numpy as np

from emitscope.dsp.arrays import Array, array_module, on_gpu

THREADS_PER_BLOCK = 128


def smoothed_lag_products(sequences: Array, hop: int, weights: Array) -> Array:
    """Sum ``x[n + ceil(lag/2)] * conj(x[n - floor(lag/2)])`` over blocks of ``hop``, then smooth across blocks.

    Args:
        sequences: complex64, shape ``(sequences, length)``; zero beyond their ends.
        hop: Samples in a block. The last block may be short.
        weights: float32, shape ``(lags, reach)``: each lag's weight for a block 0, 1, ... blocks away.

    Returns:
        float32, shape ``(sequences, 2 * lags, blocks)``: the real parts, then the imaginary ones.
    """
    xp = array_module(sequences)
    sequences = xp.ascontiguousarray(sequences)
    (count, length), (lags, reach) = sequences.shape, weights.shape
    blocks = -(-length // hop)
    smoothed = xp.empty((count, 2 * lags, blocks), np.float32)
    if not on_gpu(sequences):
        _on_cpu(sequences, hop, weights, smoothed)
    elif count:
        sums = xp.empty((count, lags, blocks), np.complex64)
        launch = (-(-sums.size // THREADS_PER_BLOCK),), (THREADS_PER_BLOCK,)
        shape = np.int64(sums.size), np.int32(lags), np.int32(blocks)
        _kernel("sum_lag_products")(*launch, (sequences, sums, *shape, np.int32(length), np.int32(hop)))
        _kernel("smooth_lag_products")(*launch, (sums, weights, smoothed, *shape, np.int32(reach)))
    return smoothed


@cache
def _kernel(name: str) -> Array:
    import cupy

    return cupy.RawKernel(files("emitscope.dsp").joinpath("lag_products.cu").read_text(), name)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _on_cpu(sequences: np.ndarray, hop: int, weights: np.ndarray, smoothed: np.ndarray) -> None:
    lags, reach = weights.shape
    blocks = smoothed.shape[2]
    margin = lags // 2 // hop + 1
    # Sample n lies at [n % hop, n // hop], so that the innermost loops run across blocks and vectorise.
    real = np.zeros((hop, blocks + 2 * margin), np.float32)
    imag = np.zeros_like(real)
    sums = np.empty((2, blocks), np.float32)
    sum_real, sum_imag = sums[0], sums[1]
    for index in range(len(sequences)):
        for phase in range(hop):
            strided, row_real, row_imag = sequences[index, phase::hop], real[phase, margin:], imag[phase, margin:]
            for block in range(len(strided)):
                row_real[block], row_imag[block] = strided[block].real, strided[block].imag
        for lag in range(lags):
            sums[:] = 0
            for phase in range(hop):
                late_block, late = divmod(margin * hop + phase + (lag + 1) // 2, hop)
                early_block, early = divmod(margin * hop + phase - lag // 2, hop)
                a, b = real[late, late_block:], imag[late, late_block:]
                c, d = real[early, early_block:], imag[early, early_block:]
                for block in range(blocks):
                    sum_real[block] += a[block] * c[block] + b[block] * d[block]
                    sum_imag[block] += b[block] * c[block] - a[block] * d[block]
            for part in range(2):
                out = smoothed[index, part * lags + lag]
                out[:] = 0
                for away in range(1 - reach, reach):
                    weight = weights[lag, abs(away)]
                    if weight != 0:
                        target, source = out[max(away, 0) :], sums[part, max(-away, 0) :]
                        for block in range(blocks - abs(away)):
                            target[block] += weight * source[block]
