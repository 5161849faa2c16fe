"""The default chain: a tile's cyclic means, a bank of IFFTs, and the CWD of each band."""

from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
import scipy.fft

from emitscope.dsp import image_kernels as kernels
from emitscope.dsp.arrays import Array
from emitscope.dsp.cwd import lags_to_rows, smoothing_weights
from emitscope.dsp.cyclic import BANK_FLAT_FRACTION, taper
from emitscope.dsp.fft import fft, ifft
from emitscope.dsp.image_floor import row_floors
from emitscope.dsp.resident import device_of, download, twin_of

ROWS = 512
BANDS = 32
LAGS = 16
SIGMA = 1.0
COLUMN_MULTIPLE = 32
"""The detector halves time five times."""
EDGE_RAMP = 96
"""Samples faded at each end of a tile, whose cut would otherwise splash across the band."""
SETTINGS = {"chain": "cyclic-ifft-cwd/1", "rows": ROWS, "bands": BANDS, "lags": LAGS, "sigma": SIGMA}
"""What a detector's weights must have been trained with."""

BAND_ROWS = ROWS // BANDS
BAND_HOP = 2 * BAND_ROWS
"""A band's samples in one column."""
USUAL_RANK = ROWS // 4
"""Of the rows' floors: the one that stands for the whole tile's."""
FEWEST_DC_COLUMNS = 4
"""Fewer are too short to tell a receiver's DC offset from a burst."""
_CACHED_COLUMNS = 1024
"""Of all the bands that are drawn in one go."""


@dataclass(frozen=True)
class Grid:
    """Where an image's pixels lie. Row ``r`` is centred on frequency ``r``; column ``c`` spans ``c`` to ``c + 1``."""

    real: bool
    samples: int

    @property
    def samples_per_column(self) -> int:
        return 2 * ROWS if self.real else ROWS

    @property
    def filled_columns(self) -> int:
        return -(-self.samples // self.samples_per_column)

    @property
    def columns(self) -> int:
        return -(-self.filled_columns // COLUMN_MULTIPLE) * COLUMN_MULTIPLE

    @property
    def dc_row(self) -> int:
        return 0 if self.real else ROWS // 2

    def row(self, cycles_per_sample: Array) -> Array:
        return cycles_per_sample * self.samples_per_column + self.dc_row

    def frequency(self, row: Array) -> Array:
        """In cycles per sample."""
        return (row - self.dc_row) / self.samples_per_column


@dataclass(frozen=True)
class TileMeans:
    grid: Grid
    values: Array
    """ROWS * columns cyclic means of the tile scaled to a peak of 1, from the lowest frequency up."""

    def power(self) -> float:
        with device_of(self.values):
            return float(sum_of_squares(self.values.view(np.float32)))


@dataclass(frozen=True)
class TileImage:
    """A preprocessed tile. Its means and planes stay where they were made, on the host or on a GPU."""

    means: TileMeans
    planes: Array
    """(2, ROWS, columns): the CWD over each row's floor, and the spectrogram over the tile's floor."""
    floor: np.ndarray
    """Noise power in each row, on the scale of the means."""

    def spectrogram(self, rows: slice, columns: int) -> np.ndarray:
        """On the floor's scale."""
        return (np.exp(4 * download(self.planes[1, rows])[:, :columns]) - 0.5) * _usual(self.floor)


def tile_image(samples: np.ndarray) -> TileImage:
    """Preprocess one tile of finite float32 or complex64 samples. The result does not depend on their scale."""
    means = tile_means(samples)
    grid = means.grid
    planes = np.empty((2, ROWS, grid.columns), np.float32)
    weights = smoothing_weights(np, LAGS, BAND_HOP, SIGMA, grid.columns)
    fade = taper(np, BAND_HOP * grid.columns, BANK_FLAT_FRACTION)
    together = max(_CACHED_COLUMNS // grid.columns, 1)
    for first in range(0, BANDS, together):
        bands = kernels.tapered_bands(means.values, first, min(together, BANDS - first), fade, not grid.real)
        sequences = ifft(bands)
        kernels.draw_bands(sequences, weights, band_lags_to_rows(), spectrogram_window(), planes, first * BAND_ROWS)
    floor = row_floors(planes[1, :, : max(grid.samples // grid.samples_per_column, 1)])
    kernels.compress(planes, floor, _usual(floor), grid.filled_columns)
    return TileImage(means, planes, floor / BAND_HOP)


def tile_means(samples: np.ndarray) -> TileMeans:
    grid = Grid(samples.dtype.kind != "c", len(samples))
    tile, parts = np.empty(grid.columns * grid.samples_per_column, samples.dtype), _components(samples)
    np.divide(parts, peak_component(samples), out=tile.view(np.float32)[: len(parts)])
    tile[grid.samples :] = 0
    if grid.filled_columns < FEWEST_DC_COLUMNS:
        tile[: grid.samples] -= tile[: grid.samples].mean()
    if faded := min(EDGE_RAMP, grid.samples // 8):
        tile[:faded] *= edge_ramp(faded)
        tile[grid.samples - faded : grid.samples] *= edge_ramp(faded)[::-1]
    return TileMeans(grid, scipy.fft.rfft(tile, norm="forward")[:-1] if grid.real else fft(tile, centred=True))


def peak_component(samples: np.ndarray) -> np.float32:
    """The largest real or imaginary part, in size. It is never 0."""
    return max(np.float32(kernels.largest_size(_components(samples))), np.finfo(np.float32).tiny)


@lru_cache(maxsize=8)
def edge_ramp(length: int) -> np.ndarray:
    return np.sin(np.linspace(0, np.pi / 2, length, dtype=np.float32)) ** 2


@cache
def band_lags_to_rows() -> np.ndarray:
    return lags_to_rows(np, (0.25, 0.75), BAND_ROWS, LAGS)


@cache
def spectrogram_window() -> np.ndarray:
    """Blackman's, over two columns. A strong signal's cross-terms and sidelobes do not reach far under it."""
    window = np.blackman(2 * BAND_HOP + 2)[1:-1]
    return (window / np.linalg.norm(window)).astype(np.float32)


@twin_of(lambda values: np.einsum("i,i->", values, values))
def sum_of_squares(values: Array) -> np.ndarray:
    return download((values * values).sum())


def _components(samples: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(samples).view(np.float32)


def _usual(floor: np.ndarray) -> np.float32:
    return np.partition(floor, USUAL_RANK)[USUAL_RANK]
