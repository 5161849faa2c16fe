"""Other images for a detector to read, on the default image's grid and over its noise floor: see docs/papers.md."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from emitscope.dsp.arrays import Array, array_module, fft_module, pad_time, power, sliding_windows
from emitscope.dsp.cwd import cwd_rows
from emitscope.dsp.cyclic import band_bank, cyclic_ifft
from emitscope.dsp.image import BANDS, ROWS, SIGMA, TileImage, TileMeans
from emitscope.samples import InputError

NO_KERNEL = 1e12
"""As sigma grows, the Choi-Williams distribution becomes Wigner-Ville's."""
BAND_COUNTS = (2, 4, 8, 16, 32, 64, 128, 256)
FRONT_END_HELP = f"cwd, wigner-ville, spectrogram, bands-N or fold-N, with N a power of two from 2 to {BAND_COUNTS[-1]}"


class FrontEnd:
    def __init__(self, name: str) -> None:
        if name not in _DISTRIBUTIONS:
            raise InputError(f"a front end is {FRONT_END_HELP}; not {name!r}")
        self.name = name
        self.settings: dict[str, Any] = {"front_end": name, "version": 1, "rows": ROWS, "sigma": SIGMA}
        """What a detector's weights must have been trained with."""

    def planes(self, image: TileImage) -> Array:
        """In place of ``image.planes``. The second plane stays empty, so that a detector sees this front end alone."""
        xp, filled = array_module(image.planes), image.means.grid.filled_columns
        planes = xp.zeros_like(image.planes)
        distribution = _DISTRIBUTIONS[self.name](image.means)[:, :filled]
        planes[0, :, :filled] = xp.arcsinh(distribution / image.floor[:, None] - 1) / 2
        return planes


def _bank(bands: int, means: TileMeans) -> Array:
    """The chain, with ``2 / bands`` of the cyclic frequencies in each IFFT."""
    rows = ROWS // bands
    sequences = band_bank(means.values, bands, wrap=not means.grid.real)
    return cwd_rows(sequences, (0.25, 0.75), rows, 2 * rows, rows, SIGMA).reshape(ROWS, -1) / (2 * rows)


def _fold(blocks: int, means: TileMeans) -> Array:
    """The chain on every ``blocks``-th cyclic frequency alone: the average of that many blocks, repeated."""
    kept = array_module(means.values).zeros_like(means.values)
    kept[::blocks] = means.values[::blocks] * blocks**0.5  # back to the same noise power
    return _bank(BANDS, TileMeans(means.grid, kept))


def _whole_band(sigma: float, means: TileMeans) -> Array:
    """One distribution of the whole analytic signal, whose lags span the same time as the chain's."""
    return cwd_rows(_sequence(means)[None], (0.0, 1.0), ROWS, ROWS, ROWS // 2, sigma)[0] / ROWS


def _spectrogram(means: TileMeans) -> Array:
    """Two sine windows to a column, which resolve about what the CWD's lags do."""
    xp = array_module(means.values)
    window = xp.sin(np.pi * (xp.arange(ROWS, dtype=np.float32) + 0.5) / ROWS)
    pieces = sliding_windows(pad_time(_sequence(means), ROWS // 4, ROWS // 4), ROWS, ROWS // 2)
    spectra = power(fft_module(pieces).fft(pieces * window, norm="forward"))
    return (spectra[::2] + spectra[1::2]).T


def _sequence(means: TileMeans) -> Array:
    return cyclic_ifft(means.values, 0, len(means.values))


_DISTRIBUTIONS: dict[str, Callable[[TileMeans], Array]] = {
    "cwd": partial(_whole_band, SIGMA),
    "wigner-ville": partial(_whole_band, NO_KERNEL),
    "spectrogram": _spectrogram,
    **{f"bands-{count}": partial(_bank, count) for count in BAND_COUNTS},
    **{f"fold-{count}": partial(_fold, count) for count in BAND_COUNTS},
}
"""Each gives ``(ROWS, columns)``: the power in a row, on the scale of the means."""
