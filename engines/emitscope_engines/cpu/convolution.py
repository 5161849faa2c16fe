"""One convolution, with its weights and its geometry laid out for the kernels."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from emitscope_engines.cpu import kernels
from emitscope_engines.vectors import REAL_LANES

_WINOGRAD_TAPS = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
CACHE_LINE_FLOATS = 16


class Features(NamedTuple):
    values: np.ndarray
    """As the kernels take them."""
    rows: int
    columns: int

    @classmethod
    def blank(cls, rows: int, columns: int, channels: int) -> "Features":
        """Only the padding's pixel is set."""
        values = _aligned(rows * columns + 1, channels)
        values[-1] = 0
        return cls(values, rows, columns)

    @property
    def image(self) -> np.ndarray:
        """A view: ``(rows, columns, channels)``."""
        return self.values[:-1].reshape(self.rows, self.columns, -1)


class Convolution:
    """Of weights ``(outputs, inputs, rows, columns)``. It keeps the size, divided by the stride."""

    def __init__(self, weights: np.ndarray, bias: np.ndarray, *, stride: int = 1, relu: bool = True) -> None:
        self._kernel, self._stride, self._least = weights.shape[2:], stride, 0.0 if relu else -np.inf
        self._winograd = self._kernel == (3, 3) and stride == 1
        taps = weights.reshape(*weights.shape[:2], -1)
        if self._winograd:
            taps = taps @ np.kron(_WINOGRAD_TAPS, _WINOGRAD_TAPS).T
        spare = -len(bias) % REAL_LANES
        taps = np.pad(taps, [(0, spare), (0, 0), (0, 0)])
        blocks = taps.reshape(-1, REAL_LANES, *taps.shape[1:]).transpose(0, 3, 2, 1)
        self._weights, self._bias = _aligned(*blocks.shape), np.pad(bias, (0, spare))
        self._weights[:] = blocks

    def __call__(self, features: Features, *, residual: bool = False) -> Features:
        """Its channels are rounded up to whole vectors."""
        _, rows, columns = features
        results = Features.blank(rows // self._stride, columns // self._stride, len(self._bias))
        if self._winograd:
            run, window, step = kernels.convolve_squares, (kernels.INPUT_SIDE,) * 2, kernels.OUTPUT_SIDE
        else:
            run, window, step = kernels.convolve, self._kernel, self._stride
        sources = _sources(rows, columns, self._kernel, window, step)
        run(features.values, sources, self._weights, self._bias, self._least, residual, results.values)
        return results


@lru_cache(maxsize=128)
def _sources(rows: int, columns: int, kernel: tuple[int, int], window: tuple[int, int], step: int) -> np.ndarray:
    """``(pixels of a window, windows)``, with enough windows of padding to fill the kernels' last round."""
    padding = rows * columns
    margins = [(size // 2, size // 2 + -length % step) for size, length in zip(kernel, (rows, columns), strict=True)]
    pixels = np.pad(np.arange(padding).reshape(rows, columns), margins, constant_values=padding)
    windows = sliding_window_view(pixels, window)[::step, ::step].reshape(-1, window[0] * window[1])
    return np.pad(windows, [(0, -len(windows) % kernels.SQUARES_AT_ONCE), (0, 0)], constant_values=padding).T.copy()


def _aligned(*shape: int) -> np.ndarray:
    """No vector then straddles two cache lines."""
    count = math.prod(shape)
    room = np.empty(count + CACHE_LINE_FLOATS, np.float32)
    return room[-room.ctypes.data // room.itemsize % CACHE_LINE_FLOATS :][:count].reshape(shape)
