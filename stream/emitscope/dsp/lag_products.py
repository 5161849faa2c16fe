"""The inner loop of the Choi-Williams distribution, for the CPU and, in lag_products.cu, for the GPU."""

import numpy as np

from emitscope.dsp.arrays import Array, array_module, on_gpu
from emitscope.dsp.cuda import cuda_kernel
from emitscope_engines.compiled import compiled

THREADS_PER_BLOCK = 128
_VECTOR = 8
"""Floats in an aligned load."""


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
        cuda_kernel("lag_products.cu", "sum_lag_products")(
            *launch, (sequences, sums, *shape, np.int32(length), np.int32(hop))
        )
        cuda_kernel("lag_products.cu", "smooth_lag_products")(
            *launch, (sums, weights, smoothed, *shape, np.int32(reach))
        )
    return smoothed


@compiled
def _on_cpu(sequences: np.ndarray, hop: int, weights: np.ndarray, smoothed: np.ndarray) -> None:
    phases, margin = empty_phases(hop, smoothed.shape[2], len(weights))
    for index in range(len(sequences)):
        split_into_phases(sequences[index], phases, margin)
        products_of_phases(phases, margin, weights, smoothed[index])


@compiled
def empty_phases(hop: int, blocks: int, lags: int) -> tuple[np.ndarray, int]:
    """Room for `split_into_phases`, and the blocks of zeros on each side."""
    margin = (lags // 2 // hop // _VECTOR + 1) * _VECTOR
    return np.zeros((2, hop, -(-blocks // _VECTOR) * _VECTOR + 2 * margin), np.float32), margin


@compiled
def split_into_phases(sequence: np.ndarray, phases: np.ndarray, margin: int) -> None:
    """Sample n goes to ``[real or imaginary, n % hop, margin + n // hop]``, so that loops across blocks vectorise."""
    hop = phases.shape[1]
    # Indices are unsigned: a signed one costs a test for wrapping.
    for block in range(-(-len(sequence) // hop)):
        first, column = np.uint64(block * hop), np.uint64(margin + block)
        for phase in range(np.uint64(min(hop, len(sequence) - block * hop))):
            sample = sequence[first + phase]
            phases[0, phase, column], phases[1, phase, column] = sample.real, sample.imag


@compiled
def products_of_phases(phases: np.ndarray, margin: int, weights: np.ndarray, smoothed: np.ndarray) -> None:
    """One sequence's `smoothed_lag_products`."""
    (lags, reach), blocks, (_, hop, row) = weights.shape, smoothed.shape[1], phases.shape
    real, imag = phases[0].ravel(), phases[1].ravel()
    sums, places = np.empty((2, blocks), np.float32), np.empty(hop + lags + 1, np.uint64)
    sum_real, sum_imag = sums[0], sums[1]
    for offset in range(len(places)):
        block, phase = divmod(margin * hop + offset - lags // 2, hop)
        places[offset] = phase * row + block
    for lag in range(lags):
        sums[:] = 0
        ahead, behind = lags // 2 + (lag + 1) // 2, lags // 2 - lag // 2
        for phase in range(0, hop - 1, 2):  # two at a time halves the stores
            late, early = places[phase + ahead], places[phase + behind]
            next_late, next_early = places[phase + ahead + 1], places[phase + behind + 1]
            for at in range(np.uint64(blocks)):
                a, b, c, d = real[late + at], imag[late + at], real[early + at], imag[early + at]
                e, f, g, h = real[next_late + at], imag[next_late + at], real[next_early + at], imag[next_early + at]
                sum_real[at] += a * c + b * d + e * g + f * h
                sum_imag[at] += b * c - a * d + f * g - e * h
        late, early = places[hop - 1 + ahead], places[hop - 1 + behind]
        for at in range(np.uint64(blocks * (hop % 2))):
            sum_real[at] += real[late + at] * real[early + at] + imag[late + at] * imag[early + at]
            sum_imag[at] += imag[late + at] * real[early + at] - real[late + at] * imag[early + at]
        for part in range(2):
            out, summed = smoothed[part * lags + lag], sums[part]
            out[:] = 0
            for away in range(1 - reach, reach):
                weight, target, source = weights[lag, abs(away)], np.uint64(max(away, 0)), np.uint64(max(-away, 0))
                for at in range(np.uint64(blocks - abs(away) if weight else 0)):
                    out[target + at] += weight * summed[source + at]
