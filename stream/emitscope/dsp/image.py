"""The default chain: a frame's cyclic means, a bank of IFFTs, and the CWD of each band."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from emitscope.dsp.arrays import Array, array_module, pad_time, power
from emitscope.dsp.cwd import cwd_rows
from emitscope.dsp.cyclic import band_bank, cyclic_mean
from emitscope.dsp.floor import noise_floor

ROWS = 512
BANDS = 32
LAGS = 16
SIGMA = 1.0
COLUMN_MULTIPLE = 32
"""The detector halves time five times."""
EDGE_RAMP = 96
"""Samples faded at each end of a frame, whose cut would otherwise splash across the band."""
SETTINGS = {"chain": "cyclic-ifft-cwd/1", "rows": ROWS, "bands": BANDS, "lags": LAGS, "sigma": SIGMA}
"""What a detector's weights must have been trained with."""

_BAND_ROWS = ROWS // BANDS
_BAND_HOP = 2 * _BAND_ROWS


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
class FrameMeans:
    grid: Grid
    values: Array
    """ROWS * columns cyclic means of the frame scaled to a peak of 1, from the lowest frequency up."""


@dataclass(frozen=True)
class FrameImage:
    """A preprocessed frame."""

    means: FrameMeans
    planes: Array
    """(2, ROWS, columns): the CWD over each row's floor, and the spectrogram over the frame's floor."""
    floor: Array
    """Noise power in each row, on the scale of the means."""

    def spectrogram(self, rows: slice, columns: int) -> Array:
        """On the floor's scale."""
        return (array_module(self.planes).exp(4 * self.planes[1, rows, :columns]) - 0.5) * _usual(self.floor)


def frame_image(samples: Array) -> FrameImage:
    """Preprocess one frame of finite float32 or complex64 samples. The result does not depend on their scale."""
    xp = array_module(samples)
    means = frame_means(samples)
    grid = means.grid
    sequences = band_bank(means.values, BANDS, wrap=not grid.real)
    filled = grid.filled_columns
    distribution = cwd_rows(sequences, (0.25, 0.75), _BAND_ROWS, _BAND_HOP, LAGS, SIGMA).reshape(ROWS, -1)[:, :filled]
    spectrogram = _spectrogram(sequences)[:, :filled]
    floor = noise_floor(spectrogram[:, : max(grid.samples // grid.samples_per_column, 1)])
    planes = xp.empty((2, ROWS, grid.columns), np.float32)
    planes[..., filled:] = 0
    for plane, powers, scale, offset, compress, divisor in (
        (planes[0, :, :filled], distribution, 1 / floor[:, None], -1, xp.arcsinh, 2),
        (planes[1, :, :filled], spectrogram, 1 / _usual(floor), 0.5, xp.log, 4),
    ):
        powers *= scale
        powers += offset
        xp.multiply(compress(powers, out=powers), 1 / divisor, out=plane)
    return FrameImage(means, planes, floor / _BAND_HOP)


def frame_means(samples: Array) -> FrameMeans:
    xp = array_module(samples)
    grid = Grid(samples.dtype.kind != "c", len(samples))
    frame = pad_time(samples, 0, grid.columns * grid.samples_per_column - grid.samples)
    parts = frame.view(np.float32)
    parts /= xp.maximum(xp.maximum(parts.max(), -parts.min()), np.finfo(np.float32).tiny)
    if grid.filled_columns < 4:  # too short to tell a receiver's DC offset from a burst
        frame[: grid.samples] -= frame[: grid.samples].mean()
    if faded := min(EDGE_RAMP, grid.samples // 8):
        ramp = xp.sin(xp.linspace(0, np.pi / 2, faded, dtype=np.float32)) ** 2
        frame[:faded] *= ramp
        frame[grid.samples - faded : grid.samples] *= ramp[::-1]
    if grid.real:
        return FrameMeans(grid, cyclic_mean(frame, one_sided=True)[:-1])
    return FrameMeans(grid, xp.fft.fftshift(cyclic_mean(frame)))


def _usual(floor: Array) -> Array:
    return array_module(floor).sort(floor)[ROWS // 4]


def _spectrogram(sequences: Array) -> Array:
    """The CWD's grid under a Blackman window. A strong signal's cross-terms and sidelobes do not reach far here."""
    xp = array_module(sequences)
    # Many small products: for one large one BLAS starts threads, which then spin on the cores that the networks need.
    blocks = pad_time(sequences, _BAND_HOP // 2, _BAND_HOP // 2).reshape(-1, BANDS, _BAND_HOP)
    halves = (blocks @ _half_window_transforms(xp)).reshape(BANDS, -1, 2, _BAND_ROWS)
    return power(halves[:, :-1, 0] + halves[:, 1:, 1]).transpose(0, 2, 1).reshape(ROWS, -1)


@cache
def _half_window_transforms(xp: Array) -> Array:
    window = np.blackman(2 * _BAND_HOP + 2)[1:-1]
    turns = np.outer(np.arange(len(window)), 0.25 + np.arange(_BAND_ROWS) / _BAND_HOP)
    transform = (window / np.linalg.norm(window))[:, None] * np.exp(-2j * np.pi * turns)
    return xp.asarray(np.hstack(np.split(transform, 2)), np.complex64)
