"""The convolutions' inner loops.

Features are ``(pixels + 1, channels)``, and the last pixel is zero. Tables of pixels give the geometry: each output's
``sources``, where the last pixel stands for the padding. Weights come in blocks of one vector of outputs.
"""

import numpy as np

from emitscope_engines.compiled import compiled
from emitscope_engines.vectors import REAL_LANES, filled, larger, load, repeated, store

PIXELS_AT_ONCE = 6
"""Their sums take twelve of AVX2's sixteen registers."""
OUTPUT_SIDE, INPUT_SIDE = 4, 6
"""Of a square that Winograd's F(4x4, 3x3) computes with 36 products for each pair of channels, in place of 144."""
POINTS = INPUT_SIDE**2
SQUARES_AT_ONCE = 2 * PIXELS_AT_ONCE
"""Their transforms stay in the second-level cache, beside the weights."""


@compiled
def convolve(
    features: np.ndarray,
    sources: np.ndarray,
    weights: np.ndarray,
    bias: np.ndarray,
    least: float,
    residual: bool,
    results: np.ndarray,
) -> None:
    """``weights`` are ``(blocks, taps, inputs, lanes)``. Sums are kept above ``least``, and may add to their pixels."""
    blocks, taps, inputs, _ = weights.shape
    outputs, last, floor = results.shape[1], len(results) - 2, filled(least)
    rows = sources.ravel()
    for first in range(0, last + 1, PIXELS_AT_ONCE):
        for block in range(blocks):
            start = load(bias, block * REAL_LANES)
            sums = start, start, start, start, start, start
            for tap in range(taps):
                at = (block * taps + tap) * inputs * REAL_LANES
                sums = _accumulate(sums, features, rows, tap * sources.shape[1] + first, weights, at, inputs)
            for pixel, total in enumerate(sums):
                at = min(first + pixel, last + 1) * outputs + block * REAL_LANES
                store(results, at, larger(total, floor) + load(features, at) if residual else larger(total, floor))
    results[-1] = 0


@compiled
def convolve_squares(
    features: np.ndarray,
    sources: np.ndarray,
    weights: np.ndarray,
    bias: np.ndarray,
    least: float,
    residual: bool,
    results: np.ndarray,
) -> None:
    """`convolve` for 3x3 kernels. ``sources`` are ``(POINTS, squares)``, and the weights' taps are transformed."""
    blocks, _, inputs, _ = weights.shape
    outputs, floor, zero, order = results.shape[1], filled(least), filled(0), np.arange(POINTS * SQUARES_AT_ONCE)
    spectra, between = np.empty(len(order) * inputs, np.float32), np.empty(POINTS * REAL_LANES, np.float32)
    products = np.empty(len(order) * REAL_LANES, np.float32)
    for first in range(0, sources.shape[1], SQUARES_AT_ONCE):
        for square in range(SQUARES_AT_ONCE):
            for lane in range(0, inputs, REAL_LANES):
                for line in range(INPUT_SIDE):
                    for point in range(line, POINTS, INPUT_SIDE):
                        at = sources[point, first + square] * inputs + lane
                        store(between, point * REAL_LANES, load(features, at))
                    at, step = line * REAL_LANES, INPUT_SIDE * REAL_LANES
                    _forward(between, at, step, between, at, step)
                for line in range(0, POINTS, INPUT_SIDE):
                    at = (line * SQUARES_AT_ONCE + square) * inputs + lane
                    _forward(between, line * REAL_LANES, REAL_LANES, spectra, at, SQUARES_AT_ONCE * inputs)
        for block in range(blocks):
            for row in range(0, len(order), PIXELS_AT_ONCE):
                point, square = divmod(row, SQUARES_AT_ONCE)
                at = (block * POINTS + point) * inputs * REAL_LANES
                sums = _accumulate((zero, zero, zero, zero, zero, zero), spectra, order, row, weights, at, inputs)
                for index, total in enumerate(sums):
                    store(products, ((square + index) * POINTS + point) * REAL_LANES, total)
            offset = load(bias, block * REAL_LANES)
            for square in range(SQUARES_AT_ONCE):
                for line in range(INPUT_SIDE):
                    sums = _inverse(products, (square * POINTS + line) * REAL_LANES, INPUT_SIDE * REAL_LANES)
                    for index, total in enumerate(sums):
                        store(between, (index * INPUT_SIDE + line) * REAL_LANES, total)
                for line in range(OUTPUT_SIDE):
                    for index, total in enumerate(_inverse(between, line * INPUT_SIDE * REAL_LANES, REAL_LANES)):
                        at = sources[(line + 1) * INPUT_SIDE + index + 1, first + square] * outputs + block * REAL_LANES
                        total = larger(total + offset, floor)
                        store(results, at, total + load(features, at) if residual else total)
    results[-1] = 0


@compiled
def gather_patches(planes: np.ndarray, side: int, features: np.ndarray) -> None:
    """Each square of ``(planes, rows, columns)`` becomes a pixel, with its values as the channels."""
    count, rows, columns = planes.shape
    patches = features[:-1].reshape(rows // side, columns // side, count * side, side)
    for row in range(rows):
        for plane in range(count):
            source, target, line = planes[plane, row], patches[row // side], plane * side + row % side
            for patch in range(columns // side):
                for index in range(side):
                    target[patch, line, index] = source[patch * side + index]
    features[-1] = 0


@compiled
def _accumulate(
    sums: tuple, values: np.ndarray, rows: np.ndarray, first: int, weights: np.ndarray, at: int, count: int
) -> tuple:
    """Adds six rows' products with one block of weights. They are ``rows[first:]`` of ``values``, ``count`` wide."""
    a, b, c, d, e, f = sums
    r0, r1, r2 = rows[first] * count, rows[first + 1] * count, rows[first + 2] * count
    r3, r4, r5 = rows[first + 3] * count, rows[first + 4] * count, rows[first + 5] * count
    for index in range(count):
        weight = load(weights, at + index * REAL_LANES)
        a, b = a + weight * repeated(values, r0 + index), b + weight * repeated(values, r1 + index)
        c, d = c + weight * repeated(values, r2 + index), d + weight * repeated(values, r3 + index)
        e, f = e + weight * repeated(values, r4 + index), f + weight * repeated(values, r5 + index)
    return a, b, c, d, e, f


@compiled
def _forward(source: np.ndarray, first: int, step: int, target: np.ndarray, at: int, stride: int) -> None:
    """Winograd's transform of six inputs, for the points 0, ±1, ±2 and infinity."""
    a, b, c = load(source, first), load(source, first + step), load(source, first + 2 * step)
    d, e, f = load(source, first + 3 * step), load(source, first + 4 * step), load(source, first + 5 * step)
    four = filled(4)
    even, odd, far_even, far_odd = e - four * c, d - four * b, e - c, d - b
    store(target, at, four * (a - c) + far_even)
    store(target, at + stride, even + odd)
    store(target, at + 2 * stride, even - odd)
    store(target, at + 3 * stride, far_even + filled(2) * far_odd)
    store(target, at + 4 * stride, far_even - filled(2) * far_odd)
    store(target, at + 5 * stride, f - d - four * far_odd)


@compiled
def _inverse(source: np.ndarray, first: int, step: int) -> tuple:
    """The four outputs that six products give."""
    a, b, c = load(source, first), load(source, first + step), load(source, first + 2 * step)
    d, e, f = load(source, first + 3 * step), load(source, first + 4 * step), load(source, first + 5 * step)
    even, odd, far_even, far_odd = b + c, b - c, d + e, d - e
    return a + even + far_even, odd + filled(2) * far_odd, even + filled(4) * far_even, odd + filled(8) * far_odd + f
