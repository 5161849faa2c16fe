"""The CPU's inner loops for the detector's image. image.cu has the GPU's, and the tests a plain twin of both."""

import numpy as np

from emitscope.dsp.lag_products import empty_phases, products_of_phases, split_into_phases
from emitscope_engines.compiled import compiled
from emitscope_engines.elementary import log


@compiled
def tapered_bands(means: np.ndarray, first: int, count: int, taper: np.ndarray, wraps: bool) -> np.ndarray:
    """Some rows of `band_bank`, before their IFFT."""
    length = len(taper)
    bands = np.empty((count, length), np.complex64)
    for band in range(count):
        for quarter in range(4):  # none straddles an end of the means
            start, offset = (2 * (first + band) + quarter - 1) * length // 4, quarter * length // 4
            gain = np.float32(wraps or 0 <= start < len(means))
            source, target = means[start % len(means) :].view(np.float32), bands[band, offset:].view(np.float32)
            fade = taper[offset:]
            for at in range(length // 4):
                target[2 * at] = source[2 * at] * fade[at] * gain
                target[2 * at + 1] = source[2 * at + 1] * fade[at] * gain
    return bands


@compiled
def draw_bands(
    sequences: np.ndarray, weights: np.ndarray, to_rows: np.ndarray, window: np.ndarray, planes: np.ndarray, row: int
) -> None:
    """Fills both planes with powers, from that row up."""
    rows, columns, hop = len(to_rows), planes.shape[2], len(window) // 2
    phases, margin = empty_phases(hop, columns, len(weights))
    products, folded = np.empty((2 * len(weights), columns), np.float32), np.empty((2, hop, columns), np.float32)
    for band in range(len(sequences)):
        first = row + band * rows
        split_into_phases(sequences[band], phases, margin)
        products_of_phases(phases, margin, weights, products)
        _multiply(to_rows, products, planes[0, first : first + rows])
        _fold(phases, margin, window, folded)
        _butterflies(folded)
        for index in range(rows):
            at = _reversed_bits(hop // 4 + index, hop)
            real, imag, powers = folded[0, at], folded[1, at], planes[1, first + index]
            for column in range(columns):
                powers[column] = real[column] * real[column] + imag[column] * imag[column]


@compiled
def compress(planes: np.ndarray, floor: np.ndarray, usual: np.float32, filled: int) -> None:
    """To ``arcsinh(CWD / floor - 1) / 2`` and ``log(spectrogram / usual + 1/2) / 4``."""
    one, half, quarter = np.float32(1), np.float32(1 / 2), np.float32(1 / 4)
    for row in range(planes.shape[1]):
        distribution, spectrogram, scale = planes[0, row], planes[1, row], one / floor[row]
        for column in range(filled):
            excess = distribution[column] * scale - one
            distribution[column] = log(abs(excess) + np.sqrt(excess * excess + one)) * (half if excess > 0 else -half)
        for column in range(filled):
            spectrogram[column] = log(spectrogram[column] / usual + half) * quarter
        distribution[filled:], spectrogram[filled:] = 0, 0


@compiled
def largest_size(values: np.ndarray) -> np.float32:
    """Of finite floats, whose sizes are in the order of their bits."""
    bits, largest = values.view(np.int32), np.int32(0)
    for at in range(len(bits)):
        largest = max(largest, np.int32(bits[at] & 0x7FFFFFFF))
    return np.int32(largest).view(np.float32)


@compiled
def _multiply(matrix: np.ndarray, values: np.ndarray, product: np.ndarray) -> None:
    """BLAS would start threads, which then spin on the cores that the networks need."""
    for row in range(len(matrix)):
        out = product[row]
        out[:] = 0
        for term in range(0, len(values), 4):
            a, b, c, d = matrix[row, term], matrix[row, term + 1], matrix[row, term + 2], matrix[row, term + 3]
            for at in range(len(out)):
                pair = a * values[term, at] + b * values[term + 1, at]
                out[at] += pair + c * values[term + 2, at] + d * values[term + 3, at]


@compiled
def _fold(phases: np.ndarray, margin: int, window: np.ndarray, folded: np.ndarray) -> None:
    """Each column's windowed samples, with the window's two halves added."""
    _, hop, columns = folded.shape
    for part in range(2):
        for index in range(hop):
            block, phase = divmod(margin * hop + index - hop // 2, hop)
            source, target = phases[part, phase, block:], folded[part, index]
            early, late = window[index], window[index + hop]
            for column in range(columns):
                target[column] = early * source[column] + late * source[column + 1]


@compiled
def _butterflies(values: np.ndarray) -> None:
    """The FFT down each column of ``(real or imaginary, length, columns)``, in place and in bit-reversed order."""
    _, length, columns = values.shape
    span = length // 2
    while span:
        for step in range(span):
            cosine, sine = np.float32(np.cos(np.pi * step / span)), np.float32(-np.sin(np.pi * step / span))
            for upper in range(step, length, 2 * span):
                a, b, c, d = values[0, upper], values[1, upper], values[0, upper + span], values[1, upper + span]
                for at in range(columns):
                    real, imag = a[at] - c[at], b[at] - d[at]
                    a[at], b[at] = a[at] + c[at], b[at] + d[at]
                    c[at], d[at] = real * cosine - imag * sine, real * sine + imag * cosine
        span //= 2


@compiled
def _reversed_bits(index: int, length: int) -> int:
    result = 0
    while length > 1:
        result, index, length = 2 * result + index % 2, index // 2, length // 2
    return result
