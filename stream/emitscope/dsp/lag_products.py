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
    # Indices are flat and unsigned: a slice costs a reference count, and a signed index a test for wrapping.
    row = blocks + 2 * margin
    real, imag = np.zeros(hop * row, np.float32), np.zeros(hop * row, np.float32)
    sums = np.empty((2, blocks), np.float32)
    sum_real, sum_imag = sums[0], sums[1]
    for index in range(len(sequences)):
        for block in range(blocks):
            for phase in range(min(hop, sequences.shape[1] - block * hop)):
                sample, to = sequences[index, np.uint64(block * hop + phase)], np.uint64(phase * row + margin + block)
                real[to], imag[to] = sample.real, sample.imag
        for lag in range(lags):
            sums[:] = 0
            for phase in range(hop):
                late_block, late_phase = divmod(margin * hop + phase + (lag + 1) // 2, hop)
                early_block, early_phase = divmod(margin * hop + phase - lag // 2, hop)
                late, early = np.uint64(late_phase * row + late_block), np.uint64(early_phase * row + early_block)
                for at in range(np.uint64(blocks)):
                    a, b, c, d = real[late + at], imag[late + at], real[early + at], imag[early + at]
                    sum_real[at] += a * c + b * d
                    sum_imag[at] += b * c - a * d
            for part in range(2):
                out, summed = smoothed[index, part * lags + lag], sums[part]
                out[:] = 0
                for away in range(1 - reach, reach):
                    weight, target, source = weights[lag, abs(away)], np.uint64(max(away, 0)), np.uint64(max(-away, 0))
                    for at in range(np.uint64(blocks - abs(away) if weight else 0)):
                        out[target + at] += weight * summed[source + at]
