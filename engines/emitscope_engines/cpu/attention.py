"""The inner loop of attention along frequency. Its features are laid out as the convolutions' are."""

import numpy as np

from emitscope_engines.compiled import compiled
from emitscope_engines.elementary import exp
from emitscope_engines.vectors import REAL_LANES, filled, larger, load, repeated, store


@compiled
def attend(projected: np.ndarray, preference: np.ndarray, offsets: np.ndarray, found: np.ndarray) -> None:
    """From each pixel's queries, keys and values to each head's mean value, mean offset and mean distance.

    ``preference`` is ``(heads, keys, queries)``, and ``offsets`` ``(keys, queries)``. Each lane takes one query.
    """
    heads, rows, _ = preference.shape
    columns, channels = (len(projected) - 1) // rows, projected.shape[1]
    width, zero = channels // 3 // heads, filled(0)
    lanes, weights = np.empty((width + 3, REAL_LANES), np.float32), np.empty(rows * REAL_LANES, np.float32)
    for column in range(columns):
        for head in range(heads):
            keys = column * channels + (heads + head) * width
            for first in range(0, rows, REAL_LANES):
                for lane in range(REAL_LANES):
                    for index in range(width):
                        lanes[index, lane] = projected[(first + lane) * columns + column, head * width + index]
                _products(lanes, width, projected, keys, 1, columns * channels, weights, rows)
                highest = filled(-np.inf)
                for key in range(rows):
                    score = load(weights, key * REAL_LANES) + load(preference, (head * rows + key) * rows + first)
                    store(weights, key * REAL_LANES, score)
                    highest = larger(highest, score)
                for key in range(rows):
                    store(weights, key * REAL_LANES, load(weights, key * REAL_LANES) - highest)
                for at in range(len(weights)):
                    weights[at] = exp(weights[at])
                _products(weights, rows, projected, keys + heads * width, columns * channels, 1, lanes, width)
                moved, distance, total = zero, zero, zero
                for key in range(rows):
                    weight, offset = load(weights, key * REAL_LANES), load(offsets, key * rows + first)
                    moved, distance = moved + weight * offset, distance + weight * larger(offset, zero - offset)
                    total = total + weight
                for index, sums in enumerate((moved, distance, total)):
                    store(lanes, (width + index) * REAL_LANES, sums)
                for lane in range(REAL_LANES):
                    pixel, scale = (first + lane) * columns + column, np.float32(1) / lanes[-1, lane]
                    for index in range(width + 2):
                        found[pixel, head * (width + 2) + index] = lanes[index, lane] * scale


@compiled
def _products(
    vectors: np.ndarray, terms: int, matrix: np.ndarray, first: int, step: int, pitch: int, sums: np.ndarray, count: int
) -> None:
    """Sum ``n`` is of vector ``t`` times the value at ``first + t * step + n * pitch``. ``count`` is in fours."""
    for index in range(0, count, 4):
        a = b = c = d = filled(0)
        for term in range(terms):
            vector, at = load(vectors, term * REAL_LANES), first + term * step + index * pitch
            a, b = a + vector * repeated(matrix, at), b + vector * repeated(matrix, at + pitch)
            c, d = c + vector * repeated(matrix, at + 2 * pitch), d + vector * repeated(matrix, at + 3 * pitch)
        for offset, total in enumerate((a, b, c, d)):
            store(sums, (index + offset) * REAL_LANES, total)
