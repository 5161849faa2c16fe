"""The inner loop of the Choi-Williams distribution, for the CPU and, in lag_products.cu, for the GPU."""

import numpy as np

from emitscope.dsp.arrays import Array, array_module, on_gpu
from emitscope.dsp.cuda import cuda_kernel
from emitscope_engines.compiled import compiled
from emitscope_engines.vectors import REAL_LANES, filled, load, store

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
    margin = 8 * ((lags // 2 + 1) // hop // 8 + 1)  # which keeps the loads aligned
    return np.zeros((2, hop, -(-blocks // REAL_LANES) * REAL_LANES + 2 * margin), np.float32), margin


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
    sums, places = np.empty((2 * lags + 2, row), np.float32), np.empty(hop + lags + 1, np.int64)
    for offset in range(len(places)):
        block, phase = divmod(margin * hop + offset - lags // 2, hop)
        places[offset] = phase * row + block
    for first in range(0, blocks, REAL_LANES):
        for lag in range(0, lags, 2):
            for index, total in enumerate(_two_lags(phases, places, first, lags // 2 + lag // 2, lags // 2 - lag // 2)):
                store(sums, (2 * lag + index) * row + first, total)
    for lag in range(lags):
        for part in range(2):
            out, summed = smoothed[part * lags + lag], sums[2 * lag + part]
            out[:] = 0
            for away in range(1 - reach, reach):
                weight, target, source = weights[lag, abs(away)], np.uint64(max(away, 0)), np.uint64(max(-away, 0))
                for at in range(np.uint64(blocks - abs(away) if weight else 0)):
                    out[target + at] += weight * summed[source + at]


@compiled
def _two_lags(phases: np.ndarray, places: np.ndarray, first: int, ahead: int, behind: int) -> tuple:
    """Real and imaginary sums, in one vector of blocks, for an even lag and the next. They share the early samples."""
    _, hop, row = phases.shape
    real = imag = next_real = next_imag = filled(0)
    for phase in range(np.uint64(hop)):
        early, late = first + places[phase + np.uint64(behind)], first + places[phase + np.uint64(ahead)]
        a, b = load(phases, early), load(phases, early + hop * row)
        c, d = load(phases, late), load(phases, late + hop * row)
        real, imag = real + c * a + d * b, imag + d * a - c * b
        later = first + places[phase + np.uint64(ahead + 1)]
        c, d = load(phases, later), load(phases, later + hop * row)
        next_real, next_imag = next_real + c * a + d * b, next_imag + d * a - c * b
    return real, imag, next_real, next_imag
